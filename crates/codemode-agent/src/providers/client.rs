//! HTTP clients, one for each way of reaching a server.

use std::collections::HashMap;

use codemode_harness::{Model, ModelError, Proxy, Transport};
use parking_lot::Mutex;
use reqwest::{Certificate, Client, Identity};

use super::errors::root_cause;

/// By the transport, and by whether the model's address is a secure one.
#[derive(Default)]
pub(super) struct Clients(Mutex<HashMap<(Transport, bool), Client>>);

impl Clients {
    pub(super) fn of(&self, model: &Model) -> Result<Client, ModelError> {
        let key = (
            model.transport.clone(),
            !model.base_url.starts_with("http:"),
        );
        let mut clients = self.0.lock();
        if let Some(client) = clients.get(&key) {
            return Ok(client.clone());
        }
        let client = build(&key.0, key.1).map_err(|error| {
            let cause = root_cause(&error.without_url());
            ModelError::fatal(format!("its `proxy` or `tls` cannot be used: {cause}"))
        })?;
        clients.insert(key, client.clone());
        Ok(client)
    }
}

fn build(transport: &Transport, is_secure: bool) -> reqwest::Result<Client> {
    #[allow(
        deprecated,
        reason = "ring has no post-quantum key exchange, but builds much faster than aws-lc"
    )]
    let _ = rustls::crypto::ring::default_provider().install_default();
    let mut builder = Client::builder()
        .user_agent(concat!("codemode/", env!("CARGO_PKG_VERSION")))
        // A redirect would carry the key's header to wherever it points.
        .redirect(reqwest::redirect::Policy::none());
    let mut needs_roots = is_secure;
    match &transport.proxy {
        Proxy::Url(url) => {
            needs_roots |= url.starts_with("https:");
            builder = builder.proxy(reqwest::Proxy::all(url)?);
        }
        Proxy::Direct => builder = builder.no_proxy(),
        _ => {}
    }
    if let Some(pem) = &transport.authorities {
        builder = builder.tls_certs_only(Certificate::from_pem_bundle(pem.as_bytes())?);
    } else if !needs_roots {
        // This spares reading the system's certificates.
        builder = builder.tls_certs_only([]);
    }
    if let Some(pem) = &transport.identity {
        builder = builder.identity(Identity::from_pem(pem.as_bytes())?);
    }
    builder.build()
}
