//! Trains a stack: each layer on the hidden means of those below, and then the whole. Each phase is an ordinary run.

use std::cell::LazyCell;
use std::sync::Arc;

use rbm_core::{Backend, Dataset, Key, Layer, Scaling, Unit};
use serde::{Deserialize, Serialize};

use super::checkpoint::{FORMAT, check_inputs, fingerprint};
use super::history::History;
use super::job::{Examples, Job, Stream, Trained};
use super::run::{Observer, train_phase};
use super::setup::Setup;
use super::sigma::multiplied;
use super::split::Split;
use super::trainer::Trainer;
use crate::error::{Error, SettingError};
use crate::inference::passes::LayerMeans;
use crate::model::container::byte_tensor;
use crate::model::file;
use crate::model::network::Network;
use crate::model::ordinal::Bins;
use crate::model::rbm::Rbm;
use crate::settings::check::MAX_VALUES;
use crate::settings::choices::FineTune;
use crate::settings::fields::Settings;
use crate::settings::stack::Phases;

/// The tensors of a stack's checkpoint: the layers that are done as a model file, and the checkpoint of the phase in hand.
const DONE: &str = "done";
const PHASE: &str = "phase";

#[derive(Serialize, Deserialize)]
struct Header {
    inputs: u64,
    settings: Settings,
}

#[derive(Serialize, Deserialize)]
struct NothingMore {}

/// A run, between two of its phases.
struct Run<'a, B: Backend> {
    backend: &'a Arc<B>,
    job: &'a Job<'a>,
    phases: Phases,
    /// The rows that no phase trains on.
    held_out: Vec<usize>,
    /// The layers so far.
    done: Option<Rbm>,
    /// The checkpoint that the next phase goes on from.
    resume: Option<&'a [u8]>,
}

/// Trains the stack that some `settings` describe: the job's own, or those of its checkpoint.
pub(super) fn train<B: Backend>(
    backend: &Arc<B>,
    job: &Job,
    settings: Settings,
    observer: &mut dyn Observer,
) -> Result<Trained, Error> {
    settings.check()?;
    job.initial.map_or(Ok(()), Rbm::check).map_err(Error::Data)?;
    let mut divided = settings.clone();
    let split = Split::new(job, &mut divided, Stream::Split.of(Key::new(settings.seed.unwrap_or(0))))?;
    let mut is_held = vec![true; job.examples.features.rows];
    split.training.rows.iter().chain(&split.unlabelled.rows).for_each(|&row| is_held[row] = false);
    let held_out = Vec::from_iter((0..is_held.len()).filter(|&row| is_held[row]));
    let phases = Phases::new(divided, is_held.len() - held_out.len(), job.classes, job.initial)?;
    let widths = [job.layer.width()].into_iter().chain(phases.sizes.iter().copied());
    if widths.zip(&phases.sizes).fold(0, |sum, (below, &own)| below.saturating_mul(own).saturating_add(sum))
        > MAX_VALUES
    {
        return Err(SettingError::new(&format!(
            "<layers> is too large: the weights are over the limit of {MAX_VALUES}"
        ))
        .into());
    }
    let mut run = Run { backend, job, phases, held_out, done: job.initial.cloned(), resume: None };
    job.resume.map_or(Ok(()), |checkpoint| run.resume_from(checkpoint))?;
    run.check_last_phase()?;
    let count = run.phases.sizes.len();
    let mut last = None;
    for place in run.done.as_ref().map_or(0, |done| done.layers().count())..count {
        observer.note(&format!("layer {} of {count}", place + 1));
        let Trained { rbm, settings, history } = run.train_layer(place, observer)?;
        run.add(rbm);
        // The likelihood of hidden means says nothing of the data's.
        last = Some((settings, History { held_out_fit: None, training_fit: None, ..history }));
    }
    let trained = match (last.filter(|_| run.phases.fine_tune == FineTune::None), &run.done) {
        (Some((settings, history)), Some(done)) => Trained { rbm: done.clone(), settings, history },
        _ => {
            observer.note("fine-tuning");
            run.fine_tune(observer)?
        }
    };
    Ok(Trained { settings: run.phases.with_last(trained.settings), ..trained })
}

