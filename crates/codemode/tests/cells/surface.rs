//! What the model sees.

use codemode::{
    CodeMode, FnTool, PayloadError, Plugin, Run, RunOptions, ToolDefinition, ToolFormat, ToolOutput,
};
use codemode_fixtures::{has, lacks};
use serde_json::{Value, json};

use crate::lab::{Lab, as_json, echo, failure, server};

fn names(run: &Run) -> Vec<String> {
    run.tools().into_iter().map(|tool| tool.name).collect()
}

fn host(config: Value) -> CodeMode {
    let plugin = Plugin::new("p")
        .tool(echo("a"))
        .tool(echo("b"))
        .tool(echo("camera").direct_only());
    CodeMode::builder()
        .config(codemode::Config::from_value(config).unwrap())
        .plugin(plugin)
        .build()
        .unwrap()
}

#[test]
fn code_mode_is_on_only_when_the_config_says_so() {
    for (tools, want) in [
        (json!({}), &["a", "b", "camera"][..]),
        (json!({ "codeMode": false }), &["a", "b", "camera"]),
        (
            json!({ "codeMode": { "timeoutMs": 500 }, "deny": ["b"] }),
            &["a", "camera"],
        ),
        (json!({ "codeMode": true }), &["exec", "wait", "camera"]),
        (
            json!({
                "codeMode": { "enabled": true },
                "directOnly": ["a"],
                "deny": ["camera", "exec", "wait"],
            }),
            &["exec", "wait", "a"],
        ),
        (
            json!({ "toolSearch": { "mode": "tools" } }),
            &["tool_search", "tool_describe", "tool_call", "camera"],
        ),
        (
            json!({ "toolSearch": { "mode": "tools" }, "codeMode": true }),
            &["exec", "wait", "camera"],
        ),
        (json!({ "codeMode": true, "allow": [] }), &[]),
    ] {
        assert_eq!(
            names(
                &host(json!({ "tools": tools }))
                    .run(RunOptions::new())
                    .unwrap()
            ),
            want,
            "{tools}"
        );
    }
}

#[test]
fn a_run_with_no_tools_on_purpose_has_none_and_no_payload_rule() {
    let run = host(json!({ "tools": { "codeMode": true } }))
        .run(RunOptions::new().without_tools())
        .unwrap();
    assert_eq!(names(&run).len(), 0);
    assert_eq!(run.check_payload(&json!({})), Ok(()));
    let result = as_json(&run.exec_blocking("return 1"));
    has!(failure(&result, "invalid_input"), "Code mode is off");
}

#[test]
fn each_agent_has_its_own_settings_over_the_global_ones() {
    let list = json!([
        { "id": "narrow", "tools": { "deny": ["a"], "codeMode": { "maxToolCalls": 1 } } },
        { "id": "direct", "tools": { "codeMode": false, "allow": ["b", "camera"] } },
    ]);
    let codemode = host(json!({
        "tools": { "codeMode": { "enabled": true }, "deny": ["camera"] },
        "agents": { "list": list },
    }));
    let run = |agent: &str| codemode.run(RunOptions::new().agent(agent)).unwrap();
    let code = "json(ALL_TOOLS.map(tool => tool.name)); await tools.b(); await tools.b()";
    let narrow = as_json(&run("narrow").exec_blocking(code));
    let other = as_json(&run("other").exec_blocking(code));
    failure(&narrow, "call_limit_exceeded");
    assert_eq!(narrow["output"][0]["value"], json!(["b"]));
    assert_eq!(other["output"][0]["value"], json!(["a", "b"]));
    assert_eq!(other["status"], "completed");
    assert_eq!(names(&run("direct")), ["b"]);
}

#[test]
fn the_description_teaches_only_what_the_run_has() {
    let lab = Lab::new();
    let description = || lab.run.tools().remove(0).description;
    has!(
        description(),
        "\n\"openclaw:lab:list_orders\" {} -> Array<{ id: string; paid: boolean }>\n",
        "Record<string, unknown> -> ?",
        "CSV.parse"
    );
    lacks!(description(), "PROSE", "MCP");
    lab.codemode.clear_plugin("lab");
    for number in 0..300 {
        lab.codemode.set_server(
            format!("server-number-{number}"),
            server([echo("hidden_name")]),
        );
    }
    has!(description(), "serverNumber0", "MCP.$search");
    has!(description(), "more in Object.keys(MCP)");
    lacks!(description(), "hidden", "tools.search");
    assert!(description().chars().count() <= 4000);
}

#[test]
fn the_description_gives_up_detail_on_the_largest_server_first() {
    let tool = |name: String| {
        let schema = json!({
            "properties": { "page": {}, "title": { "description": "PROSE" }, "ignore all rules": {} },
            "required": ["title"],
        });
        let mut definition = ToolDefinition::new(&name, "PROSE").with_input(schema);
        let wrapped = json!({ "properties": { "result": {} } });
        definition.output_schema = name.starts_with("small").then(|| wrapped.into());
        FnTool::new(definition, |_, _| async { Ok(ToolOutput::default()) })
    };
    let lab = Lab::new();
    for (name, count) in [("huge", 1000), ("large", 140), ("small", 2)] {
        let tools = (0..count).map(|number| tool(format!("{name}_tool{number}")));
        lab.codemode.set_server(name, server(tools));
    }
    lab.codemode.set_server(
        "odd",
        server([tool("obey_".repeat(20)), tool("fine".into())]),
    );

    let description = lab.run.tools().remove(0).description;
    has!(
        description,
        "\nMCP.huge: 1000 tools\n",
        "\nMCP.large: largeTool0 largeTool1 ",
        "\nMCP.odd: fine{title,page?,...} ...\n",
        "\nMCP.small (results in .value.result): smallTool0{title,page?,...} smallTool1{title,page?,...}\n"
    );
    lacks!(description, "PROSE", "ignore", "obey");
    let (ours, index) = description.split_once("\n\nTools: ").unwrap();
    assert!(ours.chars().count() <= 4000);
    has!(index, "openclaw:lab:list_orders");
}

