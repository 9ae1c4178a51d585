//! The catalog as a guest sees it.

use codemode::{FnTool, Plugin, RunOptions, ToolDefinition, ToolOutput};
use codemode_fixtures::{has, lacks};
use serde_json::json;

use crate::lab::{Lab, as_json, echo, failure, server};

fn named(name: &'static str) -> FnTool {
    let schema = json!({
        "type": "object",
        "properties": { "title": { "type": "string" } },
        "required": ["title"],
    });
    FnTool::new(
        ToolDefinition::new(name, "Opens a ticket.").with_input(schema),
        move |_, _| async move { Ok(ToolOutput::text(name)) },
    )
}

#[test]
fn tools_are_listed_in_order_and_found_and_called() {
    let lab = Lab::with(
        json!({
            "directOnly": ["blob"],
            "deny": ["secret"],
            "allow": ["echo", "blob", "secret", "list_*"],
        }),
        |builder| {
            let builder = builder
                .client_tool("app", echo("echo"))
                .plugin(Plugin::new("zed").bundled().tool(echo("echo")));
            builder.plugin(Plugin::new("core").tool(echo("echo")))
        },
    );
    lab.codemode.set_server("m", server([echo("echo")]));
    let ids = json!([
        "openclaw:core:echo",
        "openclaw:zed:echo",
        "openclaw:lab:echo",
        "openclaw:lab:list_orders",
        "client:app:echo"
    ]);
    assert_eq!(lab.value("return ALL_TOOLS.map(tool => tool.id)"), ids);
    assert_eq!(lab.value("return ALL_TOOLS.at(-1).input"), "unknown");

    let result = lab.exec(
        "const [found] = await tools.search('listing of an order'), { parameters } = await \
         tools.describe(found.id);
        const { tool, result } = await tools.call(found.id);
        return [found, parameters.type, tool.id, result.content[0].type, (await \
         tools.callValue(found.id)).filter(o => o.paid)]",
    );
    let entry = json!({
        "id": "openclaw:lab:list_orders",
        "name": "list_orders",
        "description": "List the orders. PROSE",
        "source": "openclaw",
        "sourceName": "lab",
        "input": "{}",
        "output": "Array<{ id: string; paid: boolean }>",
    });
    assert_eq!(
        result["value"],
        json!([entry, "object", entry["id"], "text", [{ "id": "b", "paid": true }]])
    );
    assert_eq!(
        result["telemetry"],
        json!({
            "catalogSize": 6,
            "sources": { "openclaw": 4, "mcp": 1, "client": 1 },
            "searchCount": 1,
            "describeCount": 1,
            "callCount": 2,
            "visibleTools": ["exec", "wait", "blob"],
        })
    );
}

#[test]
fn shortcuts_neither_guess_nor_shadow() {
    let mut odd = Plugin::new("odd");
    for name in ["search", "exec", "a-b", "a.b", "2fa", "echo", "tool_call"] {
        odd = odd.tool(named(name));
    }
    let lab = Lab::with(json!({}), |builder| builder.plugin(odd));
    let code = "const input = { title: '' };
        return [typeof tools.a_b, typeof tools.echo, 'tool_call' in tools, Array.isArray(await \
                tools.search('x')),
          await tools._2fa(input), await tools.exec(input), await tools.callValue('a-b', input), \
                await tools.callValue('search', input)]";
    assert_eq!(
        lab.value(code),
        json!([
            "undefined",
            "undefined",
            false,
            true,
            "2fa",
            "exec",
            "a-b",
            "search"
        ])
    );
    has!(
        lab.thrown("tools.call('echo')"),
        "ambiguous",
        "openclaw:odd:echo"
    );
    for control in ["wait", "tool_call", "openclaw:odd:tool_call"] {
        has!(lab.thrown(&format!("tools.call('{control}')")), "no tool");
    }
    has!(
        Lab::new().thrown("tools.call('exec', { code: 'return 1' })"),
        "no tool"
    );
}

