//! What an operator can see: traces, metrics and spans.

use std::io::{BufRead, BufReader, Write};

use codemode_fixtures::http::{Server, gateway, json_response};
use codemode_fixtures::puppet::{Puppet, text_result};
use codemode_fixtures::stdio::Gateway;
use codemode_fixtures::{has, lacks};
use serde_json::{Value, json};

use crate::site::{Site, codemode, with_puppet};
use crate::team::{self, exec, session};

#[test]
fn metrics_need_a_token_and_have_no_label_of_a_guests() {
    let mut config = team::config();
    config["mcpServers"]["odd \"name\"\n"] = json!({ "command": "no-such-program" });
    let (_gateway, url) = gateway(codemode(), &config);
    let client = session(&url, "token-of-deploys");
    exec(
        &client,
        "await MCP.m.say({ text: 'a' }); await MCP.m.fail(); await results.save(1); await yield_control()",
    );
    exec(&client, "await tools.call('made-up')");
    client.try_call("made-up", &json!({}));

    let scrape = |token: &str| {
        let request = ureq::get(url.replace("/mcp", "/metrics"))
            .header("authorization", format!("Bearer {token}"));
        request
            .call()
            .map(|mut response| response.body_mut().read_to_string().unwrap())
    };
    assert!(matches!(scrape("wrong"), Err(ureq::Error::StatusCode(401))));
    let text = scrape("plain-token").unwrap();
    has!(
        text,
        r#"codemode_cells_total{caller="deploys",step="exec",status="waiting"} 1"#,
        r#"codemode_cells_total{caller="deploys",step="exec",status="failed"} 1"#,
        r#"codemode_calls_total{caller="deploys",server="m",status="completed",tool="say"} 1"#,
        r#"codemode_calls_total{caller="deploys",server="m",status="failed",tool="fail"} 1"#,
        r#"codemode_refusals_total{caller="",code="401"} 1"#,
        r#"codemode_call_seconds_count{server="m"} 2"#,
        r#"codemode_server_state{server="odd \"name\"\n",state="down"} 1"#,
        r#"codemode_host_used{resource="suspended_cells"} 1"#,
        r#"codemode_host_waiting{resource="running_cells"} 0"#,
        r#"codemode_quota_used{caller="deploys",resource="sessions"} 1"#,
        r#"codemode_quota_used{caller="reports",resource="saved_bytes"} 0"#
    );
    lacks!(text, "made-up", "token-of", "plain-token");
}

const PARENT: &str = "00-0123456789abcdef0123456789abcdef-0123456789abcdef-01";

/// Runs a cell of one call with these variables, and gives what its server and the receiver get.
#[cfg(feature = "otlp")]
fn export(variables: &[(&str, &str)]) -> (Value, Vec<Value>) {
    let receiver = Server::start(|_| json_response(200, &json!({})));
    let puppet = Puppet::stdio();
    let gateway = Gateway::spawn(codemode(), &with_puppet(&puppet, json!({})), |command| {
        command
            .env("OTEL_EXPORTER_OTLP_ENDPOINT", &receiver.url)
            .env("NO_PROXY", "*");
        command
            .env("OTEL_EXPORTER_OTLP_PROTOCOL", "http/json")
            .envs(variables.iter().copied());
    });
    let mut gateway = gateway.greeted("2025-06-18", &json!({}));
    let meta = json!({ "traceparent": PARENT, "tracestate": "a=b", "baggage": "c=d" });
    let code = "await MCP.p.a({ text: 'private input' }); throw 'private error'";
    let id = gateway.begin(
        "tools/call",
        json!({ "name": "exec", "arguments": { "code": code }, "_meta": meta }),
    );
    let call = puppet.hear("tools/call");
    puppet.answer(&call, text_result("private result"));
    gateway.reply(id);
    drop(gateway);
    let spans = |request: &codemode_fixtures::http::Request| {
        assert_eq!(request.line, "POST /v1/traces");
        request.json()["resourceSpans"][0]["scopeSpans"][0]["spans"]
            .as_array()
            .unwrap()
            .clone()
    };
    (
        call["params"]["_meta"].clone(),
        receiver.requests().iter().flat_map(spans).collect(),
    )
}

