//! The way to a provider: its address, proxy, certificates and credentials.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::sync::Arc;

use codemode_fixtures::http::{Server, response};
use codemode_fixtures::model::{APIS, Step, exec, in_turn, say, scripted};
use codemode_fixtures::{has, lacks};
use rustls::server::WebPkiClientVerifier;
use rustls::{RootCertStore, ServerConfig, ServerConnection, StreamOwned};
use serde_json::{Value, json};

use crate::agent::config;
use crate::site::{Site, finish};

const GO: [&str; 2] = ["agent", "Go"];

/// With these keys in the provider's entry.
fn with(model: &Server, keys: Value) -> Value {
    let mut config = config(model, APIS[0]);
    for (key, value) in keys.as_object().unwrap() {
        config["models"]["providers"]["mock"][key] = value.clone();
    }
    config
}

#[test]
fn a_query_stays_a_query_and_requests_say_who_sends_them() {
    let model = in_turn([say("done")]);
    let auth = json!({ "mode": "header", "headerName": "api-key", "value": "other-key" });
    let keys = json!({
        "baseUrl": format!("{}/deployments/a/?api-version=1", model.url),
        "request": { "headers": { "x-team": "blue" }, "auth": auth },
    });
    Site::configured(&with(&model, keys)).output(&GO);
    let request = &model.requests()[0];
    assert_eq!(
        request.line,
        "POST /deployments/a/chat/completions?api-version=1"
    );
    has!(request.header("user-agent"), "codemode/");
    assert_eq!(
        ["x-team", "api-key", "authorization"].map(|name| request.header(name)),
        ["blue", "other-key", ""]
    );
}

#[test]
fn a_providers_proxy_replaces_that_of_the_environment() {
    let [model, usual, own] = ["direct", "usual", "own"].map(|words| in_turn([say(words)]));
    for (keys, answer) in [
        (json!({}), "usual\n"),
        (json!({ "proxy": false }), "direct\n"),
        (json!({ "proxy": own.url }), "own\n"),
        (
            json!({ "request": { "proxy": { "mode": "explicit-proxy", "url": own.url } } }),
            "own\n",
        ),
    ] {
        let site = Site::configured(&with(&model, keys));
        assert_eq!(
            finish(site.command(&GO).env("HTTP_PROXY", &usual.url), "").stdout,
            answer
        );
    }
}

/// A server that takes only a client with its own certificate. Gives its URL, that and the key.
fn private_server() -> (String, String, String) {
    let own = rcgen::generate_simple_self_signed(["127.0.0.1".into()]).unwrap();
    #[allow(deprecated, reason = "the program has this provider too")]
    let provider = Arc::new(rustls::crypto::ring::default_provider());
    let mut roots = RootCertStore::empty();
    roots.add(own.cert.der().clone()).unwrap();
    let clients = WebPkiClientVerifier::builder_with_provider(roots.into(), provider.clone());
    let settings = ServerConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()
        .unwrap()
        .with_client_cert_verifier(clients.build().unwrap())
        .with_single_cert(
            vec![own.cert.der().clone()],
            own.signing_key.serialize_der().try_into().unwrap(),
        );
    let settings = Arc::new(settings.unwrap());
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("https://{}", listener.local_addr().unwrap());
    let event =
        json!({ "choices": [{ "delta": { "content": "private" }, "finish_reason": "stop" }] });
    let answer = response(200, &[], &format!("data: {event}\n\n"));
    std::thread::spawn(move || {
        for socket in listener.incoming().flatten() {
            let connection = ServerConnection::new(settings.clone()).unwrap();
            let mut stream = BufReader::new(StreamOwned::new(connection, socket));
            if stream.read_line(&mut String::new()).is_ok() {
                stream.get_mut().write_all(answer.as_bytes()).unwrap();
                // Closing with the request unread would reset the connection.
                let _ = std::io::copy(&mut stream, &mut std::io::sink());
            }
        }
    });
    (url, own.cert.pem(), own.signing_key.serialize_pem())
}

