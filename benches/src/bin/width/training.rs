//! Times one epoch of training.

use anyhow::Result;
use rbm::{FitOptions, Model, Settings};

use crate::Bench;
use crate::data::{Kind, data};

const CD: &str = "learning-rate = 0.01; sampler = 'cd'";
const DISCRIMINATIVE: &str = "learning-rate = 0.01; objective = 'discriminative'";

/// Rows, columns, their kind, classes, hidden units, batch size, and other settings.
const CASES: [(usize, usize, Kind, u64, usize, usize, &str); 31] = [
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
    (4000, 50, Kind::Words(21), 0, 100, 1, CD),
    (40_000, 4, Kind::Words(3), 0, 32, 32, "sampler = 'pt'"),
    (20_000, 100, Kind::Binary(0.3), 0, 100, 100, "sampler = 'pt'"),
    (20_000, 500, Kind::Binary(0.2), 0, 500, 100, "sampler = 'pcd'; steps = 1; centered = true; optimizer = 'adam'"),
    (10_000, 300, Kind::Binary(0.2), 0, 200, 100, "hidden-units = 'drelu'; sampler = 'cd'"),
    (10_000, 300, Kind::Binary(0.2), 5, 200, 100, "dropout = 0.3; input-dropout = 0.1"),
    (4000, 50, Kind::Words(21), 0, 100, 100, "sampler = 'cd'; l1-squared = 0.1"),
    (10_000, 300, Kind::Binary(0.2), 5, 200, 100, "layers = [300, 200]; pretrain-epochs = 1"),
    (10_000, 300, Kind::Binary(0.2), 0, 20, 100, "layers = [200, 20]; pretrain-epochs = 1; fine-tune = 'autoencoder'"),
    (40, 20_000, Kind::Real, 2, 48, 32, "objective = 'discriminative'"),
];

pub fn run(bench: &Bench) -> Result<()> {
    for (rows, columns, kind, classes, hidden, batch, others) in CASES {
        let name = format!("train {rows} × {columns} {kind:?}, {classes} classes, {hidden} hidden, batch {batch}");
        if !bench.wants(&format!("{name}; {}", others.trim_start_matches("learning-rate = 0.01; "))) {
            continue;
        }
        let size = if others.contains("layers") { String::new() } else { format!("hidden = {hidden}; ") };
        let recipe = format!("epochs = 1; validation = 0; {size}batch-size = {batch}; {others}");
        let recipe = recipe.replace("; ", "\n");
        let data = bench.as_read(data(rows, columns, kind, classes)?, kind)?;
        let settings = Settings::from_toml(&recipe)?;
        std::fs::write(bench.path("recipe.toml"), recipe)?;
        let (features, labels) = bench.save(&data, kind)?;
        // The products of a dense implementation: up and the gradient, then for each chain down and up.
        let products = match others {
            DISCRIMINATIVE => 2,
            _ if others.contains("'pt'") => 3 + 2 * 10,
            _ => 5,
        };
        let states = if let Kind::Words(count) = kind { columns * count as usize } else { columns };
        bench.compare(
            Some((2 * products * rows * states * hidden, "GFLOP/s")),
            Some(&format!("train {features}{labels} --recipe recipe.toml -o model")),
            |engine| {
                let options = FitOptions { engine: Some(engine), ..FitOptions::default() };
                Ok(Model::fit_with(&data, &settings, options).map(drop)?)
            },
        )?;
    }
    Ok(())
}
