//! Every enabled backend side by side: the four primitives, and a training step of each objective.

use std::sync::Arc;
use std::time::{Duration, Instant};

use criterion::Criterion;
use rbm::{Backend, BackendVisitor, Cpu, Data, Engine, HiddenUnits, Objective, Schedule, Settings, Split, Unit};
use rbm_core::{ColumnTerm, Dataset, Key, Layer, Operand, View, Write};
use rbm_models::{Examples, Job, Trainer};

const BATCH: usize = 100;
const VISIBLE: usize = 784;
const HIDDEN: usize = 500;

#[derive(Clone, Copy)]
enum Case {
    Matmul,
    Sigmoid,
    Sample,
    ColumnSums,
    Step(Objective, HiddenUnits),
}

const CASES: [(&str, Case); 9] = [
    ("matmul", Case::Matmul),
    ("sigmoid", Case::Sigmoid),
    ("sample", Case::Sample),
    ("column-sums", Case::ColumnSums),
    ("generative-step", Case::Step(Objective::Generative, HiddenUnits::Binary)),
    ("discriminative-step", Case::Step(Objective::Discriminative, HiddenUnits::Binary)),
    ("hybrid-step", Case::Step(Objective::Hybrid, HiddenUnits::Binary)),
    ("generative-drelu-step", Case::Step(Objective::Generative, HiddenUnits::Drelu)),
    ("hybrid-drelu-step", Case::Step(Objective::Hybrid, HiddenUnits::Drelu)),
];

struct Bench<'a> {
    criterion: &'a mut Criterion,
    id: String,
    case: Case,
    digits: Examples<'a>,
}

impl Bench<'_> {
    /// Times `job` from inside the backend's threads, as training runs it.
    fn time(&mut self, cpu: &Cpu, mut job: impl FnMut() + Send) {
        self.criterion.bench_function(&self.id, |bencher| {
            bencher.iter_custom(|count| {
                cpu.enter(|| {
                    let start = Instant::now();
                    (0..count).for_each(|_| job());
                    start.elapsed()
                })
            });
        });
    }
}

impl BackendVisitor for Bench<'_> {
    type Output = ();

    fn visit<B: Backend + 'static>(mut self, backend: B) {
        let backend = Arc::new(backend);
        let draw = Key::new(0).rows_from(0);
        let uniform = |rows, columns| {
            let values: Vec<f32> = (0..rows * columns).map(|at| draw.row(0).uniform(at)).collect();
            backend.upload(View::new(&values, rows, columns))
        };
        let visible = uniform(BATCH, VISIBLE);
        let weights = uniform(VISIBLE, HIDDEN);
        let mut hidden = uniform(BATCH, HIDDEN);
        let cpu = backend.cpu();
        let layer = Layer::new(Unit::Binary, HIDDEN);
        let mut sums = backend.zeros(1, HIDDEN);
        match self.case {
            Case::Matmul => self.time(cpu, || {
                backend.matmul(&mut hidden, Write::Replace, 1.0, Operand::plain(&visible), Operand::plain(&weights))
            }),
            Case::Sigmoid => self.time(cpu, || backend.sigmoid(&mut hidden)),
            Case::Sample => self.time(cpu, || backend.sample(&mut hidden, (&layer).into(), draw)),
            Case::ColumnSums => {
                self.time(cpu, || backend.column_sums(&mut sums, Write::Replace, &[(1.0, ColumnTerm::Values(&hidden))]))
            }
            Case::Step(objective, hidden_units) => {
                let recipe = "optimizer = 'sgd'\nlearning-rate = 0.005\nmomentum = 0.5\nvalidation = 0";
                let chains = if objective == Objective::Discriminative {
                    ""
                } else {
                    "sampler = 'cd'\nsteps = 1\ncentered = false"
                };
                let settings = Settings {
                    objective: Some(objective),
                    hidden: Some(HIDDEN),
                    hidden_units: Some(hidden_units),
                    batch_size: Some(BATCH),
                    // Criterion decides how many steps there are.
                    epochs: Some(1_000_000),
                    schedule: Some(Schedule::Constant),
                    ..Settings::from_toml(&format!("{recipe}\n{chains}")).expect("a valid recipe")
                };
                let layer = &Layer::new(Unit::Binary, VISIBLE);
                let job = Job::new(self.digits, layer, 10, &settings);
                let mut trainer = Trainer::new(Arc::clone(&backend), &job).expect("a valid job");
                self.time(cpu, || trainer.step().expect("a planned update"));
            }
        }
    }
}

fn main() -> Result<(), rbm::Error> {
    let data = Data::open(rbm_benches::repository("datasets/mnist"), Split::Test)?;
    let pixels: Vec<f32> = data.features.to_floats().iter().map(|value| value / 255.0).collect();
    let digits =
        Examples::new(Dataset::floats(&pixels, VISIBLE), data.labels.as_ref().map_or(&[], |labels| labels.codes()));
    let quick = Criterion::default().warm_up_time(Duration::from_millis(500)).measurement_time(Duration::from_secs(2));
    let mut criterion = quick.sample_size(20).configure_from_args();
    for (name, case) in CASES {
        for backend in Engine::enabled() {
            Engine::visit(
                backend,
                Cpu::default(),
                Bench { criterion: &mut criterion, id: format!("{name}/{backend}"), case, digits },
            )?;
        }
    }
    criterion.final_summary();
    Ok(())
}
