//! The credentials that a process has seen, so that it can keep them out of what it writes.

use std::borrow::Cow;
use std::fmt;
use std::sync::Arc;

use parking_lot::RwLock;

/// Shorter values would match ordinary text, and protect nothing.
const MIN_SECRET_BYTES: usize = 6;

/// A shared set of credentials. A [`Config`](crate::Config) adds its own as it resolves them.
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

    /// The text with `[redacted]` for each credential.
    pub fn redact<'a>(&self, text: &'a str) -> Cow<'a, str> {
        self.0.read().iter().fold(text.into(), |text, secret| {
            if text.contains(secret) { text.replace(secret, "[redacted]").into() } else { text }
        })
    }

    /// Adds a value if the name of its variable, header or flag suggests a credential.
    pub(crate) fn add_if_named_like_one(&self, name: &str, value: &str) {
        // An author is no authorization.
        let name = name.to_lowercase().replace("authori", "auth").replace("author", "");
        let words = ["key", "token", "secret", "pass", "auth", "credential", "cookie", "signature", "header"];
        if words.iter().any(|word| name.contains(word)) || name.ends_with("_pat") {
            self.add(value);
        }
        self.add_from_url(value);
    }

    /// Adds the password of a URL, and the credentials in its query.
    pub(crate) fn add_from_url(&self, url: &str) {
        let Some((_, rest)) = url.split_once("://") else { return };
        if let Some((user, _)) = rest.split('/').next().and_then(|authority| authority.rsplit_once('@')) {
            self.add(user.split_once(':').map_or(user, |(_, password)| password));
        }
        let query = rest.split_once('?').map_or("", |(_, query)| query);
        for (name, value) in query.split('&').filter_map(|pair| pair.split_once('=')) {
            self.add_if_named_like_one(name, value);
        }
    }
}

impl fmt::Debug for Secrets {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Secrets").finish_non_exhaustive()
    }
}
