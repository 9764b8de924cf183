/// Why a model could not be trained, used or read.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A setting is out of range, or does not go with the others or with the data.
    #[error("{0}")]
    Setting(String),
    /// The data cannot serve for the job.
    #[error("{0}")]
    Data(String),
    /// The parameters ran away.
    #[error("training diverged in epoch {epoch}: the learning rate of {rate} is too high for this data")]
    Diverged {
        /// The epoch, from 1.
        epoch: usize,
        /// The initial learning rate.
        rate: f32,
    },
    /// The observer stopped the training.
    #[error("training was interrupted")]
    Interrupted,
    /// A checkpoint could not be written, or does not belong to this run.
    #[error("{0}")]
    Checkpoint(String),
    /// The bytes are not a model that this version can use.
    #[error("{0}")]
    ModelFile(String),
}
