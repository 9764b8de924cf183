//! Jobs at the edge of the memory, which `ulimit` makes small.

#![cfg(target_os = "linux")]

use serde_json::json;

use crate::shell::Shell;

/// A script that runs `rbm` in this much heap. OpenBLAS, if it is linked, would take some for a thread on each core.
fn limited(megabytes: usize, arguments: &str) -> String {
    format!("ulimit -d {megabytes}000; OPENBLAS_NUM_THREADS=1 $RBM {arguments}")
}

#[test]
fn running_out_of_memory_is_one_line_with_the_size() {
    let shell = Shell::with_digits();
    shell.write("m", "precious");
    let output = shell.script(&limited(500, "train digits --no-labels --hidden 500000 -q -o m")).output().unwrap();
    // 784 × 500,000 weights of 4 bytes.
    assert_eq!(String::from_utf8_lossy(&output.stderr), "error: out of memory: cannot allocate another 1.57 GB\n");
    assert_eq!(output.status.code(), Some(1));
    assert_eq!(shell.read("m"), b"precious");
    assert_eq!(shell.names(), ["digits", "m"]);
}

#[test]
fn running_out_of_memory_in_the_middle_of_a_write_leaves_no_temporary_file() {
    let shell = Shell::with_small_model();
    shell.run("train rows.csv --hidden 100000 --epochs 1 -o wide");
    shell.write("many.csv", format!("a,b\n{}", "0,1\n".repeat(2000)));
    // The model fits in 60 MB, but the hidden units of a block of rows do not.
    let transform = |data| limited(60, &format!("transform wide {data} --threads 1 -o /dev/stdout"));
    shell.run_script(&transform("rows.csv"));
    let output = shell.script(&transform("many.csv").replace("/dev/stdout", "hidden.npy")).output().unwrap();
    let message = String::from_utf8_lossy(&output.stderr);
    assert!(message.starts_with("error: out of memory") && message.lines().count() == 1, "{message}");
    assert_eq!(output.status.code(), Some(1));
    assert_eq!(shell.names(), ["m", "many.csv", "rows.csv", "wide"]);
}

#[test]
fn ten_thousand_classes_are_evaluated_in_little_memory_and_their_confusions_listed() {
    let shell = Shell::new();
    let row = |class: usize| format!("{},c{class}\n", class % 2);
    shell.write("all.csv", format!("a,label\n{}", (0..10_000).map(row).collect::<String>()));
    let train = "train all.csv --objective discriminative --hidden 1 --epochs 1 --batch-size 2500 --validation 0 -o m";
    shell.run(&format!("{train} --report page.html"));
    let page = String::from_utf8(shell.read("page.html")).unwrap();
    assert!(page.contains("Commonest confusions") && !page.contains("Confusion matrix"));

    // All these rows are alike, so they get one prediction. Their scores together would take 600 MB.
    shell.write("one.csv", "a\n0\n");
    let predicted = shell.json("predict m one.csv")["predictions"][0].as_str().unwrap().to_owned();
    let others: Vec<_> =
        (0..31).map(|class| format!("c{class}")).filter(|class| *class != predicted).take(30).collect();
    let mut rows = format!("a,label\n{}", format!("0,{predicted}\n").repeat(14_535));
    rows.extend(others.iter().zip(1..).map(|(class, count)| format!("0,{class}\n").repeat(count)));
    shell.write("test.csv", rows);
    let evaluate = limited(500, "evaluate m test.csv --threads 1");
    let figures: serde_json::Value = serde_json::from_str(&shell.run_script(&format!("{evaluate} --json"))).unwrap();
    let pairs: Vec<_> = (1..=30)
        .rev()
        .map(|rows| json!({ "actual": others[rows - 1], "predicted": predicted, "rows": rows }))
        .collect();
    assert_eq!(figures["confused_pairs"], json!(pairs));
    assert_eq!(figures["error"], 465.0 / 15_000.0);
    assert_eq!(figures.get("confusion"), None);
    let text = shell.run_script(&evaluate);
    let listed: Vec<_> = text.lines().skip_while(|line| !line.starts_with("commonest confusions")).skip(1).collect();
    assert_eq!((listed.len(), listed[0]), (20, &*format!("30 {} → {predicted}", others[29])));
}
