//! A yes that covers more than one call.

use std::sync::mpsc::{Receiver, channel};

use codemode::{Approval, RunOptions, ToolCall};
use codemode_fixtures::{PATIENCE, has};
use futures_channel::oneshot;
use serde_json::json;

use crate::lab::Lab;

type Question = (ToolCall, oneshot::Sender<Approval>);

/// Every write needs a yes, and so does `write` after `echo` or `hold`.
fn lab() -> (Lab, Receiver<Question>) {
    let rules = json!([
        { "tools": ["*"], "only": "writes", "then": "ask" },
        { "tools": ["write"], "after": ["echo", "hold"], "then": "ask" },
    ]);
    let mut lab = Lab::with(json!({ "rules": rules }), |builder| builder);
    let (asked, questions) = channel();
    let options = RunOptions::new().scoped_approver(move |call| {
        let (reply, answer) = oneshot::channel();
        asked.send((call, reply)).unwrap();
        async { answer.await.unwrap_or(Approval::No) }
    });
    lab.run = lab.codemode.run(options).unwrap();
    (lab, questions)
}

/// Runs a cell that must ask exactly so often, and gives its questions.
#[track_caller]
fn answering(
    lab: &Lab,
    questions: &Receiver<Question>,
    code: &str,
    answers: &[Approval],
) -> Vec<ToolCall> {
    let asked = std::thread::scope(|scope| {
        scope.spawn(|| lab.value(code));
        let answer = |&answer: &Approval| {
            let (call, reply) = questions.recv_timeout(PATIENCE).unwrap();
            reply.send(answer).unwrap();
            call
        };
        answers.iter().map(answer).collect()
    });
    assert!(questions.try_recv().is_err());
    asked
}

const THIRTY: &str =
    "await Promise.allSettled(Array.from({ length: 30 }, (_, n) => tools.write({ n })));";

#[test]
fn a_yes_for_the_cell_covers_the_waiting_and_the_later_calls_of_one_tool() {
    let (lab, questions) = lab();
    let code = format!("{THIRTY} await tools.write(); await tools.secret()");
    for round in 1..=2 {
        let answers = [Approval::Once, Approval::No, Approval::Cell, Approval::Once];
        let asked = answering(&lab, &questions, &code, &answers);
        assert_eq!(asked[3].tool_name, "secret");
        assert_eq!(lab.ran().len(), round * 31);
    }
}

#[test]
fn a_yes_for_the_session_does_not_cover_a_later_reason() {
    let (lab, questions) = lab();
    answering(&lab, &questions, THIRTY, &[Approval::Session]);
    answering(&lab, &questions, THIRTY, &[]);
    let asked = answering(
        &lab,
        &questions,
        "await tools.echo(); await tools.write()",
        &[Approval::Session],
    );
    assert_eq!(
        asked[0].reasons,
        ["The rule tools.rules[1] applies, since openclaw:lab:echo has been called."]
    );
    answering(
        &lab,
        &questions,
        "await tools.echo(); await tools.write()",
        &[],
    );

    let waiting = lab.exec("const held = tools.hold(); await yield_control(); await held");
    lab.held().release(json!(null));
    lab.settle(waiting);
    has!(
        answering(&lab, &questions, "await tools.write()", &[Approval::Once])[0].reasons[0],
        "lab:hold"
    );
}

#[test]
fn a_yes_for_the_session_answers_another_cells_open_question() {
    let (lab, questions) = lab();
    let waiting = lab.exec("const written = tools.write(); await yield_control(); await written");
    let _unanswered = questions.recv_timeout(PATIENCE).unwrap();
    answering(
        &lab,
        &questions,
        "await tools.write()",
        &[Approval::Session],
    );
    assert_eq!(lab.settle(waiting)["status"], "completed");
    assert_eq!(lab.ran().len(), 2);
}
