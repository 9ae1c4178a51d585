//! `tools.rules`, and how long a run's history lasts.

use std::sync::atomic::{AtomicBool, Ordering};

use codemode::{
    Approval, Cancellation, CodeMode, Config, Executor, History, Invocation, Plugin, Run, RunGroup,
    RunOptions, Verdict,
};
use codemode_fixtures::has;
use serde_json::{Value, json};

use crate::lab::{Lab, as_json, echo, failure, server};
use crate::stores::TestStore;

/// Gives whether the write ran.
const WRITE: &str = "tools.write().then(() => true, () => false)";

fn after_echo() -> Value {
    json!({ "rules": [{ "tools": ["write"], "after": ["echo"], "then": "deny" }] })
}

fn lab(tools: Value) -> Lab {
    Lab::with(tools, |builder| builder)
}

fn may_write(run: &Run) -> bool {
    as_json(&run.exec_blocking(&format!("return {WRITE}")))["value"]
        .as_bool()
        .unwrap()
}

#[test]
fn unless_sees_the_input_that_the_hooks_leave() {
    let small = json!({ "properties": { "n": { "maximum": 5 }, "to": { "pattern": "^(?!x)" } }, "required": ["n"] });
    let doubling = Plugin::new("doubling").before_tool_call(|call| async move {
        match call.input.parse::<Value>().unwrap()["twice"].as_i64() {
            Some(n) => Verdict::Rewrite(json!({ "n": 2 * n }).into()),
            None => Verdict::Allow,
        }
    });
    let rules = json!({ "rules": [{ "tools": ["write"], "unless": small, "then": "deny" }] });
    let lab = Lab::with(rules, |builder| builder.plugin(doubling));
    lab.value("await tools.write({ n: 5, to: 'a' }); await tools.write({ twice: 2 })");
    for input in ["{ n: 6 }", "{}", "{ n: 1, twice: 3 }", "{ n: 1, to: 'x' }"] {
        has!(
            lab.thrown(&format!("tools.write({input})")),
            "denied",
            "tools.rules[0] applies to this input"
        );
    }
    assert_eq!(lab.ran().len(), 2);
}

#[test]
fn the_strictest_rule_wins_and_an_agent_adds_its_own() {
    let config = json!({
        "tools": { "rules": [{ "tools": ["*"], "only": "writes", "then": "ask" }] },
        "agents": { "list": [{ "id": "a", "tools": { "rules": [{ "tools": ["secret"], "then": "deny" }] } }] },
    });
    let mut lab = Lab::configured(config, |builder| builder);
    lab.run = lab.codemode.run(RunOptions::new().agent("a")).unwrap();
    lab.value("await tools.echo()");
    has!(
        lab.thrown("tools.write()"),
        "needs approval",
        "tools.rules[0] applies to writes"
    );
    has!(
        lab.thrown("tools.secret()"),
        "denied",
        "agents.list[0].tools.rules[0]"
    );
}

#[test]
fn a_rule_that_cannot_be_read_stops_everything() {
    for (keys, words) in [
        (json!({ "unles": {} }), "rules[0]"),
        (json!({ "then": "allow" }), "rules[0].then"),
        (json!({ "only": "reads" }), "rules[0].only"),
        (json!({ "tools": [] }), "rules[0].tools"),
        (json!({ "after": [] }), "rules[0].after"),
        (json!({ "after": ["["] }), "rules[0].after"),
        (json!({ "unless": { "type": "money" } }), "rules[0].unless"),
        (
            json!({ "unless": { "properties": { "n": { "maximun": 5 } } } }),
            "maximun",
        ),
        (
            json!({ "unless": { "$schema": "http://json-schema.org/draft-04/schema#" } }),
            "$schema",
        ),
        (
            json!({ "unless": { "additionalItems": false } }),
            "additionalItems",
        ),
        (
            json!({ "unless": { "format": "e-mail" } }),
            "rules[0].unless",
        ),
    ] {
        let mut rule = json!({ "tools": ["*"], "then": "ask" });
        rule.as_object_mut()
            .unwrap()
            .extend(keys.as_object().unwrap().clone());
        let config = json!({ "agents": { "list": [{ "id": "a", "tools": { "rules": [rule] } }] } });
        let error = match Config::from_value(config) {
            Ok(config) => CodeMode::builder()
                .config(config)
                .build()
                .unwrap_err()
                .to_string(),
            Err(error) => error.to_string(),
        };
        has!(error, words);
    }
}

