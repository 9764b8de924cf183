//! The command as one rank of an MPI job. Rank 0 alone prints and writes.

use std::time::Duration;

use anyhow::Result;
use rbm::Workers;

/// How long another rank leaves rank 0 to report a failure that they share, which ends the job.
const PATIENCE: Duration = Duration::from_secs(3);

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
        if std::env::var("OMPI_COMM_WORLD_RANK").is_ok_and(|rank| rank == "1") {
            crate::output::note("this build has no MPI, so each rank works alone: build with `--features mpi`");
        }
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

    /// Waits for the turn to report a failure, and says whose it is.
    pub fn attribute(&self, message: String) -> String {
        match self.workers().map(Workers::rank) {
            None | Some(0) => message,
            Some(rank) => {
                std::thread::sleep(PATIENCE);
                format!("rank {rank}: {message}")
            }
        }
    }
}
