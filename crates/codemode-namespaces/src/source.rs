//! Tools that come from outside, and may change.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::Duration;

use event_listener::Event;

use crate::{BoxFuture, Cancellation, Json, Tool};

/// A named set of tools that takes time to start, may fail, and may change: an MCP server, a
/// database, a web API. For a fixed set of your own functions, a [`Plugin`](crate::Plugin) is less
/// work.
///
/// A cell calls its tools as `MCP.<name>.<tool>(input)`, and their ids are `mcp:<name>:<tool>`,
/// whatever the source speaks. Search, declarations, policy, hooks and approval apply by
/// themselves. Hand one to `CodeMode::add_source`.
///
/// ```
/// use std::sync::Arc;
///
/// use codemode_namespaces::{
///     BoxFuture, SourceLink, SourceState, SourceTools, Tool, ToolError, ToolSource, tool_fn,
/// };
///
/// #[derive(serde::Deserialize, schemars::JsonSchema)]
/// struct Key { key: String }
///
/// struct Dictionary;
///
/// impl ToolSource for Dictionary {
///     fn name(&self) -> &str {
///         "dictionary"
///     }
///
///     fn serve(self: Box<Self>, link: SourceLink) -> BoxFuture<'static, ()> {
///         Box::pin(async move {
///             // Connect here. If that fails, report `SourceState::Down`.
///             let look_up = tool_fn("look_up", "Defines a word.", |Key { key }, _| async move {
///                 Ok::<_, ToolError>(format!("{key}: a word"))
///             });
///             let tools: [Arc<dyn Tool>; 1] = [Arc::new(look_up)];
///             link.report(SourceState::Up(SourceTools::new(tools)));
///             link.stopped().await;
///             // Disconnect here.
///         })
///     }
/// }
/// ```
pub trait ToolSource: Send + 'static {
    /// Unique among a host's sources.
    fn name(&self) -> &str;

    /// What stands behind the name, such as a URL. A durable cell that has called the source is
    /// refused once this differs. Only a hash of it is stored.
    fn identity(&self) -> String {
        String::new()
    }

    /// With `true`, its tools count as those of a plugin of this name: their schemas are enforced
    /// and shown to the model unasked, and a cell calls them through `tools`. Their ids are then
    /// `openclaw:<name>:<tool>`.
    fn is_trusted(&self) -> bool {
        false
    }

    /// How many calls to its tools and methods may run at once, in all runs together. Time in that
    /// queue is no part of a call's timeout.
    fn max_concurrency(&self) -> Option<usize> {
        None
    }

    /// Runs the source on the host's executor, and reports each change of its state to `link`.
    ///
    /// The future may end early if nothing will change. It should end soon after
    /// [`SourceLink::stopped`], and is dropped if the host does not wait for that. If it panics,
    /// or ends before any report, the source is down.
    fn serve(self: Box<Self>, link: SourceLink) -> BoxFuture<'static, ()>;
}

/// A source's connection to its host.
#[derive(Clone)]
pub struct SourceLink {
    stop: Cancellation,
    report: Arc<dyn Fn(SourceState) + Send + Sync>,
    wish: Arc<Wish>,
}

/// The host's wish for a new report.
#[derive(Default)]
struct Wish {
    is_open: AtomicBool,
    made: Event,
}

impl SourceLink {
    /// A link whose reports go to `report`. A host makes one, and so may a test of a source.
    pub fn new(stop: Cancellation, report: impl Fn(SourceState) + Send + Sync + 'static) -> Self {
        Self {
            stop,
            report: Arc::new(report),
            wish: Arc::default(),
        }
    }

    /// Replaces the source's state. Runs see it at their next call, and a cell keeps the tools that
    /// it started with.
    ///
    /// This thread takes the tools in, which for tens of thousands takes a good part of a second. A
    /// tool that is the very same `Arc` as in the last report costs nearly nothing.
    pub fn report(&self, state: SourceState) {
        (self.report)(state);
    }

    /// Ends when the tools are needed after their [`fresh_for`](SourceTools::fresh_for). The source
    /// should then report again; the host waits a moment for that. A source that is down is not
    /// asked, and must try again by itself.
    pub async fn report_wanted(&self) {
        loop {
            let made = self.wish.made.listen();
            if self.wish.is_open.swap(false, SeqCst) {
                return;
            }
            made.await;
        }
    }

    /// The host's side of [`report_wanted`](Self::report_wanted).
    pub fn want_report(&self) {
        self.wish.is_open.store(true, SeqCst);
        self.wish.made.notify(usize::MAX);
    }

    /// Ends when the host wants the source to stop.
    pub async fn stopped(&self) {
        self.stop.cancelled().await;
    }
}

/// Where a source stands.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub enum SourceState {
    /// It has not reported yet. A cell that names it is told to try again.
    Starting,
    /// It can be used.
    Up(SourceTools),
    /// It cannot be used. If it has been up, its tools stay, so that a call can reconnect,
    /// and only their errors can tell a cell why. The host never restarts a source.
    Down(SourceProblem),
}

/// What a source offers.
#[derive(Clone, Default)]
#[non_exhaustive]
pub struct SourceTools {
    /// Its tools. Of several with one name, the first counts.
    pub tools: Vec<Arc<dyn Tool>>,
    /// Tools named `resources/list`, `resources/templates/list`, `resources/read`, `prompts/list`
    /// or `prompts/get`, which a cell calls as `MCP.<name>.resources.list()` and so on. Policy
    /// applies, but no catalog lists them.
    pub methods: Vec<Arc<dyn Tool>>,
    /// A few words about it for people, such as what it speaks.
    pub summary: String,
    /// What people should know, such as a tool that it had to leave out. Cells are not told these.
    pub warnings: Vec<String>,
    /// How to use it, for a model. `MCP.<name>.$api()` shows this.
    pub instructions: String,
    /// Objects with a `uriTemplate`, and a `name` or `description`. `$api()` shows these too.
    pub resource_templates: Vec<Json>,
    /// How long this report holds. With `None`, it holds until the next.
    pub fresh_for: Option<Duration>,
}

impl SourceTools {
    /// These tools, and nothing else.
    pub fn new(tools: impl IntoIterator<Item = Arc<dyn Tool>>) -> Self {
        Self {
            tools: tools.into_iter().collect(),
            ..Self::default()
        }
    }
}

/// Why a source is down.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct SourceProblem {
    /// What happened and what to do, as in "it needs a login; run …". Cells are told this if the
    /// source has never been up, so it must hold no credential.
    pub message: String,
    /// Details for people. Cells are not told these.
    pub log: String,
}

impl SourceProblem {
    /// A problem with no log.
    pub fn new(message: impl Into<String>) -> Self {
        Self {
            message: message.into(),
            log: String::new(),
        }
    }
}

impl fmt::Debug for SourceLink {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("SourceLink").finish_non_exhaustive()
    }
}

impl fmt::Debug for SourceTools {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter
            .debug_struct("SourceTools")
            .field("tools", &self.tools.len())
            .field("summary", &self.summary)
            .finish_non_exhaustive()
    }
}
