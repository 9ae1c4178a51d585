//! Code mode through its public API, with real workers.

mod approvals;
mod built_ins;
mod calls;
mod catalog;
mod cuts;
mod durable;
mod embedding;
mod lab;
mod libraries;
mod limits;
#[cfg(target_os = "linux")]
mod lying;
mod meaning;
mod namespaces;
mod noise;
mod owners;
mod resume;
mod rules;
mod scripts;
mod shapes;
mod source;
mod sources;
mod stores;
mod surface;
mod suspension;
mod timers;
mod values;
