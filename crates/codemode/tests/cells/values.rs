//! How values cross, and the globals that every guest has.

use codemode::{Invocation, Json};
use codemode_fixtures::{has, lacks};
use proptest::prelude::*;
use proptest::test_runner::{RngSeed, TestRunner};
use serde_json::{Value, json};

use crate::lab::{Lab, failure, texts};

#[track_caller]
fn check(lab: &Lab, expression: &str, want: &str) {
    let result = lab.run.exec_blocking(&format!("return {expression}"));
    assert_eq!(
        result.value().map(Json::as_str),
        Some(want),
        "{expression}: {result:?}"
    );
}

#[test]
fn what_json_lacks_has_a_stand_in() {
    let lab = Lab::new();
    for (expression, want) in [
        (
            "{ b: 1, a: undefined, c: [undefined, NaN, () => {}, -0, 1e21] }",
            r#"{"b":1,"c":[null,null,null,0,1e+21]}"#,
        ),
        (
            "[new Map([[1, new Set('ab')]]), Uint8Array.of(1), new Number(2), /a/g]",
            r#"[{"1":["a","b"]},[1],2,"/a/g"]"#,
        ),
        (
            "[new (class Odd extends Error { name = 'Odd' })('m'), new Date(0)]",
            r#"[{"name":"Odd","message":"m"},"1970-01-01T00:00:00.000Z"]"#,
        ),
        ("{ a: { toJSON: key => key + '!' } }", r#"{"a":"a!"}"#),
        (
            "(a => (a.me = a, a))({ x: 1 })",
            r#"{"x":1,"me":"[Circular]"}"#,
        ),
        ("(shared => [shared, shared])([1])", "[[1],[1]]"),
        (
            "{ '\\ud800': 'a\\udc00😀' }",
            "{\"\u{FFFD}\":\"a\u{FFFD}😀\"}",
        ),
        (
            "[2n ** 64n - 1n, -(2n ** 63n), 2n ** 64n]",
            r#"[18446744073709551615,-9223372036854775808,"18446744073709551616"]"#,
        ),
        (
            "JSON.stringify([2n ** 60n, 2n ** 70n])",
            r#""[1152921504606846976,\"1180591620717411303424\"]""#,
        ),
        ("(n => ({ get a() { return ++n } }))(0)", r#"{"a":1}"#),
        (
            "[new Proxy([1], {}), new Proxy({ a: 1 }, {}), Object.create(null)]",
            r#"[[1],{"a":1},{}]"#,
        ),
        (
            "[tools.search('x')]",
            r#"["[Promise: an await is missing]"]"#,
        ),
        (
            "Object.values(await tools.echo({ a: 2 ** 53 - 1, b: 2n ** 53n })).map(n => typeof n)",
            r#"["number","bigint"]"#,
        ),
        (
            "[await tools.echo(JSON.parse('{\"__proto__\":{\"p\":1}}')), {}.p]",
            r#"[{"__proto__":{"p":1}},null]"#,
        ),
    ] {
        check(&lab, expression, want);
    }
}

#[test]
fn any_json_comes_back_from_the_guest_unchanged() {
    let number = prop_oneof![
        any::<i64>().prop_map(Value::from),
        any::<u64>().prop_map(Value::from),
        any::<i16>().prop_map(Value::from),
        (-1e9..1e9_f64)
            .prop_filter("not whole", |number| number.fract() != 0.0)
            .prop_map(Value::from),
    ];
    let leaf = prop_oneof![
        Just(Value::Null),
        any::<bool>().prop_map(Value::from),
        number,
        "(?s).{0,12}".prop_map(Value::from)
    ];
    let values = leaf.prop_recursive(5, 48, 6, |inner| {
        let key = prop_oneof![
            "(?s)[a-c].{0,3}",
            Just("__proto__".into()),
            Just("toJSON".into()),
            Just("then".into())
        ];
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..6).prop_map(Value::from),
            prop::collection::vec((key, inner), 0..6).prop_map(Value::from_iter),
        ]
    });
    let lab = Lab::new();
    let settings = ProptestConfig {
        cases: 150,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Default::default()
    };
    let outcome = TestRunner::new(settings).run(&values, |value| {
        let cell = lab.exec(
            "const given = tools.hold(); await yield_control(); return (await tools.echo({ v: \
             await given })).v",
        );
        lab.held().release(value.clone());
        prop_assert_eq!(lab.settle(cell)["value"].to_string(), value.to_string());
        Ok(())
    });
    outcome.unwrap();
}

