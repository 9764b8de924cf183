use crate::{Error, encode_png};

/// Small grids are enlarged by a whole factor to about this many pixels across.
const TARGET_SIDE: usize = 900;
const GAP: usize = 2;
const BACKGROUND: u8 = 200;

/// How values become colours.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shading {
    /// Black for the lowest value of the whole grid, and white for the highest.
    Grey,
    /// Blue for negative, white for zero and red for positive. Each tile is scaled by its own largest magnitude.
    Signed,
}

/// Images of one size, side by side.
#[derive(Clone, Debug)]
pub struct Grid {
    /// The pixels of each tile, row after row.
    pub values: Vec<f32>,
    /// A tile's height and width.
    pub tile: [usize; 2],
    /// The number of tiles in a row.
    pub across: usize,
    /// How values become colours.
    pub shading: Shading,
}

fn extremes(values: &[f32]) -> (f32, f32) {
    values.iter().fold((f32::INFINITY, f32::NEG_INFINITY), |(low, high), &value| (low.min(value), high.max(value)))
}

/// The colour of a value from −1 (blue) to 1 (red).
pub(crate) fn signed_colour(value: f32) -> [u8; 3] {
    let full = if value < 0.0 { [33.0, 80.0, 160.0] } else { [178.0, 24.0, 43.0] };
    full.map(|channel: f32| (255.0 + (channel - 255.0) * value.abs()) as u8)
}

impl Grid {
    /// The bytes of a PNG file.
    pub fn png(&self) -> Result<Vec<u8>, Error> {
        let [height, width] = self.tile;
        let count = self
            .values
            .len()
            .checked_div(height * width)
            .filter(|&count| count > 0)
            .ok_or(Error::new("there is nothing in it"))?;
        let across = self.across.clamp(1, count);
        let down = count.div_ceil(across);
        let zoom = (TARGET_SIDE / (across * width).max(down * height)).clamp(1, 12);
        let step_across = width * zoom + GAP;
        let step_down = height * zoom + GAP;
        let total_width = across * step_across + GAP;
        let total_height = down * step_down + GAP;
        let mut pixels = vec![[BACKGROUND; 3]; total_width * total_height];
        let (low, high) = extremes(&self.values);
        for (index, tile) in self.values.chunks_exact(height * width).enumerate() {
            let largest = tile.iter().fold(f32::MIN_POSITIVE, |largest, value| value.abs().max(largest));
            let corner = (index / across * step_down + GAP) * total_width + index % across * step_across + GAP;
            for (y, x) in (0..height * zoom).flat_map(|y| (0..width * zoom).map(move |x| (y, x))) {
                let value = tile[y / zoom * width + x / zoom];
                pixels[corner + y * total_width + x] = match self.shading {
                    Shading::Grey => [(255.0 * (value - low) / (high - low)) as u8; 3],
                    Shading::Signed => signed_colour(value / largest),
                };
            }
        }
        encode_png(pixels.as_flattened(), total_width, total_height)
    }
}
