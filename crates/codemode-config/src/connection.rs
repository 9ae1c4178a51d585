//! The ways to one provider: its own settings, and each auth profile laid over those.

use codemode_system::has_credential;
use indexmap::IndexMap;
use schemars::JsonSchema;
use serde_json::{Map, Value};

use crate::transport::{Transport, TransportBlock};
use crate::variables::Variables;
use crate::{ConfigError, ProviderSettings, section};

/// One way to a provider's models. See [`Config::connections`](crate::Config::connections).
#[derive(Debug, Clone)]
#[non_exhaustive]
#[doc(hidden)]
pub struct Connection {
    /// The auth profile's id. `None` is the provider's own settings.
    pub profile: Option<String>,
    /// Its `headers` include those of `request`, and the one that `request.auth` makes.
    pub provider: ProviderSettings,
    /// Whether `request.auth` takes the place of a key.
    pub has_auth_header: bool,
    /// Its proxy and certificates.
    pub transport: Transport,
}

/// The block `auth`.
#[derive(JsonSchema)]
#[expect(dead_code, reason = "it exists for its schema")]
pub(crate) struct AuthBlock {
    /// Credentials by id. Each may also have any other key of a provider, and replaces that.
    profiles: Option<IndexMap<String, Profile>>,
    /// For each provider, the profiles to try.
    order: Option<IndexMap<String, Vec<String>>>,
}

#[derive(JsonSchema)]
#[serde(rename_all = "camelCase")]
#[expect(dead_code, reason = "it exists for its schema")]
struct Profile {
    provider: String,
    api_key: Option<String>,
}

pub(crate) fn read(
    document: &Value,
    variables: &Variables,
    provider: &str,
    chosen: Option<&str>,
) -> Result<Vec<Connection>, ConfigError> {
    let own = document["models"]["providers"][provider].as_object();
    let own = own.cloned().unwrap_or_default();
    let own_path = format!("models.providers.{provider}");
    let own_connection = connection(&own_path, None, own.clone(), variables)?;

    let auth = &document["auth"];
    let order = auth["order"][provider].as_array();
    let mut ids: Vec<&str> = match (chosen, order) {
        (Some(id), _) => vec![id],
        (None, Some(order)) => order.iter().filter_map(Value::as_str).collect(),
        (None, None) => {
            let profiles = auth["profiles"].as_object().into_iter().flatten();
            profiles.map(|(id, _)| id.as_str()).collect()
        }
    };
    let is_ours = |id: &&str| auth["profiles"][id]["provider"] == provider;
    if order.is_some()
        && let Some(id) = ids.iter().find(|id| !is_ours(id))
    {
        let message = format!("{id:?} is none of this provider's under auth.profiles");
        return Err(ConfigError::invalid(
            format!("auth.order.{provider}"),
            message,
        ));
    }
    // A profile with no credential is another program's, which keeps those elsewhere.
    ids.retain(|id| is_ours(id) && (chosen.is_some() || has_key(&auth["profiles"][id])));

    let mut connections = Vec::new();
    if ids.is_empty() || (chosen.is_none() && order.is_none()) {
        connections.push(own_connection);
    }
    for id in ids {
        let block = overlaid(own.clone(), &auth["profiles"][id]);
        connections.push(connection(
            &format!("auth.profiles.{id}"),
            Some(id),
            block,
            variables,
        )?);
    }
    Ok(connections)
}

fn has_key(profile: &Value) -> bool {
    let mut keys = profile.as_object().into_iter().flat_map(Map::keys);
    keys.any(|key| key == "apiKey" || misspelt(key) == Some("apiKey"))
        || !profile["request"]["auth"].is_null()
}

/// A profile keeps the provider's way to its server, but none of its credentials.
fn overlaid(mut block: Map<String, Value>, profile: &Value) -> Map<String, Value> {
    block.retain(|key, _| key != "apiKey" && key != "auth");
    if let Some(Value::Object(headers)) = block.get_mut("headers") {
        headers.retain(|name, value| {
            !has_credential("", [(name.as_str(), value.as_str().unwrap_or_default())])
        });
    }
    let request = block.remove("request");
    block.extend(profile.as_object().cloned().unwrap_or_default());
    if let Some(Value::Object(request)) = request {
        block.insert(
            "request".into(),
            overlaid(request, &profile["request"]).into(),
        );
    }
    block
}

fn connection(
    path: &str,
    profile: Option<&str>,
    block: Map<String, Value>,
    variables: &Variables,
) -> Result<Connection, ConfigError> {
    for key in block.keys() {
        if let Some(meant) = misspelt(key) {
            let message = format!("this key is not read; write `{meant}`");
            return Err(ConfigError::invalid(format!("{path}.{key}"), message));
        }
    }
    let block = Value::Object(block);
    let mut provider: ProviderSettings = section::read(path, &block)?;
    let written: TransportBlock = section::read(path, &block)?;
    let auth_header = written.auth_header(variables);
    let has_auth_header = auth_header.is_some();
    provider
        .headers
        .extend(written.headers().chain(auth_header));
    Ok(Connection {
        profile: profile.map(Into::into),
        provider,
        has_auth_header,
        transport: written.resolve(path, variables)?,
    })
}

/// Ignoring such a key would send requests elsewhere, or as someone else. Other unknown keys are
/// another program's.
fn misspelt(key: &str) -> Option<&'static str> {
    let meant = match key.to_lowercase().replace(['_', '-'], "").as_str() {
        "baseurl" | "url" | "apibase" | "endpoint" => "baseUrl",
        "apikey" => "apiKey",
        "proxy" => "proxy",
        "request" => "request",
        "tls" => "tls",
        _ => return None,
    };
    (meant != key).then_some(meant)
}
