//! The public calls that read data and labels from a file or a folder.

use std::path::Path;

use super::{ReadOptions, Split, file, folder};
use crate::storage::Buffer;
use crate::text::{any_number, quoted};
use crate::{Data, Error, Ids, Labels};

impl Data<'_> {
    /// Reads a file, or one half of a folder in MNIST's layout. The path `-` is standard input.
    pub fn open(path: impl AsRef<Path>, split: Split) -> Result<Self, Error> {
        Self::open_with(path, split, &ReadOptions::default())
    }

    /// Reads a file or a folder as the options say.
    pub fn open_with(path: impl AsRef<Path>, split: Split, options: &ReadOptions) -> Result<Self, Error> {
        let path = path.as_ref();
        if path.is_dir() { open_folder(path, split, options) } else { file::open(path, split, options) }
    }

    /// Reads the contents of a file.
    pub fn parse(bytes: Vec<u8>, options: &ReadOptions) -> Result<Self, Error> {
        file::parse(Buffer::Read(bytes), Split::Train, options).map_err(|fault| Error(fault.to_string()))
    }

    /// Whether `path` is a folder with a test half.
    pub fn has_test_split(path: impl AsRef<Path>) -> bool {
        folder::has_test_split(path.as_ref())
    }

    /// Attaches the labels in a file. If both files have IDs, they must be in the same order.
    pub fn with_labels_from(self, path: impl AsRef<Path>) -> Result<Self, Error> {
        let path = path.as_ref();
        let rows = self.features.rows();
        let source = &self.features.source;
        let (labels, ids) = file::labels(path, Some(&self))?;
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
}

impl Data<'_> {
    /// Attaches the weights in a file, which is laid out as a file of labels is.
    pub fn with_weights_from(self, path: impl AsRef<Path>) -> Result<Self, Error> {
        let path = path.as_ref();
        let (texts, _) = file::labels(path, Some(&self))?;
        let weight = |text: Option<&str>| match text {
            Some(text) => {
                any_number(text).ok_or_else(|| Error::in_file(path, format!("{} is not a weight", quoted(text))))
            }
            None => Ok(f64::NAN),
        };
        self.with_weights(&texts.iter().map(weight).collect::<Result<Vec<_>, _>>()?)
    }
}

impl Labels {
    /// Reads a file with one label for each row. NaN marks a row without one.
    pub fn open(path: impl AsRef<Path>) -> Result<Self, Error> {
        Ok(file::labels(path.as_ref(), None)?.0)
    }
}

fn open_folder(path: &Path, split: Split, options: &ReadOptions) -> Result<Data<'static>, Error> {
    options.refuse_choices_for(None).map_err(|fault| Error::in_file(path, fault))?;
    let images = folder::find(path, split, folder::IMAGES)?;
    let labels = folder::find(path, split, folder::LABELS)?;
    let data = file::open(&images, split, options)?.with_labels_from(labels)?;
    // MNIST itself is shuffled, but a folder that only shares its layout may be sorted by class.
    Ok(Data { shuffled: data.labels.as_ref().is_some_and(folder::is_shuffled), ..data })
}
