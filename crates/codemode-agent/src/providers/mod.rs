//! The three built-in APIs. Each is one POST, answered by a stream of JSON events.

mod chat;
mod client;
mod errors;
mod http;
mod messages;
#[cfg(test)]
mod noise;
mod quirks;
mod reasoning;
mod responses;
mod stream;
mod wire;

pub(crate) use chat::Chat;
pub(crate) use http::Http;
pub(crate) use messages::Messages;
pub(crate) use responses::Responses;
