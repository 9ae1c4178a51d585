//! Whole turns against a scripted model.

use codemode_fixtures::http::Server;
use codemode_fixtures::model::{APIS, Step, exec, in_turn, say, scripted};
use codemode_fixtures::stdio::Gateway;
use codemode_fixtures::{has, lacks, mock_server};
use serde_json::{Value, json};

use crate::site::{Site, codemode, finish};

pub(crate) fn config(model: &Server, api: &str) -> Value {
    json!({
        "models": {
            "providers": { "mock": { "baseUrl": model.url, "api": api, "apiKey": "private-key" } },
        },
        "agents": { "defaults": { "model": "mock/first" } },
        "mcpServers": { "m": mock_server(&[]) },
    })
}

fn site(model: &Server, adjust: impl FnOnce(&mut Value)) -> Site {
    let mut config = config(model, APIS[0]);
    adjust(&mut config);
    Site::configured(&config)
}

#[test]
fn each_api_carries_parallel_calls_reasoning_pictures_and_usage() {
    for api in APIS {
        let cell = |code| ("exec", json!({ "code": code }).to_string());
        let calls = vec![
            cell("return 6 * 7"),
            cell("image((await MCP.m.picture()).content[0])"),
            ("exec", "{ cut".into()),
            ("absent", "{}".into()),
        ];
        let model = in_turn([Step::Call(calls), say("done")]);
        let ran = finish(
            Site::configured(&config(&model, api))
                .command(&["agent", "--json"])
                .env("CODEMODE_LOG", "trace"),
            "Go",
        );
        let answer: Value = serde_json::from_str(&ran.stdout).unwrap();
        assert_eq!(answer["text"], "done");
        assert_eq!(answer["usage"]["inputTokens"], 20);
        assert_eq!(answer["usage"]["outputTokens"], 4);
        let second = &model.requests()[1];
        has!(
            second.body,
            r#"value\":42"#,
            "pondered",
            "R0lGOD",
            "no JSON",
            "absent"
        );
        has!(format!("{:?}", second.headers), "private-key");
        has!(ran.stderr, "agent harness selected", "mcp:m:picture");
        lacks!(ran.stderr, "private-key");
    }
}

#[test]
fn text_is_shown_and_never_obeyed() {
    for (said, shown) in [
        ("NO_REPLY", ""),
        ("NO", "NO\n"),
        ("NO_REPLY is a word\n", "NO_REPLY is a word\n"),
    ] {
        assert_eq!(
            site(&in_turn([say(said)]), |_| {}).output(&["agent", "Go"]),
            shown
        );
    }
    let ran = site(
        &in_turn([exec("throw '\x1b]0;a'"), say("\x1b]0;b")]),
        |_| {},
    )
    .run(&["agent", "Go"]);
    has!(ran.stdout, "]0;b");
    lacks!(ran.stdout + &ran.stderr, "\x1b");
}

#[test]
fn a_failure_names_its_cause() {
    let refusing = |status, message| site(&in_turn([Step::Refuse(status, message)]), |_| {});
    let denied = refusing(401, "private-key is wrong").complaint(1, &["agent", "Go"]);
    has!(denied, "401", "API key");
    lacks!(denied, "private-key");
    has!(
        refusing(404, "no such model").complaint(1, &["agent", "Go"]),
        "no such model",
        "model's name"
    );
    has!(
        Site::new().complaint(2, &["agent", "--model", "openai/any", "Go"]),
        "OPENAI_API_KEY"
    );
    has!(
        Site::new().complaint(2, &["agent", "--model", "other/any", "Go"]),
        "models.providers.other"
    );
    has!(Site::new().complaint(2, &["agent", "Go"]), "--model");
    let looping = site(&in_turn([exec("return 1")]), |config| {
        config["agents"]["defaults"]["maxSteps"] = json!(3)
    });
    has!(looping.complaint(1, &["agent", "Go"]), "maxSteps (3)");
}

#[test]
fn retries_and_fallbacks_repeat_no_call() {
    let count = exec(
        "return 'said ' + (await MCP.m.stats()).value.seen.filter(name => name == 'say').length",
    );
    let steps = [
        exec("await MCP.m.say({ text: 'a' })"),
        Step::Cut,
        Step::Stall,
        Step::Refuse(429, "slow"),
        Step::Refuse(503, "down"),
        count,
        say("done"),
    ];
    let model = in_turn(steps);
    let defaults = json!({
        "model": { "primary": "mock/first", "fallbacks": ["mock/second"] },
        "stallTimeoutMs": 1500,
    });
    let ran = site(&model, |config| config["agents"]["defaults"] = defaults).run(&["agent", "Go"]);
    has!(
        ran.stderr,
        "cut",
        "stallTimeoutMs",
        "429",
        "moving to mock/second"
    );
    has!(model.requests()[6].body, "said 1", "\"second\"");
}

#[test]
fn an_overflow_shortens_the_request_and_not_the_transcript() {
    let model = in_turn([
        exec("return 'ab'.repeat(99)"),
        Step::Refuse(400, "prompt is too long"),
        say("done"),
    ]);
    let site = site(&model, |_| {});
    site.output(&["agent", "--session", "s", "Go"]);
    has!(model.requests()[2].body, "left out");
    lacks!(model.requests()[2].body, "abab");
    has!(site.output(&["sessions", "show", "s"]), "abab");
}

