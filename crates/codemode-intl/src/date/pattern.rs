//! A pattern such as `d MMM y`, as a list that can be changed.

use icu_datetime::pattern::DateTimePattern;
use icu_datetime::provider::fields::{Field, FieldLength, FieldSymbol, Hour};
use icu_datetime::provider::pattern::{GenericPatternItem, PatternItem, runtime};
use icu_datetime::provider::semantic_skeletons::DatetimePatternsGlueV1;
use icu_locale::Locale;
use icu_provider::DataMarkerAttributes;

use crate::error::Error;
use crate::locale::load;

#[derive(Clone, Default)]
pub(super) struct Pattern(pub Vec<PatternItem>);

impl Pattern {
    pub(super) fn parse(text: &str) -> Result<Self, Error> {
        let pattern = DateTimePattern::try_from_pattern_str(text);
        Ok(pattern.map_err(Error::no_data)?.into())
    }

    /// Puts two patterns into one of the locale's such as `{1} 'at' {0}`.
    pub(super) fn join(
        locale: &Locale,
        glue: &DataMarkerAttributes,
        parts: [Self; 3],
    ) -> Result<Self, Error> {
        let glue = load::<DatetimePatternsGlueV1>(&icu_datetime::provider::Baked, locale, glue)?;
        let mut items = Vec::new();
        for item in glue.payload.get().pattern.items.iter() {
            match item {
                GenericPatternItem::Literal(letter) => items.push(PatternItem::Literal(letter)),
                GenericPatternItem::Placeholder(place) => {
                    let part = parts.get(usize::from(place));
                    items.extend(part.into_iter().flat_map(|part| &part.0));
                }
            }
        }
        Ok(Self(items))
    }

    pub(super) fn fields(&self) -> impl Iterator<Item = Field> {
        self.0.iter().filter_map(|item| match item {
            PatternItem::Field(field) => Some(*field),
            PatternItem::Literal(_) => None,
        })
    }

    pub(super) fn fields_mut(&mut self) -> impl Iterator<Item = &mut Field> {
        self.0.iter_mut().filter_map(|item| match item {
            PatternItem::Field(field) => Some(field),
            PatternItem::Literal(_) => None,
        })
    }

    pub(super) fn has_24_hours(&self) -> bool {
        self.fields()
            .any(|field| field.symbol == FieldSymbol::Hour(Hour::H23))
    }

    pub(super) fn keep_minutes_and_seconds(&mut self) {
        let is_kept = |item: &PatternItem| {
            matches!(item, PatternItem::Field(field) if matches!(
                field.symbol,
                FieldSymbol::Minute | FieldSymbol::Second(_) | FieldSymbol::DecimalSecond(_)
            ))
        };
        let items = &mut self.0;
        items.truncate(items.iter().rposition(is_kept).map_or(0, |last| last + 1));
        items.drain(..items.iter().position(is_kept).unwrap_or_default());
    }

    /// Whether it gives the month by its name.
    pub(super) fn names_month(&self) -> bool {
        self.fields()
            .any(|field| matches!(field.symbol, FieldSymbol::Month(_)) && is_text(field.length))
    }
}

pub(super) fn is_text(length: FieldLength) -> bool {
    matches!(
        length,
        FieldLength::Three | FieldLength::Four | FieldLength::Five | FieldLength::Six
    )
}

impl From<DateTimePattern> for Pattern {
    fn from(pattern: DateTimePattern) -> Self {
        Self(runtime::Pattern::from(pattern).items.iter().collect())
    }
}

impl From<Pattern> for DateTimePattern {
    fn from(pattern: Pattern) -> Self {
        runtime::Pattern::from(pattern.0).into()
    }
}
