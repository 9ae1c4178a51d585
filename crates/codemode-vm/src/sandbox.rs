//! Gives each program a worker.

use std::future::poll_fn;
use std::io;
use std::path::PathBuf;
use std::sync::Arc;

use codemode_advice::arguments::CODE_TOO_LARGE;
use codemode_executor::{Executor, answered_in_time};
use codemode_protocol::frames::{self, Reported, ToWorker};
use codemode_protocol::{Boundary, ErrorCode, Failure, failures};
use parking_lot::Mutex;

use crate::boundaries::{Boundaries, Isolation, Settings};
use crate::cell::Cell;
use crate::event::Event;
use crate::link::Link;
use crate::program::{Limits, MAX_SOURCE_BYTES, Program};

/// Starts cells, each in a fresh worker that serves no other.
///
/// Its processes and threads end when it and all of its cells are dropped, or when the host dies.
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
    boundaries: Mutex<Boundaries>,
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
        self.boundary().warm(limits.memory_bytes);
    }

    /// What stands between the cells and the host. It may change once, as the first cell starts, if
    /// the system forbids confined processes.
    pub fn isolation(&self) -> Isolation {
        self.boundaries.lock().in_use.isolation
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
        if self.boundaries.lock().fallback.is_some() {
            Box::pin(self.choose_boundary(&program.limits)).await;
        }
        self.start_on(&*self.boundary(), &program).await
    }

    fn boundary(&self) -> Arc<dyn Boundary> {
        self.boundaries.lock().in_use.boundary.clone()
    }

    /// Decides by an empty cell, so that no guest has a say in it.
    async fn choose_boundary(&self, limits: &Limits) {
        let mut trial = Program::new("");
        trial.limits = *limits;
        let failure = match self.start_on(&*self.boundary(), &trial).await {
            Ok(mut cell) => match cell.next().await {
                Event::Ended(outcome) => outcome.err(),
                _ => None,
            },
            Err(failure) => Some(failure),
        };
        let refusal = failure.filter(|it| it.code == Some(ErrorCode::RuntimeUnavailable));
        let mut boundaries = self.boundaries.lock();
        if let Some((fallback, refusal)) = boundaries.fallback.take().zip(refusal) {
            tracing::warn!(
                "cells will run in WebAssembly, not in processes: {}",
                refusal.message
            );
            boundaries.in_use = fallback;
        }
    }

    async fn start_on(&self, boundary: &dyn Boundary, program: &Program) -> Result<Cell, Failure> {
        let mut delivered = self.deliver(boundary, program).await;
        // A spare worker may have died as it waited. It has not read the code, so another may.
        if delivered
            .as_ref()
            .is_err_and(|error| error.kind() != io::ErrorKind::TimedOut)
        {
            delivered = self.deliver(boundary, program).await;
        }
        let mut link = delivered.map_err(failures::no_sandbox)?;
        link.worker.lower_priority(program.processor_divisor);
        boundary.warm(program.limits.memory_bytes);
        Ok(Cell::new(&self.executor, link, program))
    }

    async fn deliver(&self, boundary: &dyn Boundary, program: &Program) -> io::Result<Link> {
        let mut link = Link::new(boundary.start(program.limits.memory_bytes).await?);
        link.send(start_frame(program));
        let flush = poll_fn(|context| link.poll_flush(context));
        let flushed = answered_in_time(&self.executor, flush).await;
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
        timeout_ms: u32::try_from(program.limits.timeout.as_millis()).unwrap_or(u32::MAX),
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
pub struct SandboxBuilder(Settings);

impl SandboxBuilder {
    /// Who watches the workers' sockets.
    pub fn executor(mut self, executor: Executor) -> Self {
        self.0.executor = executor;
        self
    }

    /// A JavaScript function that adds globals. It runs once, in the template, so it must hold no
    /// secret.
    ///
    /// Its argument has `define(name, value)` for a global that cannot be replaced, `call(method,
    /// target, input)` for a promise that a [`Call`](crate::Call) settles, `ask(method, target,
    /// input)` for the answer to a [`Query`](crate::Query), and `parse(json)`; anything else on it
    /// may change. If it returns a function, that gets each [`Program::setup`].
    pub fn prelude(mut self, source: impl Into<String>) -> Self {
        self.0.prelude = source.into();
        self
    }

    /// The template's executable, for a host that cannot be run again, such as a library loaded
    /// into an interpreter. Any program that links this version of this crate will do. Only
    /// [`Isolation::Process`] needs one.
    pub fn worker_program(mut self, path: impl Into<PathBuf>) -> Self {
        self.0.worker_program = Some(path.into());
        self
    }

    /// Uses this kind of boundary if the system and the build have it, and otherwise the other.
    pub fn prefer(mut self, isolation: Isolation) -> Self {
        self.0.preferred = isolation;
        self
    }

    /// Changes nothing, since cells are confined on every system.
    pub fn allow_unconfined(self, _allow_unconfined: bool) -> Self {
        self
    }

    /// No worker starts until the sandbox is warmed or used.
    pub fn build(self) -> Sandbox {
        Sandbox {
            boundaries: Mutex::new(Boundaries::new(&self.0)),
            executor: self.0.executor,
        }
    }
}
