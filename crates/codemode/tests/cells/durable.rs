//! Cells that outlive their host. Each `Lab` is a host of its own.

use std::fs;
use std::sync::mpsc::channel;

use codemode::store::StoreError;
use codemode::{CodeMode, Error, Owner, RunOptions};
use codemode_fixtures::{PATIENCE, eventually, has};
use serde_json::json;

use crate::lab::{Lab, as_json, failure, texts};
use crate::stores::TestStore;

#[test]
fn a_cell_goes_on_wherever_it_is_waited_for() {
    let store = TestStore::new();
    let labs = [store.lab(), store.lab()];
    let id = labs[0].value(
        "await scripts.save('twice', n => 2 * n); return (await results.save('earlier')).id",
    );
    let mut result = labs[0].exec(&format!(
        "const own = await results.save('own');
        for (const n of [0, 1, 2]) {{ text(n); await tools.write({{ n }}); await yield_control() }}
        return [await results.load({id}), await results.load(own.id), await scripts.twice(2)]"
    ));
    for turn in 0..3 {
        assert_eq!(texts(&result), [turn.to_string()], "{result}");
        assert!(store.cells()[0].expires_in.as_secs() > 86_000);
        result = labs[(turn + 1) % 2].wait(&result);
    }
    assert_eq!(result["value"], json!(["earlier", "own", 4]), "{result}");
    assert_eq!(labs.map(|lab| lab.ran().len()), [2, 1]);
    assert!(store.cells().is_empty());
}

#[test]
fn a_host_with_a_call_under_way_is_waited_for() {
    let store = TestStore::new();
    let first = store.lab();
    let second = store.lab_with(json!({ "codeMode": { "maxWaitMs": 100 } }), |it| it);
    let waiting = first.exec("const put = tools.put(); await yield_control(); return put");
    let put = first.held();
    let still = second.wait(&waiting);
    assert_eq!(
        (&still["status"], &still["runId"]),
        (&waiting["status"], &waiting["runId"])
    );
    put.release(json!(7));
    assert_eq!(second.settle(still)["value"], 7);
    assert!(second.holds_nothing());
    has!(
        failure(&first.wait(&waiting), "invalid_input"),
        "unavailable"
    );
}

#[test]
fn a_write_that_its_host_has_left_is_in_doubt_and_a_read_is_made_again() {
    let store = TestStore::new();
    let first = store.lab();
    let waiting = first.exec(
        "const retried = tools.put({ a: 1, b: 2 }).catch(() => tools.put({ b: 2, a: 1 }));
        const calls = [retried.catch(error => error.message), tools.hold()];
        await yield_control(); await yield_control(); return Promise.all(calls)",
    );
    let _held = [first.held(), first.held()];
    drop(first);

    let lacking = store.lab();
    lacking.codemode.clear_plugin("slow");
    has!(
        failure(&lacking.wait(&waiting), "runtime_unavailable"),
        "slow:put",
        "kept"
    );

    let second = store.lab();
    let waiting = second.wait(&waiting);
    second.held().release(json!("read"));
    let done = second.settle(waiting);
    has!(done["value"][0], "may have taken effect");
    assert_eq!(done["value"][1], "read");
    assert!(second.holds_nothing());
}

#[test]
fn a_former_host_makes_no_call_though_it_is_approved() {
    let store = TestStore::new();
    let asks = json!({ "requireApproval": ["write"] });
    let (asked, questions) = channel();
    let (ended, ends) = channel();
    let first = store.lab_with(asks.clone(), |builder| {
        let builder = builder.approver(move |_| {
            let (approve, approved) = futures_channel::oneshot::channel();
            asked.send(approve).unwrap();
            async { approved.await.unwrap() }
        });
        builder.transcript(move |record: &codemode::Record<'_>| {
            let _ = ended.send(record.call.tool_name.clone());
        })
    });
    let waiting = first.exec("const put = tools.write(); await yield_control(); await put");
    let approve = questions.recv_timeout(PATIENCE).unwrap();

    let second = store.lab_with(asks, |builder| builder.approver(|_| async { true }));
    assert_eq!(second.settle(waiting)["status"], "completed");
    approve.send(true).unwrap();
    while ends.recv_timeout(PATIENCE).unwrap() != "write" {}
    assert_eq!((first.ran().len(), second.ran().len()), (0, 1));
}

#[test]
fn a_timer_keeps_its_time_and_a_failure_can_be_resumed() {
    let store = TestStore::new();
    let code =
        "const began = performance.now(); const nap = new Promise(go => setTimeout(go, 200));
        await tools.write(); await yield_control(); await nap;";
    let waiting = store
        .lab()
        .exec(&format!("{code} throw performance.now() - began >= 199"));
    let second = store.lab();
    let failed = second.settle(waiting);
    has!(failure(&failed, ""), "true");
    assert_eq!(failed["calls"][0]["succeeded"], 1);
    assert_eq!(second.settle(second.resume(&failed, code))["reused"], 1);
    assert!(second.ran().is_empty());
}

#[test]
fn a_cell_is_its_owners_alone() {
    let store = TestStore::new();
    let lab = store.lab();
    let run = |options| lab.codemode.run(options).unwrap();
    let named = |name| RunOptions::new().owner(Owner::shared().named(name));
    let waiting = run(named("a")).exec_blocking("await yield_control(); return 1");
    let id = waiting.run_id().unwrap();
    for options in [
        named("b"),
        named("a").agent("other"),
        named("a").durable_scope("other"),
        RunOptions::new(),
    ] {
        failure(&as_json(&run(options).wait_blocking(id)), "invalid_input");
    }
    assert!(run(named("a")).wait_blocking(id).value().is_some());
}

