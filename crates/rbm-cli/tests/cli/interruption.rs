#![cfg(unix)]

use std::os::unix::process::ExitStatusExt;
use std::thread::sleep;
use std::time::Duration;

use libc::{SIGHUP, SIGINT, SIGQUIT, SIGTERM};

use crate::running::{ENDING_SIGNALS, PAST_THE_ECHO, Running};
use crate::shell::Shell;

/// Long enough to be signalled, and with epochs long enough to be cut in the middle.
const TRAIN: &str = "train digits --hidden 300 --epochs 12 --batch-size 4 --sampler pcd --threads 1";

#[test]
fn a_signal_leaves_a_checkpoint_that_resumes_to_the_same_file() {
    let shell = Shell::with_digits();
    shell.run(&format!("{TRAIN} -o unbroken"));
    for signal in [SIGINT, SIGTERM, SIGHUP] {
        let mut training = Running::start(shell.command(&format!("{TRAIN} -o m")));
        training.wait_for("epoch");
        // Twice, as `timeout` does.
        training.signal(signal);
        training.signal(signal);
        let (status, messages) = training.finish();
        assert!(status.code() == Some(130) && messages.contains("--resume"), "{status}: {messages}");
        assert!(!shell.path("m").exists());

        shell.fails(&format!("{TRAIN} -o m --resume --seed 1"), "seed differs from that of the checkpoint");
        shell.run(&format!("{TRAIN} -o m --resume"));
        assert!(shell.read("m") == shell.read("unbroken") && !shell.path("m.checkpoint").exists());
        std::fs::remove_file(shell.path("m")).unwrap();
    }
}

#[test]
fn a_signal_during_a_write_leaves_the_old_file_and_no_other() {
    let shell = Shell::with_small_model();
    shell.write("new.csv", "precious");
    let names = shell.names();
    let is_being_written =
        |name: &String| !names.contains(name) && shell.path(name).metadata().is_ok_and(|metadata| metadata.len() > 0);
    for signal in ENDING_SIGNALS {
        let line = "ulimit -c 0; exec $RBM sample m -n 1000000000 --steps 0 --threads 1 -o new.csv";
        let mut sampling = Running::start(shell.script(line));
        while !shell.names().iter().any(is_being_written) {
            assert!(sampling.is_running());
            sleep(Duration::from_millis(5));
        }
        sampling.signal(signal);
        assert_eq!(sampling.finish().0.signal(), Some(signal));
        assert_eq!(shell.names(), names);
        assert_eq!(shell.read("new.csv"), b"precious");
    }
}

#[test]
fn a_signal_that_was_ignored_stays_ignored() {
    let shell = Shell::with_small_model();
    for (start, ignored) in [("exec nohup", SIGHUP), ("trap '' INT; exec", SIGINT)] {
        let line = format!("{start} $RBM train rows.csv --epochs 1000000 --threads 1 -o new");
        let mut training = Running::start(shell.script(&line));
        training.wait_for("settings");
        training.signal(ignored);
        training.signal(SIGTERM);
        assert!(training.wait_for("received").contains("SIGTERM"));
        assert_eq!(training.finish().0.code(), Some(130));
    }
}

#[test]
fn a_later_signal_does_not_wait_for_the_model_to_be_saved() {
    let shell = Shell::with_digits();
    shell.run_script("mkfifo m");
    for (pause, later) in [(PAST_THE_ECHO, SIGTERM), (Duration::ZERO, SIGQUIT)] {
        let mut training =
            Running::start(shell.script("ulimit -c 0; exec $RBM train digits --hidden 500 --epochs 1 -o m"));
        // This opens when saving begins, which then cannot end: the model is more than a pipe holds.
        let _unread = std::fs::File::open(shell.path("m")).unwrap();
        training.signal(SIGTERM);
        training.wait_for("received");
        sleep(pause);
        training.signal(later);
        assert_eq!(training.finish().0.signal(), Some(later));
    }
}

#[test]
fn a_signal_ends_an_endless_update_at_a_checkpoint() {
    let shell = Shell::with_digits();
    let mut training = Running::start(
        shell.command("train digits --no-labels --sampler pcd --steps 1000000 --chains 1000 --threads 1 -o m"),
    );
    training.wait_for("settings");
    training.signal(SIGTERM);
    assert_eq!(training.wait_for("received"), "received SIGTERM: stopping at a checkpoint");
    assert_eq!(training.finish().0.code(), Some(130));
    assert_eq!(shell.names(), ["digits", "m.checkpoint"]);
}

#[test]
fn a_write_that_runs_out_of_room_leaves_the_last_good_file() {
    let shell = Shell::with_digits();
    shell.write("m", "precious");
    let output = shell.script("ulimit -f 8; $RBM train digits --hidden 9 --epochs 1 -q -o m").output().unwrap();
    assert!(output.status.code() == Some(1) && String::from_utf8_lossy(&output.stderr).contains("m: cannot write it"));
    assert_eq!((shell.read("m"), std::fs::read_dir(shell.path(".")).unwrap().count()), (b"precious".to_vec(), 2));
}

#[test]
fn a_fresh_run_loses_no_older_checkpoint() {
    let shell = Shell::with_digits();
    shell.write("m.checkpoint", "newer");
    shell.write("m.checkpoint.old", "older");
    shell.fails("train digits --validation 5000 -o m", "leaves none to train on");
    assert_eq!([shell.read("m.checkpoint"), shell.read("m.checkpoint.old")], [b"newer", b"older"]);
    shell.run("train digits --hidden 2 --epochs 1 -o m");
    assert_eq!([shell.read("m.checkpoint-2.old"), shell.read("m.checkpoint.old")], [b"newer", b"older"]);
}
