//! Tells kernels about a layer: a table of its columns, and the functions of its types of unit.

use std::fmt::Write;
use std::sync::{Arc, Mutex};

use rbm_core::unit::{Distribution, MAX_PARAMETERS, Parameters};
use rbm_core::{Layer, Unit, Units, by_unit};

use super::trace::{Trace, Traced};
use super::{Kernels, assert_shape};
use crate::device::{Call, Matrix, lock};

/// Tables are kept for so many layers, which is more than one job has.
const MOST_TABLES: usize = 64;

const _: () = assert!(MAX_PARAMETERS <= 4, "the parameters of a unit are one vec4f");

/// A layer, as `layer.wgsl` reads it.
#[derive(Debug)]
pub(super) struct LayerTable {
    layer: Layer,
    tile_columns: usize,
    words: Matrix,
    /// Its types of unit, each once.
    pub types: Vec<Unit>,
    pub units: usize,
    /// The number of tiles that hold its units whole.
    pub tiles: usize,
}

/// The latest tables, the last used first.
#[derive(Debug, Default)]
pub(super) struct LayerTables(Mutex<Vec<Arc<LayerTable>>>);

/// The first column of each unit, and then the width.
fn unit_starts(layer: &Layer) -> Vec<usize> {
    let starts = layer.blocks().iter().flat_map(|block| block.columns.clone().take(block.units()));
    starts.chain([layer.width()]).collect()
}

/// The first unit of each tile, and then the number of units. A tile starts at a multiple of 4 columns.
fn tile_starts(unit_starts: &[usize], tile_columns: usize) -> Vec<usize> {
    let next = |&first: &usize| {
        let end = (unit_starts[first] & !3).saturating_add(tile_columns);
        let whole = unit_starts.partition_point(|&start| start <= end) - 1;
        (whole > first).then_some(whole)
    };
    std::iter::successors(Some(0), next).collect()
}

/// The fewest columns of a tile that has room for each unit of a layer.
pub(super) fn least_tile_columns(layer: &Layer) -> usize {
    let blocks = layer.blocks().iter().filter(|block| block.unit == Unit::Categorical);
    blocks.map(|block| block.columns.start % 4 + block.columns.len()).fold(4, usize::max).next_power_of_two()
}

impl Kernels {
    /// The table of a layer, for a kernel that takes it whole.
    pub(super) fn table(&self, layer: &Layer) -> Arc<LayerTable> {
        self.tiled_table(layer, usize::MAX)
    }

    /// The table of a layer, for tiles of at least [`least_tile_columns`].
    pub(super) fn tiled_table(&self, layer: &Layer, tile_columns: usize) -> Arc<LayerTable> {
        let mut tables = lock(&self.layers.0);
        match tables.iter().position(|table| table.tile_columns == tile_columns && table.layer == *layer) {
            Some(found) => tables[..=found].rotate_right(1),
            None => {
                tables.truncate(MOST_TABLES - 1);
                tables.insert(0, Arc::new(self.new_table(layer, tile_columns)));
            }
        }
        Arc::clone(&tables[0])
    }

    fn new_table(&self, layer: &Layer, tile_columns: usize) -> LayerTable {
        let units = unit_starts(layer);
        let tiles = tile_starts(&units, tile_columns);
        let by_column = layer.blocks().iter().flat_map(|block| block.columns.clone().map(|_| block.unit as u32));
        let words: Vec<u32> = by_column.chain(units.iter().chain(&tiles).map(|&start| start as u32)).collect();
        LayerTable {
            layer: layer.clone(),
            tile_columns,
            words: self.device.table(&words),
            types: distinct(layer.blocks().iter().map(|block| block.unit)),
            units: units.len() - 1,
            tiles: tiles.len() - 1,
        }
    }
}

/// Each of some types once, in a fixed order.
pub(super) fn distinct(types: impl Iterator<Item = Unit>) -> Vec<Unit> {
    let mut types: Vec<_> = types.collect();
    types.sort_by_key(|&unit| unit as u32);
    types.dedup();
    types
}

