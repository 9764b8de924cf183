#![cfg(unix)]

use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};

use crate::shell::Shell;

/// Long enough to be signalled, and with epochs long enough to be cut in the middle.
const TRAIN: &str = "train digits --hidden 300 --epochs 12 --batch-size 4 --sampler pcd --threads 1";

#[test]
fn a_signal_leaves_a_checkpoint_that_resumes_to_the_same_file() {
    let shell = Shell::with_digits();
    shell.run(&format!("{TRAIN} -o unbroken"));
    for signal in ["-INT", "-TERM"] {
        let mut child = shell.command(&format!("{TRAIN} -o m")).stderr(Stdio::piped()).spawn().unwrap();
        let mut lines = BufReader::new(child.stderr.take().unwrap()).lines().map(Result::unwrap);
        lines.find(|line| line.starts_with("epoch")).unwrap();
        // Twice, as `timeout` does.
        let kill = format!("kill {signal} {0} && sleep 0.002 && kill {signal} {0}", child.id());
        assert!(Command::new("sh").arg("-c").arg(kill).status().unwrap().success());
        assert!(lines.last().unwrap().contains("--resume"));
        assert_eq!(child.wait().unwrap().code(), Some(130));
        assert!(!shell.path("m").exists());

        shell.fails(&format!("{TRAIN} -o m --resume --seed 1"), "other settings");
        shell.run(&format!("{TRAIN} -o m --resume"));
        assert!(shell.read("m") == shell.read("unbroken") && !shell.path("m.checkpoint").exists());
        std::fs::remove_file(shell.path("m")).unwrap();
    }
}

#[test]
fn a_write_that_runs_out_of_room_leaves_the_last_good_file() {
    let shell = Shell::with_digits();
    shell.write("m", "precious");
    let line = format!(
        "trap '' XFSZ; ulimit -f 8; exec '{}' train digits --hidden 9 --epochs 1 -q -o m",
        env!("CARGO_BIN_EXE_rbm")
    );
    let output = Command::new("sh").arg("-c").arg(line).current_dir(shell.path(".")).output().unwrap();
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
