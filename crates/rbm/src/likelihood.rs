use rbm_core::kernels::Kernels;
use rbm_core::{Dataset, Key, Unit, stop};
use rbm_data::{Data, Table};
use rbm_models::{AnnealedLogZ, Annealing};
use serde::Serialize;

use crate::apply::all_rows;
use crate::engine::Loaded;
use crate::evaluation::weighted_mean;
use crate::pieces::for_each_piece;
use crate::{Error, Model};

/// About how much of the time of a likelihood goes into log Z.
const LOG_Z_SHARE: f64 = 0.9;

/// How log Z was found.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum LikelihoodMethod {
    /// By summing over every state of the smaller layer.
    Exact,
    /// By annealed importance sampling, forwards and in reverse.
    Ais,
}

/// How to measure a likelihood.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct LikelihoodOptions {
    /// Anneal even if the model is small enough for the exact sum.
    pub always_anneal: bool,
    /// The number of forward annealing runs.
    pub runs: usize,
    /// The number of Gibbs steps in each. While the result is in doubt, annealing doubles them, up to four times.
    pub steps: usize,
    /// Draw 0 or 1 for each grey value on a binary unit, which otherwise has no likelihood.
    pub binarize: bool,
    /// The seed of the random numbers.
    pub seed: u64,
}

impl Default for LikelihoodOptions {
    fn default() -> Self {
        Self { always_anneal: false, runs: 100, steps: 8000, binarize: false, seed: 0 }
    }
}

/// Mean log-likelihoods of a row, in nats. Figures that do not apply are `None`.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Likelihood {
    /// How log Z was found.
    pub method: LikelihoodMethod,
    /// log Z.
    pub log_z: f64,
    /// The rows that were left out, since they have missing cells.
    pub incomplete_rows: usize,
    /// log p(x). By annealing, it tends to be too high.
    pub log_likelihood: f64,
    /// Three standard errors of the annealed log Z, and so of the likelihoods that use it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub log_z_margin: Option<f64>,
    /// log p(x) by reverse annealing, which tends to be too low.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reverse_log_likelihood: Option<f64>,
    /// Three standard errors of that.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reverse_margin: Option<f64>,
    /// log p(x, y), of the rows with a label that the model knows.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub joint_log_likelihood: Option<f64>,
    /// Σᵢ log p(xᵢ | the rest), where there are no Gaussian units.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pseudo_log_likelihood: Option<f64>,
    /// Whether the margins cannot be trusted, even after longer annealing.
    pub in_doubt: bool,
}

/// A figure for each row of a table.
#[derive(Clone, Debug)]
pub struct ByRow {
    /// NaN for a row with missing cells.
    pub values: Vec<f64>,
    /// What the user should know of how the table was fitted to the model, and of the figures.
    pub notes: Vec<String>,
}

/// The complete rows of a table, as states that have a probability.
struct Measured<'a> {
    network: &'a dyn Loaded,
    states: Dataset<'a>,
    rows: &'a [usize],
    annealing: Annealing,
    /// For each row of the table, what turns the log-probability of its state into a density in the data's own units.
    log_densities: Vec<f64>,
    notes: &'a [String],
}

impl ByRow {
    /// For `count` rows, from the values of some.
    fn new(count: usize, rows: &[usize], values: impl IntoIterator<Item = f64>, notes: &[String]) -> Self {
        let mut all = vec![f64::NAN; count];
        rows.iter().zip(values).for_each(|(&row, value)| all[row] = value);
        Self { values: all, notes: notes.to_vec() }
    }
}

fn complete_rows(data: &Dataset) -> Vec<usize> {
    (0..data.rows).filter(|&row| !data.is_incomplete(row)).collect()
}

