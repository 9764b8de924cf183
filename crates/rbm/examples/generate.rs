//! Learns a distribution from rows in memory, on a chosen engine, and draws new rows from it.

use rbm::{Engine, FitOptions, Gibbs, Model, SampleOptions, Settings, Table};

fn main() -> Result<(), rbm::Error> {
    // Bars: each 4 × 4 image has some of its rows lit.
    let pixels: Vec<u8> = (0..16).flat_map(|bars| (0..16).map(move |pixel| bars >> (pixel / 4) & 1)).collect();
    let images = Table::from_bytes(&pixels, 16)?;

    let engine = Engine::new(None, 1)?;
    let options = FitOptions { engine: Some(&engine), ..FitOptions::default() };
    let model = Model::fit_with(&images.clone().into(), &Settings::default(), options)?;

    println!("features of one image: {:.1?}", model.transform(&images, Gibbs::default())?.row(5));
    let samples = model.sample(5, SampleOptions::default())?.features;
    (0..samples.rows()).for_each(|row| println!("{:.0?}", samples.row(row)));
    Ok(())
}
