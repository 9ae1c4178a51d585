//! Calls as a tree, with a time bar for each.

use std::collections::{HashMap, HashSet};

use codemode::Status;

use crate::exit::Exit;
use crate::terminal::{self, BAD, DIM, GOOD, Text, WARNING, plain, styled};
use crate::trace::Line;

const BAR_CHARS: usize = 32;
pub(super) const NAME_CHARS: usize = 44;

pub(super) fn draw(mut lines: Vec<Line>) -> Result<(), Exit> {
    lines.sort_by(|a, b| a.started_at.total_cmp(&b.started_at));
    // A nested call's name follows a branch of three characters.
    let widths = lines.iter().map(|line| line.tool.chars().count() + 3);
    let width = widths.max().unwrap_or(0).min(NAME_CHARS);
    for tree in trees(&lines) {
        tree.draw(width)?;
    }
    Ok(())
}

/// A call with its nested calls.
struct Tree<'a> {
    root: &'a Line,
    nested: Vec<&'a Line>,
}

/// A call whose parent is not in the trace is a root too.
fn trees(lines: &[Line]) -> Vec<Tree<'_>> {
    let top_level = lines.iter().filter(|line| line.parent.is_none());
    let top_level_ids: HashSet<_> = top_level.map(|line| &line.id).collect();
    let mut roots = Vec::new();
    let mut children: HashMap<_, Vec<_>> = HashMap::new();
    for line in lines {
        match &line.parent {
            Some(parent) if top_level_ids.contains(parent) => {
                children.entry(parent).or_default().push(line);
            }
            _ => roots.push(line),
        }
    }
    let mut trees = Vec::new();
    for root in roots {
        let nested = children.remove(&root.id).unwrap_or_default();
        trees.push(Tree { root, nested });
    }
    trees
}

impl Tree<'_> {
    fn draw(&self, width: usize) -> Result<(), Exit> {
        let span = self.span();
        draw_row("", self.root, span, width)?;
        for (index, line) in self.nested.iter().enumerate() {
            let is_last = index + 1 == self.nested.len();
            let branch = if is_last { "└─ " } else { "├─ " };
            draw_row(branch, line, span, width)?;
        }
        Ok(())
    }

    fn span(&self) -> Span {
        // A suspended cell's calls go on after its `exec` has answered.
        let mut end_ms = 0.0_f64;
        for line in self.nested.iter().chain([&self.root]) {
            end_ms = end_ms.max(line.started_at + line.duration_ms);
        }
        let start_ms = self.root.started_at;
        Span {
            start_ms,
            length_ms: (end_ms - start_ms).max(0.001),
        }
    }
}

/// The time that the whole width of a bar stands for.
#[derive(Clone, Copy)]
struct Span {
    start_ms: f64,
    length_ms: f64,
}

fn draw_row(branch: &str, line: &Line, span: Span, width: usize) -> Result<(), Exit> {
    let name = terminal::summary(&format!("{branch}{}", line.tool), NAME_CHARS);
    terminal::line(plain(format_args!("{name:width$} ")) + bar(line, span) + figures(line))
}

/// All that follows a call's name and bar.
pub(super) fn figures(line: &Line) -> Text {
    let time = plain(format_args!(
        " {:>9.1} ms  {:9} ",
        line.duration_ms,
        line.status_name()
    ));
    let sizes = format!("{} B in, {} B out", line.input_bytes, line.output_bytes);
    let caller = line
        .caller
        .as_ref()
        .map(|name| format!(", by {}", terminal::summary(name, NAME_CHARS)));
    time + styled(DIM, sizes + &caller.unwrap_or_default())
}

fn bar(line: &Line, span: Span) -> Text {
    let chars = |ms: f64| (ms / span.length_ms * BAR_CHARS as f64).round() as usize;
    let before = chars(line.started_at - span.start_ms).min(BAR_CHARS - 1);
    let filled = chars(line.duration_ms).clamp(1, BAR_CHARS - before);
    let after = BAR_CHARS - before - filled;
    let style = match line.status {
        Status::Completed => GOOD,
        Status::Failed => BAD,
        _ => WARNING,
    };
    styled(DIM, "·".repeat(before))
        + styled(style, "█".repeat(filled))
        + styled(DIM, "·".repeat(after))
}
