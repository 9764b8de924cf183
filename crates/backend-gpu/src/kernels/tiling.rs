//! Divides a product into tiles that suit a device.

use super::wgsl;
use crate::device::{Contents, Description};

/// The cells that each thread sums in single precision.
const BLOCK_CELLS: usize = 16;
const MOST_SLICES: usize = 64;
/// With fewer tiles on tensor cores, the inner dimension is divided into parts of at least some length.
const ENOUGH_TENSOR_GROUPS: usize = 128;
const SHORTEST_PART: usize = 256;

/// What a device is good at.
#[derive(Clone, Copy, Debug)]
pub(super) struct Tiling {
    /// The threads in a workgroup of a product in single precision.
    pub threads: usize,
    /// About how many workgroups keep it busy.
    pub enough_groups: usize,
    pub tensor_cores: Option<TensorCores>,
}

/// How a device's tensor cores are reached, and when that pays.
#[derive(Clone, Copy, Debug)]
pub(super) struct TensorCores {
    /// The source of the operations on fragments.
    pub fragments: &'static str,
    pub least_multiplications: usize,
    pub shared_bytes: usize,
}

/// The constants of `tensor.wgsl`.
#[derive(Clone, Copy, Hash)]
pub(super) struct TensorTile {
    pub shape: (usize, usize),
    /// The rows of the result that are in shared memory at a time.
    pub band: usize,
    /// The inner values that are there at a time.
    pub stage: usize,
    pub left: Contents,
}

impl Tiling {
    pub const HARDWARE: Self = Self { threads: 256, enough_groups: 256, tensor_cores: None };
    /// A software device spends as long on an idle thread as on a busy one.
    const SOFTWARE: Self = Self { threads: 32, enough_groups: 2, tensor_cores: None };

    pub fn of(device: &Description) -> Self {
        let tensor_cores = device.uses_tensor_cores.then_some(TensorCores::NATIVE);
        Self { tensor_cores, ..if device.is_software { Self::SOFTWARE } else { Self::HARDWARE } }
    }

    /// The widest tile: one row of blocks.
    pub fn most_columns(self) -> usize {
        4 * self.threads
    }

    /// The rows and columns of a tile in single precision. Tiles shrink, and so divide the `inner` dimension into more
    /// slices, until there are enough of them.
    pub fn tile(self, (rows, columns): (usize, usize), inner: usize, least_columns: usize) -> (usize, usize) {
        let cells = BLOCK_CELLS * self.threads;
        let all_rows = rows.next_power_of_two().max(4);
        // A tile is about square, unless the result is thinner than that.
        let usual_width = cells.isqrt().next_power_of_two().max(cells / all_rows);
        let mut width = columns.next_power_of_two().min(usual_width).max(least_columns);
        let mut height = all_rows.min(cells / width);
        loop {
            let slices = cells / (height * width);
            let are_enough = rows.div_ceil(height) * columns.div_ceil(width) >= self.enough_groups;
            if are_enough || slices >= MOST_SLICES || 16 * slices > inner {
                return (height, width);
            } else if width > least_columns && width > height {
                width /= 2;
            } else if height > 4 {
                height /= 2;
            } else {
                return (height, width);
            }
        }
    }
}

impl TensorCores {
    pub const NATIVE: Self =
        Self { fragments: wgsl!("fragments"), least_multiplications: 1 << 27, shared_bytes: 48 << 10 };

    /// The tile of a product whose `left` side has these contents, and the number of parts of its inner dimension.
    /// Only the speed depends on the contents: the sums are the same.
    pub fn tile(
        self,
        (rows, columns): (usize, usize),
        inner: usize,
        least_columns: usize,
        left: Contents,
    ) -> Option<(TensorTile, usize)> {
        if rows * columns * inner < self.least_multiplications {
            return None;
        }
        let fits = |tile: &TensorTile| tile.shape.1 >= least_columns && tile.shared_bytes() <= self.shared_bytes;
        // A wider tile wastes less beside its categorical units.
        let best = if least_columns <= 4 { (128, 64) } else { (64, 128) };
        let least = |shape| TensorTile { shape, band: 32, stage: 32, left: Contents::Numbers };
        let shape = [best, (64, 64)].map(least).into_iter().find(fits)?.shape;
        let sized = |(stage, band)| TensorTile { shape, band, stage, left };
        let tile = [(64, 64), (64, 32), (32, 64), (32, 32)].map(sized).into_iter().find(fits)?;
        let tiles = rows.div_ceil(shape.0) * columns.div_ceil(shape.1);
        let parts = (ENOUGH_TENSOR_GROUPS / tiles).min(inner / SHORTEST_PART);
        // Parts take a second dispatch.
        Some((tile, if parts < 4 { 1 } else { parts }))
    }
}

impl TensorTile {
    /// The number of 16-bit floats that a value of the left side takes.
    pub fn left_parts(self) -> usize {
        if self.left == Contents::Numbers { 2 } else { 1 }
    }

    fn shared_bytes(self) -> usize {
        let (rows, columns) = self.shape;
        let halves = (self.stage + 8) * (self.left_parts() * rows + 2 * columns);
        let keys = 2 * rows;
        2 * halves + 4 * (self.band * (columns + 4) + keys)
    }
}
