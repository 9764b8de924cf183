//! Ordinal units: their steps, densities and draws, and regression.

use std::sync::Arc;

use rbm::{Backend, Column, Data, ImputeOptions, LikelihoodOptions, Model, SampleOptions, Table, Unit};
use rbm_core::Layer;
use rbm_models::{Bins, Job};

use crate::fixtures::{
    Rows, assert_close, assert_fails, fit, parse, parse_for, random_rbm, recipe, share_of, table_of, text_of,
};

/// Amounts that are mostly zero and otherwise skewed, whole ages that rise with them, and large integers in steps of 5.
fn amounts(rows: usize, seed: u64) -> String {
    table_of("amount,age,serial", rows, seed, |[a, b, c]| {
        let amount = if a < 0.6 { 0.0 } else { (20.0 * (a - 0.6)).exp() };
        format!("{amount:.2},{:.0},{}", 18.0 + 40.0 * a + 20.0 * b, 123_456_789_001 + 5 * (300.0 * c) as u64)
    })
}

fn sample(model: &Model, given: &[(&str, &str)]) -> Table<'static> {
    model.sample(2000, SampleOptions { given, steps: Some(60), ..SampleOptions::default() }).unwrap().joined()
}

#[test]
fn a_step_of_ordinal_weights_is_the_plain_step_times_b_b_transposed() {
    fn check<B: Backend>(backend: &Arc<B>) {
        let layer = Layer::from(vec![(Unit::Binary, 1), (Unit::Categorical, 3)]);
        let start = random_rbm(layer, 2, 5, 0.5);
        let rows = Rows::new(&[[1.0, 1.0, 0.0, 0.0], [0.0, 0.0, 0.75, 0.25], [1.0, 0.0, 0.0, 1.0]], &[0, 1, 1]);
        let bins = [Bins { first: 1, means: vec![0.0, 1.0, 3.0], rows: vec![1, 2, 1] }];
        let [plain, smooth] = [&[][..], &bins].map(|ordinal| {
            let train = |job: &Job| rbm_models::train(Arc::clone(backend), &Job { ordinal, ..*job }, &mut ()).unwrap();
            let weights =
                rows.with_job(&start, "objective = 'discriminative'; learning-rate = 0.01", train).rbm.features.weights;
            Vec::from_iter(weights.iter().zip(&start.features.weights).map(|(after, before)| f64::from(after - before)))
        });
        // Two ramps and twice the score, centred; the binary unit keeps a column of its own.
        let score = 2.0 * 7_f64.ln() / 1.7;
        let basis =
            [[1.0, 0.0, 0.0, 0.0], [0.0, -0.75, -0.25, -score], [0.0, 0.25, -0.25, 0.0], [0.0, 0.25, 0.75, score]];
        let kernel = |a: usize, b: usize| (0..4).map(|column| basis[a][column] * basis[b][column]).sum::<f64>();
        let wanted =
            (0..20).map(|at| (0..4).map(|other| kernel(at / 5, other) * plain[other * 5 + at % 5]).sum::<f64>());
        assert!(plain.iter().any(|step| step.abs() > 1e-4));
        assert_close(&smooth, &Vec::from_iter(wanted), 2e-6);
    }
    on_every_backend!(check);
}

