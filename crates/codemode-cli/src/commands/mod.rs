//! One module for each command.

mod agent;
mod cells;
mod doctor;
mod explain;
mod login;
mod reload;
mod run;
mod serve;
mod sessions;
mod setup;
mod tools;
mod trace;

use clap::CommandFactory;
use tracing::level_filters::LevelFilter;

use crate::arguments::{Arguments, Command, Common};
use crate::exit::Exit;
use crate::host::{self, Front};
use crate::signals::Signal;
use crate::{logging, terminal};

pub(crate) async fn dispatch(Arguments { command, common }: Arguments) -> Result<(), Exit> {
    logging::start(match command {
        // It says in its own words what becomes of each server.
        Command::Setup(_) => LevelFilter::ERROR,
        _ => LevelFilter::WARN,
    });
    let signals = [Signal::Terminate, Signal::Hangup, Signal::Interrupt];
    match command {
        Command::Setup(arguments) => setup::run(&common, &arguments).await,
        Command::Run(arguments) => {
            let code = run::Code::read(&arguments)?;
            host::with(&common, Front::Terminal, &signals, async |host| {
                run::run(host, &code, arguments.json).await
            })
            .await
        }
        Command::Serve { http, library } => {
            let front = match http {
                Some(_) => Front::HttpClients,
                None if library => Front::Library,
                None => Front::StdioClient,
            };
            let signals = match front {
                Front::HttpClients if cfg!(unix) => &[Signal::Terminate, Signal::Interrupt][..],
                Front::Library => &[Signal::Terminate, Signal::Hangup],
                _ => &signals,
            };
            serve_until_signalled(&common, signals, front, http).await
        }
        Command::Agent(arguments) => {
            let prompt = agent::prompt::read(&arguments)?;
            // Ctrl-C is the turn's to handle.
            let signals = [Signal::Terminate, Signal::Hangup];
            host::with(&common, Front::Terminal, &signals, async |host| {
                agent::run(host, arguments, prompt).await
            })
            .await
        }
        Command::Sessions { command, json } => sessions::run(command, json),
        Command::Cells { command, json } => {
            cells::run(&host::config(&common)?, command, json).await
        }
        Command::Tools { command, json } => {
            host::with(&common, Front::Terminal, &signals, async |host| {
                tools::run(host, command, json).await
            })
            .await
        }
        Command::Doctor { json } => {
            host::with(&common, Front::Terminal, &signals, async |host| {
                doctor::check(host, json).await
            })
            .await
        }
        Command::Login { server, scope } => {
            login::login(&host::config(&common)?, &server, &scope).await
        }
        Command::Trace(arguments) => trace::run(&arguments),
        Command::Schema => print_schema(),
        Command::Completions { shell } => print_completions(shell),
    }
}

async fn serve_until_signalled(
    common: &Common,
    signals: &[Signal],
    front: Front,
    http: Option<String>,
) -> Result<(), Exit> {
    if common.config.is_none() && common.workspace.is_none() && front != Front::Library {
        let message = "there is nothing to serve; give --config FILE or --workspace DIR";
        return Err(anyhow::anyhow!(message).into());
    }
    terminal::stderr::detach().map_err(crate::runtime::no_threads)?;
    let outcome = host::with(common, front, signals, async |host| {
        serve::serve(host, front, http).await
    })
    .await;
    match outcome {
        // A signal is how a server is meant to be stopped.
        Err(Exit::Signal(_)) => Ok(()),
        outcome => outcome,
    }
}

fn print_schema() -> Result<(), Exit> {
    let schema = codemode::Config::schema();
    terminal::line(terminal::plain(format_args!("{schema:#}")))
}

fn print_completions(shell: clap_complete::Shell) -> Result<(), Exit> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Arguments::command(), "codemode", &mut script);
    terminal::write(terminal::plain(String::from_utf8_lossy(&script)))
}
