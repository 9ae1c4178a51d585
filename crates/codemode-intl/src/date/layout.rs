//! From what is wanted to a locale's pattern for it.

use icu_datetime::DateTimeFormatterPreferences;
use icu_datetime::fieldsets::builder::{DateFields as Set, FieldSetBuilder};
use icu_datetime::options::{Length, SubsecondDigits, TimePrecision, YearStyle};
use icu_datetime::provider::fields::FieldLength::{Four, One, Two};
use icu_datetime::provider::fields::{DayPeriod, FieldSymbol};
use icu_datetime::provider::semantic_skeletons::marker_attrs as glues;
use icu_locale::Locale;

use super::calendar::Calendar;
use super::exceptions;
use super::fields::{DateFields, Style, TimeFields, Wanted};
use super::pattern::{Pattern, is_text};
use crate::error::Error;
use crate::request::Choice;

#[derive(Clone, Copy)]
pub(super) struct Layout<'a> {
    pub locale: &'a Locale,
    pub preferences: DateTimeFormatterPreferences,
    pub calendar: Calendar,
}

impl Layout<'_> {
    pub(super) fn pattern(&self, wanted: &Wanted) -> Result<Pattern, Error> {
        match *wanted {
            Wanted::Styles { date, time } => self.of_styles(date, time.map(|(_, style)| style)),
            Wanted::Fields { date, time, zone } => {
                let zone = zone.map(|(_, pattern)| pattern);
                let only_weekday = DateFields {
                    weekday: date.weekday,
                    ..DateFields::default()
                };
                // A locale has patterns of its own for a weekday with a time.
                let (mut date_part, mut time_part) = match time.hour {
                    Some(_) if date == only_weekday => {
                        (None, self.time(time, date.weekday.is_some())?)
                    }
                    _ => (self.date(date)?, self.time(time, false)?),
                };
                for part in date_part.iter_mut().chain(&mut time_part) {
                    set_date_widths(part, date);
                    self.set_hour(part, time, zone.is_some())?;
                }
                self.join(date_part, time_part, zone, length_of_month(date))
            }
        }
    }

    fn of_styles(
        &self,
        date: Option<Choice<Style>>,
        time: Option<Style>,
    ) -> Result<Pattern, Error> {
        let length = match date {
            Some((_, Style::Full | Style::Long)) => Length::Long,
            Some((_, Style::Medium)) => Length::Medium,
            _ => Length::Short,
        };
        let date = date.map(|(name, style)| {
            let set = if style == Style::Full {
                Set::YMDE
            } else {
                Set::YMD
            };
            self.exception(name)
                .unwrap_or_else(|| self.usual_date(set, length, None))
        });
        let (precision, zone) = match time {
            Some(Style::Full) => (TimePrecision::Second, Some("zzzz")),
            Some(Style::Long) => (TimePrecision::Second, Some("z")),
            Some(Style::Medium) => (TimePrecision::Second, None),
            _ => (TimePrecision::Minute, None),
        };
        let time = time.map(|_| self.usual_time(precision, false));
        self.join(date.transpose()?, time.transpose()?, zone, length)
    }

    fn join(
        &self,
        date: Option<Pattern>,
        time: Option<Pattern>,
        zone: Option<&str>,
        length: Length,
    ) -> Result<Pattern, Error> {
        let none = Pattern::default;
        let time = match (time, zone.map(Pattern::parse).transpose()?) {
            (Some(time), Some(zone)) => {
                let parts = [time, none(), zone];
                Some(Pattern::join(self.locale, glues::PATTERN_MEDIUM_TZ, parts)?)
            }
            (time, zone) => time.or(zone),
        };
        let glue = match length {
            Length::Long => glues::PATTERN_LONG_DT,
            Length::Medium => glues::PATTERN_MEDIUM_DT,
            _ => glues::PATTERN_SHORT_DT,
        };
        match (date, time) {
            (Some(date), Some(time)) => Pattern::join(self.locale, glue, [time, date, none()]),
            (date, time) => Ok(date.or(time).unwrap_or_default()),
        }
    }

    fn exception(&self, skeleton: &str) -> Option<Result<Pattern, Error>> {
        let is_usual_calendar = Calendar::of(&self.locale.id.clone().into()).ok()? == self.calendar;
        let pattern = exceptions::pattern(self.locale, skeleton).filter(|_| is_usual_calendar)?;
        Some(Pattern::parse(pattern))
    }

    fn usual_date(
        &self,
        set: Set,
        length: Length,
        year: Option<YearStyle>,
    ) -> Result<Pattern, Error> {
        let mut fields = FieldSetBuilder::new();
        fields.date_fields = Some(set);
        fields.length = Some(length);
        fields.year_style = year;
        self.calendar.pattern(self.preferences, fields)
    }

    fn usual_time(&self, precision: TimePrecision, has_weekday: bool) -> Result<Pattern, Error> {
        let mut fields = FieldSetBuilder::new();
        fields.date_fields = has_weekday.then_some(Set::E);
        fields.time_precision = Some(precision);
        let pattern = self.calendar.pattern(self.preferences, fields)?;
        let hour = if pattern.has_24_hours() { 'H' } else { 'h' };
        let skeleton = match precision {
            _ if has_weekday => return Ok(pattern),
            TimePrecision::Hour => format!("{hour}"),
            TimePrecision::Minute => format!("{hour}m"),
            TimePrecision::Second => format!("{hour}ms"),
            _ => return Ok(pattern),
        };
        self.exception(&skeleton).unwrap_or(Ok(pattern))
    }

    fn date(&self, wanted: DateFields) -> Result<Option<Pattern>, Error> {
        let DateFields {
            weekday,
            era,
            year,
            month,
            day,
        } = wanted;
        let (set, skeleton) = match (year.or(era), month, day, weekday) {
            (None, None, None, None) => return Ok(None),
            (None, None, None, Some(_)) => (Set::E, "E"),
            (None, None, Some(_), None) => (Set::D, "d"),
            (None, None, Some(_), Some(_)) => (Set::DE, "Ed"),
            (None, Some(_), None, None) => (Set::M, "M"),
            (None, Some(_), Some(_), None) => (Set::MD, "Md"),
            (None, Some(_), Some(_), Some(_)) => (Set::MDE, "MEd"),
            _ if era.is_some() && year.is_none() => {
                return Err(Error::unsupported("an era without a year"));
            }
            (Some(_), None, None, None) => (Set::Y, "y"),
            (Some(_), Some(_), None, None) => (Set::YM, "yM"),
            (Some(_), Some(_), Some(_), None) => (Set::YMD, "yMd"),
            (Some(_), Some(_), Some(_), Some(_)) => (Set::YMDE, "yMEd"),
            _ => return Err(Error::unsupported("a date with a gap between its fields")),
        };
        let length = length_of_month(wanted);
        let months = match length {
            Length::Long => "MMMM",
            Length::Medium => "MMM",
            _ => "M",
        };
        if era.is_none()
            && let Some(pattern) = self.exception(&skeleton.replace('M', months))
        {
            return pattern.map(Some);
        }
        let year_style = year.map(|_| era.map_or(YearStyle::Full, |_| YearStyle::WithEra));
        let pattern = self.usual_date(set, length, year_style)?;
        if length == Length::Medium && !pattern.names_month() {
            return self.usual_date(set, Length::Long, year_style).map(Some);
        }
        Ok(Some(pattern))
    }

    fn time(&self, wanted: TimeFields, has_weekday: bool) -> Result<Option<Pattern>, Error> {
        let TimeFields {
            hour,
            minute,
            second,
            fraction_digits,
        } = wanted;
        let precision = match (hour, minute, second, fraction_digits) {
            (None, None, None, None) => return Ok(None),
            (None, Some(_), None, None) => return Pattern::parse("m").map(Some),
            (None, None, Some(_), None) => return Pattern::parse("s").map(Some),
            (Some(_), None, None, None) => TimePrecision::Hour,
            (Some(_), Some(_), None, None) => TimePrecision::Minute,
            (_, Some(_), Some(_), None) => TimePrecision::Second,
            (_, Some(_), Some(_), Some(digits)) => TimePrecision::Subsecond(match digits {
                1 => SubsecondDigits::S1,
                2 => SubsecondDigits::S2,
                _ => SubsecondDigits::S3,
            }),
            _ => return Err(Error::unsupported("a time with a gap between its fields")),
        };
        let mut pattern = self.usual_time(precision, has_weekday)?;
        if hour.is_none() {
            pattern.keep_minutes_and_seconds();
        }
        Ok(Some(pattern))
    }

    /// The locale decides whether a "numeric" hour is padded, unless the request is nearer to one of
    /// its time styles. That is how ICU chooses, and so what programs have come to expect.
    fn set_hour(
        &self,
        pattern: &mut Pattern,
        wanted: TimeFields,
        has_zone: bool,
    ) -> Result<(), Error> {
        let Some(width) = wanted.hour else {
            return Ok(());
        };
        let mut unasked = *self;
        unasked.preferences.hour_cycle = None;
        let usual = unasked.usual_time(TimePrecision::Minute, false)?;
        let is_like_style = usual.has_24_hours() == pattern.has_24_hours()
            && (wanted.minute == Some(Two) || (has_zone && wanted.second.is_some()));
        for field in pattern.fields_mut() {
            match field.symbol {
                FieldSymbol::Hour(_) if width == Two || is_like_style => field.length = width,
                // Only the styles say "in the evening".
                FieldSymbol::DayPeriod(_) => field.symbol = FieldSymbol::DayPeriod(DayPeriod::AmPm),
                _ => {}
            }
        }
        Ok(())
    }
}

fn set_date_widths(pattern: &mut Pattern, wanted: DateFields) {
    // In a date that is all numbers, the locale decides whether "numeric" is padded.
    let is_all_numbers = wanted.month.is_some_and(|month| !is_text(month));
    let unless_usual = |width| Some(width).filter(|_| !is_all_numbers || width != One);
    for field in pattern.fields_mut() {
        let width = match field.symbol {
            FieldSymbol::Weekday(_) => wanted.weekday,
            FieldSymbol::Era => wanted.era,
            FieldSymbol::Year(_) => wanted.year,
            // Some languages have only numbers for the months.
            FieldSymbol::Month(_) => (wanted.month)
                .filter(|month| is_text(*month) == is_text(field.length))
                .and_then(unless_usual),
            FieldSymbol::Day(_) => wanted.day.and_then(unless_usual),
            _ => None,
        };
        field.length = width.unwrap_or(field.length);
    }
}

fn length_of_month(date: DateFields) -> Length {
    match date.month {
        Some(Four) => Length::Long,
        Some(width) if is_text(width) => Length::Medium,
        _ => Length::Short,
    }
}
