//! A bar for each workload: how many times as fast as the fastest peer.

use std::path::Path;

use anyhow::Result;
use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, Pos, VPos};

const WIDTH: u32 = 640;
const ROW_HEIGHT: i32 = 26;
/// Where the bars start, and how far the longest reaches.
const LEFT: i32 = 130;
const REACH: f64 = 450.0;
const TOP: i32 = 44;

/// Writes an SVG file.
pub fn draw(path: &Path, title: &str, ratios: &[(&str, f64)]) -> Result<()> {
    let bottom = TOP + ROW_HEIGHT * ratios.len() as i32;
    let page = SVGBackend::new(path, (WIDTH, bottom as u32 + 28)).into_drawing_area();
    let largest = ratios.iter().map(|&(_, ratio)| ratio).fold(1.0, f64::max);
    let x = |ratio: f64| LEFT + (ratio / largest * REACH) as i32;
    let font = TextStyle::from(("sans-serif", 17));
    let text = |text: &str, side, place| page.draw_text(text, &font.pos(Pos::new(side, VPos::Center)), place);
    page.fill(&WHITE)?;
    text(title, HPos::Left, (LEFT, TOP / 2))?;
    for (&(name, ratio), top) in ratios.iter().zip((TOP..).step_by(ROW_HEIGHT as usize)) {
        page.draw(&Rectangle::new(
            [(LEFT, top + 3), (x(ratio), top + ROW_HEIGHT - 3)],
            RGBColor(96, 140, 210).filled(),
        ))?;
        text(name, HPos::Right, (LEFT - 8, top + ROW_HEIGHT / 2))?;
        text(&format!("{ratio:.1}×"), HPos::Left, (x(ratio) + 6, top + ROW_HEIGHT / 2))?;
    }
    page.draw(&PathElement::new([(x(1.0), TOP), (x(1.0), bottom + 4)], BLACK))?;
    text("fastest peer", HPos::Center, (x(1.0), bottom + 15))?;
    Ok(page.present()?)
}