#[test]
fn a_value_has_a_hundred_levels_and_sixteen_mebibytes() {
    let lab = Lab::limited(json!({ "memoryLimitBytes": 256 << 20 }));
    let nested = |levels| format!("Array({levels}).fill().reduce(inner => ({{ inner }}), 0)");
    lab.value(&format!("return await tools.echo({})", nested(100)));
    has!(
        lab.thrown(&format!("tools.echo({})", nested(101))),
        "100 levels"
    );
    has!(
        failure(&lab.exec(&format!("return {}", nested(101))), ""),
        "100 levels"
    );
    assert_eq!(
        lab.value("return (await tools.blob({ bytes: 2 ** 24 - 2 })).length"),
        (1 << 24) - 2
    );
    has!(lab.thrown("tools.blob({ bytes: 2 ** 24 })"), "16 MiB");
    has!(
        lab.thrown("tools.echo({ a: 'x'.repeat(2 ** 24) })"),
        "16 MiB"
    );

    let cell = lab.exec("const given = tools.hold(); await yield_control(); await given");
    let mut too_deep = json!(0);
    for _ in 0..101 {
        too_deep = json!([too_deep]);
    }
    lab.held().release(too_deep);
    has!(failure(&lab.settle(cell), ""), "100 levels");
}

#[test]
fn output_keeps_its_order_and_pictures_stay_out_of_the_text() {
    let lab = Lab::new();
    let code = "text('a'); console.warn('n', 1, { b: [2] }, undefined); json(3); image({ data: \
                'QUJD', mimeType: 'image/png' })";
    let result = lab.exec(code);
    assert_eq!(texts(&result), ["a", r#"n 1 {"b":[2]} undefined"#]);
    assert_eq!(
        result["output"].as_array().unwrap()[2..],
        [
            json!({ "type": "json", "value": 3 }),
            json!({ "type": "image", "mimeType": "image/png" })
        ]
    );
    let output = lab
        .run
        .call_blocking(Invocation::new("exec", json!({ "code": code })))
        .into_output();
    lacks!(output.to_text(), "QUJD");
    assert_eq!(
        output.blocks()[1],
        json!({ "type": "image", "mimeType": "image/png", "data": "QUJD" })
    );
    has!(
        lab.thrown("image({ data: '<b>', mimeType: 'text/html' })"),
        "image()"
    );
    failure(
        &lab.exec("for (;;) image({ data: 'AAAA'.repeat(1e6), mimeType: 'image/png' })"),
        "output_limit_exceeded",
    );
}

#[test]
fn the_web_globals_behave_as_in_a_browser() {
    let lab = Lab::new();
    for (expression, want) in [
        (
            "new URL('../b c?q=%C3%A9+x#h', 'https://Bücher.example:443/x/y/').href",
            r#""https://xn--bcher-kva.example/x/b%20c?q=%C3%A9+x#h""#,
        ),
        (
            "(u => (u.searchParams.set('a', 'x&y'), u.port = 81, [u, u.origin]))\
             (new URL('http://h/?a=1&a=2&b'))",
            r#"["http://h:81/?a=x%26y&b=","http://h:81"]"#,
        ),
        (
            "(u => (u.search = 'z=1', [...u.searchParams]))(new URL('http://h/?a=1'))",
            r#"[["z","1"]]"#,
        ),
        (
            "[URL.canParse('nope'), new URLSearchParams('?a=b=c&%zz').get('a')]",
            r#"[false,"b=c"]"#,
        ),
        (
            "new TextEncoder().encodeInto('aé😀', new Uint8Array(6))",
            r#"{"read":2,"written":3}"#,
        ),
        (
            "new TextEncoder().encode('é\\ud800')",
            "[195,169,239,191,189]",
        ),
        (
            "(d => d.decode(Uint8Array.of(97, 240, 159), { stream: true }) + \
             d.decode(Uint8Array.of(152, 128)))(new TextDecoder())",
            r#""a😀""#,
        ),
        (
            "(a => (a.me = a, (b => [b.me === b, b.m.get(1) !== a.m.get(1), +b.d])\
             (structuredClone(a))))({ m: new Map([[1, {}]]), d: new Date(5) })",
            "[true,true,5]",
        ),
        (
            "[atob(btoa('a')), \
             /^[\\da-f]{8}-[\\da-f]{4}-4[\\da-f]{3}-[89ab][\\da-f]{3}-[\\da-f]{12}$/\
             .test(crypto.randomUUID())]",
            r#"["a",true]"#,
        ),
        (
            "await new Promise(done => { const seen = []; \
             clearTimeout(setTimeout(() => seen.push(0))); \
             setTimeout(done, 9, seen); setTimeout(n => seen.push(n), 0, 1) })",
            "[1]",
        ),
    ] {
        check(&lab, expression, want);
    }
}

#[test]
fn the_globals_cannot_be_altered_and_do_not_need_the_built_ins() {
    let code = "tools = text = 0; tools.echo = console.log = results.save = 0; delete \
                globalThis.json; ALL_TOOLS.length = 0;
        JSON.parse = JSON.stringify = Promise.prototype.then = Array.prototype.map = Object.keys = \
                null;
        console.log('still'); json(1);
        return [await tools.echo({ a: [1] }), ALL_TOOLS.length, typeof results.save]";
    assert_eq!(Lab::new().value(code), json!([{ "a": [1] }, 7, "function"]));
}

#[test]
fn no_cell_inherits_anything_from_another() {
    let lab = Lab::new();
    let code = "const fresh = !globalThis.left && ![].left; globalThis.left = \
                Array.prototype.left = 1;
        return [fresh, Math.random(), crypto.randomUUID()]";
    let first = lab.value(code);
    let second = lab.value(code);
    assert_eq!(second[0], true);
    assert_ne!(first[1], second[1]);
    assert_ne!(first[2], second[2]);
    check(
        &lab,
        "['process', 'require', 'fetch', 'std', 'os'].filter(name => name in globalThis)",
        "[]",
    );
}

#[test]
fn saved_results_last_between_cells_and_the_least_used_gives_way() {
    let lab = Lab::new();
    let saved = lab
        .value("return results.save({ rows: [{ id: 1, tags: ['a'] }, { id: null }], 'a b': {} })");
    assert_eq!(
        saved["shape"],
        r#"{ rows: Array<{ id: number | null; tags?: Array<string> }>; "a b": {} }"#
    );
    assert_eq!(
        lab.value(&format!(
            "return (await results.load({})).rows.length",
            saved["id"]
        )),
        2
    );
    assert_eq!(
        lab.value(&format!(
            "return [await results.delete({0}), await results.delete({0})]",
            saved["id"]
        )),
        json!([true, false])
    );
    has!(
        lab.thrown(&format!("results.load({})", saved["id"])),
        "no saved result"
    );

    let wide = lab.value(
        "return results.save(Object.fromEntries(Array.from({ length: 999 }, (_, i) => \
         ['\"é'.repeat(99) + i, i])))",
    );
    assert!(wide.to_string().len() < 2000, "{wide}");

    let code = "const big = 'x'.repeat(15e6), ids = [];
        for (let i = 0; i < 5; i++) { ids.push((await results.save(big)).id); await \
                results.load(ids[0]) }
        const kept = []; for (const id of ids) kept.push(await results.load(id).then(() => true, \
                () => false)); return kept";
    assert_eq!(
        Lab::limited(json!({ "timeoutMs": 60_000 })).value(code),
        json!([true, false, true, true, true])
    );
}

#[test]
fn the_quick_json_functions_agree_with_the_engines_own() {
    // A second argument sends a call to the engine.
    let code = concat!(
        r#"const outcome = attempt => "#,
        r#"{ try { return attempt() } catch (error) { return error.name } };
        const cycle = { a: [] }; cycle.a.push(cycle);
        const key = { toJSON: key => key }, "#,
        r#"deep = Array(150).fill().reduce(inner => [inner, key], 0);
        const values = [undefined, () => 1, Symbol(), -0, 1e21, 0.1, NaN, 5n, "#,
        r#""\ud800\u2028\x7f\0é😀", [undefined, , key], cycle, deep,
          { "\udc00": 1, b: undefined, 2: key, [Symbol()]: 1 }, new Map([[1, 2]]), "#,
        r#"new Error("e"), Object("s"), Object(1n), new Date(0), Uint8Array.of(1),
          new Proxy([key], {}), JSON.rawJSON("1.50"), "#,
        r#"{ toJSON: () => ({ toJSON: () => 1, a: 2 }) }, "#,
        r#"{ toJSON: () => new Date(0) }, { toJSON: () => 1n },
          { toJSON() {} }, { a: Object.assign(new Set(), key) }, "#,
        r#"Object.assign(() => 1, key), { get a() { throw new URIError() } }];
        const texts = ["", " [1 , -0, 1e999, 1E2, 0.1, 9007199254740993, "#,
        r#"-18446744073709551617] ", "[-0, 9007199254740993, 5e-324]", '"\\ud800"', '"\ud800"',
          '{"__proto__":1,"a":1,"a":2,"1":0,"\\u0062":3}', "[1,]", "01", '"\t"', "\ufeff1", "#,
        r#""[".repeat(200) + "]".repeat(200), 7, null];
        const shown = value => JSON.stringify(value, (_, item) => "#,
        r#"typeof item === "number" ? [Object.is(item, -0), `${item}`].join() : item);
        return [
          values.flatMap((value, index) => outcome(() => JSON.stringify(value)) === "#,
        r#"outcome(() => JSON.stringify(value, null)) ? [] : index),
          texts.filter(text => outcome(() => shown(JSON.parse(text))) !== "#,
        r#"outcome(() => shown(JSON.parse(text, null)))),
        ]"#,
    );
    assert_eq!(Lab::new().value(code), json!([[], []]));
}
