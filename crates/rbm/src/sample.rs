use std::borrow::Cow;
use std::io::{self, Write};
use std::ops::Range;
use std::sync::OnceLock;

use rbm_core::Key;
use rbm_data::{Data, Decoding, Document, Format, Labels};
use rbm_models::{Condition, MAX_VALUES, SampleRequest, Sampler, Sampling};

use crate::apply::within_bins;
use crate::pieces::stream;
use crate::{Error, Model};

/// Beyond these, every sample is the same or noise.
const TEMPERATURES: [f32; 2] = [0.05, 20.0];

/// How to draw samples.
#[derive(Clone, Copy, Debug, Default)]
pub struct SampleOptions<'a> {
    /// The class to draw from, instead of all.
    pub class: Option<&'a str>,
    /// Columns to hold fixed, each with the text of its value. A column is a name, or a feature's number from 1.
    /// An ordinal column or a numeric label also takes a range, such as `10..20` or `10..`.
    /// In an alignment it is a position or a range such as `70-73`, and no text stands for the reference's letters.
    pub given: &'a [(&'a str, &'a str)],
    /// The energy is divided by it, so below 1 the samples are likelier ones. The features must be discrete.
    pub temperature: Option<f32>,
    /// The Gibbs steps behind each sample. By default there are as many as trial runs show to be needed.
    pub steps: Option<usize>,
    /// Whether to give the means behind the last draw, which make smoother pictures.
    pub means: bool,
    /// The seed of the random numbers.
    pub seed: u64,
}

/// An endless, numbered supply of samples.
pub struct Samples<'a> {
    /// The model, or a copy that is narrowed to the values that are given.
    model: Cow<'a, Model>,
    request: SampleRequest,
    seed: u64,
    /// From the first rows on, since it takes trial runs.
    sampling: OnceLock<Sampling>,
}

impl Samples<'_> {
    fn sampling(&self) -> Result<&Sampling, Error> {
        if let Some(sampling) = self.sampling.get() {
            return Ok(sampling);
        }
        let sampling = self.model.network()?.plan_samples(self.request.clone())?;
        Ok(self.sampling.get_or_init(|| sampling))
    }

    /// The states of the features, and then of any label, of the samples with these numbers.
    pub(crate) fn states(&self, numbers: Range<usize>) -> Result<Vec<f32>, Error> {
        Ok(self.model.network()?.sample(self.sampling()?, numbers)?)
    }

    /// The samples with these numbers, with their labels in a classifier.
    pub fn rows(&self, numbers: Range<usize>) -> Result<Data<'static>, Error> {
        let rbm = self.model.parameters();
        let schema = self.model.schema();
        let visible = rbm.visible();
        if numbers.len().saturating_mul(visible) > MAX_VALUES {
            return Err(Error::Unsupported(format!(
                "{} samples of {visible} values are over the limit of {MAX_VALUES} values",
                numbers.len()
            )));
        }
        let chances = within_bins(self.seed, numbers.start);
        let mut states = self.states(numbers)?;
        let mut labels = Vec::new();
        if rbm.classes() > 0 {
            let rows = states.chunks_exact(visible + rbm.classes()).map(|row| row.split_at(visible));
            let (features, own): (Vec<_>, Vec<_>) = rows.unzip();
            (labels, states) = (own.concat(), features.concat());
        }
        let decoding = if self.request.means { Decoding::Mean } else { Decoding::Draw(chances) };
        let mut data = Data::from(schema.decode(states, schema.white.unwrap_or(1.0), decoding));
        let labels = labels.chunks_exact(rbm.classes().max(1));
        data.labels = (rbm.classes() > 0).then(|| match &schema.target {
            Some(target) => Labels::new(labels.enumerate().map(|(row, label)| {
                schema.origin.spell(target, target.quantile(label, chances.child(0).row(row).uniform(0).into()))
            })),
            None => {
                let code = |label: &[f32]| label.iter().position(|&state| state == 1.0).map(|class| class as u32);
                Labels::from_codes(schema.classes.clone(), labels.map(code).collect())
            }
        });
        data.has_numeric_labels = Some(schema.target.is_some());
        data.origin = schema.origin.clone();
        Ok(data)
    }

    /// Writes the first `count`, with the label where the training file had it, a few megabytes at a time.
    pub fn write(&self, count: usize, format: Format, to: &mut dyn Write) -> io::Result<()> {
        let labelled = self.model.parameters().classes() > 0 && self.model.schema().origin.label.is_some();
        let document = Document {
            key: "samples",
            rows: count,
            labelled,
            types: self.model.schema().types(),
            ..Document::default()
        };
        let block = self.model.network().map_err(io::Error::other)?.samples_per_block();
        stream(format, document, to, [block, self.model.parameters().visible()], |numbers| {
            Ok(self.rows(numbers)?.joined())
        })
    }
}

