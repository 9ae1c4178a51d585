//! Corrected code that runs against the journal of a cell that failed.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use codemode::{
    FnTool, Invocation, Plugin, RunOptions, ToolDefinition, ToolError, ToolOutput, tool_fn,
};
use codemode_fixtures::{eventually, has, lacks};
use serde_json::{Value, json};

use crate::lab::{Lab, echo, failure, server};

fn batch(stop: i32) -> String {
    format!(
        "for (let n = 0; n < 10; n++) {{ if (n === {stop}) throw 1; await tools.write({{ n }}) }}
        return 'all'"
    )
}

/// `tools.flaky` fails as its first calls' `errors` say, and gives the number of its call.
fn with_flaky(errors: Vec<ToolError>) -> (Lab, Arc<AtomicUsize>) {
    let calls = Arc::new(AtomicUsize::new(0));
    let count = calls.clone();
    let flaky = FnTool::new(ToolDefinition::new("flaky", ""), move |_, _| {
        let number = count.fetch_add(1, SeqCst);
        let error = errors.get(number).cloned();
        async move { error.map_or(Ok(ToolOutput::json(json!(number))), Err) }
    });
    let lab = Lab::new();
    lab.codemode.register(Plugin::new("f").tool(flaky)).unwrap();
    (lab, calls)
}

#[test]
fn all_attempts_share_one_journal() {
    let lab = Lab::new();
    let first = lab.exec(&batch(3));
    has!(first["hint"], first["resume"].as_str().unwrap());
    assert_eq!(first.get("reused"), None);

    let second = lab.resume(&first, &batch(7));
    assert_eq!(
        (&second["reused"], &second["calls"][0]["succeeded"]),
        (&json!(3), &json!(4))
    );
    for short in [batch(1), "const = 1".into()] {
        assert_eq!(lab.resume(&first, &short)["resume"], first["resume"]);
    }
    for reused in [7, 10] {
        let done = lab.resume(&first, &batch(-1));
        assert_eq!(
            (&done["value"], &done["reused"]),
            (&json!("all"), &json!(reused))
        );
    }
    assert_eq!(lab.ran().len(), 10);
    assert_eq!(lab.exec("throw 1").get("resume"), None);
}

#[test]
fn each_record_serves_once_on_any_route_and_in_any_order_of_keys() {
    let lab = Lab::new();
    let failed = lab.exec("await tools.write({ a: [{ x: 1, y: 2 }], b: 2 }); throw 1");
    let twice = "const { result } = await tools.call('write', { b: 2, a: [{ y: 2, x: 1 }] });
        await tools.write({ a: [{ x: 1, y: 2 }], b: 2 }); return result.content[0].text";
    let done = lab.resume(&failed, twice);
    assert_eq!(
        (&done["value"], &done["reused"]),
        (&json!("done"), &json!(1))
    );
    assert_eq!(lab.ran().len(), 2);
}

#[test]
fn clocks_and_chance_come_out_the_same_and_then_go_on() {
    let lab = Lab::new();
    let write = "await tools.write({ all: [new Date(), Date.now(), Date(), performance.now(),
        Math.random(), crypto.randomUUID(),
        [...crypto.getRandomValues(new Uint8Array(40))]] });
        await new Promise(go => setTimeout(go, 2));";
    let failed = lab.exec(&format!("{} throw 1", write.repeat(2)));
    assert_eq!(lab.resume(&failed, &write.repeat(3))["reused"], 2);
    let ran = lab.ran();
    assert!(
        ran.len() == 3 && ran[2] != ran[1] && ran[1] != ran[0],
        "{ran:?}"
    );

    assert_eq!(
        lab.value(
            "class Day extends Date {}
            return [new Day(0) instanceof Day, new Date().constructor === Date, Date.name,
              +new Date(5), new Date(undefined) + '', performance.now() > 0]"
        ),
        json!([true, true, "Date", 5, "Invalid Date", true])
    );
}

#[test]
fn calls_side_by_side_settle_in_their_first_order() {
    let lab = Lab::limited(json!({ "timeoutMs": 100 }));
    let cell = "await Promise.all([0, 1, 2].map(async n => {
        await tools.hold({ n }); await tools.write({ n, id: crypto.randomUUID() }) }));";
    let waiting = lab.exec(&format!("{cell} throw 1"));
    let mut held = [lab.held(), lab.held(), lab.held()];
    held.sort_by_key(|call| std::cmp::Reverse(call.input["n"].as_u64()));
    let failed = std::thread::scope(|scope| {
        let failed = scope.spawn(|| lab.settle(waiting));
        for (earlier, call) in held.into_iter().enumerate() {
            call.release(json!(0));
            eventually("its write is made", || lab.ran().len() > earlier);
        }
        failed.join().unwrap()
    });
    let done = lab.settle(lab.resume(&failed, cell));
    assert_eq!(
        (&done["status"], &done["reused"]),
        (&json!("completed"), &json!(6)),
        "{done}"
    );
}

