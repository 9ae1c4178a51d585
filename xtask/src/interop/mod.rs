//! The gateway against programs that this project did not write. Each is started on loopback.

mod balancer;
mod claude;
mod clients;
mod codex;
mod compose;
mod conformance;
mod intl;
mod isolation;
mod libraries;
mod meaning;
mod model;
mod nginx;
mod packages;
mod postgres;
mod prometheus;
mod replicas;
mod rest;
mod servers;
mod spans;
mod unattended;

use std::net::{TcpListener, TcpStream};
use std::path::Path;
use std::process::{Child, Command, Stdio};

use anyhow::{Context, Result, ensure};

use crate::shell::{Profile, program};

type Part = fn(&Path) -> Result<()>;

/// PostgreSQL and Gitea refuse to run as root.
const NOBODY: u32 = 65_534;

/// The first four are the quick ones.
const PARTS: [(&str, Part); 17] = [
    ("servers", servers::check),
    ("clients", clients::check),
    ("intl", intl::check),
    ("libraries", libraries::check),
    ("packages", |_| packages::check()),
    ("rest", rest::check),
    ("rest-speed", |_| {
        rest::measure_github(&program(Profile::Release)?)
    }),
    ("meaning", |_| meaning::check()),
    ("compose", compose::check),
    ("conformance", conformance::check),
    ("balancer", balancer::check),
    ("replicas", replicas::check),
    ("prometheus", prometheus::check),
    ("spans", spans::check),
    ("model", model::check),
    ("claude", claude::check),
    ("codex", codex::check),
];

pub(crate) fn run(wanted: Option<&str>) -> Result<()> {
    let parts = match wanted {
        Some("quick") => PARTS[..4].to_vec(),
        _ => PARTS
            .into_iter()
            .filter(|(name, _)| wanted.is_none_or(|wanted| wanted == *name))
            .collect(),
    };
    ensure!(
        !parts.is_empty(),
        "the parts are {:?}",
        PARTS.map(|(name, _)| name)
    );
    let program = program(Profile::Test)?;
    for (name, part) in parts {
        part(&program).with_context(|| format!("the part {name} failed"))?;
        println!("ok   {name}");
    }
    Ok(())
}

fn is_root() -> bool {
    rustix::process::geteuid().is_root()
}

fn free_port() -> Result<u16> {
    Ok(TcpListener::bind("127.0.0.1:0")?.local_addr()?.port())
}

/// A server that is stopped when this is dropped.
struct Listening(Child);

impl Listening {
    fn start(command: &mut Command, port: u16) -> Result<Self> {
        let server = Self(
            command
                .stdin(Stdio::null())
                .stdout(Stdio::null())
                .stderr(Stdio::null())
                .spawn()?,
        );
        codemode_fixtures::eventually("the server listens", || {
            TcpStream::connect(("127.0.0.1", port)).is_ok()
        });
        Ok(server)
    }
}

impl Drop for Listening {
    fn drop(&mut self) {
        codemode_fixtures::processes::signal(self.0.id(), rustix::process::Signal::TERM);
        let _ = self.0.wait();
    }
}
