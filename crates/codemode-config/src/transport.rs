//! A provider's `proxy`, `tls` and `request`.

use std::fmt;
use std::path::Path;

use codemode_dialects::document;
use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::ConfigError;
use crate::variables::{Variables, with_home};

const PEM_START: &str = "-----BEGIN ";

/// How requests reach a provider. The default is as the environment says.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Transport {
    /// What they go through.
    pub proxy: Proxy,
    /// The certificates to trust in place of the system's, as PEM.
    pub authorities: Option<String>,
    /// The client's own certificate and key, as PEM.
    pub identity: Option<String>,
}

/// What a provider's requests go through.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Proxy {
    /// What `HTTPS_PROXY` and its like name, if anything.
    #[default]
    OfEnvironment,
    /// Nothing, whatever those say.
    Direct,
    /// The proxy at this URL, which may hold a password.
    Url(String),
}

impl fmt::Debug for Transport {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Transport").finish_non_exhaustive()
    }
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
pub(crate) struct TransportBlock {
    proxy: Option<WrittenProxy>,
    tls: Option<Tls>,
    request: Request,
}

/// A proxy's URL, or `false` for none.
#[derive(Deserialize, JsonSchema)]
#[serde(untagged, expecting = "expected a URL, false, or { mode, url }")]
enum WrittenProxy {
    Url(String),
    Switch(bool),
    Block(ProxyBlock),
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct ProxyBlock {
    /// `explicit-proxy`, or `env-proxy` for that of the environment.
    mode: Option<String>,
    url: Option<String>,
}

/// Each is PEM, or the path of a file with that.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Tls {
    /// The certificates to trust.
    ca: Option<String>,
    /// The client's certificate.
    cert: Option<String>,
    /// Its key.
    key: Option<String>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
struct Request {
    headers: IndexMap<String, String>,
    auth: Option<Auth>,
    proxy: Option<WrittenProxy>,
    tls: Option<Tls>,
    /// It changes nothing, since a model's address comes from the config alone.
    #[serde(rename = "allowPrivateNetwork")]
    _allow_private_network: bool,
}

#[derive(Deserialize, JsonSchema)]
#[serde(tag = "mode", rename_all = "kebab-case", deny_unknown_fields)]
enum Auth {
    ProviderDefault,
    AuthorizationBearer {
        token: String,
    },
    #[serde(rename_all = "camelCase")]
    Header {
        header_name: String,
        value: String,
        prefix: Option<String>,
    },
}

impl TransportBlock {
    pub(crate) fn headers(&self) -> impl Iterator<Item = (String, String)> {
        self.request.headers.clone().into_iter()
    }

    /// Its value is not yet expanded.
    pub(crate) fn auth_header(&self, variables: &Variables) -> Option<(String, String)> {
        let (name, prefix, secret) = match self.request.auth.as_ref()? {
            Auth::ProviderDefault => return None,
            Auth::AuthorizationBearer { token } => ("authorization", "Bearer ", token),
            Auth::Header {
                header_name,
                value,
                prefix,
            } => (
                header_name.as_str(),
                prefix.as_deref().unwrap_or_default(),
                value,
            ),
        };
        if let Ok(secret) = variables.expand(secret) {
            variables.secrets.add(&secret);
        }
        Some((name.into(), format!("{prefix}{secret}")))
    }

    pub(crate) fn resolve(
        self,
        path: &str,
        variables: &Variables,
    ) -> Result<Transport, ConfigError> {
        let invalid =
            |key: &str, cause: String| ConfigError::invalid(format!("{path}.{key}"), cause);
        let mut transport = Transport::default();
        let proxy =
            only_one(self.proxy, self.request.proxy).map_err(|why| invalid("proxy", why))?;
        if let Some(proxy) = proxy {
            transport.proxy = proxy
                .resolve(variables)
                .map_err(|why| invalid("proxy", why))?;
        }
        let tls = only_one(self.tls, self.request.tls).map_err(|why| invalid("tls", why))?;
        let Some(Tls { ca, cert, key }) = tls else {
            return Ok(transport);
        };
        let read = |key: &str, written: Option<String>| {
            let read = written.map(|written| pem(&written, variables)).transpose();
            read.map_err(|why| invalid(key, why))
        };
        transport.authorities = read("tls.ca", ca)?;
        let identity = [read("tls.cert", cert)?, read("tls.key", key)?];
        transport.identity = identity
            .into_iter()
            .flatten()
            .reduce(|cert, key| cert + "\n" + &key);
        Ok(transport)
    }
}

fn only_one<T>(own: Option<T>, of_request: Option<T>) -> Result<Option<T>, String> {
    match (own, of_request) {
        (Some(_), Some(_)) => Err("it also stands under `request`; keep one of the two".into()),
        (own, of_request) => Ok(own.or(of_request)),
    }
}

impl WrittenProxy {
    fn resolve(self, variables: &Variables) -> Result<Proxy, String> {
        let url = match self {
            Self::Switch(true) => return Ok(Proxy::OfEnvironment),
            Self::Switch(false) => return Ok(Proxy::Direct),
            Self::Url(url) => url,
            Self::Block(ProxyBlock { mode, url }) => match (mode.as_deref(), url) {
                (None | Some("explicit-proxy"), Some(url)) => url,
                (Some("env-proxy"), None) => return Ok(Proxy::OfEnvironment),
                _ => return Err("expected a URL, or false for no proxy".into()),
            },
        };
        let url = variables.expand(&url).map_err(|unset| unset.to_string())?;
        variables.secrets.add_if_named_like_one("proxy", &url);
        if !url.starts_with("http://") && !url.starts_with("https://") {
            return Err("expected a URL that starts with http:// or https://".into());
        }
        Ok(Proxy::Url(url))
    }
}

fn pem(written: &str, variables: &Variables) -> Result<String, String> {
    let mut text = variables
        .expand(written)
        .map_err(|unset| unset.to_string())?;
    if !text.contains(PEM_START) {
        // The error would quote the path, which may be a key that has lost its first line.
        text = document::read(Path::new(&with_home(&text))).unwrap_or_default();
    }
    let start = text.find(PEM_START);
    let start = start.ok_or("expected PEM, or the path of a readable file with that")?;
    Ok(text.split_off(start))
}
