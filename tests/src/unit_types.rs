//! Each unbounded type of unit on its own, against quadrature.

use std::sync::Arc;

use rbm::{Backend, Unit};
use rbm_core::unit::{DRelu, Distribution};
use rbm_core::{BackendExt, Key, Layer, Units, View, by_unit};

use crate::fixtures::assert_close;
use crate::quadrature::Density;

pub const UNBOUNDED: [Unit; 3] = [Unit::Gaussian, Unit::Relu, Unit::DRelu];
/// Ordinary inputs, those beside the point where a draw changes its method, and those far in the tails.
const INPUTS: [f64; 11] = [-1000.0, -60.0, -9.5, -7.0, -2.0, -0.3, 0.0, 0.8, 3.0, 12.0, 200.0];
/// Log γ₊, log γ₋ and δ: nearly standard, with two modes, and so sparse that both sides are far tails.
const SHAPES: [[f64; 3]; 3] = [[0.25, -0.125, 0.0], [-0.5, 1.0, 2.0], [0.5, -0.75, -30.0]];

fn cases() -> impl Iterator<Item = (Unit, [f64; 3], f64)> {
    UNBOUNDED
        .into_iter()
        .flat_map(|unit| SHAPES.into_iter().flat_map(move |shape| INPUTS.map(|input| (unit, shape, input))))
}

#[test]
fn drelu_has_its_reference_values() {
    for ([input, gamma_plus, gamma_minus, c_plus, c_minus], wanted) in [
        ([0.5, 1.0, 2.0, 0.3, -0.7_f64], [1.312765, 0.693386, 1.085150]),
        ([-3.0, 0.5, 4.0, 1.0, 2.0], [0.360946, -0.213434, 0.315197]),
    ] {
        let parameters = [gamma_plus.ln(), gamma_minus.ln(), (c_plus - c_minus) / 2.0];
        let input = input + (c_plus + c_minus) / 2.0;
        assert_close(
            &[DRelu::cumulant, DRelu::mean, DRelu::variance].map(|function| function(parameters, input)),
            &wanted,
            2e-6,
        );
    }
}

#[test]
fn the_closed_forms_match_quadrature() {
    for (unit, parameters, input) in cases() {
        let density = Density::new(unit, parameters, input);
        let (cumulant, mean, variance, gradient) = by_unit!(
            unit,
            D => (
                D::cumulant(parameters, input),
                D::mean(parameters, input),
                D::variance(parameters, input),
                D::cumulant_gradient(parameters, input),
            ),
            Categorical => unreachable!()
        );
        println!("{unit:?} {parameters:?} {input}");
        let wanted_variance = density.moment(2) - density.moment(1).powi(2);
        assert_close(&[cumulant], &[density.cumulant()], 1e-5);
        assert_close(&[mean], &[density.moment(1)], 5e-5 * wanted_variance.sqrt());
        assert_close(&[variance / wanted_variance], &[1.0], 4e-3);
        for (place, &found) in gradient.iter().enumerate() {
            let shifted = |shift: f64| {
                let mut parameters = parameters;
                parameters[place] += shift;
                Density::new(unit, parameters, input).cumulant()
            };
            assert_close(&[found], &[(shifted(1e-4) - shifted(-1e-4)) / 2e-4], 1e-5 * (1.0 + found.abs()));
        }
    }
}

/// Random draws could never show a probability of 10⁻⁷, so this gives the quantile function its extreme arguments.
#[test]
fn a_rectified_draw_is_the_quantile_of_its_uniform_number() {
    const STEP: f64 = 1.0 / (1 << 24) as f64;
    for input in INPUTS {
        let density = Density::new(Unit::Relu, SHAPES[0], input);
        for uniform in [1e-3, 0.1, 0.5, 0.9, 1.0 - 1e-3, 1.0 - 1e-5, 1.0 - STEP] {
            let state = rbm_core::unit::Relu::draw(SHAPES[0], input, |_| uniform);
            let wanted = 1.0 - uniform - STEP / 2.0;
            let error = density.above(state) - wanted;
            // Where the density is highest at the cut, its lower end is no tail.
            let at_the_cut = if input < 0.0 && uniform < 0.5 { 5e-5 } else { 0.0 };
            assert!(
                error.abs() < 0.005 * wanted.min(uniform) + at_the_cut,
                "at {uniform}, under the input {input}, the tail is off by {error}"
            );
        }
    }
}

#[test]
fn draws_follow_their_distribution_far_in_the_tails_too() {
    fn check<B: Backend>(backend: &Arc<B>) {
        const ROWS: usize = 2000;
        // Wide and narrow blocks have kernels of their own.
        for ((unit, parameters, input), width) in cases().zip([20, 7].into_iter().cycle()) {
            let potential: Vec<f32> =
                parameters[..unit.parameters()].iter().flat_map(|&value| vec![value as f32; width]).collect();
            let units = Units { layer: &Layer::new(unit, width), potential: Some(&backend.upload_row(&potential)) };
            let mut states = backend.upload(View::new(&vec![input as f32; ROWS * width], ROWS, width));
            backend.sample(&mut states, units, Key::new(3).rows_from(0));
            let mut states = backend.download(&states);
            states.sort_by(f32::total_cmp);
            let density = Density::new(unit, parameters, input);
            let count = states.len() as f64;
            for share in [0.002, 0.02, 0.2, 0.5, 0.8, 0.98, 0.998] {
                let found = 1.0 - density.above(states[(share * count) as usize].into());
                let margin = 5.0 * (share * (1.0 - share) / count).sqrt();
                assert!(
                    (found - share).abs() < margin,
                    "{unit:?} {parameters:?} {input}: {found} is below quantile {share}"
                );
            }
        }
    }
    on_every_backend!(check);
}
