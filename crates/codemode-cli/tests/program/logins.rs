//! Several logins for one URL, redirect addresses, and tokens that need no login.

use std::collections::HashMap;
use std::io::{BufRead, BufReader};
use std::net::TcpListener;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Arc, Mutex};

use codemode_fixtures::http::{Request, Server, json_response};
use codemode_fixtures::stdio::Gateway;
use codemode_fixtures::{has, lacks};
use serde_json::{Value, json};

use crate::remote::{form, protected};
use crate::site::{Site, codemode, finish};

/// An MCP server and its authorization server. Its tool `whoami` names the token's holder.
struct Provider {
    server: Server,
    issued: Arc<Mutex<Issued>>,
}

/// The holder of each token that is still good.
#[derive(Default)]
struct Issued {
    access: HashMap<String, String>,
    /// Each is good for one use.
    refresh: HashMap<String, String>,
    count: usize,
    expires_in: Option<u64>,
}

impl Issued {
    fn answer(&mut self, request: &Request) -> String {
        if request.line == "POST /token" {
            return self.grant(&form(&request.body));
        }
        let token = request
            .header("authorization")
            .trim_start_matches("Bearer ");
        let Some(holder) = self.access.get(token) else {
            return protected(request);
        };
        let call = request.json();
        if call["method"] != "tools/call" {
            let mut accepted = request.clone();
            accepted
                .headers
                .insert("authorization".into(), "Bearer first-token".into());
            return protected(&accepted);
        }
        let result = if call["params"]["arguments"]["fail"] == true {
            let text = format!("bad {token}");
            json!({ "content": [{ "type": "text", "text": text }], "isError": true })
        } else {
            json!({ "content": [{ "type": "text", "text": holder }] })
        };
        json_response(
            200,
            &json!({ "jsonrpc": "2.0", "id": call["id"], "result": result }),
        )
    }

    fn grant(&mut self, asked: &HashMap<String, String>) -> String {
        let holder = match asked["grant_type"].as_str() {
            "authorization_code" => Some(asked["code"].clone()),
            "refresh_token" => self.refresh.remove(&asked["refresh_token"]),
            _ => (asked["client_secret"] == "right-secret").then(|| asked["client_id"].clone()),
        };
        let Some(holder) = holder else {
            return json_response(400, &json!({ "error": "invalid_grant" }));
        };
        self.count += 1;
        let access = format!("issued-access-{}", self.count);
        let refresh = format!("issued-refresh-{}", self.count);
        self.access.insert(access.clone(), holder.clone());
        self.refresh.insert(refresh.clone(), holder);
        let tokens = json!({
            "access_token": access,
            "refresh_token": refresh,
            "token_type": "Bearer",
            "expires_in": self.expires_in,
        });
        json_response(200, &tokens)
    }
}

impl Provider {
    fn start() -> Self {
        let issued = Arc::<Mutex<Issued>>::default();
        let shared = issued.clone();
        let server = Server::start(move |request| shared.lock().unwrap().answer(request));
        Self { server, issued }
    }

    fn config(&self, names: &[&str], oauth: &Value) -> Value {
        let mut config = json!({ "mcpServers": {} });
        for name in names {
            let url = format!("{}/mcp", self.server.url);
            config["mcpServers"][name] = json!({ "url": url, "oauth": oauth });
        }
        config
    }

    fn revoke_access_tokens(&self) {
        self.issued.lock().unwrap().access.clear();
    }

    fn tokens_issued(&self) -> usize {
        self.issued.lock().unwrap().count
    }

    /// Stores the expired sample of format 1 for the holder `old`, under the name that it had.
    fn store_sample(&self, site: &Site) {
        let url = format!("{}/mcp", self.server.url);
        let id = uuid::Uuid::new_v5(&uuid::Uuid::NAMESPACE_URL, url.as_bytes());
        let sample = include_str!("samples/tokens-v1.json").replace("ORIGIN", &self.server.url);
        site.write(&format!("state/tokens/{id}.json"), &sample);
        let mut issued = self.issued.lock().unwrap();
        issued.refresh.insert("refresh-token".into(), "old".into());
    }
}

