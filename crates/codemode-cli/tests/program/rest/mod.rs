//! REST APIs as tools, from their OpenAPI documents.

mod credentials;
mod declarations;
mod documents;
mod noise;
mod requests;
mod responses;

use codemode_fixtures::http::{Request, Server, json_response};
use codemode_fixtures::stdio::Gateway;
use serde_json::{Value, json};

use crate::site::{Site, codemode};

/// A gateway in front of a scripted API, which is the server `shop`.
struct Shop {
    api: Server,
    gateway: Gateway,
    site: Site,
}

impl Shop {
    /// It answers `{}` to everything.
    fn new(document: Value, keys: Value) -> Self {
        Self::answering(document, keys, |_| json_response(200, &json!({})))
    }

    fn answering(
        document: Value,
        keys: Value,
        answer: impl Fn(&Request) -> String + Send + Sync + 'static,
    ) -> Self {
        let api = Server::start(answer);
        let site = Site::new();
        site.write(
            "api.json",
            &document.to_string().replace("ORIGIN", &api.url),
        );
        let mut entry = json!({ "openapi": site.path("api.json"), "writes": "allow" });
        for (key, value) in keys.as_object().unwrap() {
            entry[key] = value
                .to_string()
                .replace("ORIGIN", &api.url)
                .parse()
                .unwrap();
        }
        let config = json!({ "mcpServers": { "shop": entry } });
        site.write("config.json", &config.to_string());
        let gateway = Gateway::spawn(codemode(), &config, |command| {
            command.env("CODEMODE_STATE_DIR", site.path("state"));
        });
        let gateway = gateway.greeted("2025-06-18", &json!({}));
        Self { api, gateway, site }
    }

    /// The value of an expression, in which `shop` is the API.
    #[track_caller]
    fn value(&mut self, expression: &str) -> Value {
        self.gateway
            .value(&format!("const shop = MCP.shop; return {expression}"))
    }

    /// The message with which a call fails.
    #[track_caller]
    fn error(&mut self, call: &str) -> Value {
        let error = self.value(&format!(
            "shop.{call}.then(it => void it.value).catch(it => it.message)"
        ));
        assert!(error.is_string(), "{call} succeeded");
        error
    }

    /// What the API gets of a call.
    #[track_caller]
    fn request(&mut self, call: &str) -> Request {
        self.value(&format!("(await shop.{call}).value"));
        self.api.requests().pop().unwrap()
    }

    fn lines(&self) -> Vec<String> {
        self.api.requests().into_iter().map(|it| it.line).collect()
    }
}

fn document(paths: Value) -> Value {
    json!({ "openapi": "3.0.3", "servers": [{ "url": "ORIGIN/v2" }], "paths": paths })
}

fn orders() -> Value {
    let id = json!([{ "name": "id", "in": "path" }]);
    let body = json!({ "content": { "application/json": {} } });
    document(json!({
        "/orders": { "post": { "operationId": "create_order", "requestBody": body } },
        "/orders/{id}": {
            "parameters": id,
            "get": { "operationId": "get_order" },
            "delete": { "operationId": "delete_order" },
        },
    }))
}
