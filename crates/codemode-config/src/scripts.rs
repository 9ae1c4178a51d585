//! The folder of the user's own functions, which the key `scripts` names.

use std::path::{Path, PathBuf};

use codemode_dialects::document;
use heck::ToLowerCamelCase;

use crate::code_mode::Language;

const MAX_FILES: usize = 256;
const MAX_FILE_BYTES: u64 = 256 << 10;
const MAX_NAME_BYTES: usize = 64;

/// A file whose default export a cell calls as `scripts.<name>`.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Script {
    /// The file's name without its ending, camel-cased if it is no identifier.
    pub name: String,
    /// What the ending says.
    pub language: Language,
    /// The file's text.
    pub source: String,
}

impl Script {
    /// Whether `scripts.<name>` can be a script.
    #[doc(hidden)]
    pub fn is_name(name: &str) -> bool {
        let is_letter = |letter: char| letter.is_alphanumeric() || matches!(letter, '_' | '$');
        // The engine takes an object with one of the last two for something else.
        !["", "save", "then", "toJSON"].contains(&name)
            && name.len() <= MAX_NAME_BYTES
            && name.chars().all(is_letter)
            && !name.starts_with(char::is_numeric)
    }
}

/// Another program's config may have this key too, so nothing that is wrong here is an error.
pub(crate) fn read_folder(folder: &Path, warnings: &mut Vec<String>) -> Vec<Script> {
    let mut files: Vec<(PathBuf, Language)> = match folder.read_dir() {
        Ok(entries) => entries
            .filter_map(|entry| with_language(entry.ok()?.path()))
            .collect(),
        Err(cause) => {
            warnings.push(format!(
                "scripts: cannot read {}: {cause}",
                folder.display()
            ));
            return Vec::new();
        }
    };
    files.sort_by(|(a, _), (b, _)| a.cmp(b));
    if files.len() > MAX_FILES {
        warnings.push(format!(
            "scripts: only the first {MAX_FILES} of {} files are offered",
            files.len()
        ));
        files.truncate(MAX_FILES);
    }
    let mut scripts: Vec<Script> = Vec::new();
    for (file, language) in files {
        match read_file(&file, language, &scripts) {
            Ok(script) => scripts.push(script),
            Err(why) => warnings.push(format!("scripts: {} is left out: {why}", file.display())),
        }
    }
    scripts
}

/// `None` for a file that is not meant as a script, such as an editor's.
fn with_language(file: PathBuf) -> Option<(PathBuf, Language)> {
    let name = file.file_name()?.to_string_lossy().to_lowercase();
    if name.starts_with('.') || name.ends_with(".d.ts") || !file.is_file() {
        return None;
    }
    match name.rsplit_once('.')?.1 {
        "js" | "mjs" => Some((file, Language::JavaScript)),
        "ts" | "mts" => Some((file, Language::TypeScript)),
        _ => None,
    }
}

fn read_file(file: &Path, language: Language, earlier: &[Script]) -> Result<Script, String> {
    let stem = file.file_stem().unwrap_or_default().to_string_lossy();
    let name = if Script::is_name(&stem) {
        stem.into_owned()
    } else {
        stem.to_lower_camel_case()
    };
    if !Script::is_name(&name) {
        return Err(format!(
            "`scripts.{name}` cannot be a script; rename the file"
        ));
    }
    if earlier.iter().any(|script| script.name == name) {
        return Err(format!("another file is `scripts.{name}`; rename one"));
    }
    if file
        .metadata()
        .is_ok_and(|about| about.len() > MAX_FILE_BYTES)
    {
        return Err(format!("it is over {} KiB", MAX_FILE_BYTES >> 10));
    }
    let text = document::read(file).map_err(|cause| cause.to_string())?;
    let text = text.trim_start_matches('\u{FEFF}');
    let mut after_exports = text.split("export").skip(1);
    if !after_exports.any(|rest| rest.trim_start().starts_with("default")) {
        return Err("it has no `export default`".into());
    }
    // A line for the shell is no JavaScript inside a function.
    let source = match text.strip_prefix("#!") {
        Some(rest) => &rest[rest.find('\n').unwrap_or(rest.len())..],
        None => text,
    };
    Ok(Script {
        name,
        language,
        source: source.into(),
    })
}
