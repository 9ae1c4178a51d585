//! One server as a source of tools: it is started, its tools are kept current, and a call restarts
//! it.

use std::ffi::OsString;
use std::sync::Arc;
use std::time::{Duration, Instant};

use codemode::config::{Endpoint, Server};
use codemode::{BoxFuture, Config, Executor, SourceLink, SourceProblem, SourceState, ToolSource};
use codemode_advice::clip;
use tokio::runtime::Runtime;
use tokio::sync::{Mutex, oneshot, watch};
use tokio::time::sleep;

use super::connection::Connection;
use super::dialer::{Attempt, Dialer, RELISTING_GAP};
use super::handler::Setting;
use super::listing;
use super::publisher::Publisher;
use super::session::{Problem, Session, Target};
use super::subscriber::keep_subscribed;
use crate::oauth::Unsaved;
use crate::relay::{News, Relay};

/// A server's summary is this, and the revision that it speaks.
pub(super) const SUMMARY_PREFIX: &str = "MCP ";
/// Between two listings there is at least this, and as long as the first took, so that a server
/// which reports a change at each cannot keep us busy.
const REFRESH_GAP: Duration = Duration::from_millis(100);
const FIRST_RETRY: Duration = Duration::from_secs(2);
const LONGEST_RETRY: Duration = Duration::from_secs(60);
const MAX_INSTRUCTIONS_CHARS: usize = 32_000;
const MAX_PROBLEM_CHARS: usize = 400;

pub(super) struct McpServer {
    pub config: Config,
    pub server: Server,
    /// The value of `CODEMODE_SERVING` for its process.
    pub serving: OsString,
    pub relay: Arc<Relay>,
}

impl ToolSource for McpServer {
    fn name(&self) -> &str {
        &self.server.name
    }

    fn identity(&self) -> String {
        match &self.server.endpoint {
            Ok(Endpoint::Stdio { command, args, .. }) => {
                [command.clone(), args.join("\0")].join("\0")
            }
            Ok(Endpoint::Http { url, .. }) => url.clone(),
            _ => String::new(),
        }
    }

    fn is_trusted(&self) -> bool {
        self.server.plugin
    }

    fn max_concurrency(&self) -> Option<usize> {
        self.server.max_concurrency
    }

    fn serve(self: Box<Self>, link: SourceLink) -> BoxFuture<'static, ()> {
        let is_remote = matches!(self.server.endpoint, Ok(Endpoint::Http { .. }));
        let task = Box::pin(Supervisor::new(*self, link).run());
        if is_remote {
            Box::pin(on_own_thread(task))
        } else {
            task
        }
    }
}

