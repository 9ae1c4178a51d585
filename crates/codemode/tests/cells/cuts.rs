//! Generated cells, cut off at every point of their journal.

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

use crate::lab::{Lab, texts};
use crate::stores::TestStore;

/// Each write has its number, and all that the cell has seen so far. The sum leaves nothing to
/// chance. `cut` stands wherever the journal has just grown.
const START: &str = "const seen = []; let sum = 0, writes = 0, points = 0;
    const cut = () => { if (++points === CUT) throw 'cut' };
    const sleep = ms => new Promise(go => setTimeout(go, ms, 'timer'));
    const put = async () => {
      const made = tools.write({ n: writes++, seen }).catch(error => {
        if (!error.message.includes('may have taken effect')) throw error });
      cut(); await made; cut(); sum += 3 };
    const get = async n => { const got = await tools.echo({ n }); cut(); sum += got.n; return n };";

const STEPS: [&str; 8] = [
    "await put()",
    "await get(sum)",
    "seen.push(Math.random(), crypto.randomUUID())",
    "seen.push(Date.now(), performance.now())",
    "await Promise.all([1, 2, 3].map(async n => { seen.push(await get(n)); await put() }))",
    "sum += await tools.fail().catch(() => 5)",
    "text(sum); await yield_control()",
    "sum += await results.load((await results.save(sum)).id)",
];
/// Corrected code meets its timers anew, so only a replay repeats this.
const RACE: &str =
    "const read = get(1); seen.push(await Promise.race([read, sleep(0)])); await read";

fn cell(steps: &[&str], cut: usize) -> String {
    let steps: String = steps.iter().map(|step| format!("{{ {step} }}\n")).collect();
    let start = START.replace("CUT", &cut.to_string());
    format!("{start}\n{steps} await put(); return {{ sum, writes, seen }}")
}

/// Asserts that each write was made at most once, by a cell that had seen what this one has.
fn check_writes(inputs: impl Iterator<Item = Value>, value: &Value) -> usize {
    let mut numbers = Vec::new();
    for input in inputs {
        let seen = value["seen"].as_array().unwrap();
        assert!(
            seen.starts_with(input["seen"].as_array().unwrap()),
            "{input} {value}"
        );
        assert!(!numbers.contains(&input["n"]), "{input} was made twice");
        numbers.push(input["n"].clone());
    }
    numbers.len()
}

fn writes_since(lab: &Lab, before: usize) -> impl Iterator<Item = Value> {
    let ran = lab.ran().into_iter().skip(before);
    ran.map(|call| call.trim_start_matches("write ").parse().unwrap())
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 8,
        max_shrink_iters: 20,
        rng_seed: RngSeed::Fixed(17),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn a_resumed_cell_gives_the_same_value(steps in vec(select(&STEPS[..]), 3..7)) {
        let lab = Lab::new();
        let whole = lab.value(&cell(&steps, 0));
        for cut in 1.. {
            let before = lab.ran().len();
            let failed = lab.settle(lab.exec(&cell(&steps, cut)));
            if failed["status"] == "completed" {
                prop_assert!(cut > 2);
                break;
            }
            if failed.get("resume").is_none() {
                prop_assert_eq!(lab.ran().len(), before);
                continue;
            }
            let done = lab.settle(lab.resume(&failed, &cell(&steps, 0)));
            prop_assert_eq!(&done["value"]["sum"], &whole["sum"], "at {}: {}", cut, done);
            check_writes(writes_since(&lab, before), &done["value"]);
        }
    }

    #[test]
    fn a_replayed_cell_gives_the_same_value(steps in vec(select([&STEPS[..], &[RACE]].concat()), 3..7)) {
        let store = TestStore::new();
        let lab = store.lab();
        let whole = lab.value(&cell(&steps, 0));
        let journal = store.take_written();
        let lines: Vec<_> = journal.split_inclusive('\n').collect();
        let outputs = steps.iter().filter(|step| step.contains("text(")).count();
        for cut in 2..=lines.len() {
            let entries: Vec<Value> = lines[..cut].iter().map(|line| line.parse().unwrap()).collect();
            let before = lab.ran().len();
            let mut result = store.plant(&format!("cut{cut}"), lines[..cut].concat().as_bytes());
            let mut delivered = entries.iter().filter(|entry| *entry == "suspended").count();
            while result["status"] == "waiting" {
                result = lab.wait(&result);
                delivered += texts(&result).len();
            }
            prop_assert_eq!(&result["value"]["sum"], &whole["sum"], "at {}: {}", cut, result);
            prop_assert_eq!(delivered, outputs);

            let called = entries.iter().map(|entry| &entry["called"]);
            let sent = called.filter(|called| entries.contains(&json!({ "sent": called["call"] })));
            let sent = sent.map(|called| called["ask"].clone());
            let sent = sent.filter(|ask| ask["tool"] == "openclaw:lab:write");
            let writes = sent.map(|ask| ask["input"].clone()).chain(writes_since(&lab, before));
            prop_assert_eq!(json!(check_writes(writes, &result["value"])), whole["writes"].clone());
        }
        prop_assert!(store.cells().is_empty());
    }
}
