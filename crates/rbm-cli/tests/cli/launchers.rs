//! Copies of the command that a launcher started, but that are not one MPI job.

use crate::shell::Shell;

const TRAIN: &str = "train rows.csv --epochs 1 -o new";

/// What `sbatch --ntasks=4` gives its script, which runs once.
const BATCH_SCRIPT: [(&str, &str); 3] = [("SLURM_JOB_ID", "7"), ("SLURM_NTASKS", "4"), ("SLURM_PROCID", "0")];

#[test]
fn trainers_that_would_share_a_file_are_refused() {
    let shell = Shell::with_small_model();
    let mut variables = vec!["SLURM_STEP_NUM_TASKS"];
    if !cfg!(feature = "mpi") {
        variables.extend(["OMPI_COMM_WORLD_SIZE", "PMI_SIZE"]);
    }
    for variable in variables {
        let output = shell.command(TRAIN).envs(BATCH_SCRIPT).env(variable, "4").output().unwrap();
        let message = String::from_utf8_lossy(&output.stderr);
        assert!(message.starts_with("error: 4 copies were started without MPI"), "{message}");
        assert!(message.contains(variable) && message.lines().count() == 1, "{message}");
        assert_eq!(output.status.code(), Some(1));
        assert_eq!(shell.names(), ["m", "rows.csv"]);
    }
}

#[test]
fn a_batch_script_or_a_step_of_one_task_trains() {
    let shell = Shell::with_small_model();
    for step in [None, Some(("SLURM_STEP_NUM_TASKS", "1"))] {
        assert!(shell.command(TRAIN).envs(BATCH_SCRIPT).envs(step).output().unwrap().status.success());
        std::fs::remove_file(shell.path("new")).unwrap();
    }
}