#[test]
fn nothing_tells_a_denied_tool_from_one_that_never_existed() {
    let probe = "const tried = [() => tools.call('openclaw:p:drop_table'), () => \
                 tools.describe('drop_table'), () => tools.search('drop table'),
          () => MCP.m.$api('dropTable'), () => API.read('mcp/m.d.ts'), () => MCP.$search('drop'), \
                 () => MCP.$api(), () => API.list(),
          () => [Object.keys(tools), Object.keys(MCP.m), ALL_TOOLS]];
        json(await Promise.all(tried.map(async attempt => { try { return await attempt() } catch \
                 (error) { return error } })));
        MCP.m.dropTable()";
    let seen = |names: &[&'static str]| {
        let mut plugin = Plugin::new("p");
        for name in names {
            plugin = plugin.tool(named(name));
        }
        let lab = Lab::with(json!({ "deny": ["drop_table", "mcp:gone:*"] }), |builder| {
            builder.plugin(plugin)
        });
        lab.codemode
            .set_server("m", server(names.iter().copied().map(named)));
        if names.len() > 1 {
            lab.codemode.set_server("gone", server([named("any")]));
        }
        let result = lab.exec(probe);
        let attempts = result["output"][0]["value"].as_array();
        assert_eq!(attempts.map(Vec::len), Some(9), "{result}");
        let id = result["resume"].as_str().unwrap();
        (result.to_string().replace(id, ""), lab.run.tools())
    };
    assert_eq!(seen(&["drop-table", "drop_table"]), seen(&["drop-table"]));
}

#[test]
fn mcp_tools_are_reached_only_through_their_server() {
    let lab = Lab::new();
    lab.codemode.set_server(
        "crm-api",
        server(
            [
                "add-row",
                "add_row",
                "addRow",
                "new",
                "resources",
                "create_issue",
            ]
            .map(named),
        ),
    );
    lab.codemode.set_server("index", server([]));
    let code = "const input = { title: '' }, names = Object.keys(MCP.crmApi);
        return [Object.keys(MCP), names, await Promise.all([...names, 'add_row'].map(async name => \
                (await MCP['crm-api'][name](input)).value))]";
    assert_eq!(
        lab.value(code),
        json!([
            ["crmApi", "index2"],
            [
                "addRow2",
                "addRow",
                "addRow3",
                "createIssue",
                "new",
                "resources"
            ],
            [
                "add-row",
                "addRow",
                "add_row",
                "create_issue",
                "new",
                "resources",
                "add_row"
            ],
        ])
    );
    assert_eq!(
        lab.value(
            "return [typeof tools.create_issue, ALL_TOOLS.length, await tools.search('ticket')]"
        ),
        json!(["undefined", 7, []])
    );
    has!(
        lab.exec("return tools.search('ticket')")["hint"],
        "MCP.$search"
    );
    has!(
        lab.thrown("tools.call('mcp:crm-api:create_issue', { title: '' })"),
        "MCP.crmApi.createIssue"
    );
    has!(
        lab.thrown("MCP.crmApi.createIssue()"),
        "lacks title",
        "{ title: string }"
    );
    has!(lab.thrown("MCP.crmApi.createIssue('title')"), "one object");
    has!(
        failure(&lab.exec("await MCP.crmApi.creatIssue({})"), ""),
        "Nearest: createIssue"
    );
    let caught = lab.exec("try { MCP.crmApi.creatIssue({}) } catch (error) { return error }");
    has!(caught["hint"], "createIssue(input: { title: string })");
    assert_eq!(lab.exec("return !MCP.crmApi.creatIssue").get("hint"), None);
    has!(
        failure(&lab.exec("await MCP.crmAPI.createIssue({})"), ""),
        "Nearest: crmApi"
    );
    let hit = lab.value("return (await MCP.$search('create issues', { limit: 1 }))");
    let signature =
        "createIssue(input: { title: string }): Promise<McpResult</* observed */ string>>";
    assert_eq!(
        hit,
        json!([{
            "path": "MCP.crmApi.createIssue",
            "description": "Opens a ticket.",
            "signature": signature,
        }])
    );
}

#[test]
fn declarations_are_virtual_files_that_call_no_tool() {
    let lab = Lab::new();
    lab.codemode.set_server(
        "crm-api",
        server(["create_issue", "close_issue"].map(named)),
    );
    let result = lab.exec(
        "const { files } = await API.list('mcp'), { content } = await API.read(files[1].path);
        return [files.map(file => file.path), files[1].bytes === new \
         TextEncoder().encode(content).length, content,
          await MCP.crmApi.$api('create_issue', { schema: true })]",
    );
    let value = &result["value"];
    assert_eq!(value[0], json!(["mcp/index.d.ts", "mcp/crmApi.d.ts"]));
    assert_eq!(value[1], true);
    has!(
        value[2],
        "Opens a ticket.",
        "closeIssue(input: { title: string })"
    );
    lacks!(value[3], "closeIssue");
    assert_eq!(
        value[3]["schemas"]["createIssue"]["required"],
        json!(["title"])
    );
    assert_eq!(result["telemetry"]["callCount"], 0);
    for path in [
        "mcp/../mcp/index.d.ts",
        "./mcp/index.d.ts",
        "mcp/other.d.ts",
        "",
    ] {
        has!(lab.thrown(&format!("API.read('{path}')")), "API.list()");
    }
}

