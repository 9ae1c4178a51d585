//! One call's talk with its client: progress, logs, and questions in whichever way the revision
//! has.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use codemode::{Answer, Approval, BoxFuture, Invocation, Progress, ToolCall, printable};
use rmcp::RoleServer;
use rmcp::model::{ErrorData, InputRequest, InputRequiredResult, InputResponses};
use rmcp::service::RequestContext;
use serde_json::{Value, json};
use tokio::sync::oneshot;
use tokio_util::sync::CancellationToken;

use super::peer;
use crate::relay::{ELICIT, Inbox, LogLevel, Notice, Party, Question, Reply};

/// A person must be able to read all that they approve, so a call with a longer input is refused.
const MAX_APPROVED_BYTES: usize = 256 << 10;
/// Questions that come up within this of each other are asked together, since clients allow few
/// rounds.
const QUESTION_GAP: Duration = Duration::from_millis(2);

/// Leads all that an invocation has to say or ask to a party. One that cannot show a form approves
/// nothing.
pub(super) fn connect(invocation: Invocation, party: Party) -> Invocation {
    let party = Arc::new(party);
    let told = party.clone();
    let invocation = invocation
        .attach(party.clone())
        .on_progress(move |update| told.tell(Notice::Progress(update)));
    if !party.can_fill_forms() {
        return invocation;
    }
    invocation.scoped_approver(move |call| approval(call, party.clone()))
}

/// Anything but `accept` is a no, and so is no answer.
async fn approval(call: ToolCall, party: Arc<Party>) -> Approval {
    if call.input.as_str().len() > MAX_APPROVED_BYTES {
        return Approval::No;
    }
    let ask = format!("Allow {} to run with this input?", call.tool_id);
    let first_line = [&[ask], call.reasons.as_slice()].concat().join(" ");
    let message = format!(
        "{}\n{}",
        printable(&first_line),
        printable(call.input.as_str())
    );
    // Some clients accept a form with no field by themselves, and a person would never see it.
    let allow = json!({
        "type": "string",
        "title": "Allow",
        "description": "This call, or this tool with any input for the rest of the cell or the session.",
        "enum": ["once", "cell", "session"],
        "default": "once",
    });
    let form = json!({ "type": "object", "properties": { "allow": allow } });
    let params = json!({ "mode": "form", "message": message, "requestedSchema": form });
    let question = Question {
        method: ELICIT.into(),
        params,
        server: String::new(),
    };
    let answer = party.ask(question).await.unwrap_or_default();
    match answer["content"]["allow"].as_str() {
        _ if answer["action"] != "accept" => Approval::No,
        Some("cell") => Approval::Cell,
        Some("session") => Approval::Session,
        _ => Approval::Once,
    }
}

pub(super) struct Exchange {
    answer: BoxFuture<'static, Answer>,
    pub inbox: Option<Inbox>,
    /// The id and the inbox of the suspended cell that this waits for. They outlive a `wait` that
    /// is refused.
    pub waited: Option<(String, Inbox)>,
    asked: BTreeMap<String, oneshot::Sender<Reply>>,
    resumed: CancellationToken,
}

pub(super) enum Step {
    Answered(Answer),
    /// The client has to come back with answers, in a request of its own.
    Asks(InputRequiredResult),
}

impl Exchange {
    pub(super) fn new(
        inbox: Inbox,
        waited: Option<(String, Inbox)>,
        answer: impl Future<Output = Answer> + Send + 'static,
    ) -> Self {
        Self {
            answer: Box::pin(answer),
            inbox: Some(inbox),
            waited,
            asked: BTreeMap::new(),
            resumed: CancellationToken::new(),
        }
    }

    /// Ends at the next [`take_answers`](Self::take_answers).
    pub(super) fn resumed(&self) -> impl Future<Output = ()> + use<> {
        self.resumed.clone().cancelled_owned()
    }

    pub(super) fn take_answers(&mut self, mut answers: InputResponses) {
        std::mem::take(&mut self.resumed).cancel();
        for (key, reply) in std::mem::take(&mut self.asked) {
            if let Some(answer) = answers.remove(&key) {
                let _ = reply.send(Ok(answer));
            }
        }
    }

    /// Passes on the logs from `log_level` on.
    pub(super) async fn advance(
        &mut self,
        context: &RequestContext<RoleServer>,
        log_level: Option<LogLevel>,
    ) -> Step {
        let mut questions = BTreeMap::new();
        let mut reported = None;
        loop {
            let notice = tokio::select! {
                biased;
                Some(notice) = async { self.waited.as_mut()?.1.recv().await } => notice,
                Some(notice) = async { self.inbox.as_mut()?.recv().await } => notice,
                () = tokio::time::sleep(QUESTION_GAP), if !questions.is_empty() => {
                    return Step::Asks(InputRequiredResult::from_input_requests(questions));
                }
                answer = &mut self.answer, if questions.is_empty() => return Step::Answered(answer),
            };
            // Most calls have no notice, and the boxes keep the future of each small.
            match notice {
                Notice::Progress(progress) => {
                    Box::pin(report(context, progress, &mut reported)).await
                }
                Notice::Log { params, .. } if peer::is_wanted(&params, log_level) => {
                    Box::pin(peer::notify(
                        &context.peer,
                        "message",
                        params,
                        Some(&context.id),
                    ))
                    .await;
                }
                Notice::Log { .. } => {}
                Notice::Question(_, reply) if reply.is_closed() => {}
                Notice::Question(question, reply) if peer::is_stateless(context) => {
                    self.add(&mut questions, question, reply)
                }
                Notice::Question(question, reply) => {
                    Box::pin(peer::ask(&context.peer, question, reply)).await
                }
            }
        }
    }

    /// Adds a question to those of the next round.
    fn add(
        &mut self,
        questions: &mut BTreeMap<String, InputRequest>,
        question: Question,
        reply: oneshot::Sender<Reply>,
    ) {
        let kind = if question.server.is_empty() {
            "approval"
        } else {
            "question"
        };
        let key = format!("{kind}{}", questions.len() + 1);
        match serde_json::from_value(
            json!({ "method": question.method, "params": question.params }),
        ) {
            Ok(request) => {
                questions.insert(key.clone(), request);
                self.asked.insert(key, reply);
            }
            Err(cause) => {
                let _ = reply.send(Err(ErrorData::invalid_params(cause.to_string(), None)));
            }
        }
    }
}

/// Progress must grow, but a cell's calls each count from their own start.
async fn report(
    context: &RequestContext<RoleServer>,
    progress: Progress,
    reported: &mut Option<f64>,
) {
    let Some(token) = context.meta.get_progress_token() else {
        return;
    };
    let (done, total) = match *reported {
        Some(last) if progress.done <= last => (last + 1.0, None),
        _ => (progress.done, progress.total),
    };
    *reported = Some(done);
    let params: Value = json!({
        "progressToken": token,
        "progress": done,
        "total": total,
        "message": progress.message,
    });
    peer::notify(&context.peer, "progress", params, Some(&context.id)).await;
}
