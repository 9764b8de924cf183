//! A folder in MNIST's layout.

use std::path::{Path, PathBuf};

use crate::{Data, Error, Labels, ReadOptions};

/// A half of a folder in MNIST's layout.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Split {
    /// The `train-` files.
    Train,
    /// The `t10k-` files.
    Test,
}

pub(super) fn open(path: &Path, split: Split, options: &ReadOptions) -> Result<Data<'static>, Error> {
    let find = |kind| {
        member(path, split, kind)
            .ok_or_else(|| Error::in_file(path, format!("the folder has no {}", names(split, kind)[0])))
    };
    let images = find(IMAGES)?;
    let labels = find(LABELS)?;
    let data = Data::open_with(images, split, options)?.with_labels_from(labels)?;
    // MNIST itself is shuffled, but a folder that only shares its layout may be sorted by class.
    Ok(Data { shuffled: data.labels.as_ref().is_some_and(is_shuffled), ..data })
}

pub(crate) fn has_test_split(path: &Path) -> bool {
    [IMAGES, LABELS].into_iter().any(|kind| member(path, Split::Test, kind).is_some())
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

fn names(split: Split, (kind, dimensions): (&str, u8)) -> Vec<String> {
    let half = if split == Split::Train { "train" } else { "t10k" };
    let name = |joint, ending| format!("{half}-{kind}{joint}idx{dimensions}-ubyte{ending}");
    ['-', '.']
        .into_iter()
        .flat_map(|joint| ["", ".gz", ".bz2", ".xz", ".zst"].map(|ending| name(joint, ending)))
        .collect()
}

fn member(folder: &Path, split: Split, kind: (&str, u8)) -> Option<PathBuf> {
    names(split, kind).into_iter().map(|name| folder.join(name)).find(|path| path.is_file())
}
