//! A device's latest steps.

use haltere_agent::learning::Source;
use haltere_device::Device;
use haltere_learn::{Outcome, Saved, Settings};
use haltere_sim::Task;

use crate::learn::remote::download;
use crate::{Context, Result};

/// Whose steps to read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LogSource {
    /// The control loop's if it has run, and otherwise the learner's.
    Latest,
    /// The learner's ring.
    Learner,
}

/// Steps, oldest first.
#[derive(Clone, Debug, PartialEq)]
pub struct Log {
    /// The name of each number in a row.
    pub columns: Vec<String>,
    /// One for each step.
    pub rows: Vec<Vec<f32>>,
}

/// Reads the steps. A control loop must be standing still: disarmed, or after a fault.
pub fn log(device: &mut Device, source: LogSource) -> Result<Log> {
    let has_robot = source == LogSource::Latest && device.status()?.control.is_some();
    let record = has_robot.then(|| device.record()).transpose()?;
    let Some(record) = record.filter(|record| !record.rows.is_empty()) else { return ring(device) };
    let wanted = record.actions.iter().map(|name| format!("wanted_{name}")).collect();
    Ok(Log { columns: [record.observations, wanted, record.actions].concat(), rows: record.rows })
}

fn ring(device: &mut Device) -> Result<Log> {
    let bytes = match download(device, Source::Running)? {
        Some(bytes) => bytes,
        None => download(device, Source::Stored)?
            .ok_or_else(|| refusal!("the device has recorded no steps"))
            .hint("run `haltere learn` on this --device first, or arm its control loop")?,
    };
    let saved = Saved::parse(&bytes)?;
    let mut memory = vec![0.0; saved.ring_len()];
    let ring = saved.ring(&mut memory)?;

    let (observations, actions) = names(device, &saved.settings);
    let next = observations.iter().map(|name| format!("next_{name}")).collect();
    let result = ["reward", "terminated", "truncated"].map(String::from).to_vec();
    let rows = ring.iter().zip(ring.iter().skip(1)).filter_map(|(row, next)| {
        let (reward, outcome) = row.result?;
        let is = |ending| f32::from(outcome == ending);
        let result = [reward, is(Outcome::Terminated), is(Outcome::Truncated)];
        Some([row.observation, row.action, &result, next.observation].concat())
    });
    Ok(Log { columns: [observations, actions, result, next].concat(), rows: rows.collect() })
}

/// The names of the observations and the actions: the task's, the firmware's, or numbered.
fn names(device: &mut Device, settings: &Settings) -> (Vec<String>, Vec<String>) {
    let counts = (usize::from(settings.observations), settings.heads.len());
    let named =
        |channels: &[haltere_sim::Channel]| channels.iter().map(|it| it.name.into()).collect();
    let numbered = |stem: &str, count| (0..count).map(|index| format!("{stem}_{index}")).collect();
    let built_in = Task::names().find(|name| settings.task == *name);
    let interface =
        built_in.and_then(|name| Some(Task::new(name, &[] as &[&str]).ok()?.interface()));
    interface
        .map(|interface| (named(interface.observations), named(interface.actions)))
        .or_else(|| device.channel_names().ok())
        .filter(|(observations, actions): &(Vec<_>, Vec<_>)| {
            (observations.len(), actions.len()) == counts
        })
        .unwrap_or_else(|| (numbered("observation", counts.0), numbered("action", counts.1)))
}