/// Plays the browser for a `login` command, and gives the redirect address.
fn sign_in_through(login: &mut Command, holder: &str, visit: impl Fn(&str) -> String) -> String {
    let mut login = login.spawn().unwrap();
    let mut lines = BufReader::new(login.stderr.take().unwrap())
        .lines()
        .map(Result::unwrap);
    let page = lines.find(|line| line.starts_with("http")).unwrap();
    let asked = form(page.split_once('?').unwrap().1);
    let mut back = url::Url::parse(&visit(&asked["redirect_uri"])).unwrap();
    back.query_pairs_mut()
        .append_pair("code", holder)
        .append_pair("state", &asked["state"]);
    ureq::get(back.as_str()).call().unwrap();
    let complaints: Vec<_> = lines.collect();
    assert!(login.wait().unwrap().success(), "{complaints:?}");
    asked["redirect_uri"].clone()
}

pub(crate) fn sign_in(site: &Site, entry: &str, holder: &str) -> String {
    sign_in_through(&mut site.command(&["login", entry]), holder, str::to_owned)
}

fn whoami(entry: &str) -> String {
    format!("return (await MCP.{entry}.whoami()).value")
}

#[track_caller]
fn holder(site: &Site, entry: &str) -> Value {
    serde_json::from_str(&site.output(&["run", "-e", &whoami(entry)])).unwrap()
}

fn serve(program: &Path, site: &Site, config: &Value) -> Gateway {
    let with_state = |command: &mut Command| {
        command.env("CODEMODE_STATE_DIR", site.path("state"));
    };
    Gateway::spawn(program, config, with_state).greeted("2025-06-18", &json!({}))
}

fn own_file(site: &Site, entry: &str) -> PathBuf {
    let files = std::fs::read_dir(site.path("state/tokens")).unwrap();
    let mut names = files.map(|file| file.unwrap().file_name().into_string().unwrap());
    let name = names.find(|name| name.starts_with(entry) && name.ends_with(".json"));
    site.path("state/tokens").join(name.unwrap())
}

const BOTH: &str = "const both = await Promise.all([MCP.work.whoami(), MCP.personal.whoami()]);
    return both.map(result => result.value)";

#[test]
fn two_entries_for_one_url_hold_two_logins() {
    let provider = Provider::start();
    let site = Site::configured(&provider.config(&["work", "personal"], &json!({})));
    sign_in(&site, "work", "ada");
    has!(
        site.complaint(1, &["run", "-e", &whoami("personal")]),
        "codemode login personal"
    );
    sign_in(&site, "personal", "bob");
    provider.revoke_access_tokens();
    assert_eq!(
        [holder(&site, "work"), holder(&site, "personal")],
        ["ada", "bob"]
    );
}

#[test]
fn a_login_outlasts_a_renaming_and_another_entry_does_not_replace_it() {
    let provider = Provider::start();
    let site = Site::new();
    let keep_only = |name| {
        site.write(
            "config.json",
            &provider.config(&[name], &json!({})).to_string(),
        )
    };
    keep_only("work");
    sign_in(&site, "work", "ada");
    keep_only("personal");
    provider.revoke_access_tokens();
    assert_eq!(holder(&site, "personal"), "ada");
    sign_in(&site, "personal", "bob");
    assert_eq!(holder(&site, "personal"), "bob");
    keep_only("work");
    assert_eq!(holder(&site, "work"), "ada");
}

