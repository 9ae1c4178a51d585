//! A row for each tool.

use std::collections::{BTreeMap, HashSet};

use codemode::Status;

use super::tree::NAME_CHARS;
use crate::exit::Exit;
use crate::terminal::{self, BOLD, plain, styled};
use crate::trace::Line;

pub(super) fn print_table(lines: &[Line]) -> Result<(), Exit> {
    let mut by_tool = BTreeMap::<String, Vec<&Line>>::new();
    for line in lines {
        by_tool
            .entry(terminal::summary(&line.tool, usize::MAX))
            .or_default()
            .push(line);
    }
    let width = by_tool
        .keys()
        .map(|tool| tool.chars().count())
        .max()
        .unwrap_or(0)
        .clamp(4, NAME_CHARS);
    let row = |tool: &str, figures: [String; 6]| {
        format!("{tool:width$}") + &figures.map(|figure| format!(" {figure:>10}")).concat()
    };
    let head = [
        "calls",
        "errors",
        "p50 ms",
        "p95 ms",
        "B in cells",
        "B to model",
    ];
    terminal::line(styled(BOLD, row("tool", head.map(String::from))))?;
    for (tool, mut calls) in by_tool {
        calls.sort_by(|a, b| a.duration_ms.total_cmp(&b.duration_ms));
        let latency = |percent: usize| {
            format!(
                "{:.1}",
                calls[(calls.len() * percent).div_ceil(100) - 1].duration_ms
            )
        };
        let errors = calls
            .iter()
            .filter(|call| !matches!(call.status, Status::Completed | Status::Waiting));
        let figures = [
            calls.len().to_string(),
            errors.count().to_string(),
            latency(50),
            latency(95),
            bytes(&calls, |call| call.parent.is_some()).to_string(),
            bytes(&calls, |call| call.parent.is_none()).to_string(),
        ];
        terminal::line(plain(row(&tool, figures)))?;
    }
    Ok(())
}

pub(super) fn print_saving(lines: &[Line]) -> Result<(), Exit> {
    let is_cell = |call: &Line| matches!(call.tool.as_str(), "exec" | "wait");
    let cells = lines.iter().filter(|call| is_cell(call));
    let cells: HashSet<_> = cells.map(|cell| &cell.id).collect();
    let all: Vec<_> = lines.iter().collect();
    // What `tool_call` reads goes to the model whole.
    let read = bytes(&all, |call| {
        call.parent.as_ref().is_some_and(|id| cells.contains(id))
    });
    let answered = bytes(&all, is_cell);
    terminal::line(plain(format_args!(
        "\nCells read {read} B and answered with {answered} B, so {} B were kept out of the model's context.",
        read.saturating_sub(answered)
    )))
}

fn bytes(calls: &[&Line], counts: impl Fn(&Line) -> bool) -> usize {
    let counted = calls.iter().filter(|call| counts(call));
    counted
        .map(|call| call.output_bytes)
        .fold(0, usize::saturating_add)
}
