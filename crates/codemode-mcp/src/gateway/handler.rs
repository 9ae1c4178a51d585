//! The MCP methods. Over HTTP there is a handler for each session, or, with no sessions, for each request.

use std::collections::HashMap;
use std::sync::{Arc, OnceLock, Weak};

use axum::http::HeaderValue;
use axum::http::request::Parts;
use codemode::ToolDefinition;
use parking_lot::Mutex;
use rmcp::model::{
    CacheScope, CallToolRequestParams, CallToolResponse, ErrorData, InitializeRequestParams, InitializeResult,
    JsonObject, ListToolsResult, PaginatedRequestParams, ServerCapabilities, ServerConfig, SubscriptionFilter, Tool,
};
use rmcp::service::{NotificationContext, RequestContext, SubscriptionContext};
use rmcp::{RoleServer, ServerHandler};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::Gateway;
use super::client::Client;

/// A direct call's input may be 16 MiB.
pub(super) const MAX_REQUEST_BYTES: usize = 20 << 20;
pub(super) const SESSION_HEADER: &str = "mcp-session-id";
const MAX_SESSIONS: usize = 4096;

/// The callers with one token, or with none.
pub(super) struct Account {
    gateway: Gateway,
    /// How many calls of one client run at once, so that it leaves room for others.
    share: Option<usize>,
    sessions: Arc<Semaphore>,
    by_session: Mutex<HashMap<HeaderValue, Weak<Client>>>,
    /// Callers that have no session count as this one client.
    sessionless: Mutex<Option<Arc<Client>>>,
}

impl Account {
    pub(super) fn new(gateway: Gateway, share: Option<usize>) -> Arc<Self> {
        Arc::new(Self {
            gateway,
            share,
            sessions: Arc::new(Semaphore::new(MAX_SESSIONS)),
            by_session: Mutex::default(),
            sessionless: Mutex::default(),
        })
    }

    /// rmcp gives the open requests of a deleted session seconds to finish, in which their cells would go on writing.
    pub(super) fn end_session(&self, id: &HeaderValue) {
        if let Some(client) = self.by_session.lock().remove(id).and_then(|client| client.upgrade()) {
            client.run.context().cancellation.cancel();
        }
    }
}

pub(super) struct Handler {
    account: Arc<Account>,
    session: OnceLock<(Arc<Client>, OwnedSemaphorePermit)>,
}

impl Handler {
    pub(super) fn new(account: Arc<Account>) -> Self {
        Self { account, session: OnceLock::new() }
    }

    fn new_client(&self) -> Result<Arc<Client>, ErrorData> {
        Client::new(&self.account.gateway, self.account.share)
            .map_err(|error| ErrorData::internal_error(error.to_string(), None))
    }

    async fn client(&self) -> Result<Arc<Client>, ErrorData> {
        self.account.gateway.started.clone().await;
        if let Some((client, _)) = self.session.get() {
            return Ok(client.clone());
        }
        match &mut *self.account.sessionless.lock() {
            Some(client) => Ok(client.clone()),
            vacant => Ok(vacant.insert(self.new_client()?).clone()),
        }
    }
}

/// Calls `notify` each time the client's tools change, until that fails or the client is gone.
async fn watch<F: Future<Output = bool>>(gateway: Gateway, client: Weak<Client>, notify: impl Fn() -> F) {
    gateway.started.await;
    let mut shown = None;
    loop {
        let changed = gateway.codemode.changed();
        let Some((tools, run)) = client.upgrade().map(|client| (client.run.tools(), client.run.context().clone()))
        else {
            return;
        };
        // Many sessions may be open, so each keeps a digest and not its own copy.
        let digest = uuid::Uuid::new_v5(&uuid::Uuid::nil(), format!("{tools:?}").as_bytes());
        drop(tools);
        if shown.replace(digest).is_some_and(|shown| shown != digest) && !notify().await {
            return;
        }
        tokio::select! {
            () = changed => {}
            () = run.cancellation.cancelled() => return,
        }
    }
}

impl ServerHandler for Handler {
    fn get_info(&self) -> ServerConfig {
        let capabilities = ServerCapabilities::builder().enable_tools().enable_tool_list_changed().build();
        ServerConfig::new(capabilities).with_server_info(crate::implementation())
    }

    async fn initialize(
        &self,
        request: InitializeRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<InitializeResult, ErrorData> {
        let place = self.account.sessions.clone().try_acquire_owned();
        let place = place.map_err(|_| ErrorData::invalid_request("too many sessions are open; close one", None))?;
        // A second `initialize` keeps the session that there is.
        let _ = self.session.set((self.new_client()?, place));
        context.peer.set_peer_info(request.clone());
        self.negotiate_initialize(&request)
    }

    async fn on_initialized(&self, context: NotificationContext<RoleServer>) {
        let Some((client, _)) = self.session.get().filter(|(client, _)| client.watched.set(()).is_ok()) else { return };
        let notify = move || {
            let peer = context.peer.clone();
            async move { peer.notify_tool_list_changed().await.is_ok() }
        };
        tokio::spawn(watch(self.account.gateway.clone(), Arc::downgrade(client), notify));
    }

    fn accepted_subscription_filter(&self, requested: &SubscriptionFilter) -> Option<SubscriptionFilter> {
        Some(requested.supported_by(&self.get_info().capabilities))
    }

    async fn listen(&self, context: SubscriptionContext) -> Result<(), ErrorData> {
        let client = Arc::downgrade(&self.client().await?);
        let notify = || async { context.sink().notify_tool_list_changed().await.is_ok() };
        tokio::select! {
            () = watch(self.account.gateway.clone(), client, notify), if context.accepted().tools_list_changed == Some(true) => {}
            () = context.cancelled() => {}
        }
        Ok(())
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        let tools = self.client().await?.run.tools().into_iter().map(listed).collect();
        Ok(ListToolsResult::with_all_items(tools).with_ttl_ms(0).with_cache_scope(CacheScope::Private))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        if let Some((client, _)) = self.session.get()
            && let Some(id) = context.extensions.get::<Parts>().and_then(|head| head.headers.get(SESSION_HEADER))
            && client.known.set(()).is_ok()
        {
            let mut known = self.account.by_session.lock();
            known.retain(|_, client| client.strong_count() > 0);
            known.insert(id.clone(), Arc::downgrade(client));
        }
        self.client().await?.call(request, &context).await
    }
}

fn listed(definition: ToolDefinition) -> Tool {
    let mut input: JsonObject = definition.input_schema.parse().unwrap_or_default();
    // A client that checks this would refuse the whole list for one tool's sake.
    input.insert("type".into(), "object".into());
    let mut tool = Tool::new(definition.name, definition.description, input);
    let output = definition.output_schema.and_then(|schema| schema.parse::<JsonObject>().ok());
    tool.output_schema = output.filter(|schema| schema.get("type").is_some_and(|kind| kind == "object")).map(Arc::new);
    tool.annotations = definition.annotations.and_then(|annotations| annotations.parse().ok());
    tool.title = definition.label;
    tool
}
