use std::sync::{Mutex, PoisonError};

use ::mpi::Threading;
use ::mpi::collective::SystemOperation;
use ::mpi::environment::Universe;
use ::mpi::topology::SimpleCommunicator;
use ::mpi::traits::{Communicator, CommunicatorCollectives};
use rbm_core::{Cpu, Key};
use rbm_models::Workers;

use crate::Error;

/// Launchers set one of these: Open MPI's `mpirun`, those of the MPICH family, and `srun --mpi=pmix`.
const LAUNCHER_VARIABLES: [&str; 3] = ["OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "PMIX_RANK"];

/// The ranks of an MPI job, as [`FitOptions::workers`](crate::FitOptions::workers).
///
/// Dropping it waits for the other ranks. After an error that they may not share, end the process without
/// dropping it: the launcher then ends them too.
pub struct Mpi {
    _universe: Universe,
    rank: usize,
    count: usize,
    threads: usize,
    /// What is sent. Holding it also keeps calls into MPI apart.
    buffer: Mutex<Vec<f32>>,
}

impl Mpi {
    /// Joins the job that this process is a rank of, or gives `None` if no launcher started it.
    pub fn join() -> Result<Option<Self>, Error> {
        if LAUNCHER_VARIABLES.iter().all(|name| std::env::var_os(name).is_none()) {
            return Ok(None);
        }
        let universe = match ::mpi::initialize_with_threading(Threading::Serialized) {
            Some((universe, granted)) if granted >= Threading::Serialized => universe,
            Some(_) => return Err(Error::Unsupported("this MPI library lacks MPI_THREAD_SERIALIZED".into())),
            None => return Err(Error::Unsupported("MPI was already started in this process".into())),
        };
        let world = universe.world();
        let rank = world.rank() as usize;
        let count = world.size() as usize;
        let threads = (Cpu::default().threads() / ranks_on_these_cores(&world)).max(1);
        Ok(Some(Self { _universe: universe, rank, count, threads, buffer: Mutex::default() }))
    }

    /// This rank's share of the cores that it may run on.
    pub fn threads(&self) -> usize {
        self.threads
    }
}

/// Ranks of one machine share their cores unless the launcher bound them to different ones.
fn ranks_on_these_cores(world: &SimpleCommunicator) -> usize {
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    let cores = status.lines().find(|line| line.starts_with("Cpus_allowed:")).unwrap_or_default();
    let own = cores.bytes().fold(Key::new(0), |key, byte| key.child(byte.into())).bits();
    let machine = world.split_shared(0);
    let mut all = vec![0_u64; machine.size() as usize];
    machine.all_gather_into(&own, &mut all[..]);
    all.into_iter().filter(|&other| other == own).count()
}

impl Workers for Mpi {
    fn rank(&self) -> usize {
        self.rank
    }

    fn count(&self) -> usize {
        self.count
    }

    fn sum(&self, values: &mut [f32]) {
        let mut own = self.buffer.lock().unwrap_or_else(PoisonError::into_inner);
        (*values).clone_into(&mut own);
        SimpleCommunicator::world().all_reduce_into(&own[..], values, SystemOperation::sum());
    }
}
