//! Killed processes cost only what was theirs, and none is left behind.

use codemode_fixtures::processes::{self, signal, state, templates, workers};
use codemode_fixtures::stdio::Gateway;
use codemode_fixtures::{eventually, has};
use rustix::process::Signal;
use serde_json::{Value, json};

use crate::site::{gateway, stats};

/// Suspends a cell, and finds its worker.
fn park(gateway: &mut Gateway) -> (Value, u32) {
    let host = gateway.process.id();
    let stopped = || {
        workers(host)
            .into_iter()
            .filter(|&pid| state(pid) == Some('T'))
            .collect::<Vec<_>>()
    };
    let before = stopped();
    let waiting = gateway.exec("await yield_control(); return 'woke'");
    eventually("the worker is stopped", || stopped().len() > before.len());
    let worker = stopped().into_iter().find(|pid| !before.contains(pid));
    (waiting, worker.unwrap())
}

#[test]
fn a_killed_worker_costs_its_own_cell_and_retires_its_template() {
    let mut gateway = gateway(&[]);
    let (lost, victim) = park(&mut gateway);
    let (kept, _) = park(&mut gateway);
    let filters = |pid| processes::figure(pid, "status", "Seccomp_filters").unwrap();
    assert!(filters(victim) > filters(gateway.process.id()));
    let old = templates(gateway.process.id())[0];
    signal(victim, Signal::KILL);
    assert_eq!(gateway.settle(lost)["code"], "runtime_unavailable");
    assert_eq!(gateway.value("return 1"), 1);
    assert_eq!(templates(gateway.process.id()).len(), 2);
    assert_eq!(gateway.settle(kept)["value"], "woke");
    eventually("the old template is gone", || state(old).is_none());
}

#[test]
fn a_killed_template_fails_its_cells_and_is_replaced() {
    let mut gateway = gateway(&[]);
    let (waiting, _) = park(&mut gateway);
    let family = workers(gateway.process.id());
    signal(templates(gateway.process.id())[0], Signal::KILL);
    eventually("its workers are gone", || {
        family.iter().all(|&pid| state(pid).is_none())
    });
    assert_eq!(gateway.value("return 1"), 1);
    has!(gateway.settle(waiting), "runtime_unavailable", "try again");
}

#[test]
fn dead_spares_cost_nothing() {
    let mut gateway = gateway(&[]);
    gateway.value("return 1");
    let mut spares = Vec::new();
    eventually("there are spares", || {
        spares = workers(gateway.process.id());
        !spares.is_empty()
    });
    for &pid in &spares {
        signal(pid, Signal::KILL);
    }
    eventually("they are gone", || {
        spares.iter().all(|&pid| state(pid).is_none())
    });
    assert_eq!(gateway.value("return 1"), 1);
}

#[test]
fn a_killed_host_leaves_no_worker() {
    let mut gateway = gateway(&[]);
    park(&mut gateway);
    gateway.call(
        "exec",
        json!({ "code": "await MCP.m.say({ text: '' }); for (;;);" }),
    );
    eventually("the cell runs", || {
        stats(&mut gateway)["seen"].to_string().contains("say")
    });
    let family = [
        templates(gateway.process.id()),
        workers(gateway.process.id()),
    ]
    .concat();
    assert!(family.len() > 2, "{family:?}");
    gateway.process.kill().unwrap();
    eventually("all are gone", || {
        family.iter().all(|&pid| state(pid).is_none())
    });
}

#[test]
fn no_server_or_child_of_one_outlives_the_gateway() {
    for by_signal in [false, true] {
        let mut gateway = gateway(&["--stubborn"]);
        let pids = gateway
            .value("return [(await MCP.m.stats()).value.pid, (await MCP.m.fork()).value.pid]");
        gateway.call("exec", json!({ "code": "await MCP.m.hold()" }));
        if by_signal {
            signal(gateway.process.id(), Signal::TERM)
        } else {
            drop(gateway.process.stdin.take())
        }
        assert!(gateway.process.wait().unwrap().success());
        eventually("both are gone", || {
            pids.as_array()
                .unwrap()
                .iter()
                .all(|pid| state(pid.as_u64().unwrap() as u32).is_none())
        });
    }
}
