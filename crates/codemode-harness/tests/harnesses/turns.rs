//! What happens during a turn, and how it ends.

use codemode_fixtures::has;
use codemode_harness::*;
use serde_json::json;

use crate::support::{Bench, Scripted, echo, exec_cell, harness};

#[test]
fn middleware_touches_only_the_runtimes_of_its_manifest() {
    let answer = |runtime, change: fn(ToolMessage) -> ToolMessage| {
        let filter = HarnessPlugin::new("filter")
            .middleware_runtimes([runtime])
            .result_middleware(move |result| async move { change(result) });
        let calling = HarnessPlugin::new("x").harness(harness("x", exec_cell));
        let bench = Bench::new(json!({}), [filter, calling]);
        bench.turn(Turn::new("hi")).unwrap().text
    };
    let mask = |mut result: ToolMessage| {
        result.text = result.text.replace("sword", "***");
        result
    };
    has!(answer("x", mask), "***fish");
    has!(answer("other", mask), "swordfish");
    has!(answer("x", |_| panic!("oh")), "withheld");
}

#[test]
fn a_turn_with_no_text_is_classified_and_falls_back() {
    let mute = harness("x", |attempt| {
        Box::pin(async {
            let prompt = attempt.prompt();
            let text = if prompt == "silent" {
                SILENT_REPLY
            } else {
                " "
            };
            let mut result = AttemptResult::new(text);
            result.has_reasoning = prompt != "empty";
            if prompt == "plan" {
                result.plan_text = Some("first…".into());
            }
            Ok(result)
        })
    });
    let bench = Bench::of(json!({}), &[&mute]);
    for (prompt, want) in [
        ("empty", TerminalOutcome::Empty),
        ("think", TerminalOutcome::ReasoningOnly),
        ("plan", TerminalOutcome::PlanningOnly),
    ] {
        assert!(
            matches!(bench.turn(Turn::new(prompt)), Err(TurnError::NoAnswer(got)) if got == want)
        );
    }
    assert_eq!(mute.log.lock()[..2], ["p/a", "p/b"]);
    assert_eq!(bench.turn(Turn::new("silent")).unwrap().text, "");
}

#[test]
fn settled_tools_are_finalised_once_or_the_turn_is_incomplete() {
    let able = Scripted {
        final_answer: Some("at last"),
        ..harness("x", exec_cell)
    };
    let finalised = Bench::of(json!({}), &[&able]).turn(Turn::new("be mute"));
    assert_eq!(finalised.unwrap().text, "at last");
    assert_eq!(able.log.lock().len(), 2);
    has!(able.log.lock()[1], "be mute", "swordfish");

    let unable = harness("x", exec_cell);
    let incomplete = Bench::of(json!({}), &[&unable]).turn(Turn::new("be mute"));
    has!(incomplete.unwrap_err(), "side effects");
}

#[test]
fn end_hooks_run_and_their_failure_changes_nothing() {
    let (sender, ends) = std::sync::mpsc::channel();
    let plugin = HarnessPlugin::new("x")
        .harness(harness("x", echo))
        .agent_end(|_| async { panic!("oh") });
    let bench = Bench::new(
        json!({}),
        [plugin.agent_end(move |end| {
            sender.send(end.result.unwrap().text).unwrap();
            async {}
        })],
    );
    assert_eq!(
        bench.turn(Turn::new("awaited").await_hooks()).unwrap().text,
        ends.try_recv().unwrap()
    );
    assert_eq!(
        bench.turn(Turn::new("detached")).unwrap().text,
        ends.recv().unwrap()
    );
}

#[test]
fn a_reply_becomes_a_choice_or_text() {
    let asking = harness("x", |attempt| {
        Box::pin(async {
            let question =
                Question::new("Which?").choices(["Red", "Blue"], attempt.prompt() == "open");
            let answer = attempt.ask(&question).await;
            Ok(AttemptResult::new(format!("{answer:?}")))
        })
    });
    let bench = Bench::of(json!({}), &[&asking]);
    for (prompt, reply, want) in [
        ("open", " blue", "Choice(1)"),
        ("open", "1", "Choice(0)"),
        ("open", "3", "Text(\"3\")"),
        ("closed", "3", "None"),
    ] {
        let turn = Turn::new(prompt).ask_user(move |_| async move { Some(reply.into()) });
        has!(bench.turn(turn).unwrap().text, want);
    }
}

#[test]
fn a_failed_change_stays_until_that_very_change_succeeds() {
    // Each word of the prompt is one call, which fails if the word ends in `!`.
    let native = harness("x", |attempt| {
        Box::pin(async {
            for (index, step) in attempt.prompt().split(' ').enumerate() {
                let mut terminal = ToolTerminal::new(
                    index.to_string(),
                    "write",
                    json!(step.trim_end_matches('!')),
                );
                terminal.error = step.ends_with('!').then(|| step.into());
                attempt.observe_tool_terminal(&terminal);
                // A second report counts for nothing.
                terminal.error = None;
                attempt.observe_tool_terminal(&terminal);
            }
            echo(attempt).await
        })
    });
    let bench = Bench::of(json!({}), &[&native]);
    let last_error = |steps| {
        bench
            .turn(Turn::new(steps))
            .unwrap()
            .last_tool_error
            .and_then(|call| call.error)
    };
    assert_eq!(last_error("a! b! b"), Some("a!".into()));
    assert_eq!(last_error("a! b"), Some("a!".into()));
    assert_eq!(last_error("a! b a"), None);
}

#[test]
fn a_harness_owns_only_media_that_is_among_the_tool_media() {
    let painter = harness("x", |attempt| {
        Box::pin(async {
            let mut result = AttemptResult::new("ok");
            result.tool_media_urls = vec!["a.png".into()];
            result.host_owned_tool_media_urls = vec![attempt.prompt().into()];
            Ok(result)
        })
    });
    let bench = Bench::of(json!({}), &[&painter]);
    let owned = bench.turn(Turn::new("a.png")).unwrap();
    assert_eq!(owned.host_owned_tool_media_urls, ["a.png"]);
    let foreign = bench.turn(Turn::new("b.png"));
    has!(foreign.unwrap_err(), "not among its tool media");
}

#[test]
fn end_hooks_run_after_each_attempt() {
    let busy = harness("x", |_| {
        Box::pin(async { Err(ModelError::new(ModelErrorKind::Transient, "busy")) })
    });
    let (sender, ends) = std::sync::mpsc::channel();
    let plugin = HarnessPlugin::new("x").harness(busy).agent_end(move |end| {
        sender.send(end.is_last).unwrap();
        async {}
    });
    Bench::new(json!({}), [plugin])
        .turn(Turn::new("hi").await_hooks())
        .unwrap_err();
    assert_eq!(ends.try_iter().collect::<Vec<_>>(), [false, true]);
}
