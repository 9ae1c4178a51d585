//! A number, and the options that say which of its digits are shown.

use std::ops::RangeInclusive;

use codemode_advice::intl as advice;
use fixed_decimal::SignedRoundingMode::{self, Ceil, Floor, HalfCeil, HalfFloor, Unsigned};
use fixed_decimal::UnsignedRoundingMode::{Expand, HalfEven, HalfExpand, HalfTrunc, Trunc};
use fixed_decimal::{Decimal, FloatPrecision, RoundingIncrement, Sign};
use serde_json::Value;

use crate::error::Error;
use crate::request::{Choice, Request};

/// A `number` or a `bigint`.
#[derive(Debug, Clone)]
pub enum Number {
    /// With its exact digits.
    Finite(Decimal),
    /// With its sign.
    Infinite(Sign),
    /// `NaN`.
    Undefined,
}

impl From<f64> for Number {
    fn from(number: f64) -> Self {
        match Decimal::try_from_f64(number, FloatPrecision::RoundTrip) {
            Ok(decimal) => Self::Finite(decimal),
            Err(_) if number.is_nan() => Self::Undefined,
            Err(_) if number < 0.0 => Self::Infinite(Sign::Negative),
            Err(_) => Self::Infinite(Sign::None),
        }
    }
}

impl Number {
    /// Reads decimal digits, of which there may be more than a float holds.
    ///
    /// # Errors
    /// There are over 1,000.
    pub fn parse(digits: &str) -> Result<Self, Error> {
        match digits.parse::<Decimal>() {
            Ok(mut number) if digits.len() <= 1000 => {
                number.trim_start();
                Ok(Self::Finite(number))
            }
            _ => Err(Error::unsupported("a number of over 1,000 digits")),
        }
    }
}

const MODES: &[Choice<SignedRoundingMode>] = &[
    ("halfExpand", Unsigned(HalfExpand)),
    ("halfEven", Unsigned(HalfEven)),
    ("halfTrunc", Unsigned(HalfTrunc)),
    ("halfCeil", HalfCeil),
    ("halfFloor", HalfFloor),
    ("expand", Unsigned(Expand)),
    ("trunc", Unsigned(Trunc)),
    ("ceil", Ceil),
    ("floor", Floor),
];

/// Which limit holds where there is one for fraction digits and one for significant digits.
#[derive(Debug, Clone, Copy, PartialEq)]
enum Priority {
    Significant,
    More,
    Less,
}

const PRIORITIES: &[Choice<Priority>] = &[
    ("auto", Priority::Significant),
    ("morePrecision", Priority::More),
    ("lessPrecision", Priority::Less),
];

/// The least and the most digits.
type Count = RangeInclusive<i16>;

#[derive(Debug)]
pub(crate) struct Digits {
    least_integer: i16,
    fraction: Option<Count>,
    significant: Option<Count>,
    priority: Choice<Priority>,
    mode: Choice<SignedRoundingMode>,
    increment: Increment,
    strips_zeros: Choice<bool>,
}

/// The last digits that are shown are a multiple of this.
#[derive(Debug, Clone, Copy)]
struct Increment {
    value: i16,
    leading: RoundingIncrement,
    zeros: i16,
}

impl Digits {
    /// The fraction digits of a number that is no sum of money and no percentage.
    pub(crate) const PLAIN: Count = 0..=3;

    /// Follows `SetNumberFormatDigitOptions` in ECMA-402.
    pub(crate) fn new(request: &Request, usual: Count, is_compact: bool) -> Result<Self, Error> {
        let increment = Increment::of(request)?;
        let usual = match increment.value {
            1 => usual,
            _ => *usual.start()..=*usual.start(),
        };
        let mut fraction = count(request, "FractionDigits", 0..=100, &usual)?;
        let mut significant = count(request, "SignificantDigits", 1..=21, &(1..=21))?;
        let mut priority = request.choice_or_first("roundingPriority", PRIORITIES)?;
        if priority.1 != Priority::Significant {
            fraction.get_or_insert(usual);
            significant.get_or_insert(1..=21);
        } else if significant.is_some() {
            fraction = None;
        } else if is_compact && fraction.is_none() {
            // Such as 1.2K, 12K and 123K.
            fraction = Some(0..=0);
            significant = Some(1..=2);
            priority = PRIORITIES[1];
        } else {
            fraction.get_or_insert(usual);
        }
        if increment.value != 1 && significant.is_some() {
            return Err(Error::Type(advice::INCREMENT_NEEDS_FRACTION.into()));
        }
        if increment.value != 1 && fraction.as_ref().is_some_and(|count| count.len() > 1) {
            return Err(Error::Range(advice::INCREMENT_NEEDS_FRACTION.into()));
        }
        let zeros = [("auto", false), ("stripIfInteger", true)];
        Ok(Self {
            least_integer: request
                .integer("minimumIntegerDigits", 1..=21)?
                .unwrap_or(1),
            fraction,
            significant,
            priority,
            mode: request.choice_or_first("roundingMode", MODES)?,
            increment,
            strips_zeros: request.choice_or_first("trailingZeroDisplay", &zeros)?,
        })
    }

