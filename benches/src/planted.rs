//! Random tables with a structure to learn.

use rbm::Table;
use rbm_core::Key;

const FAMILIES: f32 = 10.0;
const POSITIONS: usize = 253;
const LETTERS: &str = "ACDEFGHIKLMNPQRSTVWY-";
const QUANTITIES: usize = 20;
const FACTORS: usize = 3;

fn uniform(stream: u64, row: usize, column: usize) -> f32 {
    Key::new(stream).rows_from(0).row(row).uniform(column)
}

fn table(rows: usize, columns: usize, cell: impl Fn(usize, usize) -> f32) -> Table<'static> {
    let cells = Vec::from_iter((0..rows * columns).map(|at| cell(at / columns, at % columns)));
    Table::from_floats(cells, columns).expect("the rows are whole")
}

/// Sequences from ten families. Half of the letters are those of the family's consensus, and the others are random.
pub fn sequences(rows: usize) -> Table<'static> {
    let letter = |row, position| {
        let family = (FAMILIES * uniform(0, row, 0)) as usize;
        let chance =
            if uniform(1, row, position) < 0.5 { uniform(2, family, position) } else { uniform(3, row, position) };
        (chance * LETTERS.len() as f32).floor()
    };
    table(rows, POSITIONS, letter)
}

/// Makes the codes of [`sequences`] stand for letters.
pub fn with_letters(codes: Table) -> Table {
    let letters = Vec::from_iter(LETTERS.chars().map(String::from));
    (0..POSITIONS).fold(codes, |table, position| table.with_words(position, letters.clone()))
}

/// Measurements that follow three hidden factors, with noise.
pub fn quantities(rows: usize) -> Table<'static> {
    let centred = |stream, row, column| 2.0 * uniform(stream, row, column) - 1.0;
    table(rows, QUANTITIES, |row, column| {
        let signal: f32 = (0..FACTORS).map(|factor| centred(4, row, factor) * centred(5, column, factor)).sum();
        10.0 + signal + 0.2 * centred(6, row, column)
    })
}

/// Whether a cell is among the fifth that the task `fill` hides.
pub fn is_hidden(row: usize, column: usize) -> bool {
    uniform(7, row, column) < 0.2
}
