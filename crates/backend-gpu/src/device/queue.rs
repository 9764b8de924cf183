//! Collects dispatches, and submits many at a time without waiting for them.

use std::hash::Hash;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use super::call::{Call, Resource};
use super::pipelines::Pipeline;
use super::{Device, lock};

/// The most numbers that the dispatches of one submission may stage.
pub(crate) const MOST_STAGED_WORDS: usize = 1 << 18;
const DISPATCHES_PER_SUBMISSION: usize = 64;
/// The host runs no further ahead of the device, so that a job can stop soon, and holds little memory.
const MOST_UNFINISHED: usize = 6;
const MOST_WRITTEN_BYTES: usize = 1 << 22;
/// Every device takes this many workgroups along one axis.
const MOST_GROUPS: usize = 65_535;

/// What a device has been asked to do so far.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Counts {
    /// Runs of a kernel.
    pub dispatches: usize,
    /// Copies of values to the device. The row numbers of a batch go with its dispatch, and do not count.
    pub uploads: usize,
    /// Copies from the device, each of which waits for it.
    pub downloads: usize,
}

#[derive(Debug)]
struct Dispatch {
    pipeline: Arc<Pipeline>,
    resources: wgpu::BindGroup,
    words: Vec<u32>,
    groups: usize,
}

/// What goes into the next submission.
#[derive(Debug, Default)]
pub(super) struct Recording {
    dispatches: Vec<Dispatch>,
    staged: Vec<u32>,
    written_bytes: usize,
    pub counts: Counts,
}

impl Device {
    pub fn counts(&self) -> Counts {
        lock(&self.recording).counts
    }

    /// Runs a kernel on so many workgroups, which it finds in `arguments.groups`. Its `source` is asked for only the
    /// first time, so the `variant` must determine that, and the names in the `call`.
    pub fn dispatch<'a>(
        &'a self,
        variant: impl Hash,
        mut call: Call<'a>,
        groups: usize,
        source: impl FnOnce() -> String,
    ) {
        if groups == 0 || self.has_failed() {
            return;
        }
        call.count("groups", groups);
        let pipeline = self.pipelines.get(&self.handle, variant, &call, source);
        let entry = |(resource, binding): (&Resource<'a>, u32)| {
            let buffer = match *resource {
                Resource::Read(buffer) => buffer.unwrap_or(&self.unread),
                Resource::Written(buffer) => buffer.unwrap_or(&self.unwritten),
                Resource::Staged => &self.staged,
            };
            wgpu::BindGroupEntry { binding, resource: buffer.as_entire_binding() }
        };
        let entries: Vec<_> = call.resources().zip(0..).map(entry).collect();
        let descriptor = wgpu::BindGroupDescriptor { label: None, layout: &pipeline.layout, entries: &entries };
        let resources = self.handle.create_bind_group(&descriptor);

        let mut words = std::mem::take(&mut call.words);
        let mut recording = lock(&self.recording);
        if let Some((first, numbers)) = call.staged {
            if recording.staged.len() + numbers.len() > MOST_STAGED_WORDS {
                self.submit(&mut recording, |_| {});
            }
            words[first] = recording.staged.len() as u32;
            recording.staged.extend(numbers.iter().map(|&number| number as u32));
        }
        recording.counts.dispatches += 1;
        recording.dispatches.push(Dispatch { pipeline, resources, words, groups });
        if recording.dispatches.len() == DISPATCHES_PER_SUBMISSION {
            self.submit(&mut recording, |_| {});
        }
    }

    /// Readies for a write of so many `bytes`, which would overtake any dispatch that has not been submitted.
    pub(super) fn submit_before_write(&self, recording: &mut Recording, bytes: usize) {
        if !recording.dispatches.is_empty() || recording.written_bytes >= MOST_WRITTEN_BYTES {
            self.submit(recording, |_| {});
        }
        recording.written_bytes += bytes;
    }

    /// Submits the recorded dispatches, and then any `further` commands.
    pub(super) fn submit(&self, recording: &mut Recording, further: impl FnOnce(&mut wgpu::CommandEncoder)) {
        if !recording.staged.is_empty() {
            self.queue.write_buffer(&self.staged, 0, bytemuck::cast_slice(&recording.staged));
        }
        recording.staged.clear();
        recording.written_bytes = 0;
        let mut encoder = self.handle.create_command_encoder(&Default::default());
        let mut pass = encoder.begin_compute_pass(&Default::default());
        for Dispatch { pipeline, resources, words, groups } in recording.dispatches.drain(..) {
            pass.set_pipeline(&pipeline.compiled);
            pass.set_bind_group(0, &resources, &[]);
            pass.set_immediates(0, bytemuck::cast_slice(&words));
            pass.dispatch_workgroups(groups.min(MOST_GROUPS) as u32, groups.div_ceil(MOST_GROUPS) as u32, 1);
        }
        drop(pass);
        further(&mut encoder);
        let commands = encoder.finish();
        if self.unfinished.fetch_add(1, Relaxed) >= MOST_UNFINISHED {
            self.wait();
        }
        self.queue.submit([commands]);
        let unfinished = Arc::clone(&self.unfinished);
        self.queue.on_submitted_work_done(move || _ = unfinished.fetch_sub(1, Relaxed));
    }

    /// Waits for every submission.
    pub(super) fn wait(&self) {
        // `wgpu::Device::poll` panics if the device is lost.
        let core = self.handle.as_core().expect("the native backends are those of wgpu-core");
        if let Err(cause) = core.poll(wgpu::wgt::PollType::wait_indefinitely()) {
            self.failure.report(format_args!("the GPU was lost: {cause}"));
        }
    }
}
