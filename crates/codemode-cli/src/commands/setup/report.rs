//! What setup says that it will do, and has done.

use std::fmt::Display;

use codemode_setup::{Client, ExecApproval, Move, Plan, Scope};

use crate::exit::Exit;
use crate::terminal::{self, BOLD, DIM, GOOD, Text, WARNING, plain, styled};

pub(super) fn plan(plan: &Plan) -> Result<(), Exit> {
    for planned in &plan.moves {
        let scope = match planned.scope() {
            Scope::Home => "in every project",
            Scope::Project => "in this project",
            Scope::Local => "in this project, for you",
        };
        let place = format!(", {scope}: {}", planned.file().display());
        terminal::line(styled(BOLD, plan.client.title) + plain(place))?;
        if !planned.behind.is_empty() {
            row(styled(DIM, "moved"), planned.behind.join(", "))?;
        }
        if !planned.unguarded.is_empty() {
            let warning = format!(
                "{}: {} has rules for it that do not hold behind the gateway. Add them to {}, or \
                 undo setup and run it here again.",
                planned.unguarded.join(", "),
                plan.client.title,
                planned.config.display()
            );
            row(styled(WARNING, " warn"), warning)?;
        }
        if !planned.servers().is_empty() {
            movers(plan.client, planned)?;
        }
        for group in planned.stays.chunk_by(|(_, one), (_, other)| one == other) {
            let names: Vec<&str> = group.iter().map(|(name, _)| name.as_str()).collect();
            let (_, reason) = &group[0];
            row(
                styled(WARNING, "stays"),
                format_args!("{}: {reason}", names.join(", ")),
            )?;
        }
        terminal::line(plain(""))?;
    }
    Ok(())
}

fn movers(client: &Client, planned: &Move) -> Result<(), Exit> {
    let servers = planned.servers().join(", ");
    row(styled(GOOD, "moves"), &servers)?;
    let config = planned.config.display();
    row(
        styled(DIM, "   to"),
        format_args!("{config}, behind the entry {}", planned.gateway),
    )?;
    for (label, globs) in [(" deny", planned.denied()), ("  ask", planned.gated())] {
        if !globs.is_empty() {
            row(styled(DIM, label), globs.join(", "))?;
        }
    }
    approval(client, planned)
}

pub(super) fn approval(client: &Client, planned: &Move) -> Result<(), Exit> {
    let servers = planned.servers().join(", ");
    let title = client.title;
    let writes =
        format!("The gateway asks about each call to {servers} that is not marked read-only.");
    let approval = match planned.exec_approval() {
        ExecApproval::Asked => format!(
            "{title} will ask before each cell. Allowing `exec` for good would allow every tool of \
             {servers} that the config does not deny or gate."
        ),
        ExecApproval::ReplacedByRule => format!("{title} will run cells without asking. {writes}"),
        ExecApproval::MayBeReplacedByRule => {
            format!("{writes} So you may allow `exec` for good in {title}.")
        }
        ExecApproval::AlreadyAllowed | ExecApproval::GivenAhead => format!(
            "{title} will run cells without asking. The gateway asks about each call that {title} \
             would have asked about."
        ),
    };
    row(styled(DIM, " note"), approval)
}

pub(super) fn row(label: Text, text: impl Display) -> Result<(), Exit> {
    terminal::line(plain("  ") + label + plain(format_args!("  {text}")))
}

pub(super) fn nothing_found<'a>(clients: impl Iterator<Item = &'a Client>) -> Result<(), Exit> {
    let titles: Vec<&str> = clients.map(|client| client.title).collect();
    terminal::line(plain(format_args!(
        "No servers were found, in the home folder or this project, for {}. For another project's, \
         run setup there.",
        titles.join(", ")
    )))
}

pub(super) fn applied(client: &Client, moves: &[&Move]) -> Result<(), Exit> {
    let servers: Vec<&str> = moves.iter().flat_map(|moved| moved.servers()).collect();
    let title = client.title;
    let news = format!(
        ": moved {}. Restart {title} to use the gateway.",
        servers.join(", ")
    );
    terminal::line(styled(BOLD, title) + plain(news))
}
