//! Real ranks of Open MPI, on this one machine.

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Output, Stdio};

use rbm::Model;

use crate::running::{PAST_THE_ECHO, Running};
use crate::shell::Shell;

const ONE_MACHINE: &str = "--allow-run-as-root --oversubscribe --bind-to none --timeout 240 --mca plm isolated \
    --mca pml ob1 --mca btl self,vader --mca oob_tcp_if_include lo --mca mpi_yield_when_idle 1";
const RBM: &str = env!("CARGO_BIN_EXE_rbm");

/// The launcher, with a rank for each command line.
fn mpirun(shell: &Shell, lines: &[&str]) -> Command {
    let mut command = Command::new("mpirun");
    command.args(ONE_MACHINE.split_whitespace()).current_dir(shell.path("."));
    for (rank, line) in lines.iter().enumerate() {
        command.args((rank > 0).then_some(":")).args(["-np", "1", RBM]).args(line.split_whitespace());
    }
    command
}

fn start(shell: &Shell, lines: &[&str]) -> Child {
    mpirun(shell, lines).stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()
}

/// Whether the job succeeded, then what it printed.
fn run(shell: &Shell, lines: &[&str]) -> (bool, String, String) {
    let Output { status, stdout, stderr } = start(shell, lines).wait_with_output().unwrap();
    (status.success(), String::from_utf8(stdout).unwrap(), String::from_utf8(stderr).unwrap())
}

#[test]
fn two_ranks_match_one_process_on_every_backend() {
    let shell = Shell::with_digits();
    for backend in rbm::Engine::enabled() {
        // 600 rows leave a last batch of one.
        let train = format!(
            "train digits --backend {backend} --objective discriminative --hidden 70 --epochs 3 --batch-size 599 \
             --momentum 0.5"
        );
        shell.run(&format!("{train} -o alone"));
        let (succeeded, printed, progress) = run(&shell, &[&*format!("{train} -o together"); 2]);
        assert!(succeeded, "{progress}");
        assert_eq!((printed.matches("test error").count(), progress.matches("saved").count()), (1, 1));
        let [alone, together] = ["alone", "together"].map(|name| Model::load(shell.path(name)).unwrap());
        let weights = alone.parameters().features.weights.iter().zip(&together.parameters().features.weights);
        assert!(weights.map(|(a, b)| (a - b).abs()).all(|distance| distance < 1e-5), "{backend}");
    }
}

#[test]
fn two_ranks_train_the_stack_that_one_process_does() {
    let shell = Shell::with_digits();
    let train = "train digits --layers 12,8 --pretrain-epochs 1 --epochs 2 --batch-size 100";
    shell.run(&format!("{train} -o alone"));
    let (succeeded, _, progress) = run(&shell, &[&*format!("{train} -o together"); 2]);
    assert!(succeeded, "{progress}");
    let [alone, together] = ["alone", "together"].map(|name| Model::load(shell.path(name)).unwrap());
    let [alone, together] = [&alone, &together].map(|model| &model.parameters().stack.above[0].features.weights);
    assert!(alone.iter().zip(together).all(|(a, b)| (a - b).abs() < 1e-3));
}

#[test]
fn three_ranks_learn_as_well_as_one_process() {
    let shell = Shell::with_digits();
    for objective in ["generative --sampler pcd --steps 1", "hybrid"] {
        let train = format!("train digits --objective {objective} --hidden 50 --epochs 15 --batch-size 50 -o m");
        let alone = shell.json(&train);
        let together: serde_json::Value =
            serde_json::from_str(&run(&shell, &[&*format!("{train} --json"); 3]).1).unwrap();
        for (figure, tolerance) in [("/test_error", 0.05), ("/epochs/14/reconstruction_error", 1.0)] {
            let [alone, together] = [&alone, &together].map(|run| run.pointer(figure).unwrap().as_f64().unwrap());
            assert!((alone - together).abs() <= tolerance, "{objective}: {figure} is {together}, not {alone}");
        }
    }
}

