//! `Intl.PluralRules`.

use icu_plurals::{PluralCategory, PluralRuleType};
use serde_json::{Value, json};

use crate::digits::{Digits, Number};
use crate::error::Error;
use crate::request::{Choice, Request};

const KINDS: &[Choice<PluralRuleType>] = &[
    ("cardinal", PluralRuleType::Cardinal),
    ("ordinal", PluralRuleType::Ordinal),
];

/// Says which form of a word goes with a number.
#[derive(Debug)]
pub struct PluralRules {
    rules: icu_plurals::PluralRules,
    digits: Digits,
    /// What `resolvedOptions` gives.
    pub resolved: Value,
}

impl PluralRules {
    /// # Errors
    /// An option is invalid.
    pub fn new(request: &Request) -> Result<Self, Error> {
        let locale = request.locale();
        let (kind_name, kind) = request.choice_or_first("type", KINDS)?;
        let rules = icu_plurals::PluralRules::try_new((&locale).into(), kind.into())?;
        let digits = Digits::new(request, Digits::PLAIN, false)?;
        let mut resolved = json!({ "locale": locale.to_string(), "type": kind_name });
        digits.describe_counts(&mut resolved);
        resolved["pluralCategories"] = rules.categories().map(name).collect();
        digits.describe_rounding(&mut resolved);
        Ok(Self {
            rules,
            digits,
            resolved,
        })
    }

    /// A category, such as `one`.
    pub fn select(&self, number: Number) -> &'static str {
        match number {
            Number::Finite(number) => name(self.rules.category_for(&self.digits.round(number))),
            _ => name(PluralCategory::Other),
        }
    }
}

fn name(category: PluralCategory) -> &'static str {
    match category {
        PluralCategory::Zero => "zero",
        PluralCategory::One => "one",
        PluralCategory::Two => "two",
        PluralCategory::Few => "few",
        PluralCategory::Many => "many",
        PluralCategory::Other => "other",
    }
}
