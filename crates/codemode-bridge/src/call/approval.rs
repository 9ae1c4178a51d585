//! Getting a yes for a call, with as few questions as the answers allow.

use std::collections::HashMap;
use std::sync::Arc;

use codemode_advice::calls as advice;
use codemode_namespaces::{ToolCall, ToolError};
use codemode_vm::Executor;
use futures_lite::FutureExt;
use parking_lot::Mutex;

use super::guard::Guard;
use super::ruling::Judge;
use crate::approver::{Approval, Approver, Grants, Reason};
use crate::history::History;
use crate::owner::{Hold, Pool};
use crate::tools::{Callable, Toolset};
use crate::transcript::Recording;

/// What the calls of one cell share.
#[derive(Default)]
pub(crate) struct CellApprovals {
    grants: Grants,
    /// For each tool that has been asked about, the line in which its calls wait.
    lines: Mutex<HashMap<String, Arc<Pool>>>,
    /// That of the run which has last waited for the cell. It need not be the one that started it.
    session: Mutex<Option<History>>,
}

impl CellApprovals {
    /// From now on, a yes for the session is this one's to give and to use.
    pub(crate) fn follow(&self, session: History) {
        *self.session.lock() = Some(session);
    }

    /// `None` if the question need not keep the next one waiting.
    async fn turn(&self, tool_id: &str, is_in_rounds: bool) -> Option<Hold> {
        let is_first = !self.lines.lock().contains_key(tool_id);
        let line = self
            .lines
            .lock()
            .entry(tool_id.into())
            .or_insert_with(|| Pool::new(1))
            .clone();
        Some(line.take(1).await).filter(|_| is_first || !is_in_rounds)
    }
}

/// One call on its way past the rules.
pub(super) struct Petition<'a> {
    pub executor: &'a Executor,
    pub judge: &'a Judge,
    pub toolset: &'a Toolset,
    pub callable: &'a Callable,
    pub approver: Option<&'a Approver>,
    pub is_in_rounds: bool,
    /// `None` for the model's own call.
    pub cell: Option<&'a CellApprovals>,
    /// The reasons for which this call has had its yes.
    pub approved: Vec<Reason>,
}

impl Petition<'_> {
    /// Policy is asked again after each wait, since a reload or another call may have changed what
    /// it says.
    pub(super) async fn permit(&mut self, recording: &mut Recording<'_>) -> Result<(), ToolError> {
        let call = &recording.call;
        let tool_id = &call.tool_id;
        let mut line_to_join = self
            .cell
            .filter(|_| self.approver.is_some_and(|it| it.may_widen));
        let mut _turn = None;
        loop {
            let mut needs = self.judge.needs(self.toolset, self.callable, call).await?;
            needs.retain(|need| {
                !self.approved.contains(&need.reason) && !self.is_covered(tool_id, &need.reason)
            });
            if needs.is_empty() {
                return Ok(());
            }
            if let Some(cell) = line_to_join.take() {
                _turn = cell.turn(tool_id, self.is_in_rounds).await;
                continue;
            }
            let mut question = call.clone();
            question.reasons = needs.iter().filter_map(|need| need.words.clone()).collect();
            let reasons: Vec<_> = needs.into_iter().map(|need| need.reason).collect();
            let Some(approver) = self.approver else {
                return Err(ToolError::new(advice::nobody_to_ask(
                    tool_id,
                    &question.reasons,
                )));
            };
            let answered = async { Some(ask(self.executor, approver, question.clone()).await) };
            let Some(answer) = answered.or(self.covered_meanwhile(tool_id, &reasons)).await else {
                continue;
            };
            recording.approval = Some(answer);
            match (answer, self.cell) {
                (Approval::No, _) => {
                    return Err(ToolError::new(advice::not_approved(
                        tool_id,
                        &question.reasons,
                    )));
                }
                (Approval::Session, _) => self.session().grants().add(tool_id, &reasons),
                (Approval::Cell, Some(cell)) => cell.grants.add(tool_id, &reasons),
                (Approval::Once | Approval::Cell, _) => {}
            }
            self.approved.extend(reasons);
        }
    }

    fn is_covered(&self, tool_id: &str, reason: &Reason) -> bool {
        self.cell
            .is_some_and(|cell| cell.grants.covers(tool_id, reason))
            || self.session().grants().covers(tool_id, reason)
    }

    fn session(&self) -> History {
        let followed = self.cell.and_then(|cell| cell.session.lock().clone());
        followed.unwrap_or_else(|| self.judge.history.clone())
    }

    /// Ends when another cell or call has had a yes for the session that answers this question too.
    async fn covered_meanwhile(&self, tool_id: &str, reasons: &[Reason]) -> Option<Approval> {
        loop {
            let added = self.session().grants().added.listen();
            if reasons
                .iter()
                .all(|reason| self.is_covered(tool_id, reason))
            {
                return None;
            }
            added.await;
        }
    }
}

/// A person may take as long as they like. A panic is a no.
pub(super) async fn ask(executor: &Executor, approver: &Approver, call: ToolCall) -> Approval {
    let ask = approver.ask.clone();
    let answer = Guard::new(executor, None)
        .run(async move { ask(call).await })
        .await;
    answer.unwrap_or(Approval::No)
}
