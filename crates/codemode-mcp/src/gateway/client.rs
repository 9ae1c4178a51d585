//! One client: its run, and its calls that outlast a request.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use codemode::{Answer, Cancellation, Invocation, Run, ToolOutput, TraceContext};
use parking_lot::Mutex;
use rmcp::RoleServer;
use rmcp::model::{ErrorData, InputResponses};
use rmcp::service::RequestContext;
use serde_json::Value;
use tokio::sync::Semaphore;
use uuid::Uuid;

use super::account::{Account, Delivery, Inboxes};
use super::exchange::{self, Exchange, Step};
use super::news::Interests;
use super::peer;
use crate::relay::{Inbox, LogLevel, Party};

const MAX_CALLS: usize = 1024;

pub(super) struct Client {
    pub run: Arc<Run>,
    pub account: Arc<Account>,
    pub interests: Arc<Mutex<Interests>>,
    /// `None` if each request may be another client's.
    id: Option<Uuid>,
    open_calls: Arc<Semaphore>,
    /// A call that waits for a person holds none of these.
    running_calls: Semaphore,
    max_held_time: Duration,
    inboxes: Inboxes,
    /// When a call last ended.
    last_used: Mutex<Instant>,
    /// Calls that wait for the client to come back with answers, by `requestState`.
    held: Mutex<HashMap<String, Exchange>>,
}

pub(super) enum Call {
    Tool {
        name: String,
        arguments: Value,
    },
    Method {
        server: String,
        name: &'static str,
        params: Value,
    },
    /// An earlier one goes on, with the answers to its questions.
    Resumed {
        state: String,
        answers: InputResponses,
    },
}

impl Call {
    pub(super) fn resumed(state: Option<String>, answers: Option<InputResponses>) -> Option<Self> {
        Some(Self::Resumed {
            state: state?,
            answers: answers.unwrap_or_default(),
        })
    }

    /// Ending a cell makes room, so it waits for none.
    fn needs_room(&self) -> bool {
        match self {
            Self::Tool { name, arguments } if name == "wait" => arguments["terminate"] != true,
            _ => true,
        }
    }
}

impl Client {
    pub(super) fn new(account: &Arc<Account>, has_session: bool) -> Result<Arc<Self>, ErrorData> {
        let limits = &account.settings().code_mode;
        Ok(Arc::new(Self {
            run: Arc::new(account.new_run()?),
            account: account.clone(),
            interests: Arc::default(),
            id: (has_session || !account.is_shared()).then(Uuid::new_v4),
            open_calls: Arc::new(Semaphore::new(MAX_CALLS)),
            running_calls: Semaphore::new(account.max_running_calls.unwrap_or(MAX_CALLS)),
            max_held_time: Duration::from_secs(limits.snapshot_ttl_seconds),
            inboxes: account.inboxes(),
            last_used: Mutex::new(Instant::now()),
            held: Mutex::default(),
        }))
    }

    /// Whether it has made no call for so long that its conversation counts as over.
    pub(super) fn has_lapsed(&self) -> bool {
        self.open_calls.available_permits() == MAX_CALLS
            && self.last_used.lock().elapsed() > self.account.idle_time
    }

    /// Takes a call as far as it goes within this request.
    pub(super) async fn call(
        self: &Arc<Self>,
        call: Call,
        context: &RequestContext<RoleServer>,
    ) -> Result<Step, ErrorData> {
        let needs_room = call.needs_room();
        let log_level = self.log_level(context);
        let mut exchange = self.exchange(call, context, log_level)?;
        let step = async {
            let mut _running = None;
            if needs_room {
                _running = Some(self.running_calls.acquire().await);
                self.account.room_for_an_answer().await;
            }
            exchange.advance(context, log_level).await
        };
        let step = tokio::select! {
            biased;
            () = context.ct.cancelled() => None,
            step = step => Some(step),
            () = self.run.context().cancellation.cancelled(), if self.account.is_shared() => None,
        };
        *self.last_used.lock() = Instant::now();
        match step {
            None => Err(ErrorData::internal_error("the call was cancelled", None)),
            Some(Step::Answered(answer)) => {
                self.keep_inbox(&answer, &mut exchange);
                Ok(Step::Answered(answer))
            }
            Some(Step::Asks(mut questions)) => {
                questions.request_state = Some(self.hold(exchange));
                Ok(Step::Asks(questions))
            }
        }
    }

    /// A call that has nobody to ask. On a shared gateway it still counts as this client's, so that
    /// it hides the cause of no question about the client's other calls.
    pub(super) fn unattended(&self, invocation: Invocation) -> Invocation {
        if !self.account.is_shared() {
            return invocation;
        }
        let (party, _) = self.party(Value::Null);
        invocation.attach(Arc::new(party))
    }

