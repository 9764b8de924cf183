//! Zip archives of NumPy arrays, as `numpy.savez` and `scipy.sparse.save_npz` write them.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{Cursor, Read};
use std::path::Path;

use zip::ZipArchive;

use super::array::{Array, Number};
use super::compression::check_growth;
use super::missing::Marks;
use super::source::Contents;
use super::{LabelColumn, ReadOptions, Split, contents, dense, npy};
use crate::cell::Cell;
use crate::error::Fault;
use crate::storage::Buffer;
use crate::{Data, Labels, Table};

pub(super) const MAGIC: &[u8] = b"PK\x03\x04";
/// The names under which an archive may hold features and labels, in any case.
const PAIRS: [[&str; 2]; 5] =
    [["x", "y"], ["x_train", "y_train"], ["data", "target"], ["images", "labels"], ["features", "labels"]];
/// The most empty rows in a sparse file, since a tiny file can claim any shape, and each row takes memory.
const MAX_EMPTY_ROWS: usize = 10_000_000;

struct Archive<'a> {
    zip: ZipArchive<Cursor<&'a [u8]>>,
    size: u64,
    /// The names of the arrays, without `.npy`.
    names: Vec<String>,
}

impl<'a> Archive<'a> {
    fn new(bytes: &'a [u8]) -> Result<Self, Fault> {
        let zip = ZipArchive::new(Cursor::new(bytes))
            .map_err(|cause| format!("the NPZ file or workbook is cut short or damaged ({cause})"))?;
        let names: Vec<String> =
            zip.file_names().flatten().filter_map(|name| name.strip_suffix(".npy").map(str::to_owned)).collect();
        match names.is_empty() {
            true => Err("this is a zip archive, but neither NPZ nor a workbook: unpack it".into()),
            false => Ok(Self { zip, size: bytes.len() as u64, names }),
        }
    }

    fn find(&self, wanted: &str) -> Option<String> {
        self.names.iter().find(|name| name.eq_ignore_ascii_case(wanted)).cloned()
    }

    fn bytes(&mut self, name: &str) -> Result<Vec<u8>, Fault> {
        let member = self
            .zip
            .by_name(&format!("{name}.npy"))
            .map_err(|cause| format!("cannot read its array `{name}` ({cause})"))?;
        let size = member.size();
        let mut bytes = Vec::new();
        check_growth(member.compressed_size().min(self.size), size)?;
        member
            .take(size.saturating_add(1))
            .read_to_end(&mut bytes)
            .map_err(|cause| format!("its array `{name}` is damaged ({cause})"))?;
        Ok(bytes)
    }

    fn array(&mut self, name: &str) -> Result<Array, Fault> {
        npy::parse(&Buffer::Read(self.bytes(name)?).into()).map_err(|cause| format!("`{name}`: {cause}").into())
    }

    fn labels(&mut self, name: &str, options: &ReadOptions) -> Result<Labels, Fault> {
        npy::labels(&Buffer::Read(self.bytes(name)?).into(), options)
            .map_err(|cause| format!("`{name}`: {cause}").into())
    }

    /// The names of the features and of the labels.
    fn roles(&self, split: Split) -> Result<(String, Option<String>), Fault> {
        let test = (split == Split::Test).then_some(&["x_test", "y_test"]);
        let paired = test
            .into_iter()
            .chain(&PAIRS)
            .find_map(|[features, labels]| Some((self.find(features)?, self.find(labels))));
        let only = (self.names.len() == 1).then(|| (self.names[0].clone(), None));
        Ok(only.or(paired).ok_or_else(|| {
            format!("it holds the arrays {}: name the features `x` and the labels `y`", self.names.join(", "))
        })?)
    }

    fn indices(&mut self, name: &str) -> Result<Vec<u32>, Fault> {
        let index = |value: f64| Some(value as u32).filter(|&index| f64::from(index) == value);
        Ok(self
            .array(name)?
            .values()
            .map(index)
            .collect::<Option<_>>()
            .ok_or_else(|| format!("its array `{name}` holds an impossible index"))?)
    }

