//! The MCP methods. Over HTTP there is a handler for each session, or, with no sessions, for each
//! request.
#![expect(
    deprecated,
    reason = "the revisions with sessions have logging and subscriptions"
)]

use std::sync::{Arc, OnceLock};

use codemode::config::Surface;
use codemode::{Cancellation, Executor};
use parking_lot::Mutex;
use rmcp::model::{
    CacheScope, CallToolRequestParams, CallToolResponse, CompleteRequestParams, CompleteResult,
    DiscoverResult, ErrorData, GetPromptRequestParams, GetPromptResponse, InitializeRequestParams,
    InitializeResult, ListPromptsResult, ListResourceTemplatesResult, ListResourcesResult,
    ListToolsResult, PaginatedRequestParams, ReadResourceRequestParams, ReadResourceResponse,
    ServerConfig, SetLevelRequestParams, SubscribeRequestParams, SubscriptionFilter,
    UnsubscribeRequestParams,
};
use rmcp::service::{NotificationContext, Peer, RequestContext, SubscriptionContext};
use rmcp::{RoleServer, ServerHandler};
use serde_json::json;
use uuid::Uuid;

use super::account::{Account, Delivery};
use super::client::{Call, Client};
use super::documents::Documents;
use super::exchange::Step;
use super::lists::List;
use super::news::{self, Interests};
use super::{peer, tools};
use crate::relay::{Inbox, LogLevel, Party, Wish};

type Context = RequestContext<RoleServer>;
type Page = Option<PaginatedRequestParams>;

/// A transport puts this into `initialize`, to be told how to end the session's run.
#[derive(Clone, Default)]
pub(super) struct SessionRun(pub Arc<OnceLock<Cancellation>>);

pub(super) struct Handler {
    account: Arc<Account>,
    /// The account's callers that have no session count as this one client.
    sessionless: Arc<Mutex<Option<Arc<Client>>>>,
    session: OnceLock<Arc<Client>>,
    /// What the servers have for a gateway's only client, until it is ready for that.
    early_notices: Mutex<Option<Inbox>>,
    is_watching: OnceLock<()>,
}

impl Handler {
    /// A function that makes the handlers of one account.
    pub(super) fn factory(account: Arc<Account>) -> impl Fn() -> Self + Send + Sync + 'static {
        let sessionless = Arc::<Mutex<_>>::default();
        move || Self {
            account: account.clone(),
            sessionless: sessionless.clone(),
            session: OnceLock::new(),
            early_notices: Mutex::default(),
            is_watching: OnceLock::new(),
        }
    }

    /// The client of a request, once the servers have had their time to start.
    async fn client(&self, context: &Context) -> Result<Arc<Client>, ErrorData> {
        let client = self.client_now(context)?;
        self.account.backend.started.clone().await;
        Ok(client)
    }

    fn client_now(&self, context: &Context) -> Result<Arc<Client>, ErrorData> {
        if let Some(client) = self.session.get() {
            // Not every client says that it is ready.
            self.watch(client, &context.peer);
            return Ok(client.clone());
        }
        self.account.backend.relay.meet(|| peer::abilities(context));
        match &mut *self.sessionless.lock() {
            Some(client) if !client.has_lapsed() => Ok(client.clone()),
            vacant => Ok(vacant.insert(Client::new(&self.account, false)?).clone()),
        }
    }

    async fn documents<'a>(&self, context: &'a Context) -> Result<Documents<'a>, ErrorData> {
        Ok(Documents {
            client: self.client(context).await?,
            context,
        })
    }

    /// The names of the servers are known at once. Their own instructions are worth a wait where
    /// they are shown.
    async fn instructions(&self, client: &Client) -> Option<String> {
        let backend = &self.account.backend;
        let config = backend.codemode.config();
        if self.account.settings().surface == Surface::Direct
            || config.servers().iter().any(|server| server.plugin)
        {
            backend.started.clone().await;
        }
        client.run.instructions()
    }

    /// From now on, tells a session what it should know, until it ends.
    fn watch(&self, client: &Client, peer: &Peer<RoleServer>) {
        if self.is_watching.set(()).is_err() {
            return;
        }
        let run = Arc::downgrade(&client.run);
        if let Some(inbox) = self.early_notices.lock().take() {
            tokio::spawn(news::attend(
                inbox,
                peer.clone(),
                run.clone(),
                client.interests.clone(),
            ));
        }
        let peer = peer.clone();
        let send = move |notification| {
            let peer = peer.clone();
            async move { peer.send_notification(notification).await.is_ok() }
        };
        let tools = self.tell_of_tools(send.clone());
        let others = news::pass_on(
            self.account.backend.relay.news.subscribe(),
            run,
            client.interests.clone(),
            send,
        );
        let run_ended = client.run.context().cancellation.clone();
        tokio::spawn(async move {
            tokio::select! {
                () = tools => {}
                () = others => {}
                () = run_ended.cancelled() => {}
            }
        });
    }

    /// Sends a notification each time the tools change from now on, until that fails.
    fn tell_of_tools<F, S>(&self, send: S) -> impl Future<Output = ()> + use<F, S>
    where
        F: Future<Output = bool>,
        S: Fn(rmcp::model::ServerNotification) -> F,
    {
        let mut changes = self.account.tools_changed.clone();
        changes.mark_unchanged();
        async move {
            while changes.changed().await.is_ok()
                && let Some(changed) = peer::notification("tools/list_changed", json!({}))
                && send(changed).await
            {}
        }
    }
}

