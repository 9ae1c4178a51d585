//! Gives each program a worker.

use std::future::poll_fn;
use std::io;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use codemode_advice::arguments::CODE_TOO_LARGE;
use codemode_executor::Executor;
use codemode_jail::Jail;
use codemode_protocol::frames::{self, Reported, ToWorker};
use codemode_protocol::{Boundary, ErrorCode, Failure, failures};
use futures_lite::FutureExt;

use crate::cell::Cell;
use crate::link::Link;
use crate::program::{Limits, MAX_SOURCE_BYTES, Program};

/// How long a fresh worker may take to read its program.
const DELIVERY_TIMEOUT: Duration = Duration::from_secs(10);

/// Starts cells, each in a fresh worker that serves no other.
///
/// Its processes end when it and all of its cells are dropped, or when the host dies.
///
/// ```
/// use codemode_vm::{ErrorCode, Event, Executor, Program, Sandbox};
///
/// let sandbox = Sandbox::builder().build();
/// let mut program = Program::new("for (;;);");
/// program.limits.timeout = std::time::Duration::from_millis(50);
/// let mut cell = Executor::block_on(sandbox.start(program))?;
///
/// let Event::Ended(Err(failure)) = Executor::block_on(cell.next()) else { panic!() };
/// assert_eq!(failure.code, Some(ErrorCode::Timeout));
/// # Ok::<(), codemode_vm::Failure>(())
/// ```
#[derive(Debug)]
pub struct Sandbox {
    boundary: Box<dyn Boundary>,
    executor: Executor,
}

impl Sandbox {
    /// A sandbox with the standard globals alone, on plain threads.
    pub fn builder() -> SandboxBuilder {
        SandboxBuilder::default()
    }

    /// Gets workers ready for cells with these limits, without waiting for them. This only saves
    /// time; [`start`](Self::start) reports what goes wrong.
    pub fn warm(&self, limits: &Limits) {
        self.boundary.warm(limits.memory_bytes);
    }

    /// Hands a program to a worker. Errors in its code come later, as the cell's end.
    ///
    /// # Errors
    /// [`ErrorCode::InvalidInput`] if the code is over [`MAX_SOURCE_BYTES`], and
    /// [`ErrorCode::RuntimeUnavailable`] if there is no worker. Nothing has run in either case.
    pub async fn start(&self, program: Program) -> Result<Cell, Failure> {
        if program.source.len() > MAX_SOURCE_BYTES {
            return Err(Failure::new(ErrorCode::InvalidInput, CODE_TOO_LARGE));
        }
        let mut delivered = self.deliver(&program).await;
        // A spare worker may have died as it waited. It has not read the code, so another may.
        if delivered
            .as_ref()
            .is_err_and(|error| error.kind() != io::ErrorKind::TimedOut)
        {
            delivered = self.deliver(&program).await;
        }
        let mut link = delivered.map_err(failures::no_sandbox)?;
        link.worker.lower_priority(program.processor_divisor);
        self.warm(&program.limits);
        Ok(Cell::new(&self.executor, link, &program))
    }

    async fn deliver(&self, program: &Program) -> io::Result<Link> {
        let mut link = Link::new(self.boundary.start(program.limits.memory_bytes).await?);
        link.send(start_frame(program));
        let give_up = async {
            self.executor
                .give_up_at(Instant::now() + DELIVERY_TIMEOUT)
                .await;
            Err(io::Error::new(
                io::ErrorKind::TimedOut,
                "no worker answered",
            ))
        };
        let flushed = poll_fn(|context| link.poll_flush(context))
            .or(give_up)
            .await;
        flushed.inspect_err(|_| link.worker.distrust())?;
        Ok(link)
    }
}

fn start_frame(program: &Program) -> Vec<u8> {
    let setup = program.setup.as_deref().unwrap_or_default();
    let recorded = program.readings.as_ref().filter(|it| it.count() > 0);
    let recorded = recorded.and_then(|readings| serde_json::to_vec(readings).ok());
    let recorded = recorded.unwrap_or_default();
    let head = ToWorker::Start {
        syntax: program.syntax,
        linger_ms: u32::try_from(program.limits.timeout.as_millis()).unwrap_or(u32::MAX),
        setup_bytes: setup.len(),
        readings_bytes: recorded.len(),
        reported: match program.readings {
            None => Reported::Nothing,
            Some(_) if program.reports_turns => Reported::All,
            Some(_) => Reported::Visible,
        },
    };
    let mut frame = Vec::new();
    frames::encode(
        &mut frame,
        &head,
        [setup.as_bytes(), &recorded, program.source.as_bytes()],
    );
    frame
}

/// The settings of a [`Sandbox`].
#[derive(Debug, Clone, Default)]
#[must_use]
pub struct SandboxBuilder {
    executor: Executor,
    prelude: String,
    worker_program: Option<PathBuf>,
    allow_unconfined: bool,
}

impl SandboxBuilder {
    /// Who watches the workers' sockets.
    pub fn executor(self, executor: Executor) -> Self {
        Self { executor, ..self }
    }

    /// A JavaScript function that adds globals. It runs once, in the template, so it must hold no
    /// secret.
    ///
    /// Its argument has `define(name, value)` for a global that cannot be replaced, `call(method,
    /// target, input)` for a promise that a [`Call`](crate::Call) settles, `ask(method, target,
    /// input)` for the answer to a [`Query`](crate::Query), and `parse(json)`; anything else on it
    /// may change. If it returns a function, that gets each [`Program::setup`].
    pub fn prelude(self, source: impl Into<String>) -> Self {
        Self {
            prelude: source.into(),
            ..self
        }
    }

    /// The template's executable, for a host that cannot be run again, such as a library loaded
    /// into an interpreter. Any program that links this version of this crate will do.
    pub fn worker_program(self, path: impl Into<PathBuf>) -> Self {
        Self {
            worker_program: Some(path.into()),
            ..self
        }
    }

    /// Lets cells run on a system with no system call filter. It changes nothing on Linux.
    pub fn allow_unconfined(self, allow_unconfined: bool) -> Self {
        Self {
            allow_unconfined,
            ..self
        }
    }

    /// No process starts until the sandbox is warmed or used.
    pub fn build(self) -> Sandbox {
        let jail = Jail::new(codemode_jail::Settings {
            executor: self.executor.clone(),
            prelude: self.prelude,
            program: self.worker_program,
            allow_unconfined: self.allow_unconfined,
        });
        Sandbox {
            boundary: Box::new(jail),
            executor: self.executor,
        }
    }
}
