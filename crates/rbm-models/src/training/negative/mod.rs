//! The negative phase: a sampler in each file, behind the one interface of `phase`.

mod contrastive;
mod persistent;
pub(super) mod phase;
mod restarted;
mod shards;
mod tempering;

use rbm_core::Backend;

use self::contrastive::ContrastiveDivergence;
use self::persistent::PersistentChains;
use self::phase::{FirstStates, NegativePhase};
use self::restarted::RestartedChains;
use self::tempering::ParallelTempering;
use super::team::Team;
use crate::error::Error;
use crate::model::network::Network;
use crate::settings::negative::{NegativePlan, SamplerPlan};

/// The sampler that a plan asks for.
pub(super) fn sampler<'a, B: Backend + 'a>(
    network: &Network<B>,
    NegativePlan { sampler, steps, .. }: NegativePlan,
    team: Team,
    first: &FirstStates,
) -> Result<Box<dyn NegativePhase<B> + 'a>, Error> {
    Ok(match sampler {
        SamplerPlan::ContrastiveDivergence(negative) => Box::new(ContrastiveDivergence::new(negative, steps)),
        SamplerPlan::PersistentChains { chains } => {
            Box::new(PersistentChains::new(network, team.share(chains), steps, first)?)
        }
        SamplerPlan::RestartedChains { chains, lifetime } => {
            Box::new(RestartedChains::new(network, team.share(chains), [steps, lifetime], first)?)
        }
        SamplerPlan::ParallelTempering { chains, temperatures } => {
            Box::new(ParallelTempering::new(network, team.share(chains), temperatures, steps, first)?)
        }
    })
}
