//! Line charts as SVG, for learning curves and training reports.

use std::ops::Range;

use plotters::prelude::*;

/// Red, green and blue.
pub type Colour = [u8; 3];

/// For what a chart is about.
pub const BLUE: Colour = [0x1f, 0x62, 0xb0];
/// For what stands against that.
pub const ORANGE: Colour = [0xc2, 0x57, 0x0c];
/// For what is only there to compare with.
pub const GREY: Colour = [0x80; 3];

/// In pixels, the space to the left of the axes, and to their right, top and bottom.
const MARGINS: [u32; 4] = [64, 18, 8, 38];

/// Points that are joined up.
#[derive(Clone, Debug)]
pub struct Line {
    /// Finite, and in order.
    pub points: Vec<(f64, f64)>,
    /// Its colour.
    pub colour: Colour,
    /// Whether it is thin and faint, as one of many.
    pub is_faint: bool,
    /// How many of the last points get a dot.
    pub dots: usize,
    /// What the legend calls it, if it is to be there.
    pub label: Option<&'static str>,
}

impl Line {
    /// A full line with no dots or label.
    pub fn new(points: Vec<(f64, f64)>, colour: Colour) -> Self {
        Self { points, colour, is_faint: false, dots: 0, label: None }
    }
}

/// From a little below the least value to a little above the greatest.
pub fn span(values: impl Iterator<Item = f64>) -> Range<f64> {
    let ends = values.map(|value| (value, value)).reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)));
    let (low, high) = ends.unwrap_or_default();
    let margin = if high > low { 0.05 * (high - low) } else { 0.1 * high.abs().max(1.0) };
    low - margin..high + margin
}

/// `lines` between axes of these names, ranges and lengths in pixels.
pub fn svg(
    axes: [&str; 2],
    [across, up]: [Range<f64>; 2],
    [width, height]: [u32; 2],
    lines: &[Line],
) -> String {
    let [left, right, top, bottom] = MARGINS;
    let mut svg = String::new();
    let draw = || -> Result<(), Box<dyn std::error::Error>> {
        let size = (left + width + right, top + height + bottom);
        let area = SVGBackend::with_string(&mut svg, size).into_drawing_area();
        area.fill(&WHITE)?;
        let mut chart = ChartBuilder::on(&area)
            .margin_top(top)
            .margin_right(right)
            .x_label_area_size(bottom)
            .y_label_area_size(left)
            .build_cartesian_2d(across, up)?;
        chart
            .configure_mesh()
            .max_light_lines(0)
            .bold_line_style(BLACK.mix(0.08))
            .axis_style(BLACK.mix(0.4))
            .label_style(("sans-serif", 15))
            .x_labels(6)
            .y_labels(6)
            .x_label_formatter(&tick_label)
            .y_label_formatter(&tick_label)
            .x_desc(axes[0])
            .y_desc(axes[1])
            .draw()?;
        for &Line { ref points, colour: [red, green, blue], is_faint, dots, label } in lines {
            let (opacity, thickness) = if is_faint { (0.7, 1) } else { (1.0, 2) };
            let style = RGBAColor(red, green, blue, opacity).stroke_width(thickness);
            let series = chart.draw_series(LineSeries::new(points.iter().copied(), style))?;
            if let Some(label) = label {
                series
                    .label(label)
                    .legend(move |(x, y)| PathElement::new([(x, y), (x + 20, y)], style));
            }
            let dotted = points.iter().rev().take(dots);
            chart.draw_series(dotted.map(|&point| Circle::new(point, 3, style.filled())))?;
        }
        if lines.iter().any(|line| line.label.is_some()) {
            let corner = SeriesLabelPosition::LowerRight;
            chart.configure_series_labels().position(corner).background_style(WHITE).draw()?;
        }
        Ok(area.present()?)
    };
    draw().expect("drawing into a string cannot fail");
    svg
}

fn tick_label(value: &f64) -> String {
    // Going through `f32` drops the rounding error in a tick such as 0.30000000000000004.
    match value.abs() {
        size if size < 1e-12 => "0".into(),
        size if !(1e-3..1e9).contains(&size) => format!("{:e}", *value as f32),
        1e6.. => format!("{}M", (value / 1e6) as f32),
        5e3.. => format!("{}k", (value / 1e3) as f32),
        _ => (*value as f32).to_string(),
    }
}
