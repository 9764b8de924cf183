//! Deep belief networks and their fine-tuning.

use std::sync::Arc;

use rbm::{Backend, Data, FitOptions, Gibbs, ImputeOptions, Model, Name, Rbm, SampleOptions, Unit};
use rbm_core::Layer;

use crate::fixtures::{Rows, assert_close, assert_fails, digits, fit, parse, penguins, random_rbm, recipe, table_of};

/// Two binary columns, one of three categories, and a Gaussian one.
fn rows() -> (Layer, Rows) {
    let layer = Layer::from(vec![(Unit::Binary, 2), (Unit::Categorical, 3), (Unit::Gaussian, 1)]);
    (layer, Rows::new(&[[1., 0., 0., 1., 0., 0.5], [0., 0.3, 1., 0., 0., -1.2], [1., 1., 0., 0., 1., 0.1]], &[0, 2, 1]))
}

/// A stack of 4, 3 and 2 units, the last of them of this type.
fn stack(layer: &Layer, top: Unit, is_classifier: bool) -> Rbm {
    let binary = |width| Layer::new(Unit::Binary, width);
    let mut rbm = random_rbm(layer.clone(), 0, 4, 2.0);
    let last = random_rbm(binary(3), 0, 2, 1.9);
    rbm.stack.above = vec![random_rbm(binary(4), 0, 3, 2.1), Rbm::new(last.features, None, top, last.hidden_bias)];
    match is_classifier {
        true => rbm.stack.output = Some(Box::new(random_rbm(Layer::new(Unit::Categorical, 3), 0, 2, 1.8))),
        false => {
            rbm.stack.decoder = rbm.layers().map(|own| Rbm { stack: rbm::Stack::default(), ..own.clone() }).collect()
        }
    }
    rbm
}

pub fn parameters(rbm: &Rbm) -> Vec<f32> {
    let members = [rbm].into_iter().chain(rbm.stack.iter());
    members.flat_map(|member| Name::ALL.into_iter().filter_map(|name| member.get(name))).flatten().copied().collect()
}

/// A copy in which the value at this place of [`parameters`] has moved.
fn moved(rbm: &Rbm, mut place: usize, shift: f32) -> Rbm {
    let mut rbm = rbm.clone();
    let mut change = |member: &mut Rbm| {
        for name in Name::ALL {
            let Some(values) = member.get_mut(name) else { continue };
            values.get_mut(place).into_iter().for_each(|value| *value += shift);
            place = place.checked_sub(values.len()).unwrap_or(usize::MAX);
        }
    };
    change(&mut rbm);
    rbm.stack.iter_mut().for_each(change);
    rbm
}

/// The mean log-probability of the rows' targets, in double precision.
fn objective(rbm: &Rbm, rows: &Rows) -> f64 {
    let logistic = |input: f64| 1.0 / (1.0 + (-input).exp());
    let log_sum_exp = |inputs: &[f64]| inputs.iter().map(|input| input.exp()).sum::<f64>().ln();
    let of_row = |row: usize| {
        let features = rows.features(row);
        let mut states = features.clone();
        for layer in rbm.layers() {
            let weight =
                |visible: usize, hidden: usize| f64::from(layer.features.weights[visible * layer.hidden() + hidden]);
            let input = |unit| {
                f64::from(layer.hidden_bias[unit])
                    + (0..states.len()).map(|own| states[own] * weight(own, unit)).sum::<f64>()
            };
            states = (0..layer.hidden())
                .map(input)
                .map(|input| if layer.hidden_unit == Unit::Binary { logistic(input) } else { input })
                .collect();
        }
        let mut inputs = Vec::new();
        for member in rbm.stack.iter().skip(rbm.stack.above.len()) {
            let input = |(weights, &bias): (&[f32], &f32)| {
                f64::from(bias)
                    + weights.iter().zip(&states).map(|(&weight, state)| f64::from(weight) * state).sum::<f64>()
            };
            inputs = member.features.weights.chunks(states.len()).zip(&member.features.bias).map(input).collect();
            states = inputs.iter().copied().map(logistic).collect();
        }
        if let Some(&Some(class)) = rows.labels.get(row) {
            return inputs[class as usize] - log_sum_exp(&inputs);
        }
        let products: f64 = features.iter().zip(&inputs).map(|(state, input)| state * input).sum();
        products
            - log_sum_exp(&[0.0, inputs[0]])
            - log_sum_exp(&[0.0, inputs[1]])
            - log_sum_exp(&inputs[2..5])
            - 0.5 * inputs[5].powi(2)
    };
    (0..rows.count()).map(of_row).sum::<f64>() / rows.count() as f64
}

