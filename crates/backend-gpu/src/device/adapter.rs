//! Finds a GPU, and opens it.

use rbm_core::DeviceError;
use wgpu::{Adapter, CooperativeScalarType, DeviceType, Features};

/// The environment variable that chooses a device by a part of its name.
const CHOICE: &str = "RBM_GPU";
/// The environment variable that is 1 to use tensor cores.
const TENSOR_CORES: &str = "RBM_TENSOR_CORES";
const NVIDIA: u32 = 0x10de;
/// What the kernels for tensor cores need.
const TENSOR_FEATURES: Features =
    Features::EXPERIMENTAL_COOPERATIVE_MATRIX.union(Features::SHADER_F16).union(Features::SUBGROUP);
const TENSOR_SHARED_BYTES: u32 = 48 << 10;

/// What a device is.
#[derive(Clone, Debug)]
pub struct Description {
    /// Its name.
    pub name: String,
    /// Whether it is a program on the CPU, which is far slower than the CPU backends.
    pub is_software: bool,
    /// Whether large draws use its tensor cores.
    pub uses_tensor_cores: bool,
}

/// The kernels for tensor cores count on subgroups of 32 adjacent threads, as NVIDIA's driver forms them.
fn has_tensor_cores(adapter: &Adapter) -> bool {
    use CooperativeScalarType::{F16, F32};
    let info = adapter.get_info();
    let fits = |kind: &wgpu::CooperativeMatrixProperties| {
        (kind.m_size, kind.n_size, kind.k_size, kind.ab_type, kind.cr_type) == (16, 16, 16, F16, F32)
    };
    (info.vendor, info.driver.as_str()) == (NVIDIA, "NVIDIA")
        && (info.subgroup_min_size, info.subgroup_max_size) == (32, 32)
        && adapter.features().contains(TENSOR_FEATURES)
        && adapter.limits().max_compute_workgroup_storage_size >= TENSOR_SHARED_BYTES
        && adapter.cooperative_matrix_properties().iter().any(fits)
}

/// The device that [`CHOICE`] names, or else the first of the fastest type.
fn choose() -> Result<Adapter, DeviceError> {
    let descriptor = wgpu::InstanceDescriptor {
        flags: wgpu::InstanceFlags::empty(),
        ..wgpu::InstanceDescriptor::new_without_display_handle()
    };
    let adapters = pollster::block_on(wgpu::Instance::new(descriptor).enumerate_adapters(wgpu::Backends::PRIMARY));
    let names: Vec<_> = adapters.iter().map(|adapter| adapter.get_info().name).collect();
    let wanted = std::env::var(CHOICE).unwrap_or_default();
    let rank = |adapter: &Adapter| match adapter.get_info().device_type {
        DeviceType::DiscreteGpu => 0,
        DeviceType::IntegratedGpu => 1,
        DeviceType::VirtualGpu | DeviceType::Other => 2,
        DeviceType::Cpu => 3,
    };
    let is_wanted = |adapter: &Adapter| adapter.get_info().name.to_lowercase().contains(&wanted.to_lowercase());
    adapters.into_iter().filter(is_wanted).min_by_key(rank).ok_or_else(|| {
        DeviceError(match names.is_empty() {
            true => "no GPU was found: the gpu backend needs a Vulkan or Metal driver".into(),
            false => format!("no GPU has `{wanted}` in its name, as {CHOICE} asks: there is {}", names.join(", ")),
        })
    })
}

pub(super) fn open() -> Result<(Description, wgpu::Device, wgpu::Queue), DeviceError> {
    let adapter = choose()?;
    let info = adapter.get_info();
    let description = Description {
        is_software: info.device_type == DeviceType::Cpu,
        uses_tensor_cores: std::env::var_os(TENSOR_CORES).is_some_and(|value| value == "1")
            && has_tensor_cores(&adapter),
        name: info.name,
    };
    let mut descriptor = wgpu::DeviceDescriptor {
        required_features: Features::IMMEDIATES,
        required_limits: adapter.limits(),
        ..Default::default()
    };
    if description.uses_tensor_cores {
        descriptor.required_features |= TENSOR_FEATURES;
        // SAFETY: cooperative matrices are the only experimental feature, in a shape that the adapter has just listed.
        #[expect(unsafe_code)]
        let experimental = unsafe { wgpu::ExperimentalFeatures::enabled() };
        descriptor.experimental_features = experimental;
    }
    match pollster::block_on(adapter.request_device(&descriptor)) {
        Ok((device, queue)) => Ok((description, device, queue)),
        Err(cause) => Err(DeviceError(format!("the GPU {} cannot be opened: {cause}", description.name))),
    }
}
