//! Namespaces, from registration to the guest.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use codemode::{CodeMode, Error, Namespace, Plugin, Refusal, RunOptions, Scope, ToolError};
use codemode_fixtures::{has, lacks};
use serde_json::{Value, json};

use crate::lab::{Lab, as_json, echo, failure};

fn issues() -> Namespace {
    Namespace::new("issues", "Issues", "The tracker.")
        .prompt("Use Issues.list(query).")
        .requires(["list", "update"])
        .scope(|run| {
            let shared = json!({ "labels": ["bug"] });
            let update = |arguments: Vec<Value>| match arguments.as_slice() {
                [number, patch] => Ok(json!({ "number": number, "patch": patch })),
                [] => panic!("a mapper may panic"),
                _ => Err(ToolError::new("update takes a number and a patch")),
            };
            let admin = Scope::new()
                .mapped_tool("update", "update", update)
                .data("defaults", shared.clone());
            Scope::new()
                .data("agent", run.agent_id.clone())
                .data("defaults", shared)
                .tool("list", "list")
                .nested("admin", admin)
        })
}

fn tracker() -> Plugin {
    Plugin::new("tracker")
        .tool(echo("list").replay_safe())
        .tool(echo("update"))
        .namespace(issues())
}

fn with_tracker(tools: Value) -> Lab {
    Lab::with(tools, |builder| builder.plugin(tracker()))
}

#[test]
fn a_namespace_has_its_data_and_calls_its_tools() {
    let lab = with_tracker(json!({}));
    let code = "Issues.list = Issues.defaults.labels[0] = 0;
        return [Issues === namespaces.Issues, Issues.defaults, Issues.admin.defaults, await \
                Issues.list(), await Issues.list({ a: 1 }, 2),
          await Issues.admin.update(7, { b: 2 })]";
    let labels = json!({ "labels": ["bug"] });
    assert_eq!(
        lab.value(code),
        json!([true, labels, labels, {}, { "a": 1 }, { "number": 7, "patch": { "b": 2 } }])
    );
    has!(lab.thrown("Issues.admin.update(7)"), "a number and a patch");
    has!(lab.thrown("Issues.admin.update()"), "panicked");
    has!(
        failure(
            &lab.call(
                "exec",
                json!({ "code": "await Issues.list()", "restartSafe": true })
            ),
            "invalid_input"
        ),
        "restart-safe"
    );
}

#[test]
fn a_namespace_and_its_prompt_appear_only_with_all_of_its_own_tools() {
    has!(
        with_tracker(json!({})).run.tools()[0].description,
        "Issues: The tracker. Use Issues.list(query)."
    );
    let borrowed = Lab::with(json!({}), |builder| {
        builder
            .plugin(
                Plugin::new("tracker")
                    .tool(echo("list"))
                    .namespace(issues()),
            )
            .plugin(Plugin::new("other").tool(echo("update")))
    });
    for lab in [
        with_tracker(json!({ "deny": ["update"] })),
        with_tracker(json!({ "directOnly": ["list"] })),
        borrowed,
    ] {
        lacks!(lab.run.tools()[0].description, "Issues");
        assert_eq!(
            lab.value("return [typeof Issues, Object.keys(namespaces)]"),
            json!(["undefined", []])
        );
    }
}

#[test]
fn a_scope_is_made_once_for_each_run() {
    let lab = with_tracker(json!({}));
    let count = AtomicUsize::new(0);
    let counter = Namespace::new("count", "Count", "")
        .requires(["c"])
        .scope(move |_| Scope::new().data("n", count.fetch_add(1, SeqCst)));
    lab.codemode
        .register(Plugin::new("counter").tool(echo("c")).namespace(counter))
        .unwrap();
    assert_eq!(lab.value("return Count.n"), 0);
    lab.codemode.register(Plugin::new("later")).unwrap();
    assert_eq!(lab.value("return Count.n"), 0);
    let other = lab.codemode.run(RunOptions::new().agent("second")).unwrap();
    assert_eq!(
        as_json(&other.exec_blocking("return [Count.n, Issues.agent]"))["value"],
        json!([1, "second"])
    );
}

