//! How a table's columns become visible units, and back.

mod column;
mod decode;
mod encode;
mod infer;

use rbm_core::{Layer, Unit};
use serde::{Deserialize, Serialize};

pub use column::Column;
pub use encode::Encoded;
pub use infer::SchemaOptions;

use crate::Origin;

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
    /// The names of the classes, in a classifier.
    pub classes: Vec<String>,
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

    /// The visible units.
    pub fn layer(&self) -> Layer {
        self.columns.iter().map(Column::block).collect::<Vec<_>>().into()
    }

    /// Every category and class.
    pub(crate) fn words(&self) -> impl Iterator<Item = &String> {
        self.columns.iter().flat_map(|column| column.words().unwrap_or_default()).chain(&self.classes)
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
        let names = |(place, column): (usize, &Column)| {
            let name = self.names.as_ref().map_or_else(|| (place + 1).to_string(), |names| names[place].clone());
            match column {
                Column::Categorical(words) => words.iter().map(|word| format!("{name} = {word}")).collect(),
                Column::Flag([_, on]) => vec![format!("{name} = {on}")],
                _ => vec![name],
            }
        };
        self.columns.iter().enumerate().flat_map(names).collect()
    }

    /// Whether the columns, names, scales and image shape are consistent with each other.
    pub fn is_whole(&self) -> bool {
        let count = self.columns.len();
        let mut scales = self.columns.iter().map(|column| column.axis().1).chain(self.white);
        scales.all(|scale| scale > 0.0 && scale.is_finite())
            && self.columns.iter().all(|column| column.block().1 > 0)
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
        let mut state = 0;
        for column in &mut self.columns {
            if let Column::Gaussian { noise, .. } = column {
                *noise = shares[state];
            }
            state += column.block().1;
        }
    }

    /// The logarithm of the volume, in the user's units, of a unit cube of the Gaussian states.
    pub fn log_volume(&self, white: f32) -> f64 {
        let gaussians = self.columns.iter().filter(|column| column.block().0 == Unit::Gaussian);
        gaussians.map(|column| f64::from(column.axis().1 * white).ln()).sum()
    }

    /// The columns in a line, such as "1 binary (sex), 2 Gaussian (length, mass)".
    pub fn summary(&self) -> String {
        const MOST_NAMED: usize = 6;
        let of_unit = |(unit, kind): (Unit, &str)| {
            let places: Vec<usize> =
                (0..self.columns.len()).filter(|&place| self.columns[place].block().0 == unit).collect();
            let names = self.names.as_ref().filter(|_| places.len() <= MOST_NAMED);
            let names = names.map(|names| {
                format!(" ({})", places.iter().map(|&place| &*names[place]).collect::<Vec<_>>().join(", "))
            });
            (!places.is_empty()).then(|| format!("{} {kind}{}", places.len(), names.unwrap_or_default()))
        };
        let kinds = [(Unit::Binary, "binary"), (Unit::Categorical, "categorical"), (Unit::Gaussian, "Gaussian")];
        kinds.into_iter().filter_map(of_unit).collect::<Vec<_>>().join(", ")
            + if self.white == Some(WHITE) { " (pixels of 0–255)" } else { "" }
    }
}
