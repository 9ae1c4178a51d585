//! The servers behind the gateway. Each is a [`ToolSource`](codemode::ToolSource).
//!
//! A `Supervisor` keeps a `Session` open to its server, and reports the listed tools through a
//! `Publisher`. Each of those is a `ServerTool`, whose calls get the current connection from a
//! `Dialer`. Whatever the transport, all that a server says passes `decode`.

mod call;
mod callers;
mod connection;
mod decode;
mod dialer;
mod direct;
mod handler;
mod http;
mod listing;
mod mend;
mod old_sse;
mod pace;
mod process;
mod publisher;
mod results;
mod servers;
mod session;
mod stdio;
mod streamable;
mod subscriber;
mod supervisor;
mod tasks;
mod tool;

pub use servers::{ServerStatus, Servers};
