//! Seeded inputs, and matrices in double precision to compare with.

use crate::{Backend, Key, Layer, Unit, View};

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
        let (chance, grey) = (Self::random(shape, 1.0, seed), Self::random(shape, 1.0, !seed));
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
        let (found, Self { rows, columns, .. }) = (Self::of(backend, matrix), self);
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

/// A layer of each unit type, and a mixed one whose blocks straddle vectors.
pub(super) fn layers(width: usize) -> Vec<Layer> {
    let pattern =
        [(Unit::Binary, 3), (Unit::Categorical, 21), (Unit::Gaussian, 18), (Unit::Categorical, 2), (Unit::Binary, 9)];
    let mut left = width;
    let mixed = pattern.into_iter().cycle().take(width).map(|(unit, wanted)| {
        let taken = wanted.min(left);
        left -= taken;
        (unit, taken)
    });
    let mixed = Layer::from(mixed.collect::<Vec<_>>());
    [Unit::Binary, Unit::Gaussian, Unit::Categorical]
        .map(|unit| Layer::new(unit, width))
        .into_iter()
        .chain([mixed])
        .collect()
}
