//! Which of a trace's calls are shown.

use std::ops::Range;
use std::time::UNIX_EPOCH;

use anyhow::{Context, Result, anyhow};
use codemode::catalog::Globs;
use jiff::civil::Date;
use jiff::tz::TimeZone;
use jiff::{Span, SpanRelativeTo, Timestamp};

use crate::arguments::TraceArguments;
use crate::trace::Line;

pub(super) struct Filter<'a> {
    arguments: &'a TraceArguments,
    tools: Globs,
    /// In milliseconds since 1970.
    time: Range<f64>,
}

impl<'a> Filter<'a> {
    pub(super) fn new(arguments: &'a TraceArguments) -> Result<Self> {
        let bound = |given: &Option<String>, open| given.as_deref().map_or(Ok(open), moment);
        Ok(Self {
            arguments,
            tools: Globs::new(&arguments.tool)
                .map_err(|_| anyhow!("--tool is no glob; write one such as 'mcp:github:*'"))?,
            time: bound(&arguments.since, f64::MIN)?..bound(&arguments.until, f64::MAX)?,
        })
    }

    pub(super) fn keeps(&self, line: &Line) -> bool {
        let TraceArguments {
            caller,
            tool,
            status,
            ..
        } = self.arguments;
        (caller.is_empty()
            || line
                .caller
                .as_ref()
                .is_some_and(|name| caller.contains(name)))
            && (tool.is_empty() || self.tools.matches_id(&line.tool))
            && (status.is_empty() || status.contains(&line.status_name()))
            && self.time.contains(&line.started_at)
    }
}

fn moment(text: &str) -> Result<f64> {
    if let Ok(span) = text.parse::<Span>() {
        let ago = span.to_duration(SpanRelativeTo::days_are_24_hours())?.abs();
        return Ok((UNIX_EPOCH.elapsed()?.as_secs_f64() - ago.as_secs_f64()) * 1000.0);
    }
    let time = match text.parse::<Date>() {
        Ok(day) if day.to_string() == text => day.to_zoned_datetime(TimeZone::UTC)?.timestamp(),
        _ => text.parse::<Timestamp>().ok().with_context(|| {
            format!(
                "{text:?} is no time; write one such as 90m, 2d, 2026-01-31 or 2026-01-31T09:00Z"
            )
        })?,
    };
    Ok(time.as_millisecond() as f64)
}
