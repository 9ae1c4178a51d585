//! Tells when the tools that clients see have changed.

use std::sync::Arc;

use codemode::{Executor, RunOptions};
use tokio::sync::watch;

use super::backend::Backend;

/// All clients of one agent see the same tools, so one run does the looking for all of them. It
/// ends with the last receiver.
pub(super) fn watch(backend: &Backend, agent: Option<&str>) -> watch::Receiver<()> {
    let options = backend.options_for(agent).session("watch", "mcp:watch");
    let (sender, receiver) = watch::channel(());
    let backend = backend.clone();
    tokio::spawn(async move {
        tokio::select! {
            () = report(backend, options, &sender) => {}
            () = sender.closed() => {}
        }
    });
    receiver
}

async fn report(backend: Backend, options: RunOptions, sender: &watch::Sender<()>) {
    backend.started.clone().await;
    let Ok(run) = backend.codemode.run(options) else {
        return;
    };
    let run = Arc::new(run);
    let mut shown = None;
    loop {
        let changed = backend.codemode.changed();
        let run = run.clone();
        let look = move || {
            let tools = run.tools();
            let has_changed = shown.is_some_and(|shown| shown != tools);
            (has_changed, tools)
        };
        let (has_changed, tools) = Executor::unblock(look).await;
        if has_changed {
            sender.send_replace(());
        }
        shown = Some(tools);
        changed.await;
    }
}
