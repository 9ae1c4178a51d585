//! Search by meaning, for a person who waits until it is ready.

use std::sync::Arc;

use codemode::catalog::EmbeddingError;
use codemode::{CodeMode, Executor, SentenceModel};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

/// Fetches the model and embeds the tools. A terminal is shown how far that is.
pub(crate) async fn prepare(
    codemode: &CodeMode,
    model: Arc<SentenceModel>,
) -> Result<(), EmbeddingError> {
    let fetched = bar("fetching the search model {wide_bar} {bytes}/{total_bytes}");
    Executor::unblock(move || model.load(fetched)).await?;
    let embedded = bar("embedding the tools {wide_bar} {pos}/{len}, {eta} left");
    codemode
        .embed_tools(move |done, total| embedded(done as u64, total as u64))
        .await
}

/// It appears at the first call, and goes when it is dropped.
fn bar(template: &str) -> impl Fn(u64, u64) + Send + use<> {
    let style = ProgressStyle::with_template(template).expect("our templates are valid");
    let bar = ProgressBar::no_length()
        .with_style(style)
        .with_finish(ProgressFinish::AndClear);
    move |done, total| {
        bar.update(|state| {
            state.set_len(total);
            state.set_pos(done);
        });
    }
}
