//! Draws a row or grid of charts as PNG or SVG.

use plotters::coord::Shift;
use plotters::prelude::*;

use crate::{Error, encode_png};

const CHART_SIZE: (u32, u32) = (480, 340);
const CHARTS_ACROSS: usize = 2;
pub(crate) const FONT: &str = "sans-serif";
pub(crate) const COLOURS: [RGBColor; 2] = [RGBColor(33, 80, 160), RGBColor(214, 96, 24)];

pub(crate) type Drawn<D> = Result<(), DrawingAreaErrorKind<<D as DrawingBackend>::ErrorType>>;

/// One chart of a picture.
pub(crate) trait Panel {
    fn draw<D: DrawingBackend>(&self, area: &DrawingArea<D, Shift>) -> Drawn<D>;
}

pub(crate) fn png(panels: &[impl Panel]) -> Result<Vec<u8>, Error> {
    let (width, height) = size(panels.len());
    let mut pixels = vec![0; 3 * width as usize * height as usize];
    draw(panels, BitMapBackend::with_buffer(&mut pixels, (width, height)).into_drawing_area())?;
    encode_png(&pixels, width as usize, height as usize)
}

pub(crate) fn svg(panels: &[impl Panel]) -> Result<String, Error> {
    let mut text = String::new();
    draw(panels, SVGBackend::with_string(&mut text, size(panels.len())).into_drawing_area())?;
    Ok(text)
}

/// The numbers of rows and of columns of charts.
fn layout(count: usize) -> (usize, usize) {
    (count.div_ceil(CHARTS_ACROSS).max(1), count.clamp(1, CHARTS_ACROSS))
}

fn size(count: usize) -> (u32, u32) {
    let (down, across) = layout(count);
    (CHART_SIZE.0 * across as u32, CHART_SIZE.1 * down as u32)
}

fn draw<D: DrawingBackend>(panels: &[impl Panel], area: DrawingArea<D, Shift>) -> Result<(), Error> {
    // A font of our own, so that the picture needs none on the system.
    plotters::style::register_font(FONT, FontStyle::Normal, epaint_default_fonts::UBUNTU_LIGHT)
        .map_err(|_| Error::new("no font"))?;
    area.fill(&WHITE).map_err(Error::new)?;
    let areas = area.split_evenly(layout(panels.len()));
    panels.iter().zip(areas).try_for_each(|(panel, area)| panel.draw(&area)).map_err(Error::new)?;
    area.present().map_err(Error::new)
}
