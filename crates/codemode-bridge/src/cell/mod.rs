//! `exec` and `wait`, up to the hand-over to the task that drives a cell.

mod arguments;
mod calls;
mod driver;
mod ending;
mod environment;
mod flight;
mod guest;
mod hints;
mod making;
mod order;
mod pacing;
mod parking;
mod replay;
mod takeover;

use std::sync::Arc;

use codemode_advice as advice;
use codemode_config::{Language, Surface};
use codemode_namespaces::ToolCall;
use codemode_vm::{ErrorCode, Failure, Program, Syntax};

use arguments::{Arguments, invalid};
use driver::Launch;
pub(crate) use environment::Environment;
pub(crate) use parking::Parking;
use parking::{Unreached, Waiter};
use takeover::Takeover;

use crate::durable::Beginning;
use crate::invocation::Invocation;
use crate::journal::{Attempt, Journal, OpenJournal};
use crate::result::CellResult;
use crate::tools::{Toolset, View};
use crate::transcript::{Recording, Status};

pub(crate) async fn exec(
    environment: &Arc<Environment>,
    view: View,
    invocation: Invocation,
) -> CellResult {
    let mut recording = begin(environment, &invocation);
    let result = async {
        let (mut program, resume) = admit(environment, &view.toolset, &mut recording.call).await?;
        let earlier = match &resume {
            Some(id) => environment.journals.take(id),
            None => Ok(Journal::default()),
        };
        let earlier = earlier.map_err(|_| invalid(advice::journal::NOT_RESUMABLE))?;
        program.setup = crate::guest::setup(&view, &program.source);
        program.readings = Some(earlier.readings.clone());
        let keeper = environment.durable.as_ref().map(|durable| {
            let beginning = beginning(environment, &program, resume.clone(), &earlier);
            durable.begin(beginning, environment.history_to_store(&view))
        });
        recording.status = Status::Cancelled;
        let shelf = environment.journals.clone();
        let bytes = earlier.bytes();
        let open = move || OpenJournal::new(Attempt::after(earlier), resume, shelf);
        let (waiter, answer) = Waiter::new(&invocation, environment.history(), false);
        let mut caller = invocation.caller;
        caller.trace.clone_from(&recording.call.trace);
        let launch = Launch {
            journal: environment.path.quota.compute_on(bytes, open).await,
            view: view.clone(),
            caller,
            program,
            keeper,
            past: None,
        };
        let task = driver::drive(environment.clone(), launch, waiter);
        environment.path.executor.spawn(task);
        answer
            .await
            .map_err(|_| Failure::new(ErrorCode::InternalError, advice::limits::TASK_DROPPED))
    };
    finish(environment, &view, result.await, recording)
}

/// A cell takes along the saved results and the scripts that its code may use.
fn beginning(
    environment: &Environment,
    program: &Program,
    resume: Option<String>,
    journal: &Journal,
) -> Beginning {
    let code = &program.source;
    let scripts = (code.contains("scripts")).then(|| environment.answerer.scripts.saved());
    Beginning {
        code: code.clone(),
        syntax: program.syntax,
        setup: program.setup.clone(),
        restart_safe: program.suspend_on_calls,
        pending_calls: program.limits.pending_calls,
        resume,
        journal: journal.clone(),
        results: environment.results.named_in(code).collect(),
        scripts: scripts.unwrap_or_default(),
    }
}

pub(crate) async fn wait(
    environment: &Arc<Environment>,
    view: View,
    invocation: Invocation,
) -> CellResult {
    let mut recording = begin(environment, &invocation);
    let result = async {
        let arguments = Arguments::of(&invocation.arguments)?;
        let cell_id = arguments
            .text("runId")?
            .ok_or_else(|| invalid(advice::arguments::NO_RUN_ID))?;
        let terminates = arguments.flag("terminate")?;
        let (waiter, answer) = Waiter::new(&invocation, environment.history(), terminates);
        recording.status = Status::Cancelled;
        let unreached = match environment.parking.wake(cell_id, &environment.home, waiter) {
            Ok(history) => match answer.await {
                Ok(result) => {
                    environment.history().absorb(&history.mark());
                    return Ok(result);
                }
                Err(_) => Unreached::Gone,
            },
            Err(unreached) => unreached,
        };
        match &environment.durable {
            Some(durable) if unreached != Unreached::Awaited => {
                let takeover = Takeover {
                    environment,
                    durable,
                    invocation: &invocation,
                    trace: recording.call.trace.clone(),
                    cell_id,
                    terminates,
                };
                Box::pin(takeover.wait(unreached)).await
            }
            _ => Err(unreached.into()),
        }
    };
    finish(environment, &view, result.await, recording)
}

/// The program that an `exec` may run and the journal that it resumes, as the hooks have left them.
async fn admit(
    environment: &Environment,
    toolset: &Toolset,
    call: &mut ToolCall,
) -> Result<(Program, Option<String>), Failure> {
    let settings = &environment.settings;
    if toolset.surface != Some(Surface::CodeMode) {
        return Err(invalid(advice::arguments::CODE_MODE_IS_OFF));
    }
    let arguments = Arguments::of(&call.input)?;
    let read = |arguments: &Arguments| {
        let resume = arguments.text("resume")?.map(String::from);
        Ok::<_, Failure>((arguments.program(settings)?, resume))
    };
    let (program, resume) = read(&arguments)?;
    if !toolset.has_before_hooks() {
        return Ok((program, resume));
    }
    let language = match program.syntax {
        Syntax::TypeScript => Language::TypeScript,
        _ => Language::JavaScript,
    };
    // A hook that reads `code` must not be passed by way of `command`.
    call.input = arguments.with_code_alone(program.source);
    call.tool_kind = Some("code_mode_exec");
    call.tool_input_kind = Some(language.name());
    let verdict = environment.path.before_hooks(toolset, call).await;
    verdict.map_err(|error| invalid(error.to_string()))?;
    read(&Arguments::of(&call.input)?)
}

fn begin<'a>(environment: &'a Environment, invocation: &Invocation) -> Recording<'a> {
    let Invocation {
        name,
        arguments,
        caller,
        ..
    } = invocation;
    let mut call = environment
        .path
        .tool_call(caller.id.clone(), name, name, arguments.clone());
    call.trace.clone_from(&caller.trace);
    Recording::begin(&environment.path.transcripts, call, true)
}

fn finish(
    environment: &Environment,
    view: &View,
    result: Result<CellResult, Failure>,
    mut recording: Recording<'_>,
) -> CellResult {
    let result = result.unwrap_or_else(|failure| environment.refusal(view, failure));
    recording.status = result.status();
    recording.finish(|| Ok(result.to_output()));
    result
}
