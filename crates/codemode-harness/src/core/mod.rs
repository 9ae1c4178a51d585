//! The core: it prepares a turn, gives it to one harness, and decides about fallbacks and
//! finalisation.

mod attempts;
mod instructions;
mod keeping;
mod model_config;
mod plugins;
mod prepare;
mod select;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use codemode::config::Agents;
use codemode::{CodeMode, ConfigError, Memo, Record, Run};

use self::attempts::Attempts;
use self::keeping::{Keeping, read_memo};
use self::plugins::{Plugins, ignore_panic};
use self::prepare::Preparer;
use crate::turn_state::TurnState;
use crate::{
    Delegation, Harness, HarnessPlugin, Message, Selection, Session, Store, Turn, TurnEnd,
    TurnError, TurnResult,
};

/// Runs turns. Clones share the code mode and the store.
///
/// ```
/// use codemode_harness::codemode::{BoxFuture, CodeMode, Executor};
/// use codemode_harness::*;
///
/// # struct Echo;
/// # impl Harness for Echo {
/// #     fn id(&self) -> &str { "echo" }
/// #     fn supports(&self, _: &Route) -> Support { Support::Yes { priority: 1 } }
/// #     fn run_attempt<'a>(
/// #         &'a self,
/// #         attempt: &'a Attempt,
/// #     ) -> BoxFuture<'a, Result<AttemptResult, ModelError>> {
/// #         Box::pin(async { Ok(AttemptResult::new(attempt.prompt())) })
/// #     }
/// # }
/// let config = "{ models: { providers: { local: {} } } }".parse()?;
/// let folder = tempfile::tempdir()?;
/// let core = Core::new(CodeMode::builder().config(config).build()?, Store::at(folder.path()))?
///     .with_plugin(HarnessPlugin::new("echo").harness(Echo))?;
///
/// let session = core.store().open("chat")?;
/// let turn = Turn::new("hello").model(Some("local/any".into()));
/// assert_eq!(core.selection(&session, &turn)?.harness, "echo");
/// assert_eq!(Executor::block_on(core.turn(&session, turn))?.text, "hello");
///
/// Executor::block_on(core.reset(&session))?;
/// assert!(session.messages().is_empty());
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone)]
pub struct Core {
    codemode: CodeMode,
    store: Store,
    agents: Arc<Agents>,
    plugins: Plugins,
    workspace: Option<Arc<Path>>,
}

impl Core {
    /// A core with no harness yet, for the code mode's config.
    ///
    /// # Errors
    /// The config's `models.providers`, `agents` or `plugins` has the wrong shape.
    pub fn new(codemode: CodeMode, store: Store) -> Result<Self, ConfigError> {
        let agents = Arc::new(codemode.config().agents()?);
        let workspace = codemode.config().workspace().map(Into::into);
        let core = Self {
            codemode,
            store,
            agents,
            plugins: Plugins::default(),
            workspace: None,
        };
        Ok(core.with_workspace(workspace))
    }

    /// Names the folder that turns work in, in place of the config's `workspace`.
    #[must_use]
    pub fn with_workspace(self, folder: Option<PathBuf>) -> Self {
        let absolute = folder.and_then(|folder| std::path::absolute(folder).ok());
        Self {
            workspace: absolute.map(Into::into),
            ..self
        }
    }

    /// Adds a plugin, unless the config leaves it off. The one with the
    /// [`EMBEDDED`](crate::EMBEDDED) harness's id is always on.
    ///
    /// # Errors
    /// The plugin is on, and its id, one of its harnesses' ids or one of its providers' APIs is
    /// taken.
    pub fn with_plugin(mut self, plugin: HarnessPlugin) -> Result<Self, TurnError> {
        self.plugins.add(plugin, &self.agents.plugins)?;
        Ok(self)
    }

    /// Where its sessions are.
    pub fn store(&self) -> &Store {
        &self.store
    }

    /// The code mode whose tools its turns use.
    pub fn codemode(&self) -> &CodeMode {
        &self.codemode
    }

    /// The model and harness that a turn would get. Nothing is sent.
    ///
    /// # Errors
    /// The agent or the model is unknown or wrongly configured, the session is locked to another
    /// model, no harness can run the model, or a credential is missing.
    pub fn selection(&self, session: &Session, turn: &Turn) -> Result<Selection, TurnError> {
        Ok(self.preparer(session, turn).prepare_primary()?.selection)
    }

    /// Starts the conversation afresh, and has the harness that owns it forget its thread. The
    /// transcript keeps what was said.
    ///
    /// # Errors
    /// The transcript cannot be written. A panic of the harness is ignored.
    pub async fn reset(&self, session: &Session) -> Result<(), TurnError> {
        if let Some((harness_id, thread)) = session.binding()
            && let Some(harness) = self.plugins.harness(&harness_id)
        {
            ignore_panic(async { harness.reset(&thread).await }).await;
        }
        Ok(session.restart()?)
    }

