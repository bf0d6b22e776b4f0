//! Captioned charts, as SVG inside HTML.

use std::ops::Range;

use haltere_api::chart::{Colour, Line, span, svg};
use html_escape::encode_text;

/// In pixels, inside the axes.
const WIDTH: u32 = 338;

/// One value against `axis`, which starts at zero. Without points, there is no chart.
pub fn curve(title: &str, axis: &str, mut points: Vec<(f64, f64)>, colour: Colour) -> String {
    points.retain(|(_, value)| value.is_finite());
    let Some(&(end, _)) = points.last() else { return String::new() };
    let ranges = [0.0..if end > 0.0 { end } else { 1.0 }, span(points.iter().map(|point| point.1))];
    let dots = if points.len() <= 40 { points.len() } else { 0 };
    figure(title, [axis, ""], ranges, 184, &[Line { dots, ..Line::new(points, colour) }])
}

/// Lines on a square with one scale for both axes. There must be a point, and all must be finite.
pub fn map(title: &str, axes: [&str; 2], lines: &[Line]) -> String {
    let points = lines.iter().flat_map(|line| &line.points);
    let spans = [span(points.clone().map(|point| point.0)), span(points.map(|point| point.1))];
    let reach = spans.iter().map(|span| (span.end - span.start) / 2.0).fold(0.0, f64::max);
    let middles = spans.map(|span| span.start.midpoint(span.end));
    figure(title, axes, middles.map(|middle| middle - reach..middle + reach), WIDTH, lines)
}

fn figure(
    title: &str,
    axes: [&str; 2],
    ranges: [Range<f64>; 2],
    height: u32,
    lines: &[Line],
) -> String {
    let svg = svg(axes, ranges, [WIDTH, height], lines);
    format!("<figure><figcaption>{}</figcaption>{svg}</figure>\n", encode_text(title))
}