    fn party(&self, abilities: Value) -> (Party, Inbox) {
        let (mut party, inbox) = Party::new(self.id.unwrap_or_else(Uuid::new_v4), abilities);
        party.account = self.account.id;
        (party, inbox)
    }

    /// In the stateless revision, only a request that asks for logs gets any.
    fn log_level(&self, context: &RequestContext<RoleServer>) -> Option<LogLevel> {
        if peer::is_stateless(context) {
            return LogLevel::of(context.meta.get("io.modelcontextprotocol/logLevel")?);
        }
        Some(self.interests.lock().log_level())
    }

    fn exchange(
        &self,
        call: Call,
        context: &RequestContext<RoleServer>,
        log_level: Option<LogLevel>,
    ) -> Result<Exchange, ErrorData> {
        let mut suspended = None;
        let (invocation, server) = match call {
            Call::Resumed { state, answers } => return self.resume(&state, answers),
            Call::Method {
                server,
                name,
                params,
            } => (Invocation::new(name, params), Some(server)),
            Call::Tool { name, arguments } => {
                suspended = arguments["runId"]
                    .as_str()
                    .filter(|_| name == "wait")
                    .map(String::from);
                (Invocation::new(name, arguments), None)
            }
        };
        let permit = self.open_calls.clone().try_acquire_owned();
        let permit = permit.map_err(|_| {
            ErrorData::invalid_request("over 1024 calls are under way; await some first", None)
        })?;
        let waited = (suspended.as_ref()).and_then(|id| self.inboxes.lock().remove_entry(id));

        let (mut party, inbox) = self.party(peer::abilities(context));
        party.log_level = log_level;
        let mut invocation = exchange::connect(invocation, party);
        if peer::is_stateless(context) {
            // Each question then takes a request, and clients allow a call only a few.
            invocation = invocation.approvals_in_rounds();
        }
        if let Some(trace) = trace_of(context) {
            invocation = invocation.trace(trace);
        }
        let run = self.run.clone();
        // The arguments stay charged for as long as they are held, which may be past the end of
        // their request.
        let delivery = Delivery::of(&context.extensions);
        // A client on stdio ends with its gateway, and so would not ask another.
        if suspended.is_some() && self.account.is_shared() {
            let delivered = Cancellation::default();
            delivery.keep(delivered.on_drop());
            invocation = invocation.delivered_on(delivered);
        }
        let answer = async move {
            let _held = (permit, delivery);
            let Some(server) = server else {
                return run.call(invocation).await;
            };
            let result = Box::pin(run.call_method(&server, invocation)).await;
            Answer::Tool(result.unwrap_or_else(|error| ToolOutput::error(error.to_string())))
        };
        Ok(Exchange::new(inbox, waited, answer))
    }

    fn resume(&self, state: &str, answers: InputResponses) -> Result<Exchange, ErrorData> {
        let held = self.held.lock().remove(state);
        let Some(mut exchange) = held else {
            let unknown = "requestState is unknown or expired; call the tool anew";
            return Err(ErrorData::invalid_params(unknown, None));
        };
        exchange.take_answers(answers);
        Ok(exchange)
    }

    /// A cell that is still suspended may have more to say. It speaks to the call that started it
    /// or, if it is durable, to the one that last replayed it.
    fn keep_inbox(&self, answer: &Answer, exchange: &mut Exchange) {
        let Answer::Cell(result) = answer else { return };
        let own = exchange.inbox.take().filter(|inbox| !inbox.is_closed());
        let own = result.run_id().map(String::from).zip(own);
        if let Some((run_id, inbox)) = own.or(exchange.waited.take()) {
            let mut inboxes = self.inboxes.lock();
            inboxes.retain(|_, inbox| !inbox.is_closed());
            inboxes.insert(run_id, inbox);
        }
    }

    /// Keeps an exchange until the client comes back with this state, or for as long as a cell is
    /// kept.
    fn hold(self: &Arc<Self>, exchange: Exchange) -> String {
        let state = Uuid::new_v4().to_string();
        let client = Arc::downgrade(self);
        let key = state.clone();
        let resumed = tokio::time::timeout(self.max_held_time, exchange.resumed());
        self.held.lock().insert(state.clone(), exchange);
        tokio::spawn(async move {
            if resumed.await.is_err()
                && let Some(client) = client.upgrade()
            {
                client.held.lock().remove(&key);
            }
        });
        state
    }
}

fn trace_of(context: &RequestContext<RoleServer>) -> Option<TraceContext> {
    let field = |name: &str| context.meta.get(name)?.as_str();
    TraceContext::new(
        field("traceparent")?,
        field("tracestate").unwrap_or_default(),
    )
}
