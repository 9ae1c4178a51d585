//! Tells the keys that a tool's author wrote from those that are data. In doubt, a key is data.

use super::sample::Shape;

const MAX_NAME_BYTES: usize = 40;
/// From so many keys on, objects that are all alike are taken for the entries of a map.
const MANY_OBJECTS: usize = 3;
/// The same for other values, which are alike by chance more often.
const MANY_VALUES: usize = 24;

/// Whether a key looks like the name of a field, and not like an id, an address or a sentence.
pub(super) fn is_name(key: &str) -> bool {
    let count = |test: fn(&u8) -> bool| key.bytes().filter(test).count();
    let is_identifier = key.len() <= MAX_NAME_BYTES
        && key.starts_with(|first: char| !first.is_ascii_digit())
        && count(|byte| byte.is_ascii_alphanumeric() || b"_$".contains(byte)) == key.len();
    let (lower, upper) = (count(u8::is_ascii_lowercase), count(u8::is_ascii_uppercase));
    let is_scrambled = key.len() >= 12 && lower > 0 && upper * 3 > key.len();

    let mut numbers = key.split(|letter: char| !letter.is_ascii_digit());
    let is_numbered = match numbers.find(|number| !number.is_empty()) {
        None => false,
        // Such as `line2`, `base64Data` and `sha256`, but not `user_7`, `U04AB` or `a1b2`.
        Some(number) => {
            numbers.any(|other| !other.is_empty())
                || (number.len() > 2 && !key.starts_with("sha"))
                || lower == 0
                || key.contains(&format!("_{number}"))
        }
    };
    is_identifier && !is_scrambled && !is_numbered
}

/// Whether all keys of these objects are data, even those that look like names.
pub(super) fn is_map(shape: &Shape) -> bool {
    let Some((_, first)) = shape.fields.first() else {
        return false;
    };
    let keys = || shape.fields.keys();
    let data = keys().filter(|key| !is_name(key)).count();
    if data * 2 >= shape.fields.len() {
        return true;
    }
    let are_alike = shape.fields.values().all(|value| is_alike(first, value));
    let are_numbered = keys().all(|key| key.ends_with(|last: char| last.is_ascii_digit()));
    let is_nested = !first.fields.is_empty();
    let many = if is_nested { MANY_OBJECTS } else { MANY_VALUES };
    are_alike && (are_numbered || (is_nested && data > 0) || shape.fields.len() >= many)
}

fn is_alike(one: &Shape, other: &Shape) -> bool {
    one.scalars == other.scalars
        && one.item.is_some() == other.item.is_some()
        && one.fields.keys().eq(other.fields.keys())
}
