//! The chat, at a real pseudo-terminal.

use std::fs::File;
use std::process::Child;

use codemode_fixtures::http::Server;
use codemode_fixtures::model::{APIS, Step, exec, in_turn, say};
use codemode_fixtures::terminal::Terminal;
use codemode_fixtures::{eventually, has, lacks, processes};
use rustix::process::Signal;
use rustix::termios::{LocalModes, tcgetattr};
use serde_json::{Value, json};

use crate::agent::config;
use crate::site::Site;

/// The editor asks for bracketed pastes each time that it starts to read.
const READY: &str = "\x1b[?2004h";
const CTRL_C: &str = "\x03";
const CTRL_D: &str = "\x04";
const UP: &str = "\x1b[A";

struct Chat {
    person: Terminal,
    device: File,
    program: Child,
}

impl Chat {
    fn open(site: &Site) -> Self {
        let (mut person, device) = Terminal::open();
        let stream = || device.try_clone().unwrap();
        let mut command = site.command(&["agent"]);
        let program = command
            .stdin(stream())
            .stdout(stream())
            .stderr(stream())
            .spawn()
            .unwrap();
        person.read_until(READY);
        Self {
            person,
            device,
            program,
        }
    }

    /// Gives all that is shown until the next prompt.
    fn enter(&mut self, keys: &str) -> String {
        self.person.press(&format!("{keys}\r"));
        self.person.read_until(READY)
    }

    fn leave(mut self, keys: &str) -> Option<i32> {
        self.person.press(keys);
        self.program.wait().unwrap().code()
    }
}

fn site(model: &Server) -> Site {
    let mut config = config(model, APIS[0]);
    config["tools"] = json!({ "requireApproval": ["grow"] });
    Site::configured(&config)
}

fn last_prompt(model: &Server) -> String {
    let request = model.requests().pop().unwrap().json();
    let last = request["messages"].as_array().unwrap().last().unwrap();
    last["content"].as_str().unwrap().into()
}

#[test]
fn a_pasted_block_is_one_message_and_the_next_chat_remembers_it() {
    let model = in_turn([say("done")]);
    let site = site(&model);
    for keys in ["\x1b[200~one\rtwo\x1b[201~", UP] {
        let mut chat = Chat::open(&site);
        has!(chat.enter(keys), "done", "10 tokens in, 2 out");
        assert_eq!(last_prompt(&model), "one\ntwo");
        assert_eq!(chat.leave(CTRL_D), Some(0));
    }
    assert_eq!(model.requests().len(), 2);
}

#[test]
fn the_commands_answer_without_the_model() {
    let model = in_turn([say("done")]);
    let site = site(&model);
    let mut chat = Chat::open(&site);
    chat.enter("one");
    chat.enter("two");
    has!(chat.enter("/help"), "/tools", "/usage", "/reset");
    has!(chat.enter("/usage"), "20 tokens in, 4 out");
    has!(chat.enter("/tools"), "mcp:m:say", "mcp:m:picture");
    lacks!(chat.enter("/tools picture"), "mcp:m:say");
    has!(chat.enter("/absent"), "no such command");
    assert_eq!((chat.leave(CTRL_D), model.requests().len()), (Some(0), 2));
}

#[test]
fn commands_change_the_model_and_the_session() {
    let model = in_turn([say("done")]);
    let site = site(&model);
    let mut chat = Chat::open(&site);
    chat.enter("one");
    has!(chat.enter("/status"), "mock/first", "2 messages");
    has!(chat.enter("/model absent/x"), "has no provider");
    has!(
        chat.enter("/model mock/second"),
        "mock/second",
        "2 messages"
    );
    for command in ["/reset", "/new"] {
        has!(chat.enter(command), "0 messages");
        chat.enter("again");
        let request = model.requests().pop().unwrap().json();
        assert_eq!(request["model"], "second");
        assert_eq!(request["messages"].as_array().unwrap().len(), 2);
    }
    assert_eq!(chat.leave(CTRL_D), Some(0));
    let sessions: Value = site
        .output(&["sessions", "list", "--json"])
        .parse()
        .unwrap();
    assert_eq!(sessions.as_array().unwrap().len(), 2);
}

#[test]
fn many_calls_take_few_lines() {
    let cell = exec("for (let n = 0; n < 50; n++)\n  await MCP.m.say({ text: 'a' })");
    let model = in_turn([cell, say("done")]);
    let site = site(&model);
    let mut chat = Chat::open(&site);
    let shown = chat.enter("Go");
    has!(shown, "n++) await MCP.m.say", "50 times in all");
    assert_eq!(shown.matches("mcp:m:say").count(), 4);
    chat.leave(CTRL_D);
}

#[test]
fn ctrl_c_ends_a_turn_or_a_question_and_keeps_the_chat() {
    let model = in_turn([Step::Stall, exec("await MCP.m.grow()"), say("still here")]);
    let site = site(&model);
    let mut chat = Chat::open(&site);
    chat.person.press("one\r");
    eventually("the model is asked", || model.requests().len() == 1);
    // The terminal is not the program's controlling one, so it sends no signal itself.
    processes::signal(chat.program.id(), Signal::INT);
    has!(chat.person.read_until(READY), "cancelled");

    chat.person.press("two\r");
    chat.person.read_until("[y/N]");
    processes::signal(chat.program.id(), Signal::INT);
    has!(chat.person.read_until(READY), "cancelled");
    has!(chat.enter("three"), "still here");
    assert_eq!(last_prompt(&model), "three");

    chat.person.press(CTRL_C);
    has!(chat.person.read_until(READY), "Ctrl-C again");
    assert_eq!(chat.leave(CTRL_D), Some(0));
}

#[test]
fn what_was_typed_ahead_approves_nothing() {
    let model = in_turn([exec("await MCP.m.grow()"), say("done")]);
    let site = site(&model);
    let mut chat = Chat::open(&site);
    chat.person.press("Go\ry\r");
    chat.person.answer("[y/N]", "n");
    eventually("the model hears of it", || model.requests().len() > 1);
    has!(model.requests()[1].body, "it was not given");
    processes::signal(chat.program.id(), Signal::TERM);
    chat.leave("");
}

#[test]
fn a_signal_in_the_middle_of_a_line_leaves_the_terminal_as_it_was() {
    let site = site(&in_turn([say("done")]));
    let mut chat = Chat::open(&site);
    let echoes = |device: &File| {
        tcgetattr(device)
            .unwrap()
            .local_modes
            .contains(LocalModes::ECHO)
    };
    assert!(!echoes(&chat.device));
    processes::signal(chat.program.id(), Signal::TERM);
    assert_eq!(chat.program.wait().unwrap().code(), Some(143));
    assert!(echoes(&chat.device));
}
