//! `CODEMODE_LOG`.

use std::io::{self, Write};

use tracing::Level;
use tracing_subscriber::filter::{LevelFilter, Targets, filter_fn};
use tracing_subscriber::prelude::*;

use crate::terminal::{self, plain};

/// Our own targets, beside those that start with a crate's name.
const TARGETS: [&str; 7] = [
    "codemode",
    "code_mode",
    "server_stderr",
    "agents",
    "model_transport",
    "model_payload",
    "sse",
];

/// `usual` is the level if the variable gives none.
pub(crate) fn start(usual: LevelFilter) {
    let setting = std::env::var("CODEMODE_LOG").unwrap_or_default();
    let wanted = parse_targets(&setting);
    let default = wanted.default_level().unwrap_or(usual);
    let is_verbose = default > LevelFilter::WARN;
    // Our dependencies log whole messages and headers, with credentials that we may not know of.
    let is_safe = filter_fn(move |event| {
        let is_ours = TARGETS.iter().any(|ours| event.target().starts_with(ours));
        // An operator must learn that spans are being lost.
        let is_wanted = is_verbose || event.target() == "opentelemetry_sdk";
        is_ours || (is_wanted && *event.level() <= Level::WARN)
    });
    let lines = tracing_subscriber::fmt::layer()
        .with_writer(Record::default)
        .with_target(is_verbose);
    let lines = if setting.is_empty() {
        lines.without_time().boxed()
    } else {
        lines.boxed()
    };
    tracing_subscriber::registry()
        .with(lines)
        .with(wanted.with_default(default))
        .with(is_safe)
        .init();
}

fn parse_targets(setting: &str) -> Targets {
    if setting.is_empty() {
        return Targets::new();
    }
    setting.parse().unwrap_or_else(|error| {
        terminal::stderr_line(plain(format_args!(
            "warning: CODEMODE_LOG is ignored: {error}"
        )));
        Targets::new()
    })
}

/// Gathers one record, so that it is redacted whole and stays on one line.
#[derive(Default)]
struct Record(Vec<u8>);

impl Write for Record {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Drop for Record {
    fn drop(&mut self) {
        let record = terminal::redacted(String::from_utf8_lossy(&self.0).trim());
        terminal::stderr_line(plain(record.replace('\n', "\\n")));
    }
}
