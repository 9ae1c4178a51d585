//! Which boundary a sandbox uses.

use std::path::PathBuf;
use std::sync::Arc;

use codemode_executor::Executor;
use codemode_protocol::Boundary;

/// What stands between a cell and the host.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Default)]
#[non_exhaustive]
pub enum Isolation {
    /// A forked process under a system call filter. Only Linux has it, and it is the faster.
    #[default]
    Process,
    /// A WebAssembly instance in the host's process. On Linux it needs the feature `wasm`.
    WebAssembly,
}

#[derive(Debug, Clone, Default)]
pub(crate) struct Settings {
    pub executor: Executor,
    pub prelude: String,
    pub worker_program: Option<PathBuf>,
    pub preferred: Isolation,
}

#[derive(Debug, Clone)]
pub(crate) struct Candidate {
    pub isolation: Isolation,
    pub boundary: Arc<dyn Boundary>,
}

#[derive(Debug, Clone)]
pub(crate) struct Boundaries {
    pub in_use: Candidate,
    /// Takes over if the one in use turns out not to work here. `None` once that is known.
    pub fallback: Option<Candidate>,
}

impl Boundaries {
    #[cfg(target_os = "linux")]
    pub(crate) fn new(settings: &Settings) -> Self {
        #[cfg(feature = "wasm")]
        let built_in = Some(web_assembly(settings));
        #[cfg(not(feature = "wasm"))]
        let built_in = None;
        match (settings.preferred, built_in) {
            (Isolation::WebAssembly, Some(in_use)) => Self {
                in_use,
                fallback: None,
            },
            (_, fallback) => Self {
                in_use: process(settings),
                // An embedder who names a program would want to hear that it does not work.
                fallback: fallback.filter(|_| settings.worker_program.is_none()),
            },
        }
    }

    #[cfg(not(target_os = "linux"))]
    pub(crate) fn new(settings: &Settings) -> Self {
        Self {
            in_use: web_assembly(settings),
            fallback: None,
        }
    }
}

#[cfg(target_os = "linux")]
fn process(settings: &Settings) -> Candidate {
    let jail = codemode_jail::Jail::new(codemode_jail::Settings {
        executor: settings.executor.clone(),
        prelude: settings.prelude.clone(),
        program: settings.worker_program.clone(),
    });
    Candidate {
        isolation: Isolation::Process,
        boundary: Arc::new(jail),
    }
}

#[cfg(any(feature = "wasm", not(target_os = "linux")))]
fn web_assembly(settings: &Settings) -> Candidate {
    let wasm = codemode_wasm::Wasm::new(settings.executor.clone(), settings.prelude.clone());
    Candidate {
        isolation: Isolation::WebAssembly,
        boundary: Arc::new(wasm),
    }
}
