//! The learning curve, as CSV, as a picture, and as a line of text.

use super::training::Episode;
use crate::chart::{self, BLUE, GREY, Line, ORANGE};

const SPARKLINE_WIDTH: usize = 60;
const PLOTTED_POINTS: usize = 300;

/// A row for each episode.
pub fn csv(episodes: &[Episode]) -> Vec<u8> {
    let mut writer = csv::Writer::from_writer(Vec::new());
    episodes.iter().for_each(|episode| writer.serialize(episode).expect("it is plain data"));
    writer.into_inner().expect("a vector has room")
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

/// The learner's returns in block characters, with their range. `None` if there is no curve yet.
pub fn sparkline(episodes: &[Episode]) -> Option<String> {
    let points = smoothed(episodes, false, SPARKLINE_WIDTH);
    let (low, high) =
        points.iter().fold((f64::MAX, f64::MIN), |(low, high), it| (low.min(it.1), high.max(it.1)));
    let blocks = ['▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];
    let block = |point: &(f64, f64)| blocks[(7.99 * (point.1 - low) / (high - low)) as usize];
    let line: String = points.iter().map(block).collect();
    (points.len() > 1).then(|| format!("{line}  {low:.1} to {high:.1}"))
}

/// The returns while learning, of the flashed policy's trials, and without exploration.
pub fn svg(episodes: &[Episode]) -> String {
    let greedy = episodes.iter().filter_map(|it| Some((f64::from(it.at_step), it.greedy_return?)));
    let series = [
        ("learning", BLUE, smoothed(episodes, false, PLOTTED_POINTS)),
        ("flashed policy", GREY, smoothed(episodes, true, PLOTTED_POINTS)),
        ("without exploration", ORANGE, greedy.collect()),
    ];
    let line = |(label, colour, points)| Line { label: Some(label), ..Line::new(points, colour) };
    let lines: Vec<_> = series.into_iter().map(line).filter(|it| !it.points.is_empty()).collect();
    let points = || lines.iter().flat_map(|line| &line.points);
    let ranges = [chart::span(points().map(|it| it.0)), chart::span(points().map(|it| it.1))];
    chart::svg(["step", "return"], ranges, [718, 374], &lines)
}
