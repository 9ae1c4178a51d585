//! The callers with one token, or with none, and what they hold of the gateway.

use std::sync::Arc;

use codemode::{Owner, Resource, Run};
use parking_lot::Mutex;
use rmcp::model::{ErrorData, Extensions};
use tokio::sync::watch;
use uuid::Uuid;

use super::backend::Backend;
use super::directory::Directory;

/// A direct call's input may be 16 MiB.
pub(super) const MAX_REQUEST_BYTES: usize = 20 << 20;
/// Past this many bytes of unread answers, an owner's calls wait.
const MAX_UNREAD_BYTES: usize = 64 << 20;

pub(super) struct Account {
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
    unread: Resource,
}

impl Account {
    /// One for each token, or one in all if there is none. If there are several, each has to leave
    /// room for the others.
    pub(super) fn several(
        backend: &Backend,
        tokens: &[String],
        max_running_calls: Option<usize>,
    ) -> Vec<Self> {
        let tools_changed = super::changes::watch(backend);
        let count = tokens.len().max(1);
        let unread = for_each_owner(MAX_UNREAD_BYTES, count);
        let account = |number: usize| Self {
            id: Uuid::new_v4(),
            backend: backend.clone(),
            owner: match tokens.get(number) {
                None => Owner::sole(),
                Some(token) if count == 1 => Owner::sole().named(token.trim()),
                Some(token) => Owner::shared().named(token.trim()),
            },
            tools_changed: tools_changed.clone(),
            max_running_calls,
            listing: tokio::sync::Mutex::default(),
            gathering: tokio::sync::Mutex::default(),
            directory: Mutex::default(),
            has_sources: !backend.codemode.sources().is_empty(),
            unread: unread.clone(),
        };
        (0..count).map(account).collect()
    }

    /// Whether callers with no session may be different clients.
    pub(super) fn is_shared(&self) -> bool {
        self.max_running_calls.is_some()
    }

    pub(super) fn new_run(&self) -> Result<Run, ErrorData> {
        let session = Uuid::new_v4().to_string();
        let options = (self.backend.options)().session(&session, format!("mcp:{session}"));
        let options = options
            .owner(self.owner.clone())
            .back_pressure(self.unread.clone());
        self.backend
            .codemode
            .run(options)
            .map_err(|error| ErrorData::internal_error(error.to_string(), None))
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

/// A resource of which every owner can have its full limit.
pub(super) fn for_each_owner(limit: usize, owners: usize) -> Resource {
    Resource::new(limit.saturating_mul(owners), limit)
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
