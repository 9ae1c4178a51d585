//! Cells and calls as OTLP spans, by OpenTelemetry's conventions for MCP and for tools.

use std::collections::HashMap;
use std::time::Duration;

use codemode::config::Endpoint;
use codemode::{CodeMode, Config, Json, Record, Status, ToolCall, TraceContext, Transcript};
use opentelemetry::propagation::TextMapPropagator;
use opentelemetry::trace::{self, SpanKind, TraceContextExt, Tracer, TracerProvider};
use opentelemetry::{Context, KeyValue};
use opentelemetry_otlp::SpanExporter;
use opentelemetry_sdk::Resource;
use opentelemetry_sdk::propagation::TraceContextPropagator;
use opentelemetry_sdk::trace::{SdkTracer, SdkTracerProvider};
use parking_lot::Mutex;

use crate::terminal;

const FLUSH_PATIENCE: Duration = Duration::from_secs(2);
const MAX_CONTENT_CHARS: usize = 16_000;

/// Dropping it sends what is left.
pub(crate) struct Export(SdkTracerProvider);

impl Drop for Export {
    fn drop(&mut self) {
        let _ = self.0.shutdown_with_timeout(FLUSH_PATIENCE);
    }
}

/// `None` unless the variables ask for it. A fault here stops nothing else.
pub(crate) fn export(codemode: &CodeMode, is_mcp_server: bool) -> Option<Export> {
    let is_wanted = match variable("OTEL_TRACES_EXPORTER") {
        Some(exporters) => exporters.split(',').any(|name| name.trim() == "otlp"),
        None => otlp_variable("ENDPOINT").is_some(),
    };
    if !is_wanted || is_true("OTEL_SDK_DISABLED") {
        return None;
    }
    let provider = provider(codemode.config());
    let provider = provider
        .inspect_err(|why| tracing::warn!("no span is exported: {why}"))
        .ok()?;
    codemode.add_transcript(Spans {
        tracer: provider.tracer("codemode"),
        config: codemode.config().clone(),
        is_mcp_server,
        with_content: is_true("OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT"),
        open: Mutex::default(),
    });
    Some(Export(provider))
}

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

fn otlp_variable(name: &str) -> Option<String> {
    let for_traces = variable(&format!("OTEL_EXPORTER_OTLP_TRACES_{name}"));
    for_traces.or_else(|| variable(&format!("OTEL_EXPORTER_OTLP_{name}")))
}

fn is_true(name: &str) -> bool {
    variable(name).is_some_and(|value| value.eq_ignore_ascii_case("true"))
}

fn provider(config: &Config) -> anyhow::Result<SdkTracerProvider> {
    use opentelemetry_otlp::{Protocol, WithExportConfig};

    let protocol = match otlp_variable("PROTOCOL").as_deref() {
        None | Some("http/protobuf") => Protocol::HttpBinary,
        Some("http/json") => Protocol::HttpJson,
        Some(_) => anyhow::bail!("set OTEL_EXPORTER_OTLP_PROTOCOL to http/protobuf or http/json"),
    };
    for header in otlp_variable("HEADERS").unwrap_or_default().split(',') {
        if let Some((name, value)) = header.split_once('=') {
            config.secrets().add_if_named_like_one(name, value);
        }
    }
    #[allow(deprecated, reason = "ring builds much faster than aws-lc")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    let exporter = SpanExporter::builder()
        .with_http()
        .with_protocol(protocol)
        .build()?;
    let mut resource = Resource::builder();
    let attributes = variable("OTEL_RESOURCE_ATTRIBUTES").unwrap_or_default();
    if variable("OTEL_SERVICE_NAME").is_none() && !attributes.contains("service.name=") {
        resource = resource.with_service_name("codemode");
    }
    let provider = SdkTracerProvider::builder().with_batch_exporter(exporter);
    Ok(provider.with_resource(resource.build()).build())
}

struct Spans {
    tracer: SdkTracer,
    config: Config,
    is_mcp_server: bool,
    with_content: bool,
    /// Each holds the span of a call that is under way.
    open: Mutex<HashMap<TraceContext, Context>>,
}

