//! One client: its run, and its calls that outlast a request.

use std::collections::HashMap;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use codemode::{Answer, Invocation, Run, ToolOutput};
use parking_lot::Mutex;
use rmcp::RoleServer;
use rmcp::model::{CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, ErrorData};
use rmcp::service::RequestContext;
use serde_json::Value;
use tokio::sync::Semaphore;

use super::Gateway;
use super::exchange::{self, Exchange, Inbox, Step};

const MAX_CALLS: usize = 1024;

pub(super) struct Client {
    pub run: Arc<Run>,
    pub watched: OnceLock<()>,
    /// Set once its account knows it by its HTTP session.
    pub known: OnceLock<()>,
    calls: Arc<Semaphore>,
    share: Arc<Semaphore>,
    patience: Duration,
    /// What suspended cells have to say, by `runId`. The next `wait` passes it on.
    inboxes: Mutex<HashMap<String, Inbox>>,
    /// Calls that wait for the client to come back with a person's answer, by `requestState`.
    held: Mutex<HashMap<String, Exchange>>,
}

impl Client {
    pub(super) fn new(gateway: &Gateway, share: Option<usize>) -> Result<Arc<Self>, codemode::Error> {
        let session = uuid::Uuid::new_v4().to_string();
        Ok(Arc::new(Self {
            run: Arc::new(gateway.codemode.run((gateway.options)().session(&session, format!("mcp:{session}")))?),
            watched: OnceLock::new(),
            known: OnceLock::new(),
            calls: Arc::new(Semaphore::new(MAX_CALLS)),
            share: Arc::new(Semaphore::new(share.unwrap_or(MAX_CALLS))),
            patience: Duration::from_secs(gateway.codemode.config().tools(None).code_mode.snapshot_ttl_seconds),
            inboxes: Mutex::default(),
            held: Mutex::default(),
        }))
    }

    pub(super) async fn call(
        self: &Arc<Self>,
        request: CallToolRequestParams,
        context: &RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        // Ending a cell makes room, so it waits for none.
        let terminates = request.name == "wait"
            && request.arguments.as_ref().is_some_and(|arguments| arguments.get("terminate") == Some(&true.into()));
        let mut exchange = match &request.request_state {
            Some(state) => {
                let held = self.held.lock().remove(state);
                let mut exchange = held.ok_or_else(|| {
                    ErrorData::invalid_params("requestState is unknown or expired; call the tool anew", None)
                })?;
                exchange.take_answers(&request.input_responses.unwrap_or_default());
                exchange
            }
            None => self.begin(request, context)?,
        };
        // A call that waits for a person holds no turn.
        let turn = async {
            let _turn = if terminates { None } else { Some(self.share.acquire().await) };
            exchange.advance(context).await
        };
        match context.ct.run_until_cancelled(turn).await {
            None => Err(ErrorData::internal_error("the call was cancelled", None)),
            Some(Step::Answered(answer)) => {
                if let (Answer::Cell(result), Some(inbox)) = (&answer, exchange.inbox.take())
                    && let Some(run_id) = result.run_id().or(exchange.waited.as_deref())
                {
                    let mut inboxes = self.inboxes.lock();
                    inboxes.retain(|_, inbox| !inbox.is_closed());
                    inboxes.insert(run_id.into(), inbox);
                }
                Ok(result_of(answer).into())
            }
            Some(Step::Asks(mut questions)) => {
                questions.request_state = Some(self.hold(exchange));
                Ok(questions.into())
            }
        }
    }

    fn begin(
        &self,
        request: CallToolRequestParams,
        context: &RequestContext<RoleServer>,
    ) -> Result<Exchange, ErrorData> {
        let place = self.calls.clone().try_acquire_owned();
        let place =
            place.map_err(|_| ErrorData::invalid_request("over 1024 calls are under way; await some first", None))?;
        let arguments = Value::from(request.arguments.unwrap_or_default());
        let waited = arguments["runId"]
            .as_str()
            .filter(|_| request.name == "wait")
            .and_then(|run_id| self.inboxes.lock().remove_entry(run_id));
        let (waited, cells_inbox) = waited.unzip();
        let (invocation, inbox) = exchange::connect(Invocation::new(request.name, arguments), context);
        let run = self.run.clone();
        Ok(Exchange::new(cells_inbox.unwrap_or(inbox), waited, async move {
            let _place = place;
            run.call(invocation).await
        }))
    }

    fn hold(self: &Arc<Self>, exchange: Exchange) -> String {
        let (state, client, patience) = (uuid::Uuid::new_v4().to_string(), Arc::downgrade(self), self.patience);
        let (key, resumed) = (state.clone(), exchange.resumed());
        self.held.lock().insert(state.clone(), exchange);
        tokio::spawn(async move {
            if tokio::time::timeout(patience, resumed).await.is_err()
                && let Some(client) = client.upgrade()
            {
                client.held.lock().remove(&key);
            }
        });
        state
    }
}

fn result_of(answer: Answer) -> CallToolResult {
    // A cell's result is for the model, and a client that got it twice might show it twice.
    let is_cell = matches!(answer, Answer::Cell(_));
    let output: ToolOutput = answer.into_output();
    let block = |block: Value| {
        serde::Deserialize::deserialize(&block).unwrap_or_else(|_| ContentBlock::text(block.to_string()))
    };
    let content = output.blocks().into_owned().into_iter().map(block).collect();
    let mut result = if output.is_error { CallToolResult::error(content) } else { CallToolResult::success(content) };
    result.structured_content = output.details.filter(|_| !is_cell).and_then(|details| details.parse().ok());
    result
}
