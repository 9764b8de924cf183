//! A folder in MNIST's layout.

use std::path::{Path, PathBuf};

use super::Split;
use crate::{Error, Labels};

/// A kind of file: the word in its name, and its number of axes.
type Kind = (&'static str, u8);

pub(super) const IMAGES: Kind = ("images", 3);
pub(super) const LABELS: Kind = ("labels", 1);

pub(super) fn find(folder: &Path, split: Split, kind: Kind) -> Result<PathBuf, Error> {
    member(folder, split, kind)
        .ok_or_else(|| Error::in_file(folder, format!("the folder has no {}", names(split, kind)[0])))
}

pub(super) fn has_test_split(path: &Path) -> bool {
    [IMAGES, LABELS].into_iter().any(|kind| member(path, Split::Test, kind).is_some())
}

/// Whether the last tenth of the rows has about the same mix of classes as the whole.
pub(super) fn is_shuffled(labels: &Labels) -> bool {
    let shares = |codes: &[Option<u32>]| {
        let mut shares = vec![0.0; labels.classes().len()];
        codes.iter().flatten().for_each(|&code| shares[code as usize] += 1.0 / codes.len() as f64);
        shares
    };
    let codes = labels.codes();
    shares(codes).iter().zip(shares(&codes[codes.len() * 9 / 10..])).all(|(all, last)| (last - all).abs() < 0.2 * all)
}

fn names(split: Split, (kind, dimensions): Kind) -> Vec<String> {
    let half = if split == Split::Train { "train" } else { "t10k" };
    let name = |joint, ending| format!("{half}-{kind}{joint}idx{dimensions}-ubyte{ending}");
    ['-', '.']
        .into_iter()
        .flat_map(|joint| ["", ".gz", ".bz2", ".xz", ".zst"].map(|ending| name(joint, ending)))
        .collect()
}

fn member(folder: &Path, split: Split, kind: Kind) -> Option<PathBuf> {
    names(split, kind).into_iter().map(|name| folder.join(name)).find(|path| path.is_file())
}
