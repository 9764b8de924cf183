//! Pictures of models: grids of images, learning curves, scatter plots, logos, heat maps, and a page that holds them.

mod canvas;
mod curves;
mod grid;
mod heat_maps;
mod logos;
mod page;
mod scatter;

pub use curves::{Chart, Curve, Curves};
pub use grid::{Grid, Shading};
pub use heat_maps::{HeatMap, HeatMaps};
pub use logos::{Logo, Logos};
pub use page::{Cell, Figure, Section, Sheet, page};
pub use scatter::{Plane, Scatter};

/// A picture could not be drawn.
#[derive(Debug, thiserror::Error)]
#[error("cannot draw the picture: {0}")]
pub struct Error(String);

impl Error {
    fn new(cause: impl std::fmt::Display) -> Self {
        Self(cause.to_string())
    }
}

fn encode_png(pixels: &[u8], width: usize, height: usize) -> Result<Vec<u8>, Error> {
    let mut bytes = Vec::new();
    let mut encoder = png::Encoder::new(&mut bytes, width as u32, height as u32);
    encoder.set_color(png::ColorType::Rgb);
    let mut writer = encoder.write_header().map_err(Error::new)?;
    writer.write_image_data(pixels).and_then(|()| writer.finish()).map_err(Error::new)?;
    Ok(bytes)
}