#[test]
fn after_counts_a_call_that_failed_but_not_one_that_never_ran() {
    let rule = json!({ "tools": ["write"], "after": ["fail", "secret"], "then": "deny" });
    let lab = lab(json!({ "rules": [rule], "requireApproval": ["secret"] }));
    lab.thrown("tools.secret()");
    assert!(may_write(&lab.run));
    lab.thrown("tools.fail()");
    has!(
        lab.thrown("tools.write()"),
        "since openclaw:lab:fail has been called"
    );
    assert!(may_write(&lab.codemode.run(RunOptions::new()).unwrap()));
    assert!(
        !lab.run.is_unguarded("openclaw:lab:fail") && lab.run.is_unguarded("openclaw:lab:echo")
    );
}

#[test]
fn what_was_read_goes_with_a_result_a_cell_and_a_journal() {
    let lab = lab(after_echo());
    let group = RunGroup::new();
    let run = || lab.codemode.run(RunOptions::new().group(&group)).unwrap();
    let reader = run();
    let save =
        || as_json(&reader.exec_blocking("return (await results.save(1)).id"))["value"].take();
    let clean = save();
    let waiting = reader.exec_blocking(&format!(
        "await tools.echo(); await yield_control(); return {WRITE}"
    ));
    let read = save();
    let failed = as_json(&reader.exec_blocking("await tools.echo(); throw 1"));
    drop(reader);

    let load = |id: &Value| {
        let run = run();
        assert_eq!(
            as_json(&run.exec_blocking(&format!("return results.load({id})")))["value"],
            1
        );
        may_write(&run)
    };
    assert!(load(&clean) && !load(&read));

    let outsider = lab.run.wait_blocking(waiting.run_id().unwrap());
    failure(&as_json(&outsider), "invalid_input");
    let waiter = run();
    assert_eq!(
        as_json(&waiter.wait_blocking(waiting.run_id().unwrap()))["value"],
        false
    );
    assert!(!may_write(&waiter));

    let resumer = run();
    resumer.call_blocking(Invocation::new(
        "exec",
        json!({ "code": "await tools.echo()", "resume": failed["resume"] }),
    ));
    assert!(!may_write(&resumer));
}

#[test]
fn a_yes_for_the_session_stays_with_the_run_that_waited() {
    let lab = lab(json!({ "requireApproval": ["write"] }));
    let group = RunGroup::new();
    let run = || lab.codemode.run(RunOptions::new().group(&group)).unwrap();
    let is_first = AtomicBool::new(true);
    let once = RunOptions::new().group(&group).scoped_approver(move |_| {
        let is_first = is_first.swap(false, Ordering::Relaxed);
        async move {
            if is_first {
                Approval::Session
            } else {
                Approval::No
            }
        }
    });
    let (starter, waiter) = (lab.codemode.run(once).unwrap(), run());
    let waiting = starter.exec_blocking("await yield_control(); await tools.write()");
    waiter.wait_blocking(waiting.run_id().unwrap());
    assert!(may_write(&waiter) && !may_write(&starter));
}

#[test]
fn a_groups_cells_end_with_the_group() {
    let lab = Lab::new();
    let group = RunGroup::new();
    let run = lab.codemode.run(RunOptions::new().group(&group)).unwrap();
    run.exec_blocking("const held = tools.hold(); await yield_control(); await held");
    let held = lab.held();
    drop(run);
    assert!(!held.cancellation.is_cancelled());
    drop(group);
    held.await_cancellation();
}

#[test]
fn what_was_read_passes_between_a_child_and_its_parent() {
    let lab = lab(after_echo());
    let child = |parent: &Run| {
        lab.codemode
            .run(RunOptions::new().child_of(parent.context()))
            .unwrap()
    };
    child(&lab.run).exec_blocking("await tools.echo()");
    assert!(!may_write(&lab.run) && !may_write(&child(&lab.run)));
}

