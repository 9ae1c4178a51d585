//! A source of tools as the guest sees it, under `MCP`.

use std::sync::{Arc, OnceLock};

use crate::declarations::Names;
use crate::section::Declarations;
use crate::{Entry, Section, declarations};

/// One source's tools, under their camel-cased and their exact names.
#[derive(Debug)]
pub struct Server {
    section: Arc<Section>,
    guest_name: String,
    /// Sets this server's type names apart from those of the others.
    type_prefix: String,
    /// For when the section's text was written under another name.
    own_declarations: OnceLock<String>,
}

impl Server {
    pub(crate) fn new(section: Arc<Section>, guest_name: String, place: usize) -> Self {
        let type_prefix = if guest_name.is_ascii() {
            format!("{guest_name}_")
        } else {
            format!("$server{place}_")
        };
        Self {
            section,
            guest_name,
            type_prefix,
            own_declarations: OnceLock::new(),
        }
    }

    /// Its name in the config.
    pub fn name(&self) -> &str {
        self.section.origin().name()
    }

    /// Its camel-cased name, as in `MCP.crmApi`.
    pub fn guest_name(&self) -> &str {
        &self.guest_name
    }

    /// Each tool with its camel-cased name.
    pub fn tools(&self) -> impl ExactSizeIterator<Item = (&str, &Entry)> {
        self.section.tools()
    }

    /// A tool and its camel-cased name, by that name or its exact one.
    pub fn tool(&self, name: &str) -> Option<(&str, &Entry)> {
        self.section
            .by_name(name)
            .or_else(|| self.section.by_guest_name(name).next())
    }

    /// The path of its virtual `.d.ts` file.
    pub fn path(&self) -> String {
        format!("mcp/{}.d.ts", self.guest_name)
    }

    /// That file's text.
    pub fn declarations(&self) -> &str {
        let write = || self.declarations_with(|_| None);
        let shared = self.section.declarations.get_or_init(|| Declarations {
            guest_name: self.guest_name.clone(),
            type_prefix: self.type_prefix.clone(),
            text: write(),
        });
        if shared.guest_name == self.guest_name && shared.type_prefix == self.type_prefix {
            return &shared.text;
        }
        self.own_declarations.get_or_init(write)
    }

    /// That text for one tool alone.
    pub fn declaration(&self, tool: &str) -> Option<String> {
        self.declaration_with(tool, |_| None)
    }

    /// Like [`declarations`](Self::declarations). For a tool that declares no result, `observed`
    /// may give the type that its results have had. That must be valid TypeScript.
    #[doc(hidden)]
    pub fn declarations_with(&self, observed: impl Fn(&Entry) -> Option<String>) -> String {
        declarations::source(self.names(), &Vec::from_iter(self.tools()), &observed)
    }

    /// The same for one tool alone.
    #[doc(hidden)]
    pub fn declaration_with(
        &self,
        tool: &str,
        observed: impl Fn(&Entry) -> Option<String>,
    ) -> Option<String> {
        Some(declarations::tool(
            self.names(),
            self.tool(tool)?,
            &observed,
        ))
    }

    /// The declaration of one of its tools'
    /// [shared schemas](crate::ToolDefinition::shared_schemas).
    #[doc(hidden)]
    pub fn type_declaration(&self, name: &str) -> Option<String> {
        let (_, entry) = self.tools().next()?;
        declarations::shared_type(self.names(), entry, name)
    }

    fn names(&self) -> Names<'_> {
        Names {
            exact: self.name(),
            guest: &self.guest_name,
            type_prefix: &self.type_prefix,
        }
    }

    /// Its line in the index of the declaration files.
    pub(crate) fn index_line(&self) -> String {
        format!(
            "// MCP.{}: {} tools, declared in {}\n",
            self.guest_name,
            self.tools().len(),
            self.path()
        )
    }

    /// A tool's call on one line, such as `createIssue(input: { title: string }):
    /// Promise<McpResult>`.
    pub fn signature(&self, tool: &str) -> Option<String> {
        self.signature_with(tool, |_| None)
    }

    /// The same, with `observed` as for [`declarations_with`](Self::declarations_with).
    #[doc(hidden)]
    pub fn signature_with(
        &self,
        tool: &str,
        observed: impl Fn(&Entry) -> Option<String>,
    ) -> Option<String> {
        let (name, entry) = self.tool(tool)?;
        Some(declarations::signature(name, entry, &observed))
    }
}
