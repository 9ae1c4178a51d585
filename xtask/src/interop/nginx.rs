//! nginx in front of gateways, with the config in `deploy`.

use std::process::Command;

use anyhow::{Context, Result};
use tempfile::TempDir;

use super::{Listening, free_port};
use crate::tools;

pub(super) struct Nginx {
    pub url: String,
    _process: Listening,
    _folder: TempDir,
}

impl Nginx {
    /// `upstream` turns the block of that name into the one to use.
    pub(super) fn start(upstream: impl FnOnce(&str) -> String) -> Result<Self> {
        let shipped = std::fs::read_to_string("deploy/nginx.conf")?;
        let (gateways, server) = shipped.split_once("\n\n").context("no upstream block")?;
        let port = free_port()?;
        let site = upstream(gateways) + &server.replace(" 8080;", &format!(" 127.0.0.1:{port};"));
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