#[test]
fn tls_names_whom_to_trust_and_who_asks() {
    let (url, certificate, key) = private_server();
    let unused = in_turn([say("plain")]);
    let site = |tls: Value| {
        let site = Site::configured(&with(&unused, json!({ "baseUrl": url, "tls": tls })));
        site.write(
            "own.pem",
            &format!(
                "\u{feff}{}",
                certificate.lines().collect::<Vec<_>>().join("\r\n")
            ),
        );
        site
    };
    let whole = json!({ "ca": "own.pem", "cert": certificate, "key": key });
    assert_eq!(site(whole).output(&GO), "private\n");
    let stranger = private_server().1;
    let distrusting = json!({ "ca": stranger, "cert": certificate, "key": key });
    has!(site(distrusting).complaint(1, &GO), "certificate");
    has!(
        site(json!({ "ca": "absent.pem" })).complaint(2, &GO),
        "mock.tls.ca"
    );
    has!(
        site(json!({ "insecureSkipVerify": true })).complaint(2, &GO),
        "insecureSkipVerify"
    );
}

#[test]
fn profiles_are_tried_in_order_unless_one_is_chosen() {
    let model = scripted(|request| match request.header("authorization") {
        "Bearer good-key" => say("done"),
        _ => Step::Refuse(401, "spent-key is no good"),
    });
    let mut config = config(&model, APIS[0]);
    let profile = |key| json!({ "provider": "mock", "apiKey": key });
    config["auth"] = json!({
        "profiles": { "good": profile("good-key"), "spent": profile("spent-key"), "unset": profile("${UNSET}") },
        "order": { "mock": ["unset", "spent", "good"] },
    });
    let site = Site::configured(&config);
    let ran = site.run(&GO);
    assert_eq!((ran.stdout.as_str(), model.requests().len()), ("done\n", 2));
    has!(ran.stderr, "with the profile good");
    lacks!(ran.stderr, "spent-key");
    has!(
        site.complaint(1, &["agent", "--profile", "spent", "Go"]),
        "401"
    );
    has!(
        site.complaint(2, &["agent", "--profile", "unset", "Go"]),
        "UNSET"
    );
    has!(
        site.complaint(2, &["agent", "--profile", "absent", "Go"]),
        "auth.profiles"
    );
    assert_eq!(model.requests().len(), 3);
}

#[test]
fn a_profile_keeps_the_providers_proxy_but_not_its_credentials_also_in_a_child() {
    let model = in_turn([say("direct")]);
    let proxy = in_turn([exec("return agents.run('a')"), say("proxied")]);
    let keys = json!({ "headers": { "api-key": "own-key", "x-team": "blue" }, "request": { "proxy": proxy.url } });
    let mut config = with(&model, keys);
    let auth = json!({ "mode": "authorization-bearer", "token": "spare-key" });
    config["auth"]["profiles"]["spare"] =
        json!({ "provider": "mock", "request": { "auth": auth } });
    config["tools"]["swarm"] = true.into();
    Site::configured(&config).output(&["agent", "--profile", "spare", "Go"]);
    assert_eq!(proxy.requests().len(), 3);
    for request in proxy.requests() {
        let headers = ["authorization", "api-key", "x-team"].map(|name| request.header(name));
        assert_eq!(headers, ["Bearer spare-key", "", "blue"]);
    }
    config["auth"]["order"]["mock"] = json!(["sprae"]);
    has!(Site::configured(&config).complaint(2, &GO), "sprae");
}

#[test]
fn a_spare_that_does_not_work_costs_no_route_that_does() {
    let model = scripted(|request| {
        match (
            request.json()["model"].as_str(),
            request.header("authorization"),
        ) {
            (Some("second"), "Bearer usual-key") => say("done"),
            (_, "Bearer usual-key") => Step::Refuse(429, "slow"),
            _ => Step::Refuse(401, "no good"),
        }
    });
    let config = json!({
        "models": { "providers": { "openai": { "baseUrl": model.url } } },
        "agents": { "defaults": { "model": { "primary": "openai/first", "fallbacks": ["openai/second"] } } },
        "auth": { "profiles": {
            "empty": { "provider": "openai", "apiKey": "" },
            "lost": { "provider": "openai", "apiKey": "lost-key", "baseUrl": "${UNSET}" },
            "spent": { "provider": "openai", "apiKey": "spent-key" },
        } },
    });
    let site = Site::configured(&config);
    assert_eq!(
        finish(site.command(&GO).env("OPENAI_API_KEY", "usual-key"), "").stdout,
        "done\n"
    );
    assert!(
        model
            .requests()
            .iter()
            .all(|it| !it.header("authorization").is_empty())
    );
}

#[test]
fn an_unknown_api_is_a_fault_of_the_config() {
    let site = Site::configured(&config(&in_turn([say("done")]), "pigeon"));
    has!(site.complaint(2, &GO), "pigeon", "anthropic-messages");
}
