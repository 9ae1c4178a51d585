//! The one call path: policy, hooks, approval, contracts and the transcript, by every route.

use std::future::pending;
use std::panic::resume_unwind;
use std::sync::{Arc, Mutex};

use codemode::{
    Builder, FnTool, Invocation, Namespace, Plugin, Progress, Record, RunOptions, Scope,
    ToolDefinition, ToolError, ToolOutput, Verdict, blocking_tool_fn, tool_fn,
};
use codemode_fixtures::{eventually, has, lacks};
use serde_json::{Value, json};

use crate::lab::{Lab, echo, failure, server};

/// Each gives what a tool named `mirror` answered to `{ n: 1 }`.
const ROUTES: [&str; 6] = [
    "tools.mirror({ n: 1 })",
    "tools.callValue('openclaw:own:mirror', { n: 1 })",
    "tools.call('mirror', { n: 1 }).then(call => call.result.details)",
    "MCP.remote.mirror({ n: 1 }).then(result => result.value)",
    "Own.mirror({ n: 1 })",
    "namespaces.Own.mirror({ n: 1 })",
];

fn routed(tools: Value, adjust: impl FnOnce(Builder) -> Builder) -> Lab {
    let namespace = Namespace::new("own", "Own", "")
        .requires(["mirror"])
        .scope(|_| Scope::new().tool("mirror", "mirror"));
    let lab = Lab::with(tools, |builder| {
        adjust(builder.plugin(Plugin::new("own").tool(echo("mirror")).namespace(namespace)))
    });
    lab.codemode.set_server("remote", server([echo("mirror")]));
    lab
}

fn hooked(plugin: Plugin) -> Lab {
    routed(json!({ "codeMode": { "toolTimeoutMs": 500 } }), |builder| {
        builder.plugin(plugin)
    })
}

#[test]
fn policy_holds_on_every_route() {
    let open = routed(json!({}), |builder| builder);
    let denied = routed(json!({ "deny": ["mirror"] }), |builder| builder);
    // What each of the routes throws when the tool does not exist.
    let refusals = [
        "not a function",
        "no tool",
        "no tool",
        "'mirror' of undefined",
        "Own is not defined",
        "'mirror' of undefined",
    ];
    for (route, refusal) in ROUTES.into_iter().zip(refusals) {
        assert_eq!(open.value(&format!("return {route}")), json!({ "n": 1 }));
        has!(denied.thrown(route), refusal);
    }
}

#[test]
fn hooks_rewrite_and_change_results_on_every_route() {
    let plugin = Plugin::new("hooks")
        .before_tool_call(|call| async move {
            if call.tool_name == "mirror" {
                Verdict::Rewrite(json!({ "n": 2 }).into())
            } else {
                Verdict::Allow
            }
        })
        .after_tool_call(|call, result| async move {
            Ok(ToolOutput::json(json!([call.input, result?.details])))
        });
    let lab = hooked(plugin);
    for route in ROUTES {
        assert_eq!(
            lab.value(&format!("return {route}")),
            json!([{ "n": 2 }, { "n": 2 }])
        );
    }
}

