//! `/metrics`. Each label is a name from the config or the catalog, so a guest can make none up.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use axum::http::StatusCode;
use codemode::{Approval, Load, Record, SourceState, ToolCall};
use prometheus_client::encoding::text;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::Registry;

use super::tenants::Tenants;

pub(super) const MEDIA_TYPE: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";
/// A server may list new tools without end.
const MAX_CALL_SERIES: usize = 10_000;

type Labels<const N: usize> = [(&'static str, String); N];
type Histograms = Family<Labels<1>, Histogram, fn() -> Histogram>;

pub(super) struct Metrics {
    cells: Family<Labels<3>, Counter>,
    cell_seconds: Histograms,
    calls: Family<Labels<4>, Counter>,
    call_series: AtomicUsize,
    call_seconds: Histograms,
    approvals: Family<Labels<2>, Counter>,
    refusals: Family<Labels<2>, Counter>,
}

impl Metrics {
    pub(super) fn new() -> Self {
        let histograms = || {
            Histograms::new_with_constructor(|| {
                Histogram::new(exponential_buckets(0.000_5, 4.0, 11))
            })
        };
        Self {
            cells: Family::default(),
            cell_seconds: histograms(),
            calls: Family::default(),
            call_series: AtomicUsize::default(),
            call_seconds: histograms(),
            approvals: Family::default(),
            refusals: Family::default(),
        }
    }

    pub(super) fn count(&self, record: &Record<'_>) {
        let call = record.call;
        let caller = ("caller", call.run.caller.clone().unwrap_or_default());
        let status = ("status", format!("{:?}", record.status).to_lowercase());
        let seconds = record.duration.as_secs_f64();
        if let Some(approval) = record.approval {
            let answer = ("answer", word_for(approval).into());
            self.approvals
                .get_or_create(&[caller.clone(), answer])
                .inc();
        }
        let Some(server) = origin_of(call) else {
            let step = ("step", call.tool_id.clone());
            self.cell_seconds
                .get_or_create(std::array::from_ref(&step))
                .observe(seconds);
            self.cells.get_or_create(&[caller, step, status]).inc();
            return;
        };
        let server = ("server", server.to_owned());
        self.call_seconds
            .get_or_create(std::array::from_ref(&server))
            .observe(seconds);
        let mut labels = [caller, server, status, ("tool", call.tool_name.clone())];
        let is_new = self.calls.get(&labels).is_none();
        if is_new && self.call_series.fetch_add(1, Relaxed) >= MAX_CALL_SERIES {
            labels[3].1.clear();
        }
        self.calls.get_or_create(&labels).inc();
    }

    pub(super) fn count_refusal(&self, caller: Option<&str>, status: StatusCode) {
        let caller = ("caller", caller.unwrap_or_default().into());
        let code = ("code", status.as_str().into());
        self.refusals.get_or_create(&[caller, code]).inc();
    }

    pub(super) fn text(&self, tenants: &Tenants) -> Result<String, fmt::Error> {
        let mut registry = Registry::with_prefix("codemode");
        registry.register("cells", "Answers of exec and wait", self.cells.clone());
        registry.register(
            "cell_seconds",
            "The time to those",
            self.cell_seconds.clone(),
        );
        registry.register(
            "calls",
            "Calls to tools, from cells or not",
            self.calls.clone(),
        );
        registry.register(
            "call_seconds",
            "Their time, with queues and approval",
            self.call_seconds.clone(),
        );
        registry.register(
            "approvals",
            "Calls that somebody was asked about",
            self.approvals.clone(),
        );
        registry.register(
            "refusals",
            "Requests that got a status of 4xx",
            self.refusals.clone(),
        );
        add_servers(&mut registry, tenants);
        add_resources(&mut registry, tenants);
        let mut text = String::new();
        text::encode(&mut text, &registry)?;
        Ok(text)
    }
}

/// `None` for `exec` and `wait`.
fn origin_of(call: &ToolCall) -> Option<&str> {
    let (_kind, rest) = call.tool_id.split_once(':')?;
    rest.strip_suffix(&call.tool_name)?.strip_suffix(':')
}

fn word_for(approval: Approval) -> &'static str {
    match approval {
        Approval::Once => "once",
        Approval::Cell => "cell",
        Approval::Session => "session",
        _ => "no",
    }
}

fn add_servers(registry: &mut Registry, tenants: &Tenants) {
    let states = Family::<Labels<2>, Gauge>::default();
    for (server, state) in tenants.backend.codemode.sources() {
        let current = match state {
            SourceState::Up(_) => "up",
            SourceState::Down(_) => "down",
            _ => "starting",
        };
        for state in ["starting", "up", "down"] {
            let labels = [("server", server.clone()), ("state", state.into())];
            states.get_or_create(&labels).set((state == current).into());
        }
    }
    registry.register(
        "server_state",
        "1 for the state that a server is in",
        states,
    );
}

/// Tokens with no name are added up.
fn add_resources(registry: &mut Registry, tenants: &Tenants) {
    let mut shared = tenants.backend.codemode.resources();
    shared.push(("open_requests", tenants.open_requests.clone()));
    let of_host = shared
        .iter()
        .map(|(name, resource)| ([("resource", (*name).into())], resource.load()));
    add_loads(registry, "host", of_host);

    let mut of_tokens = Vec::new();
    for tenant in &*tenants.all() {
        let account = &tenant.account;
        for (name, resource) in shared.iter().chain(&tenant.own_resources()) {
            let caller = account.identity.name.clone().unwrap_or_default();
            of_tokens.push((
                [("caller", caller), ("resource", (*name).into())],
                account.owner.load(resource),
            ));
        }
    }
    add_loads(registry, "quota", of_tokens);
}

fn add_loads<const N: usize>(
    registry: &mut Registry,
    whose: &str,
    loads: impl IntoIterator<Item = (Labels<N>, Load)>,
) {
    let mut families = BTreeMap::<_, Family<Labels<N>, Gauge>>::new();
    for (labels, load) in loads {
        for (figure, amount) in [
            (("used", "How much is held"), load.used),
            (("limit", "How much may be held"), load.limit),
            (("waiting", "How many stand in line"), load.waiting),
        ] {
            let family = families.entry(figure).or_default();
            family
                .get_or_create(&labels)
                .inc_by(amount.try_into().unwrap_or(i64::MAX));
        }
    }
    for ((name, help), family) in families {
        registry.register(format!("{whose}_{name}"), help, family);
    }
}
