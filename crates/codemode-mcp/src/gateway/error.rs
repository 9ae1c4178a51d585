//! Why a gateway cannot serve, or cannot take a new config.

use codemode::ConfigError;

/// Why a gateway cannot serve, or cannot take a new config.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ServeError {
    /// The block `gateway` is wrong.
    #[error(transparent)]
    Config(#[from] ConfigError),
    /// Anyone on the network could call the tools.
    #[error(
        "serving off loopback needs bearer tokens; set `gateway: {{ tokens: [\"${{TOKEN}}\"] }}` \
         in the config"
    )]
    TokensRequired,
    /// The listener failed.
    #[error(transparent)]
    Io(#[from] std::io::Error),
    /// A new config would let everybody in.
    #[error("it has no token left; keep one in gateway.tokens, or start the gateway again")]
    LastToken,
    /// A new config's policy cannot be read.
    #[error(transparent)]
    Policy(#[from] codemode::Error),
}
