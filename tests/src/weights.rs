//! Rows that count more or less than others.

use rbm::{Data, LikelihoodOptions, ReadOptions, SampleOptions};

use crate::fixtures::{assert_close, assert_fails, fit, parse_for, share_of, table_of};

/// A quarter of the rows are `b`, whatever their `x`, and each has this weight. The others have 1.
fn weighted(weight: &str) -> Result<Data<'static>, rbm::Error> {
    let text = table_of("x,w,label", 800, 1, |[a, b, _]| match a < 0.25 {
        true => format!("{b:.2},{weight},b"),
        false => format!("{b:.2},1,a"),
    });
    Ok(Data::parse(text.into(), &ReadOptions { weights: Some("w".into()), ..ReadOptions::default() })?)
}

#[test]
fn every_objective_learns_the_weighted_shares() {
    let data = weighted("9").unwrap();
    for objective in ["'discriminative'", "'hybrid'", "'generative'", "'generative'; sampler = 'pcd'"] {
        let model = fit(&data, &format!("objective = {objective}; epochs = 20; hidden = 4; validation = 200")).unwrap();
        let shares = model.probabilities(&data.features).unwrap().numbers(1);
        assert_close(&[shares.iter().sum::<f64>() / 800.0], &[0.75], 0.06);
        assert_close(&[model.history().held_out_prediction.as_ref().unwrap().trivial_error], &[0.25], 0.08);
        if model.is_generative() {
            let samples = model.sample(1000, SampleOptions { steps: Some(20), ..SampleOptions::default() }).unwrap();
            assert_close(&[share_of(&samples.joined().numbers(1), |class| class == 1.0)], &[0.75], 0.07);
        }
    }
}

#[test]
fn a_weight_counts_in_figures_as_so_many_rows_do() {
    let data = weighted("3").unwrap();
    let model = fit(&data, "epochs = 2; hidden = 3").unwrap();
    let rows = (0..800).flat_map(|row| vec![row; (3.0 * data.weights()[row]).round() as usize]);
    let repeated = data.select(&Vec::from_iter(rows));
    let repeated = parse_for(&model, crate::fixtures::text_of(&repeated.joined())).unwrap();
    let [found, wanted] = [&data, &repeated].map(|data| {
        let (evaluation, likelihood) =
            (model.evaluate(data).unwrap(), model.likelihood(data, LikelihoodOptions::default()).unwrap());
        let error = evaluation.classification.unwrap().error;
        [
            error,
            evaluation.free_energy,
            evaluation.reconstruction_error.unwrap(),
            likelihood.log_likelihood,
            likelihood.joint_log_likelihood.unwrap(),
        ]
    });
    assert_close(&found, &wanted, 1e-5);
}

#[test]
fn rows_without_weight_are_left_out_and_impossible_weights_are_named() {
    let data = weighted("0").unwrap();
    let kept = data.select(&Vec::from_iter((0..800).filter(|&row| data.weights()[row] > 0.0)));
    let [all, some] =
        [&data, &kept].map(|data| fit(data, "epochs = 2; hidden = 3; labels = false").unwrap().to_bytes());
    assert!(all == some);
    assert_fails(weighted("-1"), "is -1, and must be 0 or more");
    assert_fails(weighted("NA"), "is missing");
    assert_fails(weighted("heavy"), "`heavy` is not a weight");
    assert_fails(data.clone().with_weights(&[1.0]), "800 rows, but 1 weights");
    assert_fails(data.with_weights(&[0.0; 800]), "every row is zero");
}
