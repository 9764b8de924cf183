//! The checked settings of the negative phase.

use super::check::required;
use super::choices::{Negative, Sampler};
use super::fields::Settings;
use crate::error::Error;

#[derive(Clone, Copy, Debug)]
pub(crate) struct NegativePlan {
    pub sampler: SamplerPlan,
    /// The Gibbs steps in an update.
    pub steps: usize,
    pub is_centered: bool,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum SamplerPlan {
    ContrastiveDivergence(Negative),
    PersistentChains { chains: usize },
    RestartedChains { chains: usize, lifetime: usize },
    ParallelTempering { chains: usize, temperatures: usize },
}

impl NegativePlan {
    pub(super) fn new(settings: &Settings) -> Result<Self, Error> {
        let chains = || required("chains", settings.chains);
        let sampler = match required("sampler", settings.sampler)? {
            Sampler::Cd => SamplerPlan::ContrastiveDivergence(required("negative", settings.negative)?),
            Sampler::Pcd => SamplerPlan::PersistentChains { chains: chains()? },
            Sampler::Tilted => {
                SamplerPlan::RestartedChains { chains: chains()?, lifetime: required("lifetime", settings.lifetime)? }
            }
            Sampler::Pt => SamplerPlan::ParallelTempering {
                chains: chains()?,
                temperatures: required("temperatures", settings.temperatures)?,
            },
        };
        Ok(Self { sampler, steps: required("steps", settings.steps)?, is_centered: settings.centered == Some(true) })
    }

    /// Whether the chains start from each batch, and so have seen only states near the data.
    pub(crate) fn starts_from_data(&self) -> bool {
        matches!(self.sampler, SamplerPlan::ContrastiveDivergence(_))
    }

    /// The chains that run in an update with so many rows of data.
    pub(crate) fn chains(&self, rows: usize) -> usize {
        match self.sampler {
            SamplerPlan::ContrastiveDivergence(_) => rows,
            SamplerPlan::PersistentChains { chains } | SamplerPlan::RestartedChains { chains, .. } => chains,
            SamplerPlan::ParallelTempering { chains, temperatures } => chains.saturating_mul(temperatures),
        }
    }
}