#[test]
fn the_backward_pass_gives_the_differenced_gradient() {
    fn check<B: Backend>(backend: &Arc<B>) {
        const STEP: f32 = 1.0 / 256.0;
        for (top, kind) in
            [(Unit::Binary, "classifier"), (Unit::Gaussian, "autoencoder"), (Unit::Binary, "autoencoder")]
        {
            let (layer, mut rows) = rows();
            let rbm = stack(&layer, top, kind == "classifier");
            rows.labels.retain(|_| kind == "classifier");
            let settings = format!("fine-tune = '{kind}'; dropout = 0.0; input-dropout = 0.0; learning-rate = 0.125");
            let after = parameters(&rows.train(backend, &rbm, &settings).rbm);
            let found =
                Vec::from_iter(after.iter().zip(parameters(&rbm)).map(|(after, before)| 8.0 * (after - before)));
            let change =
                |place| objective(&moved(&rbm, place, STEP), &rows) - objective(&moved(&rbm, place, -STEP), &rows);
            let wanted = Vec::from_iter((0..found.len()).map(|place| change(place) / f64::from(2.0 * STEP)));
            assert!(wanted[..24].iter().any(|slope| slope.abs() > 1e-3));
            assert_close(&found, &wanted, 2e-5);
        }
    }
    on_every_backend!(check);
}

#[test]
fn a_stack_of_one_layer_is_an_rbm() {
    for (data, stacked, single) in [
        (digits(0..90), "layers = [9]; fine-tune = 'none'", "hidden = 9"),
        (penguins(), "labels = false; layers = [9]", "labels = false; hidden = 9"),
    ] {
        let [stacked, single] =
            [stacked, single].map(|own| fit(&data, &format!("{own}; epochs = 3; sampler = 'cd'")).unwrap());
        assert!(stacked.to_bytes() == single.to_bytes());
    }
}

#[test]
fn each_layer_is_the_rbm_of_the_means_below_it() {
    let data = digits(0..200);
    let stack =
        fit(&data, "labels = false; layers = [30, 12]; pretrain-epochs = 2; epochs = 3; sampler = 'cd'").unwrap();
    let first = fit(&data, "labels = false; hidden = 30; epochs = 2; sampler = 'cd'; seed = 1").unwrap();
    let means = first.transform(&data.features, Gibbs::default()).unwrap();
    assert_close(&stack.transform_to(&data.features, 1).unwrap().to_floats(), &means.to_floats(), 1e-6);
    let second = fit(&Data::from(means.clone()), "hidden = 12; epochs = 3; sampler = 'cd'").unwrap();
    let wanted = second.transform(&means, Gibbs::default()).unwrap();
    assert_close(&stack.transform(&data.features, Gibbs::default()).unwrap().to_floats(), &wanted.to_floats(), 1e-4);
}

