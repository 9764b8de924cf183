//! The first half of a tiled kernel: a sum of matrix products.

use std::fmt::Write;
use std::hash::Hash;

use rbm_core::Operand;

use super::tiling::{TensorTile, Tiling};
use super::{assert_shape, numbered, wgsl};
use crate::device::{Call, Contents, Matrix};

/// `weight` · `left` · `right`.
pub(crate) struct Term<'a> {
    pub weight: f32,
    pub left: Operand<'a, Matrix>,
    pub right: Operand<'a, Matrix>,
}

impl Term<'_> {
    fn inner(&self) -> usize {
        if self.left.transposed { self.left.matrix.rows } else { self.left.matrix.columns }
    }
}

/// How a kernel gets its tile.
#[derive(Clone, Copy)]
enum Method<'a> {
    /// In single precision.
    Plain,
    /// From so many parts that an earlier kernel has left, one under another, each filled up to a multiple of 4 rows.
    Parts(&'a Matrix, usize),
    Tensor(TensorTile),
}

/// A sum of products, and the tiles that it is divided into.
pub(super) struct Product<'a> {
    pub shape: (usize, usize),
    pub tile: (usize, usize),
    /// The number of workgroups that divide the inner dimension of each tile.
    pub parts: usize,
    method: Method<'a>,
    terms: &'a [Term<'a>],
    tiling: Tiling,
}

impl<'a> Product<'a> {
    /// In single precision, in tiles of at least so many columns.
    pub fn plain(tiling: Tiling, shape: (usize, usize), terms: &'a [Term<'a>], least_columns: usize) -> Self {
        let tile = tiling.tile(shape, terms.iter().map(Term::inner).max().unwrap_or(0), least_columns);
        Self { shape, tile, parts: 1, method: Method::Plain, terms, tiling }
    }

    /// On tensor cores, if there are any and that pays. The terms have no weights, and no left side is transposed.
    pub fn on_tensor_cores(
        tiling: Tiling,
        shape: (usize, usize),
        terms: &'a [Term<'a>],
        least_columns: usize,
    ) -> Option<Self> {
        let left = terms.iter().map(|term| term.left.matrix.contents).min()?;
        let (tile, parts) =
            tiling.tensor_cores?.tile(shape, terms.iter().map(Term::inner).sum(), least_columns, left)?;
        Some(Self { shape, tile: tile.shape, parts, method: Method::Tensor(tile), terms, tiling })
    }

    /// The sum of its `parts`.
    pub fn summed(&self, parts: &'a Matrix, least_columns: usize) -> Self {
        let tile = self.tiling.tile(self.shape, 4 * self.parts, least_columns);
        Self { tile, parts: 1, method: Method::Parts(parts, self.parts), terms: &[], ..*self }
    }

    /// The number of workgroups, with so many tiles across the result.
    pub fn groups_with(&self, across: usize) -> usize {
        self.parts * self.shape.0.div_ceil(self.tile.0) * across
    }

    /// The number of workgroups, if the tiles do not overlap.
    pub fn groups(&self) -> usize {
        self.groups_with(self.shape.1.div_ceil(self.tile.1))
    }

    /// All that its source depends on, on one device.
    pub fn variant(&self) -> impl Hash + use<> {
        let sides = self.terms.iter().flat_map(|term| [term.left.transposed, term.right.transposed]);
        let sides = sides.fold(1_u32, |bits, is_transposed| 2 * bits + u32::from(is_transposed));
        match self.method {
            Method::Plain => (Some(sides), None),
            Method::Parts(..) => (None, None),
            Method::Tensor(tile) => (Some(sides), Some(tile)),
        }
    }

    /// A call with its arguments.
    pub fn call(&self) -> Call<'a> {
        let (rows, columns) = self.shape;
        let mut call = Call::new(self.shape);
        call.count("tile_rows", self.tile.0).count("tile_columns", self.tile.1);
        match self.method {
            Method::Parts(parts, count) => call.reads("parts", parts).count("parts", count),
            Method::Plain | Method::Tensor(_) => call.count("parts", self.parts),
        };
        for (index, term @ Term { weight, left, right }) in self.terms.iter().enumerate() {
            let inner = term.inner();
            assert_shape(left.matrix, if left.transposed { (inner, rows) } else { (rows, inner) });
            assert_shape(right.matrix, if right.transposed { (columns, inner) } else { (inner, columns) });
            call.term = index;
            match self.method {
                Method::Tensor(tile) if tile.left == Contents::BitsWithBytes => call.reads_bytes("left_#", left.matrix),
                _ => call.reads("left_#", left.matrix),
            };
            call.reads("right_#", right.matrix).count("inner_#", inner).number("weight_#", *weight);
        }
        call.term = 0;
        call
    }

    /// The start of a kernel, which defines `multiply` and `share_band`.
    pub fn source(&self) -> String {
        let each = |template: &str| (0..self.terms.len()).map(|term| numbered(template, term)).collect::<String>();
        let in_single_precision = || format!("const THREADS = {}u;\n{}", self.tiling.threads, wgsl!("product"));
        let mut text = match self.method {
            Method::Plain => format!(
                "{}{}fn terms(row: u32, column: u32, slice: u32, slices: u32) -> mat4x4f {{ return mat4x4f(){}; }}\n",
                in_single_precision(),
                each(wgsl!("product_term")),
                each(" + term_#(row, column, slice, slices)"),
            ),
            Method::Parts(..) => in_single_precision() + wgsl!("product_parts"),
            Method::Tensor(tile @ TensorTile { shape: (rows, columns), band, stage, left }) => format!(
                "{}{}{}{}const TILE_ROWS = {rows}u;\nconst TILE_COLUMNS = {columns}u;\n\
                 const BAND_ROWS = {band}u;\nconst STAGE = {stage}u;\nconst LEFT_PARTS = {}u;\n\
                 fn add_terms(sums: ptr<function, Sums>, corner: vec2u, own: vec2u, part: u32, thread: u32) {{ {} }}\n",
                self.tiling.tensor_cores.map_or("", |cores| cores.fragments),
                wgsl!("tensor"),
                if left == Contents::BitsWithBytes { wgsl!("left_bytes") } else { wgsl!("left_floats") },
                each(wgsl!("tensor_term")),
                tile.left_parts(),
                each("add_term_#(sums, corner, own, part, thread); "),
            ),
        };
        for (index, Term { left, right, .. }) in self.terms.iter().enumerate() {
            _ = writeln!(text, "const LEFT_TRANSPOSED_{index} = {};", left.transposed);
            _ = writeln!(text, "const RIGHT_TRANSPOSED_{index} = {};", right.transposed);
        }
        text + wgsl!("common")
    }

    /// The source of a kernel that draws nothing, and ends each quad with these statements.
    pub fn source_with(&self, finish: &str) -> String {
        format!(
            "{}{}fn prepare(top: u32, thread: u32) {{}}\n\
             fn finish(row: u32, column: u32, part: u32, product: vec4f) {{\n{finish}\n}}\n",
            self.source(),
            wgsl!("tiles")
        )
    }
}
