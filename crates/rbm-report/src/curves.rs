use std::ops::Range;

use plotters::coord::Shift;
use plotters::prelude::*;

use crate::{Error, encode_png};

const CHART_SIZE: (u32, u32) = (480, 340);
const CHARTS_ACROSS: usize = 2;
const FONT: &str = "sans-serif";
const COLOURS: [RGBColor; 2] = [RGBColor(33, 80, 160), RGBColor(214, 96, 24)];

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
        let (width, height) = self.size();
        let mut pixels = vec![0; 3 * width as usize * height as usize];
        self.draw(BitMapBackend::with_buffer(&mut pixels, (width, height)).into_drawing_area())?;
        encode_png(&pixels, width as usize, height as usize)
    }

    /// The text of an SVG file.
    pub fn svg(&self) -> Result<String, Error> {
        let mut text = String::new();
        self.draw(SVGBackend::with_string(&mut text, self.size()).into_drawing_area())?;
        Ok(text)
    }

    /// The numbers of rows and of columns of charts.
    fn layout(&self) -> (usize, usize) {
        (self.0.len().div_ceil(CHARTS_ACROSS).max(1), self.0.len().clamp(1, CHARTS_ACROSS))
    }

    fn size(&self) -> (u32, u32) {
        let (down, across) = self.layout();
        (CHART_SIZE.0 * across as u32, CHART_SIZE.1 * down as u32)
    }

    fn draw<D: DrawingBackend>(&self, area: DrawingArea<D, Shift>) -> Result<(), Error> {
        // A font of our own, so that the picture needs none on the system.
        plotters::style::register_font(FONT, FontStyle::Normal, epaint_default_fonts::UBUNTU_LIGHT)
            .map_err(|_| Error::new("no font"))?;
        area.fill(&WHITE).map_err(Error::new)?;
        self.0
            .iter()
            .zip(area.split_evenly(self.layout()))
            .try_for_each(|(chart, area)| chart.draw(&area))
            .map_err(Error::new)?;
        area.present().map_err(Error::new)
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

    fn draw<D: DrawingBackend>(&self, area: &DrawingArea<D, Shift>) -> Result<(), DrawingAreaErrorKind<D::ErrorType>> {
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
