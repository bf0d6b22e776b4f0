//! A run as one HTML page, with no scripts and no other files.

use html_escape::encode_text;
use plotters::prelude::*;

use super::folder::UNSEEN_SEED;
use super::{Ending, Metric, Session, Summary};
use crate::Error;

const STYLE: &str = include_str!("report.css");
const BLUE: RGBColor = RGBColor(0x1f, 0x62, 0xb0);
const ORANGE: RGBColor = RGBColor(0xc2, 0x57, 0x0c);
/// The most steps and observations of the rollout that are drawn.
const MAX_STEPS: usize = 2000;
const MAX_OBSERVATIONS: usize = 24;

/// The page for a run that ended with `outcome`.
pub fn page(session: &Session, outcome: Result<&Summary, &Error>) -> Result<String, Error> {
    let (settings, task) = (session.settings(), session.task().name());
    let title =
        format!("{} on {}", settings.algorithm.to_string().to_uppercase(), encode_text(task));
    let status = match outcome.map(|summary| summary.ending) {
        Ok(Ending::Finished) => "<p>The run took all its steps.</p>".into(),
        Ok(Ending::Reached) => {
            format!("<p>The run stopped on reaching a return of {}.</p>", settings.stop_at)
        }
        Ok(Ending::Interrupted) => {
            "<p class=warning>The run was interrupted. <code>--resume</code> continues it.</p>"
                .into()
        }
        Err(error) => {
            format!("<p class=warning>The run failed: {}.</p>", encode_text(&error.to_string()))
        }
    };
    Ok(format!(
        "<!doctype html>\n<html lang=en>\n<meta charset=utf-8>\n\
         <meta name=viewport content=\"width=device-width, initial-scale=1\">\n\
         <title>{title}</title>\n<style>{STYLE}</style>\n<h1>{title}</h1>\n{status}\n<dl>{}</dl>\n\
         <h2>Learning</h2>\n<section>{}</section>\n<h2>One episode of the best policy</h2>\n{}\n\
         <h2>Settings</h2>\n<pre>{}</pre>\n</html>\n",
        figures(session, outcome.ok()),
        curves(session),
        rollout(session)?,
        encode_text(&settings.to_toml(task)),
    ))
}

fn figures(session: &Session, summary: Option<&Summary>) -> String {
    let best = session.best();
    let figures = [
        ("Best mean return", Some(format!("{:.1}", best.mean_return))),
        ("On unseen episodes", summary.map(|summary| format!("{:.1}", summary.unseen_return))),
        (
            "Success rate",
            summary
                .and_then(|summary| summary.success_rate)
                .map(|rate| format!("{:.0}%", 100.0 * rate)),
        ),
        ("Best at step", Some(best.steps.to_string())),
        ("Steps", Some(session.steps().to_string())),
        ("Training time", Some(format!("{:.2} s", session.train_seconds()))),
        ("Policy parameters", Some(best.policy.parameters.len().to_string())),
    ];
    let present = figures.into_iter().filter_map(|(name, value)| Some((name, value?)));
    present.map(|(name, value)| format!("<div><dt>{name}</dt><dd>{value}</dd></div>")).collect()
}

fn curves(session: &Session) -> String {
    let curve = |(metric, _, title): (Metric, &str, &str)| {
        let rows = session.rows().iter();
        let points =
            rows.filter_map(|row| Some((row.steps as f64, f64::from(*row.values.get(&metric)?))));
        chart(title, "steps", points.collect(), BLUE)
    };
    Metric::ALL.map(curve).concat()
}

fn rollout(session: &Session) -> Result<String, Error> {
    let (task, policy) = (session.task(), &session.best().policy);
    let interface = task.interface();
    let shown = interface.observations.len().min(MAX_OBSERVATIONS);
    let mut rows: Vec<Vec<f32>> = Vec::new();
    let seed = haltere_sim::episode_seed(UNSEEN_SEED, 0);
    let episode = haltere_sim::rollout(&mut task.env()?, &mut policy.actor(1), seed, |step| {
        if rows.len() < MAX_STEPS {
            rows.push(
                [&step.observation[..shown], step.action, &[step.step.reward as f32]].concat(),
            );
        }
    })?;

    let (axis, tick) =
        interface.period_us.map_or(("steps", 1.0), |period| ("seconds", f64::from(period) / 1e6));
    let label = |role: &str, channel: &haltere_sim::Channel| match channel.unit {
        "" => format!("{role}: {}", channel.name),
        unit => format!("{role}: {} ({unit})", channel.name),
    };
    let observations =
        interface.observations[..shown].iter().map(|channel| (label("Observation", channel), BLUE));
    let actions = interface.actions.iter().map(|channel| (label("Action", channel), ORANGE));
    let columns = observations.chain(actions).chain([("Reward".into(), BLUE)]).enumerate();
    let charts = columns.map(|(column, (title, colour))| {
        let points =
            rows.iter().enumerate().map(|(step, row)| (step as f64 * tick, f64::from(row[column])));
        chart(&title, axis, points.collect(), colour)
    });
    Ok(format!(
        "<p>It earned {:.1} in {} steps.</p>\n<section>{}</section>",
        episode.total_reward,
        episode.steps,
        charts.collect::<String>()
    ))
}

/// A captioned line chart, or nothing if there are no points.
fn chart(title: &str, axis: &str, mut points: Vec<(f64, f64)>, colour: RGBColor) -> String {
    points.retain(|(_, value)| value.is_finite());
    let Some(&(end, _)) = points.last() else { return String::new() };
    let values = points.iter().map(|&(_, value)| value);
    let (low, high) = (values.clone().fold(f64::MAX, f64::min), values.fold(f64::MIN, f64::max));
    let margin = if high > low { 0.05 * (high - low) } else { 0.1 * high.abs().max(1.0) };

    let mut svg = String::new();
    let mut draw = || -> Result<(), Box<dyn std::error::Error>> {
        let area = SVGBackend::with_string(&mut svg, (420, 230)).into_drawing_area();
        let mut chart = ChartBuilder::on(&area)
            .margin_top(8)
            .margin_right(18)
            .x_label_area_size(38)
            .y_label_area_size(56)
            .build_cartesian_2d(
                0.0..if end > 0.0 { end } else { 1.0 },
                low - margin..high + margin,
            )?;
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
            .x_desc(axis)
            .draw()?;
        let dot = if points.len() <= 40 { 2 } else { 0 };
        chart.draw_series(
            LineSeries::new(points.iter().copied(), colour.filled().stroke_width(2))
                .point_size(dot),
        )?;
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
