//! Bound threads, delegation and the stored transcript.

use codemode_fixtures::has;
use codemode_harness::codemode::Executor;
use codemode_harness::*;
use serde_json::{Value, json};

use crate::support::{Bench, Scripted, echo, exec_cell, harness};

/// A harness that binds a thread, which is the count of its turns.
fn threaded() -> Scripted {
    harness("owner", |attempt| {
        Box::pin(async {
            let turns = attempt.thread().and_then(|turns| turns.as_u64());
            attempt.bind_thread(json!(turns.unwrap_or(0) + 1))?;
            let mut mirrored = AssistantMessage::default();
            mirrored.text = "mirrored".into();
            attempt.record(Message::Assistant(mirrored))?;
            echo(attempt).await
        })
    })
}

#[test]
fn a_bound_thread_owns_the_session_until_a_reset() {
    let owner = threaded();
    let mut bench = Bench::of(json!({}), &[&owner]);
    assert_eq!(bench.answered_by(), "owner");
    let rival = Scripted {
        support: Support::Yes { priority: 9 },
        ..harness("rival", echo)
    };
    bench.core = bench
        .core
        .with_plugin(HarnessPlugin::new("rival").harness(rival))
        .unwrap();
    assert_eq!(bench.answered_by(), "owner");
    assert_eq!(bench.session().messages().len(), 4);
    Executor::block_on(bench.core.reset(&bench.session())).unwrap();
    assert_eq!(bench.answered_by(), "rival");
    assert_eq!(owner.log.lock().pop(), Some("reset 2".into()));
}

#[test]
fn delegation_needs_a_locked_session_and_every_part_to_match() {
    let bench = Bench::of(json!({}), &[&threaded()]);
    assert_eq!(bench.answered_by(), "owner");
    let delegate = |change: fn(&mut Delegation)| {
        let mut claim = Delegation::default();
        claim.plugin_id = "trusted".into();
        claim.harness_id = "owner".into();
        claim.session_key = "s".into();
        claim.store = bench.core.store().path().into();
        claim.session_id = bench.session().id();
        change(&mut claim);
        Executor::block_on(bench.core.delegate(&claim, Turn::new("hi")))
    };
    has!(delegate(|_| {}).unwrap_err(), "may not run a turn");
    bench.session().lock_model("p/a").unwrap();
    delegate(|_| {}).unwrap();
    let changes: [fn(&mut Delegation); 4] = [
        |claim| claim.plugin_id.push('x'),
        |claim| claim.harness_id.push('x'),
        |claim| claim.session_id.push('x'),
        |claim| claim.store.push("x"),
    ];
    for change in changes {
        has!(delegate(change).unwrap_err(), "may not run a turn");
    }
    let other_key = delegate(|claim| claim.session_key.push('x'));
    has!(other_key.unwrap_err(), "there is no session");
    assert_eq!(bench.core.store().list().unwrap().len(), 1);
}

#[test]
fn a_transcript_cut_at_any_byte_keeps_its_whole_records() {
    let replaying = harness("x", |attempt| {
        if attempt.prompt() == "é" {
            exec_cell(attempt)
        } else {
            Box::pin(async { Ok(AttemptResult::new(format!("{:?}", attempt.history()))) })
        }
    });
    let bench = Bench::of(json!({}), &[&replaying]);
    bench.turn(Turn::new("é")).unwrap();
    let file = bench.core.store().path().join("s.jsonl");
    codemode_fixtures::assert_private(&file);
    let whole = std::fs::read(&file).unwrap();
    for length in 0..=whole.len() {
        std::fs::write(&file, &whole[..length]).unwrap();
        let lines = whole[..length]
            .split(|&byte| byte == b'\n')
            .filter_map(|line| serde_json::from_slice::<Value>(line).ok());
        let kept = lines.filter(|record| record["type"] == "message").count();
        let replayed = bench.turn(Turn::new("next")).unwrap().text;
        let stored = bench.session().messages().len();
        assert_eq!(stored, kept + 1, "cut at {length}");
        // With two messages kept, the call is there and its result is not.
        let is_interrupted = replayed.contains("interrupted");
        assert_eq!(is_interrupted, kept == 2, "cut at {length}");
    }
}

#[test]
fn a_second_writer_a_newer_format_and_a_path_are_no_danger() {
    let bench = Bench::of(json!({}), &[]);
    let store = bench.core.store();
    let _open = bench.session();
    assert!(matches!(store.open("s"), Err(SessionError::InUse(_))));
    assert!(matches!(store.delete("s"), Err(SessionError::InUse(_))));
    std::fs::write(
        store.path().join("new.jsonl"),
        r#"{"type":"session","v":2,"id":"a"}"#,
    )
    .unwrap();
    assert!(matches!(store.open("new"), Err(SessionError::Newer(_))));
    store.open("../up").unwrap();
    let sessions = store.list().unwrap();
    assert!(sessions.iter().any(|session| session.key == "../up"));
}

#[test]
fn a_key_may_be_any_text_and_its_session_can_be_read_while_it_is_open() {
    let folder = tempfile::tempdir().unwrap();
    let store = codemode_harness::Store::at(folder.path());
    for key in ["nul", "com1.txt", "a*b?", "c:d", "../e", "f. ", "Été"] {
        let session = store.open(key).unwrap();
        assert_eq!(store.records(key).unwrap().len(), 1, "{key}");
        assert_eq!(store.list().unwrap()[0].key, key);
        drop(session);
        store.delete(key).unwrap();
    }
}

#[test]
fn a_locked_session_refuses_another_model() {
    let bench = Bench::of(json!({}), &[&harness("x", echo)]);
    bench.session().lock_model("p/a").unwrap();
    let on = |model: &str| bench.turn(Turn::new("hi").model(Some(model.into())));
    has!(on("p/b").unwrap_err(), "locked to p/a");
    assert_eq!(on("p/a").unwrap().text, "hi");
}
