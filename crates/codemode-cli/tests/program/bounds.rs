//! The host stays bounded and awake, whatever its servers, its cells and its system do.

use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};

use codemode_fixtures::stdio::Gateway;
use codemode_fixtures::{eventually, has, lacks, mock_server, processes};
use rustix::process::{Signal, geteuid};
use serde_json::{Value, json};

use crate::site::{Site, codemode, finish, gateway, stats};

const NOBODY: u32 = 65_534;

fn megabytes(gateway: &Gateway) -> u64 {
    processes::figure(gateway.process.id(), "status", "VmRSS").unwrap() / 1024
}

fn limited(limits: Value, flags: &[&str]) -> Gateway {
    let config =
        json!({ "tools": { "codeMode": limits }, "mcpServers": { "m": mock_server(flags) } });
    let mut gateway = Gateway::start(codemode(), &config);
    eventually("the server is listed", || {
        gateway.exec("await MCP.m.echo()")["status"] == "completed"
    });
    gateway
}

/// Starts a cell, and gives its request and its worker once it is idle on a held call.
fn held_cell(gateway: &mut Gateway, rest: &str) -> (u64, u32) {
    let waiting = gateway.exec(&format!(
        "await yield_control(); await MCP.m.hold(); {rest}"
    ));
    let stopped = || {
        processes::workers(gateway.process.id())
            .into_iter()
            .find(|&pid| processes::state(pid) == Some('T'))
    };
    eventually("its worker is stopped", || stopped().is_some());
    let worker = stopped().unwrap();
    let id = gateway.call("wait", json!({ "runId": waiting["runId"] }));
    eventually("its call is held", || stats(gateway)["held"] == 1);
    (id, worker)
}

#[test]
fn a_dead_workers_cell_is_told_why() {
    for (signal, why) in [
        (Signal::KILL, "out of memory"),
        (Signal::SYS, "sandbox forbids"),
        (Signal::SEGV, "bad access to memory"),
        (Signal::TERM, "signal 15"),
    ] {
        let mut gateway = gateway(&[]);
        let (id, worker) = held_cell(&mut gateway, "");
        processes::signal(worker, signal);
        let result = gateway.result(id);
        assert_eq!(result["code"], "runtime_unavailable");
        has!(result["error"], why);
    }
}

#[test]
fn a_guest_that_gets_no_processor_is_not_told_that_it_looped() {
    let mut gateway = limited(json!({ "timeoutMs": 200 }), &[]);
    let (id, worker) = held_cell(&mut gateway, "return 1");
    processes::signal(worker, Signal::STOP);
    eventually("it is stopped", || processes::state(worker) == Some('T'));
    gateway.value("await MCP.m.release()");
    let result = gateway.result(id);
    assert_eq!(result["code"], "timeout");
    has!(result["error"], "10 times timeoutMs", "overloaded");
}

#[test]
fn an_answer_that_came_while_the_host_slept_counts() {
    let site = Site::new();
    let command = "touch began; while [ ! -e go ]; do sleep 0.01; done; echo done";
    let config = json!({
        "workspace": site.path(""),
        "tools": { "shell": true, "codeMode": { "toolTimeoutMs": 2000 } },
    });
    let mut gateway = Gateway::start(codemode(), &config);
    let id = gateway.call(
        "exec",
        json!({ "code": format!("return (await tools.exec({{ command: '{command}' }})).stdout") }),
    );
    eventually("the command runs", || site.path("began").exists());
    processes::signal(gateway.process.id(), Signal::STOP);
    site.write("go", "");
    // The host stays stopped past toolTimeoutMs, as on a machine that is suspended.
    std::thread::sleep(std::time::Duration::from_secs(3));
    processes::signal(gateway.process.id(), Signal::CONT);
    assert_eq!(gateway.result(id)["value"], "done\n");
}

#[test]
fn other_cells_are_answered_while_an_index_is_built() {
    let mut gateway = limited(json!({ "timeoutMs": 60_000 }), &["--tools=30000"]);
    let cell = "await MCP.m.say({ text: '' }); const found = await MCP.$search('p7'); await \
                MCP.m.grow(); return found[0].path";
    let search = gateway.call("exec", json!({ "code": cell }));
    eventually("the search begins", || {
        stats(&mut gateway).to_string().contains("say")
    });
    for _ in 0..5 {
        lacks!(stats(&mut gateway), "grow");
    }
    assert_eq!(gateway.result(search)["value"], "MCP.m.updateInvoice7");
}

