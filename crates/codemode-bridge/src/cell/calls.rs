//! One cell's nested calls: those in flight, and a count of how the others ended.

use std::collections::{BTreeMap, HashMap};
use std::future::pending;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use codemode_advice as advice;
use codemode_namespaces::{BoxFuture, Json};
use codemode_vm::{Call, Failure, Rejection, Reply, Request};
use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use indexmap::IndexMap;

use super::arguments::invalid;
use super::environment::Environment;
use super::hints::{self, CallHints};
use super::order::{Order, Place};
use crate::call::{self, CallPath, Finished, Guard};
use crate::extension::ExtensionHandler;
use crate::guest::{self, Route, Target};
use crate::invocation::Caller;
use crate::result::{CallCount, PendingCall};
use crate::shape::{self, Shapes};
use crate::tools::{View, Viewer, size_of_output};
use crate::transcript::Status;
use crate::usage::Usage;

/// How many pending calls a `waiting` result names.
const MAX_PENDING_SHOWN: usize = 128;

pub(super) struct Calls {
    shared: Arc<Shared>,
    restart_safe: bool,
    futures: FuturesUnordered<BoxFuture<'static, (Call, Settled)>>,
    /// By the call's number in the cell.
    in_flight: BTreeMap<u32, Flight>,
    /// By tool.
    counts: IndexMap<String, CallCount>,
    /// By the extension's index in the view.
    handlers: HashMap<usize, ExtensionHandler>,
    order: Order,
    pub hints: CallHints,
}

/// What the future of each call needs.
struct Shared {
    path: Arc<CallPath>,
    usage: Arc<Usage>,
    view: View,
    viewer: Arc<Viewer>,
    shapes: Option<Arc<Shapes>>,
    caller: Caller,
}

struct Flight {
    method: &'static str,
    tool: Option<String>,
    gives_errors_as_values: bool,
    started: Arc<AtomicBool>,
}

struct Settled {
    status: Status,
    reply: Reply,
    /// About the call's input.
    hint: Option<String>,
}

impl Calls {
    pub(super) fn new(
        environment: &Environment,
        view: View,
        caller: Caller,
        restart_safe: bool,
    ) -> Self {
        Self {
            shared: Arc::new(Shared {
                path: environment.path.clone(),
                usage: environment.usage.clone(),
                view,
                viewer: environment.viewer.clone(),
                shapes: environment.shapes.clone(),
                caller,
            }),
            order: Order::default(),
            restart_safe,
            futures: FuturesUnordered::new(),
            in_flight: BTreeMap::new(),
            counts: IndexMap::new(),
            handlers: HashMap::new(),
            hints: CallHints::default(),
        }
    }

    /// An error ends the cell. Anything that the guest may catch comes as the call's reply.
    pub(super) fn start(&mut self, call: Call) -> Result<(), Failure> {
        let request = call.request();
        let target = Target::of(request);
        let route = self.route(target.as_ref());
        let flight = Flight::new(target.as_ref(), route.as_ref());
        if self.restart_safe && may_have_effect(target.as_ref(), route.as_ref()) {
            let failure = invalid(advice::limits::not_restart_safe(flight.tool.as_deref()));
            self.count(flight.tool, Status::Blocked);
            return Err(failure);
        }

        let shared = self.shared.clone();
        let input = Json::from(request.input.clone());
        let work: BoxFuture<'static, Settled> = match (route, target) {
            (Some(route), _) => {
                let place = self.order.join(route.callable.entry());
                Box::pin(shared.call(route, request.id, input, place, flight.started.clone()))
            }
            (None, Some(Target::Extension { index, name })) => {
                let ask = AssertUnwindSafe(|| self.ask_extension(&index, &name, input));
                Box::pin(shared.await_extension(catch_unwind(ask).ok().flatten()))
            }
            (None, target) => Box::pin(shared.refuse(target)),
        };
        self.in_flight.insert(request.id, flight);
        self.futures
            .push(Box::pin(async move { (call, work.await) }));
        Ok(())
    }

    fn route(&self, target: Option<&Target>) -> Option<Route> {
        Route::find(&self.shared.view, target?)
    }

    fn ask_extension(&mut self, index: &str, name: &str, input: Json) -> Option<ExtensionWork> {
        let Shared {
            path, view, caller, ..
        } = &*self.shared;
        let index: usize = index.parse().ok()?;
        let extension = view.extensions.get(index)?;
        let handler = self.handlers.entry(index).or_insert_with(|| {
            let progress = caller.progress.clone().unwrap_or_else(|| Arc::new(drop));
            extension.open(&path.run, progress)
        });
        Some(handler(name, input))
    }

    pub(super) async fn next_settled(&mut self) -> (Call, Reply) {
        let Some((
            call,
            Settled {
                status,
                reply,
                hint,
            },
        )) = self.futures.next().await
        else {
            return pending().await;
        };
        self.hints.note_input(hint);
        if let Some(flight) = self.in_flight.remove(&call.request().id) {
            if flight.gives_errors_as_values
                && let Some(tool) = &flight.tool
                && let Ok(result) = &reply
            {
                self.hints.note_result(tool, status, result);
            }
            self.count(flight.tool, status);
        }
        (call, reply)
    }

    /// Cancels the calls in flight, and counts them and those that were `queued`.
    pub(super) fn cut_off<'a>(&mut self, queued: impl Iterator<Item = &'a Request>) {
        self.futures.clear();
        self.handlers.clear();
        for flight in std::mem::take(&mut self.in_flight).into_values() {
            let status = if flight.started.load(Relaxed) {
                Status::Cancelled
            } else {
                Status::Blocked
            };
            self.count(flight.tool, status);
        }
        for request in queued {
            self.count(self.flight_of(request).tool, Status::Blocked);
        }
    }

    fn count(&mut self, tool: Option<String>, status: Status) {
        let Some(tool) = tool else { return };
        let count = self
            .counts
            .entry(tool)
            .or_insert_with_key(|tool| CallCount {
                tool: tool.clone(),
                ..CallCount::default()
            });
        match status {
            Status::Completed => count.succeeded += 1,
            Status::Failed => count.failed += 1,
            Status::Cancelled | Status::Waiting => count.unknown += 1,
            Status::Blocked => count.not_started += 1,
        }
    }

    pub(super) fn counts(&self) -> Vec<CallCount> {
        self.counts.values().cloned().collect()
    }

    pub(super) fn pending<'a>(
        &self,
        queued: impl Iterator<Item = &'a Request>,
        timers: u32,
    ) -> Vec<PendingCall> {
        let in_flight = self
            .in_flight
            .iter()
            .map(|(&id, flight)| flight.pending(id));
        let queued = queued.map(|request| self.flight_of(request).pending(request.id));
        let timers = (1..=timers).map(|number| PendingCall {
            id: format!("timer{number}"),
            method: "sleep",
            tool: None,
        });
        in_flight
            .chain(queued)
            .chain(timers)
            .take(MAX_PENDING_SHOWN)
            .collect()
    }

    fn flight_of(&self, request: &Request) -> Flight {
        let target = Target::of(request);
        Flight::new(target.as_ref(), self.route(target.as_ref()).as_ref())
    }
}