impl Spans {
    fn kind(&self, call: &ToolCall) -> SpanKind {
        let is_to_mcp_server = self.config.servers().iter().any(|server| {
            let kind = if server.plugin { "openclaw" } else { "mcp" };
            !matches!(server.endpoint, Ok(Endpoint::OpenApi(_)))
                && call
                    .tool_id
                    .starts_with(&format!("{kind}:{}:", server.name))
        });
        if self.is_mcp_server && call.parent_id.is_none() {
            SpanKind::Server
        } else if is_to_mcp_server {
            SpanKind::Client
        } else {
            SpanKind::Internal
        }
    }

    fn content(&self, key: &'static str, json: &Json) -> KeyValue {
        let text = self.config.secrets().redact(json.as_str());
        KeyValue::new(key, terminal::summary(&text, MAX_CONTENT_CHARS))
    }
}

impl Transcript for Spans {
    fn begin(&self, call: &ToolCall) -> Option<TraceContext> {
        let kind = self.kind(call);
        let (name, mut attributes) = describe(call, &kind);
        attributes.push(KeyValue::new("codemode.tool.id", call.tool_id.clone()));
        attributes.extend(
            call.run
                .caller
                .clone()
                .map(|name| KeyValue::new("codemode.caller", name)),
        );
        attributes.extend(
            call.run
                .session_id
                .clone()
                .map(|id| KeyValue::new("gen_ai.conversation.id", id)),
        );

        let propagator = TraceContextPropagator::new();
        let fields = call.trace.iter().flat_map(TraceContext::fields);
        let mut fields: HashMap<String, String> = fields
            .map(|(name, value)| (name.into(), value.into()))
            .collect();
        let parent = propagator.extract_with_context(&Context::new(), &fields);
        let span = self
            .tracer
            .span_builder(name)
            .with_kind(kind)
            .with_attributes(attributes);
        let context = parent.with_span(span.start_with_context(&self.tracer, &parent));
        fields.clear();
        propagator.inject_context(&context, &mut fields);
        let state = fields.get("tracestate").map_or("", String::as_str);
        let own = TraceContext::new(fields.get("traceparent")?, state)?;
        self.open.lock().insert(own.clone(), context);
        Some(own)
    }

    fn record(&self, record: &Record<'_>) {
        let own = record.call.trace.as_ref();
        let Some(context) = own.and_then(|own| self.open.lock().remove(own)) else {
            return;
        };
        let span = context.span();
        let status = format!("{:?}", record.status).to_lowercase();
        let error = match record.status {
            Status::Completed | Status::Waiting => None,
            Status::Failed => Some("tool_error".to_owned()),
            _ => Some(status.clone()),
        };
        span.set_attribute(KeyValue::new("codemode.status", status));
        if let Some(error) = error {
            span.set_attribute(KeyValue::new("error.type", error));
            // The message may quote what the call has read.
            span.set_status(trace::Status::error(""));
        }
        if self.with_content {
            span.set_attribute(self.content("gen_ai.tool.call.arguments", &record.call.input));
            span.set_attribute(self.content("gen_ai.tool.call.result", &record.output()));
        }
        span.end();
    }
}

/// A span's name, and the attributes that the conventions ask for.
fn describe(call: &ToolCall, kind: &SpanKind) -> (String, Vec<KeyValue>) {
    let tool = &call.tool_name;
    let is_mcp = *kind != SpanKind::Internal;
    if is_mcp && (tool.starts_with("resources/") || tool.starts_with("prompts/")) {
        return (
            tool.clone(),
            vec![KeyValue::new("mcp.method.name", tool.clone())],
        );
    }
    let mut attributes = vec![
        KeyValue::new("gen_ai.operation.name", "execute_tool"),
        KeyValue::new("gen_ai.tool.name", tool.clone()),
        KeyValue::new("gen_ai.tool.call.id", call.id.clone()),
    ];
    if !is_mcp {
        return (format!("execute_tool {tool}"), attributes);
    }
    attributes.push(KeyValue::new("mcp.method.name", "tools/call"));
    (format!("tools/call {tool}"), attributes)
}
