//! `Intl.RelativeTimeFormat`.

use codemode_advice::intl as advice;
use fixed_decimal::{SignedRoundingMode, UnsignedRoundingMode};
use icu_experimental::relativetime::options::Numeric;
use icu_experimental::relativetime::{
    RelativeTimeFormatter as Formatter, RelativeTimeFormatterOptions as Options,
    RelativeTimeFormatterPreferences as Preferences,
};
use icu_locale::extensions::unicode::key;
use icu_provider::DataError;
use serde_json::{Value, json};

use crate::digits::Number;
use crate::error::Error;
use crate::number::numbering_system;
use crate::parts::Parts;
use crate::request::Request;

type Constructor = fn(Preferences, Options) -> Result<Formatter, DataError>;

/// Each unit's constructors: long, short and narrow.
#[rustfmt::skip]
const UNITS: [(&str, [Constructor; 3]); 8] = [
    ("second", [Formatter::try_new_long_second, Formatter::try_new_short_second, Formatter::try_new_narrow_second]),
    ("minute", [Formatter::try_new_long_minute, Formatter::try_new_short_minute, Formatter::try_new_narrow_minute]),
    ("hour", [Formatter::try_new_long_hour, Formatter::try_new_short_hour, Formatter::try_new_narrow_hour]),
    ("day", [Formatter::try_new_long_day, Formatter::try_new_short_day, Formatter::try_new_narrow_day]),
    ("week", [Formatter::try_new_long_week, Formatter::try_new_short_week, Formatter::try_new_narrow_week]),
    ("month", [Formatter::try_new_long_month, Formatter::try_new_short_month, Formatter::try_new_narrow_month]),
    ("quarter", [Formatter::try_new_long_quarter, Formatter::try_new_short_quarter, Formatter::try_new_narrow_quarter]),
    ("year", [Formatter::try_new_long_year, Formatter::try_new_short_year, Formatter::try_new_narrow_year]),
];

/// Says how long ago or how soon something is.
#[derive(Debug)]
pub struct RelativeTimeFormat {
    preferences: Preferences,
    options: Options,
    /// Which of a unit's constructors is used.
    style: usize,
    /// What `resolvedOptions` gives.
    pub resolved: Value,
}

impl RelativeTimeFormat {
    /// # Errors
    /// An option is invalid.
    pub fn new(request: &Request) -> Result<Self, Error> {
        let locale = request.locale_with(&[("numberingSystem", key!("nu"))])?;
        let (style_name, style) =
            request.choice_or_first("style", &[("long", 0), ("short", 1), ("narrow", 2)])?;
        let numerics = [("always", Numeric::Always), ("auto", Numeric::Auto)];
        let (numeric_name, numeric) = request.choice_or_first("numeric", &numerics)?;
        Ok(Self {
            preferences: (&locale).into(),
            options: Options::default().with_numeric(numeric),
            style,
            resolved: json!({
                "locale": request.locale().to_string(),
                "style": style_name,
                "numeric": numeric_name,
                "numberingSystem": numbering_system(&locale)?,
            }),
        })
    }

    /// # Errors
    /// The number is not finite, or there is no such unit.
    pub fn format(&self, number: Number, unit: &str) -> Result<Parts, Error> {
        let Number::Finite(mut number) = number else {
            return Err(Error::Range(advice::NOT_FINITE.into()));
        };
        let singular = unit.strip_suffix('s').unwrap_or(unit);
        let Some((_, constructors)) = UNITS.iter().find(|(name, _)| *name == singular) else {
            return Err(Error::invalid("unit", unit));
        };
        let formatter = constructors[self.style](self.preferences, self.options)?;
        let mode = SignedRoundingMode::Unsigned(UnsignedRoundingMode::HalfEven);
        number.round_with_mode(-3, mode);
        number.trim_end();
        Ok(Parts::of(&formatter.format(number)))
    }
}
