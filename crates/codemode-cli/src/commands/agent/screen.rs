//! A running turn: its text on standard output, and its progress on standard error.

use std::collections::BTreeMap;

use codemode::Cancellation;
use codemode_harness::{Event, ToolRequest, ToolTerminal, Usage};
use serde_json::Value;

use super::answer::StreamedAnswer;
use crate::exit::Exit;
use crate::terminal::{self, BAD, DIM, GOOD, Text, plain, redacted, styled, summary};

const WIDTH: usize = 100;
/// Of one cell's calls to one tool that end alike, the rest are only counted.
const CALLS_SHOWN: usize = 3;

pub(super) struct Screen {
    streams: bool,
    /// Raised when nobody reads the answer any more.
    cancellation: Cancellation,
    answer: StreamedAnswer,
    /// By the tool, and by whether they failed.
    nested_calls: BTreeMap<(String, bool), usize>,
    pub usage: Usage,
}

impl Screen {
    pub(super) fn new(streams: bool, cancellation: Cancellation) -> Self {
        Self {
            streams,
            cancellation,
            answer: StreamedAnswer::default(),
            nested_calls: BTreeMap::new(),
            usage: Usage::default(),
        }
    }

    pub(super) fn show(&mut self, event: Event<'_>) {
        match event {
            Event::Text(more) if self.streams => self.answer.add(more),
            Event::ToolStarted(call) => self.line(started(call)),
            Event::ToolEnded(call) => self.ended(call),
            Event::Progress(progress) if let Some(message) = &progress.message => {
                self.line(plain("  ") + styled(DIM, brief(message)));
            }
            Event::Retrying(reason) => {
                let gap = if self.answer.is_within_a_line() {
                    "\n"
                } else {
                    ""
                };
                self.answer.retry();
                terminal::stderr_line(plain(gap) + styled(DIM, reason));
            }
            Event::Used(usage) => self.usage += usage,
            _ => {}
        }
        if self.answer.failure.is_some() {
            self.cancellation.cancel();
        }
    }

    pub(super) fn finish(&mut self) -> Result<(), Exit> {
        self.sum_up_calls();
        self.answer.end_message();
        self.answer.failure.take().map_or(Ok(()), Err)
    }

    fn ended(&mut self, call: &ToolTerminal) {
        let has_failed = call.error.is_some();
        let is_shown = if call.parent_id.is_some() {
            let count = self
                .nested_calls
                .entry((call.name.clone(), has_failed))
                .or_default();
            *count += 1;
            *count <= CALLS_SHOWN
        } else {
            self.sum_up_calls();
            has_failed
        };
        if is_shown {
            let error = call
                .error
                .as_ref()
                .map(|error| format!(": {}", brief(error)));
            self.line(outcome(&call.name, has_failed) + plain(error.unwrap_or_default()));
        }
    }

    fn sum_up_calls(&mut self) {
        for ((name, has_failed), count) in std::mem::take(&mut self.nested_calls) {
            if count > CALLS_SHOWN {
                self.line(
                    outcome(&name, has_failed) + plain(format_args!(", {count} times in all")),
                );
            }
        }
    }

    fn line(&mut self, line: Text) {
        self.answer.end_message();
        terminal::stderr_line(line);
    }
}

fn started(call: &ToolRequest) -> Text {
    let arguments: Value = serde_json::from_str(&call.arguments).unwrap_or_default();
    let input = arguments["code"].as_str().unwrap_or(&call.arguments);
    let lines: Vec<_> = input.lines().map(str::trim).collect();
    styled(
        DIM,
        format_args!("{} {}", brief(&call.name), brief(&lines.join(" "))),
    )
}

fn outcome(name: &str, has_failed: bool) -> Text {
    let word = if has_failed {
        styled(BAD, "  failed ")
    } else {
        styled(GOOD, "  ok ")
    };
    word + plain(brief(name))
}

fn brief(text: &str) -> String {
    summary(&redacted(text), WIDTH)
}