#[test]
fn samples_take_only_possible_values_in_their_shares_and_a_range_is_the_conditional() {
    let data = parse(amounts(1000, 1)).unwrap();
    let model = Model::from_bytes(&fit(&data, "epochs = 100; hidden = 16").unwrap().to_bytes()).unwrap();
    let samples = sample(&model, &[]);
    for column in 0..3 {
        let [mut known, drawn] = [&data.features, &samples].map(|table| table.numbers(column));
        known.sort_by(f64::total_cmp);
        assert_eq!(share_of(&drawn, |value| (known[0] - 1e-4..=known[999] + 1e-4).contains(&value)), 1.0);
        for edge in [100, 500, 700, 900].map(|place| known[place] + 1e-3) {
            assert_close(&[share_of(&drawn, |value| value < edge)], &[share_of(&known, |value| value < edge)], 0.04);
        }
    }
    assert_eq!(share_of(&samples.numbers(1), |age| age.fract() == 0.0), 1.0);
    assert_eq!(share_of(&samples.numbers(2), |serial| serial % 5.0 == 1.0), 1.0);

    let pairs = samples.numbers(0).into_iter().zip(samples.numbers(1));
    let kept = Vec::from_iter(pairs.filter(|(_, age)| (50.0..=60.0).contains(age)).map(|(amount, _)| amount));
    let given = sample(&model, &[("age", "49.5..60"), ("serial", "123456789123")]);
    assert_eq!(share_of(&given.numbers(1), |age| (50.0..=60.0).contains(&age)), 1.0);
    assert_eq!(share_of(&given.numbers(2), |serial| serial == 123_456_789_123.0), 1.0);
    let zeros = [&given.numbers(0), &kept, &samples.numbers(0)].map(|values| share_of(values, |value| value == 0.0));
    assert!((zeros[0] - zeros[1]).abs() < 0.1 && zeros[0] < zeros[2] - 0.2, "{zeros:?}");
    let refusal = |given| model.sample(1, SampleOptions { given: &[given], ..SampleOptions::default() });
    assert_fails(refusal(("age", "200..")), "had no value in `200..`");
    assert_fails(refusal(("age", "old")), "takes numbers, or a range");
}

#[test]
fn the_density_sums_to_one_and_falls_away_beyond_the_data() {
    let text =
        table_of("x", 400, 2, |[a, b, _]| if a < 0.3 { "0".into() } else { format!("{:.1}", 5.0 + 30.0 * b * b) });
    let model = fit(&parse(text).unwrap(), "epochs = 5; hidden = 3").unwrap();
    let grid = Vec::from_iter((-40_000..50_000).map(|step| (f64::from(step) + 0.5) / 200.0));
    let table = Table::from_doubles(&grid, 1).unwrap();
    let densities = model.log_likelihoods(&table, LikelihoodOptions::default()).unwrap().values;
    assert_close(&[densities.iter().map(|log| log.exp() / 200.0).sum::<f64>()], &[1.0], 0.005);
    let energies = model.free_energies(&Table::from_doubles(&[10.0, 34.0, 40.0, 1e3, 1e30], 1).unwrap()).unwrap();
    assert!(energies.is_sorted() && energies[4].is_finite() && energies[3] > energies[1] + 15.0, "{energies:?}");
}

#[test]
fn a_numeric_label_gets_its_mean_and_quantiles_that_cover() {
    let rows = |count, seed| {
        table_of("x,noise,target", count, seed, |[a, b, c]| format!("{a:.3},{c:.3},{:.2}", 100.0 * a + 40.0 * a * b))
    };
    let model = fit(&parse(rows(1500, 3)).unwrap(), "hidden = 16; epochs = 40; validation = 500").unwrap();
    let test = parse_for(&model, rows(2000, 4)).unwrap();
    let truth = model.schema().targets(&test).unwrap().unwrap();
    let found = model.regress(&test.features, &[0.1, 0.9]).unwrap();
    let [means, low, high] = [0, 1, 2].map(|column| found.numbers(column));
    let covered = (0..2000).filter(|&row| (low[row]..=high[row]).contains(&truth[row])).count();
    assert_close(&[covered as f64 / 2000.0], &[0.8], 0.05);
    // The noise alone has a root mean square of 6.7.
    let rmse = (means.iter().zip(&truth).map(|(mean, truth)| (mean - truth).powi(2)).sum::<f64>() / 2000.0).sqrt();
    let regression = model.evaluate(&test).unwrap().regression.unwrap();
    assert!(rmse < 7.5 && (regression.rmse - rmse).abs() < 1e-3 && regression.r2 > Some(0.95), "{rmse} {regression:?}");
    let held_out = model.history().held_out_prediction.as_ref().unwrap();
    assert!((held_out.error - rmse).abs() < 1.0 && (held_out.trivial_error - 35.0).abs() < 3.0, "{held_out:?}");

    assert_eq!(share_of(&sample(&model, &[("target", "100..")]).numbers(2), |label| label >= 100.0), 1.0);
    let holes = parse_for(&model, "x,noise,target\n0.5,0.5,\n,0.5,60\n").unwrap();
    let filled = model.impute(&holes, ImputeOptions::default()).unwrap().joined();
    assert_close(&[filled.numbers(2)[0] / 120.0, filled.numbers(0)[1]], &[0.5; 2], 0.08);
    assert_fails(model.evaluate(&parse_for(&model, "x,noise,target\n1,1,high\n").unwrap()), "a label is `high`");
}

