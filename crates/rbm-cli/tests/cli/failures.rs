use crate::shell::Shell;

#[test]
fn a_failed_training_names_its_cause_and_leaves_the_old_model() {
    let shell = Shell::with_digits();
    shell.write("m", "precious");
    shell.write("short", &shell.read("digits/train-images-idx3-ubyte")[..1000]);
    shell.write("typo.toml", "epochs = 2\nhiden = 3\n");
    for (arguments, cause) in [
        ("absent.npy", "absent.npy: No such file"),
        ("short", "short: the file is cut short"),
        (".", "the folder has no train-images"),
        ("digits/train-images-idx3-ubyte --labels digits/t10k-labels-idx1-ubyte", "600 rows, but 200 labels"),
        ("digits --labels digits/train-images-idx3-ubyte", "labels are one value for each row"),
        ("digits --hidden 0", "hidden must be"),
        ("digits --hidden many", "invalid value 'many' for '--hidden <N>'"),
        ("digits --learning-rate -1", "learning-rate must be"),
        ("digits --objective hybird", "possible values: generative"),
        ("digits --recipe typo.toml", "typo.toml: line 2"),
        ("digits --backend abacus", "no backend `abacus`"),
        ("digits --backend candle-cuda --threads 2", "--threads needs a backend that runs on the CPU"),
        ("digits --init m", "m: not a model file"),
        ("digits --hidden 9 --units gaussian --optimizer sgd --learning-rate 50", "learning rate of 50 is too high"),
    ] {
        shell.fails(&format!("train {arguments} -o m"), cause);
        assert_eq!(shell.read("m"), b"precious");
    }
    // A run that took over a second to diverge has left its checkpoint.
    let files = std::fs::read_dir(shell.path(".")).unwrap().map(|entry| entry.unwrap().file_name());
    assert_eq!(files.filter(|name| name != "m.checkpoint").count(), 4, "a temporary file was left");
}

#[test]
fn an_output_is_checked_before_the_work_and_never_replaces_an_input() {
    let shell = Shell::with_digits();
    shell.fails("train digits --epochs 1000000 -o nowhere/m", "nowhere/m: cannot write it");
    shell.fails("train digits --epochs 1000000 -o digits/", "overwrite an input");
    shell.run("train digits --hidden 2 --epochs 1 -o m");
    shell.fails("predict m digits -o m", "overwrite an input");
    shell.fails("transform m digits -o hidden.docx", "cannot be written as .docx");
    shell.fails("predict m digits/t10k-labels-idx1-ubyte", "1 columns, but the model has 784");
}
