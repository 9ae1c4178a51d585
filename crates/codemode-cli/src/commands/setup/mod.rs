//! `codemode setup`.

mod dialog;
mod report;
mod trial;
mod undo;

use anyhow::anyhow;
use codemode_setup::{Client, Machine, Move, Options, Plan};

use self::dialog::{Problems, is_agreed};
use crate::arguments::{Common, SetupArguments};
use crate::exit::Exit;
use crate::terminal::{self, plain};

pub(super) async fn run(common: &Common, arguments: &SetupArguments) -> Result<(), Exit> {
    if common.config.is_some() || common.workspace.is_some() {
        let message = "setup finds the files by itself; run it in the project, without --config or --workspace";
        return Err(anyhow!(message).into());
    }
    let machine = Machine::current()?;
    let mut problems = Problems::default();
    if arguments.undo {
        undo::run(&machine, arguments, &mut problems).await?;
    } else {
        set_up(&machine, arguments, &mut problems).await?;
    }
    Exit::fail_unless(!problems.has_any, Ok(()))
}

async fn set_up(
    machine: &Machine,
    arguments: &SetupArguments,
    problems: &mut Problems,
) -> Result<(), Exit> {
    if let Some(copy) = machine.outdated_program() {
        let news = format!(
            "Your clients start another version, which is kept at {}.",
            copy.display()
        );
        terminal::line(plain(news))?;
        if is_agreed(arguments, "Replace it with this one?").await? {
            machine.update_program()?;
        }
    }
    let options = Options {
        changes_tracked_files: arguments.project,
    };
    let mut plans = Vec::new();
    for client in arguments.clients() {
        let mut plan = codemode_setup::plan(machine, client, options, trial::reach).await;
        if arguments.ask_for_writes {
            plan.moves.iter_mut().for_each(Move::ask_for_writes);
        }
        report::plan(&plan)?;
        for problem in &plan.problems {
            problems.report(problem);
        }
        plans.push(plan);
    }
    if !problems.has_any && plans.iter().all(|plan| plan.moves.is_empty()) {
        return report::nothing_found(arguments.clients());
    }
    if plans.iter().all(|plan| with_servers(plan).next().is_none()) {
        return terminal::line(plain("There is nothing to move."));
    }
    if !agree_on_moves(arguments, &mut plans).await? {
        return Ok(());
    }

    let mut applied: Vec<(&Client, Vec<&Move>)> = Vec::new();
    let mut kept = Vec::new();
    for plan in &plans {
        let mut moves = Vec::new();
        for planned in with_servers(plan) {
            match planned.apply(machine) {
                Ok(set_aside) => {
                    moves.push(planned);
                    kept.extend(set_aside);
                }
                Err(problem) => problems.report(&problem),
            }
        }
        if !moves.is_empty() {
            applied.push((plan.client, moves));
        }
    }
    for (client, moves) in &applied {
        report::applied(client, moves)?;
        if terminal::is_interactive() {
            trial::start(machine, client, moves).await?;
        }
    }
    for config in kept {
        let config = config.display();
        let news = format!("The servers of a gateway that you had removed are kept in {config}.");
        terminal::line(plain(news))?;
    }
    if applied.is_empty() {
        return Ok(());
    }
    terminal::line(plain("`codemode setup --undo` puts the servers back."))
}

/// Offers the rule for writes too, where it could be of use.
async fn agree_on_moves(arguments: &SetupArguments, plans: &mut [Plan]) -> Result<bool, Exit> {
    const OFFER: &str =
        "The gateway can ask about each write, in place of the client's question about each cell.";
    if !plans
        .iter()
        .flat_map(with_servers)
        .any(Move::could_ask_for_writes)
    {
        return is_agreed(arguments, "Move them?").await;
    }
    if arguments.yes || arguments.dry_run || !terminal::is_interactive() {
        terminal::line(plain(format_args!(
            "{OFFER} For that, give --ask-for-writes."
        )))?;
        return is_agreed(arguments, "Move them?").await;
    }
    let question = format!("{OFFER} For that, answer w.\nMove them? [y/N] ");
    match terminal::choose(plain(question)).await.as_str() {
        "y" | "yes" => return Ok(true),
        "w" => {}
        _ => return terminal::line(plain("Nothing was changed.")).map(|()| false),
    }
    for Plan { client, moves, .. } in plans {
        for planned in moves
            .iter_mut()
            .filter(|planned| planned.could_ask_for_writes())
        {
            planned.ask_for_writes();
            report::approval(client, planned)?;
        }
    }
    Ok(true)
}

fn with_servers(plan: &Plan) -> impl Iterator<Item = &Move> {
    plan.moves
        .iter()
        .filter(|planned| !planned.servers().is_empty())
}