#[test]
fn labels_are_quantities_unless_they_look_like_classes_or_are_declared_so() {
    let is_numeric = |name: &str, settings: &str, label: &dyn Fn(f64) -> String| {
        let text = table_of(&format!("x,{name}"), 600, 5, |[a, b, _]| format!("{b:.2},{}", label(a)));
        Model::schema_for(&parse(text).unwrap(), &recipe(settings)).map(|schema| schema.target.is_some())
    };
    let counts = |a: f64| format!("{:.0}", -10.0 * (1.0 - a).ln());
    assert!(is_numeric("target", "", &counts).unwrap());
    assert!(is_numeric("label", "", &|a| format!("{a:.3}")).unwrap());
    assert!(is_numeric("target", "regression = true", &|a| format!("{:.0}", 4.0 * a)).unwrap());
    assert!(!is_numeric("target", "", &|a| format!("{:.0}", 9.0 * a)).unwrap());
    assert!(!is_numeric("target", "", &|a| (26.0 * a).floor().to_string()).unwrap());
    assert!(!is_numeric("class", "", &counts).unwrap());
    assert!(!is_numeric("target", "regression = false", &counts).unwrap());
    assert_fails(
        is_numeric("target", "", &|a| if a < 0.01 { "lots".into() } else { counts(a) }),
        "`lots` is not a number",
    );
}

#[test]
fn rare_categories_share_a_state_and_come_back_in_their_shares() {
    let text = table_of("town,size", 12_000, 6, |[a, b, _]| match a < 0.6 {
        true => format!("city {:.0},{:.0}", 2.0 * b, 100.0 + 100.0 * b),
        false => format!("village {:.0},{:.0}", 6000.0 * b, 50.0 * a),
    });
    let data: Data = parse(text).unwrap();
    // The share varies by 0.02 from seed to seed.
    let models = [0, 1, 2].map(|seed| fit(&data, &format!("epochs = 30; hidden = 8; seed = {seed}")).unwrap());
    let samples = models.each_ref().map(|model| text_of(&sample(model, &[])));
    assert_close(&samples.each_ref().map(|own| own.matches("village ").count() as f64 / 2000.0), &[0.4; 3], 0.06);
    let samples = samples.concat();
    let [model, ..] = models;
    assert!(matches!(&model.schema().columns[0], Column::Pooled(pooled) if pooled.kept() == 3));
    let villages = Vec::from_iter(samples.lines().filter_map(|line| line.strip_prefix("village ")?.split(',').next()));
    assert_close(&[villages.len() as f64 / 6000.0], &[0.4], 0.03);
    assert!(std::collections::BTreeSet::from_iter(&villages[..villages.len() / 3]).len() > 500);
    let village = format!("village {}", villages[0]);
    assert_eq!(text_of(&sample(&model, &[("town", &village)])).matches(&format!("{village},")).count(), 2000);
    let filled = model.impute(&parse_for(&model, "town,size\n,150\n").unwrap(), ImputeOptions::default()).unwrap();
    assert_eq!(text_of(&filled.features), "town,size\ncity 1,150\n");
}