#[test]
fn bad_input_on_any_rank_ends_the_job_with_a_message() {
    let shell = Shell::with_digits();
    let good = "train digits --hidden 5 --epochs 1 -o m";
    for (lines, cause) in [
        (["train absent"; 2], "error: absent"),
        ([good, "train absent"], "error: rank 1: absent"),
        (["train digits -o nowhere/m", good], "error: nowhere/m"),
        ([good, "train digits --hidden 6 --epochs 1 -o m"], "error: the workers differ"),
    ] {
        let (succeeded, _, messages) = run(&shell, &lines);
        assert!(!succeeded && messages.contains(cause) && !shell.path("m").exists(), "{messages}");
    }
}

#[test]
fn a_signalled_or_killed_rank_ends_the_job_and_leaves_a_checkpoint_to_resume() {
    const TRAIN: &str = "train digits --hidden 200 --epochs 12 --batch-size 6 --sampler pcd";
    let shell = Shell::with_digits();
    assert!(run(&shell, &[&*format!("{TRAIN} -o unbroken"); 2]).0);
    let fresh = format!("{TRAIN} -o m");
    let resumed = format!("{TRAIN} -o m --resume");
    // The second run starts from the first one's checkpoint, so there is one whenever it is killed.
    for (line, signal, awaited, message) in
        [(&fresh, "-TERM", "epoch", "--resume"), (&resumed, "-KILL", "settings", "signal 9")]
    {
        let mut job = start(&shell, &[&**line; 2]);
        let mut lines = BufReader::new(job.stderr.take().unwrap()).lines().map(Result::unwrap);
        lines.find(|line| line.starts_with(awaited)).unwrap();
        let newest_rank = Command::new("pkill").args([signal, "-n", "-P", &job.id().to_string()]).status();
        assert!(newest_rank.unwrap().success());
        let messages = lines.collect::<String>();
        let output = job.wait_with_output().unwrap();
        let messages = messages + &String::from_utf8_lossy(&output.stdout);
        assert!(!output.status.success() && messages.contains(message) && !shell.path("m").exists(), "{messages}");
    }
    assert!(run(&shell, &[&*resumed; 2]).0);
    assert!(shell.read("m") == shell.read("unbroken"));
}

#[test]
fn a_signal_to_mpirun_leaves_a_checkpoint_from_within_the_first_epoch() {
    // The launcher kills its ranks a second after SIGINT, and the second run's first update would take hours.
    for (signal, chains) in [
        (libc::SIGINT, "--steps 3000 --chains 2"),
        (libc::SIGINT, "--steps 1000000 --chains 1000"),
        (libc::SIGUSR1, "--steps 3000 --chains 2"),
    ] {
        let shell = Shell::with_digits();
        let train = format!("train digits --no-labels --hidden 50 --batch-size 1 --sampler pcd {chains} -o m");
        let mut job = Running::start(mpirun(&shell, &[&*train; 2]));
        job.wait_for("settings");
        job.signal(signal);
        let (status, messages) = job.finish();
        assert!(!status.success(), "{messages}");
        assert_eq!(shell.names(), ["digits", "m.checkpoint"], "{messages}");
    }
}

#[test]
fn a_signal_that_a_launcher_repeats_does_not_cut_a_write_short() {
    let shell = Shell::with_digits();
    shell.run_script("mkfifo pipe");
    let job = Running::start(mpirun(&shell, &["train digits --hidden 500 --epochs 1 -o pipe"; 2]));
    // This opens when saving begins, which then waits for us: the model is more than a pipe holds.
    let pipe = std::fs::File::open(shell.path("pipe")).unwrap();
    for _ in 0..2 {
        shell.run_script(&format!("pkill -TERM -o -P {}", job.id()));
        std::thread::sleep(PAST_THE_ECHO);
    }
    std::io::copy(&mut &pipe, &mut std::fs::File::create(shell.path("m")).unwrap()).unwrap();
    assert_eq!(Model::load(shell.path("m")).unwrap().parameters().hidden(), 500);
    assert!(!job.finish().0.success());
}
