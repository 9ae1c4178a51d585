//! `codemode cells`.

use anyhow::anyhow;
use codemode::store::{CellStore, Listed};
use codemode::{CallState, Config, StoredCell};
use serde::Serialize;

use crate::arguments::CellsCommand;
use crate::exit::Exit;
use crate::store;
use crate::terminal::{self, BAD, BOLD, DIM, plain, styled, summary};

const CODE_WIDTH: usize = 60;
const INPUT_WIDTH: usize = 200;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Overview {
    id: String,
    state: &'static str,
    expires_in_seconds: u64,
    in_doubt: usize,
    /// The start of its code, or why it cannot be read.
    about: String,
}

#[derive(Serialize)]
struct Shown {
    #[serde(flatten)]
    overview: Overview,
    #[serde(flatten)]
    cell: StoredCell,
}

pub(super) async fn run(config: &Config, command: CellsCommand, as_json: bool) -> Result<(), Exit> {
    let store = store::of(config)?;
    match command {
        CellsCommand::List => list(&*store, as_json).await,
        CellsCommand::Show { id } => show(&*store, &id, as_json).await,
        CellsCommand::Cancel { id } => match store.remove(id.clone(), None).await? {
            true => Ok(()),
            false => Err(no_such_cell(&id)),
        },
    }
}

async fn list(store: &dyn CellStore, as_json: bool) -> Result<(), Exit> {
    let mut overviews = Vec::new();
    for listed in store.list().await? {
        let journal = store.read(listed.id.clone()).await?;
        if journal.is_empty() {
            continue;
        }
        overviews.push(match StoredCell::read(&journal) {
            Ok(cell) => Shown::new(listed, cell).overview,
            Err(error) => Overview::new(listed, "unreadable", error.to_string()),
        });
    }
    if as_json {
        return terminal::json(&overviews);
    }
    if overviews.is_empty() {
        terminal::stderr_line(plain(
            "no cells; give the gateway's --config if that names a store",
        ));
    }
    overviews.iter().try_for_each(Overview::print)
}

async fn show(store: &dyn CellStore, id: &str, as_json: bool) -> Result<(), Exit> {
    let listed = store.list().await?.into_iter().find(|cell| cell.id == id);
    let listed = listed.ok_or_else(|| no_such_cell(id))?;
    let shown = Shown::new(listed, StoredCell::read(&store.read(id.into()).await?)?);
    if as_json {
        return terminal::json(&shown);
    }
    shown.overview.print()?;
    terminal::line(plain(format_args!("\n{}\n", shown.cell.code.trim_end())))?;
    for call in &shown.cell.calls {
        let state = match call.state {
            CallState::Succeeded => styled(DIM, "succeeded"),
            CallState::Failed => styled(DIM, "failed   "),
            CallState::Sent => styled(BOLD, "sent     "),
            CallState::InDoubt => styled(BAD, "in doubt "),
            _ => styled(BOLD, "pending  "),
        };
        let input = summary(call.input.as_str(), INPUT_WIDTH);
        terminal::line(state + plain(format_args!("  {} {input}", call.tool)))?;
    }
    Ok(())
}

impl Shown {
    fn new(listed: Listed, mut cell: StoredCell) -> Self {
        for call in &mut cell.calls {
            if call.state == CallState::Sent && !listed.is_leased {
                call.state = CallState::InDoubt;
            }
        }
        let state = match (listed.is_leased, cell.has_waited) {
            (true, _) => "running",
            (false, true) => "waiting",
            (false, false) => "orphaned",
        };
        let mut overview = Overview::new(listed, state, summary(&cell.code, CODE_WIDTH));
        let in_doubt = cell
            .calls
            .iter()
            .filter(|it| it.state == CallState::InDoubt);
        overview.in_doubt = in_doubt.count();
        Self { overview, cell }
    }
}

impl Overview {
    fn new(listed: Listed, state: &'static str, about: String) -> Self {
        Self {
            id: listed.id,
            state,
            expires_in_seconds: listed.expires_in.as_secs(),
            in_doubt: 0,
            about,
        }
    }

    fn print(&self) -> Result<(), Exit> {
        let mut line = plain(format_args!("{}  {}", self.id, self.state));
        if self.in_doubt > 0 {
            line = line + styled(BAD, format_args!(", {} in doubt", self.in_doubt));
        }
        let minutes = self.expires_in_seconds.div_ceil(60);
        terminal::line(line + styled(DIM, format_args!("  {minutes} min left  {}", self.about)))
    }
}

fn no_such_cell(id: &str) -> Exit {
    anyhow!("there is no cell {id}; see `codemode cells list`, with the gateway's --config").into()
}
