//! The files in `deploy`. With no container engine, its gateways and nginx run as processes.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Result, ensure};
use codemode_fixtures::http::Client;
use serde_json::json;

use super::nginx::Nginx;
use super::postgres::Postgres;
use super::{Listening, free_port};
use crate::shell::output;
use crate::tools;

const TOKEN: &str = "the-token-of-all-clients";

pub(super) fn check(program: &Path) -> Result<()> {
    let mut compose = Command::new(tools::conda(&["docker-compose=5.5.1"])?.join("docker-compose"));
    compose.args(["--file", "deploy/compose.yaml", "config", "--services"]);
    let services = output(
        compose
            .env("CODEMODE_TOKEN", TOKEN)
            .env("POSTGRES_PASSWORD", "a"),
    )?;
    let upstream = fs::read_to_string("deploy/nginx.conf")?;
    let gateways = services
        .lines()
        .filter(|name| upstream.contains(&format!("server {name}:")));
    ensure!(
        gateways.count() == 2,
        "nginx does not name two of {services}"
    );

    let database = Postgres::start()?;
    let state = tempfile::tempdir()?;
    let ports = [free_port()?, free_port()?];
    let start = |port: u16| {
        let mut gateway = Command::new(program);
        gateway.args([
            "serve",
            "--config",
            "deploy/config.json5",
            "--http",
            &port.to_string(),
        ]);
        gateway.env("CODEMODE_STATE_DIR", state.path());
        Listening::start(
            gateway
                .env("CODEMODE_TOKEN", TOKEN)
                .env("STORE_URL", database.url()),
            port,
        )
    };
    let nginx = Nginx::start(|upstream| {
        (upstream.replace("gateway1:8080", &format!("127.0.0.1:{}", ports[0])))
            .replace("gateway2:8080", &format!("127.0.0.1:{}", ports[1]))
    })?;
    let call = |name, arguments| {
        Client::new(&nginx.url, Some(TOKEN))
            .greeted()
            .call(name, &arguments)
    };

    let first = start(ports[0])?;
    let waiting = call("exec", json!({ "code": "await yield_control(); return 7" }));
    drop(first);
    // nginx would keep away from a gateway that it has found down.
    let _second = start(ports[1])?;
    let direct = Client::new(&format!("http://127.0.0.1:{}/mcp", ports[1]), Some(TOKEN)).greeted();
    let mut result = waiting;
    while result["status"] == "waiting" {
        result = direct.call("wait", &json!({ "runId": result["runId"] }));
    }
    ensure!(result["value"] == 7, "the other gateway gave {result}");
    Ok(())
}
