//! Has a model read the tools in the background, so that search can go by meaning.

use std::sync::Arc;
use std::time::{Duration, Instant};

use codemode_catalog::{Catalog, Embedder, EmbeddingError};
use codemode_vm::Executor;
use event_listener::Event;
use futures_lite::FutureExt;
use parking_lot::Mutex;

/// How long after the start of a pass a search still waits for it. That is enough to load a model
/// and its cached vectors, so that the first search ranks as the later ones do.
const PATIENCE: Duration = Duration::from_secs(2);
const RETRY_AFTER: Duration = Duration::from_secs(60);

/// It makes one pass over tools at a time.
pub(crate) struct Embedding {
    embedder: Arc<dyn Embedder>,
    executor: Executor,
    state: Mutex<State>,
    pass_ended: Event,
}

#[derive(Clone, Copy)]
enum State {
    Idle,
    Passing { since: Instant },
    Failed { at: Instant },
}

impl Embedding {
    pub(crate) fn new(embedder: Arc<dyn Embedder>, executor: Executor) -> Self {
        Self {
            embedder,
            executor,
            state: Mutex::new(State::Idle),
            pass_ended: Event::new(),
        }
    }

    /// Embeds these catalogs, after any pass that is under way.
    pub(crate) async fn embed(
        self: &Arc<Self>,
        catalogs: Vec<Arc<Catalog>>,
        progress: impl FnMut(usize, usize) + Send + 'static,
    ) -> Result<(), EmbeddingError> {
        loop {
            let ended = self.pass_ended.listen();
            match self.take_turn() {
                Ok(pass) => return pass.run(catalogs, progress).await,
                Err(_) => ended.await,
            }
        }
    }

    /// Sees to it that a catalog gets embedded, and waits for that if it may be soon.
    pub(crate) async fn before_search(self: &Arc<Self>, catalog: &Arc<Catalog>) {
        let mut give_up_at = Instant::now() + PATIENCE;
        loop {
            let ended = self.pass_ended.listen();
            if catalog.is_embedded() || self.has_just_failed() || Instant::now() >= give_up_at {
                return;
            }
            match self.take_turn() {
                Ok(pass) => self.executor.spawn(pass.run_unattended(catalog.clone())),
                Err(since) => give_up_at = give_up_at.min(since + PATIENCE),
            }
            ended.or(self.executor.sleep_until(give_up_at)).await;
        }
    }

    fn has_just_failed(&self) -> bool {
        matches!(*self.state.lock(), State::Failed { at } if at.elapsed() < RETRY_AFTER)
    }

    /// The right to make a pass, or else since when another has it.
    fn take_turn(self: &Arc<Self>) -> Result<Pass, Instant> {
        let mut state = self.state.lock();
        if let State::Passing { since } = *state {
            return Err(since);
        }
        let since = Instant::now();
        *state = State::Passing { since };
        Ok(Pass {
            embedding: self.clone(),
            has_succeeded: false,
        })
    }
}

struct Pass {
    embedding: Arc<Embedding>,
    has_succeeded: bool,
}

impl Pass {
    async fn run(
        self,
        catalogs: Vec<Arc<Catalog>>,
        mut progress: impl FnMut(usize, usize) + Send + 'static,
    ) -> Result<(), EmbeddingError> {
        Executor::in_background(move || {
            let mut pass = self;
            for catalog in catalogs {
                catalog.embed(pass.embedding.embedder.clone(), &mut progress)?;
            }
            pass.has_succeeded = true;
            Ok(())
        })
        .await
    }

    async fn run_unattended(self, catalog: Arc<Catalog>) {
        if let Err(error) = self.run(vec![catalog], |_, _| {}).await {
            tracing::warn!(target: "code_mode", "search goes by words: {error}");
        }
    }
}

impl Drop for Pass {
    fn drop(&mut self) {
        *self.embedding.state.lock() = if self.has_succeeded {
            State::Idle
        } else {
            State::Failed { at: Instant::now() }
        };
        self.embedding.pass_ended.notify(usize::MAX);
    }
}
