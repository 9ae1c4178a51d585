//! The symbol, code or name beside a sum of money.

use codemode_advice::intl as advice;
use fixed_decimal::{Decimal, Sign, UnsignedDecimal};
use icu_experimental::dimension::currency::CurrencyType;
use icu_experimental::dimension::provider::currency::essentials::CurrencyEssentialsV1;
use icu_experimental::dimension::provider::currency::extended::CurrencyExtendedDataV1;
use icu_experimental::dimension::provider::currency::fractions::CurrencyFractionsV1;
use icu_experimental::dimension::provider::currency::patterns::CurrencyPatternsDataV1;
use icu_experimental::dimension::provider::currency::symbols::{
    CurrencySymbolWidth, CurrencySymbolsV1,
};
use icu_experimental::provider::Baked;
use icu_locale::Locale;
use icu_pattern::{DoublePlaceholderKey, DoublePlaceholderPattern, PatternItem};
use icu_plurals::{PluralOperands, PluralRules};
use icu_provider::prelude::*;
use serde_json::Value;

use super::sign::WrittenSign;
use crate::error::Error;
use crate::locale::load;
use crate::parts::{LITERAL, Parts};
use crate::request::{Choice, Request};

#[derive(Clone, Copy)]
enum Display {
    Symbol(CurrencySymbolWidth),
    Code,
    Name,
}

const DISPLAYS: &[Choice<Display>] = &[
    ("symbol", Display::Symbol(CurrencySymbolWidth::Short)),
    ("narrowSymbol", Display::Symbol(CurrencySymbolWidth::Narrow)),
    ("code", Display::Code),
    ("name", Display::Name),
];

#[derive(Debug)]
pub(super) struct Currency {
    pub code: CurrencyType,
    /// How many fraction digits it usually has.
    pub decimals: i16,
    label: Label,
}

#[derive(Debug)]
enum Label {
    Symbol {
        symbol: String,
        patterns: DataPayload<CurrencyEssentialsV1>,
        is_accounting: bool,
    },
    Name {
        /// `None` if the locale has none for it, and so shows the code.
        names: Option<DataPayload<CurrencyExtendedDataV1>>,
        patterns: DataPayload<CurrencyPatternsDataV1>,
        rules: PluralRules,
    },
}

impl Currency {
    pub(super) fn new(
        request: &Request,
        locale: &Locale,
        resolved: &mut Value,
    ) -> Result<Self, Error> {
        let Some(given) = request.text("currency") else {
            return Err(Error::Type(advice::NO_CURRENCY.into()));
        };
        let code =
            CurrencyType::try_from_str(&given).map_err(|_| Error::invalid("currency", &given))?;
        let iso_code = code.iso_code();
        let (display_name, display) = request.choice_or_first("currencyDisplay", DISPLAYS)?;
        let signs = [("standard", false), ("accounting", true)];
        let (sign_name, is_accounting) = request.choice_or_first("currencySign", &signs)?;
        resolved["currency"] = iso_code.as_str().into();
        resolved["currencyDisplay"] = display_name.into();
        resolved["currencySign"] = sign_name.into();

        let no_attributes = DataMarkerAttributes::empty();
        let label = if let Display::Name = display {
            let of_code = DataMarkerAttributes::try_from_str(&iso_code)
                .map_err(|_| Error::invalid("currency", &given))?;
            Label::Name {
                names: load(&Baked, locale, of_code)
                    .ok()
                    .map(|names| names.payload),
                patterns: load(&Baked, locale, no_attributes)?.payload,
                rules: PluralRules::try_new_cardinal(locale.into())?,
            }
        } else {
            Label::Symbol {
                symbol: symbol(locale, code, display).unwrap_or_else(|| iso_code.to_string()),
                patterns: load(&Baked, locale, no_attributes)?.payload,
                is_accounting,
            }
        };
        let fractions: DataResponse<CurrencyFractionsV1> = Baked.load(DataRequest::default())?;
        Ok(Self {
            code,
            decimals: fractions.payload.get().resolve(code).digits.into(),
            label,
        })
    }

    /// `shown` is the number that `magnitude` spells, if that is finite.
    pub(super) fn write(
        &self,
        magnitude: &Parts,
        sign: &WrittenSign<'_>,
        shown: Option<&Decimal>,
    ) -> Parts {
        match &self.label {
            Label::Name {
                names,
                patterns,
                rules,
            } => {
                // No language has a form of its own for a fraction above two.
                let other = || {
                    (&Decimal::new(
                        Sign::None,
                        UnsignedDecimal::from(25_u8).multiplied_pow10(-1),
                    ))
                        .into()
                };
                let count: PluralOperands = shown.map_or_else(other, Into::into);
                let code = self.code.iso_code();
                let name = match names {
                    Some(names) => names.get().get(count, rules),
                    None => code.as_str(),
                };
                let pattern = patterns.get().get(count, rules);
                fill(pattern, &sign.around(magnitude), name, sign)
            }
            Label::Symbol {
                symbol,
                patterns,
                is_accounting,
            } => {
                // A letter is kept apart from the digits, as in "CHF 5" beside "$5".
                let starts = shown.is_some() && symbol.starts_with(is_word_like);
                let ends = shown.is_some() && symbol.ends_with(is_word_like);
                let patterns = patterns.get();
                let (positive, negative) = if *is_accounting {
                    (
                        patterns.get_positive_accounting(starts, ends),
                        patterns.get_negative_accounting(starts, ends),
                    )
                } else {
                    (
                        patterns.get_positive(starts, ends),
                        patterns.get_negative(starts, ends),
                    )
                };
                let signed = match sign.sign {
                    Sign::None => None,
                    Sign::Negative => negative,
                    Sign::Positive => negative.filter(|pattern| has_place_for_sign(pattern)),
                };
                match signed {
                    Some(pattern) => fill(pattern, magnitude, symbol, sign),
                    None => sign.around(&fill(positive, magnitude, symbol, sign)),
                }
            }
        }
    }
}

fn symbol(locale: &Locale, code: CurrencyType, display: Display) -> Option<String> {
    let Display::Symbol(width) = display else {
        return None;
    };
    let mut buffer = Default::default();
    let attributes = CurrencySymbolsV1::make_attributes(code, width, &mut buffer);
    let symbol = load::<CurrencySymbolsV1>(&Baked, locale, attributes).ok()?;
    Some(symbol.payload.get().as_str().into())
}

fn is_word_like(letter: char) -> bool {
    letter.is_alphabetic() || letter == '.'
}

fn has_place_for_sign(pattern: &DoublePlaceholderPattern) -> bool {
    let mut items = pattern.iter();
    items.any(|item| matches!(item, PatternItem::Literal(text) if text.contains('-')))
}

/// In a pattern, `-` is the place of the sign.
fn fill(
    pattern: &DoublePlaceholderPattern,
    number: &Parts,
    label: &str,
    sign: &WrittenSign<'_>,
) -> Parts {
    let mut parts = Parts::default();
    for item in pattern.iter() {
        match item {
            PatternItem::Placeholder(DoublePlaceholderKey::Place0) => parts.append(number),
            PatternItem::Placeholder(DoublePlaceholderKey::Place1) => {
                parts.push_trimmed("currency", label);
            }
            PatternItem::Literal(text) => match text.split_once('-') {
                Some((before, after)) => {
                    parts.push(LITERAL, before);
                    sign.push_bare(&mut parts);
                    parts.push(LITERAL, after);
                }
                None => parts.push(LITERAL, text),
            },
        }
    }
    parts
}
