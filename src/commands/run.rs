//! `haltere run`: the host simulates the plant, and the device picks every action.

use std::path::PathBuf;
use std::time::Instant;

use anyhow::{Context, Result};
use haltere_device::{Device, DeviceName, Error, Storage};
use haltere_runtime::{Image, Range};
use haltere_sim::{BoxError, Controller, evaluate};
use indicatif::ProgressBar;
use serde_json::json;

use crate::connect::{DeviceArg, note_saturation, within_firmware};
use crate::policy::{self, PolicyOptions};
use crate::task::{TaskArgs, simulated};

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

struct OnDevice<'a> {
    device: &'a mut Device,
    image: Image<'a>,
    action: Vec<f32>,
    range: Range,
    bar: ProgressBar,
}

impl Controller for OnDevice<'_> {
    fn reset(&mut self) -> Result<(), BoxError> {
        self.device.reset();
        self.bar.inc(1);
        Ok(())
    }

    fn act(&mut self, observation: &[f32], action: &mut [f32]) -> Result<(), BoxError> {
        self.action.clear();
        let saturated = self.device.saturated_steps();
        self.device.step(observation, &mut self.action).map_err(|error| match error {
            Error::Fault { fault, .. } => BoxError::from(fault),
            other => other.into(),
        })?;
        let is_saturated = self.device.saturated_steps() > saturated;
        self.range = if is_saturated { Range::Saturated } else { Range::Calibrated };
        action.copy_from_slice(&self.action);
        Ok(())
    }

    fn image(&self) -> Option<&Image<'_>> {
        Some(&self.image)
    }

    fn range(&self) -> Range {
        self.range
    }

    fn applied(&mut self, action: &[f32]) -> Result<(), BoxError> {
        if self.image.header().applied_action.len > 0 {
            self.device.set_applied(action)?;
        }
        Ok(())
    }
}

pub fn run(args: Args) -> Result<()> {
    let (task, name) = (args.task.open()?, &args.device.device);
    let given = policy::load_if_given(args.policy.as_deref(), &args.options, Some(&task))?;
    let bytes = given.as_ref().map(|policy| policy.image().bytes());
    let mut device =
        args.device.open(if bytes.is_some() { Storage::Temporary } else { Storage::Kept })?;
    let copy = device.select(bytes).with_context(|| format!("cannot run on {name}"))?;
    let image = Image::verify(copy.bytes())?;
    let task = within_firmware(policy::fitted(&image, &task)?, &mut device)?;

    let bar = ProgressBar::new(args.episodes.into());
    let mut controller =
        OnDevice { device: &mut device, image, action: Vec::new(), range: Range::Calibrated, bar };
    let start = Instant::now();
    let evaluation = evaluate(&task, &mut controller, args.episodes as usize, args.seed);
    let seconds = start.elapsed().as_secs_f64();
    controller.bar.finish_and_clear();
    let evaluation = simulated(evaluation)?;
    note_saturation(&device);

    let (mean, spread, steps) =
        (evaluation.mean_return(), evaluation.std_return(), evaluation.steps());
    // An emulator's counter follows its own clock, not a chip's.
    let is_hardware = matches!(name, DeviceName::Serial { .. });
    let cycles = device.status()?.worst_step_cycles.filter(|_| is_hardware);
    if args.json {
        let mut report = json!({
            "env": task.name(),
            "device": name.to_string(),
            "policy": format!("{:08x}", image.id()),
            "episodes": args.episodes,
            "steps": steps,
            "steps_per_second": steps as f64 / seconds,
            "mean_return": mean,
            "std_return": spread,
            "saturated_steps": device.saturated_steps(),
            "faults": evaluation.faults(),
        });
        if let Some(rate) = evaluation.success_rate() {
            report["success_rate"] = json!(rate);
            report["verdicts"] = json!(evaluation.verdict_rates());
        }
        if let Some(cycles) = cycles {
            report["worst_step_cycles"] = json!(cycles);
        }
        evaluation.describe_faults(&task).inspect(|faults| note!("{faults}"));
        return Ok(outln!("{report}")?);
    }
    outln!(
        "{} on {name}: {} episodes, {steps} steps in {seconds:.1} s",
        task.name(),
        args.episodes
    )?;
    outln!("mean return {mean:.1} ± {spread:.1}")?;
    if let Some(faults) = evaluation.describe_faults(&task) {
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
