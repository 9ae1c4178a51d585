//! What one run is for, and what it has beside the common tools.

use std::any::Any;
use std::sync::Arc;

use codemode_namespaces::{RunContext, Tool, ToolCall};
use serde_json::Value;

use crate::approver::{self, Approval, Approver};
use crate::extension::Extension;
use crate::group::{Home, RunGroup};
use crate::history::History;
use crate::memo::Memo;
use crate::owner::{Owner, Resource};
use crate::transcript::Transcript;

/// What a host may give to all runs or to one.
#[derive(Clone, Default)]
pub(crate) struct Services {
    pub client_tools: Vec<(String, Arc<dyn Tool>)>,
    pub approver: Option<Approver>,
    pub transcripts: Vec<Arc<dyn Transcript>>,
}

/// What one run is for, and what it has beside the common tools. See
/// [`CodeMode::run`](crate::CodeMode::run).
///
/// ```
/// # use codemode_bridge as codemode;
/// use codemode::{Record, RunOptions};
///
/// let options = RunOptions::new()
///     .agent("support")
///     .approver(|call| async move { call.tool_name != "refund" })
///     .transcript(|record: &Record<'_>| println!("{}: {:?}", record.call.tool_id, record.status));
/// ```
#[derive(Clone, Default)]
#[must_use]
pub struct RunOptions {
    pub(crate) context: RunContext,
    pub(crate) services: Services,
    pub(crate) control_tools: Vec<Arc<dyn Tool>>,
    pub(crate) extensions: Vec<Arc<dyn Extension>>,
    pub(crate) without_tools: bool,
    pub(crate) owner: Option<Owner>,
    pub(crate) memo: Option<Memo>,
    pub(crate) backlog: Option<Resource>,
    pub(crate) durable_scope: String,
    pub(crate) history: Option<History>,
    pub(crate) home: Option<Home>,
}

impl RunOptions {
    /// A run with the global settings, and no session.
    pub fn new() -> Self {
        Self::default()
    }

    /// Uses the settings of this agent in `agents.list`, if it stands there.
    pub fn agent(mut self, id: impl Into<String>) -> Self {
        self.context.agent_id = Some(id.into());
        self
    }

    /// Names the conversation.
    pub fn session(mut self, id: impl Into<String>, key: impl Into<String>) -> Self {
        self.context.session_id = Some(id.into());
        self.context.session_key = Some(key.into());
        self
    }

    /// Says whose run it is, for traces, logs and metrics.
    pub fn caller(mut self, name: impl Into<String>) -> Self {
        self.context.caller = Some(name.into());
        self
    }

    /// Makes it go on with a conversation that earlier runs have had a part in.
    pub fn history(mut self, history: History) -> Self {
        self.history = Some(history);
        self
    }

    /// Starts it with what an earlier run has saved. Its results then last as long as it does.
    pub fn memo(self, memo: Memo) -> Self {
        Self {
            memo: Some(memo),
            ..self
        }
    }

    /// Sets its [`attachment`](RunContext::attachment).
    pub fn attach(mut self, attachment: Arc<dyn Any + Send + Sync>) -> Self {
        self.context.attachment = Some(attachment);
        self
    }

    /// Makes its cells and saved results the group's.
    pub fn group(mut self, group: &RunGroup) -> Self {
        self.home = Some(group.0.clone());
        self
    }

    /// Says who spoke to the agent.
    pub fn sender(mut self, sender: impl Into<String>) -> Self {
        self.context.sender = Some(sender.into());
        self
    }

    /// Says where they spoke.
    pub fn channel(mut self, channel: impl Into<String>) -> Self {
        self.context.channel = Some(channel.into());
        self
    }

    /// Passes the host's own sandbox policy on to tools.
    pub fn sandbox_policy(mut self, policy: Value) -> Self {
        self.context.sandbox_policy = policy;
        self
    }

    /// Charges the run's cells and saved results to this owner. Without one, the run is a
    /// [sole](Owner::sole) owner.
    pub fn owner(self, owner: Owner) -> Self {
        Self {
            owner: Some(owner),
            ..self
        }
    }

    /// Keeps the run's durable cells from runs with another scope. Otherwise any run that has the
    /// same agent and an owner of the same [name](Owner::named) can continue one, given its id.
    pub fn durable_scope(mut self, scope: impl Into<String>) -> Self {
        self.durable_scope = scope.into();
        self
    }

    /// Makes it a run that a cell of another has started. It has that one's owner, caller, sender,
    /// channel and sandbox policy, and its records also go to that one's transcripts. What either
    /// has called counts for both.
    pub fn child_of(mut self, parent: &RunContext) -> Self {
        let context = &mut self.context;
        context.caller.clone_from(&parent.caller);
        context.sender.clone_from(&parent.sender);
        context.channel.clone_from(&parent.channel);
        context.sandbox_policy.clone_from(&parent.sandbox_policy);
        context.parent = Some(Arc::new(parent.clone()));
        self
    }

    /// Lets no cell start or go on while the owner is past its limit of this resource, such as
    /// answers that it has yet to read.
    pub fn back_pressure(self, backlog: Resource) -> Self {
        Self {
            backlog: Some(backlog),
            ..self
        }
    }

    /// Gives the run no tools at all, not even `exec`, as for a raw model call.
    pub fn without_tools(self) -> Self {
        Self {
            without_tools: true,
            ..self
        }
    }

    /// Adds an untrusted tool with the id `client:<app>:<tool>`, for this run alone.
    pub fn client_tool(mut self, app: impl Into<String>, tool: impl Tool) -> Self {
        self.services
            .client_tools
            .push((app.into(), Arc::new(tool)));
        self
    }

    /// Adds a tool of the host's own machinery, such as one that takes a final answer. Like `exec`,
    /// it is always shown, cannot be called from a cell, and is outside policy.
    pub fn control_tool(mut self, tool: impl Tool) -> Self {
        self.control_tools.push(Arc::new(tool));
        self
    }

    /// Replaces the builder's approver for this run.
    pub fn approver<F>(mut self, approve: impl Fn(ToolCall) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = bool> + Send + 'static,
    {
        self.services.approver = Some(approver::boxed(approve));
        self
    }

    /// The same with an approver that may give a [wider yes](Approval). A cell asks it about one
    /// call of a tool at a time.
    pub fn scoped_approver<F>(mut self, ask: impl Fn(ToolCall) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Approval> + Send + 'static,
    {
        self.services.approver = Some(approver::scoped(ask));
        self
    }

    /// Adds a sink for this run's records.
    pub fn transcript(mut self, transcript: impl Transcript) -> Self {
        self.services.transcripts.push(Arc::new(transcript));
        self
    }

    /// Adds to the guest of each of this run's cells.
    pub fn extension(mut self, extension: impl Extension) -> Self {
        self.extensions.push(Arc::new(extension));
        self
    }
}
