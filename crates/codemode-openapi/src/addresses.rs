//! Where requests and credentials go. A document from the web has no say in that beyond its own
//! origin.

use codemode::config::{OAuthSettings, OpenApiSettings};
use serde_json::Value;
use url::Url;

use crate::document::{Document, items, text};
use crate::http::{is_web, shown};
use crate::operation::fill;

/// The address to which an operation's path is added.
pub(crate) fn base(settings: &OpenApiSettings, document: &Document) -> Result<Url, String> {
    if let Some(given) = &settings.base_url {
        let given = Url::parse(given).ok().filter(is_web).map(bare);
        return given.ok_or_else(|| "its `baseUrl` must start with https:// or http://".into());
    }
    let named = if document.is_swagger() {
        swagger_server(document)
    } else {
        let own_origin = || resolved("/", document);
        first_server(&document.root, document).unwrap_or_else(own_origin)
    };
    let named = named.ok_or("its document names no whole server address; set `baseUrl`")?;
    if !may_name(document, &named) {
        return Err(format!(
            "its document names a server on another origin, {}; if you trust that, make it the \
             `baseUrl`",
            shown(&named)
        ));
    }
    Ok(named)
}

/// The first of the `servers` of a document, a path or an operation. The inner `None` is for one
/// that is no web address.
pub(crate) fn first_server(owner: &Value, document: &Document) -> Option<Option<Url>> {
    let server = items(&owner["servers"]).first()?;
    let default_of = |name: &str| text(&server["variables"][name]["default"]).ok_or(());
    let address = fill(server["url"].as_str()?, default_of);
    Some(
        address
            .ok()
            .and_then(|address| resolved(&address, document)),
    )
}

fn swagger_server(document: &Document) -> Option<Url> {
    let root = &document.root;
    let path = root["basePath"]
        .as_str()
        .unwrap_or_default()
        .trim_start_matches('/');
    let Some(host) = root["host"].as_str().filter(|host| !host.is_empty()) else {
        return resolved(&format!("/{path}"), document);
    };
    let listed = items(&root["schemes"]);
    let is_offered = |scheme: &&str| listed.is_empty() || listed.contains(&(*scheme).into());
    let own = is_web(&document.location).then(|| document.location.scheme());
    let scheme = own.into_iter().chain(["https", "http"]).find(is_offered)?;
    resolved(&format!("{scheme}://{host}/{path}"), document)
}

fn resolved(address: &str, document: &Document) -> Option<Url> {
    document
        .location
        .join(address)
        .ok()
        .filter(is_web)
        .map(bare)
}

/// Credentials are added to each request, and are no part of its base.
fn bare(mut url: Url) -> Url {
    url.set_query(None);
    url.set_fragment(None);
    // These fail only for an address that cannot have a user.
    let _ = url.set_username("");
    let _ = url.set_password(None);
    url
}

fn may_name(document: &Document, url: &Url) -> bool {
    !is_web(&document.address) || url.origin() == document.address.origin()
}

/// The config's settings, with the document's addresses for a client that has none of its own.
///
/// # Errors
/// A document from the web names another origin for them.
pub(crate) fn oauth(
    settings: &OpenApiSettings,
    document: &Document,
    base: &Url,
) -> Result<OAuthSettings, String> {
    let mut oauth = settings.oauth.clone();
    if oauth.client_id.is_none() || oauth.token_url.is_some() {
        return Ok(oauth);
    }
    let (name, swagger_name) = if oauth.uses_client_credentials() {
        ("clientCredentials", "application")
    } else {
        ("authorizationCode", "accessCode")
    };
    let flow = document.security_schemes().find_map(|scheme| {
        let swagger_flow = (scheme["flow"] == swagger_name).then_some(scheme);
        scheme["flows"].get(name).or(swagger_flow)
    });
    let address = |key: &str| match flow.and_then(|flow| base.join(flow[key].as_str()?).ok()) {
        Some(url) if !may_name(document, &url) && url.origin() != base.origin() => Err(format!(
            "its document names another origin for signing in, {}; if you trust that, set \
             `oauth.tokenUrl`, and for a login `oauth.authorizationUrl`",
            shown(&url)
        )),
        url => Ok(url.map(String::from)),
    };
    oauth.token_url = address("tokenUrl")?;
    if oauth.authorization_url.is_none() {
        oauth.authorization_url = address("authorizationUrl")?;
    }
    Ok(oauth)
}