impl ServerHandler for Handler {
    fn get_info(&self) -> ServerConfig {
        let mut capabilities = json!({ "tools": { "listChanged": true } });
        // What the servers have is not known yet, so all that they may have is promised.
        if self.account.has_sources {
            capabilities["prompts"] = json!({ "listChanged": true });
            capabilities["resources"] = json!({ "listChanged": true, "subscribe": true });
            capabilities["completions"] = json!({});
            capabilities["logging"] = json!({});
        }
        ServerConfig::new(serde_json::from_value(capabilities).unwrap_or_default())
            .with_server_info(crate::text::implementation())
    }

    async fn initialize(
        &self,
        request: InitializeRequestParams,
        context: Context,
    ) -> Result<InitializeResult, ErrorData> {
        let client = Client::new(&self.account, true)?;
        // A second `initialize` keeps the session that there is.
        let is_first = self.session.set(client.clone()).is_ok();
        let client = self.session.get().unwrap_or(&client);
        if let Some(SessionRun(slot)) = context.extensions.get() {
            slot.get_or_init(|| client.run.context().cancellation.clone());
        }
        context.peer.set_peer_info(request.clone());
        let relay = &self.account.backend.relay;
        if is_first && relay.has_one_client() {
            let abilities = serde_json::to_value(&request.capabilities).unwrap_or_default();
            let (party, inbox) = Party::new(Uuid::new_v4(), abilities.clone());
            *self.early_notices.lock() = Some(inbox);
            client.interests.lock().elicitations = true;
            relay.seat(party);
            relay.meet(|| abilities);
        }
        let mut result = self.negotiate_initialize(&request)?;
        result.instructions = self.instructions(client).await;
        Ok(result)
    }

    async fn discover(&self, context: Context) -> Result<DiscoverResult, ErrorData> {
        let mut info = self.get_info();
        info.instructions = self.instructions(&*self.client_now(&context)?).await;
        Ok(DiscoverResult::from_server_info(
            self.supported_protocol_versions().into_owned(),
            info,
        ))
    }

    async fn on_initialized(&self, context: NotificationContext<RoleServer>) {
        if let Some(client) = self.session.get() {
            self.watch(client, &context.peer);
        }
    }

    async fn on_roots_list_changed(&self, _: NotificationContext<RoleServer>) {
        self.account.backend.relay.roots_changed.send_replace(());
    }

    fn accepted_subscription_filter(
        &self,
        requested: &SubscriptionFilter,
    ) -> Option<SubscriptionFilter> {
        Some(requested.supported_by(&self.get_info().capabilities))
    }

    async fn listen(&self, context: SubscriptionContext) -> Result<(), ErrorData> {
        let accepted = context.accepted();
        let send = async |notification| context.sink().send(notification).await.is_ok();
        let send = |notification| send(notification);
        let tools = self.tell_of_tools(send);
        let news = self.account.backend.relay.news.subscribe();
        let others = async {
            let documents = self.documents(context.request_context()).await?;
            let mut interests = Interests::default();
            interests.prompts = accepted.prompts_list_changed == Some(true);
            interests.resources = accepted.resources_list_changed == Some(true);
            for uri in accepted.resource_subscriptions.iter().flatten() {
                // The stream has been promised already, so one that fails only stays silent.
                if let Ok(wished) = documents.subscribe(uri).await {
                    interests.subscribe(uri.clone(), wished)?;
                }
            }
            let run = Arc::downgrade(&documents.client.run);
            news::pass_on(news, run, Arc::new(Mutex::new(interests)), send).await;
            Ok(())
        };
        tokio::select! {
            () = tools, if accepted.tools_list_changed == Some(true) => Ok(()),
            ended = others => ended,
            () = context.cancelled() => Ok(()),
        }
    }