#[test]
fn a_released_file_serves_each_entry_until_that_signs_in_by_itself() {
    let provider = Provider::start();
    let config = provider.config(&["work", "personal"], &json!({}));
    let site = Site::configured(&config);
    provider.store_sample(&site);
    let mut gateway = serve(codemode(), &site, &config);
    assert_eq!(gateway.value(BOTH), json!(["old", "old"]));
    provider.revoke_access_tokens();
    assert_eq!(gateway.value(BOTH), json!(["old", "old"]));

    sign_in(&site, "work", "ada");
    assert_eq!(gateway.value(BOTH), json!(["ada", "old"]));
    provider.revoke_access_tokens();
    assert_eq!(gateway.value(BOTH), json!(["ada", "old"]));

    std::fs::remove_file(own_file(&site, "work")).unwrap();
    has!(
        site.complaint(1, &["run", "-e", &whoami("work")]),
        "codemode login work"
    );
    assert_eq!(holder(&site, "personal"), "old");
}

#[cfg(target_os = "linux")]
#[test]
fn entries_share_refreshed_tokens_that_cannot_be_written() {
    let provider = Provider::start();
    let config = provider.config(&["work", "personal"], &json!({}));
    let site = Site::new();
    provider.store_sample(&site);
    let full_disk = site.wrapper("trap '' XFSZ; ulimit -f 0");
    let mut gateway = serve(&full_disk, &site, &config);
    assert_eq!(gateway.value(BOTH), json!(["old", "old"]));
    has!(
        std::fs::read_to_string(own_file(&site, "")).unwrap(),
        "stale-token"
    );
}

#[test]
fn the_redirect_address_follows_the_config() {
    let provider = Provider::start();
    let site = |oauth| Site::configured(&provider.config(&["far"], &oauth));
    for (oauth, host, end) in [
        (
            json!({ "redirectHost": "localhost" }),
            "localhost",
            "/callback",
        ),
        (
            json!({ "redirectUri": "http://localhost/:a/*b?c=d" }),
            "localhost",
            "/:a/*b?c=d",
        ),
        (
            json!({ "redirectUri": "https://localhost/a" }),
            "127.0.0.1",
            "/callback",
        ),
        (
            json!({ "redirectUri": "http://app.invalid/a" }),
            "127.0.0.1",
            "/callback",
        ),
        (
            json!({ "redirectUri": "${UNSET}" }),
            "127.0.0.1",
            "/callback",
        ),
        (
            json!({ "redirectUri": [], "redirectHost": 1, "grant": {} }),
            "127.0.0.1",
            "/callback",
        ),
    ] {
        let address = sign_in(&site(oauth), "far", "ada");
        assert!(address.starts_with(&format!("http://{host}:")), "{address}");
        assert!(address.ends_with(end), "{address}");
    }
    let elsewhere = site(json!({ "redirectHost": "app.invalid" }));
    has!(
        elsewhere.complaint(1, &["login", "far"]),
        "oauth.redirectHost"
    );

    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = format!("http://{}", taken.local_addr().unwrap());
    let fixed = site(json!({ "redirectUri": address }));
    has!(
        fixed.complaint(1, &["login", "far"]),
        "cannot listen on port"
    );
    drop(taken);
    assert_eq!(sign_in(&fixed, "far", "ada"), address);
}

#[test]
fn localhost_is_answered_in_both_ip_versions() {
    let provider = Provider::start();
    let site =
        Site::configured(&provider.config(&["far"], &json!({ "redirectHost": "localhost" })));
    for host in ["127.0.0.1", "[::1]"] {
        if TcpListener::bind(format!("{host}:0")).is_ok() {
            let visit = |address: &str| address.replace("localhost", host);
            sign_in_through(&mut site.command(&["login", "far"]), "ada", visit);
        }
    }
}

#[test]
fn oauth_requests_name_the_program_and_reach_loopback_without_the_proxy() {
    let provider = Provider::start();
    let proxy = Server::start(|_| json_response(502, &json!({})));
    let site = Site::configured(&provider.config(&["far"], &json!({})));
    let mut login = site.command(&["login", "far"]);
    sign_in_through(login.env("HTTP_PROXY", &proxy.url), "ada", str::to_owned);
    let requests = provider.server.requests();
    for line in [
        "GET /.well-known/oauth-authorization-server",
        "POST /register",
        "POST /token",
    ] {
        let request = requests
            .iter()
            .find(|request| request.line == line)
            .unwrap();
        let agent = concat!("codemode/", env!("CARGO_PKG_VERSION"));
        assert_eq!(request.header("user-agent"), agent);
    }
}

