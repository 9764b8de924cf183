//! Product, bias, activation, draw and clamp, in one kernel.

use rbm_core::{Draw, Output, Unit, Units};

use super::layers::{Function, least_tile_columns, unit_functions};
use super::product::Product;
use super::tiling::Tiling;
use super::{Kernels, THREADS, Term, assert_shape, has_rows, numbered, pass_draw, wgsl};
use crate::device::{Call, Contents, Matrix, lock};

/// What turns a product into a layer's inputs: see [`Propagation`](rbm_core::Propagation).
#[derive(Clone, Copy)]
pub(crate) struct Offsets<'a> {
    pub bias: &'a Matrix,
    pub beta: f32,
    pub base: Option<&'a Matrix>,
}

impl<'a> Offsets<'a> {
    /// Gives `inputs.wgsl` its arguments.
    fn pass(self, call: &mut Call<'a>, shape: (usize, usize)) {
        self.base.inspect(|base| assert_shape(base, (1, shape.1)));
        call.reads("bias", self.bias).flag("has_bias_rows", has_rows(self.bias, shape)).number("beta", self.beta);
        call.reads("base", self.base).flag("has_base", self.base.is_some());
    }
}

/// What becomes of a layer's inputs: means, samples or both.
pub(crate) struct Conversion<'a> {
    pub units: Units<'a, Matrix>,
    pub clamp: Option<&'a Matrix>,
    pub means: Option<&'a mut Matrix>,
    pub samples: Option<(&'a mut Matrix, Draw)>,
}

impl<'a> Conversion<'a> {
    /// The matrix that can hold the inputs until they are converted.
    fn room(&mut self) -> &mut Matrix {
        let samples = self.samples.as_mut().map(|(samples, _)| &mut **samples);
        self.means.as_deref_mut().or(samples).expect("a conversion has a result")
    }

    /// Passes the results, as arrays of cells or of quads.
    fn pass<'b>(&'b mut self, call: &mut Call<'b>, by_cells: bool) {
        let shape = self.room().shape();
        let draw = self.samples.as_ref().map(|&(_, draw)| draw);
        let means = self.means.as_deref_mut();
        let samples = self.samples.as_mut().map(|(samples, _)| &mut **samples);
        [self.clamp, samples.as_deref()].into_iter().flatten().for_each(|matrix| assert_shape(matrix, shape));
        pass_draw(call, draw);
        call.flag("has_clamp", self.clamp.is_some()).flag("has_means", means.is_some());
        call.flag("has_samples", samples.is_some());
        match by_cells {
            true => {
                call.reads_cells("clamps", self.clamp).writes_cells("means", means).writes_cells("samples", samples)
            }
            false => call.reads("clamps", self.clamp).writes("means", means).writes_with_bytes("samples", samples),
        };
    }
}

/// The source that a conversion of these `types` of unit needs.
fn conversion_source(types: &[Unit]) -> String {
    unit_functions(types, &[Function::Mean, Function::Draw]) + wgsl!("random") + &numbered(wgsl!("layer"), 0)
}

impl Kernels {
    /// The most sources that a propagation has arguments for.
    pub const MOST_SOURCES: usize = 4;

