//! What a media type means for a body.

use mime::Mime;

/// In the order in which we choose among the types that an operation offers.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Media {
    Json,
    /// Such as `*/*`, or no type at all.
    Unstated,
    Form,
    Multipart,
    Text,
    Binary,
}

impl Media {
    pub(crate) fn of(media_type: &str) -> Self {
        let Ok(mime) = media_type.trim().parse::<Mime>() else {
            return Self::Unstated;
        };
        let format = mime.suffix().unwrap_or(mime.subtype());
        match (mime.type_().as_str(), format.as_str()) {
            (_, "json") => Self::Json,
            ("*", _) => Self::Unstated,
            (_, "x-www-form-urlencoded") => Self::Form,
            ("multipart", "form-data") => Self::Multipart,
            ("text", _) => Self::Text,
            (_, "xml" | "yaml" | "x-yaml" | "javascript" | "x-ndjson" | "jsonl") => Self::Text,
            _ => Self::Binary,
        }
    }

    /// Of several types, the one that suits a cell best.
    pub(crate) fn best<'a>(types: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
        // A suffix, as in `json-patch+json`, may give the same body another meaning.
        let rank = |name: &&str| (Self::of(name), name.contains('+'));
        types.into_iter().min_by_key(rank)
    }
}
