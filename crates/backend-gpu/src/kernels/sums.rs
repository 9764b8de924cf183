//! Kernels in which each cell of the result is a sum.

use std::hash::Hash;

use rbm_core::{ColumnTerm, RowTerm, Unit, Units, Write};

use super::layers::{Function, distinct, unit_functions};
use super::{Kernels, THREADS, assert_shape, numbered, wgsl};
use crate::device::{Call, Matrix};

/// The most terms that one kernel has arguments for.
const MOST_TERMS: usize = 4;

/// How the threads of a workgroup divide its sums.
#[derive(Clone, Copy, Hash)]
pub(super) enum Lanes {
    /// Many for each sum, over values that lie in a row.
    AlongRows,
    /// Many for each sum, over values that lie in a column.
    DownColumns,
    /// One for each sum.
    One,
}

/// One term of each sum.
pub(super) struct Summand<'a> {
    pub weight: f32,
    /// Statements that add to `sum` the item `index` of the cell at `row` and `column`.
    pub item: &'static str,
    /// The number of items.
    pub items: usize,
    /// What the statements read as `a_#`, `b_#` and `c_#`.
    pub matrices: [Option<&'a Matrix>; 3],
    /// What they read as `arguments.beta_#`.
    pub beta: f32,
    /// What they read as `arguments.extent_#`.
    pub extent: usize,
    /// The units of the columns of `a_#`.
    pub units: Option<Units<'a, Matrix>>,
}

impl<'a> Summand<'a> {
    pub fn new(weight: f32, item: &'static str, items: usize, a: &'a Matrix) -> Self {
        Self { weight, item, items, matrices: [Some(a), None, None], beta: 1.0, extent: 0, units: None }
    }

    fn with(self, b: &'a Matrix, shape: (usize, usize)) -> Self {
        assert_shape(b, shape);
        Self { matrices: [self.matrices[0], Some(b), None], ..self }
    }
}

const CUMULANT: &str = "
    let first = unit_start_#(index);
    let at = cell_at(row, first, arguments.width_#);
    if unit_type_#(first) == CATEGORICAL {
        let end = at + unit_start_#(index + 1) - first;
        var largest = a_#[at];
        for (var other = at + 1; other < end; other++) {
            largest = max(largest, a_#[other]);
        }
        var total = 0.0;
        for (var other = at; other < end; other++) {
            total += exp(arguments.beta_# * (a_#[other] - largest));
        }
        sum += arguments.beta_# * largest + log(total);
    } else {
        sum += unit_cumulant(unit_type_#(first), parameters_#(first), arguments.beta_# * a_#[at]);
    }";

const POTENTIAL: &str =
    "sum += unit_potential(unit_type_#(index), parameters_#(index), a_#[cell_at(row, index, arguments.width_#)]);";

const CUMULANT_GRADIENT: &str = "
    let own = column % arguments.width_#;
    let input = a_#[cell_at(index, own, arguments.width_#)];
    sum += unit_cumulant_gradient(unit_type_#(own), parameters_#(own), input)[column / arguments.width_#];";

fn column_summand<'a>(destination: &Matrix, weight: f32, term: &ColumnTerm<'a, Matrix>) -> Summand<'a> {
    const VALUE: &str = "sum += a_#[cell_at(index, column, arguments.columns)];";
    const PRODUCT: &str = "let at = cell_at(index, column, arguments.columns); sum += a_#[at] * b_#[at];";
    const SQUARED_DIFFERENCE: &str =
        "let at = cell_at(index, column, arguments.columns); sum += (a_#[at] - b_#[at]) * (a_#[at] - b_#[at]);";
    let down = |item, a: &'a Matrix, copies: usize| {
        assert_shape(destination, (1, copies * a.columns));
        Summand::new(weight, item, a.rows, a)
    };
    match *term {
        ColumnTerm::Values(a) => down(VALUE, a, 1),
        ColumnTerm::Products(a, b) => down(PRODUCT, a, 1).with(b, a.shape()),
        ColumnTerm::SquaredDifferences(a, b) => down(SQUARED_DIFFERENCE, a, 1).with(b, a.shape()),
        ColumnTerm::CumulantGradients(a, units) => {
            Summand { units: Some(units), ..down(CUMULANT_GRADIENT, a, units.layer.parameters()) }
        }
    }
}

fn row_summand<'a>(destination: &Matrix, weight: f32, term: &RowTerm<'a, Matrix>) -> Summand<'a> {
    const PRODUCT: &str = "sum += a_#[cell_at(row, index, arguments.items_#)] * b_#[index];";
    let along = |item, items, a: &'a Matrix| {
        assert_shape(destination, (a.rows, 1));
        Summand::new(weight, item, items, a)
    };
    match *term {
        RowTerm::Products(a, b) => along(PRODUCT, a.columns, a).with(b, (1, a.columns)),
        RowTerm::Cumulants { inputs, units, beta } => {
            Summand { units: Some(units), beta, ..along(CUMULANT, units.layer.units(), inputs) }
        }
        RowTerm::Potentials(states, units) => {
            Summand { units: Some(units), ..along(POTENTIAL, states.columns, states) }
        }
    }
}

