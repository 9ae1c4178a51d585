//! How an entry says that its server is reached, with variables expanded.

use std::error::Error;
use std::path::Path;

use codemode_dialects::{document, env_file};
use codemode_system::LIBRARY_CONFIG;
use indexmap::IndexMap;
use serde_json::Value;

use crate::server::words;
use crate::server_entry::{BasicAuth, Entry};
use crate::variables::{Variables, with_home};
use crate::{Endpoint, OAuthSettings, OpenApiSettings, Secrets, UnsetVariable, section};

impl Entry {
    /// Each credential that it meets is added to the variables' secrets.
    pub(crate) fn endpoint(
        &self,
        folder: &Path,
        variables: &Variables,
    ) -> Result<Endpoint, Box<dyn Error>> {
        let mut variables = variables.clone();
        let env = self.environment(&mut variables);
        let command = variables.expand_optional(self.command.as_deref())?;
        let url = variables.expand_optional(self.url.as_deref())?;
        match (command, url) {
            (Some(command), None) => Ok(self.stdio_endpoint(&command, env?, &variables)?),
            (None, Some(url)) => Ok(self.http_endpoint(url, &variables)?),
            (Some(_), Some(_)) => Err("its entry has both `command` and `url`; keep one".into()),
            (None, None) if self.openapi.is_null() => {
                Err("its entry needs a `command` or a `url`, or `openapi` for a REST API".into())
            }
            (None, None) => Ok(Endpoint::OpenApi(
                self.openapi_settings(folder, &variables)?,
            )),
        }
    }

    fn stdio_endpoint(
        &self,
        command: &str,
        env: Vec<(String, String)>,
        variables: &Variables,
    ) -> Result<Endpoint, UnsetVariable> {
        for (name, value) in &env {
            variables.secrets.add_if_named_like_one(name, value);
        }
        let mut args = Vec::new();
        for argument in &self.args {
            args.push(argument_with_home(expand_value(argument, variables)?));
        }
        add_secret_arguments(&args, &variables.secrets);
        let cwd = variables.expand_optional(self.cwd.as_deref())?;
        Ok(Endpoint::Stdio {
            command: with_home(command),
            args,
            env,
            cwd: cwd.map(|cwd| with_home(&cwd).into()),
        })
    }

    /// Of two variables with one name, the later counts. The entry's own become fallbacks.
    fn environment(
        &self,
        variables: &mut Variables,
    ) -> Result<Vec<(String, String)>, Box<dyn Error>> {
        let mut env = self.passed_on(variables);
        if let Some(file) = variables.expand_optional(self.env_file.as_deref())? {
            for (name, value) in env_file::parse(&document::read(Path::new(&with_home(&file)))?) {
                variables.add_fallback(&name, &value);
                env.push((name, value));
            }
        }
        // So one value may use another, in whichever order they stand.
        for (name, written) in &self.env {
            if let Some(text) = written.as_str().filter(|text| !text.contains("${")) {
                variables.add_fallback(name, text);
            }
        }
        let own = expand_pairs(&self.env, variables)?;
        for (name, value) in &own {
            variables.add_fallback(name, value);
        }
        env.extend(own);
        Ok(env)
    }

    /// The variables of this process that the entry asks for.
    fn passed_on(&self, variables: &Variables) -> Vec<(String, String)> {
        let mut names: Vec<String> = Vec::new();
        if self.inherit_env == true {
            let all = std::env::vars_os().filter_map(|(name, _)| name.into_string().ok());
            names.extend(all.filter(|name| !self.env.contains_key(name) && name != LIBRARY_CONFIG));
        }
        for passed in &self.passed_variables {
            names.extend(
                passed
                    .as_str()
                    .or(passed["name"].as_str())
                    .map(String::from),
            );
        }
        let with_value = |name: String| Some((name.clone(), variables.get(&name).ok()?));
        names.into_iter().filter_map(with_value).collect()
    }

    fn http_endpoint(&self, url: String, variables: &Variables) -> Result<Endpoint, UnsetVariable> {
        let headers = self.all_headers(variables)?;
        let oauth = self.oauth_settings(variables)?;
        variables.secrets.add_if_named_like_one("url", &url);
        Ok(Endpoint::Http {
            url,
            headers,
            prefers_sse: self.kind == "sse" || self.transport == "sse",
            oauth,
        })
    }

