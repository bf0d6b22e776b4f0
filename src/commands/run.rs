//! `haltere run`: the host simulates the plant, and the device picks every action.

use std::path::PathBuf;

use haltere_api::{Context, DeviceName, Result, RunOptions, RunReport, Storage, Task};
use serde_json::json;

use crate::connect::DeviceArg;
use crate::output::watch;
use crate::policy::PolicyOptions;
use crate::task::TaskArgs;

/// Control a simulated plant, with the device picking every action
///
/// Each step goes through the robot's guard. No actuator moves, and the device keeps its stored policy.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  haltere run policy.onnx --env Pendulum-v1 --device qemu:m4")]
pub struct Args {
    /// An image, or an ONNX file [default: the policy on the device]
    policy: Option<PathBuf>,
    #[command(flatten)]
    task: TaskArgs,
    #[command(flatten)]
    device: DeviceArg,
    /// How many episodes to average
    #[arg(long, default_value_t = 100, value_parser = clap::value_parser!(u32).range(1..))]
    episodes: u32,
    /// Chooses the episodes
    #[arg(long, default_value_t = 0)]
    seed: u64,
    #[command(flatten)]
    options: PolicyOptions,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args) -> Result<()> {
    let ((healthy, task), name) = (args.task.open()?, &args.device.device);
    let given = args.options.load_if_given(args.policy.as_deref(), Some(&healthy))?;
    let mut device =
        args.device.open(if given.is_some() { Storage::Temporary } else { Storage::Kept })?;
    let options = RunOptions { episodes: args.episodes, seed: args.seed };
    let report = haltere_api::run(&mut device, given.as_ref(), &task, options, watch())
        .context(|| format!("cannot run on {name}"))?;
    if args.json {
        report.faults.as_ref().inspect(|faults| note!("{faults}"));
        return Ok(outln!("{}", json(&report, &task, name))?);
    }
    let (cycles, RunReport { evaluation, faults, seconds, .. }) = (cycles(&report, name), report);
    let (mean, spread, steps) =
        (evaluation.mean_return(), evaluation.std_return(), evaluation.steps());
    outln!(
        "{} on {name}: {} episodes, {steps} steps in {seconds:.1} s",
        task.name(),
        args.episodes
    )?;
    outln!("mean return {mean:.1} ± {spread:.1}")?;
    if let Some(faults) = faults {
        outln!("{faults}")?;
    }
    for (verdict, rate) in evaluation.verdict_rates() {
        outln!("{verdict} {:.1}%", 100.0 * rate)?;
    }
    if let Some(cycles) = cycles {
        outln!("the slowest step took {cycles} cycles, by the chip's counter")?;
    }
    Ok(())
}

/// An emulator's counter follows its own clock, not a chip's.
fn cycles(report: &RunReport, device: &DeviceName) -> Option<u32> {
    report.worst_step_cycles.filter(|_| matches!(device, DeviceName::Serial { .. }))
}

/// What `run --json` prints.
pub fn json(report: &RunReport, task: &Task, device: &DeviceName) -> serde_json::Value {
    let RunReport { policy, evaluation, seconds, saturated_steps, .. } = report;
    let mut object = json!({
        "env": task.name(),
        "device": device.to_string(),
        "policy": format!("{policy:08x}"),
        "episodes": evaluation.episodes.len(),
        "steps": evaluation.steps(),
        "steps_per_second": evaluation.steps() as f64 / seconds,
        "mean_return": evaluation.mean_return(),
        "std_return": evaluation.std_return(),
        "saturated_steps": saturated_steps,
        "faults": evaluation.faults(),
    });
    if let Some(rate) = evaluation.success_rate() {
        object["success_rate"] = json!(rate);
        object["verdicts"] = json!(evaluation.verdict_rates());
    }
    if let Some(cycles) = cycles(report, device) {
        object["worst_step_cycles"] = json!(cycles);
    }
    object
}
