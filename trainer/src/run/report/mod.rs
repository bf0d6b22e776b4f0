//! A run as one HTML page, with no scripts and no other files.

mod chart;
mod paths;

use haltere_api::chart::{BLUE, ORANGE};
use html_escape::encode_text;

use super::summary::UNSEEN_SEED;
use super::{Ending, Session, Summary};
use crate::Error;
use crate::progress::Metric;

const STYLE: &str = include_str!("style.css");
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
         <h2>Learning</h2>\n<section>{}</section>\n{}<h2>One episode of the best policy</h2>\n{}\n\
         <h2>Settings</h2>\n<pre>{}</pre>\n</html>\n",
        figures(session, outcome.ok()),
        curves(session),
        paths::section(session.task(), &session.best().policy)?,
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
        chart::curve(title, "steps", points.collect(), BLUE)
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
        chart::curve(&title, axis, points.collect(), colour)
    });
    Ok(format!(
        "<p>It earned {:.1} in {} steps.</p>\n<section>{}</section>",
        episode.total_reward,
        episode.steps,
        charts.collect::<String>()
    ))
}