fn robot(secret: &str) -> Value {
    json!({ "grant": "client_credentials", "clientId": "robot", "clientSecret": secret })
}

#[test]
fn client_credentials_get_one_token_for_all_calls_and_another_when_it_is_refused() {
    let provider = Provider::start();
    let config = provider.config(&["far"], &robot("right-secret"));
    let mut gateway = Gateway::start(codemode(), &config);
    let cell = "const all = await Promise.all([1, 2, 3].map(() => MCP.far.whoami()));
        return all.map(result => result.value)";
    for expected in [1, 2] {
        assert_eq!(gateway.value(cell), json!(["robot", "robot", "robot"]));
        assert_eq!(provider.tokens_issued(), expected);
        provider.revoke_access_tokens();
    }
    let failed = gateway.exec("return (await MCP.far.whoami({ fail: true })).value");
    let failed = gateway.settle(failed).to_string();
    has!(failed, "bad ");
    lacks!(failed, "issued-access");
    assert!(!gateway.folder.path().join("tokens").exists());
}

#[test]
fn client_credentials_replace_an_expired_token_before_it_is_refused() {
    let provider = Provider::start();
    provider.issued.lock().unwrap().expires_in = Some(0);
    let config = provider.config(&["far"], &robot("right-secret"));
    let mut gateway = Gateway::start(codemode(), &config);
    gateway.value(&whoami("far"));
    let before = provider.tokens_issued();
    assert_eq!(gateway.value(&whoami("far")), "robot");
    assert!(provider.tokens_issued() > before);
}

#[test]
fn client_credentials_are_read_in_each_spelling_and_their_errors_name_the_config() {
    let provider = Provider::start();
    let site = |oauth| Site::configured(&provider.config(&["far"], &oauth));
    for key in ["grant", "grantType", "grant_type"] {
        let mut oauth =
            json!({ "clientId": "robot", "clientSecret": "right-secret", "scopes": "a b" });
        oauth[key] = "client_credentials".into();
        assert_eq!(holder(&site(oauth), "far"), "robot");
    }
    let requests = provider.server.requests();
    let asked = requests
        .iter()
        .find(|request| request.line == "POST /token");
    assert_eq!(form(&asked.unwrap().body)["scope"], "a b");

    for oauth in [
        robot("wrong-secret"),
        json!({ "grant": "client_credentials" }),
    ] {
        let site = site(oauth);
        let complaint = site.complaint(1, &["run", "-e", &whoami("far")]);
        has!(complaint, "`oauth.clientSecret`");
        lacks!(complaint, "codemode login", "wrong-secret");
        has!(site.complaint(2, &["login", "far"]), "client credentials");
    }
}

/// 0.0.0.0 reaches a mock on loopback, but does not count as a loopback address.
#[cfg(target_os = "linux")]
#[test]
fn a_server_off_loopback_cannot_have_the_client_secret_sent_there() {
    for host in ["127.0.0.1", "localhost"] {
        let inner = Provider::start();
        let endpoint = format!("{}/token", inner.server.url.replace("127.0.0.1", host));
        let outer = Server::start(move |request| {
            if request.line != "GET /.well-known/oauth-authorization-server" {
                return json_response(404, &json!({}));
            }
            let metadata = json!({
                "issuer": format!("http://{}", request.header("host")),
                "authorization_endpoint": endpoint,
                "token_endpoint": endpoint,
            });
            json_response(200, &metadata)
        });
        let url = format!("{}/mcp", outer.url.replace("127.0.0.1", "0.0.0.0"));
        let far = json!({ "url": url, "oauth": robot("right-secret") });
        let site = Site::configured(&json!({ "mcpServers": { "far": far } }));
        let ran = finish(&mut site.command(&["run", "-e", &whoami("far")]), "");
        has!(ran.stderr, "Token exchange failed");
        assert!(inner.server.requests().is_empty());
    }
}
