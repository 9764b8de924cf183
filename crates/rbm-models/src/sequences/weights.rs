//! Weights that keep a much-sequenced branch of a family from counting for more than the others.

use rbm_core::{Cpu, stop};

use crate::error::Error;

/// Letters are compared so many at a time, until too many have differed.
const CHUNK: usize = 64;
/// So many rows are compared with all the later ones, while they are in the cache.
const BLOCK: usize = 64;

/// How alike the sequences of an alignment are. Two are neighbours if enough of their positions are the same.
#[derive(Clone, Debug)]
pub struct Kinship {
    /// For each sequence, one over the number of its neighbours, itself included.
    pub weights: Vec<f32>,
    /// For each sequence, the first of those that it is linked to through neighbours.
    pub families: Vec<u32>,
}

/// Disjoint sets, each named by its least member.
struct Sets(Vec<u32>);

impl Sets {
    fn find(&mut self, mut member: u32) -> u32 {
        while self.0[member as usize] != member {
            let grandparent = self.0[self.0[member as usize] as usize];
            self.0[member as usize] = grandparent;
            member = grandparent;
        }
        member
    }

    fn join(&mut self, a: u32, b: u32) {
        let [a, b] = [self.find(a), self.find(b)];
        self.0[a.max(b) as usize] = a.min(b);
    }
}

/// The rows in whole chunks, with the positions that vary most first, so that most comparisons end early.
fn chunked(letters: &[u8], length: usize) -> Vec<[u8; CHUNK]> {
    let mut counts = vec![[0_u32; 256]; length];
    for row in letters.chunks_exact(length) {
        counts.iter_mut().zip(row).for_each(|(counts, &letter)| counts[usize::from(letter)] += 1);
    }
    let mut order = Vec::from_iter(0..length);
    order.sort_by_cached_key(|&position| counts[position].iter().map(|&count| u64::from(count).pow(2)).sum::<u64>());
    let chunk =
        |row: &[u8], positions: &[usize]| std::array::from_fn(|at| positions.get(at).map_or(0, |&own| row[own]));
    letters.chunks_exact(length).flat_map(|row| order.chunks(CHUNK).map(|positions| chunk(row, positions))).collect()
}

fn are_neighbours(a: &[[u8; CHUNK]], b: &[[u8; CHUNK]], most_differences: usize) -> bool {
    let mut differences = 0;
    a.iter().zip(b).all(|(a, b)| {
        differences += CHUNK - usize::from(a.iter().zip(b).map(|(a, b)| u8::from(a == b)).fold(0, u8::wrapping_add));
        differences <= most_differences
    })
}

impl Kinship {
    /// Of rows of so many `letters`, which are neighbours if at least this share of them are the same.
    pub fn new(cpu: &Cpu, letters: &[u8], length: usize, identity: f32) -> Result<Self, Error> {
        let count = letters.len() / length;
        // 0.8 in single precision is a little more than four fifths.
        let most_differences = ((1.0 - f64::from(identity) + 1e-6) * length as f64) as usize;
        let chunks = chunked(letters, length);
        let rows = Vec::from_iter(chunks.chunks_exact(length.div_ceil(CHUNK)));
        let tasks = cpu.tasks_for(count * count * rows.first().map_or(0, |row| row.len())).min(cpu.threads()).max(1);
        let mut parts =
            Vec::from_iter((0..tasks).map(|task| (task, vec![0_u32; count], Sets((0..count as u32).collect()))));
        cpu.for_each(&mut parts, |(task, neighbours, families)| {
            for first in (0..count).step_by(BLOCK).skip(*task).step_by(tasks).take_while(|_| stop::check().is_ok()) {
                for later in first + 1..count {
                    for row in first..later.min(first + BLOCK) {
                        if are_neighbours(rows[row], rows[later], most_differences) {
                            neighbours[row] += 1;
                            neighbours[later] += 1;
                            families.join(row as u32, later as u32);
                        }
                    }
                }
            }
        });
        stop::check()?;
        let mut families = Sets((0..count as u32).collect());
        for (.., own) in &parts {
            own.0.iter().zip(0..).for_each(|(&parent, row)| families.join(row, parent));
        }
        let weight =
            |row: usize| 1.0 / (1 + parts.iter().map(|(_, neighbours, _)| neighbours[row]).sum::<u32>()) as f32;
        Ok(Self {
            weights: (0..count).map(weight).collect(),
            families: (0..count as u32).map(|row| families.find(row)).collect(),
        })
    }

    /// The effective number of sequences.
    pub fn effective(&self) -> f64 {
        self.weights.iter().map(|&weight| f64::from(weight)).sum()
    }
}
