//! One tool in a catalog.

use std::sync::{Arc, OnceLock};

use serde::Serialize;

use crate::inputs::Inputs;
use crate::meaning::Meaning;
use crate::types::{Shared, bundled, hint};
use crate::{ToolDefinition, names};
use codemode_namespaces::Json;

const MAX_COMPARED_KEYS: usize = 100;

/// Where a tool comes from. Catalogs are sorted in this order.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Origin {
    /// The host.
    Core,
    /// A plugin that ships with the host.
    Bundled(String),
    /// Any other plugin.
    Plugin(String),
    /// A source of tools, such as an MCP server.
    Server(String),
    /// The application that started the run.
    Client(String),
}

impl Origin {
    /// `openclaw`, `mcp` or `client`: the first part of an id.
    pub fn kind(&self) -> &'static str {
        match self {
            Self::Core | Self::Bundled(_) | Self::Plugin(_) => "openclaw",
            Self::Server(_) => "mcp",
            Self::Client(_) => "client",
        }
    }

    /// The second part of an id.
    pub fn name(&self) -> &str {
        match self {
            Self::Core => "core",
            Self::Bundled(name) | Self::Plugin(name) | Self::Server(name) | Self::Client(name) => {
                name
            }
        }
    }

    pub(crate) fn id_prefix(&self) -> String {
        format!("{}:{}:", self.kind(), self.name())
    }

    /// Only a trusted origin's schemas are shown unasked, and enforced.
    pub fn is_trusted(&self) -> bool {
        matches!(self, Self::Core | Self::Bundled(_) | Self::Plugin(_))
    }

    /// Whether this is a source, whose tools a guest reaches under `MCP`.
    pub fn is_source(&self) -> bool {
        matches!(self, Self::Server(_))
    }

    /// Another name for [`kind`](Self::kind).
    pub fn source(&self) -> &'static str {
        self.kind()
    }

    /// Another name for [`is_source`](Self::is_source).
    pub fn is_mcp(&self) -> bool {
        self.is_source()
    }
}

/// A tool's definition under its id.
///
/// ```
/// use codemode_catalog::{Entry, Origin, ToolDefinition};
///
/// let definition = ToolDefinition::new("create_issue", "");
/// let entry = Entry::new(Origin::Server("github".into()), definition);
/// assert_eq!(entry.id(), "mcp:github:create_issue");
/// ```
#[derive(Debug, Clone)]
pub struct Entry {
    id: String,
    origin: Origin,
    definition: ToolDefinition,
    guest_name: Arc<str>,
    hints: OnceLock<Hints>,
    inputs: OnceLock<Box<Inputs>>,
    pub(crate) meaning: OnceLock<Meaning>,
}

#[derive(Debug, Clone)]
struct Hints {
    input: String,
    output: Option<String>,
}

impl Entry {
    /// Gives a tool the id `<kind>:<origin>:<tool>`.
    pub fn new(origin: Origin, definition: ToolDefinition) -> Self {
        let id = origin.id_prefix() + &definition.name;
        let guest_name = if origin.is_source() {
            names::camel_cased(&definition.name)
        } else {
            names::shortcut(&definition.name)
        };
        Self {
            id,
            origin,
            definition,
            guest_name: guest_name.into(),
            hints: OnceLock::new(),
            inputs: OnceLock::new(),
            meaning: OnceLock::new(),
        }
    }

    /// What a guest writes after a dot to reach it, unless another tool has that name too.
    pub(crate) fn guest_name(&self) -> &Arc<str> {
        &self.guest_name
    }

    /// Such as `mcp:github:create_issue`.
    pub fn id(&self) -> &str {
        &self.id
    }

    /// The tool's bare name, as its origin spells it.
    pub fn name(&self) -> &str {
        &self.definition.name
    }

    /// Where it comes from.
    pub fn origin(&self) -> &Origin {
        &self.origin
    }

    /// Another name for [`origin`](Self::origin).
    pub fn owner(&self) -> &Origin {
        self.origin()
    }