#[test]
fn search_limits_are_clamped() {
    let lab = Lab::limited(json!({ "searchDefaultLimit": 2, "maxSearchLimit": 4 }));
    let code = "return Promise.all([undefined, { limit: 3 }, { limit: 99 }, { limit: -1 \
                }].map(async options => (await tools.search('lab', options)).length))";
    assert_eq!(lab.value(code), json!([2, 3, 4, 1]));
}

#[test]
fn a_cell_keeps_the_catalog_that_it_started_with() {
    let lab = Lab::new();
    lab.codemode.set_server("m", server([echo("old")]));
    let waiting = lab.exec(
        "await yield_control(); return [Object.keys(MCP.m), (await MCP.m.old({ a: 1 })).value]",
    );
    lab.codemode.set_server("m", server([echo("new")]));
    assert_eq!(lab.value("return Object.keys(MCP.m)"), json!(["new"]));
    assert_eq!(lab.wait(&waiting)["value"], json!([["old"], { "a": 1 }]));
}

#[test]
fn the_smallest_heap_works_beside_a_large_catalog() {
    let lab = Lab::limited(json!({ "memoryLimitBytes": 0 }));
    let many = || (0..5000).map(|number| echo(&format!("tool_{number}")));
    lab.codemode.set_server("m", server(many()));
    let mut plugin = Plugin::new("many");
    for tool in many() {
        plugin = plugin.tool(tool);
    }
    lab.codemode.register(plugin).unwrap();
    assert_eq!(
        lab.value("return [await tools.tool_4999(), (await MCP.m.tool4999()).value]"),
        json!([{}, {}])
    );
}

#[test]
fn a_runs_own_client_tools_reach_no_other_run() {
    let lab = Lab::new();
    let own = lab
        .codemode
        .run(RunOptions::new().client_tool("app", echo("pick_file")))
        .unwrap();
    let result = own.exec_blocking("return tools.callValue('client:app:pick_file', { a: 1 })");
    assert_eq!(as_json(&result)["value"], json!({ "a": 1 }));
    assert_eq!(lab.value("return typeof tools.pick_file"), "undefined");
}

#[test]
fn slips_with_an_mcp_tool_are_named() {
    let schema = json!({ "properties": { "max_count": {} } });
    let log = FnTool::new(
        ToolDefinition::new("log", "").with_input(schema),
        |_, _| async { Ok(ToolOutput::text("[1]")) },
    );
    let write = FnTool::new(ToolDefinition::new("write", ""), |_, _| async {
        Ok(ToolOutput::error("disk full"))
    });
    let lab = Lab::new();
    lab.codemode.set_server("git", server([log, write]));
    has!(
        lab.thrown("MCP.git.log({ maxCount: 1 })"),
        "must be spelt max_count"
    );
    let accepted = lab.exec("return MCP.git.log({ max_count: 1, other: 2 })");
    assert_eq!(accepted["status"], "completed");
    has!(accepted["hint"], "mcp:git:log", "`other`", "max_count");
    assert_eq!(
        lab.exec("return MCP.git.log({ max_count: 1 })").get("hint"),
        None
    );
    has!(
        lab.exec("await MCP.git.write(); return 'saved'")["hint"],
        "mcp:git:write",
        "disk full"
    );
    has!(
        lab.exec("(await MCP.git.log()).value.split()")["hint"],
        "mcp:git:log",
        "number"
    );
}

#[test]
fn a_key_is_pointed_out_only_where_the_schema_lists_all() {
    let lab = Lab::new();
    for (schema, is_hinted) in [
        (json!({ "properties": {} }), true),
        (json!({ "additionalProperties": false }), true),
        (json!({ "type": "object" }), false),
        (json!({ "properties": {}, "required": ["limit"] }), false),
        (
            json!({ "properties": {}, "additionalProperties": {} }),
            false,
        ),
        (json!({ "properties": {}, "anyOf": [{}] }), false),
    ] {
        let definition = ToolDefinition::new("list", "").with_input(schema.clone());
        let list = FnTool::new(definition, |_, _| async { Ok(ToolOutput::text("")) });
        lab.codemode.set_server("m", server([list]));
        let result = lab.exec("for (const limit of [1, 2]) await MCP.m.list({ limit }); null.a");
        let hints = result["hint"].to_string().matches("`limit`").count();
        assert_eq!(hints, usize::from(is_hinted), "{schema}: {result}");
    }
}
