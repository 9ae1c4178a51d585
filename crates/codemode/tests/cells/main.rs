//! Code mode through its public API, with real workers.

mod calls;
mod catalog;
mod embedding;
mod lab;
mod libraries;
mod limits;
#[cfg(target_os = "linux")]
mod lying;
mod namespaces;
mod owners;
mod scripts;
mod shapes;
mod source;
mod sources;
mod surface;
mod suspension;
mod timers;
mod values;
