//! Turns a dense array, from IDX, NPY or NPZ, into data.

use super::ReadOptions;
use super::array::Array;
use super::missing::Marks;
use super::source::Contents;
use crate::Data;
use crate::error::Fault;

/// Reads an array's first axis as rows. An array that holds just one of the model's rows needs no such axis.
pub(super) fn to_data(mut array: Array, options: &ReadOptions) -> Result<Data<'static>, Fault> {
    let contents = options.keep_source.then(|| Contents::Array(array.clone()));
    if options.schema.is_some_and(|schema| schema.columns.len() == array.values().len())
        && array.shape.first() > Some(&1)
    {
        array.shape.insert(0, 1);
    }
    let data = Data::from(Marks::new(&options.missing).blank(array.to_table()?)?);
    Ok(data.with_source(contents))
}
