//! Seeded inputs, and matrices in double precision to compare with.

use crate::unit::Parameters;
use crate::{Backend, BackendExt, Key, Layer, Unit, Units, View};

/// Rows and columns: empty, single, short of a vector, just past one, and enough for several threads.
pub(super) const SHAPES: [(usize, usize); 9] =
    [(0, 5), (3, 0), (1, 1), (1, 70), (2, 15), (5, 16), (7, 33), (13, 130), (135, 301)];

/// A matrix in double precision.
#[derive(Clone)]
pub(super) struct Table {
    pub rows: usize,
    pub columns: usize,
    pub values: Vec<f64>,
}

impl Table {
    pub fn from_fn((rows, columns): (usize, usize), value: impl Fn(usize, usize) -> f64) -> Self {
        let values = (0..rows * columns).map(|at| value(at / columns, at % columns)).collect();
        Self { rows, columns, values }
    }

    /// Uniform in ±`spread`, and exact in single precision.
    pub fn random(shape: (usize, usize), spread: f32, seed: u64) -> Self {
        let draw = Key::new(seed).rows_from(0);
        Self::from_fn(shape, |row, column| f64::from((2.0 * draw.row(row).uniform(column) - 1.0) * spread))
    }

    /// Unit states of which this share is not zero.
    pub fn states(shape: (usize, usize), density: f64, binary: bool, seed: u64) -> Self {
        let chance = Self::random(shape, 1.0, seed);
        let grey = Self::random(shape, 1.0, !seed);
        Self::from_fn(shape, |row, column| match chance.at(row, column).abs() < density {
            true if binary => 1.0,
            true => grey.at(row, column),
            false => 0.0,
        })
    }

    pub fn nan(shape: (usize, usize)) -> Self {
        Self::from_fn(shape, |_, _| f64::NAN)
    }

    pub fn of<B: Backend>(backend: &B, matrix: &B::Matrix) -> Self {
        let (rows, columns) = backend.shape(matrix);
        Self { rows, columns, values: backend.download(matrix).into_iter().map(f64::from).collect() }
    }

    pub fn at(&self, row: usize, column: usize) -> f64 {
        self.values[row * self.columns + column]
    }

    pub fn row(&self, row: usize) -> &[f64] {
        &self.values[row * self.columns..][..self.columns]
    }

    pub fn on<B: Backend>(&self, backend: &B) -> B::Matrix {
        let values: Vec<f32> = self.values.iter().map(|&value| value as f32).collect();
        backend.upload(View::new(&values, self.rows, self.columns))
    }

    /// Asserts that `matrix` has these values, within `tolerance` · (1 + |value|).
    #[track_caller]
    pub fn check<B: Backend>(&self, backend: &B, matrix: &B::Matrix, tolerance: f64, what: &str) {
        let found = Self::of(backend, matrix);
        let Self { rows, columns, .. } = self;
        assert_eq!((found.rows, found.columns), (*rows, *columns), "{what}: shape");
        for (at, (found, wanted)) in found.values.iter().zip(&self.values).enumerate() {
            assert!(
                (found - wanted).abs() <= tolerance * (1.0 + wanted.abs()) || (found.is_nan() && wanted.is_nan()),
                "{what}, {rows} × {columns}: [{}, {}] is {found}, not {wanted}",
                at / columns,
                at % columns
            );
        }
    }
}

/// A layer, with any parameters of its units' potentials.
pub(super) struct TestLayer<B: Backend> {
    pub layer: Layer,
    potential: Option<(Table, B::Matrix)>,
}

impl<B: Backend> TestLayer<B> {
    pub fn units(&self) -> Units<'_, B::Matrix> {
        Units { layer: &self.layer, potential: self.potential.as_ref().map(|(_, matrix)| matrix) }
    }

    pub fn unit(&self, column: usize) -> Unit {
        self.layer.within(column..column + 1).next().expect("the column is in the layer").unit
    }

    pub fn parameters(&self, column: usize) -> Parameters<f64> {
        let stored = self.potential.as_ref().map_or(&[][..], |(table, _)| &table.values);
        std::array::from_fn(|parameter| stored.get(parameter * self.layer.width() + column).copied().unwrap_or(0.0))
    }

    /// How far single precision may be off, where it is `exact` for units that have no parameters.
    pub fn tolerance(&self, exact: f64) -> f64 {
        if self.potential.is_some() { exact.max(1e-5) } else { exact }
    }
}

/// A layer of each unit type, and mixed ones whose blocks straddle vectors.
pub(super) fn layers<B: Backend>(backend: &B, width: usize) -> Vec<TestLayer<B>> {
    use Unit::{Binary, Categorical, DRelu, Gaussian, Relu};
    let mixed = |pattern: &[(Unit, usize)]| {
        let mut left = width;
        let blocks = pattern.iter().cycle().take(width).map(|&(unit, wanted)| {
            let taken = wanted.min(left);
            left -= taken;
            (unit, taken)
        });
        Layer::from(blocks.collect::<Vec<_>>())
    };
    let standard = [Binary, Gaussian, Categorical].map(|unit| Layer::new(unit, width));
    let standard_mix = mixed(&[(Binary, 3), (Categorical, 21), (Gaussian, 18), (Categorical, 2), (Binary, 9)]);
    let shaped = [Gaussian, Relu, DRelu].map(|unit| Layer::new(unit, width));
    let shaped_mix = mixed(&[(DRelu, 3), (Categorical, 4), (Relu, 18), (Binary, 2), (Gaussian, 5), (DRelu, 20)]);
    let with_potential = |layer: Layer| {
        let table = Table::random((1, layer.parameters() * width), 1.0, 17);
        TestLayer { potential: Some((table.clone(), table.on(backend))), layer }
    };
    let standard = standard.into_iter().chain([standard_mix]).map(|layer| TestLayer { layer, potential: None });
    standard.chain(shaped.into_iter().chain([shaped_mix]).map(with_potential)).collect()
}

/// States full of NaN, which a result must not depend on.
pub(super) fn stale<B: Backend>(backend: &B, shape: (usize, usize)) -> B::States {
    Table::nan(shape).on(backend).into()
}

/// Densities, and whether the states are binary.
pub(super) const STATE_KINDS: [(f64, bool); 5] = [(0.0, true), (0.15, true), (0.3, false), (0.9, true), (1.0, false)];