    /// The number with just the digits that are to be shown.
    pub(crate) fn round(&self, mut number: Decimal) -> Decimal {
        // A position is a power of ten, so the last of `n` significant digits is at this one.
        let position_of = |n: i16, number: &Decimal| number.nonzero_magnitude_start() - n + 1;
        let significant = self.significant.as_ref().filter(|significant| {
            let Some(fraction) = &self.fraction else {
                return true;
            };
            let is_finer = position_of(*significant.end(), &number) <= -fraction.end();
            is_finer == (self.priority.1 == Priority::More)
        });
        let last_shown = if let Some(significant) = significant {
            number.round_with_mode(position_of(*significant.end(), &number), self.mode.1);
            position_of(*significant.start(), &number)
        } else {
            let fraction = self.fraction.clone().unwrap_or(Self::PLAIN);
            let Increment { leading, zeros, .. } = self.increment;
            number.round_with_mode_and_increment(zeros - fraction.end(), self.mode.1, leading);
            -fraction.start()
        };
        number.trim_start();
        number.trim_end();
        number.pad_end(last_shown);
        if self.strips_zeros.1 {
            number.trim_end_if_integer();
        }
        number.pad_start(self.least_integer);
        number
    }

    pub(crate) fn describe_counts(&self, resolved: &mut Value) {
        resolved["minimumIntegerDigits"] = self.least_integer.into();
        for (name, count) in [
            ("FractionDigits", &self.fraction),
            ("SignificantDigits", &self.significant),
        ] {
            if let Some(count) = count {
                resolved[format!("minimum{name}")] = (*count.start()).into();
                resolved[format!("maximum{name}")] = (*count.end()).into();
            }
        }
    }

    pub(crate) fn describe_rounding(&self, resolved: &mut Value) {
        resolved["roundingIncrement"] = self.increment.value.into();
        resolved["roundingMode"] = self.mode.0.into();
        resolved["roundingPriority"] = self.priority.0.into();
        resolved["trailingZeroDisplay"] = self.strips_zeros.0.into();
    }
}

/// Reads `minimum<name>` and `maximum<name>`. Where only one is given, the other gives way to it.
fn count(
    request: &Request,
    name: &str,
    allowed: Count,
    usual: &Count,
) -> Result<Option<Count>, Error> {
    let least = request.integer(&format!("minimum{name}"), allowed.clone())?;
    let lowest = least.unwrap_or(*allowed.start());
    let most = request.integer(&format!("maximum{name}"), lowest..=*allowed.end())?;
    Ok(match (least, most) {
        (None, None) => None,
        (Some(least), Some(most)) => Some(least..=most),
        (Some(least), None) => Some(least..=least.max(*usual.end())),
        (None, Some(most)) => Some(most.min(*usual.start())..=most),
    })
}

impl Increment {
    fn of(request: &Request) -> Result<Self, Error> {
        let value = request.integer("roundingIncrement", 1..=5000)?.unwrap_or(1);
        let digits = value.to_string();
        let leading = digits.trim_end_matches('0');
        Ok(Self {
            value,
            zeros: (digits.len() - leading.len()) as i16,
            leading: match leading {
                "1" => RoundingIncrement::MultiplesOf1,
                "2" => RoundingIncrement::MultiplesOf2,
                "5" => RoundingIncrement::MultiplesOf5,
                "25" => RoundingIncrement::MultiplesOf25,
                _ => return Err(Error::invalid("roundingIncrement", &digits)),
            },
        })
    }
}
