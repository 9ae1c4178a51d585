//! One agent's use of one tool list.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use codemode_advice::{calls, clip, names};
use codemode_catalog::Catalog;
use codemode_config::Surface;
use codemode_formats::{PayloadError, ToolFormat};
use codemode_namespaces::{
    Cancellation, Json, RunContext, ToolDefinition, ToolError, ToolOutput, ToolResult,
};
use codemode_vm::{Executor, Isolation};
use futures_lite::FutureExt;
use serde_json::{Value, json};

use crate::call::{CallPath, Judge, Request};
use crate::cell::{self, Environment};
use crate::durable::Durable;
use crate::error::Error;
use crate::group::Home;
use crate::guest::{self, Answerer};
use crate::host::Host;
use crate::id::{fingerprint, fresh_id};
use crate::invocation::{Answer, Invocation};
use crate::lineage::Lineage;
use crate::memo::{self, Memo};
use crate::options::RunOptions;
use crate::result::CellResult;
use crate::saved::Results;
use crate::scripts::Scripts;
use crate::settings::SearchLimit;
use crate::shelf::User;
use crate::surface::{self, ToolSearch};
use crate::tools::{self, OwnTools, Toolset, View, Viewer};
use crate::usage::Usage;

/// One agent's use of the tools. Dropping it ends its cells, cancels their calls and frees its
/// saved results, unless they are its [group's](crate::RunGroup). A durable cell that has answered `waiting` stays in its store.
///
/// An agent's loop sends [`tools_for`](Self::tools_for) to the model, and gives each call in the
/// reply to [`call`](Self::call).
///
/// ```
/// # use codemode_bridge as codemode;
/// use codemode::{CodeMode, RunOptions, ToolFormat};
///
/// let codemode = CodeMode::builder().config("{ tools: { codeMode: true } }".parse()?).build()?;
/// let run = codemode.run(RunOptions::new())?;
/// let request = serde_json::json!({ "tools": run.tools_for(ToolFormat::Anthropic) });
/// assert_eq!(request["tools"][0]["name"], "exec");
/// run.check_payload(&request)?;
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct Run {
    host: Arc<Host>,
    path: Arc<CallPath>,
    cells: Arc<Environment>,
    tool_search: ToolSearch,
}

impl Run {
    pub(crate) fn new(host: Arc<Host>, options: RunOptions) -> Result<Self, Error> {
        let mut context = options.context.clone();
        context.run_id = fresh_id("run");
        context.config = host.config.document().clone();
        // Options may be cloned for several runs, and each must end alone.
        context.cancellation = Cancellation::default();
        let (lineage, presence) = host.lineages.enter(&context.run_id, &options);
        let Lineage {
            owner,
            transcripts,
            history,
        } = lineage;
        let context = Arc::new(context);
        let agent = context.agent_id.as_deref();

        // This is where a policy that cannot be read is refused.
        host.inventory.toolset(agent)?;
        let own = OwnTools {
            without_tools: options.without_tools,
            client_tools: options.services.client_tools.clone(),
            control_tools: options.control_tools.clone(),
            extensions: options.extensions.as_slice().into(),
        };
        let viewer = Viewer::new(own, context.clone(), host.toolset_of(agent))?;

        let settings = &host.config.tools(agent).code_mode;
        let home = options.home.unwrap_or_else(|| Home::of_run(&context));
        let keep_for = Duration::from_secs(settings.snapshot_ttl_seconds);
        let user = User {
            run: context.run_id.as_str().into(),
            home: home.clone(),
            owner: owner.clone(),
        };
        let keep_results_for = if options.memo.is_some() {
            memo::KEEP_FOR
        } else {
            keep_for
        };
        let results = Results(
            host.results
                .of(user.clone(), history.clone(), keep_results_for),
        );
        let journals = host.journals.of(user, history.clone(), keep_for);
        let script_files = host.script_files.clone();
        let scripts = Scripts::new(script_files, owner.clone(), host.script_bytes.clone());
        let memo = options.memo.unwrap_or_default();
        scripts.restore(memo.scripts);
        for (id, value) in memo.results {
            results.save_as(&id, value);
        }
        let shapes = settings
            .learn_shapes
            .then(|| owner.shapes(host.shapes_folder.as_ref()));
        let quota = Arc::new(host.capacity.quota(owner, agent, options.backlog));
        let store = host.store.clone().filter(|_| settings.durable);
        let durable = store.map(|access| {
            let name = quota.owner.lasting_name().unwrap_or(&context.run_id);
            Durable {
                access,
                quota: quota.clone(),
                owner: fingerprint([name, agent.unwrap_or_default(), &options.durable_scope]),
                keep_for,
            }
        });
        let path = Arc::new(CallPath {
            executor: host.executor.clone(),
            run: context,
            judge: Judge::new(history, quota.clone()),
            quota: quota.clone(),
            approver: options
                .services
                .approver
                .or_else(|| host.services.approver.clone()),
            transcripts: [transcripts.as_slice(), &host.transcripts.lock()].concat(),
            tool_timeout: Duration::from_millis(settings.tool_timeout_ms),
        });
        let usage = Arc::new(Usage::new(settings.telemetry));
        let search_limit = SearchLimit::new(settings);
        let answerer = Answerer {
            quota,
            results: results.clone(),
            scripts,
            shapes: shapes.clone(),
            usage: usage.clone(),
            search_limit,
            embedding: host.embedding.clone(),
        };
        let cells = Arc::new(Environment {
            home,
            _presence: presence,
            settings: settings.clone(),
            viewer: Arc::new(viewer),
            sandbox: host.sandboxes.named_by(settings).clone(),
            parking: host.parking.clone(),
            trimmer: host.trimmer.clone(),
            path: path.clone(),
            answerer: Arc::new(answerer),
            results,
            journals,
            durable,
            sources: host.sources.clone(),
            shapes,
            usage: usage.clone(),
        });
        let tool_search = ToolSearch {
            path: path.clone(),
            usage,
            limit: search_limit,
            embedding: host.embedding.clone(),
        };
        Ok(Self {
            host,
            path,
            cells,
            tool_search,
        })
    }

