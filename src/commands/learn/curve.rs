//! The learning curve, as CSV, as a picture, and as a line of text.

use anyhow::Result;
use plotters::prelude::*;

use super::practice::Episode;

const SPARKLINE_WIDTH: usize = 60;
const PLOTTED_POINTS: usize = 300;

pub fn csv(episodes: &[Episode]) -> Result<Vec<u8>> {
    let mut writer = csv::Writer::from_writer(Vec::new());
    episodes.iter().try_for_each(|episode| writer.serialize(episode))?;
    Ok(writer.into_inner()?)
}

/// The step and mean return of up to `points` runs of one policy's episodes.
fn smoothed(episodes: &[Episode], flashed: bool, points: usize) -> Vec<(f64, f64)> {
    let chosen: Vec<_> = episodes.iter().filter(|episode| episode.flashed == flashed).collect();
    let point = |run: &[&Episode]| {
        let mean = run.iter().map(|episode| episode.total_reward).sum::<f64>() / run.len() as f64;
        (f64::from(run[run.len() - 1].at_step), mean)
    };
    chosen.chunks(chosen.len().div_ceil(points).max(1)).map(point).collect()
}

fn extent(values: impl Iterator<Item = f64>) -> (f64, f64) {
    values
        .map(|value| (value, value))
        .reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)))
        .unwrap_or_default()
}

/// The learner's returns in block characters, with their range. `None` if there is no curve yet.
pub fn sparkline(episodes: &[Episode]) -> Option<String> {
    let points = smoothed(episodes, false, SPARKLINE_WIDTH);
    let (low, high) = extent(points.iter().map(|point| point.1));
    let blocks = ['▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];
    let block = |point: &(f64, f64)| blocks[(7.99 * (point.1 - low) / (high - low)) as usize];
    let line: String = points.iter().map(block).collect();
    (points.len() > 1).then(|| format!("{line}  {low:.1} to {high:.1}"))
}

pub fn svg(episodes: &[Episode]) -> Result<String> {
    let greedy = episodes.iter().filter_map(|it| Some((f64::from(it.at_step), it.greedy_return?)));
    let series = [
        ("learning", RGBColor(0x1f, 0x62, 0xb0), smoothed(episodes, false, PLOTTED_POINTS)),
        ("flashed policy", RGBColor(0x90, 0x90, 0x90), smoothed(episodes, true, PLOTTED_POINTS)),
        ("without exploration", RGBColor(0xc2, 0x57, 0x0c), greedy.collect()),
    ];
    let points = || series.iter().flat_map(|(_, _, points)| points);
    let (first, last) = extent(points().map(|point| point.0));
    let (low, high) = extent(points().map(|point| point.1));
    let margin = 0.05 * (high - low) + 1e-3 * high.abs() + 1e-9;

    let mut text = String::new();
    {
        let area = SVGBackend::with_string(&mut text, (800, 420)).into_drawing_area();
        area.fill(&WHITE)?;
        let mut chart = ChartBuilder::on(&area)
            .margin(16)
            .x_label_area_size(40)
            .y_label_area_size(64)
            .build_cartesian_2d(first..last + 1.0, low - margin..high + margin)?;
        let whole = |step: &f64| format!("{step:.0}");
        chart
            .configure_mesh()
            .max_light_lines(0)
            .x_label_formatter(&whole)
            .x_desc("step")
            .y_desc("return")
            .draw()?;
        for (label, colour, points) in
            series.into_iter().filter(|(_, _, points)| !points.is_empty())
        {
            let key = move |(x, y)| PathElement::new([(x, y), (x + 20, y)], colour);
            chart.draw_series(LineSeries::new(points, colour))?.label(label).legend(key);
        }
        let corner = SeriesLabelPosition::LowerRight;
        chart.configure_series_labels().position(corner).background_style(WHITE).draw()?;
        area.present()?;
    }
    Ok(text)
}
