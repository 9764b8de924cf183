//! Matrices in the device's memory, and copies of them to and from it.

use std::ops::Range;

use rbm_core::{View, ViewMut};
use wgpu::{Buffer, BufferUsages};

use super::{Device, lock};

pub(super) const OUT_OF_MEMORY: &str = "the GPU is out of memory: use fewer hidden units or chains, or a smaller batch";
/// About how many values go to the device in one piece.
pub(crate) const PIECE_VALUES: usize = 1 << 20;

/// A matrix on a GPU.
///
/// Zeros fill its rows up to a multiple of 8 columns, and its columns up to a multiple of 4 rows, so that kernels can
/// load whole blocks of 4 × 4 values.
#[derive(Debug)]
pub struct Matrix {
    pub(crate) rows: usize,
    pub(crate) columns: usize,
    pub(crate) contents: Contents,
    /// Absent if the matrix is empty, or if the device had failed.
    pub(super) buffer: Option<Buffer>,
    /// Room for a byte for each value.
    pub(super) bytes: Option<Buffer>,
}

/// What is known of a matrix's values. It saves work, and changes no result.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Contents {
    Numbers,
    /// Each is 0 or 1.
    Bits,
    /// Each is 0 or 1, and is also there as a byte, which is quicker to read.
    BitsWithBytes,
}

impl Matrix {
    pub(crate) fn shape(&self) -> (usize, usize) {
        (self.rows, self.columns)
    }

    /// The size of a matrix of this shape.
    pub(crate) fn bytes(rows: usize, columns: usize) -> u64 {
        (rows.next_multiple_of(4) as u64).saturating_mul(4 * columns.next_multiple_of(8) as u64)
    }

    fn stride(&self) -> usize {
        self.columns.next_multiple_of(8)
    }
}

pub(super) fn storage(device: &wgpu::Device, size: u64) -> Buffer {
    let usage = BufferUsages::STORAGE | BufferUsages::COPY_SRC | BufferUsages::COPY_DST;
    device.create_buffer(&wgpu::BufferDescriptor { label: None, size, usage, mapped_at_creation: false })
}

impl Device {
    pub fn zeros(&self, rows: usize, columns: usize) -> Matrix {
        let bytes = Matrix::bytes(rows, columns);
        if bytes > self.most_bytes {
            self.failure.report(format_args!(
                "a matrix of {rows} × {columns} values is larger than the {} MiB that this GPU allows in one buffer: \
                 use fewer hidden units or chains, or a smaller batch",
                self.most_bytes >> 20
            ));
        }
        let buffer = (bytes > 0 && !self.has_failed()).then(|| storage(&self.handle, bytes));
        Matrix { rows, columns, contents: Contents::Numbers, buffer, bytes: None }
    }

    /// Room for so many bytes, for [`Call::table`](super::Call::table).
    fn room(&self, bytes: usize) -> Matrix {
        self.zeros(bytes.div_ceil(32), 8)
    }

    /// Room for so many bytes, if the device has it. It does not fail for lack of it.
    pub fn room_if_any(&self, bytes: usize) -> Option<Matrix> {
        if Matrix::bytes(bytes.div_ceil(32), 8) > self.most_bytes {
            return None;
        }
        let scope = self.handle.push_error_scope(wgpu::ErrorFilter::OutOfMemory);
        let room = self.room(bytes);
        pollster::block_on(scope.pop()).is_none().then_some(room)
    }

    /// Gives a matrix room for its values as bytes.
    pub fn add_bytes(&self, matrix: &mut Matrix) {
        if let (Some(buffer), None) = (&matrix.buffer, &matrix.bytes) {
            matrix.bytes = Some(storage(&self.handle, buffer.size() / 4));
        }
    }

    /// Whole numbers, for [`Call::table`](super::Call::table).
    pub fn table(&self, words: &[u32]) -> Matrix {
        let table = self.room(size_of_val(words));
        self.write(&table, 0, bytemuck::cast_slice(words));
        table
    }

    /// Copies bytes into a matrix from its byte `start`, and zeros after them up to a whole word.
    pub fn write(&self, matrix: &Matrix, start: usize, bytes: &[u8]) {
        let Some(buffer) = &matrix.buffer else { return };
        let (words, rest) = bytes.as_chunks::<4>();
        let last = [rest, &[0; 4]].concat();
        let pieces = words.as_flattened().chunks(4 * PIECE_VALUES).chain((!rest.is_empty()).then(|| &last[..4]));
        let mut offset = start as u64;
        for piece in pieces.take_while(|_| !self.has_failed()) {
            let mut recording = lock(&self.recording);
            recording.counts.uploads += 1;
            self.submit_before_write(&mut recording, piece.len());
            self.queue.write_buffer(buffer, offset, piece);
            offset += piece.len() as u64;
        }
    }

    /// Replaces the values, a piece at a time. `writer` gets the numbers of some rows, and room for them.
    pub fn fill(&self, matrix: &mut Matrix, mut writer: impl FnMut(Range<usize>, ViewMut)) {
        matrix.contents = Contents::Numbers;
        if matrix.buffer.is_none() {
            return;
        }
        let stride = matrix.stride();
        let most_rows = PIECE_VALUES.div_ceil(stride).min(matrix.rows);
        let mut room = vec![0.0_f32; most_rows * stride];
        for top in (0..matrix.rows).step_by(most_rows) {
            let count = most_rows.min(matrix.rows - top);
            let piece = &mut room[..count * stride];
            writer(top..top + count, ViewMut::padded(piece, count, matrix.columns, stride));
            self.write(matrix, 4 * top * stride, bytemuck::cast_slice(piece));
        }
    }

    /// Waits for the values, and lends them. They are zeros if the device has failed.
    pub fn read<R>(&self, matrix: &Matrix, reader: impl FnOnce(View) -> R) -> R {
        let stride = matrix.stride();
        let view = |values| View::padded(values, matrix.rows, matrix.columns, stride);
        let copy = matrix.buffer.as_ref().and_then(|buffer| self.copy_to_host(buffer, 4 * matrix.rows * stride));
        match copy.as_ref().and_then(|copy| copy.get_mapped_range(..).ok()) {
            Some(bytes) => reader(view(bytemuck::cast_slice(&bytes))),
            None => reader(view(&vec![0.0; matrix.rows * stride])),
        }
    }

    fn copy_to_host(&self, buffer: &Buffer, bytes: usize) -> Option<Buffer> {
        self.status().ok()?;
        let size = bytes as u64;
        let usage = BufferUsages::MAP_READ | BufferUsages::COPY_DST;
        let copy =
            self.handle.create_buffer(&wgpu::BufferDescriptor { label: None, size, usage, mapped_at_creation: false });
        // Holding the lock keeps other threads from collecting this mapping while it is under way.
        let mut recording = lock(&self.recording);
        recording.counts.downloads += 1;
        self.submit(&mut recording, |encoder| encoder.copy_buffer_to_buffer(buffer, 0, &copy, 0, size));
        let (sender, mapped) = std::sync::mpsc::channel();
        copy.map_async(wgpu::MapMode::Read, .., move |result| _ = sender.send(result));
        self.wait();
        if !matches!(mapped.try_recv(), Ok(Ok(()))) {
            self.failure.report("the GPU was lost while a result was read from it");
        }
        self.status().ok().map(|()| copy)
    }
}