    fn openapi_settings(
        &self,
        folder: &Path,
        variables: &Variables,
    ) -> Result<OpenApiSettings, Box<dyn Error>> {
        let mut document = variables.expand(&section::read::<String>("openapi", &self.openapi)?)?;
        if !document.contains("://") {
            document = folder.join(with_home(&document)).display().to_string();
        }
        let base_url: Option<String> = section::read("baseUrl", &self.base_url)?;
        let base_url = variables.expand_optional(base_url.as_deref())?;
        for url in base_url.iter().chain([&document]) {
            variables.secrets.add_if_named_like_one("url", url);
        }
        let query: Option<_> = section::read("query", &self.query)?;
        let query = expand_pairs(&query.unwrap_or_default(), variables)?;
        for (name, value) in &query {
            variables.secrets.add_if_named_like_one(name, value);
        }
        let mut basic_auth = None;
        if let Some(BasicAuth { username, password }) =
            section::read("basicAuth", &self.basic_auth)?
        {
            basic_auth = Some((variables.expand(&username)?, variables.expand(&password)?));
        }
        let writes: Option<_> = section::read("writes", &self.writes)?;
        let mut oauth = self.oauth_settings(variables)?;
        oauth.token_url = variables.expand_optional(oauth.token_url.as_deref())?;
        oauth.authorization_url = variables.expand_optional(oauth.authorization_url.as_deref())?;
        Ok(OpenApiSettings {
            document,
            base_url,
            headers: self.all_headers(variables)?,
            query,
            basic_auth,
            oauth,
            writes: writes.unwrap_or_default(),
        })
    }

    fn all_headers(&self, variables: &Variables) -> Result<Vec<(String, String)>, UnsetVariable> {
        let mut headers = expand_pairs(&self.headers, variables)?;
        for (header, name) in &self.header_variables {
            if let Ok(value) = variables.get(name) {
                headers.push((header.clone(), value));
            }
        }
        if let Some(name) = &self.token_variable {
            let token = variables.get(name)?;
            headers.push(("Authorization".into(), format!("Bearer {token}")));
        }
        for (name, value) in &headers {
            variables.secrets.add_if_named_like_one(name, value);
        }
        Ok(headers)
    }

    fn oauth_settings(&self, variables: &Variables) -> Result<OAuthSettings, UnsetVariable> {
        let mut oauth = self.oauth.clone().unwrap_or_default();
        let id = oauth.client_id.as_deref();
        oauth.client_id = variables.expand_optional(id.or(self.auth["CLIENT_ID"].as_str()))?;
        let secret = oauth.client_secret.as_deref();
        oauth.client_secret =
            variables.expand_optional(secret.or(self.auth["CLIENT_SECRET"].as_str()))?;
        if let Some(secret) = &oauth.client_secret {
            variables.secrets.add(secret);
        }
        // An address that cannot be used is ignored, since it may be meant for another program.
        oauth.redirect_uri = oauth
            .redirect_uri
            .and_then(|uri| variables.expand(&uri).ok());
        let more_scopes = words(&self.auth["scopes"]).unwrap_or_else(|_| self.scopes.clone());
        oauth.scopes.extend(more_scopes);
        Ok(oauth)
    }
}

/// Editors allow numbers and booleans where a string is meant.
fn expand_value(value: &Value, variables: &Variables) -> Result<String, UnsetVariable> {
    match value {
        Value::String(text) => variables.expand(text),
        other => Ok(other.to_string()),
    }
}

fn expand_pairs(
    written: &IndexMap<String, Value>,
    variables: &Variables,
) -> Result<Vec<(String, String)>, UnsetVariable> {
    let mut pairs = Vec::new();
    for (name, value) in written {
        if !value.is_null() {
            pairs.push((name.clone(), expand_value(value, variables)?));
        }
    }
    Ok(pairs)
}

/// An argument need not be a path, so `~/` counts only where it leads to something.
fn argument_with_home(argument: String) -> String {
    let path = with_home(&argument);
    if argument.starts_with("~/") && Path::new(&path).exists() {
        path
    } else {
        argument
    }
}

/// An argument's name is the flag before it, or its own part before a `=`.
fn add_secret_arguments(args: &[String], secrets: &Secrets) {
    let mut previous = "";
    for argument in args {
        let flag = if previous.starts_with('-') {
            previous
        } else {
            ""
        };
        secrets.add_if_named_like_one(flag, argument);
        if let Some((name, value)) = argument.split_once('=') {
            secrets.add_if_named_like_one(name, value);
        }
        previous = argument;
    }
}
