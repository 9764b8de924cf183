//! The command as one rank of an MPI job. Rank 0 alone prints and writes.

use std::time::Duration;

use anyhow::{Result, bail};
use rbm::Workers;

/// How long another rank waits before it reports a failure. If rank 0 has the same one, it reports it first and ends
/// the job.
const REPORT_DELAY: Duration = Duration::from_secs(3);

/// Where launchers say how many copies they started: Open MPI's `mpirun`, those of the MPICH family, and `srun`.
///
/// The first that is set counts, since `mpirun` may start its own daemons with `srun`. `SLURM_NTASKS` is not among
/// them, for a batch script has it too and runs only once.
const COUNT_VARIABLES: [&str; 3] = ["OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "SLURM_STEP_NUM_TASKS"];

/// The job that this process is part of, if any.
pub struct Ranks {
    #[cfg(feature = "mpi")]
    job: Option<rbm::Mpi>,
}

#[cfg(feature = "mpi")]
impl Ranks {
    pub fn join() -> Result<Self> {
        Ok(Self { job: rbm::Mpi::join()? })
    }

    pub fn workers(&self) -> Option<&dyn Workers> {
        self.job.as_ref().map(|job| job as _)
    }

    pub fn threads(&self) -> Option<usize> {
        self.job.as_ref().map(rbm::Mpi::threads)
    }
}

#[cfg(not(feature = "mpi"))]
impl Ranks {
    pub fn join() -> Result<Self> {
        Ok(Self {})
    }

    pub fn workers(&self) -> Option<&dyn Workers> {
        None
    }

    pub fn threads(&self) -> Option<usize> {
        None
    }
}

impl Ranks {
    pub fn is_first(&self) -> bool {
        self.workers().is_none_or(|workers| workers.rank() == 0)
    }

    /// Fails if a launcher started several copies that are not one MPI job, since each would write the same files.
    pub fn require_all_joined(&self) -> Result<()> {
        let count_in = |name| Some((name, std::env::var(name).ok()?.parse::<usize>().ok()?));
        let is_alone = self.workers().is_none_or(|workers| workers.count() == 1);
        if is_alone && let Some((name, count @ 2..)) = COUNT_VARIABLES.into_iter().find_map(count_in) {
            let remedy = if cfg!(feature = "mpi") {
                "start them with `srun --mpi=pmix` or this MPI library's `mpirun`"
            } else {
                "build with `--features mpi`"
            };
            bail!(
                "{count} copies were started without MPI, and would overwrite each other's files: {remedy}, \
                 or unset {name} if each has its own output"
            );
        }
        Ok(())
    }

    /// On any rank but 0, waits for rank 0 to report a failure first, then adds the rank to the message.
    pub fn attribute(&self, message: String) -> String {
        match self.workers().map(Workers::rank) {
            None | Some(0) => message,
            Some(rank) => {
                std::thread::sleep(REPORT_DELAY);
                format!("rank {rank}: {message}")
            }
        }
    }
}
