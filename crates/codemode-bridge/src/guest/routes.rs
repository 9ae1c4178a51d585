//! From a guest's call to the tool that it means, and from the tool's result to what that route
//! gives.
//!
//! The guest can forge any request, so a route is found in the run's own toolset or not at all.

use std::borrow::Cow;
use std::sync::Arc;

use codemode_advice::{calls, clip, names as advice};
use codemode_catalog::Among;
use codemode_namespaces::{Json, ResolvedScope, ToolResult};
use codemode_vm::{Rejection, Reply};
use serde::Serialize;
use serde_json::Value;

use super::requests::Target;
use super::{names, reply};
use crate::tools::{Callable, Toolset, View, details};

const MAX_ERROR_CHARS: usize = 16 << 10;

#[derive(Clone)]
pub(crate) struct Route {
    pub callable: Callable,
    kind: Kind,
}

/// What the guest gets of a result.
#[derive(Clone)]
enum Kind {
    /// The details alone.
    Value,
    /// The same, of a source's method, which only reads.
    Method,
    /// An [`Envelope`].
    Envelope,
    /// A [`SourceResult`], even for a tool's error.
    SourceTool,
    /// The details alone, after the function at this path has mapped the arguments to an input.
    Namespace {
        scope: Arc<ResolvedScope>,
        path: String,
    },
}

impl Route {
    pub(crate) fn find(view: &View, target: &Target) -> Option<Self> {
        let catalog = &view.toolset.catalog;
        let route = |id: &str, kind| {
            Some(Self {
                callable: view.toolset.callable(id)?.clone(),
                kind,
            })
        };
        match target {
            Target::Call { id } => route(catalog.get(id, Among::Tools)?.id(), Kind::Envelope),
            Target::CallValue { id } => route(catalog.get(id, Among::Tools)?.id(), Kind::Value),
            Target::Shortcut { name } => route(catalog.shortcut(name)?.id(), Kind::Value),
            Target::SourceTool { source, tool } => {
                let (_, entry) = catalog.server(source)?.tool(tool)?;
                route(entry.id(), Kind::SourceTool)
            }
            Target::SourceMethod {
                source,
                group,
                verb,
            } => {
                let source = catalog.server(source)?.name();
                let callable = view
                    .toolset
                    .method(source, &format!("{}/{verb}", group.name()))?;
                Some(Self {
                    callable: callable.clone(),
                    kind: Kind::Method,
                })
            }
            Target::Namespace { id, path } => {
                let visible = view
                    .namespaces
                    .iter()
                    .find(|visible| visible.namespace.id == *id)?;
                let kind = Kind::Namespace {
                    scope: visible.scope.clone(),
                    path: path.clone(),
                };
                route(&visible.tool_id(visible.scope.tool(path)?), kind)
            }
            Target::Extension { .. } => None,
        }
    }

    /// Why [`find`](Self::find) finds no route. This may take long.
    pub(crate) fn why_missing(
        toolset: &Toolset,
        latest: &View,
        target: Option<&Target>,
    ) -> Rejection {
        match target {
            Some(target) if Self::find(latest, target).is_some() => advice::ADDED_MEANWHILE.into(),
            Some(Target::Call { id } | Target::CallValue { id }) => {
                names::missing_tool(toolset, id).into()
            }
            Some(Target::SourceMethod { source, group, .. }) => {
                advice::not_offered(source, group.name()).into()
            }
            _ => advice::NO_ROUTE.into(),
        }
    }

    /// On such a route a tool's error reaches the guest as a value, which it may overlook.
    pub(crate) fn is_to_source_tool(&self) -> bool {
        matches!(self.kind, Kind::SourceTool)
    }

    /// Here a source's own word counts, since a lie could only have its own tool called again.
    pub(crate) fn is_write(&self) -> bool {
        !matches!(self.kind, Kind::Method) && !self.callable.entry().definition().replay_safe
    }

    /// A namespace runs a plugin's mapper, which nobody has marked as safe.
    pub(crate) fn is_replay_safe(&self) -> bool {
        self.callable.is_replay_safe() && !matches!(self.kind, Kind::Namespace { .. })
    }

    pub(crate) fn input(&self, given: Json) -> Result<Json, Rejection> {
        match &self.kind {
            Kind::Namespace { scope, path } => scope
                .input(path, &given)
                .map_err(|error| error.to_string().into()),
            _ => Ok(given),
        }
    }

    pub(crate) fn reply(&self, result: &ToolResult) -> Reply {
        let output = result
            .as_ref()
            .map_err(|error| self.rejection(&error.to_string()))?;
        if output.is_error && !self.is_to_source_tool() {
            return Err(self.rejection(&output.to_text()));
        }
        match self.kind {
            Kind::Value | Kind::Method | Kind::Namespace { .. } => {
                reply::within_limits(details(output).as_str().to_owned(), 0)
            }
            Kind::Envelope => {
                let envelope = Envelope {
                    tool: self.callable.entry().summary(),
                    result: EnvelopeResult {
                        content: &output.blocks(),
                        details: &details(output),
                        meta: output.meta.as_ref(),
                    },
                };
                reply::within_limits(reply::json(&envelope)?, 2)
            }
            Kind::SourceTool => {
                // MCP repeats the data as text, which a body is too large for.
                let content = match output.http {
                    Some(_) => output.content.as_deref().unwrap_or_default().into(),
                    None => output.blocks(),
                };
                let result = SourceResult {
                    content,
                    http: output.http.as_ref(),
                    structured_content: output.details.as_ref(),
                    is_error: output.is_error,
                    meta: output.meta.as_ref(),
                };
                reply::within_limits(reply::json(&result)?, 1)
            }
        }
    }

    fn rejection(&self, message: &str) -> Rejection {
        match message.trim() {
            "" => calls::failed_silently(self.callable.entry().id()).into(),
            message => clip(message, MAX_ERROR_CHARS).into(),
        }
    }
}

#[derive(Serialize)]
struct Envelope<'a, T> {
    tool: T,
    result: EnvelopeResult<'a>,
}

#[derive(Serialize)]
struct EnvelopeResult<'a> {
    content: &'a [Value],
    details: &'a Json,
    #[serde(rename = "_meta", skip_serializing_if = "Option::is_none")]
    meta: Option<&'a Json>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct SourceResult<'a> {
    content: Cow<'a, [Value]>,
    #[serde(skip_serializing_if = "Option::is_none")]
    structured_content: Option<&'a Json>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    is_error: bool,
    #[serde(rename = "_meta", skip_serializing_if = "Option::is_none")]
    meta: Option<&'a Json>,
    #[serde(skip_serializing_if = "Option::is_none")]
    http: Option<&'a Json>,
}
