//! The host stays up, bounded and right beside a worker that says anything.

use codemode_fixtures::{eventually, has, processes, program};
use serde_json::json;

use crate::lab::{Lab, failure, texts};

fn lab(timeout_ms: u64) -> Lab {
    let limits = json!({
        "runtime": "quickjs",
        "timeoutMs": timeout_ms,
        "memoryLimitBytes": 8 << 20,
        "maxToolCalls": 500,
    });
    Lab::with(
        json!({ "codeMode": limits, "deny": ["secret"] }),
        |builder| builder.worker_program(program("lying-worker")),
    )
}

/// Every liar first writes its process id, and spins for ever after its lie.
#[track_caller]
fn check(lab: &Lab, lie: &str, code: &str, named: &str) {
    let first = lab.exec(lie);
    let pid = texts(&first)[0].parse().unwrap();
    let error = failure(&lab.settle(first), code);
    assert!(error.contains(named), "{lie}: {error}");
    assert!(error.len() <= 4096);
    eventually("the worker is gone", || processes::state(pid).is_none());
}

#[test]
fn a_frame_that_no_honest_worker_sends_ends_the_cell() {
    let lab = lab(60_000);
    for (lie, named) in [
        ("huge body", "too large"),
        ("huge head", "too large"),
        ("cut frame", "died"),
        ("unknown frame", "cannot be read"),
        ("deep head", "cannot be read"),
        ("deep value", "too deep"),
        ("broken value", "malformed"),
        ("two lines", "malformed"),
        ("broken text", "UTF-8"),
        ("false picture", "picture"),
        ("skipped id", "forged"),
        ("repeated id", "forged"),
        ("out of turn", "out of turn"),
    ] {
        check(&lab, lie, "runtime_unavailable", named);
    }
    check(&lab, "long error", "", "xxx…");
}

#[test]
fn floods_meet_the_hosts_own_limits() {
    let lab = lab(60_000);
    check(
        &lab,
        "output flood",
        "output_limit_exceeded",
        "maxOutputBytes",
    );
    check(&lab, "call flood", "call_limit_exceeded", "maxToolCalls");
    check(
        &lab,
        "input flood",
        "memory_limit_exceeded",
        "memoryLimitBytes",
    );
}

#[test]
fn no_lie_buys_time() {
    let lab = lab(1000);
    for lie in [
        "stalled frame",
        "frame flood",
        "spins while idle",
        "never reads",
    ] {
        check(&lab, lie, "timeout", "timeoutMs");
    }
}

#[test]
fn a_suspended_worker_is_stopped_by_the_kernel() {
    let lab = lab(60_000);
    let pid = texts(&lab.exec("spins while idle"))[0].parse().unwrap();
    eventually("the worker is stopped", || {
        processes::state(pid) == Some('T')
    });
    drop(lab);
    eventually("the worker is gone", || processes::state(pid).is_none());
}

#[test]
fn forged_routes_reach_no_tool() {
    let lab = lab(60_000);
    let scope = |_: &_| codemode::Scope::new().tool("echo", "echo");
    let namespace = codemode::Namespace::new("lab", "Lab", "")
        .requires(["echo"])
        .scope(scope);
    lab.codemode
        .register(
            codemode::Plugin::new("own")
                .tool(crate::lab::echo("echo"))
                .namespace(namespace),
        )
        .unwrap();
    assert_eq!(lab.value("forged routes"), json!(vec![false; 9]));
    assert_eq!(lab.ran(), [""; 0]);
}

#[test]
fn a_worker_program_that_is_none_fails_closed() {
    for program in ["/no/such/program", "/bin/true"] {
        let lab = Lab::with(json!({ "codeMode": { "runtime": "quickjs" } }), |builder| {
            builder.worker_program(program)
        });
        has!(
            failure(&lab.exec("return 1"), "runtime_unavailable"),
            "codemode doctor"
        );
        assert_eq!(
            lab.run
                .tools()
                .iter()
                .map(|tool| tool.name.as_str())
                .collect::<Vec<_>>(),
            ["exec", "wait"]
        );
    }
}
