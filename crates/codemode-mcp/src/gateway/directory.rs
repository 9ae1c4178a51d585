//! Which server a resource's URI leads to.
//!
//! A URI stays as it is, since results and other resources refer to it. Only one that several
//! servers have is listed as `codemode://<server>/<uri>`, and any may be read in that form.

use std::collections::{BTreeSet, HashMap};

const PREFIX: &str = "codemode://";

/// Where a resource is.
pub(super) struct Address {
    pub server: String,
    /// As that server knows it.
    pub uri: String,
}

pub(super) fn qualified(server: &str, uri: &str) -> String {
    let server: String = url::form_urlencoded::byte_serialize(server.as_bytes()).collect();
    format!("{PREFIX}{server}/{uri}")
}

/// The address in a [`qualified`] URI.
pub(super) fn unqualified(uri: &str) -> Option<Address> {
    let (server, uri) = uri.strip_prefix(PREFIX)?.split_once('/')?;
    let (server, _) = url::form_urlencoded::parse(server.as_bytes()).next()?;
    Some(Address {
        server: server.into(),
        uri: uri.into(),
    })
}

/// The servers that have listed each URI, or each template.
#[derive(Default)]
pub(super) struct Listings(HashMap<String, BTreeSet<String>>);

impl Listings {
    pub(super) fn add(&mut self, server: &str, uri: &str) {
        self.0.entry(uri.into()).or_default().insert(server.into());
    }

    /// What a client is shown for this server's URI. A server may itself be a gateway.
    pub(super) fn shown(&self, server: &str, uri: &str) -> String {
        let is_ambiguous = self.0.get(uri).is_some_and(|servers| servers.len() > 1);
        if is_ambiguous || uri.starts_with(PREFIX) {
            qualified(server, uri)
        } else {
            uri.into()
        }
    }

    fn servers(&self, fits: impl Fn(&str) -> bool) -> BTreeSet<String> {
        let fitting = self.0.iter().filter(|(listed, _)| fits(listed));
        fitting.flat_map(|(_, servers)| servers).cloned().collect()
    }
}

#[derive(Default)]
pub(super) struct Directory {
    pub resources: Listings,
    /// Whether `resources` has been filled yet.
    pub has_resources: bool,
    pub templates: Listings,
}

impl Directory {
    /// The servers that list this URI, or else a template that it fits.
    pub(super) fn servers_with(&self, uri: &str) -> BTreeSet<String> {
        let listed = self.resources.0.get(uri).or(self.templates.0.get(uri));
        listed
            .cloned()
            .unwrap_or_else(|| self.templates.servers(|template| fits(template, uri)))
    }

    /// The servers that list anything with this URI's scheme. A result may link to a resource that
    /// no list has.
    pub(super) fn servers_with_scheme_of(&self, uri: &str) -> BTreeSet<String> {
        let is_alike = |listed: &str| listed.split(':').next() == uri.split(':').next();
        &self.resources.servers(is_alike) | &self.templates.servers(is_alike)
    }
}

/// Whether the URI has the template's fixed parts, in order, and starts with the first.
fn fits(template: &str, uri: &str) -> bool {
    let mut parts = template
        .split('{')
        .map(|part| part.split_once('}').map_or(part, |(_, fixed)| fixed));
    let Some(rest) = parts.next().and_then(|first| uri.strip_prefix(first)) else {
        return false;
    };
    parts
        .try_fold(rest, |rest, fixed| Some(rest.split_once(fixed)?.1))
        .is_some()
}

#[test]
fn noise_in_an_address_comes_back_and_fits_its_template() {
    for mut noise in codemode_fixtures::noise::rounds(1000, "a + & %2F codemode:// {x} ?") {
        let (server, uri) = (format!("s{}", noise.text(4)), noise.text(6));
        let address = unqualified(&qualified(&server, &uri)).unwrap();
        assert_eq!((&address.server, &address.uri), (&server, &uri));
        let fixed = server.replace(['{', '}'], "");
        assert!(fits(&format!("{fixed}{{any}}"), &(fixed + &uri)));
    }
}