    /// What its origin says of it.
    pub fn definition(&self) -> &ToolDefinition {
        &self.definition
    }

    /// The definition for whoever cannot look up [shared schemas](ToolDefinition::shared_schemas).
    /// Each schema holds the nearest 16 KiB of those, and any further one allows anything.
    #[doc(hidden)]
    pub fn standalone(&self) -> ToolDefinition {
        let bundle = |schema| bundled(schema, &self.definition);
        let mut definition = self.definition.clone();
        definition.input_schema = bundle(&self.definition.input_schema);
        definition.output_schema = self.definition.output_schema.as_ref().map(bundle);
        definition.shared_schemas = None;
        definition
    }

    /// The input as a TypeScript-style type of at most 300 characters; `unknown` unless the origin
    /// is trusted.
    pub fn input_hint(&self) -> &str {
        &self.hints().input
    }

    /// The same hint for any origin, for when a model has asked about this very tool.
    pub fn input_sketch(&self) -> String {
        hint::input(&self.definition.input_schema, &Shared::of(&self.definition))
    }

    /// The output as such a type, if the origin is trusted and the type is complete within 800
    /// characters.
    pub fn output_hint(&self) -> Option<&str> {
        self.hints().output.as_deref()
    }

    fn hints(&self) -> &Hints {
        self.hints.get_or_init(|| {
            if !self.origin.is_trusted() {
                return Hints {
                    input: "unknown".into(),
                    output: None,
                };
            }
            Hints {
                input: self.input_sketch(),
                output: self
                    .definition
                    .output_schema
                    .as_ref()
                    .and_then(hint::output),
            }
        })
    }

    /// The keys that the input schema requires at its top level.
    pub fn required_keys(&self) -> &[String] {
        &self.inputs().required
    }

    /// The keys that the top level of the input schema declares, in its order.
    #[doc(hidden)]
    pub fn input_keys(&self) -> impl Iterator<Item = &str> {
        self.inputs().keys()
    }

    /// Whether the tool is meant to be given no keys but its [`input_keys`](Self::input_keys).
    #[doc(hidden)]
    pub fn lists_all_keys(&self) -> bool {
        self.inputs().are_all_listed()
    }

    /// The input's own key for one that differs from it only in case, `_` or `-`, as `maxCount`
    /// does from `max_count`.
    pub fn respelt_key(&self, key: &str) -> Option<&str> {
        fn letters(key: &str) -> impl Iterator<Item = u8> {
            key.bytes()
                .filter(|byte| !b"_-".contains(byte))
                .map(|byte| byte.to_ascii_lowercase())
        }
        if self.inputs().declares(key) {
            return None;
        }
        self.input_keys()
            .take(MAX_COMPARED_KEYS)
            .find(|known| letters(known).eq(letters(key)))
    }

    fn inputs(&self) -> &Inputs {
        self.inputs
            .get_or_init(|| self.definition.input_schema.parse().unwrap_or_default())
    }

    /// The entry as a guest sees it: with hints, and without schemas.
    pub fn summary(&self) -> impl Serialize {
        self.view()
    }

    /// The summary, with `parameters` and `outputSchema`.
    pub fn description(&self) -> impl Serialize {
        let definition = self.standalone();
        View {
            parameters: Some(definition.input_schema),
            output_schema: definition.output_schema,
            ..self.view()
        }
    }

    fn view(&self) -> View<'_> {
        View {
            id: &self.id,
            name: self.name(),
            label: self.definition.label.as_deref(),
            description: &self.definition.description,
            source: self.origin.kind(),
            source_name: self.origin.name(),
            input: self.input_hint(),
            output: self.output_hint(),
            parameters: None,
            output_schema: None,
        }
    }
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct View<'a> {
    id: &'a str,
    name: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    label: Option<&'a str>,
    description: &'a str,
    source: &'a str,
    source_name: &'a str,
    input: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    output: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    parameters: Option<Json>,
    #[serde(skip_serializing_if = "Option::is_none")]
    output_schema: Option<Json>,
}
