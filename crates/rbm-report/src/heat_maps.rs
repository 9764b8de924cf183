//! Heat maps over the positions of an alignment.

use plotters::coord::Shift;
use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, VPos};

use crate::Error;
use crate::canvas::{self, Drawn, Panel, marked_places, text_style};
use crate::grid::signed_colour;

/// The room left, right, above and below the cells.
const MARGINS: [i32; 4] = [56, 84, 30, 30];
/// A square map is about this many pixels across.
const SIDE: f32 = 720.0;
/// The width and height of a cell, where each row is a letter.
const LETTER_CELL: [f32; 2] = [12.0, 14.0];
const KEY_STEPS: i32 = 100;

/// Values by position, and by letter or by position again.
#[derive(Clone, Debug)]
pub struct HeatMap {
    /// Its heading.
    pub title: String,
    /// The number of each column's position.
    pub numbers: Vec<usize>,
    /// The letter of each row. Without any, the rows are the positions too.
    pub letters: Vec<u8>,
    /// [rows, columns]. NaN is grey.
    pub values: Vec<f32>,
    /// The values that are fully blue and fully red. Zero is white.
    pub range: [f32; 2],
    /// The cells that have a dot, as [row, column].
    pub dots: Vec<[usize; 2]>,
}

/// Heat maps, one below another.
#[derive(Clone, Debug)]
pub struct HeatMaps(pub Vec<HeatMap>);

impl HeatMaps {
    /// The bytes of a PNG file.
    pub fn png(&self) -> Result<Vec<u8>, Error> {
        canvas::png(&self.0)
    }

    /// The text of an SVG file.
    pub fn svg(&self) -> Result<String, Error> {
        canvas::svg(&self.0)
    }
}

impl HeatMap {
    fn cell(&self) -> [f32; 2] {
        if self.letters.is_empty() {
            [(SIDE / self.numbers.len() as f32).clamp(1.0, 24.0).floor(); 2]
        } else {
            LETTER_CELL
        }
    }

    /// The top left corner of a cell.
    fn corner(&self, row: usize, column: usize) -> (i32, i32) {
        let [width, height] = self.cell();
        (MARGINS[0] + (column as f32 * width) as i32, MARGINS[2] + (row as f32 * height) as i32)
    }

    fn centre(&self, row: usize, column: usize) -> (i32, i32) {
        let [near, far] = [self.corner(row, column), self.corner(row + 1, column + 1)];
        (near.0.midpoint(far.0), near.1.midpoint(far.1))
    }

    fn far_corner(&self) -> (i32, i32) {
        self.corner(self.values.len() / self.numbers.len().max(1), self.numbers.len())
    }

    fn colour(&self, value: f32) -> RGBColor {
        let full = self.range[usize::from(value > 0.0)].abs();
        let share = if full > 0.0 { (value / full).clamp(-1.0, 1.0) } else { 0.0 };
        let [red, green, blue] = if value.is_nan() { [205; 3] } else { signed_colour(share) };
        RGBColor(red, green, blue)
    }

    fn draw_key<D: DrawingBackend>(&self, area: &DrawingArea<D, Shift>) -> Drawn<D> {
        let ([low, high], (right, bottom), top) = (self.range, self.far_corner(), MARGINS[2]);
        let height = |step: i32| top + step * (bottom - top).min(280) / KEY_STEPS;
        for step in 0..KEY_STEPS {
            let colour = self.colour(high + (low - high) * (step as f32 + 0.5) / KEY_STEPS as f32);
            area.draw(&Rectangle::new([(right + 12, height(step)), (right + 24, height(step + 1))], colour.filled()))?;
        }
        [(high, 0), (low, KEY_STEPS)].into_iter().try_for_each(|(value, step)| {
            let decimals = (2.0 - (high - low).log10().floor()).clamp(1.0, 6.0) as usize;
            let text = format!("{value:.decimals$}");
            area.draw_text(&text, &text_style(14, HPos::Left, VPos::Center), (right + 29, height(step)))
        })
    }
}

impl Panel for HeatMap {
    const ACROSS: usize = 1;

    fn size(&self) -> (u32, u32) {
        let (right, bottom) = self.far_corner();
        ((right + MARGINS[1]).max(520) as u32, (bottom + MARGINS[3]) as u32)
    }

    fn draw<D: DrawingBackend>(&self, area: &DrawingArea<D, Shift>) -> Drawn<D> {
        let ((left, top), (right, bottom)) = (self.corner(0, 0), self.far_corner());
        area.draw_text(&self.title, &text_style(16, HPos::Left, VPos::Top), (left, 6))?;
        for (at, &value) in self.values.iter().enumerate() {
            let (row, column, colour) = (at / self.numbers.len(), at % self.numbers.len(), self.colour(value));
            // Cells that are all but white would only swell an SVG file.
            if colour.1 < 250 {
                area.draw(&Rectangle::new(
                    [self.corner(row, column), self.corner(row + 1, column + 1)],
                    colour.filled(),
                ))?;
            }
        }
        self.dots
            .iter()
            .try_for_each(|&[row, column]| area.draw(&Circle::new(self.centre(row, column), 2, BLACK.filled())))?;
        area.draw(&Rectangle::new([(left - 1, top - 1), (right, bottom)], BLACK.mix(0.5)))?;
        let marks = Vec::from_iter(marked_places(&self.numbers, self.cell()[0]));
        for (column, number) in &marks {
            let x = self.centre(0, *column).0;
            area.draw(&PathElement::new([(x, bottom), (x, bottom + 3)], BLACK))?;
            area.draw_text(number, &text_style(14, HPos::Center, VPos::Top), (x, bottom + 5))?;
        }
        let letters = Vec::from_iter(self.letters.iter().map(|&letter| char::from(letter).to_string()).enumerate());
        for (row, name) in if letters.is_empty() { marks } else { letters } {
            area.draw_text(&name, &text_style(14, HPos::Right, VPos::Center), (left - 6, self.centre(row, 0).1))?;
        }
        self.draw_key(area)
    }
}
