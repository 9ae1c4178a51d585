//! The calendars that are some locale's default. ICU4X has a type for each.

use icu_calendar::cal::{Buddhist, Gregorian, Persian};
use icu_calendar::{AnyCalendarKind, Date};
use icu_datetime::fieldsets::builder::FieldSetBuilder;
use icu_datetime::fieldsets::enums::{CompositeDateTimeFieldSet, CompositeFieldSet};
use icu_datetime::pattern::{DateTimePattern, FixedCalendarDateTimeNames};
use icu_datetime::{DateTimeFormatterPreferences, FixedCalendarDateTimeFormatter};
use icu_locale::Locale;
use icu_locale::extensions::unicode::key;
use icu_time::{DateTime, Time};
use writeable::adapters::LossyWrap;

use super::pattern::Pattern;
use super::zone::Moment;
use crate::error::Error;
use crate::parts::Parts;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Calendar {
    Gregorian,
    Buddhist,
    Persian,
}

pub(super) type Writer = Box<dyn Fn(Moment) -> Parts>;

/// Evaluates the body with `$value` as ICU4X's calendar, whose type differs in each arm.
macro_rules! in_calendar {
    ($calendar:expr, |$value:ident| $body:expr) => {
        match $calendar {
            Calendar::Gregorian => in_calendar!(@ $value = Gregorian, $body),
            Calendar::Buddhist => in_calendar!(@ $value = Buddhist, $body),
            Calendar::Persian => in_calendar!(@ $value = Persian, $body),
        }
    };
    (@ $value:ident = $calendar:expr, $body:expr) => {{
        let $value = $calendar;
        $body
    }};
}

impl Calendar {
    pub(super) fn of(locale: &Locale) -> Result<Self, Error> {
        if let Some(asked) = locale.extensions.unicode.keywords.get(&key!("ca")) {
            let asked = asked.to_string();
            let mut all = [Self::Gregorian, Self::Buddhist, Self::Persian].into_iter();
            return all
                .find(|calendar| calendar.name() == asked)
                .ok_or_else(|| Error::unsupported(&format!("calendar: \"{asked}\"")));
        }
        Ok(match AnyCalendarKind::try_new(locale.into()) {
            Ok(AnyCalendarKind::Buddhist) => Self::Buddhist,
            Ok(AnyCalendarKind::Persian) => Self::Persian,
            _ => Self::Gregorian,
        })
    }

    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Gregorian => "gregory",
            Self::Buddhist => "buddhist",
            Self::Persian => "persian",
        }
    }

    /// The pattern that ICU4X has for these fields of a date or a time.
    pub(super) fn pattern(
        self,
        preferences: DateTimeFormatterPreferences,
        fields: FieldSetBuilder,
    ) -> Result<Pattern, Error> {
        let fields: CompositeDateTimeFieldSet =
            fields.build_composite_datetime().map_err(Error::no_data)?;
        // It tells the pattern only of something formatted. A year that is far off would get more.
        let sample = Date::try_new_iso(2025, 1, 1).map_err(Error::no_data)?;
        in_calendar!(self, |calendar| {
            let sample = DateTime {
                date: sample.to_calendar(calendar),
                time: Time::start_of_day(),
            };
            let formatter = FixedCalendarDateTimeFormatter::try_new(preferences, fields);
            let formatter = formatter.map_err(Error::no_data)?;
            Ok(formatter.format(&sample).pattern().into())
        })
    }

    pub(super) fn writer(
        self,
        preferences: DateTimeFormatterPreferences,
        pattern: Pattern,
    ) -> Result<Writer, Error> {
        let pattern = DateTimePattern::from(pattern);
        in_calendar!(self, |calendar| {
            let mut names =
                FixedCalendarDateTimeNames::<_, CompositeFieldSet>::try_new(preferences)?;
            names
                .include_for_pattern(&pattern)
                .map_err(Error::no_data)?;
            Ok(Box::new(move |moment: Moment| {
                let moment = Moment {
                    date: moment.date.to_calendar(calendar),
                    time: moment.time,
                    zone: moment.zone,
                };
                let formatted = names.with_pattern_unchecked(&pattern).format(&moment);
                Parts::of(&LossyWrap(formatted))
            }))
        })
    }
}
