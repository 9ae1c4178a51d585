//! A source's own choice among its tools.

use crate::{BadGlob, Entry, Origin, Policy, ToolDefinition};

/// The globs of a config entry's `includeTools` and `excludeTools`.
///
/// ```
/// use codemode_catalog::SourceFilter;
///
/// let filter = SourceFilter::new("shop", None, &["delete_*".into()])?;
/// assert!(filter.keeps("get_order") && !filter.keeps("delete_order"));
/// # Ok::<(), codemode_catalog::BadGlob>(())
/// ```
#[derive(Debug, Clone)]
pub struct SourceFilter {
    origin: Origin,
    policy: Policy,
}

impl SourceFilter {
    /// Without `include`, all is kept that is not excluded.
    ///
    /// # Errors
    /// A glob is malformed.
    pub fn new(
        source: &str,
        include: Option<&[String]>,
        exclude: &[String],
    ) -> Result<Self, BadGlob> {
        let included = include
            .into_iter()
            .try_fold(Policy::default(), Policy::allow)?;
        Ok(Self {
            origin: Origin::Server(source.into()),
            policy: included.deny(exclude)?,
        })
    }

    /// Whether the tool of this name stays.
    pub fn keeps(&self, tool: &str) -> bool {
        self.policy.allows(&self.entry(tool))
    }

    /// The globs that match none of these tools.
    pub fn unmatched<'a>(&self, tools: impl IntoIterator<Item = &'a str>) -> Vec<&str> {
        let entries: Vec<_> = tools.into_iter().map(|tool| self.entry(tool)).collect();
        let unmatched = self.policy.unmatched(&entries);
        unmatched.into_iter().map(|(_, glob)| glob).collect()
    }

    fn entry(&self, tool: &str) -> Entry {
        Entry::new(self.origin.clone(), ToolDefinition::new(tool, ""))
    }
}
