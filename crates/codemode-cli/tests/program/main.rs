//! The real program, with real servers and clients on pipes and on loopback.

mod agent;
#[cfg(target_os = "linux")]
mod bounds;
mod codex;
mod commands;
mod connections;
mod dialects;
mod documents;
mod downstream;
mod durable;
mod guards;
mod http;
mod instructions;
#[cfg(feature = "intl")]
mod intl;
mod listings;
mod logins;
mod ordering;
#[cfg(target_os = "linux")]
mod providers;
mod questions;
mod recovery;
mod remote;
mod results;
#[cfg(target_os = "linux")]
mod setup;
#[cfg(target_os = "linux")]
mod sharing;
mod site;
mod tasks;
mod upstream;
