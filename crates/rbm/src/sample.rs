use std::io::{self, Write};
use std::ops::Range;

use rbm_core::Key;
use rbm_data::{Data, Document, Format, Labels};
use rbm_models::{Clusters, MAX_VALUES, Sampling};

use crate::pieces::stream;
use crate::{Error, Model};

/// How to draw samples.
#[derive(Clone, Copy, Debug, Default)]
pub struct SampleOptions<'a> {
    /// The class to draw from, instead of all.
    pub class: Option<&'a str>,
    /// Columns to hold fixed, each with the text of its value. A column is a name, or a feature's number from 1.
    pub given: &'a [(&'a str, &'a str)],
    /// The Gibbs steps behind each sample: by default 1,000 and up to 4,000 for a small model, but only a
    /// few for a model that was trained by contrastive divergence.
    pub steps: Option<usize>,
    /// Whether to give the means behind the last draw, which make smoother pictures.
    pub means: bool,
    /// The seed of the random numbers.
    pub seed: u64,
}

/// An endless, numbered supply of samples.
pub struct Samples<'a> {
    model: &'a Model,
    options: SampleOptions<'a>,
    class: Option<u32>,
    given: Option<Vec<f32>>,
    starts: Option<Clusters>,
}

impl Samples<'_> {
    /// The samples with these numbers, with their labels in a classifier.
    pub fn rows(&self, numbers: Range<usize>) -> Result<Data<'static>, Error> {
        let rbm = self.model.parameters();
        let schema = self.model.schema();
        let SampleOptions { steps, means, seed, .. } = self.options;
        let visible = rbm.visible();
        if numbers.len().saturating_mul(visible) > MAX_VALUES {
            return Err(Error::Unsupported(format!(
                "{} samples of {visible} values are over the limit of {MAX_VALUES} values",
                numbers.len()
            )));
        }
        let starts = self.starts.as_ref();
        let annealed = (200_000_000 / rbm.features.weights.len()).clamp(1000, 4000);
        let steps =
            steps.unwrap_or(if starts.is_some() { 4 * self.model.settings().steps.unwrap_or(1) } else { annealed });
        let sampling = Sampling {
            chains: numbers,
            steps,
            starts,
            class: self.class,
            given: self.given.as_deref(),
            means,
            key: Key::new(seed),
        };
        let rows = self.model.network()?.sample(&sampling)?;
        let rows = rows.chunks_exact(visible + rbm.classes()).map(|row| row.split_at(visible));
        let states = rows.clone().flat_map(|(features, _)| features).copied().collect();
        let mut data = Data::from(schema.decode(states, schema.white.unwrap_or(1.0), !means));
        let codes = rows.map(|(_, label)| label.iter().position(|&state| state == 1.0).map(|class| class as u32));
        data.labels = (rbm.classes() > 0).then(|| Labels::from_codes(schema.classes.clone(), codes.collect()));
        data.origin = schema.origin.clone();
        Ok(data)
    }

    /// Writes the first `count`, with the label where the training file had it, a few megabytes at a time.
    pub fn write(&self, count: usize, format: Format, to: &mut dyn Write) -> io::Result<()> {
        let labelled = self.model.parameters().classes() > 0 && self.model.schema().origin.label.is_some();
        let document = Document { key: "samples", rows: count, flat: false, labelled, ids: &[] };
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

    /// Checks that the model can draw such samples.
    pub fn samples<'a>(&'a self, options: SampleOptions<'a>) -> Result<Samples<'a>, Error> {
        self.require_generative("sample")?;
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
        let class = options.class.or(label.first().map(|&(_, class)| class)).map(find).transpose()?;
        let given = (!given.is_empty()).then(|| self.schema().partial_row(&given)).transpose()?;
        let clusters = self.parameters().clusters.as_ref().filter(|_| given.is_none());
        let starts = clusters.and_then(|clusters| clusters.of_class(class, self.parameters().visible()));
        Ok(Samples { model: self, options, class, given, starts })
    }
}
