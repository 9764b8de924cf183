use std::path::{Path, PathBuf};

use crate::{Error, Labels, Table, read};

/// A half of a folder in MNIST's layout.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Split {
    /// The `train-` files.
    Train,
    /// The `t10k-` files.
    Test,
}

/// Rows of features, with their labels if they have any.
#[derive(Clone, Debug, PartialEq)]
pub struct Data<'a> {
    /// The features.
    pub features: Table<'a>,
    /// One label for each row.
    pub labels: Option<Labels>,
    /// Whether the rows are known to be in random order, so that the last ones may validate.
    pub shuffled: bool,
}

impl<'a> From<Table<'a>> for Data<'a> {
    fn from(features: Table<'a>) -> Self {
        Self { features, labels: None, shuffled: false }
    }
}

impl<'a> Data<'a> {
    /// Reads a file, or one half of a folder in MNIST's layout.
    pub fn open(path: impl AsRef<Path>, split: Split) -> Result<Self, Error> {
        let path = path.as_ref();
        if !path.is_dir() {
            return Ok(read::table(path)?.into());
        }
        let find = |kind| {
            member(path, split, kind)
                .ok_or_else(|| Error::in_file(path, format!("the folder has no {}", names(split, kind)[0])))
        };
        let (images, labels) = (find(IMAGES)?, find(LABELS)?);
        let data = Self::from(read::table(&images)?).with_labels(Labels::open(labels)?)?;
        // MNIST itself is shuffled, but a folder that only shares its layout may be sorted by class.
        Ok(Self { shuffled: data.labels.as_ref().is_some_and(is_shuffled), ..data })
    }

    /// Whether `path` is a folder with a test half.
    pub fn has_test_split(path: impl AsRef<Path>) -> bool {
        [IMAGES, LABELS].into_iter().any(|kind| member(path.as_ref(), Split::Test, kind).is_some())
    }

    /// The same rows with these labels.
    pub fn with_labels(self, labels: Labels) -> Result<Self, Error> {
        match (self.features.rows(), labels.codes().len()) {
            (rows, count) if rows == count => Ok(Self { labels: Some(labels), shuffled: false, ..self }),
            (rows, count) => Err(self.features.fault(format!("there are {rows} rows, but {count} labels"))),
        }
    }

    /// A copy of the given rows.
    pub fn select(&self, rows: &[usize]) -> Data<'static> {
        Data {
            features: self.features.select(rows),
            labels: self.labels.as_ref().map(|labels| labels.select(rows)),
            shuffled: false,
        }
    }
}

/// Whether the last tenth of the rows has about the same mix of classes as the whole.
fn is_shuffled(labels: &Labels) -> bool {
    let shares = |codes: &[Option<u32>]| {
        let mut shares = vec![0.0; labels.classes().len()];
        codes.iter().flatten().for_each(|&code| shares[code as usize] += 1.0 / codes.len() as f64);
        shares
    };
    let codes = labels.codes();
    shares(codes).iter().zip(shares(&codes[codes.len() * 9 / 10..])).all(|(all, last)| (last - all).abs() < 0.2 * all)
}

const IMAGES: (&str, u8) = ("images", 3);
const LABELS: (&str, u8) = ("labels", 1);

fn names(split: Split, (kind, dimensions): (&str, u8)) -> [String; 4] {
    let half = if split == Split::Train { "train" } else { "t10k" };
    [('-', ""), ('-', ".gz"), ('.', ""), ('.', ".gz")]
        .map(|(joint, ending)| format!("{half}-{kind}{joint}idx{dimensions}-ubyte{ending}"))
}

fn member(folder: &Path, split: Split, kind: (&str, u8)) -> Option<PathBuf> {
    names(split, kind).into_iter().map(|name| folder.join(name)).find(|path| path.is_file())
}
