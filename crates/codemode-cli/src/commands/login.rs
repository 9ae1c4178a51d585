//! `codemode login`.

use std::process::{Command, Stdio};

use codemode::{Config, ToolSource};
use codemode_mcp::{Login, LoginError};
use codemode_openapi::RestApi;

use crate::exit::Exit;
use crate::terminal::{self, plain};

pub(super) async fn login(config: &Config, server: &str, scopes: &[String]) -> Result<(), Exit> {
    match sign_in(config, server, scopes).await {
        Ok(()) => terminal::line(plain(format_args!("Signed in to {server}."))),
        Err(error @ LoginError::NoSuchServer(_)) => Err(error.into()),
        Err(error) => {
            terminal::error(&error.to_string());
            Err(Exit::Failed)
        }
    }
}

async fn sign_in(config: &Config, server: &str, scopes: &[String]) -> Result<(), LoginError> {
    let login = match RestApi::all(config).find(|api| api.name() == server) {
        Some(api) => api.login(scopes).await?,
        None => Login::begin(config, server, scopes).await?,
    };
    let url = login.url();
    terminal::stderr_line(plain(format_args!("Open this page to sign in:\n{url}")));
    open_in_browser(url);
    login.finish().await
}

/// The command in `BROWSER`, or else the system's own if a person is there to see it.
fn browser_command() -> Option<String> {
    if let Ok(browser) = std::env::var("BROWSER") {
        return Some(browser);
    }
    if !terminal::is_interactive() {
        return None;
    }
    let opener = if cfg!(target_os = "macos") {
        "open"
    } else if cfg!(windows) {
        // `start` would take the address through a shell.
        "rundll32 url.dll,FileProtocolHandler"
    } else {
        "xdg-open"
    };
    Some(opener.into())
}

/// The address has been printed, so it does no harm if no browser opens.
fn open_in_browser(url: &str) {
    let Some(browser) = browser_command() else {
        return;
    };
    let mut words = browser.split_whitespace();
    let mut command = Command::new(words.next().unwrap_or_default());
    command
        .args(words)
        .arg(url)
        .stdin(Stdio::null())
        .stdout(Stdio::null())
        .stderr(Stdio::null());
    let _ = std::thread::Builder::new().spawn(move || command.status());
}
