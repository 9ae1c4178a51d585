//! The real program, with real servers and clients on pipes and on loopback.
#![cfg_attr(
    not(target_os = "linux"),
    allow(unused, reason = "some tests need Linux")
)]

mod agent;
#[cfg(target_os = "linux")]
mod bounds;
#[cfg(unix)]
mod chat;
#[cfg(target_os = "linux")]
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
mod quirks;
#[cfg(target_os = "linux")]
mod recovery;
mod remote;
mod rest;
mod results;
mod rules;
#[cfg(target_os = "linux")]
mod setup;
#[cfg(target_os = "linux")]
mod sharing;
mod site;
mod systems;
mod tasks;
mod team;
mod telemetry;
mod transports;
mod upstream;
#[cfg(any(feature = "wasm", not(target_os = "linux")))]
mod web_assembly;
