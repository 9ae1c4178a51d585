//! JSON that is kept between one run's cells.

use std::sync::Arc;

use codemode_advice::{clip_bytes, names as advice};
use codemode_namespaces::Json;
use codemode_vm::Rejection;

use crate::id::{fresh_id, ids_in};
use crate::result::Saved;
use crate::shape;
use crate::shelf::{Missing, Shelf};

const PREVIEW_BYTES: usize = 300;
const PREFIX: &str = "res";

#[derive(Clone)]
pub(crate) struct Results(pub Arc<Shelf<Json>>);

impl Results {
    pub(crate) fn save(&self, value: Json) -> Saved {
        let text = value.as_str();
        let saved = Saved {
            id: fresh_id(PREFIX),
            bytes: text.len(),
            shape: shape::of(text),
            preview: clip_bytes(text, PREVIEW_BYTES),
        };
        self.save_as(&saved.id, value);
        saved
    }

    pub(crate) fn save_as(&self, id: &str, value: Json) {
        let bytes = value.as_str().len();
        self.0.put(id, value, bytes);
    }

    pub(crate) fn load(&self, id: &str) -> Result<Json, Rejection> {
        self.0.get(id).map_err(|missing| match missing {
            Missing::Unknown => advice::no_saved_result(id).into(),
            Missing::OtherRun => advice::anothers_saved_result(id).into(),
        })
    }

    pub(crate) fn delete(&self, id: &str) -> bool {
        self.0.take(id).is_ok()
    }

    /// Those whose ids stand in this code.
    pub(crate) fn named_in(&self, code: &str) -> impl Iterator<Item = (String, Json)> {
        ids_in(code, PREFIX).filter_map(|id| Some((id.into(), self.0.get(id).ok()?)))
    }
}
