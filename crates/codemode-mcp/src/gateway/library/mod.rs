//! The client is the Python or TypeScript library, which has started this program.
//!
//! Beside `tools/call`, the two speak an extension of MCP that may change with each version. The
//! library declares its functions in `initialize`, names a conversation in each request, and asks
//! `codemode/definitions` and `codemode/end`. We ask `codemode/call` and `codemode/approve`.

mod functions;

use std::collections::HashMap;
use std::sync::Arc;

use codemode::{Invocation, Run, ToolFormat};
use parking_lot::Mutex;
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CustomRequest, CustomResult, ErrorData,
    InitializeRequestParams, InitializeResult, ServerCapabilities, ServerConfig,
};
use rmcp::service::RequestContext;
use rmcp::{RoleServer, ServerHandler};
use serde::Deserialize;
use serde_json::{Value, json};

use super::backend::Backend;
use super::tools;

const MAX_CONVERSATIONS: usize = 10_000;
const MAX_ID_BYTES: usize = 256;

type Context = RequestContext<RoleServer>;

pub(super) struct Library {
    backend: Backend,
    conversations: Mutex<HashMap<String, Arc<Run>>>,
    on_greeting: Box<dyn Fn() + Send + Sync>,
}

#[derive(Deserialize)]
#[serde(tag = "method", content = "params")]
enum Request {
    #[serde(rename = "codemode/definitions")]
    Definitions {
        conversation: String,
        format: Format,
    },
    #[serde(rename = "codemode/end")]
    End { conversation: String },
}

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
enum Format {
    OpenaiChat,
    OpenaiResponses,
    Anthropic,
}

impl Library {
    pub(super) fn new(backend: Backend, on_greeting: impl Fn() + Send + Sync + 'static) -> Self {
        Self {
            backend,
            conversations: Mutex::default(),
            on_greeting: Box::new(on_greeting),
        }
    }

    /// The run of a conversation, which begins with its first use.
    fn run(&self, conversation: &str, context: &Context) -> Result<Arc<Run>, ErrorData> {
        let mut conversations = self.conversations.lock();
        if let Some(run) = conversations.get(conversation) {
            return Ok(run.clone());
        }
        if conversation.len() > MAX_ID_BYTES {
            return Err(invalid("A conversation's id may have at most 256 bytes."));
        }
        if conversations.len() >= MAX_CONVERSATIONS {
            return Err(invalid(
                "10,000 conversations are open. Close those that have ended.",
            ));
        }
        let peer = context.peer.clone();
        let options = self
            .backend
            .options_for(None)
            .session(conversation, conversation)
            .approver(move |call| functions::is_approved(peer.clone(), call));
        let run = Arc::new(self.backend.codemode.run(options).map_err(invalid)?);
        conversations.insert(conversation.into(), run.clone());
        Ok(run)
    }

    async fn definitions(&self, run: &Run, format: Format) -> Value {
        self.backend.started.clone().await;
        run.refresh().await;
        let tools = run.tools_for(match format {
            Format::OpenaiChat => ToolFormat::OpenAiChat,
            Format::OpenaiResponses => ToolFormat::OpenAiResponses,
            Format::Anthropic => ToolFormat::Anthropic,
        });
        json!({ "tools": tools, "instructions": run.instructions() })
    }

    fn end(&self, conversation: &str) {
        let run = self.conversations.lock().remove(conversation);
        // A call that is under way still holds the run.
        if let Some(run) = run {
            run.context().cancellation.cancel();
        }
    }
}

impl ServerHandler for Library {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
            .with_server_info(crate::text::implementation())
    }

    async fn initialize(
        &self,
        request: InitializeRequestParams,
        context: Context,
    ) -> Result<InitializeResult, ErrorData> {
        let abilities = serde_json::to_value(&request.capabilities).unwrap_or_default();
        let declared = &abilities["experimental"]["codemode/functions"]["tools"];
        let plugin = functions::plugin(declared, &context.peer).map_err(invalid)?;
        self.backend.codemode.register(plugin).map_err(invalid)?;
        (self.on_greeting)();
        context.peer.set_peer_info(request.clone());
        self.negotiate_initialize(&request)
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: Context,
    ) -> Result<CallToolResponse, ErrorData> {
        let conversation = context.meta.get("codemode/conversation");
        let conversation = conversation.and_then(Value::as_str).unwrap_or_default();
        let run = self.run(conversation, &context)?;
        let arguments = Value::from(request.arguments.unwrap_or_default());
        let answer = async {
            self.backend.started.clone().await;
            run.call(Invocation::new(request.name, arguments)).await
        };
        match context.ct.run_until_cancelled(answer).await {
            Some(answer) => Ok(tools::result(answer).0.into()),
            None => Err(ErrorData::internal_error("the call was cancelled", None)),
        }
    }

    async fn on_custom_request(
        &self,
        request: CustomRequest,
        context: Context,
    ) -> Result<CustomResult, ErrorData> {
        let request = json!({ "method": request.method, "params": request.params });
        Ok(CustomResult(
            match Request::deserialize(request).map_err(invalid)? {
                Request::Definitions {
                    conversation,
                    format,
                } => {
                    let run = self.run(&conversation, &context)?;
                    self.definitions(&run, format).await
                }
                Request::End { conversation } => {
                    self.end(&conversation);
                    json!({})
                }
            },
        ))
    }
}

fn invalid(cause: impl ToString) -> ErrorData {
    ErrorData::invalid_params(cause.to_string(), None)
}
