//! What the options ask to be shown.

use codemode_advice::intl as advice;
use icu_datetime::provider::fields::FieldLength::{self, Five, Four, One, Three, Two};
use icu_datetime::provider::fields::{FieldSymbol, Hour};
use serde_json::Value;

use super::pattern::Pattern;
use crate::error::Error;
use crate::request::{Choice, Request};

/// A field's width is the number of times that its letter stands in a pattern.
const WIDTHS: [Choice<FieldLength>; 5] = [
    ("numeric", One),
    ("2-digit", Two),
    ("short", Three),
    ("long", Four),
    ("narrow", Five),
];

const STYLES: &[Choice<Style>] = &[
    ("full", Style::Full),
    ("long", Style::Long),
    ("medium", Style::Medium),
    ("short", Style::Short),
];

/// Each with its pattern.
const ZONE_NAMES: &[Choice<&str>] = &[
    ("short", "z"),
    ("long", "zzzz"),
    ("shortOffset", "O"),
    ("longOffset", "OOOO"),
    ("shortGeneric", "v"),
    ("longGeneric", "vvvv"),
];

pub(super) enum Wanted {
    Styles {
        date: Option<Choice<Style>>,
        time: Option<Choice<Style>>,
    },
    Fields {
        date: DateFields,
        time: TimeFields,
        zone: Option<Choice<&'static str>>,
    },
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Style {
    Full,
    Long,
    Medium,
    Short,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub(super) struct DateFields {
    pub weekday: Option<FieldLength>,
    pub era: Option<FieldLength>,
    pub year: Option<FieldLength>,
    pub month: Option<FieldLength>,
    pub day: Option<FieldLength>,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub(super) struct TimeFields {
    pub hour: Option<FieldLength>,
    pub minute: Option<FieldLength>,
    pub second: Option<FieldLength>,
    pub fraction_digits: Option<i16>,
}

impl Wanted {
    /// Follows `CreateDateTimeFormat` in ECMA-402.
    pub(super) fn of(request: &Request, method: Option<&str>) -> Result<Self, Error> {
        let (numbers, texts) = WIDTHS.split_at(2);
        let width = |name, widths| Ok::<_, Error>(request.choice(name, widths)?.map(|(_, it)| it));
        let mut date = DateFields {
            weekday: width("weekday", texts)?,
            era: width("era", texts)?,
            year: width("year", numbers)?,
            month: width("month", &WIDTHS)?,
            day: width("day", numbers)?,
        };
        let mut time = TimeFields {
            hour: width("hour", numbers)?,
            minute: width("minute", numbers)?,
            second: width("second", numbers)?,
            fraction_digits: request.integer("fractionalSecondDigits", 1..=3)?,
        };
        let zone = request.choice("timeZoneName", ZONE_NAMES)?;
        if width("dayPeriod", texts)?.is_some() {
            return Err(Error::unsupported("dayPeriod"));
        }
        let has_date = DateFields { era: None, ..date } != DateFields::default();
        let has_time = time != TimeFields::default();

        let date_style = request.choice("dateStyle", STYLES)?;
        let time_style = request.choice("timeStyle", STYLES)?;
        if date_style.or(time_style).is_some() {
            return match method {
                _ if has_date || has_time || date.era.is_some() || zone.is_some() => {
                    Err(Error::Type(advice::STYLE_WITH_FIELDS.into()))
                }
                Some(method @ "toLocaleDateString") if time_style.is_some() => {
                    Err(Error::Type(advice::wrong_style(method, "timeStyle")))
                }
                Some(method @ "toLocaleTimeString") if date_style.is_some() => {
                    Err(Error::Type(advice::wrong_style(method, "dateStyle")))
                }
                _ => Ok(Self::Styles {
                    date: date_style,
                    time: time_style,
                }),
            };
        }

        let has_neither = !has_date && !has_time;
        let (adds_date, adds_time) = match method {
            Some("toLocaleDateString") => (!has_date, false),
            Some("toLocaleTimeString") => (false, !has_time),
            Some(_) => (has_neither, has_neither),
            None => (has_neither, false),
        };
        if adds_date {
            [date.year, date.month, date.day] = [Some(One); 3];
        }
        if adds_time {
            [time.hour, time.minute, time.second] = [Some(One); 3];
        }
        Ok(Self::Fields { date, time, zone })
    }

    /// Adds to `resolvedOptions` what the pattern shows, which may differ from what was asked.
    pub(super) fn describe(&self, pattern: &Pattern, resolved: &mut Value) {
        for field in pattern.fields() {
            if let FieldSymbol::Hour(hour) = field.symbol {
                resolved["hourCycle"] = match hour {
                    Hour::H11 => "h11".into(),
                    Hour::H12 => "h12".into(),
                    Hour::H23 => "h23".into(),
                };
                resolved["hour12"] = (hour != Hour::H23).into();
            }
        }
        match self {
            Self::Styles { date, time } => {
                for (name, style) in [("dateStyle", date), ("timeStyle", time)] {
                    if let Some((style, _)) = style {
                        resolved[name] = (*style).into();
                    }
                }
            }
            Self::Fields { time, zone, .. } => {
                describe_widths(pattern, resolved);
                if let Some(digits) = time.fraction_digits {
                    resolved["fractionalSecondDigits"] = digits.into();
                }
                if let Some((name, _)) = zone {
                    resolved["timeZoneName"] = (*name).into();
                }
            }
        }
    }
}

fn describe_widths(pattern: &Pattern, resolved: &mut Value) {
    let order = [
        "weekday", "era", "year", "month", "day", "hour", "minute", "second",
    ];
    for name in order {
        let field = pattern
            .fields()
            .find(|it| option_of(it.symbol) == Some(name));
        let width = field.and_then(|field| WIDTHS.iter().find(|(_, it)| *it == field.length));
        if let Some((width, _)) = width {
            resolved[name] = (*width).into();
        }
    }
}

fn option_of(symbol: FieldSymbol) -> Option<&'static str> {
    Some(match symbol {
        FieldSymbol::Weekday(_) => "weekday",
        FieldSymbol::Era => "era",
        FieldSymbol::Year(_) => "year",
        FieldSymbol::Month(_) => "month",
        FieldSymbol::Day(_) => "day",
        FieldSymbol::Hour(_) => "hour",
        FieldSymbol::Minute => "minute",
        FieldSymbol::Second(_) | FieldSymbol::DecimalSecond(_) => "second",
        _ => return None,
    })
}
