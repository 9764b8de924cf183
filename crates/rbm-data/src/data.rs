use std::sync::Arc;

use crate::read::source::{Contents, Source};
use crate::text::number;
use crate::{Error, Labels, Origin, Table};

/// A column that tells the rows apart. It is no feature, but goes with them into the results.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Ids {
    /// Its name.
    pub name: String,
    /// Its text in each row.
    pub values: Vec<String>,
}

/// Rows of features, with their labels if they have any.
#[derive(Clone, Debug)]
pub struct Data<'a> {
    /// The features.
    pub features: Table<'a>,
    /// One label for each row.
    pub labels: Option<Labels>,
    /// Whether the labels are quantities or classes, if that was declared.
    pub has_numeric_labels: Option<bool>,
    /// How much each row counts, unless all count alike.
    pub(crate) weights: Option<Vec<f32>>,
    /// The columns that name the rows.
    pub ids: Vec<Ids>,
    /// What the reader decided that the user should know.
    pub notes: Vec<String>,
    /// How the file was laid out.
    pub origin: Origin,
    /// Whether the rows are known to be in random order, so that the last ones may validate.
    pub shuffled: bool,
    /// The file itself, if [`crate::ReadOptions::keep_source`] was set.
    pub(crate) source: Option<Arc<Source>>,
}

impl<'a> From<Table<'a>> for Data<'a> {
    fn from(features: Table<'a>) -> Self {
        Self {
            features,
            labels: None,
            has_numeric_labels: None,
            weights: None,
            ids: Vec::new(),
            notes: Vec::new(),
            origin: Origin::default(),
            shuffled: false,
            source: None,
        }
    }
}

impl Data<'static> {
    /// Keeps the contents that the data was read from, if they are given.
    pub(crate) fn with_source(self, contents: Option<Contents>) -> Self {
        let source =
            |contents| Source { contents, features: self.features.clone(), labels: self.labels.clone() }.into();
        Self { source: contents.map(source), ..self }
    }
}

impl Data<'_> {
    /// Attaches these labels, one for each row.
    pub fn with_labels(self, labels: Labels) -> Result<Self, Error> {
        let data = Self { labels: Some(labels), shuffled: false, ..self };
        data.check_labels()?;
        Ok(data)
    }

    /// Lets each row count as much as its weight, which is 0 or more. Only their ratios matter.
    pub fn with_weights(self, weights: &[f64]) -> Result<Self, Error> {
        if let Some(row) = weights.iter().position(|weight| !(0.0..f64::INFINITY).contains(weight)) {
            let found = if weights[row].is_nan() { "missing".into() } else { weights[row].to_string() };
            return Err(self
                .features
                .fault(format!("the weight of row {} is {found}, and must be 0 or more", row + 1)));
        }
        let largest = weights.iter().copied().fold(0.0, f64::max);
        let data = Self { weights: Some(weights.iter().map(|weight| (weight / largest) as f32).collect()), ..self };
        data.check_labels()?;
        if largest > 0.0 { Ok(data) } else { Err(data.features.fault("the weight of every row is zero")) }
    }

    /// The weight of each row, as a share of the largest. Empty if all count alike.
    pub fn weights(&self) -> &[f32] {
        self.weights.as_deref().unwrap_or_default()
    }

    /// Fails unless any labels, and any weights, are one for each row. Setting the fields does not check that.
    pub fn check_labels(&self) -> Result<(), Error> {
        let rows = self.features.rows();
        let labels = self.labels.as_ref().map(|labels| (labels.codes().len(), "labels"));
        let weights = self.weights.as_ref().map(|weights| (weights.len(), "weights"));
        match labels.into_iter().chain(weights).find(|&(count, _)| count != rows) {
            Some((count, name)) => Err(self.features.fault(format!("there are {rows} rows, but {count} {name}"))),
            None => Ok(()),
        }
    }

    /// A copy of the given rows.
    pub fn select(&self, rows: &[usize]) -> Data<'static> {
        let ids = |ids: &Ids| Ids {
            name: ids.name.clone(),
            values: rows.iter().map(|&row| ids.values[row].clone()).collect(),
        };
        Data {
            labels: self.labels.as_ref().map(|labels| labels.select(rows)),
            has_numeric_labels: self.has_numeric_labels,
            weights: self.weights.as_ref().map(|weights| rows.iter().map(|&row| weights[row]).collect()),
            ids: self.ids.iter().map(ids).collect(),
            origin: self.origin.clone(),
            ..self.features.select(rows).into()
        }
    }

    /// The position of the labels' column in [`Self::joined`].
    pub(crate) fn label_column(&self) -> Option<usize> {
        let place = self.origin.label.as_ref().filter(|_| self.labels.is_some())?;
        let skipped_before = self.origin.skipped.iter().filter(|other| other.position < place.position).count();
        Some(place.position.saturating_sub(skipped_before).min(self.features.columns))
    }

    /// The features, with the labels as a column where the file had them as one.
    pub fn joined(&self) -> Table<'static> {
        let features = &self.features;
        let (Some(labels), Some(place), Some(at)) = (&self.labels, &self.origin.label, self.label_column()) else {
            return features.select(&(0..features.rows).collect::<Vec<_>>());
        };
        let numbers = (self.has_numeric_labels == Some(true)).then_some(labels.classes());
        let numbers: Option<Vec<f64>> =
            numbers.and_then(|texts| texts.iter().map(|text| number(text, self.origin.decimal())).collect());
        let stored = |code: u32| numbers.as_ref().map_or(code.into(), |numbers| numbers[code as usize]);
        let cells: Arc<[f64]> = labels.codes().iter().map(|code| code.map_or(f64::NAN, stored)).collect();
        let mut rest = cells.iter();
        let storage = features.copy(0..features.rows, |values, copy| {
            let cell = rest.next().map_or(f32::NAN, |&cell| cell as f32);
            [&values[..at], &[cell], &values[at..]].into_iter().for_each(|values| copy.extend(values));
        });
        let mut table = Table::new(features.rows, features.columns + 1, storage);
        let shifted = |column: usize| column + usize::from(column >= at);
        table.words.extend(features.words.iter().map(|(&column, words)| (shifted(column), Arc::clone(words))));
        table.doubles.extend(features.doubles.iter().map(|(&column, values)| (shifted(column), Arc::clone(values))));
        match numbers {
            Some(_) => drop(table.doubles.insert(at, cells)),
            None => drop(table.words.insert(at, labels.classes().into())),
        }
        table.names = features
            .names
            .as_ref()
            .map(|names| [&names[..at], &[place.name.clone().unwrap_or_default()], &names[at..]].concat());
        table
    }
}
