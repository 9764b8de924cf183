//! Steps that keep the weights of ordinal units smooth: the optimiser moves A, and W = B A follows.

use rbm_core::{
    Backend, BackendExt, Cells, Combine, Dataset, Factor, Form, Parameter, Rows, Rule, SumOverWorkers, View,
};

use crate::model::network::{Network, Stored};
use crate::model::ordinal::Bins;
use crate::model::parameters::{Name, Role};

/// What the steps of one visible part need. Its other units have a column of B, and so a row of A, for each state.
pub(super) struct Smoothing<B: Backend> {
    /// A, with what the optimiser remembers. It stays out of the model, since only the penalties need it.
    pub amplitudes: Stored<B>,
    /// B, and its transpose.
    basis: [B::States; 2],
    /// The gradient of W, as it is summed and as a factor.
    gradient: (Parameter<B::Weights>, B::States),
    /// The last step of A.
    step: B::States,
    zeros: B::Matrix,
    scratch: Option<B::Matrix>,
}

/// A matrix from its (row, column, value), in a form that a backend can keep sparse.
fn sparse<B: Backend>(backend: &B, [rows, columns]: [usize; 2], mut entries: Vec<(usize, usize, f32)>) -> B::States {
    entries.sort_by_key(|&(row, column, _)| (row, column));
    let starts = Vec::from_iter((0..=rows).map(|row| entries.partition_point(|entry| entry.0 < row)));
    let (indices, values): (Vec<u32>, Vec<f32>) =
        entries.iter().map(|&(_, column, value)| (column as u32, value)).unzip();
    let data = Dataset::new(Cells::Sparse { starts: &starts, columns: &indices, values: &values }, rows, columns);
    let mut states = backend.states(rows, columns);
    backend.gather(&mut states, Rows::new(&data, &Vec::from_iter(0..rows)));
    states
}

/// The entries of B for some `states` of the visible layer, and its number of columns.
fn basis(ordinal: &[Bins], states: std::ops::Range<usize>) -> (Vec<(usize, usize, f32)>, usize) {
    let mut entries = Vec::new();
    let mut columns = 0;
    let mut state = states.start;
    let mut units = ordinal.iter().filter(|bins| states.contains(&bins.first)).peekable();
    while state < states.end {
        let own = units.next_if(|bins| bins.first == state).map_or_else(|| vec![vec![1.0]], Bins::basis);
        for (values, column) in own.iter().zip(columns..) {
            entries.extend(values.iter().zip(state - states.start..).map(|(&value, row)| (row, column, value)));
        }
        columns += own.len();
        state += own[0].len();
    }
    (entries, columns)
}

impl<B: Backend> Smoothing<B> {
    /// If the part has ordinal units. Weights that are `fresh`, and so random, become smooth.
    pub(super) fn new(network: &mut Network<B>, role: Role, ordinal: &[Bins], fresh: bool) -> Option<Self> {
        let width = network.layer(role).width();
        let first = if role == Role::Label { network.layer(Role::Features).width() } else { 0 };
        ordinal.iter().find(|bins| (first..first + width).contains(&bins.first))?;
        let (entries, ramps) = basis(ordinal, first..first + width);
        let (backend, hidden) = (network.backend.clone(), network.hidden());
        let transposed = entries.iter().map(|&(row, column, value)| (column, row, value)).collect();
        let mut smoothing = Self {
            amplitudes: Stored::Weights(Parameter::new(backend.zeros(ramps, hidden).into())),
            basis: [sparse(&*backend, [width, ramps], entries), sparse(&*backend, [ramps, width], transposed)],
            gradient: (Parameter::new(backend.zeros(width, hidden).into()), backend.states(width, hidden)),
            step: backend.states(ramps, hidden),
            zeros: backend.zeros(1, hidden),
            scratch: None,
        };
        if fresh {
            let weights = network.parameters[Name::Weights(role)].weights_mut();
            let random =
                Vec::from_iter(backend.download(weights.value.plain()).into_iter().cycle().take(ramps * hidden));
            let [amplitudes, step] = [(); 2].map(|()| backend.upload(View::new(&random, ramps, hidden)));
            smoothing.amplitudes.weights_mut().value = amplitudes.into();
            smoothing.step = step.into();
            weights.value = backend.zeros(width, hidden).into();
            smoothing.follow(&backend, weights, 0.0);
        }
        Some(smoothing)
    }

    /// What [`Backend::update`] does to other weights.
    pub(super) fn update(
        &mut self,
        backend: &B,
        weights: &mut Parameter<B::Weights>,
        factors: &[Factor<B>],
        rule: &Rule,
        workers: Option<SumOverWorkers>,
    ) {
        let (sum, gradient) = &mut self.gradient;
        backend.combine(sum.value.plain_mut(), Combine::Replace(1.0), &self.zeros);
        backend.update(sum, factors, &Rule::plain(1.0), &mut None, None);
        backend.combine(gradient.plain_mut(), Combine::Replace(1.0), sum.value.plain());

        let amplitudes = self.amplitudes.weights_mut();
        backend.combine(self.step.plain_mut(), Combine::Replace(-1.0), amplitudes.value.plain());
        let projection = Factor { weight: 1.0, left: &self.basis[0], right: gradient };
        backend.update(amplitudes, &[projection], rule, &mut self.scratch, workers);
        backend.combine(self.step.plain_mut(), Combine::Add(1.0), amplitudes.value.plain());
        self.follow(backend, weights, rule.mean_share);
    }

    /// Adds B times the step to W, which so keeps whatever an initial model or a tilt has put there.
    fn follow(&mut self, backend: &B, weights: &mut Parameter<B::Weights>, mean_share: f32) {
        let change = Factor { weight: 1.0, left: &self.basis[1], right: &self.step };
        backend.update(weights, &[change], &Rule { mean_share, ..Rule::plain(1.0) }, &mut None, None);
    }
}
