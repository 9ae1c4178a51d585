//! Why a function cannot be kept or run as a script.

use crate::clip;

pub const NO_FUNCTION: &str =
    "scripts.save takes a name and then a function or an arrow that the cell has written out.";
pub const NO_DEFAULT_EXPORT: &str = "it has no `export default`";
pub const NO_ROOM: &str = "There is no room for more scripts. Save over one that is not needed.";

pub fn closes_over(names: &[&str]) -> String {
    format!(
        "The function uses {} from outside itself, and a script keeps only its own source. Declare \
         that inside it, pass it as input, or keep it with results.save or as another script.",
        clip(&names.join(", "), 300)
    )
}

pub fn bad_name(name: &str) -> String {
    format!(
        "`{}` cannot name a script. Use an identifier of up to 64 letters, other than `save`.",
        clip(name, 100)
    )
}

pub fn too_long(kibibytes: usize) -> String {
    format!("The function is over {kibibytes} KiB. Keep its data with results.save.")
}

pub fn is_a_file(name: &str) -> String {
    format!("scripts.{name} is one of the user's files, and stays as it is. Choose another name.")
}

pub fn missing(name: &str, known: &[&str]) -> String {
    let name = clip(name, 100);
    match known {
        [] => format!("There is no scripts.{name}. Keep one with scripts.save(name, function)."),
        _ => format!(
            "There is no scripts.{name}. There are: {}.",
            clip(&known.join(", "), 400)
        ),
    }
}

pub fn does_not_compile(name: &str, line: Option<u32>, cause: &str) -> String {
    let place = line.map(|line| format!(" at line {line}"));
    format!(
        "{name} does not compile{}: {cause}. It is one of the user's files; tell the user.",
        place.unwrap_or_default()
    )
}