    /// The tools to show to the model. The same tools give the same bytes, so prompt caches hold.
    pub fn tools(&self) -> Vec<ToolDefinition> {
        let visible = self.visible_tools();
        visible.into_iter().map(|tool| tool.definition).collect()
    }

    /// The same, as the `tools` array of a provider's request. [`call`](Self::call) takes these
    /// names too.
    pub fn tools_for(&self, format: ToolFormat) -> Vec<Value> {
        self.visible_tools()
            .iter()
            .map(|tool| format.tool(&tool.api_name, &tool.definition))
            .collect()
    }

    /// What to tell a model that may not be shown [`tools`](Self::tools) at once: which sources
    /// there are, and how to reach them. `None` if there is nothing to say.
    pub fn instructions(&self) -> Option<String> {
        surface::instructions(&self.view().toolset)
    }

    /// Has each source whose tools are stale list them anew, and waits a moment for that. Each
    /// [`call`](Self::call) does so by itself.
    pub async fn refresh(&self) {
        self.host.sources.refresh(&self.host.executor).await;
    }

    /// The names of the sources that policy leaves anything of. With a `method`, such as
    /// `prompts/list`, only those for which the run may call that.
    pub fn sources(&self, method: Option<&str>) -> Vec<String> {
        let toolset = self.view().toolset;
        let names = toolset.sources().map(|(origin, _)| origin.name());
        let offers =
            |name: &&str| method.is_none_or(|method| toolset.method(name, method).is_some());
        names.filter(offers).map(Into::into).collect()
    }

    /// Calls the [method](codemode_namespaces::SourceTools::methods) that the invocation names, as
    /// a cell would: through policy, hooks, approval and the transcript. Dropping the future
    /// cancels it.
    ///
    /// # Errors
    /// The run has no such source or method, a guard stopped the call, or it failed.
    pub async fn call_method(&self, source: &str, invocation: Invocation) -> ToolResult {
        let Invocation {
            name,
            arguments,
            caller,
            cancellation,
            ..
        } = invocation;
        let toolset = self.view().toolset;
        let method = toolset
            .method(source, &name)
            .ok_or_else(|| ToolError::new(names::not_offered(source, &name)))?;
        let mut request = Request::direct(method.clone(), arguments, &caller);
        // Clients ask for these by themselves, and for their user.
        let verb = name.rsplit('/').next();
        request.is_for_model = !matches!(verb, Some("list" | "complete" | "subscribe"));
        let call = async { self.path.call(&toolset, &caller, request).await.result };
        until_cancelled(&cancellation, call).await
    }

    /// Checks a final request to a provider. Outside code mode every request passes.
    ///
    /// # Errors
    /// In code mode its tools must be one `exec`, one `wait`, and otherwise only this run's
    /// direct-only tools.
    pub fn check_payload(&self, payload: &Value) -> Result<(), PayloadError> {
        let toolset = self.view().toolset;
        if toolset.surface != Some(Surface::CodeMode) {
            return Ok(());
        }
        let required = tools::control_names(toolset.surface);
        codemode_formats::check_payload(payload, required, |name| toolset.shown_as(name).is_some())
    }

