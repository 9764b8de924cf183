//! The kernels for tensor cores, at sizes that would not reach them. A device that uses none emulates them.

use rbm_core::{Key, Layer, Operand, Output, Unit};
use wgpu::naga;

use super::product::Product;
use super::tiling::{TensorCores, Tiling};
use super::{Kernels, Offsets, Term, wgsl};
use crate::device::{Contents, Device, Matrix};

const EMULATED: TensorCores =
    TensorCores { fragments: wgsl!("emulated_fragments"), least_multiplications: 1, shared_bytes: 32 << 10 };

/// Tiled as for a real GPU, whatever the device is.
fn kernels() -> Kernels {
    let native = Kernels::new(Device::open().unwrap());
    let cores = native.tiling.tensor_cores.map_or(EMULATED, |cores| TensorCores { least_multiplications: 1, ..cores });
    Kernels { tiling: Tiling { tensor_cores: Some(cores), ..Tiling::HARDWARE }, ..native }
}

/// A function of uniform numbers.
fn random(device: &Device, (rows, columns): (usize, usize), seed: u64, value: fn(f32) -> f32) -> Matrix {
    let draw = Key::new(seed).rows_from(0);
    let mut matrix = device.zeros(rows, columns);
    device.fill(&mut matrix, |numbers, piece| {
        for (values, row) in piece.rows_mut().zip(numbers) {
            values.iter_mut().enumerate().for_each(|(column, to)| *to = value(draw.row(row).uniform(column)));
        }
    });
    matrix
}

/// A sample that is drawn alone, and so on tensor cores, and one that is drawn with its means.
fn samples(kernels: &Kernels, terms: &[Term], layer: &Layer) -> [Vec<f32>; 2] {
    let device = &kernels.device;
    let shape = (terms[0].left.matrix.rows, layer.width());
    let offsets = Offsets { bias: &random(device, (1, shape.1), 5, |uniform| uniform), beta: 0.9, base: None };
    let [mut alone, mut means, mut together] = [(); 3].map(|()| random(device, shape, 0, |_| f32::NAN));
    let draw = Key::new(6).rows_from(7);
    kernels.propagate(terms, offsets, layer.into(), None, Output::Samples(&mut alone, draw));
    kernels.propagate(
        terms,
        offsets,
        layer.into(),
        None,
        Output::Both { means: &mut means, samples: &mut together, draw },
    );
    let values = [alone, together].map(|matrix| device.read(&matrix, |view| view.rows().flatten().copied().collect()));
    device.status().unwrap();
    values
}

fn term<'a>(states: &'a Matrix, weights: &'a Matrix, transposed: bool) -> Term<'a> {
    Term { weight: 1.0, left: Operand::plain(states), right: Operand { matrix: weights, transposed } }
}

#[test]
fn tensor_cores_draw_what_single_precision_does() {
    let kernels = kernels();
    let device = &kernels.device;
    // A Gaussian sample shows every digit of its input.
    let gaussian = Layer::new(Unit::Gaussian, 70);
    let letters = Layer::from(vec![(Unit::Categorical, 21); 7]);
    for (layer, rows, inner, transposed) in
        [(&gaussian, 131, 75, false), (&gaussian, 3, 75, true), (&gaussian, 9, 1100, false), (&letters, 67, 9, true)]
    {
        let stored = if transposed { (layer.width(), inner) } else { (inner, layer.width()) };
        let weights = random(device, stored, 1, |uniform| uniform - 0.5);
        let states = random(device, (rows, inner), 2, |uniform| uniform);
        let label_weights = random(device, (3, layer.width()), 3, |uniform| uniform - 0.5);
        let labels = random(device, (rows, 3), 4, f32::round);
        let terms = [term(&states, &weights, transposed), term(&labels, &label_weights, false)];
        let [found, wanted] = samples(&kernels, &terms[..if transposed { 1 } else { 2 }], layer);
        let distance = found.iter().zip(&wanted).map(|(a, b)| (a - b).abs()).max_by(f32::total_cmp).unwrap();
        assert!(distance < 2e-5, "{rows} × {inner} × {}: {distance}", layer.width());
    }
}

/// A resumed run does not know it of its chains, and must end on the same bits.
#[test]
fn knowing_that_states_are_bits_changes_no_result() {
    let kernels = kernels();
    let layer = Layer::new(Unit::Gaussian, 20);
    for inner in [130, 1100] {
        let weights = random(&kernels.device, (20, inner), 1, |uniform| uniform - 0.5);
        let mut states = kernels.device.zeros(10, inner);
        let offsets = Offsets { bias: &kernels.device.zeros(1, inner), beta: 1.0, base: None };
        let output = Output::Samples(&mut states, Key::new(2).rows_from(0));
        kernels.propagate(&[], offsets, (&Layer::new(Unit::Binary, inner)).into(), None, output);
        assert_eq!(states.contents, Contents::BitsWithBytes);
        let wanted = samples(&kernels, &[term(&states, &weights, true)], &layer);
        for contents in [Contents::Bits, Contents::Numbers] {
            states.contents = contents;
            assert_eq!(samples(&kernels, &[term(&states, &weights, true)], &layer), wanted, "{contents:?}");
        }
    }
}

#[test]
fn the_source_for_real_tensor_cores_is_valid() {
    let device = Device::open().unwrap();
    let matrix = device.zeros(1024, 1024);
    let terms = [false, true].map(|transposed| term(&matrix, &matrix, transposed));
    let tiling = Tiling { tensor_cores: Some(TensorCores::NATIVE), ..Tiling::HARDWARE };
    let product = Product::on_tensor_cores(tiling, matrix.shape(), &terms, 4).unwrap();
    let source = product.source_with("") + &product.call().count("groups", 1).declarations();
    let module =
        naga::front::wgsl::parse_str(&source).unwrap_or_else(|error| panic!("{}", error.emit_to_string(&source)));
    let mut validator =
        naga::valid::Validator::new(naga::valid::ValidationFlags::all(), naga::valid::Capabilities::all());
    let info = validator.validate(&module).unwrap_or_else(|error| panic!("{}", error.emit_to_string(&source)));
    naga::back::spv::write_vec(&module, &info, &Default::default(), None).unwrap();
}
