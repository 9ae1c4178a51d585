//! The names that Windows keeps for devices, in every folder.

/// Whether Windows takes a file of this name for a device, as it does `NUL` and `com1.txt`.
pub fn is_device_name(name: &str) -> bool {
    let stem = name.split('.').next().unwrap_or_default();
    let stem = stem.trim_end().to_ascii_uppercase();
    match stem.strip_prefix("COM").or(stem.strip_prefix("LPT")) {
        Some(number) => matches!(number.parse(), Ok('0'..='9' | '¹' | '²' | '³')),
        None => ["AUX", "CON", "CONIN$", "CONOUT$", "NUL", "PRN"].contains(&&*stem),
    }
}