    pub fn propagate(
        &self,
        terms: &[Term],
        offsets: Offsets,
        units: Units<Matrix>,
        clamp: Option<&Matrix>,
        output: Output<Matrix>,
    ) {
        let (means, samples) = match output {
            Output::Inputs(inputs) => return self.write_inputs(terms, offsets, inputs),
            Output::Means(means) => (Some(means), None),
            Output::Samples(samples, draw) => (None, Some((samples, draw))),
            Output::Both { means, samples, draw } => (Some(means), Some((samples, draw))),
        };
        let mut conversion = Conversion { units, clamp, means, samples };
        let shape = conversion.room().shape();
        let least_columns = least_tile_columns(units.layer);
        // Every number that a user reads stays in single precision.
        let tensor_cores = self.tiling.tensor_cores.filter(|_| conversion.means.is_none());
        let tiling = Tiling { tensor_cores, ..self.tiling };
        let contents = match clamp.is_none() && units.layer.is_discrete() {
            true if tensor_cores.is_some() && units.layer.is_binary() => Contents::BitsWithBytes,
            true => Contents::Bits,
            false => Contents::Numbers,
        };
        if let (Contents::BitsWithBytes, Some((samples, _))) = (contents, &mut conversion.samples) {
            self.device.add_bytes(samples);
        }
        match Product::on_tensor_cores(tiling, shape, terms, least_columns) {
            Some(product) if product.parts > 1 => self.with_parts(&product, |parts| {
                self.convert(&product.summed(parts, least_columns), offsets, &mut conversion)
            }),
            Some(product) => self.convert(&product, offsets, &mut conversion),
            None if least_columns <= tiling.most_columns() => {
                self.convert(&Product::plain(tiling, shape, terms, least_columns), offsets, &mut conversion)
            }
            None => {
                self.write_inputs(terms, offsets, conversion.room());
                self.convert_in_place(&mut conversion);
            }
        }
        if let Some((samples, _)) = conversion.samples {
            samples.contents = contents;
        }
    }

    fn write_inputs(&self, terms: &[Term], offsets: Offsets, inputs: &mut Matrix) {
        const FINISH: &str =
            "result[quad_at(row, column, arguments.columns)] = padded(inputs(row, column, product), column);";
        let product = Product::plain(self.tiling, inputs.shape(), terms, 4);
        let mut call = product.call();
        offsets.pass(&mut call, product.shape);
        call.writes("result", inputs);
        let source = || product.source_with(FINISH) + wgsl!("inputs");
        self.device.dispatch(("inputs", product.variant()), call, product.groups(), source);
    }

    /// Lends the parts of a product whose inner dimension is divided among workgroups.
    fn with_parts(&self, product: &Product, reader: impl FnOnce(&Matrix)) {
        const FINISH: &str =
            "result[quad_at(part * ((arguments.rows + 3) & ~3u) + row, column, arguments.columns)] = product;";
        let rows = product.parts * product.shape.0.next_multiple_of(4);
        let mut kept = lock(&self.parts);
        kept.take_if(|room| Matrix::bytes(room.rows, room.columns) < Matrix::bytes(rows, product.shape.1));
        let room = kept.get_or_insert_with(|| self.device.zeros(rows, product.shape.1));
        let mut call = product.call();
        call.writes("result", &mut *room);
        let source = || product.source_with(FINISH);
        self.device.dispatch(("parts", product.variant()), call, product.groups(), source);
        reader(room);
    }

    fn convert(&self, product: &Product, offsets: Offsets, conversion: &mut Conversion) {
        let table = self.tiled_table(conversion.units.layer, product.tile.1);
        let has_blocks = table.types.contains(&Unit::Categorical);
        let mut call = product.call();
        offsets.pass(&mut call, product.shape);
        table.pass(&mut call, conversion.units, product.shape.1);
        conversion.pass(&mut call, has_blocks);
        call.count("tiles", table.tiles);
        let source = || {
            let finish = match has_blocks {
                true => [wgsl!("unit_tiles"), wgsl!("convert_cells")],
                false => [wgsl!("tiles"), wgsl!("convert_quads")],
            };
            product.source() + wgsl!("inputs") + wgsl!("keys") + &finish.concat() + &conversion_source(&table.types)
        };
        self.device.dispatch(
            ("propagate", product.variant(), &table.types),
            call,
            product.groups_with(table.tiles),
            source,
        );
    }

    /// Converts the inputs that the means hold, or else the samples.
    pub fn convert_in_place(&self, conversion: &mut Conversion) {
        let shape = conversion.room().shape();
        let table = self.table(conversion.units.layer);
        let mut call = Call::new(shape);
        table.pass(&mut call, conversion.units, shape.1);
        conversion.pass(&mut call, true);
        let source =
            || [wgsl!("common"), wgsl!("each_unit"), wgsl!("convert_cells"), &conversion_source(&table.types)].concat();
        self.device.dispatch(("convert", &table.types), call, (shape.0 * table.units).div_ceil(THREADS), source);
    }
}
