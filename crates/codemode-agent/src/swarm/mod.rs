//! Child agents, started from a cell.

mod child;
mod group;
mod structured;

use std::future::ready;
use std::sync::Arc;

use codemode::{Extension, ExtensionHandler, Json, Progress, Rejection, RunContext};
use codemode_harness::Core;
use group::Group;

const MAX_PROGRESS_CHARS: usize = 1000;

/// Gives a run's cells `agents.run`, `phase` and `log`. Add it where `tools.swarm` is on.
///
/// ```
/// use codemode::{CodeMode, RunOptions};
/// use codemode_agent::Swarm;
/// use codemode_harness::{Core, Store, Turn};
///
/// let config = "{ tools: { codeMode: true, swarm: { enabled: true } } }";
/// let codemode = CodeMode::builder().config(config.parse()?).build()?;
/// let folder = tempfile::tempdir()?;
/// let core = Core::new(codemode, Store::at(folder.path()))?;
/// let core = core.with_plugin(codemode_agent::plugin())?;
///
/// // The cells of this turn can start children, which run on the same core.
/// let swarm = Swarm::new(core.clone()).model(Some("local/small".into()));
/// let turn = Turn::new("Review each file.").run_options(RunOptions::new().extension(swarm));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone)]
pub struct Swarm {
    core: Core,
    model: Option<String>,
}

impl Swarm {
    /// Children run on this core.
    pub fn new(core: Core) -> Self {
        Self { core, model: None }
    }

    /// Gives children of the parent's own agent this `provider/model`, unless a cell names another.
    #[must_use]
    pub fn model(self, model: Option<String>) -> Self {
        Self { model, ..self }
    }
}

impl Extension for Swarm {
    fn globals(&self) -> &str {
        include_str!("globals.js")
    }

    fn description(&self) -> &str {
        "Child agents: `await agents.run(prompt, { label, schema })` gives a child's final text \
         or, with a JSON Schema, a value that fits it; it throws on failure. `phase(title)` and \
         `log(message)` report progress. More: `API.read(\"agents.d.ts\")`."
    }

    fn declarations(&self) -> (&str, &str) {
        ("agents.d.ts", include_str!("agents.d.ts"))
    }

    fn has_effect(&self, name: &str) -> bool {
        name == "run"
    }

    fn open(
        &self,
        run: &Arc<RunContext>,
        progress: Arc<dyn Fn(Progress) + Send + Sync>,
    ) -> ExtensionHandler {
        let mut group = Group::new(self.core.clone(), self.model.clone(), run.clone());
        Box::new(move |name, input| {
            let report = |message: String| {
                let message: String = message.chars().take(MAX_PROGRESS_CHARS).collect();
                progress(Progress::default().with_message(message));
            };
            // The only other request is `say`, from `phase` and `log`.
            if name != "run" {
                report(input.parse().unwrap_or_default());
                return Box::pin(ready(Ok(Json::default())));
            }
            let admitted = group.admit(&input, report);
            Box::pin(async move {
                let child = admitted.map_err(rejection)?;
                child.await.map_err(rejection)
            })
        })
    }
}

fn rejection(message: String) -> Rejection {
    let mut rejection = Rejection::from(message);
    rejection.name = Some("SwarmAgentError".into());
    rejection
}
