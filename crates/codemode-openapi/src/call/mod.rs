//! An operation as a tool.

mod api;
mod body;
mod request;
mod response;
mod routes;
mod style;

use std::sync::Arc;

pub(crate) use api::Api;
use codemode::{BoxFuture, CallContext, Json, Tool, ToolDefinition, ToolError, ToolResult};
use codemode_advice::rest as advice;
pub(crate) use routes::Routes;

use crate::operation::{Operation, is_read};

/// A larger input is made into a request on another thread.
const MAX_QUICK_BYTES: usize = 64 << 10;

pub(crate) struct OperationTool {
    pub definition: ToolDefinition,
    pub operation: Arc<Operation>,
    pub api: Arc<Api>,
}

impl Tool for OperationTool {
    fn definition(&self) -> &ToolDefinition {
        &self.definition
    }

    fn call(&self, input: Json, context: CallContext) -> BoxFuture<'_, ToolResult> {
        Box::pin(async move {
            let is_quick = input.as_str().len() <= MAX_QUICK_BYTES;
            let (api, operation) = (self.api.clone(), self.operation.clone());
            let build = move || request::build(&api, &operation, &input);
            let request = if is_quick {
                build()
            } else {
                tokio::task::spawn_blocking(build).await?
            };
            let request = request
                .map_err(|why| ToolError::new(advice::not_sent(&self.definition.name, &why)))?;
            let response = self.api.send(request, &context).await?;
            response::read(&self.api, response, !is_read(&self.operation.method)).await
        })
    }
}
