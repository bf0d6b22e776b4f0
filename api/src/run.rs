//! A closed loop in which the host simulates the plant, and the device picks every action.

use std::time::Instant;

use haltere_device::Device;
use haltere_runtime::{Image, Range};
use haltere_sim::{BoxError, Controller, Evaluation, Task, evaluate};

use crate::connect::{note_saturation, within_firmware};
use crate::policy::fitted;
use crate::watch::progress;
use crate::{Policy, Result, Watch};

/// Which episodes to run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RunOptions {
    /// How many. The default is 100.
    pub episodes: u32,
    /// Chooses them.
    pub seed: u64,
}

impl Default for RunOptions {
    fn default() -> Self {
        Self { episodes: 100, seed: 0 }
    }
}

/// How a run went.
#[derive(Clone, Debug)]
pub struct RunReport {
    /// The id of the image that ran.
    pub policy: u32,
    /// Each episode's return, verdict and fault.
    pub evaluation: Evaluation,
    /// How many ended disarmed and why the first did, if any.
    pub faults: Option<String>,
    /// How long they took.
    pub seconds: f64,
    /// Steps on which a quantized policy met values beyond its calibration.
    pub saturated_steps: u64,
    /// The slowest step by the device's own counter. An emulator's follows no chip's clock.
    pub worst_step_cycles: Option<u32>,
}

struct OnDevice<'a, W> {
    device: &'a mut Device,
    image: Image<'a>,
    action: Vec<f32>,
    range: Range,
    episodes: std::ops::Range<u64>,
    watch: &'a mut W,
}

impl<W: Watch> Controller for OnDevice<'_, W> {
    fn reset(&mut self) -> Result<(), BoxError> {
        self.device.reset();
        Ok(progress(self.watch, self.episodes.next().unwrap_or(0), self.episodes.end)?)
    }

    fn act(&mut self, observation: &[f32], action: &mut [f32]) -> Result<(), BoxError> {
        self.action.clear();
        let saturated = self.device.saturated_steps();
        self.device.step(observation, &mut self.action).map_err(|error| match error {
            haltere_device::Error::Fault { fault, .. } => BoxError::from(fault),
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

/// Runs `policy`, or else the device's own, behind the robot's guard.
///
/// No actuator moves, and the device keeps its stored policy.
pub fn run(
    device: &mut Device,
    policy: Option<&Policy>,
    task: &Task,
    RunOptions { episodes, seed }: RunOptions,
    mut watch: impl Watch,
) -> Result<RunReport> {
    check_episodes(episodes)?;
    let copy = device.select(policy.map(|policy| policy.image().bytes()))?;
    let image = Image::verify(copy.bytes())?;
    let task = within_firmware(fitted(&image, task)?, device, &mut watch)?;

    let (saturated, start) = (device.saturated_steps(), Instant::now());
    let mut controller = OnDevice {
        device,
        image,
        action: Vec::new(),
        range: Range::Calibrated,
        episodes: 0..episodes.into(),
        watch: &mut watch,
    };
    let evaluation = evaluate(&task, &mut controller, episodes as usize, seed)?;
    let (seconds, saturated_steps) =
        (start.elapsed().as_secs_f64(), device.saturated_steps() - saturated);
    note_saturation(saturated_steps, &mut watch);
    Ok(RunReport {
        policy: image.id(),
        faults: evaluation.describe_faults(&task),
        evaluation,
        seconds,
        saturated_steps,
        worst_step_cycles: device.status()?.worst_step_cycles,
    })
}

pub(crate) fn check_episodes(episodes: u32) -> Result<()> {
    (episodes > 0).then_some(()).ok_or_else(|| refusal!("a mean return needs at least one episode"))
}
