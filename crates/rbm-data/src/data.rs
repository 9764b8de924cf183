use std::sync::Arc;

use crate::read::source::{Contents, Source};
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

    /// Fails unless there are no labels, or one for each row. Setting the field does not check that.
    pub fn check_labels(&self) -> Result<(), Error> {
        let rows = self.features.rows();
        match self.labels.as_ref().map(|labels| labels.codes().len()).filter(|&count| count != rows) {
            Some(count) => Err(self.features.fault(format!("there are {rows} rows, but {count} labels"))),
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
        let mut codes = labels.codes().iter();
        let storage = features.copy(0..features.rows, |values, copy| {
            let code = codes.next().copied().flatten().map_or(f32::NAN, |code| code as f32);
            [&values[..at], &[code], &values[at..]].into_iter().for_each(|values| copy.extend(values));
        });
        let mut table = Table::new(features.rows, features.columns + 1, storage).with_words(at, labels.classes());
        table.words.extend(
            features.words.iter().map(|(&column, words)| (column + usize::from(column >= at), Arc::clone(words))),
        );
        table.names = features
            .names
            .as_ref()
            .map(|names| [&names[..at], &[place.name.clone().unwrap_or_default()], &names[at..]].concat());
        table
    }
}
