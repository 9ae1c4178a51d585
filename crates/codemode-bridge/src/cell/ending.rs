//! What a model is told of a cell that has ended.

use codemode_advice::{hints, journal, limits};
use codemode_namespaces::Json;
use codemode_vm::{Failure, Output};

use super::hints::CallHints;
use crate::guest::Findings;
use crate::journal::{Closed, OpenJournal};
use crate::quota::Quota;
use crate::result::{CallCount, CellResult, Outcome, Saved};
use crate::saved::Results;
use crate::tools::{View, Viewer};

const MAX_ERROR_BYTES: usize = 4096;

/// A cell's value, if it returned one, or its failure.
pub(super) type End = Result<Option<Json>, Failure>;

/// What is known of a cell at its end.
pub(super) struct Ending<'a> {
    pub view: &'a View,
    pub viewer: &'a Viewer,
    pub quota: &'a Quota,
    pub results: &'a Results,
    pub calls: Vec<CallCount>,
    pub call_hints: CallHints,
    pub findings: Findings,
    /// What has not been delivered yet.
    pub output: &'a [Output],
    pub has_written: bool,
    pub has_dropped_work: bool,
}

impl Ending<'_> {
    pub(super) async fn hint(&mut self, end: &End) -> Option<String> {
        let shows_picture = self
            .output
            .iter()
            .any(|item| matches!(item, Output::Image { .. }));
        let found = (self.findings.hint.take())
            .filter(|hint| !(shows_picture && hint == hints::BLOCKS_LEFT_OUT));
        let mut all = self.call_hints.about_inputs.clone();
        match end {
            Ok(value) => {
                all.extend(self.call_hints.on_completion());
                if self.findings.missed.is_some() && self.tells_of_type_error(value.as_ref()) {
                    all.extend(self.why_missed().await);
                }
                if self.has_dropped_work {
                    all.push(hints::WORK_DROPPED.into());
                }
                if value.is_none() && !self.has_written {
                    all.push(hints::NO_VALUE.into());
                } else {
                    all.extend(found);
                }
            }
            Err(failure) if is_thrown(failure) => {
                all.extend(found.or_else(|| self.call_hints.on_throw(&failure.message)));
            }
            Err(_) => all.extend(found),
        }
        let returned = match end {
            Ok(value) => value.as_ref().map(Json::as_str),
            Err(failure) => failure.oversized_value.as_ref().map(|value| value.get()),
        };
        if returned.is_some_and(holds_picture) {
            all.push(hints::PICTURE_RETURNED.into());
        }
        (!all.is_empty()).then(|| all.join("\n"))
    }

    pub(super) async fn outcome(mut self, end: End) -> Outcome {
        let failure = match end {
            Ok(value) => {
                return Outcome::Completed {
                    value: value.unwrap_or_default(),
                };
            }
            Err(failure) => failure,
        };
        let is_thrown = is_thrown(&failure);
        let mut error = failure.message;
        let mut saved = None;
        if let Some(value) = failure.oversized_value {
            let kept = self.save(value.into()).await;
            error += &limits::value_is_kept(&kept.id);
            saved = Some(kept);
        } else if is_thrown
            && error.starts_with("TypeError")
            && let Some(advice) = self.why_missed().await
        {
            error.truncate(error.floor_char_boundary(MAX_ERROR_BYTES - advice.len() - 1));
            error += &format!("\n{advice}");
        }
        Outcome::Failed {
            error,
            code: failure.code,
            calls: self.calls,
            saved,
            resume: None,
        }
    }

    async fn save(&self, value: Json) -> Saved {
        let results = self.results.clone();
        self.quota
            .compute_on(value.as_str().len(), move || results.save(value))
            .await
    }

    /// A misspelt name is `undefined`, so the engine can only say that something is not a function.
    /// This says what.
    async fn why_missed(&mut self) -> Option<String> {
        let missed = self.findings.missed.take()?;
        let toolset = self.view.toolset.clone();
        let latest = self.viewer.view().toolset;
        let explain = move || missed.explain(&toolset, &latest);
        Some(self.quota.compute(explain).await)
    }

    /// Whether the cell has caught such an error, and passes its message on.
    fn tells_of_type_error(&self, value: Option<&Json>) -> bool {
        let output = self.output.iter().filter_map(|item| match item {
            Output::Text { text } => Some(text.as_str()),
            Output::Json { value } => Some(value.get()),
            _ => None,
        });
        let mut texts = output.chain(value.map(Json::as_str));
        texts.any(|text| text.contains("not a function") || text.contains("cannot read property"))
    }
}

/// Puts the journal away, and tells a cell that has failed how to go on.
pub(super) fn close(journal: &mut OpenJournal, mut result: CellResult) -> CellResult {
    let Outcome::Failed { resume, .. } = &mut result.outcome else {
        journal.close(false);
        return result;
    };
    let advice = match journal.close(true) {
        Closed::Unneeded => return result,
        Closed::TooLarge => journal::TOO_LARGE.into(),
        Closed::Kept(id) => journal::resume_with(resume.insert(id)),
    };
    result.hint = Some(match result.hint {
        Some(hint) => format!("{hint}\n{advice}"),
        None => advice,
    });
    result
}

/// The guest writes JSON with no spaces, and inside a string these quotes would be escaped.
fn holds_picture(json: &str) -> bool {
    json.contains(r#""mimeType":"image/"#) && json.contains(r#""data":""#)
}

/// Whether the error is the guest's own.
fn is_thrown(failure: &Failure) -> bool {
    failure.code.is_none()
}
