//! `Buffer`, `crypto` and `CSV`.

use codemode_fixtures::has;
use serde_json::{Value, json};

use crate::lab::Lab;

#[track_caller]
fn check(lab: &Lab, expression: &str, want: Value) {
    assert_eq!(
        lab.value(&format!("return {expression}")),
        want,
        "{expression}"
    );
}

#[test]
fn a_cell_may_use_their_names_for_its_own() {
    let lab = Lab::new();
    for name in ["Buffer", "CSV", "Intl", "scripts"] {
        for cell in [
            "const @ = 7",
            "@ = 7",
            "var @ = 7",
            "typeof @; globalThis.@ = 7",
        ] {
            let cell = format!("{cell}; return @").replace('@', name);
            assert_eq!(lab.value(&cell), 7, "{cell}");
        }
    }
}

#[test]
fn a_buffer_reads_and_writes_each_encoding() {
    let lab = Lab::new();
    for (encoding, text) in [
        ("hex", "c3a93f3e"),
        ("base64", "w6k/Pg=="),
        ("base64url", "w6k_Pg"),
        ("latin1", "Ã©?>"),
        ("utf16le", "\u{a9c3}\u{3e3f}"),
        ("UTF-8", "é?>"),
    ] {
        check(
            &lab,
            &format!("Buffer.from('é?>').toString('{encoding}')"),
            json!(text),
        );
        check(
            &lab,
            &format!("Buffer.from('{text}', '{encoding}') + ''"),
            json!("é?>"),
        );
    }
    check(
        &lab,
        "Buffer.concat([Buffer.alloc(3, 'ab'), Uint8Array.of(0)])",
        json!({ "type": "Buffer", "data": [97, 98, 97, 0] }),
    );
    has!(lab.thrown("Buffer.from('a', 'utf7')"), "Unknown encoding");
    has!(lab.thrown("Buffer.alloc(2, 'zz', 'hex')"), "no bytes");
}

#[test]
fn crypto_hashes_and_gives_random_values() {
    let lab = Lab::new();
    for (algorithm, start, bytes) in [
        ("'SHA-1'", "a9993e36", 20),
        ("'sha-256'", "ba7816bf", 32),
        ("{ name: 'SHA-384' }", "cb00753f", 48),
        ("'SHA-512'", "ddaf35a1", 64),
    ] {
        let hash = format!(
            "Buffer.from(await crypto.subtle.digest({algorithm}, Buffer.from('xabc').subarray(1)))"
        );
        check(
            &lab,
            &format!("[{hash}.toString('hex', 0, 4), {hash}.length]"),
            json!([start, bytes]),
        );
    }
    check(
        &lab,
        "new Set(crypto.getRandomValues(new BigUint64Array(99))).size",
        json!(99),
    );
    has!(
        lab.thrown("crypto.subtle.digest('MD5', Buffer.alloc(1))"),
        "SHA-256"
    );
    has!(
        lab.thrown("crypto.subtle.digest('SHA-1', 'abc')"),
        "TextEncoder"
    );
    has!(
        lab.thrown("crypto.getRandomValues(new Float32Array(1))"),
        "integers"
    );
    has!(
        lab.thrown("crypto.getRandomValues(new Uint8Array(65537))"),
        "65536"
    );
}

#[test]
fn csv_is_read_as_people_save_it() {
    let lab = Lab::new();
    let rows = json!([{ "a": "x, \"y\"\nz", "b": "007" }, { "a": "1", "b": "" }]);
    for (text, options) in [
        ("a,b\n\"x, \"\"y\"\"\nz\",007\n1,", json!({})),
        (
            "\u{FEFF}\"a\",b\r\n\r\n\"x, \"\"y\"\"\nz\",007,\r\n,\r\n1\r\n \r\n",
            json!({}),
        ),
        (
            "a; b;\r\"x, \"\"y\"\"\nz\";007\r1;\r",
            json!({ "delimiter": ";" }),
        ),
    ] {
        check(
            &lab,
            &format!("CSV.parse({}, {options})", json!(text)),
            rows.clone(),
        );
    }
    check(&lab, "CSV.parse('')", json!([]));
    check(
        &lab,
        r"CSV.parse('a,a,__proto__\n1,2,3')",
        json!([{ "a": "1", "a_2": "2", "__proto__": "3" }]),
    );
    check(
        &lab,
        r"CSV.parse('1,2\n3', { header: false })",
        json!([["1", "2"], ["3"]]),
    );
    has!(
        lab.thrown(r#"CSV.parse('a\n"open\nb')"#),
        "row 2",
        "never closed"
    );
    has!(
        lab.thrown(r#"CSV.parse('a,b\n1,"5 inch\n2,ok\n3,"fine"')"#),
        "row 2"
    );
    has!(lab.thrown(r"CSV.parse('a;b, c\nx;1,5')"), "delimiter");
    has!(lab.thrown("CSV.parse('a', { columns: ['b'] })"), "options");
    check(&lab, "CSV.parse('a', { columns: true })", json!([]));
    has!(lab.exec("CSV.parse(','.repeat(2e7))")["error"], "memory");
    has!(
        lab.thrown(r"CSV.parse('A title,,\na,b,c')"),
        "Row 2",
        "3 fields"
    );
    has!(lab.thrown(r"CSV.parse('a;b\n1;2')"), "delimiter");
    has!(lab.thrown("CSV.parse({ content: '' })"), "takes a string");
}

#[test]
fn csv_is_written_so_that_no_formula_runs() {
    let lab = Lab::new();
    check(
        &lab,
        r#"CSV.stringify([{ a: 'x,"y"', b: -2 }, { b: null, c: [1] }, { a: new Date(0), b: '-2.5' }])"#,
        json!("a,b,c\n\"x,\"\"y\"\"\",-2,\n,,[1]\n1970-01-01T00:00:00.000Z,-2.5,\n"),
    );
    for formula in ["=1+1", "+1", "-1+1", "@SUM(A1)", " =1", "\t1"] {
        let row = json!([{ formula: formula }]);
        let quoted = format!("'{formula}");
        check(
            &lab,
            &format!("CSV.parse(CSV.stringify({row}), {{ header: false }})"),
            json!([[quoted], [quoted]]),
        );
    }
}

#[test]
fn match_gives_what_the_engines_own_does() {
    // A pattern of a subclass goes to the engine.
    let code = r#"class Engines extends RegExp {}
        const outcome = (pattern, text) => {
          pattern.lastIndex = 1;
          const found = String.prototype.match.call(text, pattern);
          return JSON.stringify([found, found?.index, found?.groups, found?.indices, pattern.lastIndex]);
        };
        const different = [];
        for (const source of ["", "a", "(?<b>b)|(c)", "^.$", "\\w+"])
          for (const flags of ["", "g", "y", "gy", "i", "u", "gu", "d", "ms"])
            for (const text of ["", "aAbc", "ba\nc", "\u{1F600}", 12]) {
              const outcomes = [RegExp, Engines].map((Kind) => outcome(new Kind(source, flags), text));
              if (outcomes[0] !== outcomes[1]) different.push(outcomes);
            }
        return [different, "a1".match(/\d/).index]"#;
    assert_eq!(Lab::new().value(code), json!([[], 1]));
}
