//! How a table's columns become visible units, and back.

mod bin;
mod column;
mod decode;
mod encode;
mod fill;
mod given;
mod grid;
mod infer;
mod ordinal;
mod pooled;
mod target;
mod translation;

use std::collections::BTreeMap;

use rbm_core::{Layer, Unit};
use serde::{Deserialize, Serialize};

pub use bin::Bin;
pub use column::Column;
pub use decode::Decoding;
pub use encode::Encoded;
pub use given::Given;
pub use infer::{NumberUnits, SchemaOptions};
pub use ordinal::Ordinal;
pub use pooled::Pooled;

use crate::{Alignment, Origin};

/// Full brightness, in bytes.
const WHITE: f32 = 255.0;

/// The meaning of a model's columns.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Schema {
    /// How each feature column of the data becomes a unit.
    pub columns: Vec<Column>,
    /// The names of the columns, if the data had any.
    pub names: Option<Vec<String>>,
    /// If the values are intensities, the one that stood for full brightness in training: 1 or 255.
    /// They are divided by it first, and later files may use either range.
    pub white: Option<f32>,
    /// Whether the training data had intensities between black and white.
    pub grey: bool,
    /// The height and width of a row, if it is an image.
    pub image: Option<[usize; 2]>,
    /// The names of the classes in a classifier, and of the label's bins in a regressor.
    pub classes: Vec<String>,
    /// The label's bins, in a regressor.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub target: Option<Ordinal>,
    /// How the training file was laid out.
    pub origin: Origin,
}

fn square(columns: usize) -> Option<[usize; 2]> {
    Some([columns.isqrt(); 2]).filter(|[side, _]| side * side == columns && *side >= 8)
}

impl Schema {
    fn new(columns: Vec<Column>, white: Option<f32>) -> Self {
        Self {
            image: white.and(square(columns.len())),
            columns,
            white,
            grey: true,
            names: None,
            classes: Vec::new(),
            target: None,
            origin: Origin::default(),
        }
    }

    /// Columns that need no scaling, if they are binary or Gaussian.
    pub fn unscaled(unit: Unit, columns: usize) -> Option<Self> {
        if unit == Unit::Gaussian {
            return Some(Self { image: square(columns), ..Self::new(vec![Column::RAW; columns], None) });
        }
        (unit == Unit::Binary).then(|| Self::new(vec![Column::Binary; columns], Some(1.0)))
    }

    /// Columns whose values are −1 and 1.
    pub fn of_spins(columns: usize) -> Self {
        Self { grey: false, ..Self::new(vec![Column::Pair([-1.0, 1.0]); columns], None) }
    }

    /// The number of each column: from 1, or in an alignment as its reference has it.
    pub fn numbers(&self) -> Vec<usize> {
        self.origin.alignment.as_ref().map_or_else(|| (1..=self.columns.len()).collect(), |own| own.reference.numbers())
    }

    /// The visible units.
    pub fn layer(&self) -> Layer {
        self.columns.iter().map(Column::block).collect::<Vec<_>>().into()
    }

    /// Every category and class.
    pub(crate) fn words(&self) -> impl Iterator<Item = &String> {
        self.columns.iter().flat_map(|column| column.words().unwrap_or_default()).chain(&self.classes)
    }

    /// The first state of each column.
    fn first_states(&self) -> impl Iterator<Item = usize> {
        self.columns.iter().scan(0, |next, column| Some(std::mem::replace(next, *next + column.block().1)))
    }

    /// Each ordinal unit with its first state, counted through the features and then the label.
    pub fn ordinals(&self) -> impl Iterator<Item = (usize, &Ordinal)> {
        let features =
            self.first_states().zip(&self.columns).filter_map(|(first, column)| Some((first, column.ordinal()?)));
        features.chain(self.target.as_ref().map(|target| (self.layer().width(), target)))
    }

    /// The Arrow type of those columns that have one of their own, by name: that of the training file, or integers.
    pub fn types(&self) -> BTreeMap<String, String> {
        let features = self.names.iter().flatten().zip(self.columns.iter().map(Column::ordinal));
        let label = self.origin.label.iter().flat_map(|place| &place.name).map(|name| (name, self.target.as_ref()));
        let whole = features.chain(label).filter(|(_, ordinal)| ordinal.is_some_and(Ordinal::has_integers));
        whole.map(|(name, _)| (name.clone(), "Int64".into())).chain(self.origin.types.clone()).collect()
    }

    /// The column of each state of the visible layer.
    fn by_state(&self) -> impl Iterator<Item = &Column> {
        self.columns.iter().flat_map(|column| std::iter::repeat_n(column, column.block().1))
    }