impl Model {
    fn measure<R>(
        &self,
        table: &Table,
        options: LikelihoodOptions,
        job: impl FnOnce(Measured) -> Result<R, Error>,
    ) -> Result<R, Error> {
        self.require_generative("give a likelihood")?;
        if !(2..=1_000_000).contains(&options.runs) || options.steps == 0 {
            return Err(Error::of_settings("annealing needs from 2 to 1000000 runs, and at least 1 step"));
        }
        let encoded = self.schema().encode_states(table)?;
        let log_volume = self.schema().log_volume(encoded.white);
        let key = Key::new(options.seed);
        let rows = &complete_rows(&encoded.dataset());
        let chance = key.child(0).rows_from(0);
        let drawn = options
            .binarize
            .then(|| self.binarize(&encoded.dataset(), &all_rows(table), |row, unit| chance.row(row).uniform(unit)));
        let states =
            drawn.as_ref().map_or(encoded.dataset(), |drawn| Dataset::floats(drawn, self.parameters().visible()));
        if !self.network()?.are_states(&states, rows) {
            let cause = "values between 0 and 1 on binary units have no likelihood: --binarize draws 0 or 1 from them";
            return Err(rbm_data::Error::about(&table.source, cause).into());
        }
        job(Measured {
            network: self.network()?,
            states,
            rows,
            annealing: Annealing { runs: options.runs, steps: options.steps, key: key.child(1) },
            log_densities: self.schema().log_densities(table)?.into_iter().map(|within| within - log_volume).collect(),
            notes: &encoded.notes,
        })
    }

    /// log p(x) of each row. With the default options, log Z is found only once.
    pub fn log_likelihoods(&self, table: &Table, options: LikelihoodOptions) -> Result<ByRow, Error> {
        self.measure(table, options, |Measured { network, states, rows, annealing, log_densities, notes }| {
            if rows.is_empty() {
                return Ok(ByRow::new(table.rows(), rows, [], notes));
            }
            let find = || {
                if !options.always_anneal
                    && let Some(log_z) = network.exact_log_z()?
                {
                    return Ok::<_, Error>((log_z, false));
                }
                let annealed = network.annealed_log_z(&states, rows, &annealing)?;
                Ok((annealed.forward.value, annealed.in_doubt))
            };
            let usual = options == LikelihoodOptions { binarize: options.binarize, ..LikelihoodOptions::default() };
            let (log_z, in_doubt) = match self.log_z.get().filter(|_| usual) {
                Some(&known) => known,
                None => stop::part(LOG_Z_SHARE, find)?,
            };
            if usual {
                self.log_z.get_or_init(|| (log_z, in_doubt));
            }
            let energies = stop::part(1.0 - LOG_Z_SHARE, || network.scores(&states, rows))?.free_energies();
            let values = energies.into_iter().zip(rows).map(|(energy, &row)| log_densities[row] - energy - log_z);
            let mut found = ByRow::new(table.rows(), rows, values, notes);
            if in_doubt {
                found.notes.push("annealing has not settled, so log Z may be far off: use more steps or runs".into());
            }
            Ok(found)
        })
    }

    /// Σᵢ log p(xᵢ | the rest) of each row. Grey values are rounded to 0 or 1.
    /// A model with Gaussian units gives `None`.
    pub fn pseudo_log_likelihoods(&self, table: &Table) -> Result<Option<ByRow>, Error> {
        self.require_generative("give a likelihood")?;
        if !self.parameters().features.layer.is_discrete() {
            return Ok(None);
        }
        let encoded = self.schema().encode_states(table)?;
        let network = self.network()?;
        let data = encoded.dataset();
        let rows = complete_rows(&data);
        let of_rounded = || {
            let mut values = Vec::with_capacity(rows.len());
            for_each_piece(rows.len(), [network.rows_per_block(), data.columns], |piece| {
                let rounded = self.binarize(&data, &rows[piece.clone()], |_, _| 0.5);
                let found = network.pseudo_log_likelihoods(
                    &Dataset::floats(&rounded, data.columns),
                    &Vec::from_iter(0..piece.len()),
                )?;
                values.extend(found.expect("rounded rows are states"));
                Ok::<_, Error>(())
            })?;
            Ok::<_, Error>(values)
        };
        let values = network.pseudo_log_likelihoods(&data, &rows)?.map_or_else(of_rounded, Ok)?;
        let within = self.schema().log_densities(table)?;
        let values = values.into_iter().zip(&rows).map(|(value, &row)| value + within[row]);
        Ok(Some(ByRow::new(table.rows(), &rows, values, &encoded.notes)))
    }

