//! The report: one HTML page that needs no other file.

use base64::prelude::{BASE64_STANDARD, Engine};
use minijinja::value::Serde;
use minijinja::{Environment, Value, context};
use serde::Serialize;

use crate::grid::signed_colour;
use crate::{Curves, Error, Grid, HeatMaps, Logos, Scatter};

/// A cell of a table, tinted by a value from −1 to 1.
#[derive(Clone, Debug, Serialize)]
pub struct Cell {
    text: String,
    hint: String,
    colour: Option<[u8; 3]>,
    dark: bool,
}

impl Cell {
    /// Text on no tint.
    pub fn plain(text: String) -> Self {
        Self { text, hint: String::new(), colour: None, dark: false }
    }

    /// Text on a tint, with a `hint` under the pointer.
    pub fn tinted(text: String, hint: String, tint: f32) -> Self {
        Self { text, hint, colour: Some(signed_colour(tint)), dark: tint.abs() > 0.6 }
    }
}

/// Rows of cells, with headings.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Sheet {
    /// The headings of the columns, if they have any.
    pub columns: Vec<String>,
    /// Each row's heading and cells.
    pub rows: Vec<(String, Vec<Cell>)>,
}

/// What a section shows.
#[derive(Clone, Debug)]
pub enum Figure {
    /// Images.
    Grid(Grid),
    /// Learning curves.
    Curves(Curves),
    /// Points.
    Scatter(Scatter),
    /// Weights as stacks of letters.
    Logos(Logos),
    /// Values by position.
    HeatMaps(HeatMaps),
    /// A table.
    Sheet(Sheet),
}

/// A part of the report.
#[derive(Clone, Debug)]
pub struct Section {
    /// Its heading.
    pub title: &'static str,
    /// A caption that says how to read the figure.
    pub caption: String,
    /// What it shows.
    pub figure: Figure,
}

/// The text of the page. All that it is given is shown as text, never run as markup.
pub fn page(title: &str, sections: &[Section]) -> Result<String, Error> {
    let image = |kind: &str, bytes: &[u8]| {
        Value::from_safe_string(format!("data:image/{kind};base64,{}", BASE64_STANDARD.encode(bytes)))
    };
    let section = |Section { title, caption, figure }: &Section| {
        let title = *title;
        let caption = caption.clone();
        Ok(match figure {
            Figure::Grid(grid) => context! { title, caption, image => image("png", &grid.png()?) },
            Figure::Curves(curves) => context! { title, caption, image => image("svg+xml", curves.svg()?.as_bytes()) },
            Figure::Scatter(scatter) => context! { title, caption, image => image("png", &scatter.png()?) },
            Figure::Logos(logos) => context! { title, caption, image => image("png", &logos.png()?) },
            Figure::HeatMaps(maps) => context! { title, caption, image => image("png", &maps.png()?) },
            Figure::Sheet(sheet) => context! { title, caption, sheet => Value::from(Serde(sheet)) },
        })
    };
    let sections: Vec<Value> = sections.iter().map(section).collect::<Result<_, Error>>()?;
    // The name's ending is what turns escaping on.
    Environment::new()
        .render_named_str("page.html", include_str!("page.html"), context! { title, sections })
        .map_err(Error::new)
}
