//! `Intl.DateTimeFormat`.
//!
//! ICU4X is asked for a length, where JavaScript gives each field a width. So we take its nearest
//! pattern, set the widths, and have it format by that.

mod calendar;
mod exceptions;
mod fields;
mod layout;
mod pattern;
mod zone;

use codemode_advice::intl as advice;
use icu_datetime::DateTimeFormatterPreferences;
use icu_datetime::preferences::HourCycle;
use icu_locale::extensions::unicode::key;
use serde_json::{Value, json};

use calendar::{Calendar, Writer};
use fields::Wanted;
use layout::Layout;
use zone::Zone;
pub use zone::time_zones;

use crate::error::Error;
use crate::number::numbering_system;
use crate::parts::{LITERAL, Parts};
use crate::request::{Choice, Request};

/// The range of a JavaScript `Date`, either way from 1970.
const MAX_MILLISECONDS: f64 = 8.64e15;

const HOUR_CYCLES: &[Choice<Option<HourCycle>>] = &[
    ("h11", Some(HourCycle::H11)),
    ("h12", Some(HourCycle::H12)),
    ("h23", Some(HourCycle::H23)),
    ("h24", None),
];

/// Writes a moment as a date and a time of day.
pub struct DateTimeFormat {
    writer: Writer,
    zone: Zone,
    /// What `resolvedOptions` gives.
    pub resolved: Value,
}

impl DateTimeFormat {
    /// `method` is the name of the `Date` method that asks, if any, since each has defaults of its
    /// own. `local_zone` is the name of the zone that the engine's dates are in, if that is known.
    ///
    /// # Errors
    /// An option is invalid, or is a calendar or a mix of fields that is not supported.
    pub fn new(
        request: &Request,
        method: Option<&str>,
        local_zone: Option<&str>,
    ) -> Result<Self, Error> {
        let locale =
            request.locale_with(&[("numberingSystem", key!("nu")), ("calendar", key!("ca"))])?;
        let mut preferences = DateTimeFormatterPreferences::from(&locale);
        preferences.hour_cycle = hour_cycle(request)?.or(preferences.hour_cycle);
        let calendar = Calendar::of(&locale)?;
        let zone = match request.text("timeZone") {
            Some(name) => Zone::named(&name)?,
            None => Zone::local(local_zone),
        };
        let wanted = Wanted::of(request, method)?;
        let layout = Layout {
            locale: &locale,
            preferences,
            calendar,
        };
        let pattern = layout.pattern(&wanted)?;

        let mut resolved = json!({
            "locale": request.locale().to_string(),
            "calendar": calendar.name(),
            "numberingSystem": numbering_system(&locale)?,
        });
        if let Some(name) = &zone.name {
            resolved["timeZone"] = name.as_str().into();
        }
        wanted.describe(&pattern, &mut resolved);
        Ok(Self {
            writer: calendar.writer(preferences, pattern)?,
            zone,
            resolved,
        })
    }

    /// Takes milliseconds since 1970, and how many seconds the local zone is ahead of UTC then.
    ///
    /// # Errors
    /// The time is no valid `Date`.
    pub fn format(&self, milliseconds: f64, local_offset: i32) -> Result<Parts, Error> {
        if !(-MAX_MILLISECONDS..=MAX_MILLISECONDS).contains(&milliseconds) {
            return Err(Error::Range(advice::INVALID_TIME.into()));
        }
        let written = (self.writer)(self.zone.moment(milliseconds as i64, local_offset)?);
        let mut parts = Parts::default();
        for (kind, text) in written.iter() {
            // To ICU4X, the second's fraction is a part of it.
            let mut pieces = text.split(|letter: char| !letter.is_alphanumeric());
            match (kind, pieces.next(), pieces.next()) {
                ("second", Some(whole), Some(fraction)) => {
                    parts.push(kind, whole);
                    parts.push(LITERAL, &text[whole.len()..text.len() - fraction.len()]);
                    parts.push("fractionalSecond", fraction);
                }
                _ => parts.push(kind, text),
            }
        }
        Ok(parts)
    }
}

fn hour_cycle(request: &Request) -> Result<Option<HourCycle>, Error> {
    match (
        request.flag("hour12"),
        request.choice("hourCycle", HOUR_CYCLES)?,
    ) {
        (Some(true), _) => Ok(Some(HourCycle::Clock12)),
        (Some(false), _) => Ok(Some(HourCycle::H23)),
        (None, Some((_, None))) => Err(Error::unsupported("hourCycle: \"h24\"")),
        (None, cycle) => Ok(cycle.and_then(|(_, cycle)| cycle)),
    }
}
