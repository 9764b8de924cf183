//! Tables as they come, with no flags to tidy them.

use crate::shell::{Shell, repository};

fn with_inputs(names: &[&str]) -> Shell {
    let shell = Shell::new();
    names.iter().for_each(|name| shell.write(name, std::fs::read(repository("tests/inputs").join(name)).unwrap()));
    shell
}

fn column(text: &str, place: usize) -> Vec<&str> {
    text.lines().skip(1).map(|line| line.split(',').nth(place).unwrap()).collect()
}

#[test]
fn one_outlier_does_no_harm_and_a_small_table_gets_a_held_out_figure() {
    let shell = with_inputs(&["outlier.csv", "outlier-test.csv"]);
    let trained = shell.json("train outlier.csv --hidden 16 -o m");
    let figure = |name: &str| trained["held_out_prediction"][name].as_f64().unwrap();
    assert!(figure("error") < 0.06 && figure("trivial_error") > 0.4 && figure("log_loss") < 0.15, "{trained}");
    assert!(shell.json("evaluate m outlier-test.csv")["error"].as_f64().unwrap() < 0.045);
}

#[test]
fn a_skewed_column_is_filled_on_the_scale_of_its_row() {
    let shell = with_inputs(&["skewed.csv", "skewed-holes.csv"]);
    shell.run("train skewed.csv --epochs 400 --weight-decay 0.01 -o m");
    let filled = shell.run("impute m skewed-holes.csv");
    for (found, wanted) in column(&filled, 2).into_iter().zip([21.0, 210.0, 1030.0]) {
        assert!((0.5..2.0).contains(&(found.parse::<f64>().unwrap() / wanted)), "{filled}");
    }
}

#[test]
fn codes_keep_their_zeros_and_free_text_is_left_out_with_a_note() {
    let shell = with_inputs(&["postcodes.csv", "guests.csv"]);
    shell.run("train postcodes.csv --epochs 5 -o m");
    let known = String::from_utf8(shell.read("postcodes.csv")).unwrap();
    assert!(column(&shell.run("sample m --steps 5"), 0).iter().all(|code| column(&known, 0).contains(code)));
    let notes = shell.run_both("train postcodes.csv --numeric postcode --epochs 1 -o m").1;
    assert!(notes.contains("3 ordinal"), "{notes}");

    let notes = shell.run_both("train guests.csv --label Stayed --epochs 5 -o m").1;
    assert!(
        notes.contains("`Room` is free text, and is left out") && notes.contains("`Booking` names the rows"),
        "{notes}"
    );
    assert!(shell.run("predict m guests.csv").starts_with("Id,Booking,Stayed\n1,44003,"));
}

#[test]
fn a_regressor_takes_weights_and_gives_quantiles_and_its_figures() {
    let shell = with_inputs(&["postcodes.csv"]);
    shell.write("w.txt", "2\n1\n".repeat(100));
    let output = shell
        .run("train postcodes.csv --label rent --row-weights w.txt --epochs 60 --validation 40 -o m --report m.html");
    assert!(
        output.starts_with("held-out RMSE: ") && String::from_utf8(shell.read("m.html")).unwrap().contains("R²"),
        "{output}"
    );
    assert!(shell.json("evaluate m postcodes.csv --row-weights w.txt")["r2"].as_f64().unwrap() > 0.7);
    assert!(shell.run("predict m postcodes.csv --quantiles 0.1,0.9").starts_with("rent,quantile_0.1,quantile_0.9\n"));
    shell.fails("predict m postcodes.csv --quantiles 90", "a quantile must be from 0 to 1");
    shell.fails("train postcodes.csv --row-weights weight -o n", "there is no column `weight`");
    assert!(
        shell.run_both("train postcodes.csv --label rent --categorical rent --epochs 1 -o n").1.contains(" classes")
    );
    shell.fails("predict n postcodes.csv --quantiles 0.5", "no numeric label");
}

#[test]
#[cfg(feature = "formats")]
fn parquet_arrow_and_workbooks_hold_what_text_does_and_damage_is_an_error() {
    let shell = with_inputs(&["dates.csv"]);
    shell.run("train dates.csv --epochs 5 -o m");
    shell.run("sample m -n 40 --steps 5 -o rows.csv");
    let scores = shell.run("score m rows.csv");
    for name in ["rows.parquet", "rows.arrow", "rows.xlsx"] {
        shell.run(&format!("sample m -n 40 --steps 5 -o {name}"));
        assert_eq!(shell.run(&format!("score m {name}")), scores, "{name}");
        let bytes = shell.read(name);
        shell.write("cut", &bytes[..bytes.len() / 2]);
        shell.fails("score m cut", "cut short or damaged");
        for place in (8..bytes.len()).step_by(bytes.len() / 40) {
            shell.write("changed", [&bytes[..place], &[bytes[place] ^ 0x55], &bytes[place + 1..]].concat());
            let output = shell.command("score m changed -q").output().unwrap();
            let message = String::from_utf8_lossy(&output.stderr);
            assert!(
                matches!(output.status.code(), Some(0 | 1)) && message.lines().count() <= 1,
                "{name} {place}: {message}"
            );
        }
    }
    shell.fails("score m rows.xlsx --sheet other", "there is no sheet `other`: the workbook has `Sheet1`");
    shell.fails("score m rows.csv --sheet 1", "--sheet is for workbooks");
}
