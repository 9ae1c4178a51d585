//! `toLocaleUpperCase` and `toLocaleLowerCase`.

use icu_casemap::CaseMapper;

use crate::request::Request;

/// In Turkish, for one, `i` becomes `İ`.
pub fn to_upper_case(request: &Request, text: &str) -> String {
    let upper = CaseMapper::new().uppercase_to_string(text, &request.locale().id);
    upper.into_owned()
}

/// The other way.
pub fn to_lower_case(request: &Request, text: &str) -> String {
    let lower = CaseMapper::new().lowercase_to_string(text, &request.locale().id);
    lower.into_owned()
}