    fn sparse(&mut self, options: &ReadOptions) -> Result<Data<'static>, Fault> {
        // The name of the layout is the end of a tiny array, in bytes or in UTF-32.
        let layout: Vec<u8> = self.bytes("format")?.into_iter().filter(|&byte| byte != 0).collect();
        let &[rows, columns] = &self.indices("shape")?[..] else {
            return Err("the sparse array is not two-dimensional".into());
        };
        let rows = rows as usize;
        let array = self.array("data")?;
        let values: Vec<f32> = array.values().map(|value| value as f32).collect();
        if rows == 0 || rows > values.len() + MAX_EMPTY_ROWS {
            return Err(format!("the sparse array claims {rows} rows, and has {} values", values.len()).into());
        }
        let (row_of, column_of) = match layout.last_chunk() {
            Some(b"csr") => (expand(&self.indices("indptr")?, values.len())?, self.indices("indices")?),
            Some(b"csc") => (self.indices("indices")?, expand(&self.indices("indptr")?, values.len())?),
            Some(b"coo") => (self.indices("row")?, self.indices("col")?),
            _ => {
                return Err(
                    "only sparse arrays in CSR, CSC or COO layout can be read: convert it with `.tocsr()`".into()
                );
            }
        };
        if [row_of.len(), column_of.len()] != [values.len(); 2] {
            return Err("the sparse array has other numbers of indices than of values".into());
        }
        let entries = (0..values.len()).map(|at| (row_of[at] as usize, column_of[at], values[at]));
        let mut table = Table::from_entries(rows, columns as usize, entries)?;
        if array.element.number == Number::Boolean {
            // Repeated entries add up, and SciPy's sum of two truths is true.
            table = table.map(|sum| sum.min(1.0)).expect("zero stays zero");
        }
        let contents =
            options.keep_source.then(|| Contents::Sparse(exact_sums(&array, row_of.into_iter().zip(column_of))));
        Ok(Data::from(Marks::new(&options.missing).blank(table)?).with_source(contents))
    }
}

/// The value of each cell, where single precision would lose digits.
fn exact_sums(values: &Array, places: impl Iterator<Item = (u32, u32)>) -> BTreeMap<(u32, u32), Cell<'static>> {
    let mut sums = BTreeMap::new();
    for (place, cell) in places.zip(values.cells()).filter(|_| !values.element.fits_single()) {
        let sum = match (sums.remove(&place), cell) {
            (None, cell) => cell,
            (Some(Cell::Integer(sum)), Cell::Integer(number)) => Cell::Integer(sum + number),
            (Some(sum), cell) => Cell::Double(sum.to_f64() + cell.to_f64()),
        };
        sums.insert(place, sum);
    }
    sums
}

/// The row (CSR) or column (CSC) of each entry, from SciPy's `indptr`.
fn expand(starts: &[u32], entries: usize) -> Result<Vec<u32>, Fault> {
    if starts.first() != Some(&0) || !starts.is_sorted() || starts.last().is_some_and(|&end| end as usize != entries) {
        return Err("the sparse array's `indptr` does not fit its values".into());
    }
    Ok(starts.array_windows().zip(0..).flat_map(|([start, end], line)| (*start..*end).map(move |_| line)).collect())
}

pub(super) fn parse(bytes: &[u8], split: Split, options: &ReadOptions) -> Result<Data<'static>, Fault> {
    let mut archive = Archive::new(bytes)?;
    if archive.find("format").is_some() && archive.find("shape").is_some() {
        return archive.sparse(options);
    }
    let (features, labels) = archive.roles(split)?;
    let mut data = dense::to_data(archive.array(&features)?, options)?;
    let unused: Vec<_> =
        archive.names.iter().filter(|&name| *name != features && Some(name) != labels.as_ref()).cloned().collect();
    data.notes
        .extend((!unused.is_empty()).then(|| format!("reading the array `{features}`, and not {}", unused.join(", "))));
    match labels.filter(|_| options.label != LabelColumn::Absent) {
        Some(labels) => Ok(data.with_labels(archive.labels(&labels, options)?)?),
        None => Ok(data),
    }
}

pub(super) fn labels(bytes: &[u8], options: &ReadOptions) -> Result<Labels, Fault> {
    let mut archive = Archive::new(bytes)?;
    let (only, labels) = archive.roles(Split::Train)?;
    archive.labels(&labels.unwrap_or(only), options)
}

/// Each array of an archive that has several, with its name.
pub(crate) fn arrays(path: &Path) -> Result<Vec<(String, Table<'static>)>, Fault> {
    let mut start = Vec::new();
    File::open(path)?.take(MAGIC.len() as u64).read_to_end(&mut start)?;
    let bytes = (start == MAGIC).then(|| contents::load(path)).transpose()?;
    let archive = bytes.as_deref().map(Archive::new).transpose()?;
    let Some(mut archive) = archive.filter(|archive| archive.names.len() > 1 && archive.find("indptr").is_none())
    else {
        return Ok(Vec::new());
    };
    archive.names.clone().into_iter().map(|name| Ok((name.clone(), archive.array(&name)?.to_table()?))).collect()
}