#[test]
fn a_session_of_version_1_goes_on() {
    let model = in_turn([say("done")]);
    let site = site(&model, |_| {});
    site.write(
        "state/sessions/old.jsonl",
        include_str!("samples/session-v1.jsonl"),
    );
    site.output(&["agent", "--session", "old", "Go"]);
    has!(
        model.requests()[0].body,
        "How many files",
        "\"tool_call_id\":\"call_1\"",
        "There are none."
    );
    lacks!(model.requests()[0].body, "call_1.1", "pondered");
    has!(
        site.output(&["sessions", "show", "old"]),
        "completed openclaw:core:ls",
        "assistant: done"
    );
    has!(site.output(&["sessions", "list"]), "old");
    site.output(&["sessions", "delete", "old"]);
    has!(
        site.complaint(2, &["sessions", "show", "old"]),
        "no session"
    );
}

#[cfg(unix)]
#[test]
fn an_interrupt_cancels_the_turn_and_its_cell() {
    use codemode_fixtures::{eventually, processes};
    use rustix::process::Signal;

    let model = in_turn([
        exec("MCP.m.hold(); await MCP.m.echo(); await new Promise(() => {})"),
        say("done"),
    ]);
    let site = site(&model, |config| {
        config["tools"] = json!({ "codeMode": { "timeoutMs": 60_000 } })
    });
    let mut turn = site
        .command(&["agent", "--session", "s", "Go"])
        .spawn()
        .unwrap();
    eventually("the cell runs", || {
        site.run(&["sessions", "show", "s"])
            .stdout
            .contains("mcp:m:echo")
    });
    has!(
        site.complaint(2, &["agent", "--session", "s", "Me too"]),
        "in use"
    );
    processes::signal(turn.id(), Signal::INT);
    assert_eq!(turn.wait().unwrap().code(), Some(130));
    assert_eq!(site.output(&["agent", "--session", "s", "Again"]), "done\n");
    has!(model.requests()[1].body, "tool_call_id", "aborted");
}

