//! The signs around a percentage.

use icu_experimental::dimension::provider::percent::DecimalPercentV1;
use icu_experimental::provider::Baked;
use icu_locale::Locale;
use icu_pattern::{DoublePlaceholderKey, PatternItem};
use icu_provider::prelude::*;

use super::numerals::numbering_system;
use super::sign::WrittenSign;
use crate::error::Error;
use crate::locale;
use crate::parts::Parts;

#[derive(Debug)]
pub(super) struct Percent {
    patterns: DataPayload<DecimalPercentV1>,
    /// ICU4X has the sign for Latin digits only.
    own_sign: Option<&'static str>,
}

impl Percent {
    pub(super) fn new(locale: &Locale) -> Result<Self, Error> {
        let patterns = locale::load(&Baked, locale, DataMarkerAttributes::empty())?;
        Ok(Self {
            patterns: patterns.payload,
            own_sign: match numbering_system(locale)?.as_str() {
                "arab" => Some("٪\u{61c}"),
                "arabext" => Some("٪"),
                _ => None,
            },
        })
    }

    pub(super) fn write(&self, magnitude: &Parts, sign: &WrittenSign<'_>) -> Parts {
        let mut parts = Parts::default();
        for item in self.patterns.get().signed_pattern.iter() {
            match item {
                PatternItem::Literal(text) => {
                    let own = self.own_sign.filter(|_| text.contains('%'));
                    parts.push_trimmed("percentSign", own.unwrap_or(text));
                }
                PatternItem::Placeholder(DoublePlaceholderKey::Place0) => parts.append(magnitude),
                PatternItem::Placeholder(DoublePlaceholderKey::Place1) => {
                    parts.append(&sign.alone());
                }
            }
        }
        parts
    }
}
