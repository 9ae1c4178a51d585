//! `Intl.NumberFormat`.
//!
//! ICU4X's formatters for money and percentages round as they see fit and give no parts. So we
//! round, have ICU4X write the digits, and put those into its patterns ourselves.

mod currency;
mod numerals;
mod percent;
mod sign;

use fixed_decimal::{Sign, SignDisplay};
use icu_locale::extensions::unicode::key;
use serde_json::{Value, json};

use currency::Currency;
pub(crate) use numerals::numbering_system;
use numerals::{Notation, Numerals};
use percent::Percent;

use crate::digits::{Digits, Number};
use crate::error::Error;
use crate::parts::Parts;
use crate::request::{Choice, Request};

const SIGN_DISPLAYS: &[Choice<SignDisplay>] = &[
    ("auto", SignDisplay::Auto),
    ("never", SignDisplay::Never),
    ("always", SignDisplay::Always),
    ("exceptZero", SignDisplay::ExceptZero),
    ("negative", SignDisplay::Negative),
];

/// Writes a number, a sum of money or a percentage.
#[derive(Debug)]
pub struct NumberFormat {
    style: Style,
    digits: Digits,
    numerals: Numerals,
    sign_display: SignDisplay,
    /// What `resolvedOptions` gives.
    pub resolved: Value,
}

#[derive(Debug)]
enum Style {
    Decimal,
    Percent(Percent),
    Currency(Box<Currency>),
}

impl NumberFormat {
    /// # Errors
    /// An option is invalid, or is a unit or a scientific notation.
    pub fn new(request: &Request) -> Result<Self, Error> {
        let locale = request.locale_with(&[("numberingSystem", key!("nu"))])?;
        let styles = ["decimal", "percent", "currency", "unit"].map(|name| (name, ()));
        let (style_name, ()) = request.choice_or_first("style", &styles)?;
        let mut resolved = json!({
            "locale": request.locale().to_string(),
            "numberingSystem": numbering_system(&locale)?,
            "style": style_name,
        });
        let style = match style_name {
            "decimal" => Style::Decimal,
            "percent" => Style::Percent(Percent::new(&locale)?),
            "currency" => Style::Currency(Currency::new(request, &locale, &mut resolved)?.into()),
            _ => return Err(Error::unsupported("style: \"unit\"")),
        };

        let notation = Notation::of(request)?;
        let is_compact = notation != Notation::Standard;
        let usual_fraction = match &style {
            Style::Percent(_) => 0..=0,
            Style::Currency(currency) if !is_compact => currency.decimals..=currency.decimals,
            _ => Digits::PLAIN,
        };
        let digits = Digits::new(request, usual_fraction, is_compact)?;
        digits.describe_counts(&mut resolved);

        let currency = match &style {
            Style::Currency(currency) => Some(currency.code),
            _ => None,
        };
        let numerals = Numerals::new(request, &locale, notation, currency, &mut resolved)?;
        let (sign_name, sign_display) = request.choice_or_first("signDisplay", SIGN_DISPLAYS)?;
        resolved["signDisplay"] = sign_name.into();
        digits.describe_rounding(&mut resolved);
        Ok(Self {
            style,
            digits,
            numerals,
            sign_display,
            resolved,
        })
    }

    /// The number with its sign and symbols.
    pub fn format(&self, number: Number) -> Parts {
        let mut magnitude = Parts::default();
        let (sign, shown) = match number {
            Number::Finite(mut number) => {
                if matches!(self.style, Style::Percent(_)) {
                    number.multiply_pow10(2);
                }
                let written = self.numerals.write(number, &self.digits);
                magnitude = written.parts;
                let sign = written.value.clone().with_sign_display(self.sign_display);
                (sign.sign, Some(written.value))
            }
            Number::Infinite(sign) => {
                magnitude.push("infinity", "∞");
                (self.sign_like(1, sign), None)
            }
            Number::Undefined => {
                magnitude.push("nan", "NaN");
                (self.sign_like(0, Sign::None), None)
            }
        };
        let sign = self.numerals.sign(sign);
        match &self.style {
            Style::Decimal => sign.around(&magnitude),
            Style::Percent(percent) => percent.write(&magnitude, &sign),
            Style::Currency(currency) => currency.write(&magnitude, &sign, shown.as_ref()),
        }
    }

    /// The sign that this finite number would be shown with.
    fn sign_like(&self, magnitude: u8, sign: Sign) -> Sign {
        let number = fixed_decimal::Decimal::new(sign, magnitude.into());
        number.with_sign_display(self.sign_display).sign
    }
}
