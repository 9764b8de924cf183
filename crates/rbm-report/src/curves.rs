use std::ops::Range;

use plotters::coord::Shift;
use plotters::prelude::*;

use crate::Error;
use crate::canvas::{self, COLOURS, Drawn, FONT, Panel};

/// One line of a chart.
#[derive(Clone, Debug)]
pub struct Curve {
    /// Its name in the legend.
    pub name: &'static str,
    /// The epochs, and the values at them.
    pub points: Vec<(usize, f64)>,
}

/// A chart of one measurement against the epoch.
#[derive(Clone, Debug)]
pub struct Chart {
    /// The name of the measurement.
    pub title: &'static str,
    /// Its lines, each with at least one point.
    pub curves: Vec<Curve>,
}

/// Learning curves.
#[derive(Clone, Debug)]
pub struct Curves(pub Vec<Chart>);

impl Curves {
    /// The bytes of a PNG file.
    pub fn png(&self) -> Result<Vec<u8>, Error> {
        canvas::png(&self.0)
    }

    /// The text of an SVG file.
    pub fn svg(&self) -> Result<String, Error> {
        canvas::svg(&self.0)
    }
}

impl Chart {
    fn ranges(&self) -> (Range<usize>, Range<f64>) {
        let points = self.curves.iter().flat_map(|curve| &curve.points);
        let (last, low, high) =
            points.fold((2, f64::MAX, f64::MIN), |(last, low, high), &(x, y)| (x.max(last), y.min(low), y.max(high)));
        let margin = if high > low { 0.05 * (high - low) } else { 0.05 * high.abs().max(1.0) };
        (1..last, low - margin..high + margin)
    }
}

impl Panel for Chart {
    fn draw<D: DrawingBackend>(&self, area: &DrawingArea<D, Shift>) -> Drawn<D> {
        let (epochs, values) = self.ranges();
        let mut builder = ChartBuilder::on(area);
        builder.caption(self.title, (FONT, 22)).margin(14).x_label_area_size(42).y_label_area_size(56);
        let mut chart = builder.build_cartesian_2d(epochs, values)?;
        let mut mesh = chart.configure_mesh();
        mesh.x_desc("epoch")
            .x_labels(8)
            .y_labels(7)
            .label_style((FONT, 16))
            .light_line_style(TRANSPARENT)
            .bold_line_style(BLACK.mix(0.1))
            .draw()?;
        for (curve, colour) in self.curves.iter().zip(COLOURS) {
            let dot_size = if curve.points.len() < 20 { 3 } else { 0 };
            let line =
                LineSeries::new(curve.points.iter().copied(), colour.filled().stroke_width(2)).point_size(dot_size);
            let key = move |(x, y)| PathElement::new([(x, y), (x + 18, y)], colour.stroke_width(2));
            chart.draw_series(line)?.label(curve.name).legend(key);
        }
        if self.curves.len() > 1 {
            chart
                .configure_series_labels()
                .position(SeriesLabelPosition::UpperRight)
                .label_font((FONT, 16))
                .background_style(WHITE)
                .draw()?;
        }
        Ok(())
    }
}
