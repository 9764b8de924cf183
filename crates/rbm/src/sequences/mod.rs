//! What a model says of an alignment.

pub(crate) mod contacts;
pub(crate) mod mutations;
mod pictures;
pub(crate) mod weights;

use rbm_data::Alignment;

use crate::{Error, Model};

impl Model {
    pub(crate) fn require_alignment(&self, task: &str) -> Result<&Alignment, Error> {
        let origin = &self.schema().origin;
        origin.alignment.as_ref().ok_or_else(|| {
            Error::Unsupported(match origin.format {
                Some(format) if format.holds_sequences() => {
                    format!("the model has no alphabet or reference, so it has no {task}: train it again")
                }
                _ => format!("the model was not trained on an alignment, so it has no {task}"),
            })
        })
    }
}
