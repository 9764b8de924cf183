use rbm_models::SettingError;

/// Why a call failed. Its message is one line that names the cause.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A file could not be read or written, or its data does not fit.
    #[error(transparent)]
    Data(#[from] rbm_data::Error),
    /// A setting is wrong, or training failed.
    #[error(transparent)]
    Model(#[from] rbm_models::Error),
    /// A picture could not be drawn.
    #[error(transparent)]
    Picture(#[from] rbm_report::Error),
    /// This model, or this build, cannot do what was asked.
    #[error("{0}")]
    Unsupported(String),
}

impl Error {
    /// The message about settings that it is, if it is one.
    pub fn about_settings(&self) -> Option<&SettingError> {
        if let Self::Model(rbm_models::Error::Setting(error)) = self { Some(error) } else { None }
    }

    /// A message in which each key of a setting stands between angle brackets.
    pub(crate) fn of_settings(message: &str) -> Self {
        Self::Model(SettingError::new(message).into())
    }

    /// Whether a [`Stop`](crate::Stop) or an [`Observer`](crate::Observer) ended the job, on this worker or another.
    pub fn is_interruption(&self) -> bool {
        matches!(self, Self::Model(rbm_models::Error::Interrupted))
    }
}
