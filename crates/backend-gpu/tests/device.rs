//! What the conformance suite leaves open: the random numbers, the limits, and failure.

use backend_gpu::Gpu;
use backend_minimal::Minimal;
use rbm_core::{
    Backend, BackendExt, Cells, Combine, Cpu, Dataset, Direction, Key, Layer, Output, Propagation, Rows, Scaling,
    Source, Unit, View,
};

fn open() -> Gpu {
    Gpu::open(Cpu::new(1)).unwrap()
}

fn random<B: Backend>(backend: &B, rows: usize, columns: usize, spread: f32) -> B::Matrix {
    let draw = Key::new(rows as u64).rows_from(0);
    let values: Vec<f32> = (0..rows * columns).map(|at| spread * (draw.row(0).uniform(at) - 0.5)).collect();
    backend.upload(View::new(&values, rows, columns))
}

/// A sample of a layer, given a sample of some binary units.
fn two_passes<B: Backend>(backend: &B, rows: usize, hidden: usize, layer: &Layer) -> Vec<f32> {
    // Rows past 2³² carry into the high half of a key's counter.
    let draw = Key::new(3).rows_from(u32::MAX as usize - 2);
    let mut states = backend.states(rows, hidden);
    let hidden_layer = Layer::new(Unit::Binary, hidden);
    backend.propagate(
        &Propagation::new(&[], &backend.zeros(1, hidden), &hidden_layer),
        Output::Samples(&mut states, draw),
    );
    let weights = random(backend, layer.width(), hidden, 0.5).into();
    let sources = [Source { states: &states, weights: &weights, direction: Direction::Down }];
    let mut samples = backend.states(rows, layer.width());
    let bias = random(backend, 1, layer.width(), 2.0);
    backend.propagate(&Propagation::new(&sources, &bias, layer), Output::Samples(&mut samples, draw.child(1)));
    backend.download(rbm_core::Form::plain(&samples))
}

#[test]
fn it_draws_what_the_cpu_backends_draw() {
    use Unit::{Binary, Categorical, DRelu, Gaussian, Relu};
    let gpu = open();
    let mixed = vec![(Binary, 5), (Categorical, 21), (Gaussian, 7), (Relu, 9), (Categorical, 300), (DRelu, 11)];
    // Only a large product goes to tensor cores.
    let many = if gpu.description().uses_tensor_cores { 1000 } else { 30 };
    for (rows, hidden, blocks) in [
        (many, 300, vec![(Binary, 805)]),
        (many, 100, vec![(Categorical, 21); 70]),
        (many, 3000, vec![(Binary, 70)]),
        (30, 20, mixed),
        (30, 20, vec![(Binary, 3), (Categorical, 1500)]),
    ] {
        let layer = Layer::from(blocks);
        let found = two_passes(&gpu, rows, hidden, &layer);
        let wanted = two_passes(&Minimal, rows, hidden, &layer);
        // Rounding may tip a rare draw the other way.
        let agreeing = found.iter().zip(&wanted).filter(|(found, wanted)| (*found - *wanted).abs() < 1e-3).count();
        assert!(wanted.len() - agreeing <= wanted.len() / 10_000, "{agreeing} of {} agree", wanted.len());
    }
}

#[test]
fn a_data_set_that_is_too_large_to_hold_is_gathered_from_the_host() {
    let gpu = open();
    let starts: Vec<usize> = (0..=100_000).collect();
    let columns: Vec<u32> = (0..100_000).collect();
    let values = vec![2.0; 100_000];
    let data = Dataset::new(Cells::Sparse { starts: &starts, columns: &columns, values: &values }, 100_000, 100_000);
    assert!(gpu.hold(&data).is_none());
    // The batch itself takes several pieces.
    let numbers: Vec<usize> = (0..50).map(|row| 99_999 - 7 * row).collect();
    let mut batch = gpu.states(numbers.len(), data.columns);
    gpu.gather(&mut batch, Rows::new(&data, &numbers));
    let set = gpu.download(&batch).into_iter().enumerate().filter(|&(_, value)| value != 0.0);
    assert!(set.eq(numbers.iter().enumerate().map(|(row, column)| (row * data.columns + column, 2.0))));
    assert_eq!(gpu.status(), Ok(()));
}

#[test]
fn a_held_data_set_gives_the_states_of_its_codes() {
    let gpu = open();
    let layer = Layer::from(vec![(Unit::Categorical, 3), (Unit::Gaussian, 2), (Unit::Categorical, 2)]);
    let scaling =
        Scaling { offsets: vec![0.0, 0.0, 0.0, 1.0, 2.0, 0.0, 0.0], factors: vec![1.0, 1.0, 1.0, 0.5, 3.0, 1.0, 1.0] };
    let bytes = [2, 7, 255, 0, 0, 1, 2, 1, 1, 9, 8, 1];
    let mut floats = bytes.map(f32::from);
    floats[4..6].fill(f32::NAN);
    for cells in [Cells::Bytes(&bytes), Cells::Floats(&floats)] {
        let data = Dataset { coded: Some(&layer), scaling: Some(&scaling), ..Dataset::new(cells, 3, 7) };
        let held = gpu.hold(&data).unwrap();
        let [wanted, found] = [None, Some(&held)].map(|held| {
            let mut batch = gpu.states(4, 7);
            gpu.gather(&mut batch, Rows { held, ..Rows::new(&data, &[2, 0, 1, 2]) });
            format!("{:?}", gpu.download(&batch))
        });
        assert_eq!(found, wanted);
    }
}

#[test]
fn a_dispatch_may_have_more_workgroups_than_one_axis_takes() {
    let gpu = open();
    let rows = 8 * 65_535 + 9;
    let mut sums = gpu.zeros(rows, 1);
    let values: Vec<f32> = (0..rows).map(|row| row as f32).collect();
    let term = rbm_core::RowTerm::Products(&gpu.upload(View::new(&values, rows, 1)), &gpu.upload_row(&[1.0]));
    gpu.row_sums(&mut sums, rbm_core::Write::Replace, &[(1.0, term)]);
    assert!(gpu.download(&sums) == values);
}

/// Asserts that a failed device does nothing more, and returns its message.
fn message_of_failed(gpu: &Gpu) -> String {
    let mut row = gpu.upload_row(&[1.0, 2.0]);
    gpu.combine(&mut row, Combine::Add(1.0), &gpu.upload_row(&[3.0, 4.0]));
    assert_eq!(gpu.download(&row), [0.0; 2]);
    let message = gpu.status().unwrap_err().to_string();
    assert!(!message.contains('\n'), "{message}");
    message
}

#[test]
fn a_matrix_past_the_limit_is_an_error() {
    let gpu = open();
    let mut matrix = gpu.zeros(1 << 20, 1 << 20);
    gpu.sigmoid(&mut matrix);
    let message = message_of_failed(&gpu);
    assert!(message.starts_with("a matrix of 1048576 × 1048576 values is larger than the "), "{message}");
}

#[test]
fn a_lost_device_is_an_error() {
    let gpu = open();
    let mut earlier = gpu.upload_row(&[1.0]);
    gpu.sigmoid(&mut earlier);
    gpu.disconnect();
    (0..200).for_each(|_| gpu.sigmoid(&mut earlier));
    assert_eq!(gpu.download(&earlier), [0.0]);
    let message = message_of_failed(&gpu);
    assert!(message.starts_with("the GPU was lost"), "{message}");
}
