//! The handle that a host keeps.

use std::fmt;
use std::sync::Arc;

use codemode_catalog::EmbeddingError;
use codemode_config::Config;
use codemode_namespaces::{Plugin, RegistrationError, SourceState, ToolSource};
use codemode_vm::Executor;
use serde_json::Value;

use crate::error::Error;
use crate::history::History;
use crate::host::Host;
use crate::options::RunOptions;
use crate::owner::Resource;
use crate::run::Run;
use crate::sources::RunningSource;
use crate::tools::{Case, Explanation, ServerTools};
use crate::transcript::Transcript;

/// One host's code mode. Clones share it; a process needs only one.
///
/// Its processes end when it, its runs and their cells are all dropped.
///
/// ```
/// # use codemode_bridge as codemode;
/// use codemode::{CodeMode, RunOptions};
///
/// let codemode = CodeMode::builder().config("{ tools: { codeMode: true } }".parse()?).build()?;
/// // Each conversation gets a run, and sees nothing of the others.
/// let first = codemode.run(RunOptions::new())?;
/// let second = codemode.run(RunOptions::new())?;
/// let saved = first.exec_blocking("return (await results.save([1, 2])).id");
/// let load = format!("return await results.load({})", saved.value().expect("an id"));
/// assert!(first.exec_blocking(&load).value().is_some());
/// assert!(second.exec_blocking(&load).value().is_none());
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone)]
pub struct CodeMode(pub(crate) Arc<Host>);

impl CodeMode {
    /// Starts one agent's use of the tools. It sees nothing of any other run.
    ///
    /// # Errors
    /// The agent's policy has a glob that cannot be read, or a plugin's scope for this run is
    /// refused.
    pub fn run(&self, options: RunOptions) -> Result<Run, Error> {
        Run::new(self.0.clone(), options)
    }

    /// Adds a plugin. Like every change, it reaches each run with its next call; a cell keeps what
    /// it started with.
    ///
    /// # Errors
    /// One of the plugin's names is malformed, taken or reserved. Nothing of it is added then.
    pub fn register(&self, plugin: Plugin) -> Result<(), RegistrationError> {
        self.0.inventory.register(plugin)
    }

    /// Removes a plugin's tools, hooks and namespaces, and says whether it was there.
    pub fn clear_plugin(&self, id: &str) -> bool {
        self.0.inventory.clear_plugin(id)
    }

    /// Starts a source of tools, without waiting for it. It replaces any earlier source of its
    /// name.
    ///
    /// ```
    /// # use codemode_bridge as codemode;
    /// use codemode::{CodeMode, Executor, RunOptions};
    /// use codemode_namespaces::{BoxFuture, SourceLink, SourceProblem, SourceState, ToolSource};
    ///
    /// struct Crm;
    ///
    /// impl ToolSource for Crm {
    ///     fn name(&self) -> &str {
    ///         "crm"
    ///     }
    ///
    ///     fn serve(self: Box<Self>, link: SourceLink) -> BoxFuture<'static, ()> {
    ///         let problem = SourceProblem::new("it has no key; set CRM_KEY");
    ///         Box::pin(async move { link.report(SourceState::Down(problem)) })
    ///     }
    /// }
    ///
    /// let config = "{ tools: { codeMode: true } }".parse()?;
    /// let codemode = CodeMode::builder().config(config).build()?;
    /// let _crm = codemode.add_source(Crm);
    /// Executor::block_on(codemode.sources_started());
    /// let run = codemode.run(RunOptions::new())?;
    /// let result = run.exec_blocking("return await MCP.crm.find({})");
    /// assert!(result.to_output().to_text().contains("set CRM_KEY"));
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn add_source(&self, source: impl ToolSource) -> RunningSource {
        self.0.sources.add(Box::new(source), &self.0.executor)
    }

    /// Takes a source's tools away. Stop it first.
    pub fn remove_source(&self, name: &str) {
        self.0.sources.remove(name);
    }

    /// The name and state of each source, in the order in which they were added.
    pub fn sources(&self) -> Vec<(String, SourceState)> {
        self.0.sources.states()
    }