#[cfg(feature = "otlp")]
#[test]
fn a_trace_passes_from_the_client_through_the_cell_to_the_server() {
    let (meta, spans) = export(&[]);
    let [call, cell] = spans.as_slice() else {
        panic!("{spans:?}")
    };
    assert_eq!(
        (&cell["name"], &cell["parentSpanId"]),
        (&json!("tools/call exec"), &json!("0123456789abcdef"))
    );
    assert_eq!(
        (&call["name"], &call["parentSpanId"]),
        (&json!("tools/call a"), &cell["spanId"])
    );
    assert_eq!(
        meta["traceparent"],
        format!("{}{}-01", &PARENT[..36], call["spanId"].as_str().unwrap())
    );
    assert_eq!(
        (&meta["tracestate"], &meta["baggage"]),
        (&json!("a=b"), &Value::Null)
    );
    has!(cell, "error.type", "mcp.method.name");
    lacks!(json!(spans), "private");
}

#[cfg(feature = "otlp")]
#[test]
fn the_variables_add_content_or_stop_the_export() {
    let (_, spans) = export(&[("OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT", "true")]);
    has!(spans[0], "private input", "private result");
    for variable in [
        ("OTEL_SDK_DISABLED", "true"),
        ("OTEL_TRACES_EXPORTER", "none"),
        ("OTEL_EXPORTER_OTLP_PROTOCOL", "grpc"),
    ] {
        let (meta, spans) = export(&[variable]);
        assert_eq!((&meta["traceparent"], spans.len()), (&json!(PARENT), 0));
    }
}

fn line(id: &str, tool: &str, status: &str, day: u64, bytes: usize) -> String {
    let mut line = json!({
        "v": 1, "id": id, "tool": tool, "status": status, "caller": format!("day{day}"),
        "startedAt": day * 86_400_000, "durationMs": bytes, "inputBytes": 2, "outputBytes": bytes,
    });
    if let Some((parent, _)) = id.split_once('.') {
        line["parent"] = parent.into();
    }
    format!("{line}\n")
}

#[test]
fn a_trace_can_be_filtered_and_summed_up() {
    let site = Site::new();
    let lines = [
        line("a.1", "mcp:m:get", "completed", 1, 1000),
        line("a.2", "mcp:m:get", "failed", 1, 30),
        line("a", "exec", "completed", 1, 50),
        line("b", "mcp:m:put", "blocked", 3, 9),
    ];
    site.write("trace", &lines.concat());
    for (flags, count) in [
        ("--caller day1", 3),
        ("--caller day1 --caller day3", 4),
        ("--tool mcp:m:*", 3),
        ("--tool get --status failed", 1),
        ("--since 1970-01-03", 1),
        ("--until 1970-01-02T01:00+01:00", 0),
        ("--since 2d", 0),
        ("--until 90m", 4),
    ] {
        let arguments: Vec<_> = ["trace", "trace"]
            .into_iter()
            .chain(flags.split(' '))
            .collect();
        assert_eq!(site.output(&arguments).lines().count(), count, "{flags}");
    }
    has!(
        site.complaint(2, &["trace", "trace", "--since", "yesterday"]),
        "90m"
    );
    let summary = site.output(&["trace", "trace", "--summary"]);
    has!(
        summary.split_whitespace().collect::<Vec<_>>().join(" "),
        "mcp:m:get 2 1 30.0 1000.0 1030 0",
        "980 B were kept out"
    );
    lacks!(
        site.output(&["trace", "trace", "--summary", "--tool", "get"]),
        "kept out"
    );
}

#[test]
fn following_waits_for_the_end_of_a_line_and_outlasts_a_rotation() {
    let site = Site::new();
    let second = line("b", "second", "completed", 1, 1);
    site.write(
        "trace",
        &(line("a", "first", "completed", 1, 1) + &second[..20]),
    );
    let mut following = site
        .command(&["trace", "trace", "--follow"])
        .spawn()
        .unwrap();
    let mut rows = BufReader::new(following.stdout.take().unwrap())
        .lines()
        .map(Result::unwrap);
    has!(
        rows.next().unwrap(),
        "1970-01-02T00:00:00Z first",
        "by day1"
    );
    let mut file = std::fs::OpenOptions::new()
        .append(true)
        .open(site.path("trace"))
        .unwrap();
    file.write_all(&second.as_bytes()[20..]).unwrap();
    has!(rows.next().unwrap(), "second");
    site.write("trace", &line("c", "third", "failed", 1, 1));
    has!(rows.next().unwrap(), "third");
    following.kill().unwrap();
    following.wait().unwrap();
}
