//! One nested call, from when it is decided on to its reply.

use std::collections::HashMap;
use std::future::pending;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use codemode_advice as advice;
use codemode_namespaces::{BoxFuture, Json, ToolError, ToolOutput, ToolResult};
use codemode_store::StoreError;
use codemode_vm::{Rejection, Reply};
use parking_lot::Mutex;

use super::environment::Environment;
use super::hints;
use super::order::Place;
use crate::call::{self, CellApprovals, Finished, Gate, Guard, ToolWork};
use crate::durable::Keeper;
use crate::extension::ExtensionHandler;
use crate::guest::{self, Route, Target};
use crate::invocation::{Caller, or_empty};
use crate::journal::{Ask, Fate};
use crate::shape;
use crate::tools::{View, size_of_output};
use crate::transcript::Status;

/// What a call reaches.
#[derive(Clone)]
pub(super) enum Callee {
    Tool(Route),
    /// By its index in the view.
    Extension {
        index: usize,
        name: String,
    },
}

impl Callee {
    pub(super) fn find(view: &View, target: &Target) -> Option<Self> {
        let Target::Extension { index, name } = target else {
            return Route::find(view, target).map(Self::Tool);
        };
        let index = index
            .parse()
            .ok()
            .filter(|&it| it < view.extensions.len())?;
        let name = name.clone();
        Some(Self::Extension { index, name })
    }

    pub(super) fn route(&self) -> Option<&Route> {
        match self {
            Self::Tool(route) => Some(route),
            Self::Extension { .. } => None,
        }
    }

    /// `None` for a request that no journal needs.
    pub(super) fn ask(&self, view: &View, input: &Json) -> Option<Ask> {
        let (tool, is_write) = match self {
            Self::Tool(route) => (route.callable.entry().id().into(), route.is_write()),
            Self::Extension { index, name } if view.extensions[*index].has_effect(name) => {
                (format!("extension:{index}:{name}"), true)
            }
            Self::Extension { .. } => return None,
        };
        Some(Ask {
            tool,
            input: or_empty(input.clone()),
            is_write,
        })
    }

    fn reply(&self, result: &ToolResult) -> Reply {
        match self {
            Self::Tool(route) => route.reply(result),
            Self::Extension { .. } => {
                let json = result.as_ref().ok().and_then(|it| it.details.clone());
                guest::within_limits(json.unwrap_or_default().to_string(), 0)
            }
        }
    }
}

/// A call that is to go out.
pub(super) struct Outgoing {
    pub number: u32,
    pub input: Json,
    pub place: Place,
    /// Raised when it may have gone out.
    pub started: Arc<AtomicBool>,
    pub gate: Option<Gate>,
}

pub(super) struct Settled {
    pub status: Status,
    pub fate: Fate,
    pub reply: Reply,
    /// About the call's input.
    pub hint: Option<String>,
}

impl Settled {
    pub(super) fn blocked(rejection: impl Into<Rejection>) -> Self {
        Self::rejected(Status::Blocked, Fate::Failed, rejection)
    }

    pub(super) fn in_doubt(rejection: impl Into<Rejection>) -> Self {
        Self::rejected(Status::Cancelled, Fate::InDoubt, rejection)
    }

    fn rejected(status: Status, fate: Fate, rejection: impl Into<Rejection>) -> Self {
        Self {
            status,
            fate,
            reply: Err(rejection.into()),
            hint: None,
        }
    }
}

/// What the future of each of a cell's calls needs.
pub(super) struct Maker {
    pub environment: Arc<Environment>,
    pub view: View,
    caller: Caller,
    pub approvals: Arc<CellApprovals>,
    /// By the extension's index in the view.
    pub handlers: Mutex<HashMap<usize, ExtensionHandler>>,
}

impl Maker {
    pub(super) fn new(environment: Arc<Environment>, view: View, caller: Caller) -> Self {
        Self {
            environment,
            view,
            caller,
            approvals: Arc::default(),
            handlers: Mutex::default(),
        }
    }

