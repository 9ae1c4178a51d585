//! `Intl.Collator` and `localeCompare`.

use std::cmp::Ordering;

use icu_collator::options::{AlternateHandling, CaseLevel, CollatorOptions, Strength};
use icu_collator::preferences::{CollationCaseFirst, CollationNumericOrdering};
use icu_collator::{CollatorBorrowed, CollatorPreferences};
use icu_locale::extensions::unicode::key;
use serde_json::{Value, json};

use crate::error::Error;
use crate::request::{Choice, Request};

const SENSITIVITIES: &[Choice<(Strength, CaseLevel)>] = &[
    ("variant", (Strength::Tertiary, CaseLevel::Off)),
    ("base", (Strength::Primary, CaseLevel::Off)),
    ("accent", (Strength::Secondary, CaseLevel::Off)),
    ("case", (Strength::Primary, CaseLevel::On)),
];

const CASE_ORDERS: &[Choice<CollationCaseFirst>] = &[
    ("false", CollationCaseFirst::False),
    ("upper", CollationCaseFirst::Upper),
    ("lower", CollationCaseFirst::Lower),
];

/// Compares texts as a language's readers would.
#[derive(Debug)]
pub struct Collator {
    collator: CollatorBorrowed<'static>,
    /// What `resolvedOptions` gives.
    pub resolved: Value,
}

impl Collator {
    /// # Errors
    /// An option is invalid.
    pub fn new(request: &Request) -> Result<Self, Error> {
        let locale = request.locale_with(&[("collation", key!("co"))])?;
        let mut preferences = CollatorPreferences::from(&locale);
        if let Some(is_numeric) = request.flag("numeric") {
            preferences.numeric_ordering = Some(if is_numeric {
                CollationNumericOrdering::True
            } else {
                CollationNumericOrdering::False
            });
        }
        if let Some((_, order)) = request.choice("caseFirst", CASE_ORDERS)? {
            preferences.case_first = Some(order);
        }
        // ICU4X has no rules for searching. With these, the same texts count as equal.
        let (usage, ()) = request.choice_or_first("usage", &[("sort", ()), ("search", ())])?;

        let (sensitivity, (strength, case_level)) =
            request.choice_or_first("sensitivity", SENSITIVITIES)?;
        let mut options = CollatorOptions::default();
        options.strength = Some(strength);
        options.case_level = Some(case_level);
        options.alternate_handling = request.flag("ignorePunctuation").map(|is_ignored| {
            if is_ignored {
                AlternateHandling::Shifted
            } else {
                AlternateHandling::NonIgnorable
            }
        });

        let collator = CollatorBorrowed::try_new(preferences, options)?;
        let used = collator.resolved_options();
        let resolved = json!({
            "locale": request.locale().to_string(),
            "usage": usage,
            "sensitivity": sensitivity,
            "ignorePunctuation": used.alternate_handling == AlternateHandling::Shifted,
            "collation": preferences.collation_type.map_or("default", |kind| kind.as_str()),
            "numeric": used.numeric == CollationNumericOrdering::True,
            "caseFirst": used.case_first.as_str(),
        });
        Ok(Self { collator, resolved })
    }

    /// Takes UTF-8, in which what is malformed counts as U+FFFD.
    pub fn compare(&self, left: &[u8], right: &[u8]) -> Ordering {
        self.collator.compare_utf8(left, right)
    }
}
