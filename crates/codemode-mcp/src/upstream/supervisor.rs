//! The task that owns one server: it starts it, keeps its tools current, and restarts it when they are called.

use std::ffi::OsString;
use std::sync::Arc;
use std::time::Duration;

use codemode::catalog::{Entry, Owner, Policy};
use codemode::config::{Secrets, Server};
use codemode::{CodeMode, ServerTools, Tool, ToolDefinition};
use serde_json::json;
use tokio::sync::{Notify, watch};
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;

use super::session::{Connection, Problem, Session, Target};
use super::tool::ServerTool;
use super::{ServerStatus, listing};

/// The least time between two listings, so that a server which cries change at each cannot keep us busy.
const REFRESH_GAP: Duration = Duration::from_millis(100);
const FIRST_RETRY: Duration = Duration::from_secs(2);
const LONGEST_RETRY: Duration = Duration::from_secs(60);

/// How a server's tools reach it.
pub(super) struct Line {
    pub name: String,
    pub secrets: Secrets,
    /// The outcome of the last attempt to connect.
    attempt: watch::Receiver<Result<Connection, String>>,
    wanted: Notify,
}

impl Line {
    /// All the calls that find the server gone wait for the same next attempt.
    pub(super) async fn connection(&self) -> Result<Connection, String> {
        let mut attempt = self.attempt.clone();
        if let Ok(connection) = &*attempt.borrow_and_update() {
            if !connection.lost.is_cancelled() && !connection.peer.is_transport_closed() {
                return Ok(connection.clone());
            }
            connection.lost.cancel();
        }
        self.wanted.notify_one();
        attempt.changed().await.map_err(|_| "it has been stopped")?;
        attempt.borrow().clone()
    }
}

pub(super) struct Supervisor {
    codemode: CodeMode,
    server: Server,
    serving: OsString,
    status: watch::Sender<ServerStatus>,
    attempt: watch::Sender<Result<Connection, String>>,
    line: Arc<Line>,
    /// `None` until the server has listed its tools once.
    listed: Option<Vec<ToolDefinition>>,
}

impl Supervisor {
    pub(super) fn new(
        codemode: CodeMode,
        server: Server,
        serving: OsString,
        status: watch::Sender<ServerStatus>,
    ) -> Self {
        let (attempt, attempts) = watch::channel(Err(String::new()));
        let secrets = codemode.config().secrets().clone();
        let line = Arc::new(Line { name: server.name.clone(), secrets, attempt: attempts, wanted: Notify::new() });
        let supervisor = Self { codemode, server, serving, status, attempt, line, listed: None };
        supervisor.publish_problem("it is still starting; try again in a moment");
        supervisor
    }

    pub(super) async fn run(mut self, stop: CancellationToken) {
        let mut retry = FIRST_RETRY;
        while let Some(opened) = stop.run_until_cancelled(self.open()).await {
            match opened {
                Ok(mut session) => {
                    let served = stop.run_until_cancelled(self.serve(&mut session)).await;
                    let stderr = session.close().await;
                    if let Some(Err(problem)) = served {
                        self.fail(Problem { stderr, ..problem });
                    }
                }
                Err(problem) => self.fail(problem),
            }
            // With no tools listed, no call will ever ask for this server, though what it needs may come back.
            let retries = self.listed.is_none() && self.server.endpoint.is_ok();
            tokio::select! {
                () = stop.cancelled() => return,
                () = self.line.wanted.notified() => {}
                () = sleep(retry), if retries => retry = (retry * 2).min(LONGEST_RETRY),
            }
        }
    }

    async fn open(&self) -> Result<Session, Problem> {
        let endpoint = self.server.endpoint.as_ref().map_err(String::clone)?;
        Session::open(&Target {
            name: &self.server.name,
            endpoint,
            config: self.codemode.config(),
            serving: &self.serving,
        })
        .await
    }

