//! Language tags, and the data that is kept for them.

use icu_datetime::provider::names::DatetimeNamesWeekdayV1;
use icu_datetime::provider::semantic_skeletons::marker_attrs;
use icu_locale::preferences::LocalePreferences;
use icu_locale::{Locale, LocaleCanonicalizer, locale};
use icu_provider::prelude::*;
use serde_json::Value;

use crate::error::Error;

pub(crate) const DEFAULT: Locale = locale!("en-US");

/// Reads nothing, a tag, or a list of tags.
pub(crate) fn parse_list(given: &Value) -> Result<Vec<Locale>, Error> {
    let tags = match given {
        Value::Null => &[],
        Value::Array(tags) => tags.as_slice(),
        tag => std::slice::from_ref(tag),
    };
    let mut locales = Vec::new();
    for tag in tags {
        let text = tag.as_str().map_or_else(|| tag.to_string(), String::from);
        // A language may have up to eight letters, as the common "default" does. None such has data.
        let is_long_language =
            (5..=8).contains(&text.len()) && text.bytes().all(|byte| byte.is_ascii_alphabetic());
        if is_long_language {
            continue;
        }
        let mut locale: Locale = text.parse().map_err(|_| Error::invalid("locale", &text))?;
        LocaleCanonicalizer::new_common().canonicalize(&mut locale);
        if !locales.contains(&locale) {
            locales.push(locale);
        }
    }
    Ok(locales)
}

/// Each locale that has any data has names for the weekdays.
pub(crate) fn has_data(locale: &Locale) -> bool {
    let names =
        load::<DatetimeNamesWeekdayV1>(&icu_datetime::provider::Baked, locale, marker_attrs::WIDE);
    let is_root = |found: DataLocale| found.language.is_unknown();
    !locale.id.language.is_unknown()
        && names.is_ok_and(|names| !names.metadata.locale.is_some_and(is_root))
}

/// Reads ICU4X's data itself, for what its formatters cannot be asked.
pub(crate) fn load<M: DataMarker>(
    provider: &impl DataProvider<M>,
    locale: &Locale,
    attributes: &DataMarkerAttributes,
) -> Result<DataResponse<M>, DataError> {
    let locale = M::make_locale(LocalePreferences::from(locale));
    let mut request = DataRequest {
        id: DataIdentifierBorrowed::for_marker_attributes_and_locale(attributes, &locale),
        ..DataRequest::default()
    };
    request.metadata.silent = true;
    provider.load(request)
}
