//! What both sides say about themselves.

use rmcp::model::{ClientCapabilities, ClientConfig, Implementation, ProtocolVersion};

pub(crate) fn implementation() -> Implementation {
    Implementation::new("codemode", env!("CARGO_PKG_VERSION"))
}

pub(crate) const USER_AGENT: &str = concat!("codemode/", env!("CARGO_PKG_VERSION"));

pub(crate) fn client_config() -> ClientConfig {
    let mut config = ClientConfig::new(ClientCapabilities::default(), implementation());
    config.protocol_version = ProtocolVersion::LATEST_WITH_INITIALIZE;
    config
}
