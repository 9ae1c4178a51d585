//! From a text to its vector: the tokenizer, the network and the pooling.

use std::path::Path;

use ndarray::Axis;
use serde::Deserialize;
use serde_json::{Map, Value};
use sha2::{Digest, Sha256};
use tokenizers::{Tokenizer, TruncationParams};

use crate::bert::{Bert, Config};
use crate::files::{CONFIG, POOLING, TOKENIZER, WEIGHTS};
use crate::problem::{Cause, Problem};
use crate::weights::Weights;

/// The rest of a text is not read. Time grows with the count, and few models were trained on more.
const MAX_TOKENS: usize = 128;
/// The tokenizer needs room for marks of its own.
const MIN_TOKENS: usize = 8;

/// What the small files say of a model.
pub(crate) struct Design {
    config: Config,
    pooling: Pooling,
}

/// How the vectors of a text's tokens become one.
#[derive(Clone, Copy)]
enum Pooling {
    Mean,
    FirstToken,
}

impl Design {
    pub(crate) fn read(folder: &Path) -> Result<Self, Problem> {
        let config: Value = CONFIG.read_json(folder)?;
        if config["model_type"] != "bert" {
            let kind = config["model_type"].as_str().unwrap_or("unknown");
            return Err(Problem::Unsupported(format!("of the type {kind:.40}")));
        }
        let config = Config::deserialize(config)
            .map_err(|error| Problem::Unsupported(format!("an unusual BERT ({error})")))?;
        Ok(Self {
            config,
            pooling: Pooling::read(folder)?,
        })
    }
}

impl Pooling {
    fn read(folder: &Path) -> Result<Self, Problem> {
        if !POOLING.is_in(folder) {
            return Ok(Self::Mean);
        }
        let switches: Map<String, Value> = POOLING.read_json(folder)?;
        let modes = switches.iter().filter_map(|(key, value)| match value {
            Value::Bool(true) => key.strip_prefix("pooling_mode_"),
            Value::String(mode) if key == "pooling_mode" => Some(mode),
            _ => None,
        });
        match modes.collect::<Vec<_>>()[..] {
            ["mean" | "mean_tokens"] => Ok(Self::Mean),
            ["cls" | "cls_token"] => Ok(Self::FirstToken),
            _ => Err(Problem::Unsupported(
                "pooled by neither the mean nor the first token".into(),
            )),
        }
    }
}

pub(crate) struct Encoder {
    tokenizer: Tokenizer,
    network: Bert,
    pooling: Pooling,
    pub dimensions: usize,
    /// It differs if any vector could.
    pub fingerprint: String,
}

impl Encoder {
    pub(crate) fn load(folder: &Path) -> Result<Self, Problem> {
        let Design { config, pooling } = Design::read(folder)?;
        let vocabulary = TOKENIZER.read(folder)?;
        let tokenizer = read_tokenizer(&vocabulary, config.max_position_embeddings)
            .map_err(|error| TOKENIZER.unreadable(folder, error))?;
        let weights = WEIGHTS.read(folder)?;
        let network = Weights::read(&weights)
            .and_then(|weights| Bert::new(&config, &weights))
            .map_err(|error| WEIGHTS.unreadable(folder, error))?;
        let fingerprint = Sha256::new()
            .chain_update([pooling as u8])
            .chain_update(CONFIG.read(folder)?)
            .chain_update(vocabulary)
            .chain_update(weights);
        Ok(Self {
            tokenizer,
            network,
            pooling,
            dimensions: config.hidden_size.get(),
            fingerprint: format!("{:.32x}", fingerprint.finalize()),
        })
    }

    pub(crate) fn embed(&self, text: &str) -> Result<Vec<f32>, Cause> {
        let tokens = self.tokenizer.encode_fast(text, true)?;
        let states = self.network.read(tokens.get_ids())?;
        let vector = match self.pooling {
            Pooling::Mean => states.mean_axis(Axis(0)),
            Pooling::FirstToken => states.outer_iter().next().map(|first| first.to_owned()),
        };
        Ok(vector.ok_or("it has no tokens")?.to_vec())
    }
}

fn read_tokenizer(json: &[u8], max_positions: usize) -> Result<Tokenizer, Cause> {
    let mut tokenizer = Tokenizer::from_bytes(json)?;
    tokenizer.with_padding(None);
    tokenizer.with_truncation(Some(TruncationParams {
        max_length: max_positions.clamp(MIN_TOKENS, MAX_TOKENS),
        ..TruncationParams::default()
    }))?;
    Ok(tokenizer)
}
