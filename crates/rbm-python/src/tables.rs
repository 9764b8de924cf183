//! Tables, to and from NumPy.

use numpy::{PyArray1, PyArray2, PyArrayMethods, PyReadonlyArray1, PyReadonlyArray2, PyUntypedArrayMethods};
use pyo3::prelude::*;
use rbm::{Data, ReadOptions, Schema, Table};

use crate::calls::value_error;

#[derive(FromPyObject)]
enum Values<'py> {
    Floats(PyReadonlyArray2<'py, f32>),
    Doubles(PyReadonlyArray2<'py, f64>),
    Bytes(PyReadonlyArray2<'py, u8>),
    /// The number of columns, then SciPy's `indptr`, `indices` and `data`.
    Sparse(usize, PyReadonlyArray1<'py, i64>, PyReadonlyArray1<'py, u32>, PyReadonlyArray1<'py, f32>),
    /// Aligned sequences, each after its name.
    Sequences(Vec<(String, String)>),
}

/// The Python class `Cells`. Its arrays are in C order.
#[derive(FromPyObject)]
pub struct Cells<'py>(Values<'py>, Option<Vec<String>>, Vec<Words>);

/// A column, the words that its numbers stand for, and whether it is declared categorical.
type Words = (usize, Vec<String>, bool);

impl Cells<'_> {
    /// Data for a new model, or for one with this schema. It borrows dense values.
    pub fn data(&self, schema: Option<&Schema>) -> PyResult<Data<'_>> {
        let Self(values, names, words) = self;
        let table = match values {
            Values::Sequences(sequences) => {
                let sequences = sequences.iter().map(|(name, sequence)| (&**name, &**sequence));
                let mut data = Data::from_sequences(sequences, &ReadOptions { schema, ..ReadOptions::default() })
                    .map_err(|cause| value_error(format!("X: {cause}")))?;
                data.features.source = "X".into();
                return Ok(data);
            }
            Values::Floats(array) => Table::from_floats(array.as_slice()?, array.shape()[1]),
            Values::Doubles(array) => Table::from_doubles(array.as_slice()?, array.shape()[1]),
            Values::Bytes(array) => Table::from_bytes(array.as_slice()?, array.shape()[1]),
            Values::Sparse(width, starts, columns, values) => {
                let starts = starts.as_slice()?;
                let columns = columns.as_slice()?;
                let values = values.as_slice()?;
                let rows = starts.array_windows().enumerate();
                let entries = rows.flat_map(|(row, &[start, end])| {
                    (start as usize..end as usize).map(move |entry| (row, columns[entry], values[entry]))
                });
                Table::from_entries(starts.len() - 1, *width, entries)
            }
        };
        let mut table = table.map_err(value_error)?;
        table.names = names.clone();
        table.source = "X".into();
        let table = words.iter().fold(table, |table, (column, words, is_declared)| match is_declared {
            true => table.with_categories(*column, &words[..]),
            false => table.with_words(*column, &words[..]),
        });
        Ok(table.into())
    }
}

/// Gives the rows their `weights`, if there are any.
pub fn weighted<'a>(data: Data<'a>, weights: Option<PyReadonlyArray1<f64>>) -> PyResult<Data<'a>> {
    let Some(weights) = weights else { return Ok(data) };
    data.with_weights(weights.as_slice()?).map_err(value_error)
}

/// An array, the words that the numbers of some of its columns stand for, and the columns that have more digits.
pub type Answer<'py> = (Bound<'py, PyArray2<f32>>, Vec<(usize, Vec<String>)>, Vec<(usize, Bound<'py, PyArray1<f64>>)>);

pub fn answer<'py>(python: Python<'py>, table: Table) -> PyResult<Answer<'py>> {
    let shape = [table.rows(), table.columns()];
    let words = table.words().map(|(column, words)| (column, words.to_vec())).collect();
    let doubles = table.doubles().map(|(column, values)| (column, PyArray1::from_slice(python, values))).collect();
    Ok((PyArray1::from_vec(python, table.into_floats()).reshape(shape)?, words, doubles))
}
