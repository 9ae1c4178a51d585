//! Several tokens on one gateway, of which one is careless or worse.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;

use codemode_fixtures::http::{Client, exec_request, gateway};
use codemode_fixtures::stdio::Gateway;
use codemode_fixtures::{PATIENCE, eventually, has, mock_server, processes};
use serde_json::{Value, json};

use crate::site::{Site, codemode};

const CARELESS: &str = "careless-token";
const CAREFUL: &str = "careful-token";

fn shared_by(program: &std::path::Path, limits: Value) -> (Gateway, String) {
    let config = json!({
        "gateway": { "tokens": [CARELESS, CAREFUL] },
        "tools": { "codeMode": limits },
        "mcpServers": { "m": mock_server(&[]) },
    });
    gateway(program, &config)
}

fn client(url: &str, token: &str) -> Client {
    Client::new(url, Some(token)).greeted()
}

fn exec(client: &Client, code: &str) -> Value {
    client.call("exec", &json!({ "code": code }))
}

fn connect(url: &str) -> TcpStream {
    let stream =
        TcpStream::connect(url.trim_start_matches("http://").trim_end_matches("/mcp")).unwrap();
    stream.set_read_timeout(Some(PATIENCE)).unwrap();
    stream
}

fn read_all(mut stream: TcpStream) -> String {
    let mut text = String::new();
    stream.read_to_string(&mut text).unwrap();
    text
}

#[test]
fn a_tokens_sessions_share_its_half_of_the_parked_places() {
    let (_server, url) = shared_by(codemode(), json!({ "maxSuspendedRuns": 4 }));
    let parks = |token| exec(&client(&url, token), "await yield_control()")["status"] == "waiting";
    assert_eq!(
        [CARELESS, CARELESS, CARELESS, CAREFUL].map(parks),
        [true, true, false, true]
    );
}

#[test]
fn at_its_limit_a_token_loses_its_oldest_idle_session() {
    let (_server, url) = shared_by(codemode(), json!({ "timeoutMs": 60_000 }));
    let [other, busy, idle] = [CAREFUL, CARELESS, CARELESS].map(|token| client(&url, token));
    let open = busy.send_unread(
        "POST",
        &exec_request(1, "await MCP.m.hold(); return 'kept'"),
    );
    eventually("its call is held", || {
        exec(&other, "return (await MCP.m.stats()).value.held")["value"] == 1
    });
    let hello = concat!(
        r#"{"jsonrpc":"2.0","id":0,"method":"initialize","#,
        r#""params":{"protocolVersion":"2025-06-18",
        "capabilities":{},"clientInfo":{"name":"test","version":"1"}}}"#,
    );
    let opener = Client::new(&url, Some(CARELESS));
    for _ in 0..4095 {
        assert!(opener.post(hello).session.is_some());
    }
    assert_eq!(idle.try_call("exec", &json!({ "code": "1" })).status, 404);
    exec(&other, "await MCP.m.release()");
    has!(read_all(open), r#"\"value\":\"kept\""#);
}

#[test]
fn connections_that_say_nothing_make_room_and_are_closed() {
    let site = Site::new();
    let (_server, url) = shared_by(&site.wrapper("ulimit -n 128"), json!({}));
    let careful = client(&url, CAREFUL);
    let mut silent: Vec<_> = (0..200).map(|_| connect(&url)).collect();
    for stream in silent.iter_mut().step_by(2) {
        let _ = stream.write_all(b"POST /mcp HTTP/1.1\r\nhost: loc");
    }
    let careless = client(&url, CARELESS);
    let listeners: Vec<_> = (0..100).map(|_| careless.send_unread("GET", "")).collect();
    assert_eq!(exec(&careful, "return 1")["value"], 1);
    assert_eq!(exec(&client(&url, CAREFUL), "return 2")["value"], 2);
    drop(listeners);
    // No other connection needs this one's place, so only the timeout can close it.
    assert_eq!(read_all(connect(&url)), "");
}

#[test]
fn a_wrong_host_or_origin_is_refused_before_the_body() {
    let (_server, url) = gateway(codemode(), &json!({}));
    for headers in [
        "host: wrong.example",
        "host: localhost\r\norigin: http://wrong.example",
    ] {
        let mut stream = connect(&url);
        write!(
            stream,
            "POST /mcp HTTP/1.1\r\n{headers}\r\ncontent-length: 1000\r\n\r\n"
        )
        .unwrap();
        has!(
            BufReader::new(stream).lines().next().unwrap().unwrap(),
            "403"
        );
    }
}

