//! What becomes of the timers that are still set when a cell's code ends.

use codemode_fixtures::{has, lacks};
use serde_json::{Value, json};

use crate::lab::{Lab, failure, texts};

const SLEEP: &str = "const sleep = ms => new Promise(go => setTimeout(go, ms));";

/// With so long a timeout, a timer that is wrongly waited for fails the test by suspending it.
fn run(code: &str) -> Value {
    Lab::limited(json!({ "timeoutMs": 5000 })).exec(&format!("{SLEEP} {code}"))
}

#[test]
fn a_cell_that_returns_nothing_waits_for_its_work() {
    for code in [
        "async function main() { await tools.echo(); await sleep(5); await tools.echo(); text('done') } main()",
        "[1].forEach(async () => { await sleep(5); await sleep(5); text('done') })",
        "setTimeout(() => text('done'), 5)",
        "const stop = new Promise(() => {}); setTimeout(() => text('done'), 50); await Promise.race([stop, 1])",
        "const stop = new Promise(() => {}); (async () => { await sleep(50); text('done') })(); await Promise.race([stop, 1])",
        "setTimeout(() => text('done'), 50); await Promise.race([tools.echo(), sleep(4000)])",
        "const pause = sleep(50); pause.then(() => text('done')); await Promise.any([pause, 1])",
        "async function main() { const pause = sleep(50); await Promise.race([pause, 1]); await pause; text('done') } main()",
    ] {
        let result = run(code);
        assert_eq!(texts(&result), ["done"], "{code}: {result}");
        assert_eq!(result.get("hint"), None, "{code}");
    }
    has!(
        failure(&run("sleep(5).then(() => null.a)"), ""),
        "TypeError"
    );
}

#[test]
fn a_timer_that_only_lost_a_race_is_dropped_in_silence() {
    let late = "new Promise(go => setTimeout(() => go(text('late')), 4000))";
    for race in [
        format!("Promise.race([tools.echo(), {late}])"),
        format!("Promise.any([{late}, tools.echo()])"),
        format!("Promise.race([tools.echo(), {late}.then(() => 1).then(() => null.a)])"),
        format!("(t => (t.catch(() => {{}}), Promise.race([tools.echo(), t])))({late})"),
        format!("Promise.all([1, 2].map(() => Promise.race([tools.echo(), {late}])))"),
    ] {
        for end in ["", "return 1"] {
            let result = run(&format!("await {race}; text('done'); {end}"));
            assert_eq!(texts(&result), ["done"], "{race}: {result}");
            assert_eq!(result.get("hint"), None, "{race}");
        }
    }
}

#[test]
fn work_that_is_dropped_is_named() {
    for code in [
        "sleep(4000).then(() => text('late')); return 1",
        "sleep(60000).then(() => text('late'))",
        "async function main() { await sleep(4000); text('late') } await Promise.race([main(), 1])",
    ] {
        let result = run(code);
        assert_eq!(result["status"], "completed");
        has!(result["hint"], "timer", "await");
        lacks!(result["output"], "late");
    }
    let lab = Lab::limited(json!({ "timeoutMs": 100 }));
    let endless = lab.settle(lab.exec("const tick = () => setTimeout(tick, 10); tick()"));
    has!(endless["hint"], "timer");
    assert_eq!(
        run("clearTimeout(setTimeout(text, 4000)); return 1").get("hint"),
        None
    );
}