#[test]
fn stacks_learn_and_their_files_and_recipes_give_them_back() {
    let [data, test] = [digits(0..1000), digits(1000..1500)];
    let train = |settings: &str| {
        let model = fit(&data, &format!("{settings}; batch-size = 25")).unwrap();
        let loaded = Model::from_bytes(&model.to_bytes()).unwrap();
        assert!(loaded.parameters() == model.parameters());
        assert!(Model::fit(&data, model.settings()).unwrap().to_bytes() == model.to_bytes(), "{settings}");
        loaded
    };
    let error = |model: &Model| model.evaluate(&test).unwrap().classification.unwrap().error;
    assert!(error(&train("layers = [64, 48]; pretrain-epochs = 15; epochs = 15")) < 0.25);
    let [tied, tuned] =
        ["labels = false; sampler = 'cd'; hidden-units = 'gaussian'", "fine-tune = 'autoencoder'"].map(|kind| {
            train(&format!("layers = [64, 10]; pretrain-epochs = 15; epochs = 15; {kind}"))
                .evaluate(&test)
                .unwrap()
                .reconstruction_error
                .unwrap()
        });
    assert!(tuned < 0.9 * tied && tuned < 35.0, "{tuned} and {tied}");

    // Its samples are digits of the class that is asked for.
    let belief = train(
        "layers = [64, 64]; fine-tune = 'none'; objective = 'generative'; sampler = 'cd'; pretrain-epochs = 60; epochs = 60",
    );
    let options = SampleOptions { class: Some("0"), ..SampleOptions::default() };
    let zeros = belief.sample(60, options).unwrap();
    assert!(
        error(&belief) < 0.35
            && fit(&data, "hidden = 50; epochs = 20").unwrap().evaluate(&zeros).unwrap().classification.unwrap().error
                < 0.3
    );
    assert_eq!(
        belief.samples(options).unwrap().rows(55..60).unwrap().features.to_floats(),
        &zeros.features.to_floats()[55 * 784..]
    );
}

#[test]
fn tables_with_missing_cells_are_classified_and_regressed() {
    for units in ["ordinal", "gaussian"] {
        let model =
            fit(&penguins(), &format!("layers = [20, 10]; pretrain-epochs = 30; epochs = 40; units = '{units}'"))
                .unwrap();
        assert!(
            Model::from_bytes(&model.to_bytes()).unwrap().evaluate(&penguins()).unwrap().classification.unwrap().error
                < 0.05
        );
    }
    // Fine-tuning finds what the label needs, but layers alone learn only what the columns share.
    for (kind, shared) in [("classifier", 0.0), ("none", 5.0)] {
        let row = |[a, b, noise]: [f64; 3]| format!("{a},{},{}", shared * a + b, a + b / (1.0 + shared) + 0.1 * noise);
        let data = parse(table_of("a,b,target", 400, 1, row)).unwrap();
        let model =
            fit(&data, &format!("layers = [32, 32]; pretrain-epochs = 60; epochs = 80; fine-tune = '{kind}'")).unwrap();
        let r2 = model.evaluate(&data).unwrap().regression.unwrap().r2.unwrap();
        assert!(r2 > 0.9, "{kind}: {r2}");
    }
}

#[test]
fn a_deep_narrow_stack_learns_a_small_table_with_no_settings() {
    let data = penguins().select(&Vec::from_iter((0..344).step_by(2)));
    let model = fit(&data, "layers = [8, 8, 8, 8]; pretrain-epochs = 0").unwrap();
    let held_out = penguins().select(&Vec::from_iter((1..344).step_by(2)));
    assert!(model.evaluate(&held_out).unwrap().classification.unwrap().error < 0.1);
}

#[test]
fn an_initial_model_gives_its_layers() {
    let data = digits(0..100);
    let on = |initial: &Model, settings| {
        Model::fit_with(&data, &recipe(settings), FitOptions { initial: Some(initial), ..FitOptions::default() })
    };
    let first = fit(&data, "labels = false; hidden = 8; epochs = 1; sampler = 'cd'").unwrap();
    let belief = on(&first, "labels = false; layers = [8, 5]; epochs = 1; sampler = 'cd'").unwrap();
    assert_eq!(belief.parameters().features, first.parameters().features);
    let classifier = on(&belief, "epochs = 1").unwrap();
    assert_eq!((&*classifier.hidden_summary(), classifier.parameters().classes()), ("8, 5", 10));
    assert_fails(on(&belief, "layers = [9, 5]"), "layers must start with the initial model's");
    assert_fails(on(&belief, "labels = false"), "has all its layers");
    assert_fails(on(&classifier, "fine-tune = 'none'; layers = [8, 5, 3]"), "is fine-tuned");
}