    /// The offset and the factor of each visible state, for a table whose full brightness is `white`:
    /// state = (value − offset) · factor.
    pub fn axes(&self, white: f32) -> impl Iterator<Item = (f32, f32)> {
        self.by_state().map(Column::axis).map(move |(zero, unit)| (zero * white, 1.0 / (unit * white)))
    }

    /// A name for each state of the visible layer, such as `mass` or `island = Dream`.
    pub fn state_names(&self) -> Vec<String> {
        let numbers = self.numbers();
        let names = |(place, column): (usize, &Column)| {
            let name = self.names.as_ref().map_or_else(|| numbers[place].to_string(), |names| names[place].clone());
            let named = |word: &String| format!("{name} = {word}");
            match column {
                Column::Categorical(words) => words.iter().map(named).collect(),
                Column::Pooled(pooled) => {
                    pooled.words[..pooled.kept()].iter().chain([&"(rare)".into()]).map(named).collect()
                }
                Column::Ordinal(ordinal) => ordinal.names().iter().map(named).collect(),
                Column::Flag([_, on]) => vec![format!("{name} = {on}")],
                _ => vec![name],
            }
        };
        self.columns.iter().enumerate().flat_map(names).collect()
    }

    fn fits(&self, Alignment { alphabet, reference }: &Alignment) -> bool {
        let words = alphabet.words();
        reference.sequence.is_ascii()
            && reference.aligned().count() == self.columns.len()
            && self.columns.iter().all(|column| matches!(column, Column::Categorical(own) if *own == words))
    }

    /// Whether the columns, names, scales and image shape are consistent with each other.
    pub fn is_whole(&self) -> bool {
        let count = self.columns.len();
        let mut scales = self.columns.iter().map(|column| column.axis().1).chain(self.white);
        scales.all(|scale| scale > 0.0 && scale.is_finite())
            && self.origin.alignment.as_ref().is_none_or(|own| self.fits(own))
            && self.columns.iter().all(Column::is_whole)
            && self.target.as_ref().is_none_or(|target| target.is_whole() && target.bins().len() == self.classes.len())
            && self.names.as_ref().is_none_or(|names| names.len() == count)
            && self.image.is_none_or(|[height, width]| {
                height.checked_mul(width) == Some(count) && !self.columns.iter().any(Column::takes_words)
            })
    }

    /// Whether there are Gaussian columns that are scaled by their spread, so that their noise may be learned.
    pub fn is_standardized(&self) -> bool {
        self.columns.iter().any(|column| column.block().0 == Unit::Gaussian && *column != Column::RAW)
    }

    /// Takes over a model's σ, so that encoding and decoding apply it with the rest of a column's scaling.
    pub fn set_noise(&mut self, shares: &[f32]) {
        for (state, column) in Vec::from_iter(self.first_states()).into_iter().zip(&mut self.columns) {
            if let Column::Gaussian { noise, .. } = column {
                *noise = shares[state];
            }
        }
    }

    /// The logarithm of the volume, in the user's units, of a unit cube of the Gaussian states.
    pub fn log_volume(&self, white: f32) -> f64 {
        let gaussians = self.columns.iter().filter(|column| column.block().0 == Unit::Gaussian);
        gaussians.map(|column| f64::from(column.axis().1 * white).ln()).sum()
    }

    /// The columns in a line, such as "1 binary (sex), 2 ordinal (length, mass)".
    pub fn summary(&self) -> String {
        const MOST_NAMED: usize = 6;
        if let Some(Alignment { alphabet, .. }) = &self.origin.alignment {
            let (count, letters) = (self.columns.len(), alphabet.words().concat());
            return format!("{count} categorical ({} letters: {letters})", alphabet.kind());
        }
        let of_kind = |kind: &str| {
            let places: Vec<usize> =
                (0..self.columns.len()).filter(|&place| self.columns[place].kind() == kind).collect();
            let names = self.names.as_ref().filter(|_| places.len() <= MOST_NAMED);
            let names = names.map(|names| {
                format!(" ({})", places.iter().map(|&place| &*names[place]).collect::<Vec<_>>().join(", "))
            });
            (!places.is_empty()).then(|| format!("{} {kind}{}", places.len(), names.unwrap_or_default()))
        };
        let kinds = ["binary", "categorical", "ordinal", "of dates", "Gaussian", "left out"];
        kinds.into_iter().filter_map(of_kind).collect::<Vec<_>>().join(", ")
            + if self.white == Some(WHITE) { " (pixels of 0–255)" } else { "" }
    }
}
