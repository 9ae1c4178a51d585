//! Starts servers, to see whether they work.

use codemode::{Config, SourceState};
use codemode_setup::{Client, Machine, Move};

use super::report::row;
use crate::exit::Exit;
use crate::host::Host;
use crate::signals::Signal;
use crate::surface::Surface;
use crate::terminal::{BAD, DIM, GOOD, styled};

/// The servers of a config that answer.
pub(super) async fn reach(config: Config) -> Vec<String> {
    let Ok(host) = Host::for_trial(config) else {
        return Vec::new();
    };
    host.wait_for_sources().await;
    let sources = host.codemode.sources().into_iter();
    let answering = sources.filter(|(_, state)| matches!(state, SourceState::Up(_)));
    let names = answering.map(|(name, _)| name).collect();
    host.stop().await;
    names
}

/// Shows what each of a client's gateways gives its model.
pub(super) async fn start(machine: &Machine, client: &Client, moves: &[&Move]) -> Result<(), Exit> {
    for moved in moves {
        if !moved.may_start() {
            let reason = format!(
                "{} was not started, since only {} knows whether you have approved it",
                moved.gateway, client.title
            );
            row(styled(DIM, "skip"), reason)?;
            continue;
        }
        let host = Host::for_trial(moved.trial_config(machine)?)?;
        let outcome = tokio::select! {
            () = host.wait_for_sources() => show(&host, moved),
            _ = tokio::signal::ctrl_c() => Err(Exit::Signal(Signal::Interrupt)),
        };
        host.stop().await;
        outcome?;
    }
    Ok(())
}

fn show(host: &Host, moved: &Move) -> Result<(), Exit> {
    let Surface {
        bytes,
        catalog_size,
        direct_bytes,
        ..
    } = Surface::of(&host.run()?);
    let saving = match direct_bytes.checked_sub(bytes) {
        Some(saved) => format!("{}% less", saved * 100 / direct_bytes),
        None => "no less, with so few tools".into(),
    };
    let summary = format!(
        "{} has {catalog_size} tools. The model reads {bytes} bytes in place of {direct_bytes}: {saving}.",
        moved.gateway
    );
    if catalog_size > 0 {
        row(styled(GOOD, "ok  "), summary)?;
    } else {
        row(
            styled(BAD, "FAIL"),
            format_args!("{} has no tools.", moved.gateway),
        )?;
    }

    let secrets = host.codemode.config().secrets();
    for (name, state) in host.codemode.sources() {
        let problem = match state {
            SourceState::Up(_) => continue,
            SourceState::Down(down) => down.message.clone(),
            _ => "it has not answered in 30 s".into(),
        };
        let advice = format!(
            "`codemode doctor --config {}` tries again",
            moved.config.display()
        );
        row(
            styled(BAD, "FAIL"),
            format_args!(
                "{name}: {}. {advice}",
                secrets.redact(&problem).trim_end_matches('.')
            ),
        )?;
    }
    Ok(())
}
