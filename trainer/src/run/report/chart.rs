//! Captioned charts, as SVG inside HTML.

use std::ops::Range;

use html_escape::encode_text;
use plotters::prelude::*;

pub const BLUE: RGBColor = RGBColor(0x1f, 0x62, 0xb0);
pub const ORANGE: RGBColor = RGBColor(0xc2, 0x57, 0x0c);
/// In pixels: the width inside the axes, and the space to their left, right, top and bottom.
const WIDTH: u32 = 346;
const MARGINS: [u32; 4] = [56, 18, 8, 38];

/// Points that are joined up.
pub struct Line {
    pub points: Vec<(f64, f64)>,
    pub style: ShapeStyle,
    /// How many of the last points get a dot.
    pub dots: usize,
}

/// One value against `axis`, which starts at zero. Without points, there is no chart.
pub fn curve(title: &str, axis: &str, mut points: Vec<(f64, f64)>, colour: RGBColor) -> String {
    points.retain(|(_, value)| value.is_finite());
    let Some(&(end, _)) = points.last() else { return String::new() };
    let ranges = [0.0..if end > 0.0 { end } else { 1.0 }, span(points.iter().map(|point| point.1))];
    let dots = if points.len() <= 40 { points.len() } else { 0 };
    figure(title, [axis, ""], ranges, 184, &[Line { points, style: colour.stroke_width(2), dots }])
}

/// Lines on a square with one scale for both axes. There must be a point, and all must be finite.
pub fn map(title: &str, axes: [&str; 2], lines: &[Line]) -> String {
    let points = lines.iter().flat_map(|line| &line.points);
    let spans = [span(points.clone().map(|point| point.0)), span(points.map(|point| point.1))];
    let reach = spans.iter().map(|span| (span.end - span.start) / 2.0).fold(0.0, f64::max);
    let middles = spans.map(|span| span.start.midpoint(span.end));
    figure(title, axes, middles.map(|middle| middle - reach..middle + reach), WIDTH, lines)
}

/// From a little below the least value to a little above the greatest.
fn span(values: impl Iterator<Item = f64> + Clone) -> Range<f64> {
    let (low, high) = (values.clone().fold(f64::MAX, f64::min), values.fold(f64::MIN, f64::max));
    let margin = if high > low { 0.05 * (high - low) } else { 0.1 * high.abs().max(1.0) };
    low - margin..high + margin
}

fn figure(
    title: &str,
    axes: [&str; 2],
    [across, up]: [Range<f64>; 2],
    height: u32,
    lines: &[Line],
) -> String {
    let [left, right, top, bottom] = MARGINS;
    let mut svg = String::new();
    let draw = || -> Result<(), Box<dyn std::error::Error>> {
        let size = (left + WIDTH + right, top + height + bottom);
        let area = SVGBackend::with_string(&mut svg, size).into_drawing_area();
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
        for Line { points, style, dots } in lines {
            chart.draw_series(LineSeries::new(points.iter().copied(), *style))?;
            let dotted = points.iter().rev().take(*dots);
            chart.draw_series(dotted.map(|&point| Circle::new(point, 3, style.filled())))?;
        }
        Ok(area.present()?)
    };
    draw().expect("drawing into a string cannot fail");
    format!("<figure><figcaption>{}</figcaption>{svg}</figure>\n", encode_text(title))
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
