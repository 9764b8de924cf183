//! How strongly each two units of the features are coupled, to second order in the weights.

use rbm_core::{Cpu, Unit, stop};

use crate::error::Error;
use crate::model::rbm::Rbm;

impl Rbm {
    /// For each unit, the weights of its states in the zero-sum gauge, each hidden unit's times the root of its variance.
    fn scaled_weights(&self, variances: &[f32], left_out: usize) -> Vec<Vec<f32>> {
        let hidden = self.hidden();
        let weights = |first: usize, count: usize| self.features.weights[first * hidden..][..count * hidden].to_vec();
        let mut units = Vec::new();
        for block in self.features.layer.blocks() {
            match block.unit {
                Unit::Categorical => {
                    units.push(weights(block.columns.start + left_out, block.columns.len() - left_out))
                }
                // The unit's other state has no weights.
                _ => units.extend(block.columns.clone().map(|column| [weights(column, 1), vec![0.0; hidden]].concat())),
            }
        }
        for own in &mut units {
            let states = (own.len() / hidden) as f32;
            for (unit, variance) in variances.iter().enumerate() {
                let mean = own.iter().skip(unit).step_by(hidden).sum::<f32>() / states;
                own.iter_mut()
                    .skip(unit)
                    .step_by(hidden)
                    .for_each(|weight| *weight = (*weight - mean) * variance.sqrt());
            }
        }
        units
    }

    /// A score for each pair of units, [units, units]: the Frobenius norm of their coupling, less the average product.
    ///
    /// The coupling of the states a and b is Σⱼ W_aj W_bj ⟨Γⱼ″⟩, given those mean `variances`. The first so many states of
    /// each categorical unit, such as a gap, are `left_out`.
    pub fn contact_scores(&self, cpu: &Cpu, variances: &[f32], left_out: usize) -> Result<Vec<f32>, Error> {
        let units = self.scaled_weights(variances, left_out);
        let (count, hidden) = (units.len(), self.hidden());
        let norm = |a: &[f32], b: &[f32]| {
            let couplings = a.chunks(hidden).flat_map(|a| b.chunks(hidden).map(move |b| cpu.kernels().dot(a, b)));
            couplings.map(|coupling| coupling * coupling).sum::<f32>().sqrt()
        };
        let mut scores = vec![0.0; count * count];
        // Early and late rows take turns, so that each task has about as many pairs.
        let mut rows = Vec::from_iter(scores.chunks_mut(count).enumerate());
        rows.sort_by_key(|&(row, _)| row.reverse_bits());
        cpu.for_each(&mut rows, |(row, scores)| {
            for other in (0..*row).take_while(|_| stop::check().is_ok()) {
                scores[other] = norm(&units[*row], &units[other]);
            }
        });
        stop::check()?;
        for (row, other) in (0..count).flat_map(|row| (0..row).map(move |other| (row, other))) {
            scores[other * count + row] = scores[row * count + other];
        }
        let others = count.saturating_sub(1).max(1) as f32;
        let means = Vec::from_iter(scores.chunks(count).map(|row| row.iter().sum::<f32>() / others));
        let mean = (means.iter().sum::<f32>() / count as f32).max(f32::MIN_POSITIVE);
        for (at, score) in scores.iter_mut().enumerate().filter(|(at, _)| at / count != at % count) {
            *score -= means[at / count] * means[at % count] / mean;
        }
        Ok(scores)
    }
}
