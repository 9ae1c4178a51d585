//! `codemode trace`.

mod filter;
mod reader;
mod summary;
mod tree;

use std::time::Duration;

use anyhow::Context;

use self::filter::Filter;
use self::reader::Reader;
use self::tree::NAME_CHARS;
use crate::arguments::TraceArguments;
use crate::exit::Exit;
use crate::terminal::{self, DIM, plain, styled};
use crate::trace::Line;

const POLL_GAP: Duration = Duration::from_millis(200);

pub(super) fn run(arguments: &TraceArguments) -> Result<(), Exit> {
    let filter = Filter::new(arguments)?;
    let unreadable = || format!("cannot read the trace {}", arguments.file.display());
    let mut reader = Reader::open(&arguments.file).with_context(unreadable)?;
    let mut lines = Vec::new();
    loop {
        while let Some(line) = reader.next_line().with_context(unreadable)? {
            match filter.keeps(&line) {
                true if arguments.follow => print_row(&line)?,
                true => lines.push(line),
                false => {}
            }
        }
        if !arguments.follow {
            break;
        }
        std::thread::sleep(POLL_GAP);
        reader.rewind_if_cut().with_context(unreadable)?;
    }
    lines.extend(
        reader
            .finish()
            .with_context(unreadable)?
            .filter(|line| filter.keeps(line)),
    );
    if !arguments.summary {
        return tree::draw(lines);
    }
    summary::print_table(&lines)?;
    // These two part a cell from its calls.
    if arguments.tool.is_empty() && arguments.status.is_empty() {
        summary::print_saving(&lines)?;
    }
    Ok(())
}

fn print_row(line: &Line) -> Result<(), Exit> {
    let started =
        jiff::Timestamp::from_second((line.started_at / 1000.0) as i64).unwrap_or_default();
    let name = terminal::summary(&line.tool, NAME_CHARS);
    terminal::line(
        styled(DIM, started) + plain(format_args!(" {name:NAME_CHARS$}")) + tree::figures(line),
    )
}
