//! Three gateways on one PostgreSQL, behind nginx with no stickiness. They are killed at random,
//! and the database once, while they finish cells that write.

use std::collections::{HashMap, VecDeque};
use std::path::Path;
use std::process::Command;
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::thread::{scope, sleep};
use std::time::{Duration, Instant};

use anyhow::{Result, bail, ensure};
use codemode_fixtures::eventually;
use codemode_fixtures::http::{Client, Request, Server, json_response, response};
use codemode_fixtures::stdio::{Gateway, cell_result};
use serde_json::{Value, json};

use super::free_port;
use super::nginx::Nginx;
use super::postgres::Postgres;
use crate::shell::output;

const CELLS: usize = 2000;
const CLIENTS: usize = 24;
const WRITES: u64 = 3;
const TOKEN: &str = "the-token-of-all-clients";
const REVISION: &str = "2026-07-28";
const PATIENCE: Duration = Duration::from_secs(20 * 60);
const RETRY_GAP: Duration = Duration::from_millis(50);

/// Its id is right only if the replay is. The last write is still out when the cell suspends.
const CELL: &str = "const id = crypto.randomUUID(), inDoubt = [];
    const put = step => MCP.m.put({ id, step }).then(result => result.value, error => {
      if (!error.message.includes('may have')) throw error;
      inDoubt.push(step) });
    await put(0); text(id); await yield_control();
    await put(1); const last = put(2); await yield_control(); await last;
    return { id, inDoubt }";

/// A cell as its client knows it.
struct Waiting {
    id: Value,
    run_id: Value,
}

pub(super) fn check(program: &Path) -> Result<()> {
    let database = Postgres::start()?;
    let server = Server::start(answer);
    let config = json!({
        "tools": { "codeMode": { "durable": true, "maxWaitMs": 500, "maxSuspendedRuns": 300 } },
        "gateway": { "tokens": [TOKEN], "store": database.url() },
        "mcpServers": { "m": { "url": format!("{}/mcp", server.url) } },
    });
    let ports = [free_port()?, free_port()?, free_port()?];
    let start = |port| start_gateway(program, &config, port);
    let mut gateways = ports.map(start);
    let nginx = Nginx::start(|_| {
        let servers = ports.map(|port| format!("server 127.0.0.1:{port} max_fails=0;"));
        format!("upstream codemode {{ {} }}", servers.concat())
    })?;

    let waiting = suspend_cells(&nginx.url)?;
    let stored = stored_cells(program, &gateways[0])?;
    ensure!(stored == CELLS, "`cells list` has {stored} cells");

    let finished = AtomicUsize::new(0);
    let mut kills = 0;
    let values = scope(|scope| {
        let clients = scope.spawn(|| finish_cells(&nginx.url, waiting, &finished));
        let mut chance = fastrand::Rng::with_seed(1);
        let mut has_restarted = false;
        while !clients.is_finished() {
            sleep(Duration::from_millis(chance.u64(500..3000)));
            let victim = chance.usize(..gateways.len());
            gateways[victim].process.kill()?;
            gateways[victim].process.wait()?;
            gateways[victim] = start(ports[victim]);
            kills += 1;
            if !has_restarted && finished.load(SeqCst) > CELLS / 10 {
                database.restart()?;
                has_restarted = true;
            }
        }
        ensure!(has_restarted, "the cells were done before the restart");
        clients.join().expect("each answer is a cell's")
    })?;

    let in_doubt = check_writes(&server, &values)?;
    println!(
        "{CELLS} cells finished, through {kills} kills and a restart of the database; {in_doubt} \
         writes were in doubt, and none was made twice"
    );
    Ok(())
}

fn start_gateway(program: &Path, config: &Value, port: u16) -> Gateway {
    let gateway = Gateway::spawn(program, config, |command| {
        command.args(["--http", &format!("127.0.0.1:{port}")]);
    });
    eventually("the gateway listens", || gateway.log().contains("/mcp\n"));
    gateway
}

/// An MCP server with one slow write.
fn answer(request: &Request) -> String {
    let message = request.json();
    let result = match message["method"].as_str() {
        _ if !request.line.starts_with("POST") => return response(405, &[], ""),
        Some("initialize") => json!({
            "protocolVersion": "2025-06-18",
            "capabilities": { "tools": {} },
            "serverInfo": { "name": "counter", "version": "1" },
        }),
        Some("tools/list") => json!({ "tools": [{ "name": "put", "inputSchema": {} }] }),
        Some("tools/call") => {
            sleep(Duration::from_millis(20));
            json!({ "content": [] })
        }
        _ => return response(202, &[], ""),
    };
    json_response(
        200,
        &json!({ "jsonrpc": "2.0", "id": message["id"], "result": result }),
    )
}