impl LayerTable {
    /// Gives `layer.wgsl` its arguments, for the present term of `call`, whose matrices have so many `columns`.
    pub fn pass<'a>(&'a self, call: &mut Call<'a>, units: Units<'a, Matrix>, columns: usize) {
        assert_eq!(self.layer.width(), columns, "a layer has the wrong width");
        let parameters = units.potential.map_or(0, |potential| {
            let parameters = self.layer.parameters();
            assert_shape(potential, (1, parameters * columns));
            parameters
        });
        call.table("layer_#", &self.words).reads_cells("potential_#", units.potential);
        call.count("width_#", columns).count("units_#", self.units).count("parameters_#", parameters);
    }
}

/// A function of a unit's parameters and one number.
#[derive(Clone, Copy)]
pub(super) enum Function {
    Mean,
    /// It also takes a row's key and a column, and needs `random.wgsl`.
    Draw,
    Cumulant,
    Potential,
    /// It returns a vec4f.
    CumulantGradient,
}

impl Function {
    fn signature(self) -> &'static str {
        match self {
            Self::Mean => "unit_mean(kind: u32, parameters: vec4f, x: f32) -> f32",
            Self::Draw => "unit_draw(kind: u32, parameters: vec4f, x: f32, key: vec2u, column: u32) -> f32",
            Self::Cumulant => "unit_cumulant(kind: u32, parameters: vec4f, x: f32) -> f32",
            Self::Potential => "unit_potential(kind: u32, parameters: vec4f, x: f32) -> f32",
            Self::CumulantGradient => "unit_cumulant_gradient(kind: u32, parameters: vec4f, x: f32) -> vec4f",
        }
    }

    fn body<D: Distribution>(self) -> String {
        let trace = Trace::new("f32");
        let parameters: Parameters<Traced> = std::array::from_fn(|index| trace.value(format!("parameters[{index}]")));
        let x = trace.value("x".into());
        let uniform = |stream: usize| trace.value(format!("uniform_number({}, column)", ["key", "twin(key)"][stream]));
        let result = match self {
            Self::Mean => D::mean(parameters, x).to_string(),
            Self::Draw => D::draw(parameters, x, uniform).to_string(),
            Self::Cumulant => D::cumulant(parameters, x).to_string(),
            Self::Potential => D::potential(parameters, x).to_string(),
            Self::CumulantGradient => {
                let slopes = D::cumulant_gradient(parameters, x).map(|slope| slope.to_string());
                format!("vec4f({}{})", slopes.join(", "), ", 0".repeat(4 - MAX_PARAMETERS))
            }
        };
        format!("{}    return {result};\n", trace.statements())
    }

    /// For a categorical unit, which has no potential, and whose other functions are no function of one number.
    fn zero(self) -> String {
        if matches!(self, Self::CumulantGradient) { "    return vec4f();\n" } else { "    return 0;\n" }.into()
    }
}

/// WGSL `functions` for these `types` of unit, and the constants that go with them.
pub(super) fn unit_functions(types: &[Unit], functions: &[Function]) -> String {
    let mut text = format!(
        "const MAX_PARAMETERS = {MAX_PARAMETERS}u;\nconst CATEGORICAL = {}u;\nconst HAS_ELEMENTWISE_UNITS = {};\n",
        Unit::Categorical as u32,
        types.iter().any(|&unit| unit != Unit::Categorical)
    );
    for &function in functions {
        let body = |unit: Unit| by_unit!(unit, D => function.body::<D>(), Categorical => function.zero());
        _ = writeln!(text, "fn {} {{", function.signature());
        // The last type needs no test, so a layer of one type never reads its table.
        let (&last, others) = types.split_last().unwrap_or((&Unit::Categorical, &[]));
        for &unit in others {
            _ = writeln!(text, "if kind == {}u {{\n{}}}", unit as u32, body(unit));
        }
        _ = writeln!(text, "{}}}", body(last));
    }
    text
}