    /// Ends when each source is up or down.
    pub fn sources_started(&self) -> impl Future<Output = ()> + Send + use<> {
        self.0.sources.clone().started()
    }

    /// Sets the tools under `MCP.<name>` by hand. [`add_source`](Self::add_source) does this for a
    /// source, and also keeps its state.
    ///
    /// This thread does the work of taking the tools in, which for very many takes a good part of a
    /// second.
    pub fn set_server(&self, name: impl Into<String>, tools: ServerTools) {
        self.0.inventory.set_source(name.into(), tools);
        self.0.trimmer.trim_soon();
    }

    /// Has the [embedder](crate::Builder::embedder), if there is one, read the tools that are there
    /// now, so that the first search need not start that. `progress` is told how many are done, and
    /// of how many. Dropping the future does not stop the work.
    ///
    /// # Errors
    /// Those of [`Catalog::embed`](codemode_catalog::Catalog::embed). Search then goes by words,
    /// and tries again after a minute.
    pub async fn embed_tools(
        &self,
        progress: impl FnMut(usize, usize) + Send + 'static,
    ) -> Result<(), EmbeddingError> {
        match &self.0.embedding {
            Some(embedding) => embedding.embed(self.0.inventory.catalogs(), progress).await,
            None => Ok(()),
        }
    }

    /// Puts this config's policy in force: what each agent is shown, its lists of globs and its
    /// rules. The next call of a cell that is under way meets it too. An agent that the config no
    /// longer has is left with no tools. All other settings stay.
    ///
    /// This thread does the work of sorting the tools anew.
    ///
    /// # Errors
    /// A glob or a rule cannot be read. Nothing changes then.
    pub fn set_policy(&self, config: &Config) -> Result<(), Error> {
        self.0.inventory.set_policy(config)
    }

    /// What policy would do to a call by this agent, whose input the hooks have left so. `tool` is
    /// an id, or a name that only one tool has. `None` if there is no such tool, denied or not.
    ///
    /// # Errors
    /// The agent's policy has a glob that cannot be read.
    pub fn explain(
        &self,
        agent: Option<&str>,
        tool: &str,
        input: &Value,
        history: &History,
    ) -> Result<Option<Explanation>, Error> {
        self.0.inventory.explain(&Case {
            agent,
            tool,
            input,
            history,
        })
    }

    /// Adds a sink for the records of each run that starts from now on.
    pub fn add_transcript(&self, transcript: impl Transcript) {
        self.0.transcripts.lock().push(Arc::new(transcript));
    }

    /// All that runs share, each with a name such as `running_cells`, for whoever watches the host.
    pub fn resources(&self) -> Vec<(&'static str, Resource)> {
        self.0.resources()
    }

    /// Ends at the first change to plugins, sources or policy after this call, even if it is
    /// awaited later.
    pub fn changed(&self) -> impl Future<Output = ()> + Send + use<> {
        self.0.inventory.changed()
    }

    /// A warning for each of the agent's policy globs that matches no tool. Ask once all sources
    /// have started.
    pub fn policy_warnings(&self, agent: Option<&str>) -> Vec<String> {
        let globs = self.0.inventory.unmatched_globs(agent);
        globs.into_iter().map(|glob| glob.warning).collect()
    }

    /// Those of the [warnings](Self::policy_warnings) whose glob names a tool that is there, but as
    /// a model or a client does. Such a rule guards nothing.
    #[doc(hidden)]
    pub fn policy_mistakes(&self, agent: Option<&str>) -> Vec<String> {
        let mut globs = self.0.inventory.unmatched_globs(agent);
        globs.retain(|glob| glob.is_misspelt);
        globs.into_iter().map(|glob| glob.warning).collect()
    }

    /// The config that it was built with.
    pub fn config(&self) -> &Config {
        &self.0.config
    }

    /// The executor that it was built with.
    pub fn executor(&self) -> &Executor {
        &self.0.executor
    }
}

impl fmt::Debug for CodeMode {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("CodeMode").finish_non_exhaustive()
    }
}