/// `None` if no gateway gave an answer.
fn call(url: &str, tool: &str, arguments: Value) -> Option<Value> {
    let mut client = Client::new(url, Some(TOKEN));
    let headers = [
        ("mcp-protocol-version", REVISION),
        ("mcp-method", "tools/call"),
        ("mcp-name", tool),
    ];
    (client.headers).extend(headers.map(|(name, value)| (name.into(), value.into())));
    let meta = json!({
        "io.modelcontextprotocol/protocolVersion": REVISION,
        "io.modelcontextprotocol/clientInfo": { "name": "test", "version": "1" },
        "io.modelcontextprotocol/clientCapabilities": {},
    });
    let params = json!({ "name": tool, "arguments": arguments, "_meta": meta });
    let request = json!({ "jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params });
    let message = client.post(&request.to_string()).message();
    message.is_object().then(|| cell_result(&message))
}

fn suspend_cells(url: &str) -> Result<VecDeque<Waiting>> {
    let started = AtomicUsize::new(0);
    let cells = side_by_side(|| {
        let mut cells = Vec::new();
        while started.fetch_add(1, SeqCst) < CELLS {
            let result = call(url, "exec", json!({ "code": CELL })).unwrap_or_default();
            ensure!(result["status"] == "waiting", "exec gave {result}");
            cells.push(Waiting {
                id: result["output"][0]["text"].clone(),
                run_id: result["runId"].clone(),
            });
        }
        Ok(cells)
    })?;
    Ok(cells.into())
}

/// Gives each cell's value. A client whose `wait` got no answer just waits again.
fn finish_cells(url: &str, cells: VecDeque<Waiting>, finished: &AtomicUsize) -> Result<Vec<Value>> {
    let deadline = Instant::now() + PATIENCE;
    let queue = Mutex::new(cells);
    let queue = || queue.lock().expect("no client has panicked");
    side_by_side(|| {
        let mut values = Vec::new();
        loop {
            ensure!(Instant::now() < deadline, "the cells take too long");
            let Some(cell) = queue().pop_front() else {
                return Ok(values);
            };
            let result = call(url, "wait", json!({ "runId": cell.run_id })).unwrap_or_default();
            ensure!(result["output"].is_null(), "output came twice: {result}");
            match (result["status"].as_str(), result["code"].as_str()) {
                (Some("completed"), _) if result["value"]["id"] == cell.id => {
                    finished.fetch_add(1, SeqCst);
                    values.push(result["value"].clone());
                }
                (Some("waiting"), _) => queue().push_back(cell),
                (None, _) | (_, Some("runtime_unavailable")) => {
                    sleep(RETRY_GAP);
                    queue().push_back(cell);
                }
                _ => bail!("{} gave {result}", cell.run_id),
            }
        }
    })
}

fn side_by_side<T: Send>(client: impl Fn() -> Result<Vec<T>> + Sync) -> Result<Vec<T>> {
    scope(|scope| {
        let clients: Vec<_> = (0..CLIENTS).map(|_| scope.spawn(&client)).collect();
        let mut all = Vec::new();
        for client in clients {
            all.extend(client.join().expect("each answer is a cell's")?);
        }
        Ok(all)
    })
}

fn stored_cells(program: &Path, gateway: &Gateway) -> Result<usize> {
    let mut list = Command::new(program);
    list.args(["cells", "list", "--config", "config.json"]);
    Ok(output(list.current_dir(&gateway.folder))?.lines().count())
}

/// Gives the number of writes in doubt.
fn check_writes(server: &Server, values: &[Value]) -> Result<usize> {
    ensure!(values.len() == CELLS, "{} cells finished", values.len());
    let mut made: HashMap<String, usize> = HashMap::new();
    for request in server.requests() {
        let input = &request.json()["params"]["arguments"];
        if input.is_object() {
            *made.entry(input.to_string()).or_default() += 1;
        }
    }
    let mut in_doubt = 0;
    for value in values {
        for step in 0..WRITES {
            let input = json!({ "id": value["id"], "step": step }).to_string();
            let doubted = value["inDoubt"].as_array();
            let is_in_doubt = doubted.is_some_and(|steps| steps.contains(&step.into()));
            let count = made.remove(&input).unwrap_or(0);
            ensure!(
                count == 1 || (count == 0 && is_in_doubt),
                "{input} was made {count} times"
            );
            in_doubt += usize::from(is_in_doubt);
        }
    }
    ensure!(made.is_empty(), "no cell owns up to {made:?}");
    Ok(in_doubt)
}
