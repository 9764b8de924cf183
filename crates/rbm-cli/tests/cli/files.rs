//! Outputs that are links, descriptors, or files that must survive a power cut.

#![cfg(unix)]

use std::os::unix::fs::symlink;

use crate::shell::Shell;

#[test]
fn a_descriptor_is_written_through_under_any_name() {
    let shell = Shell::with_small_model();
    let rows = shell.run("sample m -n 2");
    symlink("/dev/stderr", shell.path("link")).unwrap();
    let mut outputs = vec![("/dev/stderr", 2), ("/dev/stdout", 1), ("/dev/fd/2", 2), ("/dev/fd/3", 3), ("link", 2)];
    outputs.extend(cfg!(target_os = "linux").then_some(("/proc/self/fd/2", 2)));
    for (output, descriptor) in outputs {
        shell.write("log", "before\n");
        shell.run_script(&format!("$RBM sample m -n 2 -o {output} {descriptor}>>log"));
        assert_eq!(shell.read("log"), format!("before\n{rows}").as_bytes(), "{output}");
    }
    // Without `>>`, only the shared position keeps the shell from writing over the rows.
    shell.run_script("(echo before; $RBM sample m -n 2 -o /dev/stdout; echo after) >log");
    assert_eq!(shell.read("log"), format!("before\n{rows}after\n").as_bytes());
}

#[test]
fn a_model_that_goes_to_a_descriptor_has_no_checkpoint_beside_it() {
    let shell = Shell::with_small_model();
    shell.run_script("$RBM train rows.csv --hidden 2 --epochs 2 -q -o /dev/fd/3 3>copy");
    assert!(shell.read("copy") == shell.read("m"));
}

#[test]
fn a_link_is_written_through_even_if_it_dangles() {
    let shell = Shell::with_small_model();
    std::fs::create_dir(shell.path("folder")).unwrap();
    for (link, target) in [("first.csv", "folder/second"), ("folder/second", "new.csv")] {
        symlink(target, shell.path(link)).unwrap();
    }
    for count in [2, 3] {
        shell.run(&format!("sample m -n {count} -o first.csv"));
        assert_eq!(shell.read("folder/new.csv"), shell.run(&format!("sample m -n {count}")).as_bytes());
        assert!(shell.path("first.csv").is_symlink() && shell.path("folder/second").is_symlink());
    }
}

#[test]
fn a_link_that_leads_nowhere_or_to_another_output_is_refused() {
    let shell = Shell::with_small_model();
    for (link, target, command, cause) in [
        ("loop", "loop", "sample m -o loop", "loop: cannot write it: Too many levels"),
        ("lost", "absent/rows", "sample m -o lost", "lost: cannot write it: No such file"),
        ("page.html", "new", "train rows.csv -o new --report page.html", "--report needs a file of its own"),
    ] {
        symlink(target, shell.path(link)).unwrap();
        shell.fails(command, cause);
        assert!(shell.path(link).is_symlink());
    }
}

#[test]
#[cfg(target_os = "linux")]
fn a_file_is_synced_then_renamed_and_then_its_folder_is_synced() {
    let shell = Shell::with_small_model();
    std::fs::create_dir(shell.path("folder")).unwrap();
    shell.run_script("strace -y -o calls -e trace=fsync,/^rename $RBM sample m -n 2 -o folder/new.csv");
    let trace = String::from_utf8(shell.read("calls")).unwrap();
    let calls: Vec<_> = trace.lines().collect();
    assert!(calls[0].starts_with("fsync(") && calls[0].contains(".tmp>"), "{trace}");
    assert!(calls[1].starts_with("rename") && calls[1].contains("/folder/new.csv"), "{trace}");
    assert!(calls[2].starts_with("fsync(") && calls[2].contains("/folder>"), "{trace}");
}
