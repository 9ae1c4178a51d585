//! The `codemode` program.
#![forbid(unsafe_code)]

mod arguments;
mod commands;
mod config_lines;
mod exit;
mod host;
#[cfg(target_os = "linux")]
mod init;
mod logging;
#[cfg(feature = "semantic")]
mod meaning;
mod runtime;
mod signals;
mod sources;
#[cfg(feature = "otlp")]
mod spans;
mod store;
mod surface;
mod terminal;
mod trace;

use std::process::ExitCode;

use clap::Parser;

use crate::arguments::{Arguments, Command};
use crate::exit::Exit;

fn main() -> ExitCode {
    let code = match run(Arguments::parse()) {
        Ok(code) => code,
        Err(Exit::ClosedPipe) => ExitCode::SUCCESS,
        Err(Exit::Failed) => ExitCode::FAILURE,
        Err(Exit::Signal(signal)) => ExitCode::from(128 + signal as u8),
        Err(Exit::Usage(error)) => {
            terminal::error(&format!("{error:#}"));
            ExitCode::from(2)
        }
    };
    terminal::stderr::flush();
    code
}

fn run(arguments: Arguments) -> Result<ExitCode, Exit> {
    #[cfg(target_os = "linux")]
    if init::is_first_process() {
        use anyhow::Context;

        let supervised = runtime::single_threaded()?.block_on(init::supervise());
        return Ok(supervised.context("cannot start a second process")?);
    }
    codemode::tune_allocator();
    // One thread spares each nested call two hops between threads. Only many clients are worth
    // more.
    let runtime = match arguments.command {
        Command::Serve { http: Some(_), .. } => runtime::multi_threaded()?,
        _ => runtime::single_threaded()?,
    };
    let outcome = runtime.block_on(commands::dispatch(arguments));
    // This drops the tasks, and so kills what they started, but does not wait for a read from the
    // terminal.
    runtime.shutdown_timeout(std::time::Duration::from_millis(100));
    outcome.map(|()| ExitCode::SUCCESS)
}