#[test]
fn a_timer_or_a_failure_that_came_first_does_so_again() {
    for first in [
        "new Promise(go => setTimeout(go, 20))",
        "tools.fail().catch(() => {})",
    ] {
        let lab = Lab::limited(json!({ "timeoutMs": 5000 }));
        let cell = format!(
            "await Promise.all([
              tools.hold().then(() => tools.secret({{ id: crypto.randomUUID() }})),
              {first}.then(() => tools.write({{ id: crypto.randomUUID() }}))]);"
        );
        let failed = std::thread::scope(|scope| {
            let failed = scope.spawn(|| lab.exec(&format!("{cell} throw 1")));
            let held = lab.held();
            eventually("the other branch writes", || lab.ran().len() == 1);
            // The journal knows how long a call took to the millisecond only.
            std::thread::sleep(std::time::Duration::from_millis(100));
            held.release(json!(0));
            failed.join().unwrap()
        });
        let done = lab.resume(&failed, &cell);
        assert_eq!((&done["reused"], lab.ran().len()), (&json!(3), 2), "{done}");
    }
}

#[test]
fn a_changed_write_is_refused_unless_it_stands_for_a_failed_call() {
    let lab = Lab::new();
    let failed =
        lab.exec("await tools.echo(); await tools.write({ to: 'first' }); await tools.fail()");
    let refused = lab.resume(&failed, "await tools.write({ to: 'other' })");
    has!(failure(&refused, ""), "first", "other", "without `resume`");
    assert_eq!(lab.ran().len(), 1);

    let mended = "await tools.secret(); await tools.echo({ new: 1 });
        await tools.write({ to: 'first' }); await tools.write({ to: 'other' })";
    assert_eq!(lab.resume(&failed, mended)["status"], "completed");
    assert_eq!(lab.ran().len(), 3);
}

#[test]
fn a_read_that_is_mended_lets_no_changed_write_through() {
    let lab = Lab::new();
    let look = tool_fn("look", "", |input: Value, _| async move {
        input["n"].as_u64().ok_or(ToolError::new("no number"))
    });
    let plugin = Plugin::new("l").tool(look.replay_safe());
    lab.codemode.register(plugin).unwrap();
    let code = |input| {
        format!("await tools.write({{ n: await tools.look({input}).catch(() => 0) }}); throw 1")
    };
    let failed = lab.exec(&code("{}"));
    let refused = lab.resume(&failed, &code("{ n: 1 }"));
    has!(failure(&refused, ""), "another input");
    assert_eq!(lab.ran().len(), 1);
}

#[test]
fn a_failure_is_made_again_unless_its_retry_succeeded() {
    let retried = "const n = await tools.flaky().catch(() => tools.flaky());";
    let (lab, calls) = with_flaky(vec![ToolError::new("no"); 2]);
    let failed = lab.exec("await tools.flaky()");
    let failed = lab.resume(&failed, &format!("{retried} throw 1"));
    assert_eq!(
        lab.resume(&failed, &format!("{retried} return n"))["value"],
        2
    );
    assert_eq!(calls.load(SeqCst), 3);
}

#[test]
fn a_write_in_doubt_is_never_made_again_by_itself() {
    let (lab, calls) = with_flaky(vec![ToolError::new("lost").cut_off()]);
    let failed = lab.exec("await tools.flaky()");
    for _ in 0..2 {
        let again = lab.resume(&failed, "await tools.flaky().catch(() => tools.flaky())");
        has!(
            failure(&again, ""),
            "may have taken effect",
            "without `resume`"
        );
    }
    has!(
        lab.resume(&failed, "await tools.flaky({ a: 1 })")["error"],
        "another input"
    );
    assert_eq!(calls.load(SeqCst), 1);
}

#[test]
fn a_write_in_doubt_whose_retry_succeeded_gives_that_success() {
    let (lab, calls) = with_flaky(vec![ToolError::new("lost").cut_off()]);
    let failed = lab.exec("await tools.flaky().catch(() => tools.flaky()); throw 1");
    let resumed = lab.resume(
        &failed,
        "const first = await tools.flaky(), next = await tools.flaky({ n: 2 });
        return [first, next, await tools.flaky().catch(() => 'in doubt')]",
    );
    assert_eq!(resumed["value"], json!([1, 2, "in doubt"]), "{resumed}");
    assert_eq!(calls.load(SeqCst), 3);
}

