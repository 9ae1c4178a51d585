//! Many mixed cells, some hostile, while workers are killed at random.

use std::collections::{BTreeMap, VecDeque};
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use codemode_fixtures::stdio::Gateway;
use codemode_fixtures::{eventually, mock_server, processes};
use rustix::process::Signal;
use serde_json::{Value, json};

const AT_ONCE: usize = 8;
const CELLS_BETWEEN_KILLS: u64 = 100;
/// What the allocator may keep of a burst.
const SLACK_MB: f64 = 4.0;
/// A failed cell's journal is kept so long on purpose, so memory is measured after that.
const KEPT_SECONDS: u64 = 10;

/// A cell, and its value or else its error code; `""` for the guest's own error.
fn cell(random: &mut fastrand::Rng, n: u64) -> (String, Result<Value, &'static str>) {
    match random.u32(..1000) {
        0 => ("for (;;);".into(), Err("timeout")),
        1 => (
            "Array.prototype.indexOf.call({ length: 2 ** 53 - 1 }, 1)".into(),
            Err("timeout"),
        ),
        2..5 => (
            format!("let a: any = {}", "[".repeat(200_000)),
            Err("invalid_input"),
        ),
        5..15 => (
            "for (let a; ; ) a = [a, a]".into(),
            Err("memory_limit_exceeded"),
        ),
        15..30 => (
            "for (;;) text('x'.repeat(999))".into(),
            Err("output_limit_exceeded"),
        ),
        30..40 => ("for (;;) MCP.m.echo({})".into(), Err("call_limit_exceeded")),
        40..50 => ("(function f() { f() })()".into(), Err("")),
        50..60 => (
            "const big = new Uint8Array(3e6); await yield_control(); big".into(),
            Err("snapshot_limit_exceeded"),
        ),
        60..100 => ("await import('fs')".into(), Err("invalid_input")),
        100..150 => ("MCP.m.echo({}); throw Error('no')".into(), Err("")),
        150..300 => (format!("const n: number = {n}; return n"), Ok(n.into())),
        300..450 => (
            format!(
                "const n = MCP.m.echo({{ n: {n} }}); await yield_control(); return (await \
                 n).value.n"
            ),
            Ok(n.into()),
        ),
        450..500 => (
            format!(
                "const {{ id }} = await results.save({n}), n = await results.load(id); await \
                 results.delete(id); return n"
            ),
            Ok(n.into()),
        ),
        500..550 => (
            format!("return new Promise(go => setTimeout(go, 1, {n}))"),
            Ok(n.into()),
        ),
        550..800 => (
            format!(
                "return Promise.all([1, {n}].map(async n => (await MCP.m.echo({{ n }})).value.n))"
            ),
            Ok(json!([1, n])),
        ),
        _ => (format!("return (globalThis.left ??= {n})"), Ok(n.into())),
    }
}

#[derive(Debug)]
struct Footprint {
    megabytes: f64,
    descriptors: usize,
    processes: usize,
}

pub(super) fn run(program: &Path, cells: u64) -> Result<()> {
    let limits = json!({
        "timeoutMs": 1000,
        "memoryLimitBytes": 8 << 20,
        "maxSnapshotBytes": 2 << 20,
        "maxToolCalls": 50,
        "snapshotTtlSeconds": KEPT_SECONDS,
    });
    let mut gateway = Gateway::start(
        program,
        &json!({ "tools": { "codeMode": limits }, "mcpServers": { "m": mock_server(&[]) } }),
    );
    let mut random = fastrand::Rng::with_seed(1);
    let began = Instant::now();
    round(&mut gateway, &mut random, cells / 20)?;
    let before = footprint(&mut gateway);
    let tally = round(&mut gateway, &mut random, cells)?;
    let after = footprint(&mut gateway);
    println!(
        "{cells} cells in {:.0?}: {tally:?}\nafter warm-up: {before:.1?}\nat the end:    \
         {after:.1?}",
        began.elapsed()
    );
    let is_level = after.descriptors == before.descriptors && after.processes == before.processes;
    ensure!(
        is_level && after.megabytes < before.megabytes + SLACK_MB,
        "the gateway has grown"
    );
    Ok(())
}

fn round(
    gateway: &mut Gateway,
    random: &mut fastrand::Rng,
    cells: u64,
) -> Result<BTreeMap<&'static str, u64>> {
    let mut running = VecDeque::new();
    let mut tally = BTreeMap::new();
    let mut count = |what| *tally.entry(what).or_insert(0) += 1;
    for n in 0..cells {
        let (code, want) = cell(random, n);
        running.push_back((gateway.call("exec", json!({ "code": code })), want));
        if n % CELLS_BETWEEN_KILLS == 0
            && let Some(victim) = random.choice(processes::workers(gateway.process.id()))
        {
            processes::signal(victim, Signal::KILL);
            count("workers killed");
        }
        let is_last = n + 1 == cells;
        while (is_last || running.len() >= AT_ONCE)
            && let Some((id, want)) = running.pop_front()
        {
            let first = gateway.result(id);
            count(judge(&gateway.settle(first), &want)?);
        }
    }
    ensure!(
        tally.get("lost to a kill") <= tally.get("workers killed"),
        "a kill cost more than its own cell: {tally:?}"
    );
    Ok(tally)
}

/// The line of the tally that a result counts for. A wrong result is an error.
fn judge(result: &Value, want: &Result<Value, &str>) -> Result<&'static str> {
    let status = &result["status"];
    let code = result["code"].as_str().unwrap_or_default();
    if code == "runtime_unavailable" {
        return Ok("lost to a kill");
    }
    match want {
        Ok(value) if status == "completed" && result["value"] == *value => Ok("right value"),
        Err(wanted) if status == "failed" && code == *wanted => Ok("right error"),
        _ => anyhow::bail!("wanted {want:?}, got {result}"),
    }
}

fn footprint(gateway: &mut Gateway) -> Footprint {
    let host = gateway.process.id();
    // Enough cells to use up the spare workers, dead ones among them.
    for _ in 0..50 {
        gateway.exec("return 1");
    }
    eventually("retired templates have gone", || {
        processes::templates(host).len() == 1
    });
    std::thread::sleep(Duration::from_secs(KEPT_SECONDS + 2));
    let processes = processes::children(host).len() + processes::workers(host).len();
    Footprint {
        megabytes: processes::megabytes(host),
        descriptors: processes::descriptors(host),
        processes,
    }
}