    /// Executes a model's call. Whatever goes wrong is in the answer, for the model to read.
    ///
    /// Dropping the future cancels the call, and ends the cell of an `exec` or `wait`.
    pub async fn call(&self, invocation: Invocation) -> Answer {
        self.refresh().await;
        let view = self.view();
        let result = match (view.toolset.surface, invocation.name.as_str()) {
            (Some(Surface::CodeMode), "exec") => cell::exec(&self.cells, view, invocation).await,
            (Some(Surface::CodeMode), "wait") => cell::wait(&self.cells, view, invocation).await,
            _ => {
                // This future is large, and would make that of each cell so.
                let call = Box::pin(self.call_shown_tool(&view.toolset, &invocation));
                let result = until_cancelled(&invocation.cancellation, call).await;
                let output = result.unwrap_or_else(|error| ToolOutput::error(error.to_string()));
                return Answer::Tool(output);
            }
        };
        Answer::Cell(Box::new(result))
    }

    async fn call_shown_tool(&self, toolset: &Toolset, invocation: &Invocation) -> ToolResult {
        let Invocation {
            name,
            arguments,
            caller,
            ..
        } = invocation;
        if toolset.surface == Some(Surface::ToolSearch)
            && tools::control_names(toolset.surface).contains(&name.as_str())
        {
            return self.tool_search.call(toolset, invocation).await;
        }
        let Some(callable) = toolset.shown_as(name) else {
            let shown = clip(&toolset.visible_names.join(", "), 1000);
            return Err(ToolError::new(names::not_shown(&clip(name, 200), &shown)));
        };
        let request = Request::direct(callable.clone(), arguments.clone(), caller);
        self.path.call(toolset, caller, request).await.result
    }

    /// Runs a cell, as a model's `exec({ code })` would. Outside code mode it fails.
    pub async fn exec(&self, code: &str) -> CellResult {
        let invocation = Invocation::new("exec", json!({ "code": code }));
        self.refresh().await;
        cell::exec(&self.cells, self.view(), invocation).await
    }

    /// Continues a suspended cell, as a model's `wait({ runId })` would.
    pub async fn wait(&self, run_id: &str) -> CellResult {
        let invocation = Invocation::new("wait", json!({ "runId": run_id }));
        cell::wait(&self.cells, self.view(), invocation).await
    }

    /// [`call`](Self::call), for code that is not async.
    pub fn call_blocking(&self, invocation: Invocation) -> Answer {
        Executor::block_on(self.call(invocation))
    }

    /// [`exec`](Self::exec), for code that is not async.
    pub fn exec_blocking(&self, code: &str) -> CellResult {
        Executor::block_on(self.exec(code))
    }

    /// [`wait`](Self::wait), for code that is not async.
    pub fn wait_blocking(&self, run_id: &str) -> CellResult {
        Executor::block_on(self.wait(run_id))
    }

    /// Whether the run has the tool with this id, and no hook, rule or approval needs to see a call
    /// to it.
    pub fn is_unguarded(&self, tool_id: &str) -> bool {
        self.view().toolset.is_unguarded(tool_id)
    }

    /// Asks the run's approver about a call that another program would make, as the tool
    /// `<program>:<name>`.
    pub async fn approve(&self, program: &str, name: &str, input: Json) -> bool {
        let call = self
            .path
            .tool_call(fresh_id("call"), &format!("{program}:{name}"), name, input);
        self.path.is_approved(call).await
    }

    /// What its cells have saved, and it still has.
    pub fn memo(&self) -> Memo {
        Memo {
            results: self.cells.results.0.own().into_iter().collect(),
            scripts: self.cells.answerer.scripts.saved(),
        }
    }

    /// The catalog as it is now.
    pub fn catalog(&self) -> Arc<Catalog> {
        self.view().toolset.catalog.clone()
    }

    /// The path and text of each `.d.ts` file that an editor needs to check this run's cells.
    pub fn declarations(&self) -> Vec<(String, String)> {
        let shapes = self.cells.shapes.as_deref();
        guest::declarations(&self.view(), shapes, &self.host.script_files)
    }

    /// What tools and hooks are told of the run.
    pub fn context(&self) -> &Arc<RunContext> {
        &self.path.run
    }

    /// What stands between this run's cells and the host. On a Linux that forbids confined
    /// processes, that is known only once a cell has started.
    pub fn isolation(&self) -> Isolation {
        self.cells.sandbox.isolation()
    }

    fn visible_tools(&self) -> Vec<surface::VisibleTool> {
        surface::visible_tools(&self.cells.settings, &self.view(), &self.host.script_files)
    }

    fn view(&self) -> View {
        self.cells.viewer.view()
    }
}

impl Drop for Run {
    fn drop(&mut self) {
        self.context().cancellation.cancel();
        self.host.trimmer.trim_soon();
    }
}

impl fmt::Debug for Run {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_tuple("Run").field(self.context()).finish()
    }
}

async fn until_cancelled(
    cancellation: &Cancellation,
    call: impl Future<Output = ToolResult>,
) -> ToolResult {
    let cancelled = async {
        cancellation.cancelled().await;
        Err(ToolError::new(calls::CANCELLED))
    };
    cancelled.or(call).await
}