impl<'a, B: Backend> Run<'a, B> {
    fn resume_from(&mut self, checkpoint: &'a [u8]) -> Result<(), Error> {
        let file = FORMAT.open(checkpoint).map_err(Error::Checkpoint)?;
        check_inputs(
            file.header::<Header>().map_err(Error::Checkpoint)?.inputs,
            fingerprint(self.job, FORMAT.version),
        )?;
        let done = file.bytes(DONE).map_err(Error::Checkpoint)?;
        self.done = (!done.is_empty()).then(|| file::decode(done)).transpose()?.map(|(rbm, NothingMore {})| rbm);
        self.resume = Some(file.bytes(PHASE).map_err(Error::Checkpoint)?);
        Ok(())
    }

    /// Refuses wrong settings of the last phase now, and not after all the others.
    fn check_last_phase(&self) -> Result<(), Error> {
        let is_tuned = self.phases.fine_tune != FineTune::None;
        let mut settings =
            if is_tuned { self.phases.of_fine_tuning() } else { self.phases.of_layer(self.phases.sizes.len() - 1) };
        settings.hidden.iter_mut().for_each(|hidden| *hidden = 1);
        let mut stand_in = Rbm::zeros(self.job.layer.clone(), 1);
        stand_in.stack.output = Some(Box::new(Rbm::zeros(Layer::new(Unit::Categorical, 1), 1)));
        let held_out = (!is_tuned).then_some(&self.held_out[..]);
        let job = Job { settings: &settings, initial: is_tuned.then_some(&stand_in), held_out, ..*self.job };
        // An upper layer sees binary units, whatever the columns are.
        let binary = Layer::new(Unit::Binary, job.layer.width());
        Setup::new(&if is_tuned {
            job
        } else {
            Job { layer: &binary, ordinal: &[], standardized: false, sequences: None, ..job }
        })
        .map(drop)
    }

    fn add(&mut self, layer: Rbm) {
        match &mut self.done {
            Some(done) => {
                *done = bare_layers(done);
                done.stack.above.push(layer);
            }
            None => self.done = Some(layer),
        }
    }

    /// Runs `phase` on the job, with its data divided by any σ that this run's first layer has learned.
    fn with_states<R>(&self, phase: impl FnOnce(&Job) -> R) -> R {
        let sigma = self.done.as_ref().filter(|_| self.job.initial.is_none()).and_then(Rbm::sigma);
        let scaling = |examples: Examples| {
            Some(multiplied(&examples.features, |unit| sigma.as_ref().map_or(1.0, |sigma| 1.0 / sigma[unit])))
        };
        let [own, of_validation] =
            [Some(self.job.examples), self.job.validation].map(|own| own.filter(|_| sigma.is_some()).and_then(scaling));
        fn scaled<'a>(examples: Examples<'a>, scaling: Option<&'a Scaling>) -> Examples<'a> {
            Examples {
                features: Dataset { scaling: scaling.or(examples.features.scaling), ..examples.features },
                ..examples
            }
        }
        let validation = self.job.validation.map(|examples| scaled(examples, of_validation.as_ref()));
        phase(&Job { examples: scaled(self.job.examples, own.as_ref()), validation, ..*self.job })
    }

    /// Runs a phase, whose checkpoints are stored with all that came before it.
    fn train(&self, phase: Job, below: Option<&LayerMeans<B>>, observer: &mut dyn Observer) -> Result<Trained, Error> {
        let inputs = LazyCell::new(|| fingerprint(self.job, FORMAT.version));
        let save = self.job.save_checkpoint.map(|store| {
            let inputs = &inputs;
            move |phase: &[u8]| {
                let done = self.done.as_ref().map_or(Vec::new(), |done| file::encode(done, &NothingMore {}));
                let tensors = vec![(DONE.into(), byte_tensor(&done)), (PHASE.into(), byte_tensor(phase))];
                store(&FORMAT.write(&Header { inputs: **inputs, settings: self.phases.of_run() }, tensors))
            }
        });
        let job = Job { resume: self.resume, save_checkpoint: save.as_ref().map(|save| save as _), ..phase };
        train_phase(Arc::clone(self.backend), &job, below, observer)
    }

