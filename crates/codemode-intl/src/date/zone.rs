//! Time zones. Their rules are built into the program, since a guest can open no file.

use icu_calendar::Iso;
use icu_time::zone::iana::IanaParserExtended;
use icu_time::zone::models::AtTime;
use icu_time::zone::{UtcOffset, ZoneNameTimestamp};
use icu_time::{TimeZone, TimeZoneInfo, ZonedDateTime};
use jiff::Timestamp;
use jiff::tz::TimeZoneDatabase;

use crate::error::Error;

pub(super) type Moment<C = Iso> = ZonedDateTime<C, TimeZoneInfo<AtTime>>;

pub(super) struct Zone {
    /// `None` for a local zone whose name is not known.
    pub name: Option<String>,
    /// What ICU4X finds its names by.
    id: TimeZone,
    offsets: Offsets,
}

enum Offsets {
    /// The engine's own, so that a text agrees with `getHours`.
    Local,
    Fixed(i32),
    Rules(jiff::tz::TimeZone),
}

impl Zone {
    pub(super) fn local(name: Option<&str>) -> Self {
        let known = name.and_then(identify);
        Self {
            name: known.map(|(_, name)| name.into()),
            id: known.map_or(TimeZone::UNKNOWN, |(id, _)| id),
            offsets: Offsets::Local,
        }
    }

    /// Takes a name such as `Europe/Berlin`, or an offset such as `+05:30`.
    pub(super) fn named(given: &str) -> Result<Self, Error> {
        if let Ok(offset) = UtcOffset::try_from_str(given) {
            let sign = if offset.is_non_negative() { '+' } else { '-' };
            let (hours, minutes) = (offset.hours_part().abs(), offset.minutes_part());
            return Ok(Self {
                name: Some(format!("{sign}{hours:02}:{minutes:02}")),
                id: TimeZone::UNKNOWN,
                offsets: Offsets::Fixed(offset.to_seconds()),
            });
        }
        let unknown = || Error::invalid("timeZone", given);
        let (id, name) = identify(given).ok_or_else(unknown)?;
        let rules = TimeZoneDatabase::bundled().get(name);
        Ok(Self {
            name: Some(name.into()),
            id,
            offsets: Offsets::Rules(rules.map_err(|_| unknown())?),
        })
    }

    pub(super) fn moment(&self, milliseconds: i64, local_offset: i32) -> Result<Moment, Error> {
        let seconds = milliseconds.div_euclid(1000);
        let offset = match &self.offsets {
            Offsets::Local => local_offset,
            Offsets::Fixed(offset) => *offset,
            Offsets::Rules(rules) => {
                let nearest = seconds.clamp(Timestamp::MIN.as_second(), Timestamp::MAX.as_second());
                let nearest = Timestamp::from_second(nearest).map_err(Error::no_data)?;
                rules.to_offset(nearest).seconds()
            }
        };
        let offset = UtcOffset::try_from_seconds(offset).map_err(Error::no_data)?;
        let local = ZonedDateTime::from_epoch_milliseconds_and_utc_offset(milliseconds, offset);
        let zone = self.id.with_offset(Some(offset));
        Ok(ZonedDateTime {
            date: local.date,
            time: local.time,
            zone: zone.with_zone_name_timestamp(ZoneNameTimestamp::from_epoch_seconds(seconds)),
        })
    }
}

/// A zone's id and its canonical name.
fn identify(name: &str) -> Option<(TimeZone, &'static str)> {
    let found = IanaParserExtended::new().parse(name);
    match found.canonical {
        _ if found.time_zone.is_unknown() => None,
        "Etc/UTC" | "Etc/GMT" => Some((TimeZone::from_iana_id("UTC"), "UTC")),
        canonical => Some((found.time_zone, canonical)),
    }
}

/// The canonical names of the zones of places, in order.
pub fn time_zones() -> Vec<&'static str> {
    let zones = IanaParserExtended::new().iter();
    let mut names: Vec<_> = zones.map(|zone| zone.canonical).collect();
    names.retain(|name| name.contains('/') && !name.starts_with("Etc/"));
    names.sort_unstable();
    names
}
