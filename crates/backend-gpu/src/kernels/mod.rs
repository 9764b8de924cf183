//! Joins the source of each kernel, and dispatches it.

mod classes;
mod elementwise;
mod gather;
mod layers;
mod product;
mod propagate;
mod sums;
#[cfg(test)]
mod tensor_tests;
mod tiling;
mod trace;
mod update;

use std::sync::Mutex;

use rbm_core::Draw;

pub(crate) use product::Term;
pub(crate) use propagate::{Conversion, Offsets};

use crate::device::{Call, Device, Matrix};
use layers::LayerTables;
use tiling::Tiling;

/// The text of a file in `wgsl/`.
macro_rules! wgsl {
    ($name:literal) => {
        include_str!(concat!("../wgsl/", $name, ".wgsl"))
    };
}
use wgsl;

/// The threads in a workgroup of a kernel that is no product.
const THREADS: usize = 256;

/// A device, and what its kernels keep between calls.
#[derive(Debug)]
pub(crate) struct Kernels {
    pub device: Device,
    tiling: Tiling,
    layers: LayerTables,
    /// Room for the parts of a product.
    parts: Mutex<Option<Matrix>>,
}

impl Kernels {
    pub fn new(device: Device) -> Self {
        Self {
            tiling: Tiling::of(&device.description),
            device,
            layers: LayerTables::default(),
            parts: Mutex::default(),
        }
    }
}

/// The source of one term of a sum, in which `#` stands for its number.
fn numbered(template: &str, term: usize) -> String {
    template.replace('#', &term.to_string())
}

/// Gives `random.wgsl` its arguments.
fn pass_draw(call: &mut Call, draw: Option<Draw>) {
    let (key, first_row) = draw.map_or((0, 0), |draw| (draw.key.bits(), draw.first_row as u64));
    call.word("key_low", key as u32).word("key_high", (key >> 32) as u32);
    call.word("first_row_low", first_row as u32).word("first_row_high", (first_row >> 32) as u32);
}

/// Kernels check no bounds, so every shape is checked before a dispatch.
#[track_caller]
fn assert_shape(matrix: &Matrix, shape: (usize, usize)) {
    assert_eq!(matrix.shape(), shape, "a matrix has the wrong shape");
}

/// Whether a matrix of this `shape`, or of one row for all, has a row for each.
#[track_caller]
fn has_rows(matrix: &Matrix, shape: (usize, usize)) -> bool {
    assert_shape(matrix, (if matrix.rows == 1 { 1 } else { shape.0 }, shape.1));
    matrix.rows != 1
}
