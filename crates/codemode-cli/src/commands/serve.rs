//! `codemode serve`.

use std::collections::HashMap;

use anyhow::Context;
use codemode::Cancellation;
use codemode_mcp::Gateway;

use super::reload;
use crate::exit::Exit;
use crate::host::{Front, Host};
use crate::terminal;

pub(super) async fn serve(host: &Host, front: Front, http: Option<String>) -> Result<(), Exit> {
    // Each cell takes two descriptors and each connection one, and the usual soft limit is only
    // 1024, or 256 on macOS.
    let _ = rlimit::increase_nofile_limit(1 << 16);
    let options = host.run_options(None, None)?;
    let mut by_agent = HashMap::new();
    if front == Front::HttpClients {
        for agent in host.codemode.config().agent_ids() {
            by_agent.insert(agent.to_owned(), host.run_options(Some(agent), None)?);
        }
    }
    let gateway = Gateway::new(host.codemode.clone())
        .waiting_for(&host.sources.lock().await.servers)
        .run_options_by_agent(move |agent| match agent {
            // One that a reload has brought gets no Swarm.
            Some(agent) => by_agent.get(agent).cloned().unwrap_or_default(),
            None => options.clone(),
        });
    let greeted = Cancellation::default();
    let serving = async {
        match http {
            Some(address) => serve_http(host, gateway, address).await,
            None if front == Front::Library => {
                let greeted = greeted.clone();
                gateway.serve_library(move || greeted.cancel()).await;
                Ok(())
            }
            None => {
                gateway.serve_stdio().await;
                Ok(())
            }
        }
    };
    let warn = async {
        // The policy may name a library's functions.
        if front == Front::Library {
            greeted.cancelled().await;
        }
        let agents = match front {
            Front::HttpClients => reload::agents_of(host.codemode.config()),
            _ => vec![None],
        };
        host.warn_of_config();
        host.wait_and_warn_of_sources(agents).await;
        if let Err(error) = host.codemode.embed_tools(|_, _| {}).await {
            tracing::warn!("search goes by words: {error}");
        }
        std::future::pending().await
    };
    tokio::select! {
        biased;
        never = warn => never,
        served = serving => served,
    }
}

async fn serve_http(host: &Host, gateway: Gateway, mut address: String) -> Result<(), Exit> {
    let reloads = reload::on_hangup(host, gateway.clone())?;
    let is_only_a_port = address.parse::<u16>().is_ok();
    if is_only_a_port {
        address = format!("127.0.0.1:{address}");
    }
    let listener = tokio::net::TcpListener::bind(&address).await;
    let listener = listener.with_context(|| {
        format!("cannot listen on {address}; give a free address such as 127.0.0.1:8080")
    })?;
    let url = format!("http://{}/mcp", listener.local_addr()?);
    // The gateway checks its settings before it first waits, so this is said only if it does serve.
    let announce = async {
        terminal::stderr_line(terminal::plain(format_args!("serving {url}")));
        reloads.await
    };
    tokio::select! {
        biased;
        served = gateway.serve_http(listener) => Ok(served?),
        never = announce => match never {},
    }
}
