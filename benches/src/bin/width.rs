//! Times one epoch on shapes and settings that the workloads leave out, on every enabled backend.

use std::time::Instant;

use anyhow::Result;
use rbm::{Data, Engine, FitOptions, Labels, Model, Settings, Table};

/// What the cells of a case hold.
#[derive(Clone, Copy, Debug)]
enum Kind {
    /// This share of them is 1.
    Binary(f64),
    /// The same, stored sparse.
    Sparse(f64),
    Real,
    /// Real numbers, a tenth of them missing.
    Gaps,
    /// One of this many words.
    Words(u64),
}

/// Each time is the best of this many.
const REPEATS: usize = 3;
const CD: &str = "learning-rate = 0.01; sampler = 'cd'";
const DISCRIMINATIVE: &str = "learning-rate = 0.01; objective = 'discriminative'";

/// Rows, columns, their kind, classes, hidden units, batch size, and other settings.
const CASES: [(usize, usize, Kind, u64, usize, usize, &str); 23] = [
    (100_000, 16, Kind::Binary(0.3), 0, 7, 1, CD),
    (400_000, 16, Kind::Binary(0.3), 0, 7, 100, CD),
    (50_000, 40, Kind::Binary(0.3), 0, 20, 1, CD),
    (200_000, 40, Kind::Binary(0.5), 0, 40, 20, CD),
    (30_000, 70, Kind::Real, 4, 36, 2, DISCRIMINATIVE),
    (200_000, 16, Kind::Binary(0.5), 2, 100, 2000, CD),
    (10_000, 20, Kind::Binary(0.5), 0, 6000, 50, CD),
    (2000, 300, Kind::Binary(0.1), 0, 300, 1, CD),
    (6000, 300, Kind::Binary(0.9), 0, 300, 3, CD),
    (20_000, 1000, Kind::Binary(0.01), 0, 1000, 2000, CD),
    (4000, 3000, Kind::Binary(0.99), 0, 1000, 500, CD),
    (2000, 3000, Kind::Binary(0.2), 10, 6000, 200, CD),
    (4000, 5000, Kind::Binary(0.2), 0, 7, 32, CD),
    (20_000, 200, Kind::Binary(0.2), 100, 500, 64, DISCRIMINATIVE),
    (2000, 50_000, Kind::Sparse(0.001), 5, 256, 100, DISCRIMINATIVE),
    (1000, 50_000, Kind::Sparse(0.001), 0, 64, 100, CD),
    (40_000, 300, Kind::Real, 0, 200, 100, CD),
    (100_000, 16, Kind::Real, 3, 32, 32, CD),
    (10_000, 100, Kind::Gaps, 3, 100, 100, CD),
    (20_000, 50, Kind::Words(21), 0, 100, 100, CD),
    (20_000, 200, Kind::Words(3), 0, 100, 100, CD),
    (20_000, 100, Kind::Binary(0.3), 0, 100, 100, "sampler = 'pt'"),
    (20_000, 500, Kind::Binary(0.2), 0, 500, 100, "sampler = 'pcd'; steps = 1; centered = true; optimizer = 'adam'"),
];

fn data(rows: usize, columns: usize, kind: Kind, classes: u64) -> Result<Data<'static>> {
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
            let words: Vec<String> = (0..count).map(|word| format!("w{word}")).collect();
            (0..columns)
                .fold(dense(&|at| (bits(at) % count) as f32)?, |table, column| table.with_words(column, words.clone()))
        }
    };
    let mut data = Data::from(table);
    data.labels = (classes > 0).then(|| Labels::new((0..rows).map(|row| bits(!row) % classes)));
    Ok(data)
}

fn main() -> Result<()> {
    let chosen: Vec<usize> = std::env::args().skip(1).map(|number| number.parse()).collect::<Result<_, _>>()?;
    for (number, (rows, columns, kind, classes, hidden, batch, others)) in (1..).zip(CASES) {
        if !chosen.is_empty() && !chosen.contains(&number) {
            continue;
        }
        let recipe = format!("epochs = 1; validation = 0; hidden = {hidden}; batch-size = {batch}; {others}");
        let (settings, data) = (Settings::from_toml(&recipe.replace("; ", "\n"))?, data(rows, columns, kind, classes)?);
        print!(
            "{number:2} {:62}",
            format!("{rows} × {columns} {kind:?}, {classes} classes, {hidden} hidden, batch {batch}")
        );
        for name in Engine::enabled() {
            let engine = Engine::new(Some(name), 0)?;
            let mut best = f64::INFINITY;
            for _ in 0..REPEATS {
                let start = Instant::now();
                Model::fit_with(&data, &settings, FitOptions { engine: Some(&engine), ..FitOptions::default() })?;
                best = best.min(start.elapsed().as_secs_f64());
            }
            print!("  {name} {best:.3}");
        }
        println!();
    }
    Ok(())
}