#[test]
fn parked_cells_share_what_has_not_changed_of_a_catalog() {
    let mut gateway = limited(
        json!({ "timeoutMs": 60_000 }),
        &["--unruly", "--tools=10000"],
    );
    let host = gateway.process.id();
    let memory = || processes::figure(host, "status", "RssAnon").unwrap();
    let mut sizes = Vec::new();
    for round in 0..10 {
        assert_eq!(
            gateway.exec("await MCP.$search('invoice'); await yield_control()")["status"],
            "waiting"
        );
        gateway.value(&format!("await MCP.m.rename({{ name: 'round{round}' }})"));
        eventually("the list is taken in", || {
            gateway.value(&format!("return 'round{round}' in MCP.m")) == true
        });
        sizes.push(memory());
    }
    eventually("ten catalogs take less than two", || {
        memory() < 2 * sizes[0]
    });
}

#[test]
fn memory_that_was_freed_goes_back_to_the_system() {
    let mut gateway = limited(json!({ "snapshotTtlSeconds": 3, "timeoutMs": 60_000 }), &[]);
    let before = megabytes(&gateway);
    for size in [5_000_000, 100_000, 1_000_000] {
        gateway.value(&format!(
            "for (let n = 0; n < 5e7 / {size}; n++) await results.save('x'.repeat({size}))"
        ));
    }
    assert!(megabytes(&gateway) > before + 20);
    eventually("it is back where it was", || {
        megabytes(&gateway) < before + 12
    });
}

#[test]
fn a_server_that_floods_harms_only_itself() {
    for kind in ["ping", "log", "changes", "progress"] {
        let servers = json!({ "m": mock_server(&[]), "loud": mock_server(&["--unruly"]) });
        let mut gateway = Gateway::start(codemode(), &json!({ "mcpServers": servers }));
        let flooding = gateway.exec(&format!(
            "MCP.loud.flood({{ kind: '{kind}' }}); await MCP.loud.echo(); await yield_control()"
        ));
        has!(flooding["pendingToolCalls"], "mcp:loud:flood");
        let began = std::time::Instant::now();
        let read = || processes::figure(gateway.process.id(), "io", "rchar").unwrap();
        let before = read();
        std::thread::sleep(std::time::Duration::from_secs(1));
        // At most 5,000 lines of 100 bytes a second, and one buffer.
        assert!(
            (read() - before) as f64 <= 600_000.0 * began.elapsed().as_secs_f64() + 65_536.0,
            "{kind}"
        );
        assert_eq!(
            gateway.value("return (await MCP.m.echo({ n: 1 })).value.n"),
            1
        );
    }
}

#[test]
fn a_client_that_reads_late_holds_cells_back_and_gets_every_answer() {
    let limits = json!({ "maxOutputBytes": 10 << 20, "maxRunningCells": 2, "timeoutMs": 60_000 });
    let site = Site::new();
    let config = json!({ "tools": { "codeMode": limits } });
    let mut gateway = Gateway::spawn(codemode(), &config, |command| {
        command.arg("--trace").arg(site.path("trace"));
    })
    .greeted("2025-06-18", &json!({}));
    let ids: Vec<_> = (0..16)
        .map(|_| gateway.call("exec", json!({ "code": "return 'x'.repeat(1e7)" })))
        .collect();
    let finished = || site.read("trace").lines().count();
    eventually("the backlog is full and no cell runs", || {
        finished() >= 7 && is_idle(gateway.process.id())
    });
    assert!(finished() < 12, "{}", finished());
    for id in ids {
        assert_eq!(
            gateway.result(id)["value"].as_str().map(str::len),
            Some(10_000_000)
        );
    }
}

/// Whether it and its workers use no processor time for a moment.
fn is_idle(host: u32) -> bool {
    let used = || {
        [host]
            .into_iter()
            .chain(processes::workers(host))
            .map(processes::ticks)
            .collect::<Vec<_>>()
    };
    let before = used();
    std::thread::sleep(std::time::Duration::from_millis(500));
    before == used()
}

#[test]
fn a_request_with_the_id_of_an_open_one_is_refused() {
    let mut gateway = gateway(&[]);
    let id = gateway.call("exec", json!({ "code": "await MCP.m.hold(); return 1" }));
    gateway.send(json!({ "id": id, "method": "ping" }));
    has!(gateway.reply(id)["error"], "under way");
    eventually("its call is held", || stats(&mut gateway)["held"] == 1);
    gateway.value("await MCP.m.release()");
    assert_eq!(gateway.result(id)["value"], 1);
}

#[test]
fn an_unread_standard_error_does_not_hang_the_gateway() {
    let config = json!({ "mcpServers": { "m": mock_server(&["--noisy"]) } });
    let mut gateway = Gateway::spawn(codemode(), &config, |command| {
        command.stderr(Stdio::piped()).env("CODEMODE_LOG", "debug");
    })
    .greeted("2025-06-18", &json!({}));
    eventually("the server, which first logs a lot, is up", || {
        gateway.exec("await MCP.m.echo()")["status"] == "completed"
    });
}

