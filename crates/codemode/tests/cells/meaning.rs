//! Search by meaning, with a model that knows three topics.

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Mutex};

use codemode::catalog::{Embedder, EmbeddingError};
use codemode::{Executor, FnTool, Plugin, ToolDefinition, ToolOutput};
use codemode_fixtures::{eventually, has};
use serde_json::{Value, json};

use crate::lab::{Lab, server};

const TOPICS: [&[&str]; 3] = [
    &["forecast", "umbrella"],
    &["invoice", "owe"],
    &["secret", "whisper"],
];

#[derive(Debug, Default)]
struct Topics {
    tools_read: Mutex<Vec<String>>,
    queries_read: Mutex<Vec<String>>,
    /// Whoever holds one of these holds the model up.
    tool_gate: Mutex<()>,
    query_gate: Mutex<()>,
    is_broken: AtomicBool,
}

impl Topics {
    fn vector(&self, text: &str) -> Result<Vec<f32>, EmbeddingError> {
        if self.is_broken.load(SeqCst) {
            return Err(EmbeddingError::new("out of ideas"));
        }
        let mentions = |words: &[&str]| words.iter().filter(|it| text.contains(**it)).count();
        Ok(TOPICS.map(|words| mentions(words) as f32).into())
    }
}

impl Embedder for Topics {
    fn embed_query(&self, text: &str) -> Result<Vec<f32>, EmbeddingError> {
        self.queries_read.lock().unwrap().push(text.into());
        drop(self.query_gate.lock());
        self.vector(text)
    }

    fn embed_tool(&self, text: &str) -> Result<Vec<f32>, EmbeddingError> {
        self.tools_read.lock().unwrap().push(text.into());
        drop(self.tool_gate.lock());
        self.vector(text)
    }
}

fn tool(name: &str, description: &str) -> FnTool {
    let schema = json!({ "type": "object", "properties": { "postCode": {} } });
    let definition = ToolDefinition::new(name, description).with_input(schema);
    FnTool::new(definition, |_, _| async { Ok(ToolOutput::text("")) })
}

fn lab(tools: Value) -> (Lab, Arc<Topics>) {
    let model = Arc::<Topics>::default();
    let plugin = Plugin::new("p")
        .tool(tool("getForecast", "Tells of tomorrow."))
        .tool(tool("send_invoice", "Asks for money."))
        .tool(tool("umbrella", "Buys one."));
    let lab = Lab::with(tools, |it| it.plugin(plugin).embedder(model.clone()));
    (lab, model)
}

fn embed(lab: &Lab) -> Result<(), EmbeddingError> {
    Executor::block_on(lab.codemode.embed_tools(|_, _| {}))
}

fn found(lab: &Lab, query: &str) -> Value {
    lab.value(&format!(
        "return (await tools.search('{query}')).map(it => it.name)"
    ))
}

#[test]
fn a_tool_is_found_with_no_word_in_common_and_nonsense_finds_none() {
    let (lab, model) = lab(json!({}));
    eventually("the first search has had the tools embedded", || {
        found(&lab, "what they owe") == json!(["send_invoice"])
    });
    assert_eq!(found(&lab, "qwzx"), json!([]));
    assert_eq!(found(&lab, "money"), json!(["send_invoice"]));
    let read = model.tools_read.lock().unwrap();
    assert!(read.contains(&"get forecast: Tells of tomorrow. post code".into()));
}

#[test]
fn a_name_or_an_id_leads_whatever_the_model_thinks() {
    let (lab, _) = lab(json!({}));
    let decoy = tool(
        "decoy",
        "The invoice that you owe. Send invoice, send invoice.",
    );
    let plugin = Plugin::new("q").tool(tool("owe", "A forecast, an umbrella, a secret."));
    lab.codemode.register(plugin.tool(decoy)).unwrap();
    embed(&lab).unwrap();
    assert_eq!(found(&lab, "owe"), json!(["owe", "decoy", "send_invoice"]));
    assert_eq!(found(&lab, "openclaw:q:owe")[0], "owe");
    assert_eq!(found(&lab, "send_invoice")[0], "send_invoice");
}

#[test]
fn sources_and_tool_search_go_by_meaning_and_a_denied_tool_is_never_read() {
    let (cells, model) = lab(json!({ "deny": ["secret"] }));
    (cells.codemode).set_server("m", server([tool("list_invoices", "")]));
    embed(&cells).unwrap();
    let paths = cells.value("return (await MCP.$search('owe')).map(it => it.path)");
    assert_eq!(paths, json!(["MCP.m.listInvoices"]));
    assert_eq!(found(&cells, "whisper"), json!([]));
    let read = model.tools_read.lock().unwrap();
    assert!(read.iter().all(|text| !text.contains("secret")));

    let (plain, _) = lab(json!({ "toolSearch": { "mode": "tools" } }));
    eventually("Tool Search finds it", || {
        plain.call("tool_search", json!({ "query": "owe" }))[0]["name"] == "send_invoice"
    });
}

#[test]
fn only_new_tools_are_read_after_a_change_and_progress_is_told() {
    let (lab, model) = lab(json!({}));
    lab.codemode.set_server("m", server([tool("old", "")]));
    embed(&lab).unwrap();
    let before = std::mem::take(&mut *model.tools_read.lock().unwrap()).len();

    lab.codemode
        .set_server("m", server([tool("old", ""), tool("new", "")]));
    let (sender, told) = std::sync::mpsc::channel();
    let progress = move |done, total| sender.send((done, total)).unwrap();
    Executor::block_on(lab.codemode.embed_tools(progress)).unwrap();
    assert_eq!(*model.tools_read.lock().unwrap(), ["new:  post code"]);
    let total = before + 1;
    assert!(told.iter().eq((1..=total).map(|done| (done, total))));
}

#[test]
fn search_goes_by_words_while_the_tools_are_being_read() {
    let (lab, model) = lab(json!({}));
    let gate = model.tool_gate.lock();
    assert_eq!(found(&lab, "umbrella"), json!(["umbrella"]));
    assert_eq!(found(&lab, "owe"), json!([]));
    eventually("one pass has begun", || {
        model.tools_read.lock().unwrap().len() == 1
    });
    drop(gate);
    eventually("search goes by meaning", || {
        found(&lab, "umbrella") == json!(["umbrella", "getForecast"])
    });
}

#[test]
fn search_goes_by_words_if_the_model_fails_and_does_not_keep_asking_it() {
    let (lab, model) = lab(json!({}));
    model.is_broken.store(true, SeqCst);
    has!(embed(&lab).unwrap_err().to_string(), "out of ideas");
    assert_eq!(found(&lab, "umbrella"), json!(["umbrella"]));
    assert_eq!(model.tools_read.lock().unwrap().len(), 1);

    model.is_broken.store(false, SeqCst);
    embed(&lab).unwrap();
    model.is_broken.store(true, SeqCst);
    assert_eq!(found(&lab, "umbrella"), json!(["umbrella"]));
}

#[test]
fn a_query_that_is_being_read_holds_up_no_other_cell() {
    let (lab, model) = lab(json!({}));
    embed(&lab).unwrap();
    std::thread::scope(|scope| {
        let gate = model.query_gate.lock();
        let search = scope.spawn(|| found(&lab, "owe"));
        eventually("the model has the query", || {
            !model.queries_read.lock().unwrap().is_empty()
        });
        assert_eq!(lab.value("return (await tools.echo({ n: 1 })).n"), 1);
        drop(gate);
        assert_eq!(search.join().unwrap(), json!(["send_invoice"]));
    });
}
