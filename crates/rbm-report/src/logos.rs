//! Sequence logos of weights: at each position, a stack of letters as tall as their weights.

use ab_glyph::{Font, FontRef, PxScale};
use plotters::coord::Shift;
use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, VPos};

use crate::Error;
use crate::canvas::{self, Drawn, Panel, marked_places, text_style};

const HEIGHT: i32 = 190;
/// The room left, right, above and below the stacks.
const MARGINS: [i32; 4] = [52, 16, 24, 26];
/// The positions share about this width, but each has from the fewest to the most pixels.
const WIDTH: usize = 1300;
const POSITION_WIDTHS: [usize; 2] = [9, 28];

/// The weights of one hidden unit.
#[derive(Clone, Debug)]
pub struct Logo {
    /// Its heading.
    pub title: String,
    /// The letters of each position.
    pub letters: Vec<u8>,
    /// The number of each position.
    pub numbers: Vec<usize>,
    /// [positions, letters].
    pub weights: Vec<f32>,
}

/// Logos, one below another.
#[derive(Clone, Debug)]
pub struct Logos(pub Vec<Logo>);

impl Logos {
    /// The bytes of a PNG file.
    pub fn png(&self) -> Result<Vec<u8>, Error> {
        if self.0.is_empty() { Err(Error::new("there is nothing in it")) } else { canvas::png(&self.0) }
    }
}

/// Amino acids by their chemistry, and bases by custom.
fn colour(letter: u8, is_nucleic: bool) -> RGBColor {
    match (letter, is_nucleic) {
        (b'A', true) | (b'C', false) => RGBColor(0, 140, 60),
        (b'C', true) | (b'K' | b'R' | b'H', false) => RGBColor(33, 80, 190),
        (b'G', true) | (b'F' | b'W' | b'Y', false) => RGBColor(215, 140, 0),
        (b'T' | b'U', true) | (b'D' | b'E', false) => RGBColor(200, 30, 40),
        (b'N' | b'Q' | b'S' | b'T', false) => RGBColor(140, 60, 170),
        (b'G' | b'P', false) => RGBColor(0, 150, 160),
        (b'-', _) => RGBColor(170, 170, 170),
        _ => RGBColor(30, 30, 30),
    }
}

/// Draws a letter so that it fills a box with this top left corner, width and height.
fn stretch<D: DrawingBackend>(
    area: &DrawingArea<D, Shift>,
    font: &FontRef,
    (letter, colour): (u8, RGBColor),
    [left, top, width, height]: [f32; 4],
) -> Drawn<D> {
    // A dash would stretch into a solid block.
    let glyph = font.glyph_id(if letter == b'-' { '□' } else { char::from(letter) });
    let Some(outline) = font.outline(glyph) else { return Ok(()) };
    let unit = font.height_unscaled();
    let scale =
        PxScale { x: unit * width / outline.bounds.width().abs(), y: unit * height / outline.bounds.height().abs() };
    let Some(outlined) = font.outline_glyph(glyph.with_scale(scale)) else { return Ok(()) };
    let mut outcome = Ok(());
    outlined.draw(|x, y, coverage| {
        if coverage > 0.0 && outcome.is_ok() {
            let pixel = (left as i32 + x as i32, top as i32 + y as i32);
            outcome = area.draw_pixel(pixel, &colour.mix(coverage.min(1.0).into()));
        }
    });
    outcome
}

impl Logo {
    fn position_width(&self) -> usize {
        (WIDTH / self.numbers.len().max(1)).clamp(POSITION_WIDTHS[0], POSITION_WIDTHS[1])
    }

    /// The height of the tallest stack, above or below the axis.
    fn tallest(&self) -> f32 {
        let sums =
            |weights: &[f32]| [1.0, -1.0].map(|sign| weights.iter().map(|weight| (sign * weight).max(0.0)).sum());
        self.weights.chunks(self.letters.len()).flat_map(sums).fold(1e-6, f32::max)
    }
}

impl Panel for Logo {
    const ACROSS: usize = 1;

    fn size(&self) -> (u32, u32) {
        ((self.position_width() * self.numbers.len()).max(200) as u32 + (MARGINS[0] + MARGINS[1]) as u32, HEIGHT as u32)
    }

    fn draw<D: DrawingBackend>(&self, area: &DrawingArea<D, Shift>) -> Drawn<D> {
        let font = FontRef::try_from_slice(epaint_default_fonts::HACK_REGULAR).expect("it is a font");
        let [left, _, top, below] = MARGINS;
        let (bottom, width, tallest) = (HEIGHT - below, self.position_width() as i32, self.tallest());
        let axis = top.midpoint(bottom);
        area.draw_text(&self.title, &text_style(16, HPos::Left, VPos::Top), (left, 4))?;
        for (value, y) in [(tallest, top), (0.0, axis), (-tallest, bottom)] {
            area.draw_text(&format!("{value:.2}"), &text_style(14, HPos::Right, VPos::Center), (left - 6, y))?;
        }
        let grey = RGBColor(225, 225, 225);
        for (place, number) in marked_places(&self.numbers, width as f32) {
            let x = left + place as i32 * width + width / 2;
            area.draw(&PathElement::new([(x, top), (x, bottom + 3)], grey))?;
            area.draw_text(&number, &text_style(14, HPos::Center, VPos::Top), (x, bottom + 5))?;
        }
        area.draw(&PathElement::new([(left, axis), (left + width * self.numbers.len() as i32, axis)], BLACK.mix(0.5)))?;
        let is_nucleic = self.letters.iter().all(|letter| b"-ACGTU".contains(letter));
        for (weights, place) in self.weights.chunks(self.letters.len()).zip(0..) {
            let mut stack = Vec::from_iter(weights.iter().zip(&self.letters));
            stack.sort_by(|a, b| a.0.abs().total_cmp(&b.0.abs()));
            // The largest letters are the outermost.
            let [mut upper, mut lower] = [axis as f32; 2];
            for (&weight, &letter) in stack {
                let height = weight.abs() / tallest * (axis - top) as f32;
                let y = if weight > 0.0 { upper - height } else { lower };
                (upper, lower) = (upper.min(y), lower.max(y + height));
                if height >= 2.0 {
                    let bounds = [(left + place * width) as f32, y, (width - 2) as f32, height - 1.0];
                    stretch(area, &font, (letter, colour(letter, is_nucleic)), bounds)?;
                }
            }
        }
        Ok(())
    }
}
