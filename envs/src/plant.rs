//! The trait that a simulated plant implements.

use haltere_runtime::{Interface, Outcome};
use rand_core::Rng;

use crate::{Parameter, ParameterError};

/// The [verdict](Plant::verdict) on an episode that reached its goal.
pub const SUCCESS: &str = "success";
/// The [verdict](Plant::verdict) on an episode that has neither reached its goal nor failed.
pub const TIMEOUT: &str = "timeout";

/// Metres east, north and up.
pub type Location = [f64; 3];

/// What one control period earned, and how it ended.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Step {
    /// Larger is better.
    pub reward: f64,
    /// A plant says only whether it terminated. Whoever steps it applies the time limit.
    pub outcome: Outcome,
}

impl Step {
    /// A step that ends the task if `terminated`.
    pub const fn new(reward: f64, terminated: bool) -> Self {
        Self { reward, outcome: if terminated { Outcome::Terminated } else { Outcome::Continuing } }
    }
}

/// Something to control. Only the first four methods must be written.
///
/// Observations and actions hold one number for each channel of the interface. A discrete one is
/// its index.
pub trait Plant {
    /// Names, bounds and control period.
    fn interface(&self) -> Interface<'static>;

    /// Starts an episode.
    fn reset(&mut self, rng: &mut dyn Rng);

    /// Reads the sensors.
    fn observe(&self, observation: &mut [f32]);

    /// Holds `action` for one control period.
    fn step(&mut self, action: &[f32], rng: &mut dyn Rng) -> Step;

    /// The steps after which an episode is truncated.
    fn time_limit(&self) -> Option<u32> {
        None
    }

    /// The mean return at which the task counts as solved.
    fn solved_at(&self) -> Option<f64> {
        None
    }

    /// For a task with a goal, how the episode would be judged if it ended now: [`SUCCESS`],
    /// [`TIMEOUT`] or the name of a failure.
    fn verdict(&self) -> Option<&'static str> {
        None
    }

    /// Where a vehicle is, so that a training report can draw its paths.
    fn location(&self) -> Option<Location> {
        None
    }

    /// Lines to draw beside those paths, such as kerbs and the goal.
    fn landmarks(&self) -> &'static [&'static [Location]] {
        &[]
    }

    /// What [`configure`](Self::configure) can change.
    fn parameters(&self) -> &'static [Parameter] {
        &[]
    }

    /// Stores a value that [`configure`](Self::configure) has checked.
    fn set_parameter(&mut self, _name: &str, _value: f64) {}

    /// Changes one parameter, with effect from the next step.
    fn configure(&mut self, name: &str, value: f64) -> Result<(), ParameterError> {
        let known = self.parameters().iter().find(|parameter| parameter.name == name);
        known.ok_or(ParameterError::Unknown)?.check(value)?;
        self.set_parameter(name, value);
        Ok(())
    }
}

/// A number drawn evenly from `low..high`.
pub fn uniform(rng: &mut dyn Rng, low: f64, high: f64) -> f64 {
    let unit = (rng.next_u64() >> 11) as f64 / (1u64 << 53) as f64;
    low + (high - low) * unit
}

/// The first action. A missing one reads as zero, so that a plant never panics in firmware.
pub(crate) fn only(action: &[f32]) -> f64 {
    action.first().copied().map_or(0.0, f64::from)
}

/// The first action, as the nearest of `choices` indices.
pub(crate) fn choice(action: &[f32], choices: u8) -> u8 {
    ((only(action) + 0.5) as u8).min(choices - 1)
}

pub(crate) fn write(observation: &mut [f32], values: impl IntoIterator<Item = f64>) {
    for (slot, value) in observation.iter_mut().zip(values) {
        *slot = value as f32;
    }
}

pub(crate) fn goal_verdict(reached: bool) -> Option<&'static str> {
    Some(if reached { SUCCESS } else { TIMEOUT })
}

/// The same angle, from -π to π.
pub(crate) fn wrap_angle(angle: f64) -> f64 {
    use core::f64::consts::{PI, TAU};
    angle - TAU * libm::floor((angle + PI) / TAU)
}