impl Kernels {
    pub fn column_sums(&self, destination: &mut Matrix, write: Write, terms: &[(f32, ColumnTerm<Matrix>)]) {
        let summands: Vec<_> = terms.iter().map(|(weight, term)| column_summand(destination, *weight, term)).collect();
        self.sums(destination, write, Lanes::DownColumns, &summands);
    }

    pub fn row_sums(&self, destination: &mut Matrix, write: Write, terms: &[(f32, RowTerm<Matrix>)]) {
        let summands: Vec<_> = terms.iter().map(|(weight, term)| row_summand(destination, *weight, term)).collect();
        self.sums(destination, write, Lanes::AlongRows, &summands);
    }

    /// `destination` = or += the sum of `summands`, of which there may be none.
    pub(super) fn sums(&self, destination: &mut Matrix, write: Write, lanes: Lanes, summands: &[Summand]) {
        let (summands, further) = summands.split_at(summands.len().min(MOST_TERMS));
        let tables: Vec<_> =
            summands.iter().map(|summand| summand.units.map(|units| self.table(units.layer))).collect();
        let types = distinct(tables.iter().flatten().flat_map(|table| table.types.iter().copied()));
        let shape = destination.shape();
        let mut call = Call::new(shape);
        call.writes_cells("destination", &mut *destination).flag("adds", write == Write::Add);
        for (index, (summand, table)) in summands.iter().zip(&tables).enumerate() {
            call.term = index;
            for (name, matrix) in
                ["a_#", "b_#", "c_#"].into_iter().zip(summand.matrices).filter(|(_, matrix)| matrix.is_some())
            {
                call.reads_cells(name, matrix);
            }
            call.number("weight_#", summand.weight).count("items_#", summand.items);
            call.number("beta_#", summand.beta).count("extent_#", summand.extent);
            if let (Some(table), Some(units), Some(a)) = (table, summand.units, summand.matrices[0]) {
                table.pass(&mut call, units, a.columns);
            }
        }
        // Each kind of term is one literal, whose address is quicker to compare than its text.
        let items: Vec<_> = summands.iter().map(|summand| std::ptr::from_ref(summand.item)).collect();
        let groups = (shape.0 * shape.1).div_ceil(THREADS / lanes.count());
        self.device.dispatch(("sums", lanes, items, &types), call, groups, || source(lanes, summands, &types));
        if !further.is_empty() {
            self.sums(destination, Write::Add, lanes, further);
        }
    }
}

impl Lanes {
    fn count(self) -> usize {
        if matches!(self, Self::One) { 1 } else { 32 }
    }
}

fn source(lanes: Lanes, summands: &[Summand], types: &[Unit]) -> String {
    let mut text =
        format!("const LANES = {}u;\nconst ALONG_ROWS = {};\n", lanes.count(), matches!(lanes, Lanes::AlongRows));
    let mut shares = String::new();
    for (index, Summand { item, units, .. }) in summands.iter().enumerate() {
        if units.is_some() {
            text += &numbered(wgsl!("layer"), index);
        }
        let share = format!(
            "{{ var sum = 0.0;
                for (var index = lane; index < arguments.items_#; index += LANES) {{ {item} }}
                whole += arguments.weight_# * sum; }}\n"
        );
        shares += &numbered(&share, index);
    }
    let functions = [Function::Mean, Function::Cumulant, Function::Potential, Function::CumulantGradient];
    format!(
        "{text}{}{}{}fn share(row: u32, column: u32, lane: u32) -> f32 {{ var whole = 0.0;\n{shares}return whole; }}\n",
        wgsl!("common"),
        wgsl!("sums"),
        unit_functions(types, &functions)
    )
}
