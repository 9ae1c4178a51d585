//! The digits of a number, with their separators and any word for thousands or millions.

use fixed_decimal::{Decimal, Sign};
use icu_decimal::options::GroupingStrategy;
use icu_decimal::provider::{
    Baked, DecimalCompactLongV1, DecimalCompactShortV1, DecimalDigitsV1, DecimalSymbolsV1,
};
use icu_decimal::{CompactDecimalFormatter, DecimalFormatter};
use icu_experimental::dimension::currency::CurrencyType;
use icu_experimental::dimension::provider::currency::symbols::CurrencyDecimalSymbolsV1;
use icu_locale::Locale;
use icu_locale::extensions::unicode::key;
use icu_plurals::provider::PluralsCardinalV1;
use icu_provider::prelude::*;
use serde_json::Value;

use super::sign::WrittenSign;
use crate::digits::Digits;
use crate::error::Error;
use crate::locale::load;
use crate::parts::{LITERAL, Parts};
use crate::request::{Choice, Request};

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Notation {
    Standard,
    CompactShort,
    CompactLong,
}

impl Notation {
    pub(super) fn of(request: &Request) -> Result<Self, Error> {
        let names = ["standard", "compact", "scientific", "engineering"].map(|name| (name, ()));
        let displays = [("short", Self::CompactShort), ("long", Self::CompactLong)];
        match request.choice_or_first("notation", &names)?.0 {
            "standard" => Ok(Self::Standard),
            "compact" => Ok(request.choice_or_first("compactDisplay", &displays)?.1),
            other => Err(Error::unsupported(&format!("notation: \"{other}\""))),
        }
    }
}

const GROUPINGS: &[Choice<Option<GroupingStrategy>>] = &[
    ("auto", Some(GroupingStrategy::Auto)),
    ("always", Some(GroupingStrategy::Always)),
    ("min2", Some(GroupingStrategy::Min2)),
    // As strings, these mean the default.
    ("true", None),
    ("false", None),
];

#[derive(Debug)]
pub(super) struct Numerals {
    symbols: Symbols,
    plain: DecimalFormatter,
    compact: Option<CompactDecimalFormatter>,
}

pub(super) struct Written {
    /// With no sign.
    pub parts: Parts,
    /// What the parts stand for, after rounding.
    pub value: Decimal,
}

impl Numerals {
    pub(super) fn new(
        request: &Request,
        locale: &Locale,
        notation: Notation,
        currency: Option<CurrencyType>,
        resolved: &mut Value,
    ) -> Result<Self, Error> {
        let grouping = grouping(request)?.unwrap_or(match notation {
            Notation::Standard => GroupingStrategy::Auto,
            _ => GroupingStrategy::Min2,
        });
        let name = GROUPINGS.iter().find(|(_, known)| *known == Some(grouping));
        resolved["useGrouping"] = name.map_or(false.into(), |(name, _)| (*name).into());

        let mut symbols = Symbols::new(locale, currency)?;
        if grouping == GroupingStrategy::Always {
            // ICU4X takes this strategy for the locale's own.
            symbols
                .0
                .with_mut(|symbols| symbols.grouping_sizes.min_grouping = 1);
        }
        let compact = match notation {
            Notation::Standard => {
                resolved["notation"] = "standard".into();
                None
            }
            Notation::CompactShort | Notation::CompactLong => {
                let (display, new): (_, fn(&Symbols, _, _) -> _) = match notation {
                    Notation::CompactLong => {
                        ("long", CompactDecimalFormatter::try_new_long_unstable)
                    }
                    _ => ("short", CompactDecimalFormatter::try_new_short_unstable),
                };
                resolved["notation"] = "compact".into();
                resolved["compactDisplay"] = display.into();
                Some(new(&symbols, locale.into(), grouping.into())?)
            }
        };
        Ok(Self {
            plain: DecimalFormatter::try_new_unstable(&symbols, locale.into(), grouping.into())?,
            symbols,
            compact,
        })
    }

    pub(super) fn sign(&self, sign: Sign) -> WrittenSign<'_> {
        WrittenSign::new(sign, self.symbols.0.get())
    }

    pub(super) fn write(&self, number: Decimal, digits: &Digits) -> Written {
        if let Some(compact) = &self.compact
            && let Some(written) = write_compact(compact, &number, digits)
        {
            return written;
        }
        let value = digits.round(number);
        let parts = Parts::of(&self.plain.format(&value.clone().with_sign(Sign::None)));
        Written { parts, value }
    }
}

