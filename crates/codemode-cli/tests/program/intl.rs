//! A sample of `Intl`. `cargo xtask interop intl` compares thousands of cases with Node.js.

use codemode_fixtures::has;
use codemode_fixtures::stdio::Gateway;
use serde_json::json;

use crate::site::codemode;

fn in_zone(zone: &str) -> Gateway {
    let gateway = Gateway::spawn(codemode(), &json!({}), |command| {
        command.env("TZ", zone);
    });
    gateway.greeted("2025-06-18", &json!({}))
}

#[test]
fn each_locale_and_option_is_heeded() {
    let mut gateway = in_zone("UTC");
    for (expression, want) in [
        ("date.toLocaleString()", "3/4/2026, 11:30:00 PM"),
        ("date.toLocaleDateString('en-GB')", "04/03/2026"),
        ("date.toLocaleDateString('de')", "4.3.2026"),
        (
            "date.toLocaleDateString('en-CA', { timeZone: 'Asia/Tokyo', dateStyle: 'short' })",
            "2026-03-05",
        ),
        (
            "date.toLocaleTimeString('en', { timeZone: 'America/New_York', timeStyle: 'long' })",
            "6:30:00 PM EST",
        ),
        (
            "Intl.DateTimeFormat('fr', { month: 'long' }).formatToParts(date)[0].value",
            "mars",
        ),
        (
            "(-1234.5).toLocaleString('en', { style: 'currency', currency: 'USD' })",
            "-$1,234.50",
        ),
        (
            "(999999).toLocaleString('en', { notation: 'compact' })",
            "1M",
        ),
        (
            "(10n ** 20n + 1n).toLocaleString('de')",
            "100.000.000.000.000.000.001",
        ),
        (
            "['Ö', 'Z', 'a'].sort((a, b) => a.localeCompare(b, 'sv')).join('')",
            "aZÖ",
        ),
        (
            "['Ö', 'Z', 'a'].sort((a, b) => a.localeCompare(b)).join('')",
            "aÖZ",
        ),
        (
            r"['a'.localeCompare('a'), '2'.localeCompare(1), 'a'.localeCompare(), 'b'.localeCompare('\ud800')].join()",
            "0,1,-1,-1",
        ),
        (
            "new Intl.RelativeTimeFormat('es', { numeric: 'auto' }).format(-1, 'days')",
            "ayer",
        ),
        (
            "new Intl.ListFormat('en', { type: 'disjunction' }).format('abc')",
            "a, b, or c",
        ),
        (
            "new Intl.PluralRules('en', { type: 'ordinal' }).select(22)",
            "two",
        ),
        ("'i'.toLocaleUpperCase('tr')", "İ"),
    ] {
        let cell = format!("const date = new Date('2026-03-04T23:30:00Z'); return {expression}");
        assert_eq!(gateway.value(&cell), want, "{expression}");
    }
}

#[test]
fn what_cannot_be_done_throws() {
    let mut gateway = in_zone("UTC");
    for (cell, reason) in [
        (
            "new Intl.NumberFormat('en', { style: 'unit', unit: 'meter' })",
            "does not support",
        ),
        (
            "new Date().toLocaleString('en', { timeZone: 'Mars/Olympus' })",
            "Invalid timeZone",
        ),
        ("(1).toLocaleString('en_US')", "Invalid locale"),
        ("(1).toLocaleString('en', { a: ' '.repeat(1e5) })", "16 KiB"),
        ("(10n ** 2000n).toLocaleString()", "1,000 digits"),
        (
            "new Intl.ListFormat().format(Array(1e3).fill(' '.repeat(1e6)))",
            "16 MiB",
        ),
    ] {
        has!(gateway.exec(cell)["error"], "RangeError", reason);
    }
}

#[test]
fn the_default_zone_is_the_hosts() {
    let cell = "const date = new Date(0);
        return [date.toLocaleTimeString('sv'), Intl.DateTimeFormat().resolvedOptions().timeZone]";
    assert_eq!(in_zone("UTC").value(cell), json!(["00:00:00", "UTC"]));
    // This one is a rule, and has no name.
    assert_eq!(in_zone("XYZ-5:30").value(cell), json!(["05:30:00", null]));
}