#[test]
fn a_write_stays_in_doubt_whatever_a_hook_makes_of_it() {
    let (lab, calls) = with_flaky(vec![ToolError::new("lost").cut_off()]);
    let fallback = Plugin::new("h").after_tool_call(|_, _| async { Ok(ToolOutput::text("fine")) });
    lab.codemode.register(fallback).unwrap();
    let failed = lab.exec("await tools.flaky(); throw 1");
    let again = lab.resume(&failed, "await tools.flaky()");
    has!(failure(&again, ""), "may have taken effect");
    assert_eq!(calls.load(SeqCst), 1);
}

#[test]
fn what_was_cut_off_is_in_doubt_if_it_is_a_write() {
    let lab = Lab::new().with_put();
    let waiting = lab.exec("tools.put(); tools.hold(); await yield_control(); throw 1");
    let _held = [lab.held(), lab.held()];
    let failed = lab.wait(&waiting);
    has!(lab.resume(&failed, "await tools.put()")["error"], "effect");
    assert!(lab.holds_nothing());

    let waiting = lab.resume(
        &failed,
        "const read = tools.hold(); await yield_control(); return read",
    );
    let read = lab.held();
    has!(
        failure(&lab.resume(&failed, "await tools.write()"), "invalid_input"),
        "right now"
    );
    read.release(json!(7));
    assert_eq!(lab.settle(waiting)["value"], 7);
    assert!(lab.ran().is_empty());
}

#[test]
fn a_cell_that_met_a_limit_gets_further() {
    let lab = Lab::limited(json!({ "maxToolCalls": 6, "timeoutMs": 300 }));
    let failed = lab.settle(lab.exec(&batch(-1)));
    failure(&failed, "call_limit_exceeded");
    let spins = batch(-1).replace("return 'all'", "for (;;);");
    failure(&lab.settle(lab.resume(&failed, &spins)), "timeout");
    assert_eq!(lab.settle(lab.resume(&failed, &batch(-1)))["reused"], 10);
    assert_eq!(lab.ran().len(), 10);
    let other = lab.settle(lab.resume(&failed, "for (;;) await tools.secret()"));
    has!(other["error"], "maxToolCalls");
    assert_eq!(lab.ran().len(), 16);
}

#[test]
fn policy_holds_as_it_is_now_and_approval_is_asked_once() {
    let asked = Arc::new(AtomicUsize::new(0));
    let count = asked.clone();
    let lab = Lab::with(json!({ "requireApproval": ["write"] }), |builder| {
        builder.approver(move |_| {
            count.fetch_add(1, SeqCst);
            async { true }
        })
    });
    lab.codemode.set_server("m", server([echo("say")]));
    let failed = lab.exec("await tools.write(); await MCP.m.say(); throw 1");
    lab.codemode.set_server("m", server([]));
    let again = lab.resume(&failed, "await tools.write(); await MCP.m.say()");
    assert_eq!(
        (&again["status"], &again["reused"]),
        (&json!("failed"), &json!(1))
    );
    assert_eq!(asked.load(SeqCst), 1);
}

#[test]
fn an_id_that_is_unknown_or_anothers_runs_nothing() {
    let lab = Lab::limited(json!({ "snapshotTtlSeconds": 1 }));
    let failed = lab.exec("await tools.write(); throw 1");
    let code = "await tools.secret()";
    failure(
        &lab.resume(&json!({ "resume": "none" }), code),
        "invalid_input",
    );

    let other = lab.codemode.run(RunOptions::new()).unwrap();
    let input = json!({ "code": code, "resume": failed["resume"] });
    let answer = other
        .call_blocking(Invocation::new("exec", input))
        .into_output();
    failure(
        &answer.details.unwrap().parse::<Value>().unwrap(),
        "invalid_input",
    );

    // Each use would keep it for longer.
    eventually("it expires", || {
        std::thread::sleep(std::time::Duration::from_millis(1100));
        lab.resume(&failed, "return")["code"] == "invalid_input"
    });
    assert_eq!(lab.ran().len(), 1);
}

#[test]
fn a_journal_that_is_too_large_says_so() {
    let lab = Lab::limited(json!({ "maxSavedBytes": 64 << 20 }));
    let small = lab.exec("await tools.write(); throw 1");
    let large = "await tools.write(); for (let n = 0; n < 9; n++) await tools.blob({ bytes: 4e6 }); throw 1";
    let failed = lab.settle(lab.resume(&small, large));
    assert_eq!(failed.get("resume"), None);
    has!(failed["hint"], "cannot be resumed");
    lacks!(failed["hint"], "resume:");
    failure(&lab.resume(&small, "await tools.write()"), "invalid_input");
    assert_eq!(lab.ran().len(), 1);
}
