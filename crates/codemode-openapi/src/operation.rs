//! All that it takes to make an operation's request, whichever kind of document it came from.

use std::collections::HashMap;

use reqwest::Method;
use url::Url;

use crate::media::Media;

/// The key of the input that holds the request's body.
pub(crate) const BODY: &str = "body";

pub(crate) struct Operation {
    pub method: Method,
    /// Such as `/orders/{id}`.
    pub path: String,
    /// Its own server, if it names one and the config gives none.
    pub server: Option<Url>,
    pub parameters: Vec<Parameter>,
    pub body: Option<Body>,
    /// The media type of the response that is declared.
    pub accept: Option<String>,
}

pub(crate) struct Parameter {
    /// Its key in the input, which is its name unless another has that too.
    pub key: String,
    pub name: String,
    pub place: Place,
    pub style: Style,
}

/// In the order in which parameters get to keep a name that they share.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Place {
    Path,
    Query,
    Header,
    Cookie,
}

impl Place {
    pub(crate) const ALL: [Self; 4] = [Self::Path, Self::Query, Self::Header, Self::Cookie];

    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Path => "path",
            Self::Query => "query",
            Self::Header => "header",
            Self::Cookie => "cookie",
        }
    }
}

/// How a value is written.
#[derive(Clone, Copy)]
pub(crate) struct Style {
    pub shape: Shape,
    /// Between the items of a value that is not exploded.
    pub separator: &'static str,
    pub explode: bool,
    pub allows_reserved: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Shape {
    Plain,
    Label,
    Matrix,
    DeepObject,
    Json,
}

pub(crate) struct Body {
    pub media_type: String,
    pub media: Media,
    /// The fields of a form that the document says more about.
    pub fields: HashMap<String, Field>,
}

#[derive(Default)]
pub(crate) struct Field {
    pub style: Option<Style>,
    pub media_type: Option<String>,
    pub is_file: bool,
}

pub(crate) fn is_read(method: &Method) -> bool {
    matches!(*method, Method::GET | Method::HEAD | Method::OPTIONS)
}

/// A path or a server's address, with what `value_of` gives for each `{name}`.
pub(crate) fn fill<E>(
    template: &str,
    mut value_of: impl FnMut(&str) -> Result<String, E>,
) -> Result<String, E> {
    let mut filled = String::new();
    let mut rest = template;
    while let Some((before, after)) = rest.split_once('{')
        && let Some((name, after)) = after.split_once('}')
    {
        filled += before;
        // Some gateways mark a parameter that may hold slashes.
        filled += &value_of(name.trim_matches('+'))?;
        rest = after;
    }
    Ok(filled + rest)
}
