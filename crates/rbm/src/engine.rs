//! Picks a backend by name, once. Generic code runs from there on.

use std::ops::Range;
use std::sync::Arc;

use rbm_core::{Backend, Cpu, Dataset, Key};
use rbm_models::{
    AnnealedLogZ, Annealing, Comparison, Completion, Job, Memory, Network, Observer, Purpose, Rbm, SampleRequest,
    Sampling, Scores, Trained,
};
use serde::Serialize;

use crate::Error;

/// More threads than any machine has cores would only exhaust the system.
const MAX_THREADS: usize = 1024;

/// A backend that comes with rbm.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct BackendInfo {
    /// Its name.
    pub name: &'static str,
    /// The Cargo feature that enables it.
    pub feature: &'static str,
    /// What it is.
    pub about: &'static str,
    /// Whether it is compiled in.
    pub enabled: bool,
}

/// The device that the backend `gpu` runs on.
#[derive(Clone, Debug, Serialize)]
pub struct Device {
    /// Its name.
    pub name: String,
    /// Whether it is a program on the CPU, which is far slower than the CPU backends.
    pub is_software: bool,
}

/// Generic code to run on a backend that is chosen by name: see [`Engine::visit`].
pub trait BackendVisitor {
    /// What it returns.
    type Output;

    /// Runs on the chosen backend.
    fn visit<B: Backend + 'static>(self, backend: B) -> Self::Output;
}

/// A backend with its threads, to train and run models on. Clones share it.
#[derive(Clone)]
pub struct Engine {
    runner: Arc<dyn Runner>,
    device: Option<Device>,
}

impl Engine {
    /// The backends that come with rbm. The first that is enabled is the default.
    pub const BACKENDS: [BackendInfo; 6] = {
        const fn backend(name: &'static str, feature: &'static str, enabled: bool, about: &'static str) -> BackendInfo {
            BackendInfo { name, feature, about, enabled }
        }
        [
            backend("simd", "simd", cfg!(feature = "simd"), "tuned for RBMs: sparse states, fused steps"),
            backend("ndarray-blas", "ndarray-blas", cfg!(feature = "ndarray-blas-source"), "ndarray on OpenBLAS"),
            backend("nalgebra", "nalgebra", cfg!(feature = "nalgebra"), "nalgebra"),
            backend("candle", "candle", cfg!(feature = "candle"), "candle, on the CPU"),
            backend("gpu", "gpu", cfg!(feature = "gpu"), "fused kernels on any GPU, through Vulkan or Metal"),
            backend("candle-cuda", "cuda", cfg!(feature = "cuda"), "candle, on an NVIDIA GPU"),
        ]
    };

    /// The names of the backends that are compiled in.
    pub fn enabled() -> impl Iterator<Item = &'static str> {
        Self::BACKENDS.iter().filter(|backend| backend.enabled).map(|backend| backend.name)
    }

    /// The named backend, or the default one, on this many threads; 0 means one for each core.
    pub fn new(backend: Option<&str>, threads: usize) -> Result<Self, Error> {
        struct Wrap;
        impl BackendVisitor for Wrap {
            type Output = Engine;

            fn visit<B: Backend + 'static>(self, backend: B) -> Engine {
                Engine::custom(backend)
            }
        }
        if threads > MAX_THREADS {
            return Err(Error::Unsupported(format!("threads must be at most {MAX_THREADS}, not {threads}")));
        }
        Self::visit(backend.or(Self::enabled().next()).unwrap_or("simd"), Cpu::new(threads), Wrap)
    }

    /// Any implementation of [`Backend`].
    pub fn custom(backend: impl Backend + 'static) -> Self {
        #[cfg(feature = "gpu")]
        let device = (&backend as &dyn std::any::Any)
            .downcast_ref()
            .map(backend_gpu::Gpu::description)
            .map(|device| Device { name: device.name.clone(), is_software: device.is_software });
        #[cfg(not(feature = "gpu"))]
        let device = None;
        Self { runner: Arc::new(Arc::new(backend)), device }
    }

    /// Its device, if its backend is `gpu`.
    pub fn device(&self) -> Option<&Device> {
        self.device.as_ref()
    }

    /// Gives the named backend to generic code.
    pub fn visit<V: BackendVisitor>(name: &str, cpu: Cpu, visitor: V) -> Result<V::Output, Error> {
        match name {
            #[cfg(feature = "simd")]
            "simd" => Ok(visitor.visit(backend_simd::Simd::new(cpu))),
            #[cfg(feature = "ndarray-blas-source")]
            "ndarray-blas" => Ok(visitor.visit(backend_ndarray_blas::NdarrayBlas::new(cpu))),
            #[cfg(feature = "nalgebra")]
            "nalgebra" => Ok(visitor.visit(backend_nalgebra::Nalgebra::new(cpu))),
            #[cfg(feature = "candle")]
            "candle" => Ok(visitor.visit(backend_candle::Candle::new(cpu))),
            #[cfg(feature = "gpu")]
            "gpu" => match backend_gpu::Gpu::open(cpu) {
                Ok(backend) => Ok(visitor.visit(backend)),
                Err(cause) => Err(Error::Unsupported(cause.to_string())),
            },
            #[cfg(feature = "cuda")]
            "candle-cuda" => match backend_candle::Tensors::on_gpu() {
                Ok(backend) => Ok(visitor.visit(backend)),
                Err(cause) => Err(Error::Unsupported(format!("the candle-cuda backend found no GPU to use: {cause}"))),
            },
            _ => {
                // A build with no backend has no other use for them.
                let _ = (cpu, visitor);
                let names = Self::BACKENDS.map(|backend| backend.name);
                Err(Error::Unsupported(match Self::BACKENDS.iter().find(|backend| backend.name == name) {
                    Some(BackendInfo { feature, .. }) => {
                        format!("the {name} backend is not compiled in: build with `--features {feature}`")
                    }
                    None => format!("there is no backend `{name}`: choose from {}", names.join(", ")),
                }))
            }
        }
    }

    pub(crate) fn runner(&self) -> &dyn Runner {
        &*self.runner
    }
}

