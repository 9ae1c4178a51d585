//! Runs each [`ToolSource`], and keeps the inventory up to date with what it reports.

use std::panic::AssertUnwindSafe;
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use codemode_advice::names;
use codemode_namespaces::{
    CancelOnDrop, Cancellation, SourceLink, SourceProblem, SourceState, ToolSource,
};
use codemode_vm::Executor;
use event_listener::Event;
use futures_lite::FutureExt;
use indexmap::IndexMap;
use parking_lot::Mutex;

use crate::id::fingerprint;
use crate::memory::Trimmer;
use crate::owner::Resource;
use crate::tools::{About, Inventory, ServerTools};

/// How long whoever needs the tools waits for a source to list them anew.
const REFRESH_PATIENCE: Duration = Duration::from_millis(400);

/// A source that has been [added](crate::CodeMode::add_source). Dropping this ends it at once, and
/// [`stop`](Self::stop) lets it finish. Its tools stay as it last reported them.
#[derive(Debug)]
#[must_use = "dropping this ends the source"]
pub struct RunningSource {
    stop: Cancellation,
    ended: Cancellation,
    _stop_on_drop: CancelOnDrop,
    _abort_on_drop: CancelOnDrop,
}

impl RunningSource {
    /// Asks the source to stop, and waits until it has.
    pub async fn stop(self) {
        self.stop.cancel();
        self.ended.cancelled().await;
    }
}

pub(crate) struct SourceTable {
    inventory: Arc<Inventory>,
    trimmer: Trimmer,
    /// By name, in the order in which they were added.
    sources: Mutex<IndexMap<String, Arc<Source>>>,
    reported: Event,
}

struct Source {
    name: String,
    /// A fingerprint of it.
    identity: String,
    is_trusted: bool,
    concurrency: Option<Arc<Resource>>,
    link: SourceLink,
    standing: Mutex<Standing>,
}

struct Standing {
    state: SourceState,
    has_been_up: bool,
    /// When its tools become stale. `None` once it has been asked for them anew.
    expires: Option<Instant>,
    is_refreshing: bool,
}

impl Source {
    fn is_starting(&self) -> bool {
        matches!(self.standing.lock().state, SourceState::Starting)
    }

    /// Asks for a new report if the last is stale, and says whether it did.
    fn refresh(&self) -> bool {
        let mut standing = self.standing.lock();
        let is_stale = standing
            .expires
            .take_if(|expiry| *expiry <= Instant::now())
            .is_some();
        if is_stale {
            standing.is_refreshing = true;
            self.link.want_report();
        }
        is_stale
    }
}

impl SourceTable {
    pub(crate) fn new(inventory: Arc<Inventory>, trimmer: Trimmer) -> Self {
        Self {
            inventory,
            trimmer,
            sources: Mutex::default(),
            reported: Event::new(),
        }
    }

    pub(crate) fn add(
        self: &Arc<Self>,
        served: Box<dyn ToolSource>,
        executor: &Executor,
    ) -> RunningSource {
        let stop = Cancellation::default();
        let places = |limit: usize| Arc::new(Resource::new(limit.max(1), limit.max(1)));
        let source = Arc::new_cyclic(|source| Source {
            name: served.name().into(),
            identity: fingerprint([&*served.identity()]),
            is_trusted: served.is_trusted(),
            concurrency: served.max_concurrency().map(places),
            link: self.link(source.clone(), stop.clone()),
            standing: Mutex::new(Standing {
                state: SourceState::Starting,
                has_been_up: false,
                expires: None,
                is_refreshing: false,
            }),
        });
        let replaced = self
            .sources
            .lock()
            .insert(source.name.clone(), source.clone());
        if replaced.is_some() {
            let name = &source.name;
            tracing::warn!(target: "code_mode", "the source {name} replaces one of that name");
        }
        self.report(&source, SourceState::Starting);

        let link = source.link.clone();
        let abort = Cancellation::default();
        let ended = Cancellation::default();
        let running = RunningSource {
            _stop_on_drop: stop.on_drop(),
            _abort_on_drop: abort.on_drop(),
            stop,
            ended: ended.clone(),
        };
        let end_on_drop = ended.on_drop();
        executor.spawn(async move {
            let _end_on_drop = end_on_drop;
            let serve = async { served.serve(link.clone()).await };
            let ending = AssertUnwindSafe(serve.or(abort.cancelled()))
                .catch_unwind()
                .await;
            if ending.is_err() {
                link.report(SourceState::Down(SourceProblem::new(
                    names::SOURCE_PANICKED,
                )));
            } else if source.is_starting() {
                link.report(SourceState::Down(SourceProblem::new(names::NEVER_STARTED)));
            }
        });
        running
    }

