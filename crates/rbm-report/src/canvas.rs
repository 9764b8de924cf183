//! Draws a row or grid of charts as PNG or SVG.

use plotters::coord::Shift;
use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, Pos, VPos};

use crate::{Error, encode_png};

pub(crate) const FONT: &str = "sans-serif";
pub(crate) const COLOURS: [RGBColor; 2] = [RGBColor(33, 80, 160), RGBColor(214, 96, 24)];

pub(crate) type Drawn<D> = Result<(), DrawingAreaErrorKind<<D as DrawingBackend>::ErrorType>>;

/// One chart of a picture.
pub(crate) trait Panel {
    /// The most that stand side by side.
    const ACROSS: usize = 2;

    /// Its width and height in pixels, which the others of its picture take too.
    fn size(&self) -> (u32, u32) {
        (480, 340)
    }

    fn draw<D: DrawingBackend>(&self, area: &DrawingArea<D, Shift>) -> Drawn<D>;
}

pub(crate) fn png(panels: &[impl Panel]) -> Result<Vec<u8>, Error> {
    let (width, height) = size(panels);
    let mut pixels = vec![0; 3 * width as usize * height as usize];
    draw(panels, BitMapBackend::with_buffer(&mut pixels, (width, height)).into_drawing_area())?;
    encode_png(&pixels, width as usize, height as usize)
}

pub(crate) fn svg(panels: &[impl Panel]) -> Result<String, Error> {
    let mut text = String::new();
    draw(panels, SVGBackend::with_string(&mut text, size(panels)).into_drawing_area())?;
    Ok(text)
}

/// The numbers of rows and of columns of charts.
fn layout<P: Panel>(panels: &[P]) -> (usize, usize) {
    (panels.len().div_ceil(P::ACROSS).max(1), panels.len().clamp(1, P::ACROSS))
}

fn size(panels: &[impl Panel]) -> (u32, u32) {
    let (down, across) = layout(panels);
    let (width, height) = panels.first().map_or((1, 1), Panel::size);
    (width * across as u32, height * down as u32)
}

fn draw<D: DrawingBackend>(panels: &[impl Panel], area: DrawingArea<D, Shift>) -> Result<(), Error> {
    // A font of our own, so that the picture needs none on the system.
    plotters::style::register_font(FONT, FontStyle::Normal, epaint_default_fonts::UBUNTU_LIGHT)
        .map_err(|_| Error::new("no font"))?;
    area.fill(&WHITE).map_err(Error::new)?;
    let areas = area.split_evenly(layout(panels));
    panels.iter().zip(areas).try_for_each(|(panel, area)| panel.draw(&area)).map_err(Error::new)?;
    area.present().map_err(Error::new)
}

/// The places at which an axis of positions with these `numbers` is marked, if each has so many `pixels`.
pub(crate) fn marked_places(numbers: &[usize], pixels: f32) -> impl Iterator<Item = (usize, String)> {
    let room = 12.0 + 9.0 * numbers.iter().max().map_or(1, |most| most.to_string().len()) as f32;
    let mut steps = (0..12).flat_map(|power| [1, 2, 5].map(|digit| digit * 10_usize.pow(power)));
    let step = steps.find(|&step| step != 2 && step as f32 * pixels >= room).unwrap_or(1);
    let marked = numbers.iter().enumerate().filter(move |(_, number)| number.is_multiple_of(step));
    marked.map(|(place, number)| (place, number.to_string()))
}

/// Black text of this size, which has its point at this place.
pub(crate) fn text_style(size: u32, across: HPos, down: VPos) -> TextStyle<'static> {
    TextStyle::from((FONT, size)).pos(Pos::new(across, down))
}