    /// Ends when the server is gone, or with an error if it was never of use.
    async fn serve(&mut self, session: &mut Session) -> Result<(), Problem> {
        let connection = session.connection.clone();
        self.report(Ok(connection.clone()));
        let refresh = async {
            loop {
                // One listing at a time, so an older list cannot replace a newer one.
                match self.refresh(&connection).await {
                    Err(error) if self.listed.is_none() => {
                        return Err(format!("its tools cannot be listed: {error}").into());
                    }
                    Err(error) => tracing::warn!("the server {} keeps its old tools: {error}", self.server.name),
                    Ok(()) => {}
                }
                tokio::join!(connection.handler.0.list_changed.notified(), sleep(REFRESH_GAP));
            }
        };
        let ended = tokio::select! {
            ended = refresh => ended,
            () = connection.subscribe() => Ok(()),
            () = session.lost() => Ok(()),
        };
        match ended {
            Ok(()) if self.listed.is_none() => {
                Err("it ended before it listed its tools; `codemode doctor` shows what it logged".into())
            }
            ended => ended,
        }
    }

    fn report(&self, attempt: Result<Connection, String>) {
        // The calls that asked while this attempt was under way are answered by it, and need no other.
        futures_util::FutureExt::now_or_never(self.line.wanted.notified());
        self.attempt.send_modify(|last| *last = attempt);
    }

    async fn refresh(&mut self, connection: &Connection) -> Result<(), String> {
        let info = connection.peer.peer_info().ok_or("it did not say what it offers")?;
        let offers = &info.capabilities;
        let listed = if offers.tools.is_some() {
            listing::list(&self.server.name, connection, self.listed.is_some()).await?
        } else {
            Vec::new()
        };
        let filter = self.server.include_tools.iter().try_fold(Policy::default(), Policy::allow);
        let filter = filter
            .and_then(|filter| filter.deny(&self.server.exclude_tools))
            .map_err(|error| format!("its filter is wrong ({error})"))?;
        let entry = |tool| Entry::new(Owner::Server(self.server.name.clone()), tool);
        let entries: Vec<_> = listed.into_iter().map(entry).collect();
        for (_, glob) in filter.unmatched(&entries).into_iter().filter(|_| self.listed.is_none()) {
            tracing::warn!("the server {} has no tool that matches {glob:?}; check its filter", self.server.name);
        }
        let listed: Vec<_> =
            entries.iter().filter(|entry| filter.allows(entry)).map(Entry::definition).cloned().collect();

        if self.listed.as_ref() != Some(&listed) {
            let methods = [
                (offers.resources.is_some(), "resources/list", None),
                (offers.resources.is_some(), "resources/read", Some("uri")),
                (offers.prompts.is_some(), "prompts/list", None),
                (offers.prompts.is_some(), "prompts/get", Some("name")),
            ];
            let methods = methods.into_iter().filter(|(offered, ..)| *offered).map(|(_, name, key)| {
                let properties: serde_json::Map<_, _> =
                    key.map(|key| (key.into(), json!({ "type": "string" }))).into_iter().collect();
                ToolDefinition::new(name, "")
                    .with_input(json!({ "type": "object", "properties": properties, "required": key.as_slice() }))
            });
            let mut offer = ServerTools::default();
            offer.trusted = self.server.plugin;
            offer.tools = listed.iter().map(|definition| self.tool(definition.clone(), false)).collect();
            offer.methods = methods.map(|definition| self.tool(definition, true)).collect();
            self.codemode.set_server(&self.server.name, offer);
        }
        self.status
            .send_replace(ServerStatus::Ready { tools: listed.len(), protocol: info.protocol_version.to_string() });
        self.listed = Some(listed);
        Ok(())
    }

    fn tool(&self, mut definition: ToolDefinition, is_method: bool) -> Arc<dyn Tool> {
        definition.timeout = self.server.request_timeout;
        Arc::new(ServerTool { definition, line: self.line.clone(), is_method })
    }

    fn fail(&self, Problem { message, stderr, .. }: Problem) {
        let problem: String = self.line.secrets.redact(&message).chars().take(400).collect();
        let status =
            ServerStatus::Failed { problem: problem.clone(), stderr: self.line.secrets.redact(&stderr).into() };
        if *self.status.borrow() != status {
            tracing::warn!("the server {} is unavailable: {problem}", self.server.name);
            // A server that has worked keeps its tools, since calling one is what restarts it.
            if self.listed.is_none() {
                self.publish_problem(&problem);
            }
        }
        self.status.send_replace(status);
        self.report(Err(problem));
    }

    fn publish_problem(&self, problem: &str) {
        let mut offer = ServerTools::default();
        (offer.trusted, offer.problem) = (self.server.plugin, Some(problem.into()));
        self.codemode.set_server(&self.server.name, offer);
    }
}