    pub(crate) fn remove(&self, name: &str) {
        self.sources.lock().shift_remove(name);
        self.inventory.remove_source(name);
        self.reported.notify(usize::MAX);
    }

    fn link(self: &Arc<Self>, source: Weak<Source>, stop: Cancellation) -> SourceLink {
        // A source's tools may hold the link, and this table holds them.
        let table = Arc::downgrade(self);
        SourceLink::new(stop, move |state| {
            if let Some(table) = table.upgrade()
                && let Some(source) = source.upgrade()
            {
                table.report(&source, state);
            }
        })
    }

    fn report(&self, source: &Arc<Source>, state: SourceState) {
        let current = self.sources.lock().get(&source.name).cloned();
        if current.is_none_or(|current| !Arc::ptr_eq(&current, source)) {
            return;
        }
        let mut offer = ServerTools {
            trusted: source.is_trusted,
            concurrency: source.concurrency.clone(),
            ..ServerTools::default()
        };
        let mut expires = None;
        match &state {
            SourceState::Up(up) => {
                if !source.standing.lock().has_been_up {
                    for warning in &up.warnings {
                        tracing::warn!(target: "code_mode", "server {}: {warning}", source.name);
                    }
                }
                offer.tools.clone_from(&up.tools);
                offer.methods.clone_from(&up.methods);
                offer.about = About {
                    instructions: up.instructions.clone(),
                    resource_templates: up.resource_templates.clone(),
                };
                expires = up
                    .fresh_for
                    .and_then(|time| Instant::now().checked_add(time));
            }
            SourceState::Down(problem) => offer.problem = Some(problem.message.clone()),
            _ => offer.problem = Some(names::STILL_STARTING.into()),
        }
        let is_up = offer.problem.is_none();
        if is_up || !source.standing.lock().has_been_up {
            self.inventory.set_source(source.name.clone(), offer);
            self.trimmer.trim_soon();
        }
        // Only now, so that whoever sees the new state finds its tools.
        let mut standing = source.standing.lock();
        standing.has_been_up |= is_up;
        standing.state = state;
        standing.expires = expires;
        standing.is_refreshing = false;
        drop(standing);
        self.reported.notify(usize::MAX);
    }

    pub(crate) fn states(&self) -> Vec<(String, SourceState)> {
        let state =
            |source: &Arc<Source>| (source.name.clone(), source.standing.lock().state.clone());
        self.sources.lock().values().map(state).collect()
    }

    /// Asks each source whose tools are stale for new ones, and gives them a moment.
    pub(crate) async fn refresh(&self, executor: &Executor) {
        let asked: Vec<_> = self
            .sources
            .lock()
            .values()
            .filter(|source| source.refresh())
            .cloned()
            .collect();
        if !asked.is_empty() {
            let reported = self.until(|| {
                asked
                    .iter()
                    .all(|source| !source.standing.lock().is_refreshing)
            });
            reported
                .or(executor.sleep_until(Instant::now() + REFRESH_PATIENCE))
                .await;
        }
    }

    pub(crate) fn identity(&self, name: &str) -> Option<String> {
        Some(self.sources.lock().get(name)?.identity.clone())
    }

    pub(crate) fn have_started(&self) -> bool {
        !self.sources.lock().values().any(|it| it.is_starting())
    }

    pub(crate) async fn started(self: Arc<Self>) {
        self.until(|| self.have_started()).await;
    }

    /// Looks again after each report.
    async fn until(&self, is_so: impl Fn() -> bool) {
        loop {
            let reported = self.reported.listen();
            if is_so() {
                return;
            }
            reported.await;
        }
    }
}