impl Model {
    /// Draws new rows, with their labels in a classifier.
    pub fn sample(&self, count: usize, options: SampleOptions) -> Result<Data<'static>, Error> {
        self.samples(options)?.rows(0..count)
    }

    fn at_temperature(&self, temperature: f32) -> Result<Self, Error> {
        let [least, most] = TEMPERATURES;
        Err(Error::Unsupported(match self.parameters() {
            _ if !(least..=most).contains(&temperature) => {
                format!("the temperature must be from {least} to {most}, not {temperature}")
            }
            rbm if !rbm.features.layer.is_discrete() => "a temperature needs columns that are not Gaussian".into(),
            rbm => return Ok(self.changed(rbm.clone().cooled(1.0 / temperature), self.schema().clone())),
        }))
    }

    /// Checks that the model can draw such samples.
    pub fn samples(&self, options: SampleOptions) -> Result<Samples<'_>, Error> {
        self.require_sampling("sample")?;
        options.temperature.map_or(Ok(()), |_| self.require_single_rbm("take a temperature"))?;
        let label_name = self.schema().origin.label.as_ref().and_then(|place| place.name.as_deref());
        let (label, given): (Vec<_>, Vec<_>) =
            options.given.iter().copied().partition(|&(name, _)| Some(name) == label_name);
        let find = |name: &str| {
            let classes = self.require_classifier()?;
            let place = classes.iter().position(|class| class == name).map(|place| place as u32);
            place.ok_or_else(|| {
                Error::Unsupported(format!("the model has no class `{name}`: choose from {}", classes.join(", ")))
            })
        };
        if label.len() + usize::from(options.class.is_some()) > 1 {
            return Err(Error::Unsupported("the class is given twice".into()));
        }
        let label = options.class.or(label.first().map(|&(_, class)| class));
        let (value, class) =
            if self.schema().target.is_some() { (label, None) } else { (None, label.map(find).transpose()?) };
        let mut condition = Condition { class, ..Condition::default() };
        let mut model = options
            .temperature
            .map(|own| self.at_temperature(own))
            .transpose()?
            .map_or(Cow::Borrowed(self), Cow::Owned);
        if !given.is_empty() || value.is_some() {
            self.require_single_rbm("hold columns or a numeric label fixed")?;
            let mut given = self.schema().given(&given)?;
            value.map_or(Ok(()), |value| given.hold_target(value))?;
            model = Cow::Owned(self.changed(model.parameters().narrowed(&given.shares), given.schema));
            condition.given = Some(given.states).filter(|states| states.iter().any(|state| !state.is_nan()));
            condition.shares = given.shares;
        }
        let request = SampleRequest {
            condition,
            steps: options.steps,
            contrastive_steps: self.settings().steps.filter(|_| self.settings().sampler == Some(Sampler::Cd)),
            means: options.means,
            key: Key::new(options.seed),
        };
        Ok(Samples { model, request, seed: options.seed, sampling: OnceLock::new() })
    }
}
