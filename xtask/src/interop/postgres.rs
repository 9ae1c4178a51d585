//! A PostgreSQL of our own, on loopback.

use std::os::unix::fs::chown;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::Command;

use anyhow::Result;
use tempfile::TempDir;

use super::{NOBODY, free_port, is_root};
use crate::shell::output;
use crate::tools;

/// It is stopped when this is dropped.
pub(super) struct Postgres {
    programs: PathBuf,
    folder: TempDir,
    port: u16,
}

impl Postgres {
    pub(super) fn start() -> Result<Self> {
        let server = Self {
            programs: tools::conda(&["postgresql=18.6"])?,
            folder: tempfile::tempdir()?,
            port: free_port()?,
        };
        if is_root() {
            chown(&server.folder, Some(NOBODY), Some(NOBODY))?;
        }
        output(
            server
                .command("initdb")
                .args(["--auth=trust", "--username=codemode"]),
        )?;
        server.control("start")?;
        Ok(server)
    }

    pub(super) fn url(&self) -> String {
        format!("postgres://codemode@127.0.0.1:{}/postgres", self.port)
    }

    /// As after a crash: it has to recover from its log.
    pub(super) fn restart(&self) -> Result<()> {
        self.control("restart")
    }

    fn control(&self, action: &str) -> Result<()> {
        let settings = format!("--options=-h 127.0.0.1 -p {} -k ''", self.port);
        let arguments = [action, "--mode=immediate", "--log=log", &settings];
        output(self.command("pg_ctl").args(arguments)).map(drop)
    }

    fn command(&self, program: &str) -> Command {
        let mut command = Command::new(self.programs.join(program));
        command
            .current_dir(&self.folder)
            .env("PGDATA", self.folder.path().join("data"));
        if is_root() {
            command.uid(NOBODY).gid(NOBODY);
        }
        command
    }
}

impl Drop for Postgres {
    fn drop(&mut self) {
        let _ = self.control("stop");
    }
}
