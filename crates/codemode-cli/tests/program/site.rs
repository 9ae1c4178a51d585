//! A scratch folder in which the program is run.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::LazyLock;

use codemode_fixtures::mock_server;
use codemode_fixtures::puppet::Puppet;
use codemode_fixtures::stdio::Gateway;
use serde_json::{Value, json};
use tempfile::TempDir;

/// The variable that names the home folder.
pub(crate) const HOME: &str = if cfg!(windows) { "USERPROFILE" } else { "HOME" };

pub(crate) fn codemode() -> &'static Path {
    static PROGRAM: LazyLock<PathBuf> = LazyLock::new(|| {
        let program = std::path::absolute(env!("CARGO_BIN_EXE_codemode")).unwrap();
        // Or else each of the first tests would compile the guest, and say so.
        if !cfg!(target_os = "linux") {
            Command::new(&program)
                .args(["run", "-e", ""])
                .output()
                .unwrap();
        }
        program
    });
    &PROGRAM
}

/// A gateway in front of the mock server `m`, started with these flags.
pub(crate) fn gateway(flags: &[&str]) -> Gateway {
    Gateway::start(
        codemode(),
        &json!({ "mcpServers": { "m": mock_server(flags) } }),
    )
}

/// A config in which the puppet is the server `p`, with these keys in its entry.
pub(crate) fn with_puppet(puppet: &Puppet, keys: Value) -> Value {
    json!({ "mcpServers": { "p": puppet.entry(keys) } })
}

/// A gateway in front of a new puppet, `p`.
pub(crate) fn puppet_gateway() -> (Puppet, Gateway) {
    let puppet = Puppet::stdio();
    let gateway = Gateway::start(codemode(), &with_puppet(&puppet, json!({})));
    (puppet, gateway)
}

/// Starts a cell, and gives the id of its request.
pub(crate) fn begin(gateway: &mut Gateway, code: &str) -> u64 {
    gateway.call("exec", json!({ "code": code }))
}

/// The last result of a cell that was started.
pub(crate) fn outcome(gateway: &mut Gateway, id: u64) -> Value {
    let first = gateway.result(id);
    gateway.settle(first)
}

pub(crate) fn stats(gateway: &mut Gateway) -> Value {
    gateway.value("return (await MCP.m.stats()).value")
}

pub(crate) struct Site(pub TempDir);

pub(crate) struct Ran {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Site {
    pub(crate) fn new() -> Self {
        // The usual folder is behind a link on macOS, and may have a short name on Windows.
        let folder = dunce::canonicalize(std::env::temp_dir()).unwrap();
        Self(TempDir::new_in(folder).unwrap())
    }

    /// With this as `config.json`, which every command is then given.
    pub(crate) fn configured(config: &Value) -> Self {
        let site = Self::new();
        site.write("config.json", &config.to_string());
        site
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub(crate) fn write(&self, name: &str, text: &str) {
        std::fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        std::fs::write(self.path(name), text).unwrap();
    }

    pub(crate) fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.path(name)).unwrap()
    }

    /// A script that runs some shell commands and then becomes the program.
    #[cfg(target_os = "linux")]
    pub(crate) fn wrapper(&self, commands: &str) -> PathBuf {
        // Written by another process, since a file that any of ours has open for writing cannot be
        // run.
        let script = format!(
            "#!/bin/sh\n{commands}\nexec $WRAPPER '{}' \"$@\"\n",
            codemode().display()
        );
        let write = "printf %s \"$0\" > wrapper && chmod +x wrapper";
        assert!(
            Command::new("sh")
                .args(["-c", write, &script])
                .current_dir(&self.0)
                .status()
                .unwrap()
                .success()
        );
        self.path("wrapper")
    }

    pub(crate) fn command(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new(codemode());
        command.args(arguments).current_dir(&self.0).env_clear();
        for name in [
            "CODEMODE_CACHE_DIR",
            "PATH",
            "PATHEXT",
            "SYSTEMROOT",
            "TEMP",
        ] {
            command.envs(std::env::var_os(name).map(|value| (name, value)));
        }
        command
            .env("CODEMODE_STATE_DIR", self.path("state"))
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        if self.path("config.json").exists() {
            command.args(["--config", "config.json"]);
        }
        command
    }

    pub(crate) fn run(&self, arguments: &[&str]) -> Ran {
        finish(&mut self.command(arguments), "")
    }

    /// The standard output of a command that must succeed.
    #[track_caller]
    pub(crate) fn output(&self, arguments: &[&str]) -> String {
        let ran = self.run(arguments);
        assert_eq!(ran.code, 0, "{}{}", ran.stdout, ran.stderr);
        ran.stdout
    }

    /// The standard error of a command that must exit with this code.
    #[track_caller]
    pub(crate) fn complaint(&self, code: i32, arguments: &[&str]) -> String {
        let ran = self.run(arguments);
        assert_eq!(ran.code, code, "{}{}", ran.stdout, ran.stderr);
        ran.stderr
    }
}

pub(crate) fn finish(command: &mut Command, input: &str) -> Ran {
    let mut child = command.spawn().unwrap();
    let _ = child.stdin.take().unwrap().write_all(input.as_bytes());
    let output = child.wait_with_output().unwrap();
    let [stdout, stderr] =
        [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    Ran {
        code: output.status.code().unwrap(),
        stdout,
        stderr,
    }
}