type Answer<T> = Result<T, rbm_models::Error>;

/// A backend, with its type hidden.
pub(crate) trait Runner: Send + Sync {
    fn train(&self, job: &Job, observer: &mut dyn Observer) -> Answer<Trained>;
    fn update_once(&self, job: &Job, memory: &mut Memory) -> Answer<Trained>;
    fn load(&self, rbm: &Rbm) -> Box<dyn Loaded>;
    fn cpu(&self) -> &Cpu;
}

impl<B: Backend + 'static> Runner for Arc<B> {
    fn train(&self, job: &Job, observer: &mut dyn Observer) -> Answer<Trained> {
        rbm_models::train(Arc::clone(self), job, observer)
    }

    fn update_once(&self, job: &Job, memory: &mut Memory) -> Answer<Trained> {
        rbm_models::update_once(Arc::clone(self), job, memory)
    }

    fn cpu(&self) -> &Cpu {
        Backend::cpu(&**self)
    }

    fn load(&self, rbm: &Rbm) -> Box<dyn Loaded> {
        Box::new(Network::new(Arc::clone(self), rbm))
    }
}

/// Defines [`Loaded`] from methods of [`Network`].
macro_rules! loaded {
    ($(fn $method:ident($($argument:ident: $kind:ty),*) -> $result:ty;)*) => {
        /// A [`Network`], with its backend's type hidden.
        pub(crate) trait Loaded: Send + Sync {
            $(fn $method(&self, $($argument: $kind),*) -> $result;)*
        }

        impl<B: Backend> Loaded for Network<B> {
            $(fn $method(&self, $($argument: $kind),*) -> $result {
                Network::$method(self, $($argument),*)
            })*
        }
    };
}

loaded! {
    fn cpu() -> &Cpu;
    fn rows_per_block() -> usize;
    fn samples_per_block() -> usize;
    fn scores(data: &Dataset, rows: &[usize]) -> Answer<Scores>;
    fn transform_to(layer: usize, data: &Dataset, rows: &[usize], steps: usize, key: Key) -> Answer<Vec<f32>>;
    fn reconstruct(data: &Dataset, rows: &[usize], steps: usize, key: Key) -> Answer<Vec<f32>>;
    fn gibbs(data: &Dataset, rows: &[usize], steps: usize, key: Key) -> Answer<Vec<f32>>;
    fn reconstruction_errors(data: &Dataset, rows: &[usize]) -> Answer<Vec<f32>>;
    fn plan_samples(request: SampleRequest) -> Answer<Sampling>;
    fn sample(sampling: &Sampling, numbers: Range<usize>) -> Answer<Vec<f32>>;
    fn complete(data: &Dataset, rows: &[usize], labels: &[Option<u32>], key: Key, purpose: Purpose) -> Answer<Vec<Completion>>;
    fn compare(data: &Dataset, samples: Vec<f32>, key: Key) -> Answer<Comparison>;
    fn mean_variances(data: &Dataset, rows: &[usize], key: Key) -> Answer<Vec<f32>>;
    fn are_states(data: &Dataset, rows: &[usize]) -> bool;
    fn exact_log_z() -> Answer<Option<f64>>;
    fn annealed_log_z(data: &Dataset, rows: &[usize], annealing: &Annealing) -> Answer<AnnealedLogZ>;
    fn pseudo_log_likelihoods(data: &Dataset, rows: &[usize]) -> Answer<Option<Vec<f64>>>;
}