    fn train_layer(&mut self, place: usize, observer: &mut dyn Observer) -> Result<Trained, Error> {
        let settings = self.phases.of_layer(place);
        let is_last = self.phases.ends_with(place);
        let below = self.done.as_ref().map(|done| Network::new(Arc::clone(self.backend), done));
        let trained = self.with_states(|job| {
            let [training, validation] = [Some(job.examples), job.validation]
                .map(|examples| Some(LayerMeans { network: below.as_ref()?, depth: place, data: examples?.features }));
            let examples = seen(job.examples, training.as_ref(), is_last);
            let binary = Layer::new(Unit::Binary, examples.features.columns);
            let ordinal = Vec::from_iter(job.ordinal.iter().filter_map(|bins| match bins.first >= job.layer.width() {
                true => is_last.then(|| Bins { first: binary.width(), ..bins.clone() }),
                false => (place == 0).then(|| bins.clone()),
            }));
            let phase = Job {
                examples,
                validation: job.validation.map(|own| seen(own, validation.as_ref(), is_last)),
                held_out: Some(&self.held_out),
                layer: if place == 0 { job.layer } else { &binary },
                classes: if is_last { job.classes } else { 0 },
                ordinal: &ordinal,
                sequences: job.sequences.filter(|_| place == 0),
                standardized: job.standardized && place == 0,
                settings: &settings,
                initial: None,
                ..*job
            };
            match self.phases.skips_pretraining() && !is_last {
                true => {
                    let rbm = Trainer::from_setup(
                        Arc::clone(self.backend),
                        &phase,
                        training.as_ref(),
                        Setup::new(&phase)?.0,
                    )?
                    .model()?;
                    Ok(Trained { rbm, settings: settings.clone(), history: History::default() })
                }
                false => self.train(phase, training.as_ref(), observer),
            }
        });
        self.resume = None;
        trained
    }

    /// The layers with the output layer or the decoder that fine-tuning starts from.
    fn unrolled(&self) -> Rbm {
        let done = self.done.as_ref().expect("a stack has a layer");
        let mut stack = bare_layers(done);
        if self.phases.fine_tune == FineTune::Classifier {
            let fresh = || Box::new(Rbm::zeros(Layer::new(Unit::Categorical, self.job.classes), done.top().hidden()));
            stack.stack.output = Some(done.stack.output.clone().unwrap_or_else(fresh));
        } else if done.stack.decoder.is_empty() {
            stack.stack.decoder = done.layers().map(|layer| Rbm { log_sigma: None, ..layer.bare() }).collect();
        } else {
            stack.stack.decoder.clone_from(&done.stack.decoder);
        }
        match stack.stack.above.last_mut() {
            Some(top) => top.make_linear(),
            None => stack.make_linear(),
        }
        stack
    }

    fn fine_tune(&self, observer: &mut dyn Observer) -> Result<Trained, Error> {
        let settings = self.phases.of_fine_tuning();
        let stack = self.unrolled();
        self.with_states(|job| self.train(Job { settings: &settings, initial: Some(&stack), ..*job }, None, observer))
    }
}

/// The layers of a stack, without any label, output layer or decoder.
fn bare_layers(stack: &Rbm) -> Rbm {
    let mut first = stack.bare();
    first.stack.above = stack.stack.above.iter().map(Rbm::bare).collect();
    first
}

/// Some examples as a layer sees them: as the `means` of any below it, and with their labels only if it `has_labels`.
fn seen<'a, B: Backend>(examples: Examples<'a>, means: Option<&'a LayerMeans<B>>, has_labels: bool) -> Examples<'a> {
    let examples = Examples { features: means.map_or(examples.features, LayerMeans::dataset), ..examples };
    if has_labels { examples } else { Examples { labels: &[], targets: &[], ..examples } }
}
