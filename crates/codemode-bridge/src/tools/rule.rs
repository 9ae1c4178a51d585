//! One of `tools.rules`, compiled.

use std::hash::{DefaultHasher, Hash, Hasher};

use codemode_advice::calls as advice;
use codemode_catalog::{Entry, Globs};
use codemode_config::Then;

use super::schema::Schema;
use super::timed::Subject;
use crate::error::Error;
use crate::history::TOO_MANY;

pub(crate) struct Rule {
    /// Where it stands in the config.
    pub place: String,
    pub fingerprint: u64,
    pub denies: bool,
    tools: Globs,
    spares_reads: bool,
    unless: Option<Schema>,
    after: Option<Globs>,
}

impl Rule {
    pub(super) fn new(written: &codemode_config::Rule) -> Result<Self, Error> {
        let invalid = |key: &str, cause: String| Error::Rule {
            place: format!("{}.{key}", written.place),
            cause,
        };
        let globs = |key: &str, globs: &[String]| {
            let compiled = Globs::new(globs);
            compiled.map_err(|error| invalid(key, error.to_string().replace("tools.rules: ", "")))
        };
        let unless = written.unless.as_ref().map(Schema::compile_strictly);
        let mut hasher = DefaultHasher::new();
        (
            &written.tools,
            &written.unless,
            &written.after,
            written.only.is_some(),
        )
            .hash(&mut hasher);
        Ok(Self {
            place: written.place.clone(),
            fingerprint: hasher.finish(),
            denies: written.then != Then::Ask,
            tools: globs("tools", &written.tools)?,
            spares_reads: written.only.is_some(),
            unless: unless
                .transpose()
                .map_err(|cause| invalid("unless", cause))?,
            after: written
                .after
                .as_ref()
                .map(|it| globs("after", it))
                .transpose()?,
        })
    }

    pub(super) fn names(&self, entry: &Entry) -> bool {
        self.tools.matches(entry)
    }

    pub(super) fn spares(&self, is_read: bool) -> bool {
        self.spares_reads && is_read
    }

    pub(crate) fn has_after(&self) -> bool {
        self.after.is_some()
    }

    /// Whether it has `after`, and a call to this tool meets that.
    pub(crate) fn is_set_off_by(&self, tool_id: &str) -> bool {
        let after = self.after.as_ref();
        after.is_some_and(|after| tool_id == TOO_MANY || after.matches_id(tool_id))
    }

    pub(crate) fn reads_input(&self) -> bool {
        self.unless.is_some()
    }

    /// Whether that may take long even for a small input.
    pub(crate) fn is_slow(&self) -> bool {
        self.unless
            .as_ref()
            .is_some_and(|unless| unless.has_patterns)
    }

    pub(crate) fn exempts(&self, input: &Subject<'_>) -> bool {
        self.unless
            .as_ref()
            .is_some_and(|unless| unless.accepts(input))
    }

    /// Why it applies, given the tool that has set it off.
    pub(crate) fn words(&self, read: Option<&str>) -> String {
        advice::rule_applies(&self.place, self.spares_reads, self.reads_input(), read)
    }
}
