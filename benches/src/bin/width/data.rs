//! Random tables.

use anyhow::Result;
use rbm::{Data, Labels, Table};

/// What the cells of a case hold.
#[derive(Clone, Copy, Debug)]
pub enum Kind {
    /// Zeros and ones, with this share of ones.
    Binary(f64),
    /// Zeros and ones in sparse storage, with this share of ones.
    Sparse(f64),
    Real,
    /// Real numbers, a tenth of them missing.
    Gaps,
    /// One of this many words.
    Words(u64),
}

/// So many classes stand for a numeric label.
pub const NUMBER: u64 = 1000;

pub fn data(rows: usize, columns: usize, kind: Kind, classes: u64) -> Result<Data<'static>> {
    let bits = |at: usize| rbm_core::Key::new(0).child(at as u64).bits() >> 11;
    let uniform = move |at| bits(at) as f64 / (1_u64 << 53) as f64;
    let dense =
        |cell: &dyn Fn(usize) -> f32| Table::from_floats((0..rows * columns).map(cell).collect::<Vec<_>>(), columns);
    let table = match kind {
        Kind::Binary(share) => dense(&|at| f32::from(uniform(at) < share))?,
        Kind::Sparse(share) => {
            let each = (share * columns as f64) as usize;
            Table::from_entries(
                rows,
                columns,
                (0..rows * each).map(|at| (at / each, (bits(at) % columns as u64) as u32, 1.0)),
            )?
        }
        Kind::Real => dense(&|at| 10.0 * uniform(at) as f32)?,
        Kind::Gaps => dense(&|at| if bits(at) % 10 == 0 { f32::NAN } else { 10.0 * uniform(at) as f32 })?,
        Kind::Words(count) => {
            let words: Vec<String> = (0..count).map(|word| char::from(b'A' + word as u8).into()).collect();
            (0..columns)
                .fold(dense(&|at| (bits(at) % count) as f32)?, |table, column| table.with_words(column, words.clone()))
        }
    };
    let mut data = Data::from(table);
    data.labels = (classes > 0).then(|| Labels::new((0..rows).map(|row| bits(!row) % classes)));
    data.has_numeric_labels = (classes == NUMBER).then_some(true);
    Ok(data)
}
