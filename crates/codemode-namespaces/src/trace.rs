//! A call's place in a distributed trace.

use std::sync::Arc;

const MAX_PARENT_BYTES: usize = 128;
const MAX_STATE_BYTES: usize = 512;

/// The `traceparent` and `tracestate` of the W3C's Trace Context.
///
/// ```
/// use codemode_namespaces::TraceContext;
///
/// let parent = "00-0123456789abcdef0123456789abcdef-0123456789abcdef-01";
/// let context = TraceContext::new(parent, "").expect("it is well formed");
/// assert_eq!(context.fields().collect::<Vec<_>>(), [("traceparent", parent)]);
/// assert!(TraceContext::new("line\nbreak", "").is_none());
/// ```
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct TraceContext {
    parent: Arc<str>,
    state: Arc<str>,
}

impl TraceContext {
    /// `None` if `parent` is too long or has a character that it cannot have. Such a `state` is
    /// left out.
    pub fn new(parent: &str, state: &str) -> Option<Self> {
        let is_parent = (1..=MAX_PARENT_BYTES).contains(&parent.len())
            && parent
                .bytes()
                .all(|byte| byte.is_ascii_hexdigit() || byte == b'-');
        let is_state = state.len() <= MAX_STATE_BYTES
            && state.bytes().all(|byte| (b' '..=b'~').contains(&byte));
        is_parent.then(|| Self {
            parent: parent.into(),
            state: if is_state { state } else { "" }.into(),
        })
    }

    /// The names and values to send, as headers or in MCP's `_meta`.
    pub fn fields(&self) -> impl Iterator<Item = (&'static str, &str)> {
        let fields = [("traceparent", &*self.parent), ("tracestate", &*self.state)];
        fields.into_iter().filter(|(_, value)| !value.is_empty())
    }
}
