//! Two gateways that share nothing, behind nginx.

use std::path::Path;

use anyhow::{Result, ensure};
use codemode_fixtures::http::{self, Client};
use codemode_fixtures::mock_server;
use serde_json::{Value, json};

use super::nginx::Nginx;

const CLIENTS: usize = 200;

/// A client's suspended cell.
struct Parked {
    client: Client,
    /// The arguments that resume it.
    wait: Value,
    /// Whether it is on the gateway that will be killed.
    is_doomed: bool,
}

pub(super) fn check(program: &Path) -> Result<()> {
    let tokens: Vec<_> = (0..CLIENTS)
        .map(|number| format!("token-of-client-{number}"))
        .collect();
    let config = |name: &str| {
        let mut server = mock_server(&[]);
        server["env"] = json!({ "GATEWAY": name });
        json!({
            "tools": { "codeMode": { "maxSuspendedRuns": CLIENTS } },
            "gateway": { "tokens": tokens },
            "mcpServers": { "m": server },
        })
    };
    let (mut doomed, first) = http::gateway(program, &config("doomed"));
    let (_spared, second) = http::gateway(program, &config("spared"));
    let address = |url: &str| url.replace("http://", "").replace("/mcp", "");
    let nginx = Nginx::start(|upstream| {
        upstream
            .replace("gateway1:8080", &address(&first))
            .replace("gateway2:8080", &address(&second))
    })?;

    let url = nginx.url.clone();
    let parked = side_by_side(tokens.iter().enumerate(), |(number, token)| {
        let client = Client::new(&url, Some(token)).greeted();
        let code = format!(
            "text((await MCP.m.env()).value.GATEWAY); await yield_control(); json({number}); \
             await yield_control(); return {number}"
        );
        let first = client.call("exec", &json!({ "code": code }));
        let wait = json!({ "runId": first["runId"] });
        assert_eq!(client.call("wait", &wait)["output"][0]["value"], number);
        let is_doomed = first["output"][0]["text"] == "doomed";
        Parked {
            client,
            wait,
            is_doomed,
        }
    });
    let lost = parked.iter().filter(|cell| cell.is_doomed).count();
    ensure!(
        (CLIENTS / 5..CLIENTS * 4 / 5).contains(&lost),
        "{lost} of {CLIENTS} clients are on one gateway"
    );

    doomed.process.kill()?;
    doomed.process.wait()?;
    side_by_side(parked.iter().enumerate(), |(number, cell)| {
        let Parked {
            client,
            wait,
            is_doomed,
        } = cell;
        if *is_doomed {
            // MCP tells a client to start a new session on a 404.
            assert_eq!(client.try_call("wait", wait).status, 404);
            let fresh = Client::new(&url, Some(&tokens[number])).greeted();
            assert_eq!(
                fresh.call("wait", wait)["error"],
                "code mode run is unavailable or expired."
            );
        } else {
            assert_eq!(client.call("wait", wait)["value"], Value::from(number));
        }
    });
    println!(
        "{CLIENTS} clients resumed; {lost} were told that their gateway is gone, and the others \
         went on"
    );
    Ok(())
}

fn side_by_side<T: Send, R: Send>(
    items: impl Iterator<Item = T>,
    work: impl Fn(T) -> R + Sync,
) -> Vec<R> {
    std::thread::scope(|scope| {
        let threads: Vec<_> = items.map(|item| scope.spawn(|| work(item))).collect();
        threads
            .into_iter()
            .map(|thread| thread.join().expect("every answer is right"))
            .collect()
    })
}
