//! Persistent chains, tempering, centring and rows without a label, against enumeration.

use std::sync::Arc;

use rbm::{Backend, Rbm, Unit};
use rbm_core::Layer;
use rbm_models::Trainer;

use crate::exact::{Exact, State, parameters, weighted_sum};
use crate::fixtures::{Rows, assert_close, random_rbm};
use crate::gradients::{COPIES, SAMPLING_ERROR, classifier, enumerated, movement};

/// How far the gradient of the 40th update is from the true one, at a rate that barely moves the model.
fn late_gradient_error<B: Backend>(backend: &Arc<B>, rbm: &Rbm, rows: &Rows, sampler: &str) -> f64 {
    let settings = format!("objective = 'generative'; learning-rate = 0.001; epochs = 40; {sampler}");
    let (before, after) = rows.with_job(rbm, &settings, |job| {
        let mut trainer = Trainer::new(Arc::clone(backend), job).unwrap();
        (1..40).for_each(|_| trainer.step().unwrap());
        let before = trainer.model().unwrap();
        trainer.step().unwrap();
        (before, trainer.model().unwrap())
    });
    let errors = weighted_sum([
        (1e3, parameters(&after)),
        (-1e3, parameters(&before)),
        (-1.0, enumerated(&before, rows, 0.0, 1.0)),
    ]);
    errors.into_iter().map(f64::abs).fold(0.0, f64::max)
}

#[test]
fn persistent_chains_settle_on_the_model_with_any_number_of_chains() {
    fn check<B: Backend>(backend: &Arc<B>) {
        let (rbm, rows) = classifier();
        for sampler in [
            "sampler = 'pcd'; chains = 10000",
            "sampler = 'tilted'; chains = 10000",
            "sampler = 'pt'; temperatures = 3; chains = 7001",
        ] {
            let error = late_gradient_error(backend, &rbm, &rows, &format!("{sampler}; steps = 1"));
            assert!(error < 0.025, "{sampler}: {error}");
        }
    }
    on_every_backend!(check);
}

#[test]
fn only_tempering_crosses_between_modes() {
    // All units off or all on, about equally likely, with a high barrier between. Every chain starts off.
    let mut rbm = random_rbm(Layer::new(Unit::Binary, 4), 0, 3, 0.0);
    (rbm.features.weights, rbm.features.bias, rbm.hidden_bias) = (vec![4.0; 12], vec![-6.0; 4], vec![-8.0; 3]);
    let backend = Arc::new(backend_minimal::Minimal);
    let rows = Rows::new(&[[0.0; 4]], &[]);
    let error =
        |sampler: &str| late_gradient_error(&backend, &rbm, &rows, &format!("{sampler}; chains = 2000; steps = 5"));
    assert!(error("sampler = 'pt'; temperatures = 5") < 0.045);
    assert!(error("sampler = 'pcd'") > 0.3);
}

#[test]
fn the_centred_gradient_matches_its_definition() {
    fn check<B: Backend>(backend: &Arc<B>) {
        let (rbm, rows) = classifier();
        let exact = Exact::new(&rbm);
        let of_data = |figures: &dyn Fn(&State) -> Vec<f64>| {
            weighted_sum((0..5).map(|row| (0.2, exact.mean(&[rows.visible(row, 3)], figures))))
        };
        let mu = of_data(&|state| state.visible.clone());
        let lambda = weighted_sum([
            (0.99, rbm.hidden_bias.iter().map(|&bias| 1.0 / (1.0 + f64::from(-bias).exp())).collect()),
            (0.01, of_data(&|state| state.hidden.clone())),
        ]);
        let centred = |state: &State| {
            let less =
                |values: &[f64], offsets: &[f64]| weighted_sum([(1.0, values.to_vec()), (-1.0, offsets.to_vec())]);
            Exact::statistics(&State { visible: less(&state.visible, &mu), hidden: less(&state.hidden, &lambda) })
        };
        let mut wanted = weighted_sum([(1.0, of_data(&centred)), (-1.0, exact.mean(&exact.all_visible(), centred))]);
        for (visible, hidden) in (0..7).flat_map(|visible| (0..3).map(move |hidden| (visible, hidden))) {
            wanted[21 + visible] -= wanted[3 * visible + hidden] * lambda[hidden];
            wanted[28 + hidden] -= mu[visible] * wanted[3 * visible + hidden];
        }
        // Few enough rows that μ starts from all of them; the persistent chains make up the numbers.
        let chains = "sampler = 'pcd'; chains = 40000; steps = 15; centered = true";
        assert_close(
            &movement(backend, &rbm, &rows, &format!("objective = 'generative'; {chains}")),
            &wanted,
            SAMPLING_ERROR,
        );
        // Under any optimiser, the biases make up for the step that the weights really took.
        let adam = movement(backend, &rbm, &rows, &format!("objective = 'generative'; optimizer = 'adam'; {chains}"));
        for hidden in 0..3 {
            let own_step =
                adam[28 + hidden] + (0..7).map(|visible| mu[visible] * adam[3 * visible + hidden]).sum::<f64>();
            assert_close(&[own_step.abs()], &[1.0], 1e-3);
        }
    }
    on_every_backend!(check);
}

#[test]
fn rows_without_a_label_add_beta_times_the_gradient_of_their_likelihood() {
    fn check<B: Backend>(backend: &Arc<B>) {
        let (rbm, labelled) = classifier();
        let exact = Exact::new(&rbm);
        let extra = [[0., 1., 0., 1.], [1., 1., 1., 1.]];
        let rows = Rows {
            features: [labelled.features.clone(), extra.concat()].concat(),
            labels: [labelled.labels.clone(), vec![None; 2]].concat(),
            columns: 4,
        };
        let given = |row| (0.5, exact.mean(&exact.any_label(&rows.features(row)), Exact::statistics));
        let marginal = weighted_sum([given(5), given(6), (-1.0, exact.mean(&exact.all_visible(), Exact::statistics))]);
        for (settings, alpha) in [
            ("objective = 'discriminative'", 0.0),
            ("objective = 'hybrid'; alpha = 0.25", 0.25),
            ("objective = 'hybrid'; alpha = 0.25; sampler = 'pcd'; chains = 40000", 0.25),
        ] {
            let found = movement(backend, &rbm, &rows.repeated(COPIES), &format!("{settings}; beta = 0.7; steps = 15"));
            assert_close(
                &found,
                &weighted_sum([(1.0, enumerated(&rbm, &labelled, 1.0, alpha)), (0.7, marginal.clone())]),
                SAMPLING_ERROR,
            );
        }
    }
    on_every_backend!(check);
}
