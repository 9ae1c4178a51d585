//! The callers with one token, or with none, and what they hold of the gateway.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use codemode::config::ToolSettings;
use codemode::{Cancellation, Owner, Resource, Run, RunGroup};
use parking_lot::Mutex;
use rmcp::model::{ErrorData, Extensions};
use tokio::sync::watch;
use uuid::Uuid;

use super::backend::Backend;
use super::directory::Directory;
use crate::relay::Inbox;

/// A direct call's input may be 16 MiB.
pub(super) const MAX_REQUEST_BYTES: usize = 20 << 20;
/// Past this many bytes of unread answers, an owner's calls wait.
const MAX_UNREAD_BYTES: usize = 64 << 20;

/// Who comes in with a token. The default is whoever needs none.
#[derive(Clone, Default, PartialEq)]
pub(super) struct Identity {
    pub token: Option<String>,
    pub name: Option<String>,
    pub agent: Option<String>,
}

/// What suspended cells have to say, by `runId`. The next `wait` passes it on.
pub(super) type Inboxes = Arc<Mutex<HashMap<String, Inbox>>>;

pub(super) struct Account {
    pub identity: Identity,
    pub id: Uuid,
    pub backend: Backend,
    pub owner: Owner,
    pub tools_changed: watch::Receiver<()>,
    /// How many calls of one client run at once, so that it leaves room for the owner's others.
    pub max_running_calls: Option<usize>,
    /// Held while a list of tools is made, which for many takes a thread and much memory.
    pub listing: tokio::sync::Mutex<()>,
    /// Held while the servers' prompts or resources are listed.
    pub gathering: tokio::sync::Mutex<()>,
    /// Which server has which resource, as of the last listing.
    pub directory: Mutex<Directory>,
    /// Without any, there are no prompts, resources or logs to promise.
    pub has_sources: bool,
    pub idle_time: Duration,
    pub unread: Resource,
    /// A named token's cells follow it from one session to the next.
    group: Option<(RunGroup, Inboxes)>,
    /// What ends each of its runs. `None` once its token has been revoked.
    runs: Mutex<Option<Vec<Cancellation>>>,
}

impl Account {
    /// Its owner has the host to itself, until it is told otherwise.
    pub(super) fn new(
        backend: &Backend,
        identity: Identity,
        tools_changed: watch::Receiver<()>,
        max_running_calls: Option<usize>,
    ) -> Self {
        Self {
            id: Uuid::new_v4(),
            backend: backend.clone(),
            owner: match &identity.token {
                Some(token) => Owner::sole().named(token),
                None => Owner::sole(),
            },
            tools_changed,
            max_running_calls,
            listing: tokio::sync::Mutex::default(),
            gathering: tokio::sync::Mutex::default(),
            directory: Mutex::default(),
            has_sources: !backend.codemode.sources().is_empty(),
            idle_time: backend.idle_time(identity.agent.as_deref()),
            unread: unshared(MAX_UNREAD_BYTES),
            group: identity.name.is_some().then(Default::default),
            runs: Mutex::new(Some(Vec::new())),
            identity,
        }
    }

    pub(super) fn settings(&self) -> &ToolSettings {
        self.backend
            .codemode
            .config()
            .tools(self.identity.agent.as_deref())
    }

    /// For a new client.
    pub(super) fn inboxes(&self) -> Inboxes {
        self.group
            .as_ref()
            .map_or_else(Inboxes::default, |(_, inboxes)| inboxes.clone())
    }

    /// Ends its cells and calls, and lets it start no more.
    pub(super) fn revoke(&self) {
        for run in self.runs.lock().take().into_iter().flatten() {
            run.cancel();
        }
        if let Some((group, _)) = &self.group {
            group.end();
        }
    }

    /// Whether callers with no session may be different clients.
    pub(super) fn is_shared(&self) -> bool {
        self.max_running_calls.is_some()
    }

    pub(super) fn new_run(&self) -> Result<Run, ErrorData> {
        let session = Uuid::new_v4().to_string();
        let mut options = (self.backend.options_for(self.identity.agent.as_deref()))
            .session(&session, format!("mcp:{session}"))
            .owner(self.owner.clone())
            .back_pressure(self.unread.clone());
        if let (Some(name), Some((group, _))) = (&self.identity.name, &self.group) {
            options = options.caller(name).group(group);
        }
        let run = self.backend.codemode.run(options);
        let run = run.map_err(|error| ErrorData::internal_error(error.to_string(), None))?;
        let Some(runs) = &mut *self.runs.lock() else {
            return Err(ErrorData::invalid_request(
                "this token has been revoked",
                None,
            ));
        };
        if runs.len() == runs.capacity() {
            runs.retain(|run| !run.is_cancelled());
        }
        runs.push(run.context().cancellation.clone());
        Ok(run)
    }

    /// Ends when the owner has read enough of its answers to be given another.
    pub(super) async fn room_for_an_answer(&self) {
        drop(self.owner.charge(&self.unread, 0).await);
    }

    /// Counts an answer as unread until its delivery is over.
    pub(super) fn charge_answer(&self, bytes: usize, delivery: &Delivery) {
        delivery.keep(self.owner.charge_regardless(&self.unread, bytes));
    }
}

/// A resource that is one owner's alone.
pub(super) fn unshared(limit: usize) -> Resource {
    Resource::new(limit, limit)
}

/// What one request holds, such as charges. A transport puts this into the request, and keeps
/// a clone until the answer is written.
#[derive(Clone, Default)]
pub(super) struct Delivery(Arc<Mutex<Vec<Box<dyn Send>>>>);

impl Delivery {
    pub(super) fn of(request: &Extensions) -> Self {
        let over_http = || {
            let head = request.get::<axum::http::request::Parts>()?;
            head.extensions.get::<Self>()
        };
        let delivery = request.get::<Self>().or_else(over_http);
        delivery.cloned().unwrap_or_default()
    }

    pub(super) fn keep(&self, held: impl Send + 'static) {
        self.0.lock().push(Box::new(held));
    }
}
