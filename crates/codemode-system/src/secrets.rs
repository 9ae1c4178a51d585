//! The credentials that a process has seen, so that it can keep them out of what it writes.

use std::borrow::Cow;
use std::fmt;
use std::sync::Arc;

use parking_lot::RwLock;
use url::{Host, Url};

/// Shorter values would match ordinary text, and protect nothing.
const MIN_SECRET_BYTES: usize = 6;
const REDACTED: &str = "[redacted]";
/// What ends a quotation that was too long.
const CUT: char = '…';
/// A variable, header, flag or query key whose name holds one of these is taken for a credential.
const SECRET_WORDS: [&str; 9] = [
    "key",
    "token",
    "secret",
    "pass",
    "auth",
    "credential",
    "cookie",
    "signature",
    "header",
];

/// A shared set of credentials. A config adds its own as it resolves them.
///
/// ```
/// # use codemode_system::Secrets;
/// let secrets = Secrets::default();
/// secrets.add("Bearer sk-12345678");
/// assert_eq!(secrets.redact("sk-12345678 is refused"), "[redacted] is refused");
/// ```
#[derive(Clone, Default)]
pub struct Secrets(Arc<RwLock<Vec<String>>>);

impl Secrets {
    /// Adds a credential. Of `Bearer abc`, it is `abc` that is kept out.
    pub fn add(&self, secret: &str) {
        let secret = secret.trim();
        let secret = ["Bearer ", "Basic ", "Token ", "token "]
            .iter()
            .find_map(|scheme| secret.strip_prefix(scheme))
            .unwrap_or(secret);
        if self.0.read().iter().any(|known| known == secret) {
            return;
        }
        let escaped = serde_json::Value::from(secret).to_string();
        let mut known = self.0.write();
        for form in [secret, &escaped[1..escaped.len() - 1]] {
            if form.len() >= MIN_SECRET_BYTES && !known.iter().any(|known| known == form) {
                known.push(form.into());
            }
        }
        // A secret may hold a shorter one.
        known.sort_by_key(|secret| std::cmp::Reverse(secret.len()));
    }

    /// The text with `[redacted]` for each credential, and for the start of one that was cut off
    /// with `…`.
    pub fn redact<'a>(&self, text: &'a str) -> Cow<'a, str> {
        let mut text = Cow::from(text);
        for secret in self.0.read().iter() {
            if text.contains(secret) {
                text = text.replace(secret, REDACTED).into();
            }
        }
        if text.contains(CUT) {
            for secret in self.0.read().iter() {
                if let Some(redacted) = without_starts_of(secret, &text) {
                    text = redacted.into();
                }
            }
        }
        text
    }

    /// The credentials that stand in the text.
    #[doc(hidden)]
    pub fn found_in(&self, text: &str) -> Vec<String> {
        let known = self.0.read();
        known
            .iter()
            .filter(|it| text.contains(*it))
            .cloned()
            .collect()
    }

    /// Adds a value if the name of its variable, header or flag suggests a credential, and those
    /// that it holds if it is a URL.
    #[doc(hidden)]
    pub fn add_if_named_like_one(&self, name: &str, value: &str) {
        for credential in credentials(name, value) {
            self.add(credential);
        }
        // As in `--header "Authorization: Bearer abc"`.
        let header = value
            .split_once(':')
            .filter(|_| name.contains("header") || name == "-H");
        for credential in header
            .iter()
            .flat_map(|(name, value)| credentials(name, value))
        {
            self.add(credential);
        }
    }
}

/// `None` if no piece of the text before a cut ends with the secret's start.
fn without_starts_of(secret: &str, text: &str) -> Option<String> {
    let head = &secret[..secret.ceil_char_boundary(MIN_SECRET_BYTES)];
    if !text.contains(head) {
        return None;
    }
    let mut redacted = String::new();
    for piece in text.split_inclusive(CUT) {
        let start = piece.strip_suffix(CUT).and_then(|quoted| {
            let mut starts = quoted.match_indices(head).map(|(start, _)| start);
            starts.find(|&start| secret.starts_with(&quoted[start..]))
        });
        match start {
            Some(start) => redacted += &format!("{}{REDACTED}{CUT}", &piece[..start]),
            None => redacted += piece,
        }
    }
    Some(redacted)
}

/// The credentials in a named value.
fn credentials<'a>(name: &str, value: &'a str) -> Vec<&'a str> {
    // An author is no authorization.
    let name = name
        .to_lowercase()
        .replace("authori", "auth")
        .replace("author", "");
    let mut found = credentials_in_url(value);
    if SECRET_WORDS.iter().any(|word| name.contains(word)) || name.ends_with("_pat") {
        found.push(value);
    }
    if name.contains("auth") {
        // Whatever the scheme is called, a server echoes what follows it.
        found.extend(value.rsplit_once(' ').map(|(_, bare)| bare));
    }
    if name == "cookie" {
        found.extend(
            value
                .split(';')
                .filter_map(|pair| Some(pair.split_once('=')?.1)),
        );
    }
    found
}

/// The password of a URL, and the credentials in its query.
fn credentials_in_url(url: &str) -> Vec<&str> {
    let Some((_, rest)) = url.split_once("://") else {
        return Vec::new();
    };
    let authority = rest.split('/').next().unwrap_or_default();
    let user = authority.rsplit_once('@').map(|(user, _)| user);
    let password = user.map(|user| user.split_once(':').map_or(user, |(_, password)| password));
    let query = rest.split_once('?').map_or("", |(_, query)| query);
    let pairs = query.split('&').filter_map(|pair| pair.split_once('='));
    password
        .into_iter()
        .chain(pairs.flat_map(|(name, value)| credentials(name, value)))
        .collect()
}

/// Whether a request to this URL with these headers carries a credential.
pub fn has_credential<'a>(
    url: &str,
    headers: impl IntoIterator<Item = (&'a str, &'a str)>,
) -> bool {
    let mut headers = headers.into_iter();
    !credentials_in_url(url).is_empty()
        || headers.any(|(name, value)| !credentials(name, value).is_empty())
}

/// A warning, if a request to this URL with these headers would show a credential to the network.
pub fn plain_http_warning<'a>(
    url: &str,
    headers: impl IntoIterator<Item = (&'a str, &'a str)>,
) -> Option<String> {
    let address = Url::parse(url)
        .ok()
        .filter(|address| address.scheme() == "http")?;

    let origin = address.origin().ascii_serialization();
    (has_credential(url, headers) && !is_loopback(&address))
        .then(|| format!("a credential goes to {origin} unencrypted; use https://"))
}

/// Whether the address is this machine's own.
pub fn is_loopback(address: &Url) -> bool {
    match address.host() {
        Some(Host::Domain(name)) => {
            name.trim_end_matches('.').rsplit('.').next() == Some("localhost")
        }
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.to_canonical().is_loopback(),
        None => false,
    }
}

impl fmt::Debug for Secrets {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Secrets").finish_non_exhaustive()
    }
}
