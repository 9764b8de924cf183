//! Times the training of one workload for `gpu.py`, and prints the best time and the error as JSON.

use std::path::PathBuf;
use std::time::Instant;

use anyhow::{Context, Result};
use clap::Parser;
use rbm::{Data, Engine, FitOptions, Model, Settings, Split};

#[derive(Parser)]
struct Arguments {
    /// The rows to train on.
    data: PathBuf,
    /// The rows to measure the reconstruction error on.
    checked: PathBuf,
    /// The settings, as the text of a recipe.
    recipe: String,
    #[arg(long)]
    backend: String,
    /// The number of timed runs, after one that compiles the kernels.
    #[arg(long)]
    repeats: usize,
}

fn main() -> Result<()> {
    let arguments = Arguments::parse();
    let engine = Engine::new(Some(&arguments.backend), 0)?;
    let settings = Settings::from_toml(&arguments.recipe)?;
    let data = Data::open(&arguments.data, Split::Train)?;
    let checked = Data::open(&arguments.checked, Split::Train)?;
    let mut seconds = Vec::new();
    let mut worst_error = 0.0_f64;
    for _ in 0..=arguments.repeats {
        let start = Instant::now();
        let model = Model::fit_with(&data, &settings, FitOptions { engine: Some(&engine), ..FitOptions::default() })?;
        seconds.push(start.elapsed().as_secs_f64());
        worst_error = worst_error.max(model.evaluate(&checked)?.reconstruction_error.context("no reconstruction")?);
    }
    let best = seconds[1..].iter().copied().fold(f64::INFINITY, f64::min);
    println!("{}", serde_json::json!({ "seconds": best, "first": seconds[0], "error": worst_error }));
    Ok(())
}
