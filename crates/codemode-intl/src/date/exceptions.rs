//! The patterns in which JavaScript engines differ from ICU4X, for the most used locales.
//!
//! ICU4X derives its patterns from a locale's three styles, so it pads a date such as 4.3.2026, and
//! has no full style. The patterns here are those of Unicode's CLDR 48.

use icu_locale::{Locale, LocaleExpander};

/// Locales, and for each skeleton its pattern. A skeleton is a style, or a letter for each field.
#[rustfmt::skip]
const EXCEPTIONS: &[(&str, &[(&str, &str)])] = &[
    ("cs-CZ", &[
        ("yMd", "d. M. y"), ("Md", "d. M."), ("yM", "M/y"), ("yMEd", "E d. M. y"), ("short", "dd.MM.yy"),
        ("MMMd", "d. M."), ("yMMMd", "d. M. y"), ("MMMEd", "E d. M."), ("yMMMEd", "E d. M. y"),
    ]),
    ("da-DK", &[
        ("yMd", "d.M.y"), ("Md", "d.M"), ("yM", "M.y"), ("yMEd", "E d.M.y"),
        ("full", "EEEE 'den' d. MMMM y"), ("yMMMMEd", "EEEE 'den' d. MMMM y"),
    ]),
    ("de-AT de-CH de-DE", &[("yMd", "d.M.y"), ("Md", "d.M."), ("yM", "M/y"), ("yMEd", "E, d.M.y")]),
    ("en-AU", &[
        ("yMEd", "E, dd/MM/y"), ("MMMEd", "E, d MMM"), ("yMMMEd", "E, d MMM y"), ("full", "EEEE, d MMMM y"),
    ]),
    ("en-CA", &[("short", "y-MM-dd")]),
    ("en-IE es-CO gl-ES ms-MY nl-BE sw-TZ te-IN", &[("yMd", "d/M/y")]),
    ("en-IN", &[("yMd", "d/M/y"), ("yMEd", "E, d/M/y"), ("yMMMEd", "E, d MMM, y"), ("medium", "d MMM y")]),
    ("es-ES", &[("H", "H"), ("Hm", "H:mm"), ("Hms", "H:mm:ss")]),
    ("es-MX", &[
        ("yMd", "d/M/y"), ("Md", "d/M"), ("yM", "M/y"), ("yMEd", "E, d/M/y"),
        ("h", "h\u{202f}a"), ("hm", "h:mm\u{202f}a"), ("hms", "h:mm:ss\u{202f}a"),
    ]),
    ("et-EE", &[("yMd", "d.M.y")]),
    ("fi-FI", &[
        ("MMMd", "d.M."), ("yMMMd", "d.M.y"), ("MMMEd", "ccc d.M."), ("yMMMEd", "E d.M.y"),
        ("yMMMMEd", "EEEE d. MMMM y"),
    ]),
    ("fr-BE", &[("yMd", "dd/MM/y")]),
    ("fr-FR", &[("H", "HH 'h'")]),
    ("hi-IN", &[
        ("yMMMMd", "d MMMM y"), ("yMMMMEd", "EEEE, d MMMM y"), ("long", "d MMMM y"), ("full", "EEEE, d MMMM y"),
    ]),
    ("id-ID", &[
        ("yMd", "d/M/y"), ("Md", "d/M"), ("yM", "M/y"), ("yMEd", "E, d/M/y"), ("full", "EEEE, dd MMMM y"),
    ]),
    ("it-IT ru-RU uk-UA", &[("H", "H")]),
    ("ja-JP", &[
        ("yMd", "y/M/d"), ("Md", "M/d"), ("yM", "y/M"), ("yMEd", "y/M/d(E)"),
        ("MMMEd", "M月d日(E)"), ("yMMMEd", "y年M月d日(E)"),
    ]),
    ("ko-KR", &[
        ("yMd", "y. M. d."), ("yM", "y. M."), ("yMEd", "y. M. d. (E)"), ("yMMMEd", "y년 MMM d일 (E)"),
        ("short", "yy. M. d."), ("medium", "y. M. d."),
    ]),
    ("lv-LV", &[("yMd", "d.MM.y.")]),
    ("nb-NO no-NO", &[("yMd", "d.M.y"), ("yM", "M.y"), ("yMEd", "E d.M.y"), ("MMMMEd", "EEEE d. MMMM")]),
    ("nl-NL", &[("yMd", "d-M-y"), ("Md", "d-M"), ("yM", "M-y"), ("yMEd", "E d-M-y")]),
    ("pl-PL", &[("yMd", "d.MM.y"), ("Md", "d.MM"), ("yMEd", "E, d.MM.y"), ("short", "d.MM.y")]),
    ("pt-PT", &[
        ("MMMd", "d/MM"), ("yMMM", "MM/y"), ("yMMMd", "d/MM/y"), ("MMMEd", "E, d/MM"), ("M", "L"),
        ("yMMMMEd", "EEEE, d 'de' MMMM 'de' y"), ("full", "EEEE, d 'de' MMMM 'de' y"),
    ]),
    ("sl-SI", &[("yMd", "d. M. y")]),
    ("sv-SE", &[("Md", "d/M")]),
    ("th-TH", &[("short", "d/M/yy"), ("full", "EEEEที่ d MMMM G y")]),
    ("tr-TR", &[
        ("yMd", "dd.MM.y"), ("Md", "d/M"), ("yM", "MM/y"), ("yMEd", "d.M.y E"), ("hm", "a\u{202f}h:mm"),
    ]),
    ("vi-VN", &[
        ("yMd", "d/M/y"), ("Md", "d/M"), ("yM", "M/y"), ("yMEd", "E, d/M/y"), ("short", "d/M/yy"),
        ("yMMMMd", "d MMMM, y"), ("yMMMMEd", "EEEE, d MMMM, y"), ("long", "d MMMM, y"), ("full", "EEEE, d MMMM, y"),
    ]),
    ("zh-TW", &[("full", "y年M月d日 EEEE"), ("Hms", "HH:mm:ss")]),
];

pub(super) fn pattern(locale: &Locale, skeleton: &str) -> Option<&'static str> {
    let mut id = locale.id.clone();
    LocaleExpander::new_common().maximize(&mut id);
    let tag = format!("{}-{}", id.language, id.region?);
    let rows = EXCEPTIONS.iter();
    rows.filter(|(tags, _)| tags.split(' ').any(|known| known == tag))
        .flat_map(|(_, patterns)| *patterns)
        .find_map(|(known, pattern)| (*known == skeleton).then_some(*pattern))
}
