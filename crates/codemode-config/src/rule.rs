//! The entries of `tools.rules`.

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use crate::ConfigError;

const MAX_RULES: usize = 1000;

/// Stops a call, or has it asked about, by its tool, its input and what its run has called before.
///
/// ```
/// use codemode_config::{Config, Then};
///
/// let text = "{ tools: { rules: [{ tools: ['send_*'], after: ['mcp:web:*'], then: 'ask' }] } }";
/// let config: Config = text.parse()?;
/// let rule = &config.tools(None).rules[0];
/// assert_eq!((rule.place.as_str(), rule.then), ("tools.rules[0]", Then::Ask));
/// # Ok::<(), codemode_config::ConfigError>(())
/// ```
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Rule {
    /// Where it stands in the config.
    #[serde(skip)]
    pub place: String,
    /// Globs of the tools that it is for.
    pub tools: Vec<String>,
    /// `writes` spares the tools that are marked read-only.
    pub only: Option<Only>,
    /// A JSON Schema. An input that satisfies it is exempt.
    pub unless: Option<Value>,
    /// Globs. It applies only once the run has called a tool that matches.
    pub after: Option<Vec<String>>,
    /// What becomes of the call.
    pub then: Then,
}

/// Which of its tools a [`Rule`] is for.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Only {
    /// Those that are not marked read-only.
    Writes,
}

/// What a [`Rule`] does where it applies.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Then {
    /// The call needs a yes.
    Ask,
    /// The call is refused.
    Deny,
}

/// `path` is that of the list.
pub(crate) fn placed(path: &str, mut rules: Vec<Rule>) -> Result<Vec<Rule>, ConfigError> {
    if rules.len() > MAX_RULES {
        return Err(ConfigError::invalid(path, "expected at most 1,000 rules"));
    }
    for (index, rule) in rules.iter_mut().enumerate() {
        rule.place = format!("{path}[{index}]");
        for (key, globs) in [("tools", Some(&rule.tools)), ("after", rule.after.as_ref())] {
            if globs.is_some_and(Vec::is_empty) {
                let message = "expected at least one glob, or the rule would never apply";
                return Err(ConfigError::invalid(
                    format!("{}.{key}", rule.place),
                    message,
                ));
            }
        }
    }
    Ok(rules)
}
