//! Compiles each variant of a kernel once.

use std::hash::{Hash, Hasher};
use std::sync::{Arc, Mutex};

use foldhash::HashMap;

use super::call::{Call, Resource};
use super::lock;

#[derive(Debug)]
pub(super) struct Pipeline {
    pub layout: wgpu::BindGroupLayout,
    pub compiled: wgpu::ComputePipeline,
}

/// The pipelines, by the bytes of their variants.
#[derive(Debug, Default)]
pub(super) struct Pipelines(Mutex<HashMap<Vec<u8>, Arc<Pipeline>>>);

/// Keeps all that a value hashes, so that values of any type can be keys of one map.
struct Bytes(Vec<u8>);

impl Hasher for Bytes {
    fn write(&mut self, bytes: &[u8]) {
        self.0.extend_from_slice(bytes);
    }

    fn finish(&self) -> u64 {
        unreachable!("only the bytes are read")
    }
}

impl Pipelines {
    /// The pipeline of a `variant`, which must tell apart any two kernels whose source or names differ.
    pub fn get(
        &self,
        device: &wgpu::Device,
        variant: impl Hash,
        call: &Call,
        source: impl FnOnce() -> String,
    ) -> Arc<Pipeline> {
        let mut key = Bytes(Vec::with_capacity(128));
        variant.hash(&mut key);
        let compiled = || Arc::new(compile(device, call, source() + &call.declarations()));
        Arc::clone(lock(&self.0).entry(key.0).or_insert_with(compiled))
    }
}

fn compile(device: &wgpu::Device, call: &Call, source: String) -> Pipeline {
    let entry = |(resource, binding)| wgpu::BindGroupLayoutEntry {
        binding,
        visibility: wgpu::ShaderStages::COMPUTE,
        ty: wgpu::BindingType::Buffer {
            ty: wgpu::BufferBindingType::Storage { read_only: !matches!(resource, &Resource::Written(_)) },
            has_dynamic_offset: false,
            min_binding_size: wgpu::BufferSize::new(16),
        },
        count: None,
    };
    let entries: Vec<_> = call.resources().zip(0..).map(entry).collect();
    let layout = device.create_bind_group_layout(&wgpu::BindGroupLayoutDescriptor { label: None, entries: &entries });
    let descriptor = wgpu::ShaderModuleDescriptor { label: None, source: wgpu::ShaderSource::Wgsl(source.into()) };
    // SAFETY: every loop of the kernels ends, no divisor is zero, and each index follows from shapes that are asserted
    // before the dispatch. The checks would keep the driver from unrolling loops.
    #[expect(unsafe_code)]
    let module = unsafe { device.create_shader_module_trusted(descriptor, wgpu::ShaderRuntimeChecks::unchecked()) };
    let compiled = device.create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
        label: None,
        layout: Some(&device.create_pipeline_layout(&wgpu::PipelineLayoutDescriptor {
            label: None,
            bind_group_layouts: &[Some(&layout)],
            immediate_size: 4 * call.words.len() as u32,
        })),
        module: &module,
        entry_point: None,
        compilation_options: wgpu::PipelineCompilationOptions {
            constants: &[],
            zero_initialize_workgroup_memory: false,
        },
        cache: None,
    });
    Pipeline { layout, compiled }
}
