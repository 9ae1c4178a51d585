//! Which tools exist, which stay visible, and which need a yes.

use globset::{GlobBuilder, GlobSet, GlobSetBuilder};

use crate::{Entry, Origin, ToolDefinition};

/// Lists of globs, each matched against a tool's id and its bare name. `*` crosses `:`.
///
/// In a list that grants something, a colon within a name never stands for one between the parts of
/// an id. So a tool named `mcp:good:x` does not pass for a tool of the server `good`.
///
/// The default allows everything. Each method narrows it.
///
/// ```
/// use codemode_catalog::{Entry, Origin, Policy, ToolDefinition};
///
/// let policy = Policy::default().allow(["mcp:github:*"])?.require_approval(["delete_*"])?;
/// let tool = Entry::new(Origin::Server("github".into()), ToolDefinition::new("delete_repo", ""));
/// assert!(policy.allows(&tool) && policy.needs_approval(&tool));
/// # Ok::<(), codemode_catalog::BadGlob>(())
/// ```
#[derive(Debug, Clone, Default)]
pub struct Policy(Vec<Rule>);

#[derive(Debug, Clone)]
struct Rule {
    kind: &'static str,
    globs: Vec<String>,
    matcher: GlobSet,
}

const ALLOW: &str = "allow";
const DENY: &str = "deny";
const DIRECT_ONLY: &str = "directOnly";
const REQUIRE_APPROVAL: &str = "requireApproval";

impl Policy {
    /// Keeps only the tools that match. With several such lists, a tool must match each.
    ///
    /// # Errors
    /// A glob cannot be read.
    pub fn allow(
        self,
        globs: impl IntoIterator<Item = impl Into<String>>,
    ) -> Result<Self, BadGlob> {
        self.with(ALLOW, globs)
    }

    /// Drops the tools that match, whatever is allowed.
    ///
    /// # Errors
    /// A glob cannot be read.
    pub fn deny(self, globs: impl IntoIterator<Item = impl Into<String>>) -> Result<Self, BadGlob> {
        self.with(DENY, globs)
    }

    /// Marks the tools that match as direct-only.
    ///
    /// # Errors
    /// A glob cannot be read.
    pub fn direct_only(
        self,
        globs: impl IntoIterator<Item = impl Into<String>>,
    ) -> Result<Self, BadGlob> {
        self.with(DIRECT_ONLY, globs)
    }

    /// Marks the tools that match as needing approval.
    ///
    /// # Errors
    /// A glob cannot be read.
    pub fn require_approval(
        self,
        globs: impl IntoIterator<Item = impl Into<String>>,
    ) -> Result<Self, BadGlob> {
        self.with(REQUIRE_APPROVAL, globs)
    }

    fn with(
        mut self,
        kind: &'static str,
        globs: impl IntoIterator<Item = impl Into<String>>,
    ) -> Result<Self, BadGlob> {
        let globs: Vec<String> = globs.into_iter().map(Into::into).collect();
        let matcher = compile(&globs).map_err(|cause| BadGlob { kind, cause })?;
        self.0.push(Rule {
            kind,
            globs,
            matcher,
        });
        Ok(self)
    }

    /// Whether the tool exists at all.
    pub fn allows(&self, entry: &Entry) -> bool {
        self.rules(ALLOW).all(|rule| rule.matches(entry)) && !self.denies(entry)
    }

    /// Whether a tool of this origin's could be allowed, for one whose tools are not known.
    pub fn may_allow(&self, origin: Origin) -> bool {
        let any = Entry::new(origin, ToolDefinition::new("*", ""));
        let ids = any.id().trim_end_matches('*');
        // A glob that starts with a kind and a colon is for ids. Any other may match a bare name.
        let may_match = |glob: &String| {
            let start = literal_start(glob);
            !start.contains(':') || start.starts_with(ids) || ids.starts_with(start)
        };
        let mut allow_lists = self.rules(ALLOW);
        allow_lists.all(|rule| rule.globs.iter().any(may_match)) && !self.denies(&any)
    }

    fn denies(&self, entry: &Entry) -> bool {
        self.rules(DENY).any(|rule| rule.matches(entry))
    }

    /// Whether the tool stays outside the catalog, by this policy or by its own definition.
    pub fn is_direct_only(&self, entry: &Entry) -> bool {
        entry.definition().direct_only || self.rules(DIRECT_ONLY).any(|rule| rule.matches(entry))
    }

