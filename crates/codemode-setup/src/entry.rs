//! A client's entry, rewritten so that it means the same to the gateway.

use std::collections::BTreeSet;
use std::path::Path;

use codemode_config::Config;
use codemode_dialects::{is_set, text};
use serde_json::{Value, json};

use crate::client::{Client, Environment};
use crate::list::{Listed, members, strings};
use crate::stay::{Stay, stay_if};
use crate::variables;

/// Keys with which an entry asks for something that only its client has.
const NEEDS: [(&str, &str); 14] = [
    ("/sandboxEnabled", "the client's own sandbox"),
    (
        "/headersHelper",
        "headers that the client gets from a program",
    ),
    (
        "/http_headers_helper",
        "headers that the client gets from a program",
    ),
    (
        "/authProviderType",
        "credentials that the client gets by itself",
    ),
    ("/clientCert", "a client certificate"),
    ("/clientKey", "a client certificate"),
    ("/tcp", "a transport that the gateway lacks"),
    ("/experimental_environment", "to run on another machine"),
    ("/remote", "to run on another machine"),
    ("/required", "the client to stop when it fails"),
    ("/dev", "the client's debugger"),
    (
        "/codex/agents",
        "to be hidden from some of the client's agents",
    ),
    (
        "/codex/defaultToolsApprovalMode",
        "an approval mode of the client's",
    ),
    ("/$include", "another file of the client's"),
];
const ADDRESS_KEYS: [&str; 3] = ["url", "serverUrl", "httpUrl"];
const FILTER_KEYS: [&str; 3] = ["includeTools", "enabledTools", "enabled_tools"];

/// An entry in our dialect.
#[derive(Clone)]
pub(crate) struct Entry {
    pub value: Value,
    /// The client's variables that it uses.
    pub variables: BTreeSet<String>,
}

impl Entry {
    pub(crate) fn translate(client: &Client, server: Listed) -> Result<Self, Stay> {
        check_needs(server.entry)?;
        let mut value = server.entry.clone();
        let variables = variables::respell(&mut value, client.expansion, server.list)?;
        (client.complete)(&mut value);
        let mut entry = Self { value, variables };
        entry.check_usable(server.name)?;

        // To the client these said nothing, so they must not begin to.
        for key in ["plugin", "roots", "inheritEnv"] {
            entry.remove(key);
        }
        if client.offers_roots {
            entry.value["roots"] = true.into();
        }
        if entry.address().is_none() {
            if client.environment != Environment::Few {
                entry.value["inheritEnv"] = true.into();
            }
            if let Some(project) = &server.list.project {
                entry.anchor(project);
            }
        }
        Ok(entry)
    }

    /// Leaves the server only these tools.
    pub(crate) fn keep_only(&mut self, globs: &[String]) -> Result<(), Stay> {
        let has_filter = FILTER_KEYS.iter().any(|key| self.value.get(key).is_some())
            || self.value["toolFilter"].get("include").is_some();
        stay_if(has_filter, Stay::Guarded("two lists of allowed tools"))?;
        self.value["includeTools"] = globs.into();
        Ok(())
    }

    /// Whether it is remote, and shows no credential of its own.
    pub(crate) fn may_need_login(&self) -> bool {
        let blocks = ["headers", "http_headers", "env_http_headers"];
        let headers = blocks.iter().flat_map(|block| members(&self.value[block]));
        let headers = headers.filter_map(|(name, value)| Some((name, value.as_str()?)));
        let is_bare = |url| !codemode_system::has_credential(url, headers);
        self.address().is_some_and(is_bare) && !is_set(&self.value["bearer_token_env_var"])
    }

    fn address(&self) -> Option<&str> {
        let mut addresses = ADDRESS_KEYS.iter();
        addresses.find_map(|key| self.value[key].as_str())
    }

    fn remove(&mut self, key: &str) {
        if let Some(keys) = self.value.as_object_mut() {
            keys.shift_remove(key);
        }
    }

    /// One entry that the gateway cannot read would stop all the others.
    fn check_usable(&self, name: &str) -> Result<(), Stay> {
        let command = self.value["command"].as_str();
        let is_usable = match (command, self.address()) {
            (Some(command), None) => !command.trim().is_empty(),
            (None, Some(url)) => url.starts_with("http") || url.starts_with("${"),
            _ => false,
        };
        stay_if(!is_usable, Stay::Unusable)?;
        Config::from_value(json!({ "servers": { name: self.value } }))
            .map_err(|error| Stay::Invalid(error.to_string()))?;

        let is_serving = strings(&self.value["args"]).any(|argument| argument == "serve");
        let is_ours = |word: &str| {
            Path::new(word)
                .file_stem()
                .is_some_and(|name| name == "codemode")
        };
        let mut words = command.into_iter().chain(strings(&self.value["args"]));
        stay_if(is_serving && words.any(is_ours), Stay::IsGateway)
    }

    /// The client starts a project's server in the project.
    fn anchor(&mut self, project: &Path) {
        let project = text::literal(&project.to_string_lossy());
        for key in ["cwd", "workingDirectory", "envFile"] {
            if let Some(Value::String(path)) = self.value.get_mut(key)
                && !path.starts_with(['~', '$'])
            {
                *path = Path::new(&project).join(&path).to_string_lossy().into();
            }
        }
        if self.value["cwd"].is_null() && self.value["workingDirectory"].is_null() {
            self.value["cwd"] = project.into();
        }
    }
}

fn check_needs(entry: &Value) -> Result<(), Stay> {
    stay_if(!entry.is_object(), Stay::Unusable)?;
    for (pointer, need) in NEEDS {
        stay_if(
            entry.pointer(pointer).is_some_and(is_set),
            Stay::Needs(need),
        )?;
    }
    stay_if(
        entry["sslVerify"] == false,
        Stay::Needs("certificates to go unchecked"),
    )?;
    let has_other_transport = ["ws", "sdk"].iter().any(|kind| entry["type"] == *kind);
    stay_if(
        has_other_transport,
        Stay::Needs("a transport that the gateway lacks"),
    )?;
    let signs_in =
        is_set(&entry["auth"]) || is_set(&entry["oauth"]) && entry["oauth"]["enabled"] != false;
    stay_if(signs_in, Stay::Login)
}