#[test]
fn a_request_with_too_many_items_is_refused() {
    let (_server, url) = gateway(codemode(), &json!({}));
    let posted = Client::new(&url, None).post(&format!("[{}0]", "0,".repeat(2_000_000)));
    assert_eq!(posted.status, 413);
    has!(posted.body, "2,000,000 items");
}

#[test]
fn unread_answers_hold_back_their_own_token_and_read_ones_are_dropped() {
    let limits = json!({ "maxOutputBytes": 10 << 20, "maxRunningCells": 4, "timeoutMs": 60_000 });
    let (server, url) = shared_by(codemode(), limits);
    let careless = client(&url, CARELESS);
    let careful = client(&url, CAREFUL);
    let megabytes = || processes::figure(server.process.id(), "status", "RssAnon").unwrap() / 1024;
    let before = megabytes();
    let cell = "await MCP.m.say({ text: '' }); return 'x'.repeat(1e7)";
    let unread: Vec<_> = (0..20)
        .map(|id| careless.send_unread("POST", &exec_request(id, cell)))
        .collect();
    let started = || {
        exec(&careful, "return MCP.m.stats().then((r) => r.value.seen)")
            .to_string()
            .matches("say")
            .count()
    };
    eventually("the backlog is full", || {
        started() >= 7 && megabytes() > before + 64
    });
    for _ in 0..50 {
        assert!(started() < 12);
    }
    std::thread::scope(|scope| {
        for stream in unread {
            scope.spawn(|| assert!(read_all(stream).len() > 10_000_000));
        }
    });
    eventually("nothing is kept", || megabytes() < before + 20);
}

#[test]
fn a_client_that_lost_its_stream_gets_the_answer_or_an_error() {
    let (_server, url) = shared_by(codemode(), json!({}));
    let mut careless = client(&url, CARELESS);
    let careful = client(&url, CAREFUL);
    let lost = careless.send_unread(
        "POST",
        &exec_request(7, "await MCP.m.hold(); return 'found'"),
    );
    let event = BufReader::new(lost)
        .lines()
        .map(Result::unwrap)
        .find(|line| line.starts_with("id:"))
        .unwrap();
    eventually("its call is held", || {
        exec(&careful, "return (await MCP.m.stats()).value.held")["value"] == 1
    });
    has!(careless.post(&exec_request(7, "1")).body, "under way");

    careless
        .headers
        .push(("last-event-id".into(), event["id:".len()..].trim().into()));
    let mut resumed = BufReader::new(careless.send_unread("GET", ""));
    resumed.fill_buf().unwrap();
    exec(&careful, "await MCP.m.release()");
    has!(
        resumed.lines().map(Result::unwrap).collect::<String>(),
        r#"\"value\":\"found\""#
    );
    has!(
        read_all(careless.send_unread("GET", "")),
        r#""id":7"#,
        "is not kept"
    );
}

#[test]
fn the_more_cells_a_token_runs_the_lower_is_their_priority() {
    let (server, url) = shared_by(codemode(), json!({ "timeoutMs": 60_000 }));
    let careless = client(&url, CARELESS);
    let careful = client(&url, CAREFUL);
    let _open: Vec<_> = (0..8)
        .map(|id| careless.send_unread("POST", &exec_request(id, "await MCP.m.hold()")))
        .collect();
    eventually("all are running", || {
        exec(&careful, "return (await MCP.m.stats()).value.held")["value"] == 8
    });
    let niceness = |pid: u32| {
        rustix::process::getpriority_process(rustix::process::Pid::from_raw(pid as i32)).ok()
    };
    let lowest = processes::workers(server.process.id())
        .into_iter()
        .filter_map(niceness)
        .max();
    let of_host = niceness(server.process.id()).unwrap();
    assert!(lowest.unwrap() > of_host, "{lowest:?}");
}

#[test]
fn a_token_sees_only_the_shapes_that_it_has_learned() {
    let (_gateway, url) = shared_by(codemode(), json!(true));
    exec(
        &client(&url, CAREFUL),
        "await MCP.m.say({ text: '{\"salary\":1}' })",
    );
    for (token, is_shown) in [(CAREFUL, true), (CARELESS, false)] {
        let declared = exec(&client(&url, token), "return MCP.m.$api('say')");
        assert_eq!(
            declared.to_string().contains("salary"),
            is_shown,
            "{declared}"
        );
    }
}
