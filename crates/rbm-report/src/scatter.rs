use std::ops::Range;

use plotters::coord::Shift;
use plotters::prelude::*;

use crate::Error;
use crate::canvas::{self, COLOURS, Drawn, FONT, Panel};

/// The room above the points that keeps the legend off them, as a share of their height.
const LEGEND_ROOM: f32 = 0.25;

/// Two sets of points in a plane.
#[derive(Clone, Debug)]
pub struct Plane {
    /// The names of the horizontal and the vertical axis.
    pub axes: [String; 2],
    /// Each set's name and points.
    pub sets: [(&'static str, Vec<[f32; 2]>); 2],
}

/// Scatter plots, side by side.
#[derive(Clone, Debug)]
pub struct Scatter(pub Vec<Plane>);

impl Scatter {
    /// The bytes of a PNG file.
    pub fn png(&self) -> Result<Vec<u8>, Error> {
        canvas::png(&self.0)
    }

    /// The text of an SVG file.
    pub fn svg(&self) -> Result<String, Error> {
        canvas::svg(&self.0)
    }
}

impl Plane {
    fn range(&self, axis: usize) -> Range<f32> {
        let values = self.sets.iter().flat_map(|(_, points)| points).map(|point| point[axis]);
        let (low, high) = values.fold((0.0_f32, 0.0_f32), |(low, high), value| (low.min(value), high.max(value)));
        let margin = (0.05 * (high - low)).max(0.01);
        low - margin..high + margin
    }
}

impl Panel for Plane {
    fn draw<D: DrawingBackend>(&self, area: &DrawingArea<D, Shift>) -> Drawn<D> {
        let mut builder = ChartBuilder::on(area);
        builder.margin(14).x_label_area_size(42).y_label_area_size(56);
        let Range { start, end } = self.range(1);
        let mut chart = builder.build_cartesian_2d(self.range(0), start..end + LEGEND_ROOM * (end - start))?;
        let mut mesh = chart.configure_mesh();
        mesh.x_desc(&self.axes[0]).y_desc(&self.axes[1]).x_labels(7).y_labels(7).label_style((FONT, 16));
        mesh.disable_mesh().draw()?;
        // The sets take turns, so that neither hides the other.
        let count = self.sets.iter().map(|(_, points)| points.len()).max().unwrap_or(0);
        let dots = (0..count).flat_map(|number| {
            let dot = move |((_, points), colour): (&(_, Vec<[f32; 2]>), RGBColor)| {
                Some(Circle::new(<(f32, f32)>::from(*points.get(number)?), 2, colour.mix(0.45).filled()))
            };
            self.sets.iter().zip(COLOURS).filter_map(dot)
        });
        chart.draw_series(dots)?;
        for (&(name, _), colour) in self.sets.iter().zip(COLOURS) {
            let key = move |(x, y)| Circle::new((x + 10, y), 4, colour.filled());
            chart.draw_series(std::iter::empty::<Circle<(f32, f32), i32>>())?.label(name).legend(key);
        }
        let mut legend = chart.configure_series_labels();
        legend.position(SeriesLabelPosition::UpperRight).label_font((FONT, 16)).background_style(WHITE.mix(0.7)).draw()
    }
}