#[test]
fn a_store_that_fails_lets_no_write_out() {
    let store = TestStore::new();
    let lab = store.lab();
    let waiting = lab.exec("await yield_control(); await tools.write()");
    *store.fault.lock().unwrap() = Some(StoreError::Full("no disk".into()));
    assert_eq!(lab.value("return tools.echo({ n: 1 })"), json!({ "n": 1 }));
    let refused = lab.exec("await tools.write()");
    has!(failure(&refused, ""), "was not called", "full: no disk");
    assert_eq!(refused["calls"][0]["notStarted"], 1);
    has!(
        failure(&lab.exec("await yield_control()"), "runtime_unavailable"),
        "no disk"
    );
    has!(
        failure(&lab.wait(&waiting), "runtime_unavailable"),
        "kept",
        "no disk"
    );
    assert!(lab.ran().is_empty());

    *store.fault.lock().unwrap() = None;
    assert_eq!(lab.settle(waiting)["status"], "completed");
    assert_eq!(lab.ran().len(), 1);
}

#[test]
fn a_failure_offers_no_resume_while_the_cell_is_still_stored() {
    let store = TestStore::new();
    let lab = store.lab();
    let waiting = lab.exec("await yield_control(); await tools.hold(); await tools.write()");
    let failed = std::thread::scope(|scope| {
        let failed = scope.spawn(|| lab.wait(&waiting));
        let held = lab.held();
        *store.fault.lock().unwrap() = Some(StoreError::Full("no disk".into()));
        held.release(json!(0));
        failed.join().unwrap()
    });
    has!(failure(&failed, "runtime_unavailable"), "kept");
    assert_eq!(failed.get("resume"), None);
}

#[test]
fn a_kept_cell_with_no_place_waits_for_its_call_and_leaves_newer_scripts() {
    let store = TestStore::new();
    let lab = store.lab_with(json!({ "codeMode": { "maxSuspendedRuns": 1 } }), |it| it);
    lab.exec("await yield_control()");
    let waiting = lab.exec(
        "await scripts.save('f', () => 1); await yield_control();
        const put = tools.put(); await yield_control(); return put",
    );
    lab.value("await scripts.save('f', () => 2)");
    std::thread::scope(|scope| {
        let done = scope.spawn(|| lab.settle(waiting));
        lab.held().release(json!(7));
        assert_eq!(done.join().unwrap()["value"], 7);
    });
    assert_eq!(lab.value("return scripts.f()"), 2);
}

#[test]
fn a_replay_that_differs_makes_no_call_and_can_be_ended() {
    let store = TestStore::new();
    let lab = store.lab();
    lab.exec("await tools.write({ n: 1 }); await yield_control(); await tools.secret()");
    let journal = store.take_written();
    for (id, from, to, why) in [
        ("input", "({ n: 1 })", "({ n: 2 })", "did not do what"),
        (
            "early",
            "await tools.write",
            "return; tools.write",
            "did not do what",
        ),
        ("later", r#""version":1"#, r#""version":2"#, "upgrade"),
    ] {
        let waiting = store.plant(id, journal.replacen(from, to, 1).as_bytes());
        has!(failure(&lab.wait(&waiting), "runtime_unavailable"), why);
        failure(
            &lab.call("wait", json!({ "runId": id, "terminate": true })),
            "aborted",
        );
    }
    assert_eq!((lab.ran().len(), store.cells().len()), (1, 1));
}

#[test]
fn terminate_reaches_the_host_that_has_the_call() {
    let store = TestStore::new();
    let first = store.lab();
    let waiting = first.exec("await tools.write(); tools.put(); await yield_control()");
    let put = first.held();
    let input = json!({ "runId": waiting["runId"], "terminate": true });
    let ended = store.lab().call("wait", input);
    failure(&ended, "aborted");
    assert_eq!(
        (
            &ended["calls"][0]["succeeded"],
            &ended["calls"][1]["unknown"]
        ),
        (&json!(1), &json!(1))
    );
    put.await_cancellation();
}

#[test]
fn cells_at_rest_need_no_place_and_expire() {
    let store = TestStore::new();
    let lab = store.lab_with(json!({ "codeMode": { "maxSuspendedRuns": 1 } }), |it| it);
    let cells = [0, 1, 2].map(|n| lab.exec(&format!("await yield_control(); return {n}")));
    assert_eq!(
        cells.map(|cell| lab.wait(&cell)["value"].clone()),
        [0, 1, 2]
    );

    let brief = || store.lab_with(json!({ "codeMode": { "snapshotTtlSeconds": 1 } }), |it| it);
    let waiting = brief().exec("await yield_control(); return 'SECRET'");
    let later = brief();
    eventually("nothing of it is left", || {
        let mut files = fs::read_dir(store.folder.path()).unwrap();
        files.all(|file| {
            let bytes = fs::read(file.unwrap().path()).unwrap();
            !String::from_utf8_lossy(&bytes).contains("SECRET")
        })
    });
    failure(&later.wait(&waiting), "invalid_input");
}

#[test]
fn only_durable_cells_use_a_store_and_they_need_one() {
    let store = TestStore::new();
    let lab = Lab::with(json!({}), |builder| builder.cell_store(store.clone()));
    lab.value("await tools.write(); await yield_control()");
    assert_eq!(fs::read_dir(store.folder.path()).unwrap().count(), 0);

    let config = "{ tools: { codeMode: { enabled: true, durable: true } } }"
        .parse()
        .unwrap();
    assert!(matches!(
        CodeMode::builder().config(config).build(),
        Err(Error::NoStore)
    ));
}
