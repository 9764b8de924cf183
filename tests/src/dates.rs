//! Dates and times, in whatever spelling.

use rbm::{ImputeOptions, Model, SampleOptions};

use crate::fixtures::{assert_fails, fit, parse, parse_for, recipe, table_of, text_of};

const MONTHS: [&str; 12] = [
    "January",
    "February",
    "March",
    "April",
    "May",
    "June",
    "July",
    "August",
    "September",
    "October",
    "November",
    "December",
];

/// A table with the number of a day in 2021, among those up to the 28th, and its date.
fn days(spell: &dyn Fn([usize; 3]) -> String) -> String {
    table_of("number,day", 300, 1, |[a, b, _]| {
        let number = (336.0 * a) as usize;
        format!("{number},\"{}\"", spell([number / 28 + 1, number % 28 + 1, (24.0 * b) as usize]))
    })
}

/// A text with 0 for every run of digits, and A for every word.
fn shape(text: &str) -> String {
    let mut marks = Vec::from_iter(text.chars().map(|mark| match mark {
        '0'..='9' => '0',
        mark if mark.is_alphabetic() => 'A',
        mark => mark,
    }));
    marks.dedup();
    marks.into_iter().collect()
}

#[test]
fn every_spelling_is_ordered_and_comes_back_as_it_was() {
    let spellings: [&dyn Fn([usize; 3]) -> String; 11] = [
        &|[month, day, _]| format!("2021-{month:02}-{day:02}"),
        &|[month, day, _]| format!("2021{month:02}{day:02}"),
        &|[month, day, _]| format!("{day:02}/{month:02}/2021"),
        &|[month, day, _]| format!("{month}/{day}/21"),
        &|[month, day, _]| format!("{day:02}.{month:02}.2021"),
        &|[month, day, _]| format!("{} {day}, 2021", MONTHS[month - 1]),
        &|[month, day, _]| format!("{day:02}-{}-21", MONTHS[month - 1][..3].to_uppercase()),
        &|[month, day, hour]| format!("2021-{month:02}-{day:02} {hour:02}:30:15"),
        &|[month, day, hour]| format!("2021-{month:02}-{day:02}T{hour:02}:00:00.250+05:30"),
        &|[month, day, hour]| format!("{month}/{day}/2021 {}:05 {}", (hour + 11) % 12 + 1, ["AM", "PM"][hour / 12]),
        &|[month, day, _]| format!("{month:02}:{day:02}:00"),
    ];
    for spell in spellings {
        let example = spell([3, 5, 7]);
        let data = parse(days(spell)).unwrap();
        let model = fit(&data, "epochs = 1; hidden = 2; sampler = 'cd'").unwrap();
        let bins = model.schema().columns[1].ordinal().unwrap_or_else(|| panic!("{example}"));
        assert!(bins.has_dates(), "{example}");
        let draw = |given: &[(&str, &str)]| {
            let text =
                text_of(&model.sample(50, SampleOptions { given, ..SampleOptions::default() }).unwrap().features);
            Vec::from_iter(text.lines().skip(1).map(|line| line.split_once(',').unwrap().1.replace('"', "")))
        };
        assert_eq!(draw(&[("day", &example)])[0], example);
        assert!(draw(&[]).iter().all(|day| shape(day) == shape(&example)), "{example}");
        // With the day and the month in their right places, June comes before July.
        let summer = format!("{}..{}", spell([6, 20, 0]), spell([7, 8, 23]));
        let of_summer = |day: &String| {
            (0..24).any(|hour| {
                (20..=31)
                    .map(|day| [6, day])
                    .chain((1..=8).map(|day| [7, day]))
                    .any(|[month, own]| spell([month, own, hour]) == *day)
            })
        };
        assert!(example.contains(':') || draw(&[("day", &summer)]).iter().all(of_summer), "{example}");
    }
}

#[test]
fn a_missing_date_follows_its_row_and_a_wrong_one_is_named() {
    let text = days(&|[month, day, _]| format!("{day:02}/{month:02}/2021"));
    let model = fit(&parse(&text).unwrap(), "epochs = 200; hidden = 16").unwrap();
    let holes = parse_for(&model, "number,day\n180,\n,2021-02-14\n").unwrap();
    let filled = model.impute(&holes, ImputeOptions::default()).unwrap().features;
    let lines = text_of(&filled);
    assert!(["/06/2021", "/07/2021"].iter().any(|month| lines.lines().nth(1).unwrap().ends_with(month)), "{lines}");
    assert!((filled.numbers(0)[1] - 41.0).abs() < 25.0, "{lines}");
    let wrong = parse_for(&model, "number,day\n1,soon\n").unwrap();
    assert_fails(model.free_energies(&wrong.features), "holds `soon`, but the model takes dates such as");
    assert_fails(parse(text + "1,30/02/2021\n"), "column `day` holds dates, and `30/02/2021` is not one");
}

#[test]
fn dates_that_read_either_way_get_the_evener_order_and_a_note() {
    for (order, spell) in [("day", "01/MM/YY"), ("month", "MM/01/YY")] {
        let date = |month: usize| {
            spell.replace("MM", &format!("{:02}", month % 12 + 1)).replace("YY", &(2020 + month / 12).to_string())
        };
        let data =
            parse(table_of("x,day", 200, 3, |[a, b, _]| format!("{b:.2},{}", date((36.0 * a) as usize)))).unwrap();
        assert!(data.notes.concat().contains(&format!("with the {order} first")), "{:?}", data.notes);
    }
    assert!(parse(days(&|[month, day, _]| format!("{day:02}/{month:02}/2021"))).unwrap().notes.is_empty());
}

#[test]
fn words_with_digits_are_no_dates() {
    for words in [["1.2.3", "1.10.4", "2.0.1"], ["10-19", "20-29", "30-39"], ["A-101", "B-202", "C-303"]] {
        let text = table_of("x,word", 30, 2, |[a, b, _]| format!("{b:.2},{}", words[(3.0 * a) as usize]));
        assert!(
            Model::schema_for(&parse(text).unwrap(), &recipe("")).unwrap().columns[1].words().is_some(),
            "{words:?}"
        );
    }
}

#[test]
fn dates_that_are_whole_months_apart_stay_so() {
    for ends in [&["-01-01", "-04-01", "-07-01", "-10-01"][..], &["-01-31", "-04-30", "-05-31", "-06-30"]] {
        let text = table_of("number,day", 400, 1, |[a, b, _]| {
            format!("{a},{}{}", 1950 + (70.0 * a) as usize, ends[(4.0 * b) as usize])
        });
        let model = fit(&parse(&text).unwrap(), "epochs = 2; sampler = 'cd'").unwrap();
        let samples = text_of(&model.sample(100, SampleOptions::default()).unwrap().features);
        let is_right = |line: &str| match ends[0] {
            "-01-01" => ends.iter().any(|end| line.ends_with(end)),
            _ => ["-31", "-30", "-02-28", "-02-29"].iter().any(|end| line.ends_with(end)),
        };
        assert!(samples.lines().skip(1).all(is_right), "{samples}");
    }
}