/// rmcp parses a remote server's messages on the task that reads them, however large they are. On a
/// thread of its own that holds up nobody else. Without a thread to be had, the task runs here.
async fn on_own_thread(task: BoxFuture<'static, ()>) {
    let (hand_over, handed) = std::sync::mpsc::channel::<(Runtime, BoxFuture<'static, ()>)>();
    let (finished, ended) = oneshot::channel();
    let thread = std::thread::Builder::new()
        .name("remote".into())
        .spawn(move || {
            if let Ok((runtime, task)) = handed.recv() {
                runtime.block_on(task);
                runtime.shutdown_background();
                let _ = finished.send(());
            }
        });
    match thread.and_then(|_| {
        tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .build()
    }) {
        Ok(runtime) => {
            let _ = hand_over.send((runtime, task));
            let _ = ended.await;
        }
        Err(_) => task.await,
    }
}

struct Supervisor {
    source: McpServer,
    link: SourceLink,
    dialer: Arc<Dialer>,
    attempts: watch::Sender<Attempt>,
    publisher: Arc<Mutex<Publisher>>,
    has_listed: bool,
    /// `None` while the server is up.
    last_problem: Option<SourceProblem>,
    /// Outlasts each session.
    unsaved: Unsaved,
}

impl Supervisor {
    fn new(source: McpServer, link: SourceLink) -> Self {
        let (dialer, attempts) = Dialer::new(Arc::new(Setting {
            name: source.server.name.clone(),
            wants_roots: source.server.roots,
            secrets: source.config.secrets().clone(),
            relay: source.relay.clone(),
        }));
        let dialer = Arc::new(dialer);
        let publisher = Publisher::new(source.server.clone(), dialer.clone());
        Self {
            source,
            link,
            dialer,
            attempts,
            publisher: Arc::new(Mutex::new(publisher)),
            has_listed: false,
            last_problem: None,
            unsaved: Unsaved::default(),
        }
    }

    async fn run(self) {
        let unsaved = self.unsaved.clone();
        tokio::select! {
            () = self.keep_serving() => {}
            () = unsaved.keep_trying() => {}
        }
        unsaved.try_writing();
    }

    async fn keep_serving(mut self) {
        let link = self.link.clone();
        let mut retry = FIRST_RETRY;
        while let Some(opened) = until_stopped(&link, self.open()).await {
            match opened {
                Ok(mut session) => {
                    let served = until_stopped(&link, self.serve(&mut session)).await;
                    let stderr = if session.connection.retired.is_cancelled() {
                        tokio::spawn(session.close_when_idle());
                        String::new()
                    } else {
                        session.close().await
                    };
                    if let Some(Err(problem)) = served {
                        self.fail(Problem { stderr, ..problem }).await;
                    }
                }
                Err(problem) => self.fail(problem).await,
            }
            // With no tools listed, no call will ever ask for this server, though what it needs may
            // come back.
            let retries = !self.has_listed && self.source.server.endpoint.is_ok();
            tokio::select! {
                () = link.stopped() => return,
                () = self.dialer.wanted() => {}
                () = sleep(retry), if retries => retry = (retry * 2).min(LONGEST_RETRY),
            }
        }
    }

    async fn open(&self) -> Result<Session, Problem> {
        let McpServer {
            config,
            server,
            serving,
            relay,
        } = &self.source;
        let target = Target {
            endpoint: server.endpoint.as_ref().map_err(String::clone)?,
            abilities: &relay.abilities().await,
            setting: &self.dialer.setting,
            config,
            serving,
            unsaved: &self.unsaved,
        };
        target.open().await
    }

    /// Ends when the server is gone, or with an error if it was never of use.
    async fn serve(&mut self, session: &mut Session) -> Result<(), Problem> {
        let connection = session.connection.clone();
        self.answer_calls(Ok(connection.clone()));
        tokio::select! {
            problem = self.keep_listing(&connection) => return Err(problem),
            () = keep_subscribed(&connection) => {}
            () = session.ended() => {}
        }
        if !self.has_listed {
            return Err(
                "it ended before it listed its tools; `codemode doctor` shows what it logged"
                    .into(),
            );
        }
        Ok(())
    }

    /// Makes one listing at a time, so an older list cannot replace a newer one. Ends only if the
    /// very first fails.
    async fn keep_listing(&mut self, connection: &Connection) -> Problem {
        let signals = &connection.handler.0;
        let mut changes = signals.changes.subscribe();
        let mut least_fresh = Duration::ZERO;
        let mut is_first = true;
        loop {
            let began = Instant::now();
            let seen = *changes.borrow_and_update();
            if let Err(error) = self.list(connection, least_fresh).await {
                if !self.has_listed {
                    return format!("its tools cannot be listed: {error}").into();
                }
                tracing::warn!(
                    "the server {} keeps its old tools: {error}",
                    self.source.server.name
                );
            }
            signals.listed.send_replace(seen);
            if std::mem::take(&mut is_first) {
                announce(connection);
            }
            let gap = sleep(REFRESH_GAP.max(began.elapsed()));
            least_fresh = tokio::select! {
                _ = changes.changed() => Duration::ZERO,
                // A list that is never fresh is not made anew for each cell.
                () = self.link.report_wanted() => RELISTING_GAP,
            };
            gap.await;
        }
    }

    async fn list(&mut self, connection: &Connection, least_fresh: Duration) -> Result<(), String> {
        let info = connection
            .peer
            .peer_info()
            .ok_or("it did not say what it offers")?;
        let (listing, templates) = tokio::join!(
            listing::tools(connection, self.has_listed),
            listing::templates(connection)
        );
        let listing = listing?;
        let offers = connection.capabilities();
        self.report(move |publisher| {
            let mut tools = publisher.tools(listing.tools, &offers)?;
            tools.summary = format!("{SUMMARY_PREFIX}{}", info.protocol_version);
            tools.instructions = clip(
                info.instructions.as_deref().unwrap_or_default(),
                MAX_INSTRUCTIONS_CHARS,
            );
            tools.resource_templates = templates;
            tools.fresh_for = listing.fresh_for.map(|time| time.max(least_fresh));
            Ok(SourceState::Up(tools))
        })
        .await?;
        self.has_listed = true;
        self.last_problem = None;
        Ok(())
    }

    async fn fail(
        &mut self,
        Problem {
            message, stderr, ..
        }: Problem,
    ) {
        let secrets = &self.dialer.setting.secrets;
        let message: String = secrets
            .redact(&message)
            .chars()
            .take(MAX_PROBLEM_CHARS)
            .collect();
        let mut problem = SourceProblem::new(&message);
        problem.log = secrets.redact(&stderr).into();
        if self.last_problem.as_ref() != Some(&problem) {
            tracing::warn!(
                "the server {} is unavailable: {message}",
                self.source.server.name
            );
            self.last_problem = Some(problem.clone());
            let _ = self.report(move |_| Ok(SourceState::Down(problem))).await;
        }
        self.answer_calls(Err(message));
    }

    /// Makes a state and reports it, on another thread, since a large list takes long. That goes on
    /// if this future is dropped, and the next report waits for it, so nothing newer is ever
    /// replaced.
    async fn report(
        &self,
        state: impl FnOnce(&mut Publisher) -> Result<SourceState, String> + Send + 'static,
    ) -> Result<(), String> {
        let mut publisher = self.publisher.clone().lock_owned().await;
        let link = self.link.clone();
        Executor::unblock(move || state(&mut publisher).map(|state| link.report(state))).await
    }

    fn answer_calls(&self, attempt: Attempt) {
        self.dialer.forget_wishes();
        self.attempts.send_modify(|last| *last = attempt);
    }
}

/// A server that has just started, or started again, may have other prompts and resources than the
/// clients know.
fn announce(connection: &Connection) {
    let handler = &connection.handler;
    let server = || handler.0.setting.name.clone();
    let offers = connection.capabilities();
    if offers.prompts.is_some() {
        handler.spread(News::PromptsChanged { server: server() });
    }
    if offers.resources.is_some() {
        handler.spread(News::ResourcesChanged { server: server() });
    }
}

async fn until_stopped<T>(link: &SourceLink, work: impl Future<Output = T>) -> Option<T> {
    tokio::select! {
        biased;
        () = link.stopped() => None,
        done = work => Some(done),
    }
}
