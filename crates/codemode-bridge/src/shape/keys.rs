//! Tells the keys that a tool's author wrote from those that are data. In doubt, a key is data.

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
    let vowels = count(|byte| b"aeiouy".contains(&byte.to_ascii_lowercase()));
    let is_scrambled =
        key.len() >= 12 && lower > 0 && (upper * 3 > key.len() || vowels * 7 < lower + upper);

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

/// Whether these names are data too, in an object whose values are all alike. `data` is the number
/// of its other keys.
pub(super) fn are_data(names: &[&str], data: usize, has_objects: bool) -> bool {
    let is_numbered = |name: &&str| name.ends_with(|last: char| last.is_ascii_digit());
    let many = if has_objects {
        MANY_OBJECTS
    } else {
        MANY_VALUES
    };
    data >= names.len()
        || (has_objects && data > 0)
        || names.len() >= many
        || (names.len() > 1 && names.iter().all(is_numbered))
}
