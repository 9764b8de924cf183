//! What the report shows.

use rbm_data::{Data, Table, Value};
use rbm_models::FEWEST_COMPARED;
use rbm_report::{Cell, Figure, Section, Sheet};

use crate::{Check, CheckOptions, ConfusedPair, Error, Evaluation, Gibbs, Model, SampleOptions};

/// A page has room for only so much of a large table.
const MOST_COLUMNS: usize = 40;
const MOST_STATES: usize = 100;
const SHOWN_BINS: usize = 5;
const MOST_UNITS: usize = 32;
const TABLE_ROWS: usize = 8;
/// The model is measured on an even spread of at most this many rows.
const MOST_MEASURED: usize = 10_000;
/// The samples that are compared with the data.
const CHECKED_SAMPLES: usize = 500;

fn facts(facts: impl IntoIterator<Item = (String, String)>) -> Figure {
    Figure::Sheet(Sheet {
        columns: Vec::new(),
        rows: facts.into_iter().map(|(name, text)| (name, vec![Cell::plain(text)])).collect(),
    })
}

/// A figure to four significant digits, or as a whole number if it has more before the point.
pub fn significant(number: f64) -> String {
    let rounded = if number.abs() < 1e4 { format!("{number:.3e}").parse().unwrap_or(number) } else { number.round() };
    rounded.to_string()
}

fn sheet_row(heading: String, table: &Table, row: usize) -> (String, Vec<Cell>) {
    let text = |value| match value {
        Value::Missing => "–".into(),
        Value::Number(number) => significant(number.into()),
        Value::Word(word) => word.to_owned(),
    };
    (heading, table.values(row).into_iter().take(MOST_COLUMNS).map(text).map(Cell::plain).collect())
}

fn sheet(like: &Table, rows: impl Iterator<Item = (String, Vec<Cell>)>) -> Figure {
    let name =
        |column: usize| like.names.as_ref().map_or_else(|| (column + 1).to_string(), |names| names[column].clone());
    Figure::Sheet(Sheet { columns: (0..like.columns().min(MOST_COLUMNS)).map(name).collect(), rows: rows.collect() })
}

fn confusion_matrix(classes: &[String], confusion: &[Vec<usize>]) -> Figure {
    let row = |(class, counts): (usize, &Vec<usize>)| {
        let total = counts.iter().sum::<usize>().max(1) as f32;
        let cell = |(predicted, &count): (usize, &usize)| {
            let share = count as f32 / total;
            Cell::tinted(
                count.to_string(),
                format!("{:.1}%", 100.0 * share),
                if predicted == class { -share } else { share.sqrt() },
            )
        };
        (classes[class].clone(), counts.iter().enumerate().map(cell).collect())
    };
    let columns = classes[..confusion[0].len()].to_vec();
    Figure::Sheet(Sheet { columns, rows: confusion.iter().enumerate().map(row).collect() })
}

fn confusion_list(pairs: &[ConfusedPair]) -> Figure {
    let row = |ConfusedPair { actual, predicted, rows }: &ConfusedPair| {
        (actual.clone(), vec![Cell::plain(predicted.clone()), Cell::plain(rows.to_string())])
    };
    Figure::Sheet(Sheet { columns: vec!["predicted".into(), "rows".into()], rows: pairs.iter().map(row).collect() })
}

impl Check {
    /// One self-contained HTML page with the verdict, the figures and the embedding.
    pub fn report(&self, title: &str) -> Result<String, Error> {
        Ok(rbm_report::page(title, &self.sections())?)
    }

    fn sections(&self) -> [Section; 2] {
        let embedding = "The data and the samples on the data's first principal components.";
        [
            Section { title: "Check", caption: self.comparison.verdict.clone(), figure: facts(self.figures()) },
            Section { title: "Embedding", caption: embedding.into(), figure: Figure::Scatter(self.plot_embedding()) },
        ]
    }
}