#[test]
fn children_give_checked_values_within_their_limits() {
    let model = scripted(
        |request| match request.json()["messages"].as_array().unwrap().len() {
            2 if request.body.contains("structured_output") => {
                Step::Call(vec![("structured_output", r#"{"value":"7"}"#.into())])
            }
            _ if request.body.contains("structured_output") => {
                Step::Call(vec![("structured_output", r#"{"value":7}"#.into())])
            }
            2 => exec(
                "return [typeof agents, await MCP.m.say({ text: 'a' }).catch(error => \
                 error.message)]",
            ),
            _ => say(request.json()["messages"][3]["content"].as_str().unwrap()),
        },
    );
    let tools = json!({
        "swarm": { "enabled": true, "maxConcurrent": 1, "maxChildrenPerGroup": 2 },
        "requireApproval": ["say"],
    });
    let site = site(&model, |config| config["tools"] = tools);
    let code = "const failed = error => error.name + error.message;
        return [await agents.run('a', { agentId: 'other' }).catch(failed),
          ...await Promise.all([agents.run('b', { schema: { type: 'number' } }), agents.run('c'), \
                agents.run('d').catch(failed)])]";
    let got: Value = serde_json::from_str(&site.output(&["run", "-e", code])).unwrap();
    has!(got[0], "SwarmAgentError", "allowAgents");
    assert_eq!(got[1], 7);
    has!(got[2], "undefined", "needs approval");
    has!(got[3], "maxChildrenPerGroup");
}

#[test]
fn a_child_runs_on_the_model_that_its_parent_was_given() {
    let model = in_turn([exec("return agents.run('a')"), say("done")]);
    site(&model, |config| config["tools"] = json!({ "swarm": true })).output(&[
        "agent",
        "--model",
        "mock/chosen",
        "Go",
    ]);
    assert_eq!(model.requests()[1].json()["model"], "chosen");
}

#[test]
fn queued_children_start_in_order_as_the_agent_and_model_that_they_name() {
    let model = in_turn([say("done")]);
    let site = site(&model, |config| {
        let swarm = json!({ "enabled": true, "maxConcurrent": 1, "defaultAgentId": "usual" });
        config["tools"] = json!({ "swarm": swarm });
        config["agents"]["defaults"]["subagents"] = json!({ "allowAgents": ["allowed"] });
        config["agents"]["list"] = json!([
            { "id": "usual", "model": "mock/usual" },
            { "id": "allowed", "model": "mock/allowed" },
        ]);
    });
    let code = "const options = [{}, { agentId: 'allowed' }, { model: 'mock/named' }];
        await Promise.all(options.map(each => agents.run('a', each)))";
    site.output(&["run", "-e", code]);
    let requests = model.requests();
    let models: Vec<_> = requests
        .iter()
        .map(|it| it.json()["model"].take())
        .collect();
    assert_eq!(models, ["usual", "allowed", "named"]);
}

#[test]
fn a_cell_reports_its_progress_and_chooses_how_hard_a_child_thinks() {
    let model = in_turn([say("done")]);
    let site = site(&model, |config| config["tools"] = json!({ "swarm": true }));
    let mut gateway = Gateway::start(codemode(), &site.read("config.json").parse().unwrap());
    let code = "phase('reading'); log('halfway'); await agents.run('a', { thinking: 'high' });
        return (await API.read('agents.d.ts')).content";
    let call =
        json!({ "name": "exec", "arguments": { "code": code }, "_meta": { "progressToken": 1 } });
    has!(gateway.request("tools/call", call), "agentId");
    has!(json!(gateway.heard), "reading", "halfway");
    assert_eq!(model.requests()[0].json()["reasoning_effort"], "high");
}

#[test]
fn a_child_that_gives_no_value_is_corrected_once() {
    let model = in_turn([say("seven")]);
    let site = site(&model, |config| config["tools"] = json!({ "swarm": true }));
    let code = "return agents.run('a', { schema: { type: 'number' } }).catch(error => error.name)";
    has!(site.output(&["run", "-e", code]), "SwarmAgentError");
    assert_eq!(model.requests().len(), 2);
}

#[test]
fn a_childs_calls_and_tokens_count_for_its_parent() {
    let steps = [
        exec("return agents.run('a')"),
        exec("await MCP.m.say({ text: 'a' })"),
        say("done"),
    ];
    let site = site(&in_turn(steps), |config| {
        config["tools"] = json!({ "swarm": true })
    });
    let ran = site.run(&["agent", "--json", "--trace", "trace", "Go"]);
    assert_eq!(
        ran.stdout.parse::<Value>().unwrap()["usage"]["inputTokens"],
        40
    );
    has!(ran.stderr, "ok mcp:m:say");
    assert_eq!(site.read("trace").matches("mcp:m:say").count(), 1);
}

#[test]
fn what_a_cell_has_saved_lasts_for_the_session() {
    let save = "await scripts.save('twice', (n) => 2 * n); return (await results.save(21)).id";
    let model = scripted(move |request| {
        let messages = request.json()["messages"].take();
        let last = messages.as_array().unwrap().last().unwrap();
        let words = last["content"].as_str().unwrap();
        match (last["role"].as_str(), words) {
            (Some("tool"), result) => say(&result.parse::<Value>().unwrap()["value"].to_string()),
            (_, "Save") => exec(save),
            (_, id) => exec(&format!("return scripts.twice(await results.load({id}))")),
        }
    });
    let site = site(&model, |_| {});
    let turn = |session, prompt| site.output(&["agent", "--session", session, prompt]);
    let id = turn("s", "Save");
    assert_eq!(turn("s", &id), "42\n");
    assert_eq!(turn("other", &id), "null\n");
    has!(site.output(&["sessions", "list", "--json"]), "other");
    site.output(&["sessions", "delete", "s"]);
    assert!(!site.path("state/sessions/s.saved.json").exists());
}

#[test]
fn saved_results_and_scripts_of_version_1_are_there() {
    let code = "return 'is ' + await scripts.total(await results.load('result_0123456789abcdef'))";
    let model = in_turn([exec(code), say("done")]);
    let site = site(&model, |_| {});
    site.write(
        "state/sessions/old.jsonl",
        include_str!("samples/session-v1.jsonl"),
    );
    site.write(
        "state/sessions/old.saved.json",
        include_str!("samples/saved-v1.json"),
    );
    site.output(&["agent", "--session", "old", "Go"]);
    has!(model.requests()[1].body, "is 6");
}

#[test]
fn a_pipe_joins_the_prompt_only_when_asked_to() {
    let model = in_turn([say("done")]);
    let site = site(&model, |_| {});
    finish(&mut site.command(&["agent", "--stdin", "Review"]), "a diff");
    assert_eq!(
        model.requests()[0].json()["messages"][1]["content"],
        "Review\n\na diff"
    );

    let mut turn = site.command(&["agent", "Review"]).spawn().unwrap();
    let _open = turn.stdin.take();
    has!(
        String::from_utf8_lossy(&turn.wait_with_output().unwrap().stderr),
        "--stdin"
    );
    if cfg!(unix) {
        let quiet = site
            .command(&["agent", "Review"])
            .stdin(std::process::Stdio::null())
            .output();
        assert_eq!(quiet.unwrap().stderr, b"");
    }
}

#[test]
fn the_workspaces_instructions_join_unless_they_are_switched_off() {
    for (setting, has_them) in [(None, true), (Some(false), false)] {
        let model = in_turn([say("done")]);
        let site = site(&model, |config| {
            config["workspace"] = ".".into();
            config["agents"]["defaults"]["workspaceInstructions"] = setting.into();
        });
        site.write("AGENTS.md", "\u{feff}Be brief.\r\nBe kind.\r\n");
        site.output(&["agent", "Go"]);
        let system = model.requests()[0].json()["messages"][0]["content"].take();
        assert_eq!(
            system.as_str().unwrap().contains("\nBe brief.\nBe kind."),
            has_them
        );
    }
}