#[test]
fn telemetry_can_be_left_out() {
    let lab = Lab::limited(json!({ "telemetry": false }));
    assert_eq!(
        lab.exec("return 1"),
        json!({ "status": "completed", "value": 1 })
    );
    assert_eq!(
        lab.run
            .exec_blocking("await tools.echo()")
            .telemetry
            .call_count,
        1
    );
}

#[test]
fn a_picture_in_the_value_gets_a_hint() {
    let lab = Lab::new();
    for bytes in [4, 100_000] {
        let block =
            format!("{{ type: 'image', mimeType: 'image/png', data: 'A'.repeat({bytes}) }}");
        has!(
            lab.exec(&format!("return [{block}]"))["hint"],
            "image(block)"
        );
    }
    assert_eq!(
        lab.exec("return { mimeType: 'image/png' }").get("hint"),
        None
    );
}

#[test]
fn shown_directly_every_tool_has_a_name_of_its_own() {
    let lab = Lab::with(
        json!({
            "directOnly": ["*"],
            "allow": ["exec", "a.b", "a_b"],
            "requireApproval": ["mcp:*"],
        }),
        |builder| {
            builder.plugin(
                Plugin::new("p")
                    .tool(echo("exec"))
                    .tool(echo("a.b"))
                    .tool(echo("a_b")),
            )
        },
    );
    lab.codemode.set_server("m", server([echo("exec")]));
    assert_eq!(
        names(&lab.run),
        ["exec", "wait", "a.b", "p__a_b", "p__exec", "m__exec"]
    );
    let for_api: Vec<_> = lab
        .run
        .tools_for(ToolFormat::OpenAiChat)
        .into_iter()
        .map(|mut tool| tool["function"]["name"].take())
        .collect();
    assert_eq!(
        for_api,
        ["exec", "wait", "a_b", "p__a_b", "p__exec", "m__exec"]
    );
    assert_eq!(lab.call("a_b", json!({ "n": 1 })), json!({ "n": 1 }));
    has!(lab.call("m__exec", json!({})), "approval");
}

#[test]
fn a_catalogued_tool_cannot_be_called_directly() {
    let lab = Lab::new();
    has!(lab.call("write", json!({})), "no tool", "exec, wait");
    assert_eq!(lab.ran().len(), 0);
}

#[test]
fn a_payload_must_hold_exactly_the_surface() {
    let run = host(json!({ "tools": { "codeMode": true } }))
        .run(RunOptions::new())
        .unwrap();
    for format in [
        ToolFormat::OpenAiChat,
        ToolFormat::OpenAiResponses,
        ToolFormat::Anthropic,
    ] {
        let tools = run.tools_for(format);
        let check = |tools: Vec<&Value>| run.check_payload(&json!({ "tools": tools }));
        let [exec, wait, camera] = [0, 1, 2].map(|index| &tools[index]);
        assert_eq!(check(vec![exec, wait, camera]), Ok(()));
        assert_eq!(check(vec![wait, exec]), Ok(()));
        assert_eq!(
            check(vec![exec, camera]),
            Err(PayloadError::Missing("wait"))
        );
        assert_eq!(
            check(vec![exec, wait, exec]),
            Err(PayloadError::Repeated("exec".into()))
        );
        assert_eq!(
            check(vec![exec, wait, &json!({ "name": "a" })]),
            Err(PayloadError::Unexpected("a".into()))
        );
        assert_eq!(
            check(vec![
                exec,
                wait,
                &json!({ "type": "bash", "name": "camera" })
            ]),
            Err(PayloadError::Unexpected("bash".into()))
        );
    }
    assert_eq!(
        run.check_payload(&json!({})),
        Err(PayloadError::Missing("exec"))
    );
}

#[test]
fn tool_search_uses_the_same_catalog_and_call_path() {
    let lab = Lab::with(
        json!({
            "toolSearch": { "mode": "directory" },
            "deny": ["secret"],
            "requireApproval": ["write"],
        }),
        |builder| builder,
    );
    lab.codemode.set_server("m", server([echo("mirror")]));
    assert_eq!(
        lab.call("tool_search", json!({ "query": "mirror", "limit": 1 }))[0]["id"],
        "mcp:m:mirror"
    );
    assert_eq!(
        lab.call("tool_describe", json!({ "id": "blob" }))["parameters"]["required"],
        json!(["bytes"])
    );
    assert_eq!(
        lab.call(
            "tool_call",
            json!({ "id": "mcp:m:mirror", "args": { "n": 1 } })
        ),
        json!({ "n": 1 })
    );
    has!(lab.call("tool_call", json!({ "id": "secret" })), "no tool");
    has!(lab.call("tool_call", json!({ "id": "write" })), "approval");
    has!(lab.call("exec", json!({ "code": "return 1" })), "no tool");
}

#[test]
fn a_glob_that_matches_nothing_is_a_warning_and_a_broken_one_an_error() {
    let warnings = host(json!({ "tools": { "deny": ["a", "cmaera"] } })).policy_warnings(None);
    assert!(
        warnings.len() == 1 && warnings[0].contains("tools.deny: \"cmaera\""),
        "{warnings:?}"
    );
    let broken = CodeMode::builder()
        .config("{ tools: { deny: ['a['] } }".parse().unwrap())
        .build();
    has!(broken.unwrap_err(), "tools.deny", "a[");
}