fn may_have_effect(target: Option<&Target>, route: Option<&Route>) -> bool {
    match route {
        Some(route) => !route.is_replay_safe(),
        // A call to a tool that does not exist has none.
        None => matches!(target, Some(Target::Extension { .. })),
    }
}

type ExtensionWork = BoxFuture<'static, Result<Json, Rejection>>;

impl Shared {
    async fn call(
        self: Arc<Self>,
        route: Route,
        number: u32,
        given: Json,
        place: Place,
        started: Arc<AtomicBool>,
    ) -> Settled {
        let Self {
            path,
            usage,
            view,
            caller,
            ..
        } = &*self;
        let mapper = route.clone();
        let mapped = path.quota.compute_on(given.as_str().len(), move || {
            let input = mapper.input(given)?;
            Ok((
                hints::on_undeclared_keys(mapper.callable.entry(), &input),
                input,
            ))
        });
        let (hint, input) = match mapped.await {
            Ok(mapped) => mapped,
            Err(rejection) => return Settled::blocked(rejection),
        };
        usage.count_call();
        let mut request = call::Request::nested(route.callable.clone(), input, caller, number);
        request.started = started;
        request.after = place.after;
        let Finished { status, result } = path.call(&view.toolset, caller, request).await;
        drop(place.until_over);
        let bytes = result.as_ref().map_or(0, size_of_output);
        let shapes = self.shapes.clone();
        let reply = path.quota.compute_on(bytes, move || {
            if let (Some(shapes), Ok(output)) = (shapes, &result)
                && route.is_to_source_tool()
                && !output.is_error
            {
                shapes.learn(route.callable.entry(), bytes, || shape::value_of(output));
            }
            route.reply(&result)
        });
        Settled {
            status,
            reply: reply.await,
            // A refusal says all that is needed.
            hint: hint.filter(|_| status != Status::Blocked),
        }
    }

    async fn await_extension(self: Arc<Self>, work: Option<ExtensionWork>) -> Settled {
        let Some(work) = work else {
            return Settled::blocked(advice::calls::NO_EXTENSION.into());
        };
        let reply = match Guard::new(&self.path.executor, None).run(work).await {
            Ok(answer) => answer.and_then(|json| guest::within_limits(json.to_string(), 0)),
            Err(fault) => Err(advice::calls::extension_failed(&fault.to_string()).into()),
        };
        Settled {
            status: Status::Completed,
            reply,
            hint: None,
        }
    }

    async fn refuse(self: Arc<Self>, target: Option<Target>) -> Settled {
        let toolset = self.view.toolset.clone();
        let latest = self.viewer.view();
        let why = move || Route::why_missing(&toolset, &latest, target.as_ref());
        Settled::blocked(self.path.quota.compute(why).await)
    }
}

impl Settled {
    fn blocked(rejection: Rejection) -> Self {
        Self {
            status: Status::Blocked,
            reply: Err(rejection),
            hint: None,
        }
    }
}

impl Flight {
    fn new(target: Option<&Target>, route: Option<&Route>) -> Self {
        Self {
            method: target.map_or("unknown", Target::label),
            tool: route.map(|route| route.callable.entry().id().into()),
            gives_errors_as_values: route.is_some_and(Route::is_to_source_tool),
            started: Arc::default(),
        }
    }

    fn pending(&self, id: u32) -> PendingCall {
        PendingCall {
            id: id.to_string(),
            method: self.method,
            tool: self.tool.clone(),
        }
    }
}