    /// How probable the model finds some data. Numeric columns count in their own units.
    pub fn likelihood(&self, data: &Data, options: LikelihoodOptions) -> Result<Likelihood, Error> {
        data.check_labels()?;
        self.measure(&data.features, options, |measured| self.summarise(data, measured, options.always_anneal))
    }

    fn summarise(&self, data: &Data, measured: Measured, always_anneal: bool) -> Result<Likelihood, Error> {
        let Measured { network, states, rows, annealing, log_densities, .. } = measured;
        let mean = |values: Vec<f64>| {
            let densities = rows.iter().zip(values).map(|(&row, value)| (row, value + log_densities[row]));
            weighted_mean(densities.filter(|(_, value)| !value.is_nan()), data.weights())
        };
        let negated = |energies: Vec<f64>| Vec::from_iter(energies.into_iter().map(|energy| -energy));
        let scores = stop::part(0.0, || network.scores(&states, rows))?;
        let log_weight = mean(negated(scores.free_energies())).ok_or_else(|| {
            rbm_data::Error::about(
                &data.features.source,
                "there are no complete rows, and only those have a likelihood",
            )
        })?;
        let exact = if always_anneal { None } else { stop::part(LOG_Z_SHARE, || network.exact_log_z())? };
        let anneal = || network.annealed_log_z(&states, rows, &annealing);
        let annealed: Option<AnnealedLogZ> = exact.is_none().then(|| stop::part(LOG_Z_SHARE, anneal)).transpose()?;
        let forward = annealed.map(|annealed| annealed.forward);
        let reverse = annealed.map(|annealed| annealed.reverse);
        let log_z = exact.or(forward.map(|estimate| estimate.value)).expect("one of the two ran");
        let log_density = |log_weight: f64, log_z: f64| log_weight - log_z;

        let schema = self.schema();
        let targets = schema.targets(data)?;
        let within = |row: usize| {
            schema.target.as_ref().zip(targets.as_ref()).map_or(0.0, |(own, values)| own.log_density(values[row]))
        };
        let joint_log_weight = schema.labels(data)?.and_then(|labels| {
            let known =
                rows.iter().map(|&row| labels.codes()[row].filter(|&code| (code as usize) < schema.classes.len()));
            let energies = scores.joint_free_energies(known.clone()).into_iter().zip(known).zip(rows);
            mean(energies.map(|((energy, label), &row)| label.map_or(f64::NAN, |_| within(row) - energy)).collect())
        });
        Ok(Likelihood {
            method: if exact.is_some() { LikelihoodMethod::Exact } else { LikelihoodMethod::Ais },
            log_z,
            incomplete_rows: data.features.rows() - rows.len(),
            log_likelihood: log_density(log_weight, log_z),
            log_z_margin: forward.map(|estimate| estimate.margin),
            reverse_log_likelihood: reverse.map(|estimate| log_density(log_weight, estimate.value)),
            reverse_margin: reverse.map(|estimate| estimate.margin),
            joint_log_likelihood: joint_log_weight.map(|log_weight| log_density(log_weight, log_z)),
            pseudo_log_likelihood: stop::part(1.0 - LOG_Z_SHARE, || network.pseudo_log_likelihoods(&states, rows))?
                .and_then(mean),
            in_doubt: annealed.is_some_and(|annealed| annealed.in_doubt),
        })
    }

    /// The unit states of some rows. A binary unit is on if its value is above the `threshold` of its row and column.
    fn binarize(&self, data: &Dataset, rows: &[usize], threshold: impl Fn(usize, usize) -> f32) -> Vec<f32> {
        let mut states = vec![0.0; rows.len() * data.columns];
        let layer = &self.parameters().features.layer;
        for (&row, states) in rows.iter().zip(states.chunks_exact_mut(data.columns)) {
            data.expand(Kernels::widest(), row, states);
            for block in layer.blocks().iter().filter(|block| block.unit == Unit::Binary) {
                block.columns.clone().for_each(|unit| states[unit] = f32::from(threshold(row, unit) < states[unit]));
            }
        }
        states
    }
}
