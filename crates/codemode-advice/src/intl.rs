//! What `Intl` throws.

use crate::clip;

pub const TOO_MANY_OPTIONS: &str = "The locales and options are over 16 KiB as JSON.";
pub const LIST_TOO_LONG: &str =
    "The list is over 16 MiB or, for formatToParts, 10,000 items. Format less at once.";
pub const INVALID_TIME: &str = "Invalid time value";
pub const NOT_FINITE: &str = "The value must be a finite number.";
pub const NO_CURRENCY: &str = "style: \"currency\" needs a code too, such as currency: \"USD\".";
pub const INCREMENT_NEEDS_FRACTION: &str =
    "roundingIncrement needs one fixed number of fraction digits, and no significant digits.";
pub const STYLE_WITH_FIELDS: &str =
    "dateStyle and timeStyle cannot stand beside fields such as `hour` or `timeZoneName`.";

pub fn unsupported(what: &str) -> String {
    format!(
        "This Intl does not support {}. Leave that out, and write that part of the text yourself.",
        clip(what, 200)
    )
}

pub fn invalid(name: &str, given: &str) -> String {
    format!("Invalid {name}: {}", clip(given, 100))
}

pub fn no_choice(name: &str, given: &str, choices: &[&str]) -> String {
    format!(
        "{}. It may be {}.",
        invalid(name, given),
        choices.join(", ")
    )
}

pub fn out_of_range(name: &str, least: i16, most: i16) -> String {
    format!("{name} must be a number from {least} to {most}.")
}

pub fn wrong_style(method: &str, style: &str) -> String {
    format!("{method} takes no {style}. Use toLocaleString.")
}