impl Model {
    /// One self-contained HTML page about the model, measured on `data`, which the page calls `data_name`.
    pub fn report(&self, title: &str, data: &Data, data_name: &str) -> Result<String, Error> {
        data.check_labels()?;
        let schema = self.schema();
        let rows = data.features.rows();
        let data = &data.select(&(0..rows).step_by(rows.div_ceil(MOST_MEASURED).max(1)).collect::<Vec<_>>());
        let Evaluation { classification, regression, .. } = self.evaluate(data)?;
        let percent = |share: f64| format!("{:.2}%", 100.0 * share);
        let kind = if schema.target.is_some() { "bins of the label" } else { "classes" };
        let overview = [
            Some(("columns".into(), schema.summary())),
            Some(("hidden units".into(), self.hidden_summary())),
            self.history().effective_sequences.map(|count| ("effective sequences".into(), format!("{count:.0}"))),
            (!schema.classes.is_empty()).then(|| (kind.into(), schema.classes.len().to_string())),
            self.history().validation_error().map(|error| ("validation error".into(), percent(error))),
            classification.as_ref().map(|found| (format!("error on the {data_name}"), percent(found.error))),
            regression.map(|found| (format!("RMSE on the {data_name}"), significant(found.rmse))),
            regression.and_then(|found| Some((format!("R² on the {data_name}"), format!("{:.3}", found.r2?)))),
        ];
        let mut sections = Vec::new();
        let mut add = |title, caption: &str, figure| sections.push(Section { title, caption: caption.into(), figure });
        add("Model", "", facts(overview.into_iter().flatten()));
        if let Ok(curves) = self.plot_curves() {
            add("Learning curves", "", Figure::Curves(curves));
        }
        if let Some(found) = &classification {
            if let Some(matrix) = found.readable_matrix() {
                add(
                    "Confusion matrix",
                    &format!("On the {data_name}: a row for each true class, a column for each prediction."),
                    confusion_matrix(&found.classes, matrix),
                );
            } else if !found.confused_pairs.is_empty() {
                add(
                    "Commonest confusions",
                    &format!("On the {data_name}: a true class, what it was taken for, and how often."),
                    confusion_list(found.commonest_confusions()),
                );
            }
        }
        match schema.origin.alignment.as_ref().filter(|_| self.parameters().stack.is_empty()) {
            Some(_) => self.sequence_sections()?.into_iter().for_each(|own| add(own.title, &own.caption, own.figure)),
            None => add(
                "Filters",
                "The weights of the strongest hidden units: red is positive, and blue negative.",
                self.filters_figure(),
            ),
        }
        if self.has_learned_to_reconstruct() {
            add(
                "Reconstructions",
                &format!("The first of the {data_name}, each followed by its reconstruction."),
                self.reconstructions_figure(data)?,
            );
        }
        if self.can_sample() {
            add("Samples", "New rows, drawn from the model.", self.samples_figure()?);
        }
        if self.can_sample() && data.features.rows() >= FEWEST_COMPARED {
            let check = self.check(data, CheckOptions { samples: CHECKED_SAMPLES, seed: 0 })?;
            check.sections().into_iter().for_each(|section| add(section.title, &section.caption, section.figure));
        }
        let recipe = self.settings().to_toml().replace('"', "");
        add(
            "Settings",
            "",
            facts(
                recipe
                    .lines()
                    .filter_map(|line| line.split_once(" = "))
                    .map(|(name, value)| (name.into(), value.into())),
            ),
        );
        Ok(rbm_report::page(title, &sections)?)
    }

    /// Images, or a heat map with a row for each of the strongest columns and each class.
    fn filters_figure(&self) -> Figure {
        if self.schema().image.is_some() {
            return Figure::Grid(self.plot_filters(100));
        }
        let rbm = self.parameters();
        let units = self.strongest_units(MOST_UNITS);
        let names = self
            .schema()
            .state_names()
            .into_iter()
            .chain(self.schema().classes.iter().map(|class| format!("class {class}")));
        let weights = rbm
            .parts()
            .flat_map(|part| part.weights.chunks(rbm.hidden()))
            .map(|row| units.iter().map(|&unit| row[unit]).collect());
        let mut rows: Vec<(usize, (String, Vec<f32>))> = names.zip(weights).enumerate().collect();
        // Weights are smooth over bins, so a few of them show the rest.
        for (first, ordinal) in self.schema().ordinals() {
            let count = ordinal.bins().len();
            let is_shown = |bin: usize| bin.is_multiple_of(count.div_ceil(SHOWN_BINS)) || bin + 1 >= count;
            rows.retain(|(state, _)| state.checked_sub(first).is_none_or(is_shown));
        }
        let size = |(_, (_, row)): &(usize, (String, Vec<f32>))| {
            row.iter().fold(f32::MIN_POSITIVE, |size, weight| weight.abs().max(size))
        };
        rows.sort_by(|a, b| size(b).total_cmp(&size(a)));
        rows.truncate(MOST_STATES);
        let largest = size(&rows[0]);
        rows.sort_by_key(|&(place, _)| place);
        let cells = |row: Vec<f32>| {
            row.into_iter()
                .map(|weight| Cell::tinted(String::new(), format!("{weight:.2}"), weight / largest))
                .collect()
        };
        Figure::Sheet(Sheet {
            columns: Vec::new(),
            rows: rows.into_iter().map(|(_, (name, row))| (name, cells(row))).collect(),
        })
    }

    fn reconstructions_figure(&self, data: &Data) -> Result<Figure, Error> {
        if self.schema().image.is_some() {
            return Ok(Figure::Grid(self.plot_reconstructions(&data.features, 50, Gibbs::default())?));
        }
        let first = data.features.select(&(0..TABLE_ROWS.min(data.features.rows())).collect::<Vec<_>>());
        let again = self.reconstruct(&first, Gibbs::default())?;
        let pair =
            |row: usize| [sheet_row(format!("row {}", row + 1), &first, row), sheet_row("→".into(), &again, row)];
        Ok(sheet(&again, (0..first.rows()).flat_map(pair)))
    }

    fn samples_figure(&self) -> Result<Figure, Error> {
        if self.schema().image.is_some() {
            return Ok(Figure::Grid(self.plot_samples(100, SampleOptions::default())?));
        }
        let samples = self.sample(TABLE_ROWS, SampleOptions::default())?.joined();
        Ok(sheet(&samples, (0..TABLE_ROWS).map(|row| sheet_row((row + 1).to_string(), &samples, row))))
    }
}