#[test]
fn a_pending_namespace_call_resumes_through_wait() {
    let lab = with_tracker(json!({}));
    let waiting =
        lab.exec("const listed = Issues.list({ a: 1 }); await yield_control(); return listed");
    assert_eq!(
        waiting["pendingToolCalls"],
        json!([{ "id": "1", "method": "namespace", "tool": "openclaw:tracker:list" }])
    );
    assert_eq!(lab.wait(&waiting)["value"], json!({ "a": 1 }));
}

#[test]
fn clearing_a_plugin_removes_all_that_it_registered() {
    let guarded = tracker().before_tool_call(|call| async move {
        if call.tool_name == "write" {
            codemode::Verdict::Block("no".into())
        } else {
            codemode::Verdict::Allow
        }
    });
    let lab = Lab::with(json!({}), |builder| builder.plugin(guarded));
    has!(lab.thrown("tools.write()"), "tracker blocked");
    assert!(lab.codemode.clear_plugin("tracker"));
    assert!(!lab.codemode.clear_plugin("tracker"));
    assert_eq!(
        lab.value("return [typeof Issues, typeof tools.list, await tools.write()]"),
        json!(["undefined", "undefined", "done"])
    );
    lab.codemode.register(tracker()).unwrap();
}

#[test]
fn a_scope_that_is_refused_names_its_plugin() {
    let scopes: [(fn() -> Scope, Refusal); 7] = [
        (
            || Scope::new().tool("run", "echo"),
            Refusal::UndeclaredTool("echo".into()),
        ),
        (
            || Scope::new().tool("", "own"),
            Refusal::UnsafeKey(String::new()),
        ),
        (
            || Scope::new().nested("a", Scope::new().data("__proto__", 1)),
            Refusal::UnsafeKey("__proto__".into()),
        ),
        (
            || Scope::new().data("a", json!([{ "constructor": 1 }])),
            Refusal::UnsafeKey("constructor".into()),
        ),
        (
            || Scope::new().data("a\0b", 1),
            Refusal::UnsafeKey("a\0b".into()),
        ),
        (
            || Scope::new().data("a", 1).tool("a", "own"),
            Refusal::Duplicate("key", "a".into()),
        ),
        (|| panic!("a scope may panic"), Refusal::ScopePanicked),
    ];
    for (scope, want) in scopes {
        let namespace = Namespace::new("n", "N", "")
            .requires(["own"])
            .scope(move |_| scope());
        let builder = CodeMode::builder().config("{ tools: { codeMode: true } }".parse().unwrap());
        let codemode = builder
            .plugin(
                Plugin::new("bad")
                    .tool(echo("own"))
                    .tool(echo("echo"))
                    .namespace(namespace),
            )
            .build()
            .unwrap();
        let Err(Error::Registration(error)) = codemode.run(RunOptions::new()) else {
            panic!("{want} is not refused")
        };
        assert_eq!((error.plugin.as_str(), error.cause), ("bad", want));
    }
}

#[test]
fn a_namespace_may_take_the_name_of_a_library_and_of_no_other_global() {
    let lab = Lab::new();
    let globals = lab.value("return Object.getOwnPropertyNames(globalThis)");
    has!(globals, "\"tools\"", "\"Object\"");
    for name in globals.as_array().unwrap() {
        let name = name.as_str().unwrap();
        let namespace = Namespace::new("n", name, "").requires(["own"]);
        if ["Buffer", "CSV", "Intl", "scripts"].contains(&name) {
            let namespace = namespace.scope(|_| Scope::new().tool("own", "own"));
            let plugin = Plugin::new("p").tool(echo("own")).namespace(namespace);
            let lab = Lab::with(json!({}), |builder| builder.plugin(plugin));
            let cell = format!("{name} = 0; return [await {name}.own({{}}), (1).toLocaleString()]");
            assert_eq!(lab.value(&cell), json!([{}, "1"]));
            let description = lab.run.tools().remove(0).description;
            assert_eq!(description.matches(name).count(), 1, "{description}");
            continue;
        }
        let refused = lab
            .codemode
            .register(Plugin::new("p").namespace(namespace))
            .expect_err(name);
        assert!(matches!(refused.cause, Refusal::ReservedGlobal(_)));
    }
}
