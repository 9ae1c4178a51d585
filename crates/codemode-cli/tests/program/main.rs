//! The real program, with real servers and clients on pipes and on loopback.

mod agent;
mod codex;
mod commands;
mod downstream;
mod http;
#[cfg(target_os = "linux")]
mod providers;
mod recovery;
mod remote;
mod site;
mod upstream;
