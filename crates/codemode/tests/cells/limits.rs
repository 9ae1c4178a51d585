//! Limits hold against a guest that does not cooperate.

use codemode_fixtures::has;
use serde_json::json;

use crate::lab::{Lab, failure, texts};

#[test]
fn a_guest_is_stopped_wherever_it_is_stuck() {
    let lab = Lab::limited(json!({ "timeoutMs": 300 }));
    for stuck in [
        "for (;;) try { for (;;); } finally { continue }",
        "for (;;) await null",
        "/(x+)+y/.test('x'.repeat(99))",
        "Array.prototype.indexOf.call({ length: 2 ** 53 - 1 }, 1)",
        "return { get a() { for (;;); } }",
        "json({ toJSON() { for (;;); } })",
        "throw Object.defineProperty(Error(), 'message', { get() { for (;;); } })",
        "for (;;) await tools.search('echo')",
    ] {
        let result = lab.exec(&format!("text('before'); {stuck}"));
        has!(failure(&result, "timeout"), "timeoutMs");
        assert_eq!(texts(&result), ["before"]);
    }
}

#[cfg(feature = "typescript")]
#[test]
fn the_parsers_are_held_to_the_limits_too() {
    let lab = Lab::new();
    for (open, close) in [
        ("(", ")"),
        ("[", "]"),
        ("{a:", "}"),
        ("`${", "}`"),
        ("x as A<", ">"),
    ] {
        for language in ["javascript", "typescript"] {
            let code = format!("return {}1{}", open.repeat(120_000), close.repeat(120_000));
            let result = lab.call("exec", json!({ "code": code, "language": language }));
            let error = failure(&result, "invalid_input");
            assert!(
                error.contains("nested too deeply") || error.contains("SyntaxError"),
                "{open} in {language}: {error}"
            );
        }
    }
    let deep_type = format!(
        "return x as {}1{}",
        "A<".repeat(120_000),
        ">".repeat(120_000)
    );
    let result = lab.call(
        "exec",
        json!({ "code": deep_type, "language": "typescript" }),
    );
    has!(failure(&result, "invalid_input"), "nested too deeply");
    assert_eq!(lab.value("return 1"), 1);
    // Each `<` may open type arguments, so the parser tries both readings at every level.
    let ambiguous = format!("let a: any; {}", "a<".repeat(9000));
    let result = Lab::limited(json!({ "timeoutMs": 200 })).call(
        "exec",
        json!({ "code": ambiguous, "language": "typescript" }),
    );
    assert!(
        result["code"] == "timeout" || result["code"] == "invalid_input",
        "{result}"
    );
}

#[test]
fn the_heap_limit_cannot_be_caught_or_imitated() {
    let lab = Lab::limited(json!({ "memoryLimitBytes": 4 << 20 }));
    for filling in [
        "for (let a; ; ) a = [a]",
        "new ArrayBuffer(1e9)",
        "JSON.stringify(Array(2 ** 32 - 1))",
        "for (;;) setTimeout(() => {}, 1e6)",
        "for (;;) Promise.reject()",
        "for (const all = []; ; ) all.push(new TextEncoder().encode('x'.repeat(1e5)))",
        "const big = 'x'.repeat(1e6); for (;;) tools.hold({ big })",
        "await tools.blob({ bytes: 5e6 })",
    ] {
        has!(
            failure(
                &lab.exec(&format!("try {{ {filling} }} catch {{}} return 1")),
                "memory_limit_exceeded"
            ),
            "memoryLimitBytes"
        );
    }
    failure(
        &lab.exec("throw Object.assign(new InternalError('out of memory'), { code: 'timeout' })"),
        "",
    );
    assert_eq!(
        lab.value(
            "for (let i = 0; i < 2e5; i++) { const a = { pad: [i] }; a.me = a } return 'garbage \
             is collected'"
        ),
        "garbage is collected"
    );
}

#[test]
fn replies_that_are_held_for_a_suspended_cell_count_as_its_memory() {
    let lab = Lab::limited(json!({ "memoryLimitBytes": 1 << 20 }));
    let waiting =
        lab.exec("const calls = [tools.hold(), tools.hold(), tools.hold()]; await yield_control()");
    let [first, second, third] = [(); 3].map(|()| lab.held());
    first.release("x".repeat(600_000).into());
    second.release("x".repeat(600_000).into());
    third.await_cancellation();
    failure(&lab.wait(&waiting), "memory_limit_exceeded");
}