#[test]
fn what_has_no_meaning_is_refused() {
    let data = digits(0..50);
    for (settings, cause) in [
        ("layers = []", "layers must be from 1 to 32 sizes"),
        ("layers = [5, 0]", "layers must be from 1"),
        ("layers = [100000, 100000]", "layers is too large"),
        ("layers = [5, 5]; hidden = 5", "hidden is for a single RBM"),
        ("fine-tune = 'classifier'", "fine-tune needs layers"),
        ("pretrain-epochs = 3", "pretrain-epochs needs layers"),
        ("layers = [5]; labels = false; fine-tune = 'classifier'", "needs labels"),
        ("layers = [5]; alpha = 0.1", "are those of an RBM"),
        ("layers = [5]; hidden-units = 'relu'", "binary or gaussian"),
        // Were it not refused at once, this would take days.
        (
            "layers = [5]; pretrain-epochs = 100000000; optimizer = 'adam'; momentum = 0.5",
            "momentum needs the sgd optimizer",
        ),
        ("dropout = 1.0", "below 1"),
        ("dropout = 0.5; sampler = 'pcd'", "dropout needs the cd sampler"),
    ] {
        assert_fails(fit(&data, settings), cause);
    }
    let model = fit(&data, "layers = [5, 4]; pretrain-epochs = 1; epochs = 1").unwrap();
    assert_fails(model.sample(1, SampleOptions::default()), "train it with fine-tune none");
    assert_fails(model.free_energies(&data.features), "train a single RBM");
    assert_fails(model.impute(&data, ImputeOptions::default()), "train a single RBM");
    assert_fails(model.transform(&data.features, Gibbs { steps: 1, seed: 0 }), "train a single RBM");
    assert_fails(model.transform_to(&data.features, 3), "the layer must be from 1 to 2");
}

/// With one unit in each layer, an update is that of the network without the units that it leaves out.
#[test]
fn dropout_in_fine_tuning_follows_the_mean_gradient_over_its_masks() {
    fn check<B: Backend>(backend: &Arc<B>) {
        const STEP: f32 = 1.0 / 256.0;
        let rows = Rows::new(&[[1.0], [0.4]], &[0, 1]);
        let mut rbm = random_rbm(Layer::new(Unit::Binary, 1), 0, 1, 1.5);
        rbm.stack.output = Some(Box::new(random_rbm(Layer::new(Unit::Categorical, 2), 0, 1, 2.0)));
        // Leaving a unit out, or dividing it by its share, is the same as doing that to the weights that it feeds.
        let masked = |rbm: &Rbm| {
            let inputs = [(0.25, 0.0), (0.75, 1.0 / 0.75)];
            let cases = inputs.into_iter().flat_map(|input| [(input, 0.0), (input, 2.0)]);
            let of_case = |((chance, input), hidden): ((f64, f32), f32)| {
                let mut rbm = rbm.clone();
                rbm.features.weights[0] *= input;
                rbm.stack
                    .iter_mut()
                    .flat_map(|output| &mut output.features.weights)
                    .for_each(|weight| *weight *= hidden);
                0.5 * chance * objective(&rbm, &rows)
            };
            cases.map(of_case).sum::<f64>()
        };
        let after = parameters(&rows.repeated(20_000).train(backend, &rbm, "dropout = 0.5; input-dropout = 0.25").rbm);
        let found = Vec::from_iter(after.iter().zip(parameters(&rbm)).map(|(after, before)| after - before));
        let slope =
            |place| (masked(&moved(&rbm, place, STEP)) - masked(&moved(&rbm, place, -STEP))) / f64::from(2.0 * STEP);
        assert_close(&found, &Vec::from_iter((0..found.len()).map(slope)), 0.012);
    }
    on_every_backend!(check);
}