#[test]
fn approval_is_asked_on_every_route_with_the_final_input() {
    let asked = Arc::new(Mutex::new(Vec::new()));
    let seen = asked.clone();
    let lab = routed(
        json!({ "requireApproval": ["*:mirror", "write"] }),
        |builder| {
            builder.approver(move |call| {
                seen.lock()
                    .unwrap()
                    .push(format!("{} {}", call.tool_name, call.input));
                assert!(call.input.as_str() != r#"{"n":3}"#, "an approver may panic");
                async move { call.input.as_str() == r#"{"n":1}"# }
            })
        },
    );
    for route in ROUTES {
        assert_eq!(lab.value(&format!("return {route}")), json!({ "n": 1 }));
        has!(lab.thrown(&route.replace("n: 1", "n: 2")), "approval");
    }
    assert_eq!(
        *asked.lock().unwrap(),
        [r#"mirror {"n":1}"#, r#"mirror {"n":2}"#].repeat(6)
    );
    has!(lab.thrown("tools.write({ n: 3 })"), "approval");
    has!(
        routed(json!({ "requireApproval": ["write"] }), |builder| builder).thrown("tools.write()"),
        "nobody to ask"
    );
    assert_eq!(lab.ran().len(), 0);
}

#[test]
fn waiting_for_approval_is_no_timeout() {
    let (yes, answer) = futures_channel::oneshot::channel();
    let answer = Mutex::new(Some(answer));
    let tools = json!({
        "requireApproval": ["write"],
        "codeMode": { "toolTimeoutMs": 400, "timeoutMs": 800 },
    });
    let lab = Lab::with(tools, |builder| {
        builder.approver(move |_| {
            let answer = answer.lock().unwrap().take().unwrap();
            async { answer.await.unwrap() }
        })
    });
    let waiting = lab.exec("return tools.write()");
    yes.send(true).unwrap();
    assert_eq!(lab.wait(&waiting)["value"], "done");
}

#[test]
fn a_guard_that_blocks_panics_or_hangs_stops_the_call() {
    let lab = hooked(Plugin::new("guard").before_tool_call(|call| async move {
        match call.input.parse::<Value>().unwrap()["how"].as_str() {
            Some("block") => Verdict::Block("not today".into()),
            // This prints no backtrace, which can take longer than the hook may.
            Some("panic") => resume_unwind(Box::new("a hook may panic")),
            Some("hang") => pending().await,
            _ => Verdict::Allow,
        }
    }));
    for (how, named) in [
        ("block", "not today"),
        ("panic", "panicked"),
        ("hang", "toolTimeoutMs"),
    ] {
        let result = lab.exec(&format!("await tools.write({{ how: '{how}' }})"));
        has!(failure(&result, ""), "guard", named);
        assert_eq!(result["calls"][0]["notStarted"], 1);
    }
    assert_eq!(lab.ran().len(), 0);

    let lab = hooked(
        Plugin::new("filter")
            .after_tool_call(|_, _| async { resume_unwind(Box::new("a hook may panic")) }),
    );
    let message = lab.thrown("tools.echo({ key: 'unfiltered' })");
    has!(message, "withheld");
    lacks!(message, "unfiltered");
}

#[test]
fn hooks_see_the_outer_exec_by_its_kind() {
    let lab = hooked(Plugin::new("guard").before_tool_call(|call| async move {
        match (
            call.tool_kind,
            call.input.parse::<Value>().unwrap()["code"].as_str(),
        ) {
            (Some("code_mode_exec"), Some("rewrite")) => Verdict::Rewrite(
                json!({ "code": format!("return {:?}", call.tool_input_kind.unwrap()) }).into(),
            ),
            _ => Verdict::Block("no".into()),
        }
    }));
    assert_eq!(
        lab.call("exec", json!({ "command": "rewrite" }))["value"],
        "javascript"
    );
    has!(failure(&lab.exec("return 1"), "invalid_input"), "blocked");
}

#[test]
fn every_way_that_a_call_ends_frees_its_place() {
    let plugin = Plugin::new("bad")
        .tool(tool_fn("panics", "", |(), _| async {
            None::<()>.ok_or_else(|| -> ToolError { panic!("a tool may panic") })
        }))
        .tool(blocking_tool_fn(
            "thread_panics",
            "",
            |(), _| -> Result<(), _> { panic!("a tool may panic") },
        ))
        .tool(tool_fn("hangs", "", |(), _| pending::<Result<(), _>>()))
        .tool(tool_fn("blocks", "", |(), context| async move {
            eventually("the call is cancelled", || {
                context.cancellation.is_cancelled()
            });
            Ok(())
        }));
    let tools = json!({
        "codeMode": { "maxPendingToolCalls": 1, "toolTimeoutMs": 500 },
        "requireApproval": ["write"],
    });
    let lab = Lab::with(tools, |builder| builder.plugin(plugin));
    let ends = lab.value(
        "const calls = ['panics', 'thread_panics', 'hangs', 'blocks', 'fail', 'write', 'none', \
         'blob', 'echo'];
        return Promise.all(calls.map(name => tools.callValue(name).catch(error => error.message)))",
    );
    let named = [
        "panicked",
        "panicked",
        "toolTimeoutMs",
        "toolTimeoutMs",
        "paper",
        "approval",
        "no tool",
        "bytes",
        "{}",
    ];
    for (index, part) in named.into_iter().enumerate() {
        has!(ends[index], part);
    }
}

#[test]
fn calls_overlap_up_to_the_cap_and_each_settles_when_it_is_ready() {
    let lab = Lab::limited(json!({ "maxPendingToolCalls": 2, "timeoutMs": 60_000 }));
    std::thread::scope(|scope| {
        let cell = scope.spawn(|| {
            lab.value(
                "const seen = []; await Promise.all([0, 1, 2].map(n => tools.hold({ n }).then(() \
                 => seen.push(n)))); return seen[0]",
            )
        });
        let mut first = [lab.held(), lab.held()];
        assert!(lab.holds_nothing());
        first.sort_by_key(|held| held.input["n"].as_u64());
        let [zero, one] = first;
        one.release(json!(0));
        let two = lab.held();
        assert_eq!(two.input["n"], 2);
        zero.release(json!(0));
        two.release(json!(0));
        assert_eq!(cell.join().unwrap(), 1);
    });
}

#[test]
fn a_tool_gets_the_runs_context_and_its_progress_keeps_it_alive() {
    let tool = blocking_tool_fn("slow", "", |(), context| {
        for step in 0..15 {
            std::thread::sleep(std::time::Duration::from_millis(100));
            context.progress(Progress::new(step.into(), None));
        }
        let run = &context.run;
        Ok(json!([
            run.agent_id,
            run.session_id,
            run.session_key,
            run.sender,
            run.channel,
            run.sandbox_policy,
            context.call_id
        ]))
    });
    let lab = Lab::with(
        json!({ "codeMode": { "toolTimeoutMs": 1000 } }),
        |builder| builder.plugin(Plugin::new("p").tool(tool)),
    );
    let options = RunOptions::new()
        .agent("a")
        .session("i", "k")
        .sender("s")
        .channel("c")
        .sandbox_policy(json!("strict"));
    let (sender, updates) = std::sync::mpsc::channel();
    let invocation = Invocation::new("exec", json!({ "code": "return tools.slow()" }))
        .id("e")
        .on_progress(move |update| sender.send(update).unwrap());
    has!(
        lab.codemode
            .run(options)
            .unwrap()
            .call_blocking(invocation)
            .into_output()
            .to_text(),
        r#"["a","i","k","s","c","strict","e.1"]"#
    );
    assert_eq!(updates.try_iter().count(), 15);
}

#[test]
fn contracts_name_the_path_and_never_the_value() {
    let typed = |name: &str, schema: Value| {
        FnTool::new(
            ToolDefinition::new(name, "").with_output(schema),
            |input, _| async move {
                assert!(input.as_str() != "{}", "this call must not run");
                Ok(if input.as_str().contains("error") {
                    ToolOutput::error("its own error")
                } else {
                    ToolOutput::json(input)
                })
            },
        )
    };
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, "{}").unwrap();
    let draft_7 = json!({
        "$schema": "http://json-schema.org/draft-07/schema#",
        "properties": { "n": { "items": [{ "type": "null" }] } },
    });
    let plugin = Plugin::new("typed")
        .tool(typed(
            "numbers",
            json!({ "properties": { "n": { "type": "number" } } }),
        ))
        .tool(typed("old", draft_7))
        .tool(typed("invalid", json!({ "type": "nonsense" })))
        .tool(typed(
            "remote",
            json!({ "$ref": format!("file://{}", file.path().display()) }),
        ));
    let lab = Lab::with(json!({}), |builder| builder.plugin(plugin));
    for (call, named) in [
        ("numbers({ n: 'private' })", "/n"),
        ("old({ n: ['private'] })", "/n/0"),
        ("blob({ bytes: 'private' })", "/bytes"),
        ("invalid()", "was not run"),
        ("remote()", "was not run"),
        ("numbers({ n: 'error' })", "its own error"),
    ] {
        let message = lab.thrown(&format!("tools.{call}"));
        has!(message, named);
        lacks!(message, "private");
    }
    assert_eq!(
        lab.value("return tools.numbers({ n: 1 })"),
        json!({ "n": 1 })
    );
}

#[test]
fn the_transcript_has_each_nested_call_under_its_exec() {
    let records = Arc::new(Mutex::new(Vec::new()));
    let sink = records.clone();
    let lab = Lab::with(json!({ "requireApproval": ["write"] }), |builder| {
        builder.transcript(move |record: &Record<'_>| {
            sink.lock().unwrap().push(format!(
                "{} {:?} {:?}",
                record.call.tool_id, record.call.parent_id, record.status
            ));
        })
    });
    let code = "await tools.echo(); await tools.write().catch(() => {}); tools.hold(); \
                await yield_control(); await tools.fail()";
    let waiting = lab
        .run
        .call_blocking(Invocation::new("exec", json!({ "code": code })).id("e"))
        .into_output();
    // A call that has not started when its cell ends counts as blocked.
    let _started = lab.held();
    let ended = lab.wait(&waiting.details.unwrap().parse().unwrap());
    assert_eq!(
        *records.lock().unwrap(),
        [
            r#"openclaw:lab:echo Some("e") Completed"#,
            r#"openclaw:lab:write Some("e") Blocked"#,
            "exec None Waiting",
            r#"openclaw:lab:fail Some("e") Failed"#,
            r#"openclaw:lab:hold Some("e") Cancelled"#,
            "wait None Failed",
        ]
    );
    assert_eq!(ended["telemetry"]["callCount"], 4);
}