#[test]
fn deep_recursion_works_and_endless_recursion_is_an_error() {
    let lab = Lab::new();
    assert_eq!(
        lab.value("const f = n => n && 1 + [n - 1].map(f)[0]; return f(2000)"),
        2000
    );
    for endless in [
        "(function f() { f() })()",
        "JSON.parse('['.repeat(1e6))",
        "deep((a) => [a]).flat(Infinity)",
        "String(deep((a) => [a]))",
        "structuredClone(deep((a) => ({ a })))",
        "deep((a) => new Proxy(a, {})).missing",
        "new (class A { constructor() { new A() } })",
        "[...(function* f() { yield* f() })()]",
        "(function f() { [1, 2].sort(f) })()",
        "(function f() { 'a'.replace(/a/, f) })()",
        "({ get a() { return this.a } }).a",
        "new RegExp('(?:'.repeat(3e5))",
        "eval('['.repeat(3e5))",
        "eval('!'.repeat(9e5) + 1)",
        "eval('{'.repeat(3e5))",
        "text({ toJSON: function f() { text({ toJSON: f }) } })",
    ] {
        let code = format!(
            "const deep = (wrap) => {{ let a = () => 1; for (let i = 0; i < 2e5; i++) a = wrap(a); \
             return a }}; return {endless}"
        );
        let result = lab.exec(&code);
        assert!(result["code"].is_null(), "{endless}: {result}");
        has!(failure(&result, ""), "stack");
    }
}

#[test]
fn output_and_value_each_have_their_own_budget() {
    let lab = Lab::limited(json!({ "maxOutputBytes": 1024 }));
    let result = lab.exec("text('o'.repeat(997)); return 'v'.repeat(1022)");
    assert_eq!(result["output"].to_string().len(), 1024);
    assert_eq!(result["value"].to_string().len(), 1024);
    failure(&lab.exec("text('o'.repeat(998))"), "output_limit_exceeded");
    failure(
        &lab.exec("return Array(2 ** 32 - 1)"),
        "output_limit_exceeded",
    );

    let flood = lab.wait(&lab.exec(
        "text('a'.repeat(600)); await yield_control(); for (;;) try { text('b'.repeat(300)) } \
         catch {}",
    ));
    failure(&flood, "output_limit_exceeded");
    assert_eq!(texts(&flood).len(), 1);

    let oversized = lab.exec("return { long: 'é'.repeat(600) }");
    has!(failure(&oversized, "output_limit_exceeded"), "results.load");
    assert_eq!(
        lab.value(&format!(
            "return (await results.load({})).long.length",
            oversized["saved"]["id"]
        )),
        600
    );
}

#[test]
fn calls_are_counted_over_the_whole_life() {
    let lab = Lab::limited(json!({ "maxToolCalls": 3 }));
    let result = lab
        .settle(lab.exec("for (;;) try { await tools.write(); await yield_control() } catch {}"));
    has!(failure(&result, "call_limit_exceeded"), "maxToolCalls");
    assert_eq!(
        result["calls"],
        json!([{
            "tool": "openclaw:lab:write",
            "succeeded": 3,
            "failed": 0,
            "unknown": 0,
            "notStarted": 1,
        }])
    );
    failure(
        &lab.exec("for (;;) await tools.call('no such tool').catch(() => {})"),
        "call_limit_exceeded",
    );
}

#[test]
fn only_the_live_heap_of_a_cell_that_suspends_counts_as_its_snapshot() {
    let lab = Lab::limited(json!({ "maxSnapshotBytes": 2 << 20 }));
    let fill = "let kept = { data: new Uint8Array(4e6) }; kept.me = kept;";
    has!(
        failure(
            &lab.exec(&format!("{fill} await yield_control(); return kept")),
            "snapshot_limit_exceeded"
        ),
        "maxSnapshotBytes"
    );
    assert_eq!(
        lab.value(&format!(
            "{fill} await tools.echo(); return kept.data.length"
        )),
        4_000_000
    );
    assert_eq!(
        lab.value(&format!(
            "{fill} kept = 1; await yield_control(); return kept"
        )),
        1
    );
}

