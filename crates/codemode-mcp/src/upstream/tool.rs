//! A server's tool or method, as a [`Tool`].

use std::sync::Arc;
use std::time::Duration;

use codemode::{
    BoxFuture, CallContext, Json, Tool, ToolDefinition, ToolError, ToolOutput, ToolResult,
};
use codemode_advice::servers as advice;
use rmcp::model::ErrorData;
use rmcp::service::ServiceError;
use serde_json::{Value, json};

use super::call::{Call, CallError};
use super::connection::Connection;
use super::decode::MALFORMED;
use super::dialer::Dialer;
use super::http::{Failure, Kind};
use super::results::Role;

/// How much of an error's `data` is passed on.
const MAX_DATA_CHARS: usize = 2000;
/// How long a call that has changed the server's tools waits for the new list.
const LISTING_PATIENCE: Duration = Duration::from_secs(2);
const PING_PATIENCE: Duration = Duration::from_secs(5);

pub(super) struct ServerTool {
    pub definition: ToolDefinition,
    pub dialer: Arc<Dialer>,
    pub role: Role,
}

impl Tool for ServerTool {
    fn definition(&self) -> &ToolDefinition {
        &self.definition
    }

    fn call(&self, input: Json, context: CallContext) -> BoxFuture<'_, ToolResult> {
        Box::pin(async move {
            let connection = self.dialer.connection().await;
            let connection =
                connection.map_err(|problem| self.error(&advice::unavailable(&problem)))?;
            let signals = &connection.handler.0;
            let changes_before = *signals.changes.borrow();
            let result = self.exchange(&connection, &input, &context).await;
            if self.is_called_unknown(&result) && self.dialer.may_doubt_list() {
                connection.handler.tools_changed();
            }
            // So the next cell has the tool that this call has unlocked.
            let changes = *signals.changes.borrow();
            if changes != changes_before {
                let mut listed = signals.listed.subscribe();
                let listed = tokio::time::timeout(
                    LISTING_PATIENCE,
                    listed.wait_for(|listed| *listed >= changes),
                );
                Box::pin(context.untimed(async { drop(listed.await) })).await;
            }
            result
        })
    }
}

impl ServerTool {
    async fn exchange(
        &self,
        connection: &Connection,
        input: &Json,
        context: &CallContext,
    ) -> ToolResult {
        let name = &self.definition.name;
        // There a subscription is a stream, which the supervisor opens.
        if self.role == Role::Method && name == "resources/subscribe" && connection.is_stateless() {
            return Ok(ToolOutput::json(json!({})));
        }
        let mut output = match Call::new(connection, context)
            .make(name, self.role, input)
            .await
        {
            Ok(output) => output,
            Err(CallError::Undone(what)) => return Err(self.error(&what)),
            Err(CallError::InDoubt(what)) => return Err(self.error(&what).cut_off()),
            Err(CallError::Service(error)) => match *error {
                ServiceError::McpError(refusal) if self.role == Role::Method => {
                    self.refused_method(&refusal)
                }
                error => return Err(Box::pin(self.explain(&error, connection)).await),
            },
        };
        if output.is_error {
            // Without blocks of its own, the reason is read from the structured content.
            output.content.take_if(|blocks| blocks.is_empty());
            self.redact(&mut output);
        }
        Ok(output)
    }

    /// Its details are the server's error, for a client that the gateway passes it on to.
    fn refused_method(&self, refusal: &ErrorData) -> ToolOutput {
        let mut output = ToolOutput::error(self.refused(refusal).to_string());
        output.details = Json::new(refusal).ok();
        output
    }

    /// Whether the server says that it does not have this tool. There is no code for that alone.
    fn is_called_unknown(&self, result: &ToolResult) -> bool {
        let mut text = match result {
            _ if self.role == Role::Method => return false,
            Ok(output) if !output.is_error => return false,
            Ok(output) => output.to_text(),
            Err(error) => error.to_string(),
        };
        text.truncate(text.floor_char_boundary(600));
        text.make_ascii_lowercase();
        let words = [
            "unknown",
            "not found",
            "no such",
            "not exist",
            "not available",
            "disabled",
        ];
        let names_it =
            text.contains("tool") || text.contains(&self.definition.name.to_ascii_lowercase());
        names_it && words.iter().any(|word| text.contains(word))
    }

    /// Servers quote the request that was refused, credential and all.
    fn redact(&self, output: &mut ToolOutput) {
        let secrets = &self.dialer.setting.secrets;
        for block in output.content.iter_mut().flatten() {
            for place in ["/text", "/resource/text"] {
                if let Some(Value::String(text)) = block.pointer_mut(place) {
                    *text = secrets.redact(text).into_owned();
                }
            }
        }
        for json in [&mut output.details, &mut output.meta] {
            *json = json
                .take()
                .and_then(|json| serde_json::from_str(&secrets.redact(json.as_str())).ok());
        }
    }

    async fn explain(&self, error: &ServiceError, connection: &Connection) -> ToolError {
        if let Some(command) = crate::oauth::login_command(&self.dialer.setting.name, error) {
            // The next call connects anew, and so reads the tokens of a login that happened
            // meanwhile.
            connection.retired.cancel();
            return self.error(&advice::needs_login(&command));
        }
        match error {
            ServiceError::McpError(refusal) if refusal.message.starts_with(MALFORMED) => {
                self.refused(refusal).cut_off()
            }
            ServiceError::McpError(refusal) => self.refused(refusal),
            ServiceError::TransportSend(error) if !connection.peer.is_transport_closed() => {
                let Failure { kind, message } = Failure::of(error);
                match kind {
                    Kind::CutOff => self.error(&advice::cut_off(&message)).cut_off(),
                    Kind::BadRequest if has_lost_session(connection).await => {
                        connection.retired.cancel();
                        self.error(&advice::lost_session(&message))
                    }
                    _ => self.error(&advice::failed(&message)),
                }
            }
            // Over HTTP, one response may end early while the others go on.
            _ if !connection.lost.is_cancelled() && !connection.peer.is_transport_closed() => {
                self.error(&advice::cut_off(advice::NO_ANSWER)).cut_off()
            }
            _ => {
                connection.lost.cancel();
                self.error(advice::STOPPED).cut_off()
            }
        }
    }

    fn refused(&self, refusal: &ErrorData) -> ToolError {
        let data = refusal
            .data
            .as_ref()
            .map(|data| format!(" {data}"))
            .unwrap_or_default();
        let data: String = self
            .dialer
            .setting
            .secrets
            .redact(&data)
            .chars()
            .take(MAX_DATA_CHARS)
            .collect();
        self.error(&advice::refused(refusal.code.0, &refusal.message, &data))
    }

    fn error(&self, what: &str) -> ToolError {
        let setting = &self.dialer.setting;
        ToolError::new(format!(
            "The server {} {}",
            setting.name,
            setting.secrets.redact(what)
        ))
    }
}

/// A server that has forgotten a session should answer 404. Many answer 400, as they do to one bad
/// call. A ping tells which.
async fn has_lost_session(connection: &Connection) -> bool {
    if connection.is_stateless() {
        return false;
    }
    match connection.request("ping", json!({}), PING_PATIENCE).await {
        Err(ServiceError::TransportSend(error)) => Failure::of(&error).kind == Kind::BadRequest,
        _ => false,
    }
}
