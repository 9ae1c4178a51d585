//! A source of tools that is no MCP server.

use std::sync::Arc;
use std::sync::mpsc::{Sender, channel};

use codemode::{
    BoxFuture, Executor, RunningSource, SourceLink, SourceProblem, SourceState, SourceTools, Tool,
    ToolSource,
};
use codemode_fixtures::{PATIENCE, has};
use futures_lite::future::{pending, poll_once};
use serde_json::json;

use crate::lab::{Lab, echo};

/// Gives its link to the test, which then reports for it.
struct Puppet(Sender<SourceLink>);

impl ToolSource for Puppet {
    fn name(&self) -> &str {
        "crm"
    }

    fn serve(self: Box<Self>, link: SourceLink) -> BoxFuture<'static, ()> {
        Box::pin(async move {
            self.0.send(link.clone()).unwrap();
            link.stopped().await;
            link.report(down("it was stopped"));
        })
    }
}

struct Broken(fn() -> BoxFuture<'static, ()>);

impl ToolSource for Broken {
    fn name(&self) -> &str {
        "crm"
    }

    fn serve(self: Box<Self>, _: SourceLink) -> BoxFuture<'static, ()> {
        self.0()
    }
}

fn add(lab: &Lab) -> (RunningSource, SourceLink) {
    let (sender, link) = channel();
    let running = lab.codemode.add_source(Puppet(sender));
    (running, link.recv_timeout(PATIENCE).unwrap())
}

fn up(names: &[&str]) -> SourceState {
    SourceState::Up(SourceTools::new(
        names
            .iter()
            .map(|name| Arc::new(echo(name)) as Arc<dyn Tool>),
    ))
}

fn down(message: &str) -> SourceState {
    SourceState::Down(SourceProblem::new(message))
}

fn problem(lab: &Lab) -> Option<String> {
    match lab.codemode.sources().remove(0) {
        (_, SourceState::Down(problem)) => Some(problem.message),
        _ => None,
    }
}

fn result(lab: &Lab, code: &str) -> String {
    lab.run.exec_blocking(code).to_output().to_text()
}

fn is_ready(future: impl Future<Output = ()>) -> bool {
    Executor::block_on(poll_once(future)).is_some()
}

const FIND: &str = "return (await MCP.crm.findLead({ n: 7 })).value.n";

#[test]
fn a_cell_is_told_each_state_and_keeps_tools_that_have_been_up() {
    let lab = Lab::new();
    let (_running, link) = add(&lab);
    assert!(!is_ready(lab.codemode.sources_started()));
    has!(result(&lab, FIND), "still starting");

    link.report(down("it has no key"));
    assert!(is_ready(lab.codemode.sources_started()));
    has!(
        result(&lab, FIND),
        "The server crm is unavailable: it has no key"
    );

    link.report(up(&["find_lead"]));
    has!(result(&lab, FIND), r#""value":7"#);
    link.report(down("it has crashed"));
    assert_eq!(problem(&lab).as_deref(), Some("it has crashed"));
    has!(result(&lab, FIND), r#""value":7"#);
}

#[test]
fn search_declarations_and_policy_apply() {
    let lab = Lab::with(json!({ "deny": ["mcp:crm:wipe"] }), |builder| builder);
    let (_running, link) = add(&lab);
    link.report(up(&["find_lead", "wipe"]));
    has!(
        result(&lab, "return Object.keys(MCP.crm)"),
        r#""value":["findLead"]"#
    );
    has!(
        result(&lab, "return await MCP.$search('leads')"),
        "MCP.crm.findLead"
    );
    has!(
        result(&lab, "return await API.read('mcp/crm.d.ts')"),
        "findLead("
    );
}

#[test]
fn the_same_tools_again_are_no_change() {
    let lab = Lab::new();
    let (_running, link) = add(&lab);
    let state = up(&["find_lead"]);
    link.report(state.clone());
    let mut changed = Box::pin(lab.codemode.changed());
    link.report(state);
    assert!(!is_ready(&mut changed));
    link.report(up(&["other"]));
    assert!(is_ready(changed));
}

#[test]
fn a_source_that_was_replaced_has_no_say() {
    let lab = Lab::new();
    let (_first, first_link) = add(&lab);
    let (_second, second_link) = add(&lab);
    second_link.report(up(&["find_lead"]));
    first_link.report(up(&["stale"]));
    has!(result(&lab, FIND), r#""value":7"#);
    assert_eq!(lab.codemode.sources().len(), 1);
}

#[test]
fn stopping_waits_for_the_source() {
    let lab = Lab::new();
    let (running, _link) = add(&lab);
    Executor::block_on(running.stop());
    assert_eq!(problem(&lab).as_deref(), Some("it was stopped"));
}

#[test]
fn nobody_waits_for_a_source_that_ends_panics_or_is_dropped() {
    let ends = Broken(|| Box::pin(async {}));
    let panics = Broken(|| panic!("on purpose"));
    let hangs = Broken(|| Box::pin(pending()));
    let early = "it ended before it had started";
    for (source, is_kept, why) in [
        (ends, true, early),
        (panics, true, "its code panicked"),
        (hangs, false, early),
    ] {
        let lab = Lab::new();
        let _running = is_kept.then_some(lab.codemode.add_source(source));
        Executor::block_on(lab.codemode.sources_started());
        assert_eq!(problem(&lab).as_deref(), Some(why));
    }
}
