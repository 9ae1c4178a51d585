//! BERT's encoder. Each matrix of states has a row for each token.
//!
//! It runs on the caller's thread alone, so it has that thread's priority and counts as its time.
//! The frameworks that have this network bring threads of their own, and Candle reads
//! `/proc/cpuinfo` for each product of matrices.

use std::f32::consts::FRAC_1_SQRT_2;
use std::num::NonZeroUsize;

use ndarray::{Array1, Array2, Axis, Slice};
use serde::Deserialize;

use crate::problem::Cause;
use crate::weights::Weights;

type Matrix = Array2<f32>;

const TOKENS: Axis = Axis(0);
const FEATURES: Axis = Axis(1);

#[derive(Deserialize)]
pub(crate) struct Config {
    pub hidden_size: NonZeroUsize,
    pub max_position_embeddings: usize,
    vocab_size: usize,
    type_vocab_size: NonZeroUsize,
    intermediate_size: usize,
    num_attention_heads: NonZeroUsize,
    num_hidden_layers: usize,
    layer_norm_eps: f32,
    #[serde(rename = "hidden_act")]
    _activation: Activation,
    #[serde(rename = "position_embedding_type")]
    _positions: Option<Positions>,
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum Activation {
    Gelu,
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum Positions {
    Absolute,
}

pub(crate) struct Bert {
    words: Matrix,
    /// With the vector added that marks a token as one of the first sentence.
    positions: Matrix,
    norm: Norm,
    layers: Vec<Layer>,
}

impl Bert {
    pub(crate) fn new(config: &Config, weights: &Weights<'_>) -> Result<Self, Cause> {
        let width = config.hidden_size.get();
        if width % config.num_attention_heads != 0 {
            return Err("its heads do not share its width evenly".into());
        }
        let table = |name, rows| weights.get(&format!("embeddings.{name}.weight"), (rows, width));
        let sentences = table("token_type_embeddings", config.type_vocab_size.get())?;
        let layers = (0..config.num_hidden_layers).map(|index| Layer::new(config, weights, index));
        Ok(Self {
            words: table("word_embeddings", config.vocab_size)?,
            positions: table("position_embeddings", config.max_position_embeddings)?
                + sentences.row(0),
            norm: Norm::new(config, weights, "embeddings")?,
            layers: layers.collect::<Result<_, _>>()?,
        })
    }

    pub(crate) fn read(&self, tokens: &[u32]) -> Result<Matrix, Cause> {
        let tokens: Vec<_> = tokens.iter().map(|&token| token as usize).collect();
        let is_unknown = |&token: &usize| token >= self.words.nrows();
        if tokens.len() > self.positions.nrows() || tokens.iter().any(is_unknown) {
            return Err("its tokenizer does not fit its weights".into());
        }
        let words = self.words.select(TOKENS, &tokens);
        let positions = self
            .positions
            .slice_axis(TOKENS, Slice::from(..tokens.len()));
        let states = self.norm.apply(words + positions);
        Ok((self.layers.iter()).fold(states, |states, layer| layer.apply(states)))
    }
}

struct Layer {
    head_width: usize,
    query: Linear,
    key: Linear,
    value: Linear,
    join_heads: Linear,
    attention_norm: Norm,
    widen: Linear,
    narrow: Linear,
    output_norm: Norm,
}

impl Layer {
    fn new(config: &Config, weights: &Weights<'_>, index: usize) -> Result<Self, Cause> {
        let (width, wide) = (config.hidden_size.get(), config.intermediate_size);
        let name = |part| format!("encoder.layer.{index}.{part}");
        let linear = |part, inputs, outputs| Linear::new(weights, &name(part), inputs, outputs);
        Ok(Self {
            head_width: width / config.num_attention_heads,
            query: linear("attention.self.query", width, width)?,
            key: linear("attention.self.key", width, width)?,
            value: linear("attention.self.value", width, width)?,
            join_heads: linear("attention.output.dense", width, width)?,
            attention_norm: Norm::new(config, weights, &name("attention.output"))?,
            widen: linear("intermediate.dense", width, wide)?,
            narrow: linear("output.dense", wide, width)?,
            output_norm: Norm::new(config, weights, &name("output"))?,
        })
    }

    fn apply(&self, states: Matrix) -> Matrix {
        let states = self.attention_norm.apply(self.attend(&states) + states);
        let wide = self.widen.apply(&states).mapv_into(gelu);
        self.output_norm.apply(self.narrow.apply(&wide) + states)
    }

    fn attend(&self, states: &Matrix) -> Matrix {
        let queries = self.query.apply(states) / (self.head_width as f32).sqrt();
        let keys = self.key.apply(states);
        let mut values = self.value.apply(states);
        let heads = (queries.axis_chunks_iter(FEATURES, self.head_width))
            .zip(keys.axis_chunks_iter(FEATURES, self.head_width))
            .zip(values.axis_chunks_iter_mut(FEATURES, self.head_width));
        for ((queries, keys), mut values) in heads {
            let mixed = softmax(queries.dot(&keys.t())).dot(&values);
            values.assign(&mixed);
        }
        self.join_heads.apply(&values)
    }
}

struct Linear {
    /// A row for each input. Turning the file's matrix round once spares each product that.
    weights: Matrix,
    bias: Array1<f32>,
}

impl Linear {
    fn new(
        weights: &Weights<'_>,
        name: &str,
        inputs: usize,
        outputs: usize,
    ) -> Result<Self, Cause> {
        let by_output = weights.get(&format!("{name}.weight"), (outputs, inputs))?;
        Ok(Self {
            weights: by_output.t().as_standard_layout().into_owned(),
            bias: weights.get(&format!("{name}.bias"), outputs)?,
        })
    }

    fn apply(&self, states: &Matrix) -> Matrix {
        states.dot(&self.weights) + &self.bias
    }
}

struct Norm {
    scale: Array1<f32>,
    bias: Array1<f32>,
    epsilon: f32,
}

impl Norm {
    fn new(config: &Config, weights: &Weights<'_>, name: &str) -> Result<Self, Cause> {
        let part = |part| {
            weights.get(
                &format!("{name}.LayerNorm.{part}"),
                config.hidden_size.get(),
            )
        };
        Ok(Self {
            scale: part("weight")?,
            bias: part("bias")?,
            epsilon: config.layer_norm_eps,
        })
    }

    fn apply(&self, mut states: Matrix) -> Matrix {
        let width = states.ncols() as f32;
        for mut row in states.rows_mut() {
            row -= row.sum() / width;
            row /= (row.dot(&row) / width + self.epsilon).sqrt();
        }
        states * &self.scale + &self.bias
    }
}

fn softmax(mut scores: Matrix) -> Matrix {
    for mut row in scores.rows_mut() {
        let highest = row.fold(f32::MIN, |highest, &score| highest.max(score));
        row.mapv_inplace(|score| (score - highest).exp());
        row /= row.sum();
    }
    scores
}

fn gelu(state: f32) -> f32 {
    0.5 * state * (1.0 + libm::erff(state * FRAC_1_SQRT_2))
}