#[test]
fn cells_past_the_running_limit_queue() {
    let lab = Lab::limited(json!({ "maxRunningCells": 1, "timeoutMs": 60_000 }));
    std::thread::scope(|scope| {
        let first =
            scope.spawn(|| lab.value("await tools.hold(); return tools.write({ cell: 1 })"));
        let held = lab.held();
        let mut second = Box::pin(lab.run.exec("return tools.write({ cell: 2 })"));
        assert!(
            codemode::Executor::block_on(futures_lite::future::poll_once(&mut second)).is_none()
        );
        // If the second cell were not queued, it would finish while another host runs a whole cell.
        Lab::new().value("return 1");
        held.release(json!(0));
        first.join().unwrap();
        assert!(codemode::Executor::block_on(second).value().is_some());
    });
    assert_eq!(lab.ran(), [r#"write {"cell":1}"#, r#"write {"cell":2}"#]);
}

fn checked_tool(name: &str, schema: serde_json::Value, is_untrusted: bool) -> codemode::FnTool {
    let mut definition = codemode::ToolDefinition::new(name, "").with_input(schema);
    definition.schema_is_untrusted = is_untrusted;
    codemode::FnTool::new(definition, |_, _| async {
        Ok(codemode::ToolOutput::text("ran"))
    })
}

#[test]
fn a_check_that_a_guest_makes_slow_is_cut_off() {
    // Each string takes a long search to be accepted.
    let slow = json!({ "items": { "pattern": "^(?:(a|aa)+\\1b|a+)$" } });
    let tool = checked_tool("slow", json!({ "properties": { "all": slow } }), false);
    let lab = Lab::with(json!({}), |builder| {
        builder.plugin(codemode::Plugin::new("p").tool(tool))
    });
    assert_eq!(lab.value("return tools.slow({ all: ['aaa'] })"), "ran");
    has!(
        lab.thrown("tools.slow({ all: Array(300_000).fill('a'.repeat(22)) })"),
        "checking it took over 5 s"
    );
}

#[test]
fn a_schema_that_a_model_wrote_must_be_cheap() {
    let string = |pattern: &str| json!({ "properties": { "s": { "pattern": pattern } } });
    let schemas = [
        (string("^a+$"), "{ s: 'b' }", "is wrong at /s"),
        (string("^a+$"), "{ s: 'a'.repeat(300_000) }", "over 256 KiB"),
        (
            string("^(a|aa)+\\1$"),
            "{}",
            "no look-around or back-reference",
        ),
        (string("(\\p{L}{100}){100}"), "{}", "use a short pattern"),
        (
            json!({ "anyOf": vec![string("a"); 65] }),
            "{}",
            "64 patterns",
        ),
        (json!({ "anyOf": [{ "$ref": "#" }] }), "{}", "no $ref"),
    ];
    for (schema, input, refusal) in schemas {
        let plugin = codemode::Plugin::new("p").tool(checked_tool("answer", schema, true));
        has!(
            Lab::with(json!({}), |builder| builder.plugin(plugin))
                .thrown(&format!("tools.answer({input})")),
            refusal
        );
    }
}

#[test]
fn the_items_of_inputs_are_limited_each_and_in_flight() {
    let lab = Lab::limited(json!({ "timeoutMs": 60_000 }));
    let rows = |count| format!("{{ rows: Array({count}).fill(Array(999).fill(0)) }}");
    has!(
        lab.thrown(&format!("tools.hold({})", rows(2001))),
        "over 2,000,000 items"
    );
    std::thread::scope(|scope| {
        scope.spawn(|| {
            lab.value(&format!(
                "const input = {}; await Promise.all([input, input].map(tools.hold))",
                rows(1100)
            ))
        });
        let first = lab.held();
        assert_eq!(lab.value("return 1"), 1);
        assert!(lab.holds_nothing());
        first.release(1.into());
        lab.held().release(1.into());
    });
}

#[test]
fn progress_keeps_a_call_alive_only_so_long() {
    let endless = codemode::blocking_tool_fn("endless", "", |(), context| {
        while !context.cancellation.is_cancelled() {
            context.progress(codemode::Progress::default());
            std::thread::sleep(std::time::Duration::from_millis(1));
        }
        Ok(())
    });
    let plugin =
        codemode::Plugin::new("p").tool(endless.timeout(std::time::Duration::from_millis(250)));
    has!(
        Lab::with(json!({}), |builder| builder.plugin(plugin)).thrown("tools.endless()"),
        "progress for 12 times"
    );
}

#[test]
fn the_hosts_time_in_answering_counts() {
    let lab = Lab::limited(json!({ "timeoutMs": 500 }));
    let tools = (0..5000).map(|number| crate::lab::echo(&format!("tool_{number}")));
    lab.codemode.set_server("many", crate::lab::server(tools));
    // Each costs the guest next to nothing, and the host a look at every name.
    let result = lab.exec("for (;;) await MCP.many.$api('tool_x').catch(() => {})");
    has!(failure(&result, "timeout"), "computed for more than");
}