    /// Runs a turn for a plugin that the session's owner lists. The plugin never holds the session,
    /// so it cannot make, change, reset or delete one.
    ///
    /// # Errors
    /// [`TurnError::Session`] if the session does not exist or cannot be opened.
    /// [`TurnError::Selection`] if its model is not locked, a part of the claim does not match, or
    /// its harness does not list the plugin. Otherwise as [`turn`](Self::turn).
    pub async fn delegate(&self, claim: &Delegation, turn: Turn) -> Result<TurnResult, TurnError> {
        let session = self.store.open_existing(&claim.session_key)?;
        let harness = self.preparer(&session, &turn).prepare_primary()?.harness;
        if !self.grants(claim, &session, &*harness) {
            return Err(TurnError::Selection(format!(
                "the plugin {:?} may not run a turn in this session",
                claim.plugin_id
            )));
        }
        self.turn(&session, turn).await
    }

    /// Runs a turn to its answer. Give a session one turn at a time. Dropping the future ends the
    /// turn and its cells.
    ///
    /// # Errors
    /// Before anything is sent: as [`selection`](Self::selection), or the harness would not run the
    /// expected program, or the turn's run cannot start. Later: the transcript cannot be written,
    /// the harness fails, no answer comes, or the turn is cancelled. [`TurnError`] tells these
    /// apart.
    pub async fn turn(&self, session: &Session, turn: Turn) -> Result<TurnResult, TurnError> {
        let preparer = self.preparer(session, &turn);
        let models = preparer.models()?;
        let primary = preparer.prepare_all_of_primary()?;
        check_artifact(&*primary[0].harness, &turn)?;
        let instructions = preparer.instructions(self.workspace.as_deref())?;
        let memo = read_memo(session);

        let state = Arc::new(TurnState::new(turn, session.clone()));
        let turn = &state.turn;
        let run = Arc::new(self.start_run(session, &state, memo.clone().unwrap_or_default())?);
        session.add(Message::User {
            text: turn.prompt.clone(),
            images: turn.images.clone(),
        })?;

        let attempts = Attempts {
            preparer: self.preparer(session, turn),
            codemode: &self.codemode,
            plugins: &self.plugins,
            workspace: self.workspace.as_ref(),
            instructions,
            run: &run,
            state: &state,
        };
        let keeping = memo.map(|before| Keeping {
            session,
            run: &run,
            before,
        });
        let result = attempts.run_until_answered(primary, &models[1..]).await;
        drop(keeping);
        state.release_session();
        drop(run);

        let end = TurnEnd::new(session, turn, result.clone());
        self.plugins
            .run_end_hooks(&end, turn, self.codemode.executor())
            .await;
        result
    }

    fn preparer<'a>(&'a self, session: &'a Session, turn: &'a Turn) -> Preparer<'a> {
        Preparer {
            config: self.codemode.config(),
            agents: &self.agents,
            plugins: &self.plugins,
            session,
            turn,
        }
    }

    /// Whether the claim holds for this session, whose turn would go to `harness`.
    fn grants(&self, claim: &Delegation, session: &Session, harness: &dyn Harness) -> bool {
        let Some((bound_id, _)) = session.binding() else {
            return false;
        };
        session.locked_model().is_some()
            && claim.store == self.store.path()
            && claim.session_id == session.id()
            && bound_id == claim.harness_id
            && bound_id == harness.id()
            && harness
                .delegated_execution_plugin_ids()
                .contains(&claim.plugin_id)
    }

    /// Starts the run that all of the turn's attempts share.
    fn start_run(
        &self,
        session: &Session,
        state: &Arc<TurnState>,
        memo: Memo,
    ) -> Result<Run, TurnError> {
        let mut options = state.turn.run_options.clone();
        options = options
            .session(session.id(), session.key())
            .history(session.history())
            .memo(memo)
            .attach(Arc::new(Arc::downgrade(state)));
        if let Some(parent) = &state.turn.parent {
            options = options.child_of(parent);
        }
        if let Some(agent) = &state.turn.agent {
            options = options.agent(agent);
        }
        let state = Arc::downgrade(state);
        options = options.transcript(move |record: &Record<'_>| {
            if let Some(state) = state.upgrade() {
                state.record_call(record);
            }
        });
        self.codemode
            .run(options)
            .map_err(|error| TurnError::Config(error.to_string()))
    }
}

/// Fails if the turn expects a program that the harness would not run.
fn check_artifact(harness: &dyn Harness, turn: &Turn) -> Result<(), TurnError> {
    if let Some(expected) = &turn.expected_artifact
        && !harness.validate_runtime_artifact(expected)
    {
        return Err(TurnError::Selection(format!(
            "the harness {} would not run the expected program",
            harness.id()
        )));
    }
    Ok(())
}
