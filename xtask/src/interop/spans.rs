//! Spans, as a receiver on OpenTelemetry's own types reads them.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Result, ensure};
use codemode_fixtures::mock_server;
use codemode_fixtures::stdio::Gateway;
use serde_json::{Value, json};

use super::{Listening, free_port};
use crate::tools;

const TRACE: &str = "4bf92f3577b34da6a3ce929d0e0e4736";
const CLIENTS_SPAN: &str = "00f067aa0ba902b7";

const CELL: &str = "await MCP.m.say({ text: 'private' });
    await yield_control();
    await MCP.m.fail();
    await MCP.m.grow().catch(() => {});
    return 1";

const TREE: &str = "\
tools/call exec, SERVER, UNSET, waiting
  tools/call say, CLIENT, UNSET, completed
  tools/call fail, CLIENT, ERROR, failed
  tools/call grow, CLIENT, ERROR, blocked
tools/call wait, SERVER, UNSET, completed
";

pub(super) fn check(program: &Path) -> Result<()> {
    let python = tools::python("otlp", &["opentelemetry-proto==1.46.2"])?.join("python");
    let folder = tempfile::tempdir()?;
    let (port, file) = (free_port()?, folder.path().join("spans"));
    let mut receiver = Command::new(python);
    receiver.arg(tools::script("receiver.py")?);
    let _receiver = Listening::start(receiver.arg(port.to_string()).arg(&file), port)?;

    run_cell(program, port);
    let text = fs::read_to_string(file)?;
    ensure!(!text.contains("private"), "a span has content:\n{text}");
    let spans = text.lines().map(serde_json::from_str);
    let mut spans = spans.collect::<Result<Vec<Value>, _>>()?;
    for span in &spans {
        let attributes = &span["attributes"];
        ensure!(
            span["trace"] == TRACE
                && attributes["service.name"] == "gateway"
                && attributes["mcp.method.name"] == "tools/call",
            "this span is wrong: {span}"
        );
    }
    spans.sort_by_key(|span| span["start"].as_u64());
    let tree = draw(&spans, CLIENTS_SPAN, 0);
    ensure!(
        tree == TREE && spans.len() == TREE.lines().count(),
        "the spans are\n{tree}\n{text}"
    );
    Ok(())
}

/// The gateway sends its spans as it ends.
fn run_cell(program: &Path, port: u16) {
    let config = json!({
        "tools": { "rules": [{ "tools": ["grow"], "then": "deny" }] },
        "mcpServers": { "m": mock_server(&[]) },
    });
    let gateway = Gateway::spawn(program, &config, |command| {
        command
            .env(
                "OTEL_EXPORTER_OTLP_ENDPOINT",
                format!("http://127.0.0.1:{port}"),
            )
            .env("OTEL_SERVICE_NAME", "gateway")
            .env("NO_PROXY", "127.0.0.1");
    });
    let mut gateway = gateway.greeted("2025-11-25", &json!({}));
    let mut call = |name: &str, arguments: Value| {
        let meta = json!({ "traceparent": format!("00-{TRACE}-{CLIENTS_SPAN}-01") });
        let params = json!({ "name": name, "arguments": arguments, "_meta": meta });
        let id = gateway.begin("tools/call", params);
        gateway.result(id)
    };
    let waiting = call("exec", json!({ "code": CELL }));
    assert_eq!(
        call("wait", json!({ "runId": waiting["runId"] }))["value"],
        1
    );
}

fn draw(spans: &[Value], parent: &str, depth: usize) -> String {
    let mut tree = String::new();
    for span in spans.iter().filter(|span| span["parent"] == parent) {
        let text = |pointer| span.pointer(pointer).and_then(Value::as_str).unwrap_or("?");
        let columns = [
            text("/name"),
            text("/kind").trim_start_matches("SPAN_KIND_"),
            text("/status").trim_start_matches("STATUS_CODE_"),
            text("/attributes/codemode.status"),
        ];
        tree += &format!("{}{}\n", "  ".repeat(depth), columns.join(", "));
        tree += &draw(spans, text("/id"), depth + 1);
    }
    tree
}
