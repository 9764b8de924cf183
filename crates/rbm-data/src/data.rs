use std::path::Path;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::{Error, Format, Labels, ReadOptions, Split, Table, read};

/// A column that tells the rows apart. It is no feature, but goes with them into the results.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Ids {
    /// Its name.
    pub name: String,
    /// Its text in each row.
    pub values: Vec<String>,
}

/// A column of a file.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Place {
    /// Its place, from 0.
    pub position: usize,
    /// Its name, if the file has a header.
    pub name: Option<String>,
}

/// How a file was laid out, so that later files are read alike, and samples written alike.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Origin {
    /// Its format, if that is one of text.
    pub format: Option<Format>,
    /// The column that held the labels.
    pub label: Option<Place>,
    /// The columns that were neither features nor the label.
    pub skipped: Vec<Place>,
    /// The marks of a missing cell that were declared for it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub missing: Vec<String>,
    /// The encoding that was named for it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub encoding: Option<String>,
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
    /// The file itself, if [`ReadOptions::keep_source`] was set.
    pub(crate) source: Option<Arc<read::source::Source>>,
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

impl<'a> Data<'a> {
    /// Reads a file, or one half of a folder in MNIST's layout. The path `-` is standard input.
    pub fn open(path: impl AsRef<Path>, split: Split) -> Result<Self, Error> {
        Self::open_with(path, split, &ReadOptions::default())
    }

    /// Reads a file or a folder as the options say.
    pub fn open_with(path: impl AsRef<Path>, split: Split, options: &ReadOptions) -> Result<Self, Error> {
        read::open(path.as_ref(), split, options)
    }

    /// Reads the contents of a file.
    pub fn parse(bytes: Vec<u8>, options: &ReadOptions) -> Result<Self, Error> {
        read::parse(crate::storage::Buffer::Read(bytes), Split::Train, options)
            .map_err(|fault| Error(fault.to_string()))
    }

    /// Whether `path` is a folder with a test half.
    pub fn has_test_split(path: impl AsRef<Path>) -> bool {
        read::has_test_split(path.as_ref())
    }

    /// The same rows with these labels.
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

    /// The same rows with the labels in a file. IDs that both have must be in the same order.
    pub fn with_labels_from(self, path: impl AsRef<Path>) -> Result<Self, Error> {
        let path = path.as_ref();
        let rows = self.features.rows();
        let source = &self.features.source;
        let (labels, ids) = read::labels(path, Some(&self))?;
        if labels.codes().len() != rows {
            return Err(Error::in_file(
                path,
                format!("{source} has {rows} rows, but {} labels were read here", labels.codes().len()),
            ));
        }
        if let Some(Ids { name, .. }) =
            ids.iter().find(|ids| self.ids.iter().any(|own| own.name == ids.name && own.values != ids.values))
        {
            return Err(Error::in_file(
                path,
                format!("its IDs under `{name}` are not those of {source}, in the same order"),
            ));
        }
        self.with_labels(labels)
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

    /// The place of the labels in [`Self::joined`].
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