#[test]
fn what_was_read_outlives_a_restart() {
    for (tools, earlier, own) in [
        (after_echo(), "await tools.echo()", ""),
        (json!({}), "", "await tools.echo()"),
    ] {
        let store = TestStore::new();
        let first = store.lab_with(tools, |builder| builder);
        first.value(&format!("{earlier};"));
        let waiting = first.exec(&format!("{own}; await yield_control(); return {WRITE}"));
        drop(first);
        let second = store.lab_with(after_echo(), |builder| builder);
        assert_eq!(second.settle(waiting)["value"], false);
        assert!(!may_write(&second.run));
    }
}

#[test]
fn a_history_that_is_too_long_sets_off_every_rule() {
    let lab = lab(after_echo());
    let history = History::new();
    let run = lab
        .codemode
        .run(RunOptions::new().history(history.clone()))
        .unwrap();
    (0..10_000).for_each(|number| history.add(&format!("mcp:a:{number}")));
    assert!(may_write(&lab.codemode.run(RunOptions::new()).unwrap()));
    history.add("mcp:a:one-more");
    assert!(!may_write(&run));
}

#[test]
fn a_new_policy_reaches_a_cell_that_is_under_way() {
    let config = |more: Value| {
        let mut config = json!({ "agents": { "list": [{ "id": "a" }] } });
        config
            .as_object_mut()
            .unwrap()
            .extend(more.as_object().unwrap().clone());
        Config::from_value(config)
            .unwrap()
            .with_code_mode_by_default()
    };
    for (change, may) in [
        (json!({}), true),
        (json!({ "tools": after_echo() }), false),
        (json!({ "tools": { "deny": ["write"] } }), false),
        (json!({ "tools": { "requireApproval": ["write"] } }), false),
        (json!({ "agents": {} }), false),
    ] {
        let lab = Lab::configured(
            json!({ "agents": { "list": [{ "id": "a" }] } }),
            |builder| builder,
        );
        let run = lab.codemode.run(RunOptions::new().agent("a")).unwrap();
        let code = format!(
            "await tools.echo(); const held = tools.hold(); await yield_control(); await held; return {WRITE}"
        );
        let waiting = run.exec_blocking(&code);
        std::thread::scope(|scope| {
            assert!(
                lab.codemode
                    .set_policy(&config(json!({ "tools": { "deny": ["["] } })))
                    .is_err()
            );
            lab.codemode.set_policy(&config(json!({}))).unwrap();
            let done = scope.spawn(|| run.wait_blocking(waiting.run_id().unwrap()));
            let held = lab.held();
            lab.codemode.set_policy(&config(change.clone())).unwrap();
            held.release(json!(null));
            assert_eq!(as_json(&done.join().unwrap())["value"], may, "{change}");
        });
    }
}

#[test]
fn a_call_that_is_queued_needs_the_approval_that_a_new_policy_asks_for() {
    let lab = Lab::new().with_line();
    let waiting = lab.exec(
        "const calls = [MCP.line.put(), MCP.line.put().catch(error => error.message)];
        await tools.echo(); await yield_control(); return (await Promise.all(calls))[1]",
    );
    let first = lab.held();
    let asks = json!({ "tools": { "codeMode": true, "requireApproval": ["put"] } });
    let asks = Config::from_value(asks).unwrap();
    lab.codemode.set_policy(&asks).unwrap();
    first.release(json!(null));
    has!(lab.settle(waiting)["value"], "needs approval");
    assert!(lab.holds_nothing());
}

#[test]
fn a_method_of_any_name_counts_as_read_unless_it_lists_and_can_be_cancelled() {
    let lab =
        lab(json!({ "rules": [{ "tools": ["write"], "after": ["mcp:s:*"], "then": "deny" }] }));
    let mut source = server([]);
    source.methods = server(["notes/list", "notes/fetch"].map(echo)).tools;
    lab.codemode.set_server("s", source);
    let call = |invocation| Executor::block_on(lab.run.call_method("s", invocation));
    let fetch = || Invocation::new("notes/fetch", json!({}));

    let cancellation = Cancellation::default();
    cancellation.cancel();
    has!(
        call(fetch().cancel_on(cancellation)).unwrap_err(),
        "cancelled"
    );
    call(Invocation::new("notes/list", json!({}))).unwrap();
    assert!(may_write(&lab.run));
    call(fetch()).unwrap();
    assert!(!may_write(&lab.run));
}
