//! `haltere log`: the device's latest steps, as CSV.

use std::io::{BufWriter, Write};

use anyhow::{Context, Result};
use haltere_agent::learning::Source;
use haltere_device::{Device, Storage};
use haltere_learn::{Outcome, Saved, Settings};
use haltere_sim::Task;

use super::learn::remote::download;
use crate::connect::DeviceArg;
use crate::failure::Hint;
use crate::table;

/// Print the device's latest steps as CSV, oldest first
///
/// These are the steps of its control loop if it has run one, and otherwise its learner's ring.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  haltere log --device qemu:m4 > steps.csv")]
pub struct Args {
    #[command(flatten)]
    device: DeviceArg,
    /// Print the learner's ring even if the control loop has a record
    #[arg(long)]
    learner: bool,
}

pub fn run(args: Args) -> Result<()> {
    let mut device = args.device.open(Storage::Kept)?;
    let mut out = BufWriter::new(std::io::stdout().lock());
    let has_robot = !args.learner && device.status()?.control.is_some();
    match has_robot.then(|| device.record()).transpose()?.filter(|record| !record.rows.is_empty()) {
        Some(record) => {
            let wanted = record.actions.iter().map(|name| format!("wanted_{name}"));
            let names = record.observations.into_iter().chain(wanted).chain(record.actions.clone());
            table::write_header(&mut out, names)?;
            record.rows.iter().try_for_each(|row| table::write_row(&mut out, row))?;
        }
        None => write_ring(&mut out, &mut device)?,
    }
    Ok(out.flush()?)
}

fn write_ring(out: &mut impl Write, device: &mut Device) -> Result<()> {
    let bytes = match download(device, Source::Running)? {
        Some(bytes) => bytes,
        None => download(device, Source::Stored)?
            .context("the device has recorded no steps")
            .hint("run `haltere learn` on this --device first, or arm its control loop")?,
    };
    let saved = Saved::parse(&bytes)?;
    let mut memory = vec![0.0; saved.ring_len()];
    let ring = saved.ring(&mut memory)?;

    let (observations, actions) = names(device, &saved.settings);
    let next = observations.iter().map(|name| format!("next_{name}")).collect();
    let result = ["reward", "terminated", "truncated"].map(String::from).to_vec();
    table::write_header(out, [observations, actions, result, next].concat())?;
    for (row, next) in ring.iter().zip(ring.iter().skip(1)) {
        if let Some((reward, outcome)) = row.result {
            let is = |ending| f32::from(outcome == ending);
            let result = [reward, is(Outcome::Terminated), is(Outcome::Truncated)];
            table::write_row(
                out,
                &[row.observation, row.action, &result, next.observation].concat(),
            )?;
        }
    }
    Ok(())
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
