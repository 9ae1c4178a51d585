//! `SIGHUP` under `serve --http`.

use std::convert::Infallible;
use std::io;

use codemode::Config;
use codemode_mcp::Gateway;

use crate::host::Host;
use crate::signals::{Listener, Signal};
use crate::terminal::{self, plain};

/// Settings that are read only at the start.
const FIXED: [&str; 10] = [
    "/gateway/allowedHosts",
    "/gateway/allowedOrigins",
    "/gateway/idleSeconds",
    "/gateway/store",
    "/models",
    "/plugins",
    "/scripts",
    "/workspace",
    "/tools/shell",
    "/agents/defaults",
];

/// It listens from now on, and reloads while the future is awaited.
pub(super) fn on_hangup(
    host: &Host,
    gateway: Gateway,
) -> io::Result<impl Future<Output = Infallible>> {
    // On Windows that is the closing of the console.
    let mut hangups = Listener::new(if cfg!(unix) { &[Signal::Hangup] } else { &[] })?;
    Ok(async move {
        let mut current = host.codemode.config().clone();
        let mut has_news = false;
        loop {
            tokio::select! {
                _ = hangups.next() => {}
                // A signal does not wait for a slow server.
                () = host.wait_and_warn_of_sources(None), if has_news => {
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

async fn reload(host: &Host, gateway: &Gateway, current: &Config) -> anyhow::Result<Config> {
    let next = current.reloaded()?;
    gateway.reload(&next).await?;
    host.sources.lock().await.update(&next).await;

    let mut report = format!(
        "reloaded the config: {}",
        changes(current, &next)?.join(", ")
    );
    let waiting = needing_a_restart(host.codemode.config(), &next);
    if !waiting.is_empty() {
        report += &format!(". Only a restart changes {}", waiting.join(", "));
    }
    terminal::stderr_line(plain(report));
    for warning in next.warnings() {
        tracing::warn!("{warning}");
    }
    Ok(next)
}

fn changes(old: &Config, new: &Config) -> anyhow::Result<Vec<String>> {
    let (old_tokens, tokens) = (old.gateway()?.tokens, new.gateway()?.tokens);
    let revoked = old_tokens
        .iter()
        .filter(|token| !tokens.contains(token))
        .count();
    let mut changes = vec![
        format!("{} tokens", tokens.len()),
        format!("{revoked} revoked"),
    ];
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
    Ok(changes)
}

fn needing_a_restart(first: &Config, new: &Config) -> Vec<String> {
    let differs =
        |pointer: &&str| first.document().pointer(pointer) != new.document().pointer(pointer);
    let keys = FIXED.into_iter().filter(differs);
    let mut keys: Vec<_> = keys.map(|pointer| pointer[1..].replace('/', ".")).collect();
    let has_other_limits = |agent| {
        let (first, new) = (first.tools(agent), new.tools(agent));
        first.code_mode != new.code_mode || first.swarm != new.swarm
    };
    if new
        .agent_ids()
        .map(Some)
        .chain([None])
        .any(has_other_limits)
    {
        keys.push("the limits of code mode and Swarm".into());
    }
    keys
}
