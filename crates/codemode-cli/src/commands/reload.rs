//! `SIGHUP` under `serve --http`.

use std::convert::Infallible;

use anyhow::bail;
use codemode::Config;
use codemode_mcp::Gateway;

use crate::host::Host;
use crate::signals::{Listener, Signal};
use crate::terminal::{self, plain};

/// Settings that are read only at the start.
const FIXED: [&str; 9] = [
    "/gateway/allowedHosts",
    "/gateway/allowedOrigins",
    "/gateway/idleSeconds",
    "/gateway/store",
    "/models",
    "/plugins",
    "/workspace",
    "/tools/shell",
    "/agents/defaults",
];

/// A config, with its tokens as they were then. One that is in a file may have changed since.
struct Loaded {
    config: Config,
    tokens: Vec<String>,
}

impl Loaded {
    fn of(config: Config) -> anyhow::Result<Self> {
        let tokens = config.gateway()?.tokens;
        Ok(Self { config, tokens })
    }
}

/// It listens from now on, and reloads while the future is awaited.
pub(super) fn on_hangup(
    host: &Host,
    gateway: Gateway,
) -> anyhow::Result<impl Future<Output = Infallible>> {
    // On Windows that is the closing of the console.
    let mut hangups = Listener::new(if cfg!(unix) { &[Signal::Hangup] } else { &[] })?;
    let mut current = Loaded::of(host.codemode.config().clone())?;
    Ok(async move {
        let mut has_news = false;
        loop {
            tokio::select! {
                _ = hangups.next() => {}
                // A signal does not wait for a slow server.
                () = host.wait_and_warn_of_sources(agents_of(&current.config)), if has_news => {
                    has_news = false;
                    continue;
                }
            }
            match reload(host, &gateway, &current).await {
                Ok(next) => (current, has_news) = (next, true),
                Err(error) => terminal::error(&format!(
                    "the config was not reloaded, and nothing has changed: {error:#}"
                )),
            }
        }
    })
}

/// Those whose policy a token may bring with it.
pub(super) fn agents_of(config: &Config) -> Vec<Option<&str>> {
    [None]
        .into_iter()
        .chain(config.agent_ids().map(Some))
        .collect()
}

async fn reload(host: &Host, gateway: &Gateway, current: &Loaded) -> anyhow::Result<Loaded> {
    let first = host.codemode.config();
    let next = Loaded::of(first.reloaded()?.with_code_mode_by_default())?;
    check_servers(&current.config, &next.config)?;
    gateway.reload(&next.config).await?;
    host.sources.lock().await.update(&next.config).await;

    let mut report = format!(
        "reloaded the config: {}",
        changes(current, &next).join(", ")
    );
    let waiting = needing_a_restart(first, &next.config);
    if !waiting.is_empty() {
        report += &format!(". Only a restart changes {}", waiting.join(", "));
    }
    terminal::stderr_line(plain(report));
    for warning in next.config.warnings() {
        tracing::warn!("{warning}");
    }
    Ok(next)
}

/// A server that runs is not given up for an entry that cannot start.
fn check_servers(old: &Config, new: &Config) -> anyhow::Result<()> {
    for server in new.servers() {
        let former = old.servers().iter().find(|it| it.name == server.name);
        if let Err(why) = &server.endpoint
            && former.is_some_and(|it| it.endpoint.is_ok())
        {
            bail!("server {}: {why}", server.name);
        }
    }
    Ok(())
}

fn changes(old: &Loaded, new: &Loaded) -> Vec<String> {
    let revoked = old.tokens.iter().filter(|it| !new.tokens.contains(it));
    let mut changes = vec![
        format!("{} tokens", new.tokens.len()),
        format!("{} revoked", revoked.count()),
    ];
    let (old, new) = (&old.config, &new.config);
    let is_in = |config: &Config, name: &str| config.servers().iter().any(|it| it.name == name);
    for server in new
        .servers()
        .iter()
        .filter(|it| !old.servers().contains(it))
    {
        let verb = if is_in(old, &server.name) {
            "restarted"
        } else {
            "started"
        };
        changes.push(format!("{verb} {}", server.name));
    }
    for server in old.servers().iter().filter(|it| !is_in(new, &it.name)) {
        changes.push(format!("stopped {}", server.name));
    }
    changes
}

fn needing_a_restart(first: &Config, new: &Config) -> Vec<String> {
    let differs =
        |pointer: &&str| first.document().pointer(pointer) != new.document().pointer(pointer);
    let keys = FIXED.into_iter().filter(differs);
    let mut keys: Vec<_> = keys.map(|pointer| pointer[1..].replace('/', ".")).collect();
    if first.scripts() != new.scripts() {
        keys.push("scripts".into());
    }
    let has_other_limits = |agent| {
        let (first, new) = (first.tools(agent), new.tools(agent));
        first.code_mode != new.code_mode || first.swarm != new.swarm
    };
    if agents_of(new).into_iter().any(has_other_limits) {
        keys.push("the limits of code mode and Swarm".into());
    }
    keys
}
