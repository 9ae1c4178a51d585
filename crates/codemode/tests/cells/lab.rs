//! A host with known tools.

use std::sync::mpsc::{Receiver, Sender, channel};
use std::sync::{Arc, Mutex};

use codemode::{
    Builder, Cancellation, CellResult, CodeMode, Config, FnTool, Invocation, Json, Plugin, Run,
    RunOptions, ServerTools, Tool, ToolDefinition, ToolError, ToolOutput, tool_fn,
};
use codemode_fixtures::PATIENCE;
use futures_channel::oneshot;
use serde_json::{Value, json};

pub(crate) struct Lab {
    pub codemode: CodeMode,
    pub run: Run,
    held: Mutex<Receiver<Held>>,
    holding: Sender<Held>,
    ran: Arc<Mutex<Vec<String>>>,
}

/// A call to `hold` that has started. It answers when it is released.
pub(crate) struct Held {
    pub input: Value,
    pub cancellation: Cancellation,
    reply: oneshot::Sender<Value>,
}

impl Held {
    pub(crate) fn release(self, value: Value) {
        self.reply.send(value).unwrap();
    }

    pub(crate) fn await_cancellation(&self) {
        codemode_fixtures::eventually("the call is cancelled", || self.cancellation.is_cancelled());
    }
}

#[derive(serde::Serialize, schemars::JsonSchema)]
struct Order {
    id: String,
    paid: bool,
}

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Blob {
    bytes: usize,
}

pub(crate) fn echo(name: &str) -> FnTool {
    FnTool::new(
        ToolDefinition::new(name, "Gives its input back."),
        |input, _| async { Ok(ToolOutput::json(input)) },
    )
}

fn hold(name: &str, held: Sender<Held>) -> FnTool {
    FnTool::new(
        ToolDefinition::new(name, "Answers when released."),
        move |input, context| {
            let (reply, answer) = oneshot::channel();
            let _ = held.send(Held {
                input: input.parse().unwrap(),
                cancellation: context.cancellation,
                reply,
            });
            async { Ok(ToolOutput::json(answer.await?)) }
        },
    )
}

fn plugin(held: Sender<Held>, ran: Arc<Mutex<Vec<String>>>) -> Plugin {
    let record = |name: &'static str| {
        let ran = ran.clone();
        FnTool::new(
            ToolDefinition::new(name, "Has an effect."),
            move |input, _| {
                ran.lock().unwrap().push(format!("{name} {input}"));
                async { Ok(ToolOutput::text("done")) }
            },
        )
    };
    let orders = |(), _| async {
        Ok(vec![
            Order {
                id: "a".into(),
                paid: false,
            },
            Order {
                id: "b".into(),
                paid: true,
            },
        ])
    };
    Plugin::new("lab")
        .tool(echo("echo").replay_safe())
        .tool(hold("hold", held).replay_safe())
        .tool(record("write"))
        .tool(record("secret"))
        .tool(tool_fn("list_orders", "List the orders. PROSE", orders))
        .tool(tool_fn(
            "blob",
            "Gives a long string.",
            |Blob { bytes }, _| async move { Ok("x".repeat(bytes)) },
        ))
        .tool(tool_fn("fail", "Always fails.", |(), _| async {
            Err::<(), _>(ToolError::new("out of paper"))
        }))
}

pub(crate) fn server(tools: impl IntoIterator<Item = FnTool>) -> ServerTools {
    let mut server = ServerTools::default();
    server.tools = tools
        .into_iter()
        .map(|tool| Arc::new(tool) as Arc<dyn Tool>)
        .collect();
    server
}

impl Lab {
    pub(crate) fn new() -> Self {
        Self::limited(json!({}))
    }

    /// With these keys of `tools.codeMode`.
    pub(crate) fn limited(limits: Value) -> Self {
        Self::with(json!({ "codeMode": limits }), |builder| builder)
    }

    /// With these keys of `tools`; code mode is on unless they say otherwise.
    pub(crate) fn with(tools: Value, adjust: impl FnOnce(Builder) -> Builder) -> Self {
        Self::configured(json!({ "tools": tools }), adjust)
    }