#[test]
fn a_cancelled_grep_stops() {
    let site = Site::new();
    let words = (0..1_000_000_u64)
        .map(|number| ["a", "é ", "ab", " b", "éé"][(number * number % 1009 % 5) as usize]);
    site.write("one-line", &words.collect::<String>().repeat(3));
    let config =
        json!({ "workspace": site.path(""), "tools": { "codeMode": { "toolTimeoutMs": 2000 } } });
    let mut gateway = Gateway::start(codemode(), &config);
    has!(
        gateway.exec(r"await tools.grep({ pattern: '(\\b\\w+\\b\\s*){20,60}\\d' })")["error"],
        "no answer"
    );
    eventually("the search has stopped", || is_idle(gateway.process.id()));
    // A gateway that had died would be idle too.
    assert_eq!(gateway.value("return 1"), 1);
}

/// A copy of the program that any user can reach.
fn public_copy(site: &Site) -> std::path::PathBuf {
    std::fs::set_permissions(site.path(""), PermissionsExt::from_mode(0o755)).unwrap();
    assert!(
        Command::new("cp")
            .arg(codemode())
            .arg(site.path("codemode"))
            .status()
            .unwrap()
            .success()
    );
    site.path("codemode")
}

#[test]
fn a_low_process_limit_is_an_error() {
    let site = Site::new();
    let program = public_copy(&site);
    for arguments in [
        &["run", "-e", "return 1"][..],
        &["serve", "--workspace", ".", "--http", "0"],
    ] {
        let mut command = Command::new("sh");
        // The flag is `-p` in dash and `-u` in other shells.
        command
            .args([
                "-c",
                "ulimit -u 1 2>/dev/null || ulimit -p 1; exec \"$0\" \"$@\"",
            ])
            .arg(&program)
            .args(arguments);
        if geteuid().is_root() {
            // The limit does not hold for root.
            command.uid(NOBODY);
        }
        let failed = command.current_dir(site.path("")).output().unwrap();
        assert!(matches!(failed.status.code(), Some(1 | 2)), "{failed:?}");
        has!(
            String::from_utf8_lossy(&failed.stderr),
            "raise the limit on processes"
        );
    }
}

/// With WebAssembly it would fall back on that.
#[cfg(not(feature = "wasm"))]
#[test]
fn a_setuid_program_ignores_the_templates_marker() {
    if !geteuid().is_root() {
        return eprintln!("skipped: only root can make a program that runs as another user");
    }
    let site = Site::new();
    let program = public_copy(&site);
    let version = || {
        Command::new(&program)
            .arg("--version")
            .env("CODEMODE_TEMPLATE", "")
            .output()
            .unwrap()
            .stdout
    };
    assert!(version().is_empty());
    std::os::unix::fs::chown(&program, Some(NOBODY), None).unwrap();
    std::fs::set_permissions(&program, PermissionsExt::from_mode(0o4755)).unwrap();
    assert!(version().starts_with(b"codemode"));
    let refused = Command::new(&program)
        .args(["run", "-e", "1"])
        .current_dir(site.path(""))
        .output()
        .unwrap();
    has!(
        String::from_utf8_lossy(&refused.stderr),
        "runtime_unavailable",
        "setuid"
    );
}

#[test]
fn as_the_first_process_it_reaps_orphans_and_keeps_its_exit_code() {
    let namespace = "unshare --map-root-user --pid --fork --kill-child --mount-proc";
    if !Command::new("sh")
        .args(["-c", &format!("{namespace} true")])
        .status()
        .unwrap()
        .success()
    {
        return eprintln!("skipped: this system gives no process namespace");
    }
    let site = Site::configured(&json!({ "workspace": ".", "tools": { "shell": true } }));
    let cell = "const sh = async (command) => (await tools.exec({ command })).stdout.trim();
        const orphan = await sh('sleep 600 > /dev/null 2>&1 & echo $!');
        for (let tries = 0; await sh(`ls -d /proc/${orphan}`); tries++) if (tries > 2000) return \
                'a zombie';
        throw 'reaped by ' + await sh('cat /proc/1/comm')";
    let mut command = Command::new(site.wrapper(&format!("WRAPPER='{namespace}'")));
    command
        .args(["run", "-e", cell, "--config", "config.json"])
        .current_dir(site.path(""));
    let ran = finish(
        command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped()),
        "",
    );
    assert_eq!(ran.code, 1, "{}", ran.stdout);
    has!(ran.stderr, "reaped by codemode");
}

#[test]
fn cells_run_under_a_limit_on_the_size_of_files() {
    let site = Site::new();
    let mut command = Command::new(site.wrapper("ulimit -f 100"));
    command.args(["run", "-e", "return 6 * 7"]);
    command.env("CODEMODE_STATE_DIR", site.path("state"));
    let ran = command.current_dir(site.path("")).output().unwrap();
    assert_eq!(ran.stdout, b"42\n", "{ran:?}");
}
