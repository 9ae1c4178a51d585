//! nginx in front of gateways, with the config that the docs give.

use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result};
use tempfile::TempDir;

use super::{Listening, free_port};
use crate::docs::Page;
use crate::tools;

pub(super) struct Nginx {
    pub url: String,
    _process: Listening,
    _folder: TempDir,
}

impl Nginx {
    /// `upstream` turns the documented block of that name into the one to use.
    pub(super) fn start(upstream: impl FnOnce(&str) -> String) -> Result<Self> {
        let page = Page::read(Path::new("docs/deploying.md"))?;
        let documented = page
            .block("nginx")
            .and_then(|block| block.split_once("\n\n"));
        let (gateways, server) = documented.context("the docs have no nginx block")?;
        let port = free_port()?;
        let site = upstream(gateways) + &server.replace(":8080;", &format!(":{port};"));
        let scratch: String = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"]
            .map(|kind| format!("{kind}_temp_path .;"))
            .concat();
        let whole = format!(
            "daemon off; master_process off; pid pid; events {{ worker_connections 900; }} http {{ \
             access_log off; {scratch} {site} }}"
        );
        let folder = tempfile::tempdir()?;
        std::fs::write(folder.path().join("nginx.conf"), whole)?;
        let mut command = Command::new(tools::nginx()?);
        command.args(["-e", "stderr", "-c", "nginx.conf", "-p"]);
        Ok(Self {
            url: format!("http://127.0.0.1:{port}/mcp"),
            _process: Listening::start(command.arg(folder.path()), port)?,
            _folder: folder,
        })
    }
}
