//! The commands on a stack.

use crate::shell::Shell;

#[test]
fn each_kind_of_stack_answers_what_it_can() {
    let shell = Shell::with_digits();
    for (kind, figure) in [("classifier", "error"), ("autoencoder", "reconstruction_error"), ("none", "error")] {
        let flags = format!("--layers 12,8,4 --fine-tune {kind} --pretrain-epochs 1 --epochs 2");
        let (_, notes) = shell.run_both(&format!("train digits {flags} -o m --report m.html"));
        assert!(notes.contains("layer 3 of 3") && notes.contains("  loss ") == (kind != "none"), "{notes}");
        let figures = shell.json("evaluate m digits");
        assert!(figures[figure].is_f64() && figures["free_energy"].is_null(), "{figures}");
        assert!(shell.run("info m").contains("layers = [12, 8, 4]"));
        let width = |flag| shell.run(&format!("transform m digits {flag}")).lines().next().unwrap().split(',').count();
        assert_eq!(["--layer 1", "--layer 2", ""].map(width), [12, 8, 4]);
        for plot in ["filters m", "curves m", "reconstructions m digits"] {
            shell.run(&format!("plot {plot} -o p.png"));
        }
        match kind {
            "none" => drop(shell.run("sample m -n 3 --class 7") + &shell.run("check m digits -n 50")),
            _ => shell.fails("sample m", "train it with fine-tune none"),
        }
        shell.fails("evaluate m digits --likelihood", "train a single RBM");
    }
}
