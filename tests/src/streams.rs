//! Training on batches that come one at a time.

use rbm::{Data, FitOptions, Memory, Model, Table};

use crate::fixtures::{assert_close, assert_fails, random, recipe};

fn update(model: Option<&Model>, memory: &mut Memory, values: Vec<f32>) -> Result<Model, rbm::Error> {
    let batch = Data::from(Table::from_floats(values, 2).unwrap());
    Model::fit_with(
        &batch,
        &recipe(""),
        FitOptions { initial: model, one_update: Some(memory), ..FitOptions::default() },
    )
}

#[test]
fn the_defaults_are_those_of_the_first_batch_and_the_base_rates_those_of_all() {
    let mut memory = Memory::default();
    let first = update(None, &mut memory, [[0.0, 1.0], [1.0, 0.0]].repeat(500).concat()).unwrap();
    let second = update(Some(&first), &mut memory, [1.0, 0.0].repeat(250)).unwrap();
    assert_eq!(second.settings().weight_decay, Some(0.0002));
    // Of 1,250 rows, 750 have the first column on, and each value counts once more.
    let odds = (751.0_f32 / 501.0).ln();
    assert_close(second.parameters().features.base_bias.as_ref().unwrap(), &[odds, -odds], 1e-4);
}

#[test]
fn a_wild_cell_is_refused_and_does_no_harm() {
    let mut memory = Memory::default();
    let first = update(None, &mut memory, random(100, 9.0, 1)).unwrap();
    let wanted = update(Some(&first), &mut memory.clone(), random(100, 9.0, 2)).unwrap();
    let mut wild = random(100, 9.0, 3);
    wild[7] = 1e15;
    assert_fails(update(Some(&first), &mut memory, wild), "row 4 has a value over 2000 standard deviations");
    assert!(update(Some(&first), &mut memory, random(100, 9.0, 2)).unwrap().to_bytes() == wanted.to_bytes());
}

#[test]
fn a_short_first_batch_of_wide_rows_is_no_table_of_few_rows() {
    let batch = Data::from(Table::from_floats(random(20 * 5000, 1.0, 1), 5000).unwrap());
    let options = FitOptions { one_update: Some(&mut Memory::default()), ..FitOptions::default() };
    let model = Model::fit_with(&batch, &recipe(""), options).unwrap();
    assert_eq!((model.settings().hidden, model.settings().sampler), (Some(192), Some(rbm::Sampler::Pcd)));
}
