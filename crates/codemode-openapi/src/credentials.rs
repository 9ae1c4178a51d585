//! What the config adds to each request, and how that is kept from the model.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use codemode::config::{OpenApiSettings, Secrets};
use percent_encoding::percent_decode_str;
use reqwest::header::{AUTHORIZATION, COOKIE, HeaderMap, HeaderName, HeaderValue};
use url::{Url, form_urlencoded};

use crate::operation::Place;

/// No parameter may set these. They say who asks, where a request goes, what it does, or how it and
/// its answer are framed.
const OWN_HEADERS: [&str; 16] = [
    "accept",
    "accept-encoding",
    "authorization",
    "connection",
    "content-length",
    "content-type",
    "cookie",
    "expect",
    "host",
    "proxy-authorization",
    "te",
    "transfer-encoding",
    "upgrade",
    "x-http-method",
    "x-http-method-override",
    "x-method-override",
];

pub(crate) struct Credentials {
    pub headers: HeaderMap,
    query: Vec<(String, String)>,
    /// This API's own. Another server's password may be an ordinary word in this one's data.
    pub secrets: Secrets,
    /// Those of the whole config.
    pub all_secrets: Secrets,
}

impl Credentials {
    pub(crate) fn new(settings: &OpenApiSettings, all_secrets: &Secrets) -> Result<Self, String> {
        let mut credentials = Self {
            headers: HeaderMap::new(),
            query: settings.query.clone(),
            secrets: Secrets::default(),
            all_secrets: all_secrets.clone(),
        };
        let mut basic_auth = settings.basic_auth.clone();
        if let Some(base) = settings
            .base_url
            .as_deref()
            .and_then(|it| Url::parse(it).ok())
        {
            credentials.query.extend(base.query_pairs().into_owned());
            basic_auth = basic_auth.or_else(|| user_of(&base));
        }
        if let Some((user, password)) = basic_auth {
            // Some APIs take their key as the user's name.
            credentials.hide(if password.is_empty() {
                &user
            } else {
                &password
            });
            let pair = BASE64_STANDARD.encode(format!("{user}:{password}"));
            credentials.hide(&pair);
            credentials.add_header("authorization", &format!("Basic {pair}"))?;
        }
        for (name, value) in &settings.headers {
            credentials.add_header(name, value)?;
        }
        let base_url = settings.base_url.clone().map(|url| ("url".into(), url));
        for (name, value) in credentials.pairs().into_iter().chain(base_url) {
            all_secrets.add_if_named_like_one(&name, &value);
            for secret in all_secrets.found_in(&value) {
                credentials.hide(&secret);
            }
        }
        Ok(credentials)
    }

    fn add_header(&mut self, name: &str, value: &str) -> Result<(), String> {
        let forbidden = || format!("its header {name:?} has a character that HTTP forbids");
        let mut value = HeaderValue::try_from(value.trim()).map_err(|_| forbidden())?;
        value.set_sensitive(true);
        let name = HeaderName::try_from(name).map_err(|_| forbidden())?;
        self.headers.insert(name, value);
        Ok(())
    }

    /// Takes the value of this name for a credential, however the name sounds.
    pub(crate) fn hide_value_of(&self, wanted: &str) {
        for (name, value) in self.pairs() {
            if are_alike(&name, wanted) {
                self.hide(&value);
            }
        }
    }

    /// Also with no scheme in front, and as it would stand in a link.
    pub(crate) fn hide(&self, value: &str) {
        let bare = value.rsplit(' ').next().unwrap_or(value);
        let encoded: String = form_urlencoded::byte_serialize(value.as_bytes()).collect();
        for form in [value, bare, &encoded] {
            self.secrets.add(form);
            self.all_secrets.add(form);
        }
    }

    /// Whether a value of this name would replace what the config, or the client, sets.
    pub(crate) fn sets(&self, place: Place, wanted: &str) -> bool {
        let is_wanted = |name: &str| are_alike(name, wanted);
        match place {
            Place::Path => false,
            Place::Query => self.query.iter().any(|(name, _)| is_wanted(name)),
            Place::Header => {
                let configured = self.headers.keys().map(HeaderName::as_str);
                configured.chain(OWN_HEADERS).any(is_wanted)
            }
            Place::Cookie => self.cookies().any(|(name, _)| is_wanted(name)),
        }
    }

    pub(crate) fn has_authorization(&self) -> bool {
        self.headers.contains_key(AUTHORIZATION)
    }

    pub(crate) fn has_secret(&self) -> bool {
        let is_secret = |(_, value): &(String, String)| self.secrets.redact(value) != *value;
        self.pairs().iter().any(is_secret)
    }

    /// The address, with those of the config's query keys that it lacks.
    pub(crate) fn added_to(&self, mut url: Url) -> Url {
        for (name, value) in &self.query {
            if !url.query_pairs().any(|(known, _)| known == *name) {
                url.query_pairs_mut().append_pair(name, value);
            }
        }
        url
    }

    fn cookies(&self) -> impl Iterator<Item = (&str, &str)> {
        let header = self.headers.get(COOKIE).and_then(|it| it.to_str().ok());
        let cookies = header.unwrap_or_default().split(';');
        cookies.filter_map(|cookie| cookie.trim().split_once('='))
    }

    fn pairs(&self) -> Vec<(String, String)> {
        let mut pairs = self.query.clone();
        for (name, value) in &self.headers {
            pairs.push((
                name.to_string(),
                String::from_utf8_lossy(value.as_bytes()).into(),
            ));
        }
        pairs.extend(
            self.cookies()
                .map(|(name, value)| (name.into(), value.into())),
        );
        pairs
    }
}

fn user_of(url: &Url) -> Option<(String, String)> {
    let decoded = |text| percent_decode_str(text).decode_utf8_lossy().into_owned();
    let password = url.password().unwrap_or_default();
    let has_user = !url.username().is_empty() || !password.is_empty();
    has_user.then(|| (decoded(url.username()), decoded(password)))
}

/// Some servers read `api.key`, `API-Key` and `api_key[0]` as `api_key`.
fn are_alike(configured: &str, other: &str) -> bool {
    let plain = |name: &str| name.replace(['-', '.', ' '], "_").to_ascii_lowercase();
    let other = plain(other);
    let rest = other.strip_prefix(&plain(configured));
    rest.is_some_and(|rest| rest.is_empty() || rest.starts_with('['))
}