    /// Whether each call to the tool needs a yes, by this policy or by its own definition.
    pub fn needs_approval(&self, entry: &Entry) -> bool {
        entry.definition().needs_approval
            || self.rules(REQUIRE_APPROVAL).any(|rule| rule.matches(entry))
    }

    fn rules(&self, kind: &str) -> impl Iterator<Item = &Rule> {
        self.0.iter().filter(move |rule| rule.kind == kind)
    }

    /// The list and the text of each glob that matches none of these tools, which is likely a
    /// typing slip.
    pub fn unmatched(&self, entries: &[Entry]) -> Vec<(&'static str, &str)> {
        let mut unmatched = Vec::new();
        for rule in &self.0 {
            let mut used = vec![false; rule.globs.len()];
            for index in entries.iter().flat_map(|entry| rule.matching(entry)) {
                used[index] = true;
            }
            for (glob, is_used) in rule.globs.iter().zip(used) {
                if !is_used {
                    unmatched.push((rule.kind, glob.as_str()));
                }
            }
        }
        unmatched
    }
}

impl Rule {
    fn matches(&self, entry: &Entry) -> bool {
        !self.matching(entry).is_empty()
    }

    /// The places of the globs that match a tool.
    fn matching(&self, entry: &Entry) -> Vec<usize> {
        if self.globs.is_empty() {
            return Vec::new();
        }
        let mut by_id = self.matcher.matches(entry.id());
        let mut by_name = self.matcher.matches(entry.name());
        let kind = entry.origin().kind();
        let origin = entry.origin().name();
        let grants = matches!(self.kind, ALLOW | DIRECT_ONLY);
        if grants && (origin.contains(':') || entry.name().contains(':')) {
            // A glob may spell such a colon only after it has said whose tool it means, or if it
            // cannot be for ids.
            let starts = [format!("{kind}:{origin}:"), format!("{kind}:*:")];
            by_id.retain(|&index| {
                starts
                    .iter()
                    .any(|start| self.globs[index].starts_with(start))
            });
            by_name.retain(|&index| !may_be_for_ids(&self.globs[index]));

            let origin = masked(origin);
            let name = masked(entry.name());
            by_id.extend(self.matcher.matches(format!("{kind}:{origin}:{name}")));
            by_name.extend(self.matcher.matches(name));
        }
        by_id.extend(by_name);
        by_id
    }
}

fn compile(globs: &[String]) -> Result<GlobSet, globset::Error> {
    let mut set = GlobSetBuilder::new();
    for glob in globs {
        set.add(GlobBuilder::new(glob).build()?);
    }
    set.build()
}

/// The name with a character for each colon that only a wildcard matches.
fn masked(name: &str) -> String {
    name.replace(':', "\0")
}

fn may_be_for_ids(glob: &str) -> bool {
    let start = literal_start(glob);
    ["openclaw:", "mcp:", "client:"]
        .iter()
        .any(|kind| start.starts_with(kind) || kind.starts_with(start))
}

/// A glob up to its first wildcard.
fn literal_start(glob: &str) -> &str {
    glob.split(['*', '?', '[', '{', '\\'])
        .next()
        .unwrap_or_default()
}

/// A glob that cannot be read. It is an error, since skipping it could widen access.
#[derive(Debug, thiserror::Error)]
#[error("tools.{kind}: {cause}")]
pub struct BadGlob {
    kind: &'static str,
    cause: globset::Error,
}

/// One list of globs that restricts, matched as those of a [`Policy`] are.
#[derive(Debug, Clone)]
#[doc(hidden)]
pub struct Globs(Rule);

impl Globs {
    /// # Errors
    /// A glob is malformed.
    pub fn new(globs: &[String]) -> Result<Self, BadGlob> {
        let kind = "rules";
        Ok(Self(Rule {
            kind,
            globs: globs.into(),
            matcher: compile(globs).map_err(|cause| BadGlob { kind, cause })?,
        }))
    }

    /// Whether any matches the tool.
    pub fn matches(&self, entry: &Entry) -> bool {
        self.0.matches(entry)
    }

    /// The same by its id alone. Its bare name may then start after any colon but the first.
    pub fn matches_id(&self, id: &str) -> bool {
        let names = id
            .match_indices(':')
            .skip(1)
            .map(|(colon, _)| &id[colon + 1..]);
        names.chain([id]).any(|name| self.0.matcher.is_match(name))
    }
}