    pub(super) fn make(
        self: Arc<Self>,
        callee: Callee,
        call: Outgoing,
    ) -> BoxFuture<'static, Settled> {
        match callee {
            Callee::Tool(route) => Box::pin(self.call(route, call)),
            Callee::Extension { index, name } => Box::pin(self.request(index, name, call)),
        }
    }

    async fn call(self: Arc<Self>, route: Route, call: Outgoing) -> Settled {
        let Environment {
            path,
            usage,
            shapes,
            ..
        } = &*self.environment;
        let mapper = route.clone();
        let given = call.input;
        let mapped = path.quota.compute_on(given.as_str().len(), move || {
            let input = mapper.input(given)?;
            let hint = hints::on_undeclared_keys(mapper.callable.entry(), &input);
            Ok::<_, Rejection>((hint, input))
        });
        let (hint, input) = match mapped.await {
            Ok(mapped) => mapped,
            Err(rejection) => return Settled::blocked(rejection),
        };
        usage.count_call();
        let callable = route.callable.clone();
        let mut request = call::Request::nested(callable, input, &self.caller, call.number);
        request.approvals = Some(self.approvals.clone());
        request.started = call.started;
        request.after = call.place.after;
        request.gate = call.gate;
        let Finished {
            status,
            work,
            result,
        } = path.call(&self.view.toolset, &self.caller, request).await;
        drop(call.place.until_over);

        let result = Arc::new(result);
        let fate = match work {
            ToolWork::Done => Fate::Succeeded(result.clone()),
            ToolWork::Unknown => Fate::InDoubt,
            ToolWork::NotDone => Fate::Failed,
        };
        let bytes = Result::as_ref(&result).map_or(0, size_of_output);
        let shapes = shapes.clone();
        let reply = path.quota.compute_on(bytes, move || {
            if let (Some(shapes), Ok(output)) = (shapes, &*result)
                && route.is_to_source_tool()
                && !output.is_error
            {
                shapes.learn(route.callable.entry(), bytes, || shape::value_of(output));
            }
            route.reply(&result)
        });
        Settled {
            status,
            fate,
            reply: reply.await,
            // A refusal says all that is needed.
            hint: hint.filter(|_| status != Status::Blocked),
        }
    }

    async fn request(self: Arc<Self>, index: usize, name: String, call: Outgoing) -> Settled {
        if let Some(gate) = call.gate
            && let Err(error) = gate.await
        {
            return Settled::blocked(error.to_string());
        }
        call.started.store(true, Relaxed);
        let path = &self.environment.path;
        let ask = || {
            let mut handlers = self.handlers.lock();
            let handler = handlers.entry(index).or_insert_with(|| {
                let progress = (self.caller.progress.clone()).unwrap_or_else(|| Arc::new(drop));
                self.view.extensions[index].open(&path.run, progress)
            });
            handler(&name, call.input)
        };
        let Ok(work) = catch_unwind(AssertUnwindSafe(ask)) else {
            return Settled::in_doubt(advice::calls::NO_EXTENSION);
        };
        match Guard::new(&path.executor, None).run(work).await {
            Ok(Ok(json)) => {
                let result = Arc::new(Ok(ToolOutput::json(json)));
                self.reuse(Callee::Extension { index, name }, result).await
            }
            Ok(Err(rejection)) => Settled::rejected(Status::Failed, Fate::Failed, rejection),
            Err(fault) => Settled::in_doubt(advice::calls::extension_failed(&fault.to_string())),
        }
    }

    /// Settles a call with a result that is there already.
    pub(super) async fn reuse(self: Arc<Self>, callee: Callee, result: Arc<ToolResult>) -> Settled {
        let fate = Fate::Succeeded(result.clone());
        let quota = &self.environment.path.quota;
        let reply = quota.compute_on(fate.bytes(), move || callee.reply(&result));
        Settled {
            status: Status::Completed,
            reply: reply.await,
            fate,
            hint: None,
        }
    }

    pub(super) async fn refuse(self: Arc<Self>, target: Option<Target>) -> Settled {
        if let Some(Target::Extension { .. }) = target {
            return Settled::blocked(advice::calls::NO_EXTENSION);
        }
        let toolset = self.view.toolset.clone();
        let latest = self.environment.viewer.view();
        let why = move || Route::why_missing(&toolset, &latest, target.as_ref());
        Settled::blocked(self.environment.path.quota.compute(why).await)
    }
}

/// A durable cell's call goes out only while the cell is ours, and a write only once that is stored.
pub(super) fn gate(keeper: Arc<Keeper>, call: u32, ask: Ask) -> Gate {
    Box::pin(async move {
        match keeper.start(call, ask.is_write).await {
            Ok(()) => Ok(()),
            // The driver is about to drop this, and the guest must not go on meanwhile.
            Err(StoreError::Gone) => pending().await,
            Err(error) => {
                let message = advice::journal::not_sent(&ask.tool, &error.to_string());
                Err(ToolError::new(message))
            }
        }
    })
}