    /// With this whole config.
    pub(crate) fn configured(mut config: Value, adjust: impl FnOnce(Builder) -> Builder) -> Self {
        // So the same tests run on WebAssembly wherever that is built in, and else in processes.
        let tools = &mut config["tools"];
        let is_by_default = tools.get("codeMode").is_none() && tools.get("toolSearch").is_none();
        let settings = tools.get("codeMode").and_then(Value::as_object);
        if is_by_default || settings.is_some_and(|it| !it.contains_key("runtime")) {
            tools["codeMode"]["runtime"] = "quickjs-wasi".into();
        }
        let config = Config::from_value(config)
            .unwrap()
            .with_code_mode_by_default();
        let (sender, held) = channel();
        let ran = Arc::<Mutex<_>>::default();
        let builder = CodeMode::builder()
            .config(config)
            .plugin(plugin(sender.clone(), Arc::clone(&ran)));
        let codemode = adjust(builder).build().unwrap();
        Self {
            run: codemode.run(RunOptions::new()).unwrap(),
            codemode,
            held: Mutex::new(held),
            holding: sender,
            ran,
        }
    }

    /// Adds `tools.put`, which is held like `hold` but is a write.
    pub(crate) fn with_put(self) -> Self {
        let plugin = Plugin::new("slow").tool(hold("put", self.holding.clone()));
        self.codemode.register(plugin).unwrap();
        self
    }

    /// Adds `MCP.line.put`, a held write whose calls go out one at a time.
    pub(crate) fn with_line(self) -> Self {
        let mut definition = ToolDefinition::new("put", "");
        definition.in_order = true;
        let put = Arc::new(hold("put", self.holding.clone()));
        let put = FnTool::new(definition, move |input, context| {
            let put = put.clone();
            async move { put.call(input, context).await }
        });
        self.codemode.set_server("line", server([put]));
        self
    }

    pub(crate) fn call(&self, name: &str, arguments: Value) -> Value {
        let output = self
            .run
            .call_blocking(Invocation::new(name, arguments))
            .into_output();
        match &output.details {
            Some(details) => details.parse().unwrap(),
            None => output.to_text().into(),
        }
    }

    pub(crate) fn exec(&self, code: &str) -> Value {
        as_json(&self.run.exec_blocking(code))
    }

    #[track_caller]
    pub(crate) fn resume(&self, failed: &Value, code: &str) -> Value {
        assert!(failed["resume"].is_string(), "{failed}");
        self.call("exec", json!({ "code": code, "resume": failed["resume"] }))
    }

    #[track_caller]
    pub(crate) fn wait(&self, waiting: &Value) -> Value {
        assert_eq!(waiting["status"], "waiting", "{waiting}");
        self.call("wait", json!({ "runId": waiting["runId"] }))
    }

    pub(crate) fn settle(&self, mut result: Value) -> Value {
        while result["status"] == "waiting" {
            result = self.wait(&result);
        }
        result
    }

    #[track_caller]
    pub(crate) fn value(&self, code: &str) -> Value {
        let mut result = self.settle(self.exec(code));
        assert_eq!(result["status"], "completed", "{code}: {result}");
        result["value"].take()
    }

    /// The message of the error that an expression throws inside a cell.
    #[track_caller]
    pub(crate) fn thrown(&self, expression: &str) -> String {
        let caught = self.value(&format!(
            "try {{ return [await ({expression})] }} catch (e) {{ return e instanceof Error && \
             e.message }}"
        ));
        caught
            .as_str()
            .unwrap_or_else(|| panic!("{expression} gave {caught}"))
            .into()
    }

    /// The next call to `hold`.
    pub(crate) fn held(&self) -> Held {
        self.held.lock().unwrap().recv_timeout(PATIENCE).unwrap()
    }

    pub(crate) fn holds_nothing(&self) -> bool {
        self.held.lock().unwrap().try_recv().is_err()
    }

    /// The calls to `write` and `secret` so far.
    pub(crate) fn ran(&self) -> Vec<String> {
        self.ran.lock().unwrap().clone()
    }
}

pub(crate) fn as_json(result: &CellResult) -> Value {
    Json::new(result).unwrap().parse().unwrap()
}

/// Asserts a failure with this code, where `""` is the guest's own, and gives its message.
#[track_caller]
pub(crate) fn failure(result: &Value, code: &str) -> String {
    assert_eq!(result["status"], "failed", "{result}");
    assert_eq!(
        result["code"].as_str().unwrap_or_default(),
        code,
        "{result}"
    );
    result["error"].as_str().unwrap().into()
}

pub(crate) fn texts(result: &Value) -> Vec<&str> {
    result["output"]
        .as_array()
        .into_iter()
        .flatten()
        .filter_map(|item| item["text"].as_str())
        .collect()
}