    async fn list_tools(&self, _: Page, context: Context) -> Result<ListToolsResult, ErrorData> {
        let client = self.client(&context).await?;
        client.run.refresh().await;
        let _one_at_a_time = self.account.listing.lock().await;
        self.account.room_for_an_answer().await;
        let (tools, bytes) = Executor::unblock(move || {
            let settings = client.account.settings();
            let definitions = client.run.tools();
            let bytes = definitions
                .iter()
                .map(|tool| tool.description.len() + tool.input_schema.as_str().len())
                .sum();
            (
                definitions
                    .into_iter()
                    .map(|tool| tools::listed(tool, settings))
                    .collect(),
                bytes,
            )
        })
        .await;
        self.account
            .charge_answer(bytes, &Delivery::of(&context.extensions));
        Ok(ListToolsResult::with_all_items(tools)
            .with_ttl_ms(0)
            .with_cache_scope(CacheScope::Private))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: Context,
    ) -> Result<CallToolResponse, ErrorData> {
        let call =
            Call::resumed(request.request_state, request.input_responses).unwrap_or_else(|| {
                Call::Tool {
                    name: request.name.into(),
                    arguments: request.arguments.unwrap_or_default().into(),
                }
            });
        match self.client(&context).await?.call(call, &context).await? {
            Step::Asks(questions) => Ok(questions.into()),
            Step::Answered(answer) => {
                let (result, bytes) = tools::result(answer);
                self.account
                    .charge_answer(bytes, &Delivery::of(&context.extensions));
                Ok(result.into())
            }
        }
    }

    async fn list_prompts(
        &self,
        _: Page,
        context: Context,
    ) -> Result<ListPromptsResult, ErrorData> {
        let documents = self.documents(&context).await?;
        documents.client.interests.lock().prompts = true;
        Ok(ListPromptsResult::with_all_items(
            documents.list(List::Prompts).await,
        ))
    }

    async fn list_resources(
        &self,
        _: Page,
        context: Context,
    ) -> Result<ListResourcesResult, ErrorData> {
        let documents = self.documents(&context).await?;
        documents.client.interests.lock().resources = true;
        Ok(ListResourcesResult::with_all_items(
            documents.list(List::Resources).await,
        ))
    }

    async fn list_resource_templates(
        &self,
        _: Page,
        context: Context,
    ) -> Result<ListResourceTemplatesResult, ErrorData> {
        let documents = self.documents(&context).await?;
        documents.client.interests.lock().resources = true;
        Ok(ListResourceTemplatesResult::with_all_items(
            documents.list(List::Templates).await,
        ))
    }

    async fn get_prompt(
        &self,
        request: GetPromptRequestParams,
        context: Context,
    ) -> Result<GetPromptResponse, ErrorData> {
        self.documents(&context).await?.get_prompt(request).await
    }

    async fn read_resource(
        &self,
        request: ReadResourceRequestParams,
        context: Context,
    ) -> Result<ReadResourceResponse, ErrorData> {
        self.documents(&context).await?.read_resource(request).await
    }

    async fn complete(
        &self,
        request: CompleteRequestParams,
        context: Context,
    ) -> Result<CompleteResult, ErrorData> {
        self.documents(&context).await?.complete(request).await
    }

    async fn subscribe(
        &self,
        request: SubscribeRequestParams,
        context: Context,
    ) -> Result<(), ErrorData> {
        let documents = self.documents(&context).await?;
        let wished = documents.subscribe(&request.uri).await?;
        documents
            .client
            .interests
            .lock()
            .subscribe(request.uri, wished)
    }

    async fn unsubscribe(
        &self,
        request: UnsubscribeRequestParams,
        context: Context,
    ) -> Result<(), ErrorData> {
        self.client_now(&context)?
            .interests
            .lock()
            .unsubscribe(&request.uri);
        Ok(())
    }

    async fn set_level(
        &self,
        request: SetLevelRequestParams,
        context: Context,
    ) -> Result<(), ErrorData> {
        let level = LogLevel::of(&json!(request.level));
        let wished = level.map(|level| self.account.backend.relay.wish(Wish::Logs(level)));
        self.client_now(&context)?.interests.lock().logs = wished;
        Ok(())
    }
}
