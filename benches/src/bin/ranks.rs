//! Under `mpirun`: times the all-reduce, and `long-chain` on one single-threaded rank and on all of them.

use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use rbm::{Mpi, Workers};
use rbm_benches::{repository, workloads};

const ROUNDS: usize = 5;
const SUMS: u32 = 100;

fn main() -> Result<()> {
    let job = Mpi::join()?.context("start this with mpirun")?;
    let report = |line: String| (job.rank() == 0).then(|| println!("{line}"));
    for count in [2000, 400_000, 10_000_000] {
        let mut values = vec![0.0; count];
        job.sum(&mut values);
        let start = Instant::now();
        (0..SUMS).for_each(|_| job.sum(&mut values));
        report(format!("all-reduce of {count} values: {:.3?}", start.elapsed() / SUMS));
    }
    let workload =
        workloads::all().into_iter().find(|workload| workload.name == "long-chain").context("no workload")?;
    let data = workload.load(&repository("datasets/mnist"))?;
    let mut alone = f64::INFINITY;
    let mut together = f64::INFINITY;
    for _ in 0..ROUNDS {
        job.sum(&mut [0.0]);
        together = together.min(workload.seconds(&data, ("simd", 1), Some(&job), 1)?);
        if job.rank() == 0 {
            alone = alone.min(workload.seconds(&data, ("simd", 1), None, 1)?);
        } else {
            // Waiting inside MPI would keep a core busy beside the lone rank.
            std::thread::sleep(Duration::from_secs_f64(together * job.count() as f64));
        }
    }
    report(format!("one rank {alone:.3} s, {} ranks {together:.3} s: {:.2}×", job.count(), alone / together));
    Ok(())
}
