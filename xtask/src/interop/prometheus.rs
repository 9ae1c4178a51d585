//! A real Prometheus, which scrapes the gateway.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Result, ensure};
use codemode_fixtures::http::{self, Client};
use codemode_fixtures::{eventually, mock_server};
use serde_json::{Value, json};

use super::{Listening, free_port};
use crate::tools;

const CELL: &str = "await MCP.m.say({ text: 'a' }); await MCP.m.say({ text: 'b' });
    await MCP.m.fail(); await yield_control()";

const QUERIES: [(&str, &str); 8] = [
    (r#"up{job="wrong-token"}"#, "0"),
    (
        r#"codemode_cells_total{caller="a \"team\"",status="waiting"}"#,
        "1",
    ),
    (r#"codemode_calls_total{server="m",tool="say"}"#, "2"),
    (r#"sum(codemode_calls_total{status="failed"})"#, "1"),
    (r#"codemode_call_seconds_bucket{le="+Inf"}"#, "3"),
    (
        "histogram_quantile(0.5, codemode_call_seconds_bucket) > bool 0",
        "1",
    ),
    (r#"codemode_server_state{server="m",state="up"}"#, "1"),
    (r#"codemode_host_used{resource="suspended_cells"}"#, "1"),
];

pub(super) fn check(program: &Path) -> Result<()> {
    let tokens = json!([{ "name": "a \"team\"", "token": "token-of-team" }, "token-of-scraper"]);
    let config =
        json!({ "gateway": { "tokens": tokens }, "mcpServers": { "m": mock_server(&[]) } });
    let (_gateway, url) = http::gateway(program, &config);
    let client = Client::new(&url, Some("token-of-team")).greeted();
    ensure!(client.call("exec", &json!({ "code": CELL }))["status"] == "waiting");

    let folder = tempfile::tempdir()?;
    let port = free_port()?;
    let _prometheus = start(
        folder.path(),
        port,
        &url.replace("http://", "").replace("/mcp", ""),
    )?;
    eventually("it has scraped as both jobs", || {
        query(port, "count(up)").is_ok_and(|count| count == "2")
    });
    for (expression, want) in QUERIES {
        let got = query(port, expression)?;
        ensure!(got == want, "{expression} is {got}, not {want}");
    }
    Ok(())
}

fn start(folder: &Path, port: u16, target: &str) -> Result<Listening> {
    let job = |name: &str, token: &str| {
        json!({
            "job_name": name,
            "authorization": { "credentials": token },
            "static_configs": [{ "targets": [target] }],
        })
    };
    let config = json!({
        "global": { "scrape_interval": "1s" },
        "scrape_configs": [job("gateway", "token-of-scraper"), job("wrong-token", "wrong")],
    });
    // JSON is YAML.
    fs::write(folder.join("prometheus.yml"), config.to_string())?;
    let mut prometheus = Command::new(tools::conda(&["prometheus=2.34"])?.join("prometheus"));
    prometheus.arg(format!("--web.listen-address=127.0.0.1:{port}"));
    Listening::start(prometheus.current_dir(folder), port)
}

/// The value of the first series, or null.
fn query(port: u16, expression: &str) -> Result<Value> {
    let request = ureq::get(format!("http://127.0.0.1:{port}/api/v1/query"));
    let mut response = request.query("query", expression).call()?;
    let answer: Value = response.body_mut().read_to_string()?.parse()?;
    Ok(answer["data"]["result"][0]["value"][1].clone())
}
