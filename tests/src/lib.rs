//! Tests that span the crates and the backends.
#![cfg(test)]

/// Runs a generic function on every backend that is compiled in, and on the minimal one.
macro_rules! on_every_backend {
    ($check:ident) => {{
        struct Check;
        impl rbm::BackendVisitor for Check {
            type Output = ();

            fn visit<B: rbm::Backend + 'static>(self, backend: B) {
                println!("on {}", std::any::type_name::<B>());
                $check(&std::sync::Arc::new(backend));
            }
        }
        rbm::Engine::enabled().for_each(|name| rbm::Engine::visit(name, rbm::Cpu::new(2), Check).unwrap());
        rbm::BackendVisitor::visit(Check, backend_minimal::Minimal);
    }};
}

mod alignments;
mod arff;
mod checkpoints;
mod conventions;
mod dates;
#[cfg(feature = "candle")]
mod device;
mod dropout;
mod exact;
mod filled;
mod fixtures;
mod forms;
#[cfg(feature = "gpu")]
mod gpu;
mod gradients;
mod hidden_units;
mod inference;
mod likelihood;
mod missing;
mod model_file;
mod modes;
mod ordinal;
mod properties;
mod quadrature;
mod readers;
mod samplers;
mod sequences;
mod sparse;
mod stacks;
mod stopping;
mod streams;
mod tables;
mod team;
mod training;
mod unit_types;
mod weights;