fn grouping(request: &Request) -> Result<Option<GroupingStrategy>, Error> {
    match request.value("useGrouping") {
        None => Ok(None),
        Some(Value::Bool(true)) => Ok(Some(GroupingStrategy::Always)),
        _ if request.flag("useGrouping") == Some(false) => Ok(Some(GroupingStrategy::Never)),
        _ => Ok(request.choice_or_first("useGrouping", GROUPINGS)?.1),
    }
}

/// `None` for a number that is too small to be shortened.
fn write_compact(
    formatter: &CompactDecimalFormatter,
    number: &Decimal,
    digits: &Digits,
) -> Option<Written> {
    let scaled = |number: &Decimal, power: i16| {
        Decimal::new(number.sign, number.absolute.clone().multiplied_pow10(power))
    };
    let exponent_of = |number: &Decimal| {
        formatter.compact_exponent_for_magnitude(number.nonzero_magnitude_start())
    };
    let round_at = |exponent: u8| digits.round(scaled(number, -i16::from(exponent)));
    // Rounding may carry it over to the next word, as 999,999 becomes 1M.
    let first = exponent_of(number);
    let exponent = exponent_of(&scaled(&round_at(first), first.into()));
    let significand = round_at(exponent);

    let unsigned = significand.clone().with_sign(Sign::None);
    let formatted = formatter.format_with_exponent(&unsigned, exponent).ok()?;
    let mut parts = Parts::default();
    for (kind, text) in Parts::of(&formatted).iter() {
        match kind {
            LITERAL => parts.push_trimmed("compact", text),
            _ => parts.push(kind, text),
        }
    }
    Some(Written {
        parts,
        value: scaled(&significand, exponent.into()),
    })
}

/// The name of the digits that a locale is written with, such as `latn`.
pub(crate) fn numbering_system(locale: &Locale) -> Result<String, Error> {
    let has_digits = |name: &String| {
        DataMarkerAttributes::try_from_str(name)
            .is_ok_and(|name| load::<DecimalDigitsV1>(&Baked, &Locale::UNKNOWN, name).is_ok())
    };
    match asked_system(locale).filter(has_digits) {
        Some(asked) => Ok(asked),
        None => Ok(Symbols::new(locale, None)?.0.get().numsys().into()),
    }
}

fn asked_system(locale: &Locale) -> Option<String> {
    let asked = locale.extensions.unicode.keywords.get(&key!("nu"))?;
    Some(asked.to_string())
}

/// ICU4X's data, with these signs and separators in place of the locale's usual ones.
#[derive(Debug)]
struct Symbols(DataPayload<DecimalSymbolsV1>);

impl Symbols {
    /// Some locales have separators of their own for money, or for one system of digits.
    fn new(locale: &Locale, currency: Option<CurrencyType>) -> Result<Self, Error> {
        let asked = asked_system(locale);
        if let Some(currency) = currency {
            let system = asked.as_deref().and_then(|name| name.parse().ok());
            let mut buffer = Default::default();
            let attributes =
                CurrencyDecimalSymbolsV1::make_attributes(system, currency, &mut buffer);
            let provider = &icu_experimental::provider::Baked;
            if let Ok(found) = load::<CurrencyDecimalSymbolsV1>(provider, locale, attributes) {
                return Ok(Self(found.payload.cast()));
            }
        }
        let of_system = asked
            .as_deref()
            .and_then(|name| DataMarkerAttributes::try_from_str(name).ok())
            .and_then(|name| load(&Baked, locale, name).ok());
        match of_system {
            Some(found) => Ok(Self(found.payload)),
            None => Ok(Self(
                load(&Baked, locale, DataMarkerAttributes::empty())?.payload,
            )),
        }
    }
}

impl DataProvider<DecimalSymbolsV1> for Symbols {
    fn load(&self, _: DataRequest<'_>) -> Result<DataResponse<DecimalSymbolsV1>, DataError> {
        Ok(DataResponse {
            metadata: DataResponseMetadata::default(),
            payload: self.0.clone(),
        })
    }
}

macro_rules! as_usual {
    ($($marker:ty => $provider:expr,)*) => {
        $(impl DataProvider<$marker> for Symbols {
            fn load(&self, request: DataRequest<'_>) -> Result<DataResponse<$marker>, DataError> {
                $provider.load(request)
            }
        })*
    };
}

as_usual! {
    DecimalDigitsV1 => Baked,
    DecimalCompactShortV1 => Baked,
    DecimalCompactLongV1 => Baked,
    PluralsCardinalV1 => icu_plurals::provider::Baked,
}
