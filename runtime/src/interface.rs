//! What a controller reads and commands: names, units, ranges and timing.

use serde::{Deserialize, Serialize};

/// One number that a controller reads or commands.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Channel<'a> {
    /// Unique among the observations, or among the actions.
    pub name: &'a str,
    /// Empty if there is none or it was not stated.
    pub unit: &'a str,
    /// The least valid value, or minus infinity.
    pub low: f32,
    /// The greatest valid value, or infinity.
    pub high: f32,
    /// Whether it takes whole numbers only.
    pub discrete: bool,
    /// For an action, the value to command after a fault. Never guessed.
    pub safe: Option<f32>,
    /// For an action, the largest change in one second.
    pub max_rate: Option<f32>,
    /// For an observation, how many identical readings in a row mean that its sensor has frozen.
    /// Zero for one that may stand still. It is the firmware's to state, so no image carries it.
    #[serde(skip)]
    pub frozen_after: u16,
}

impl<'a> Channel<'a> {
    /// A real number with no stated unit or range.
    pub const fn unbounded(name: &'a str) -> Self {
        Self::continuous(name, "", f32::NEG_INFINITY, f32::INFINITY)
    }

    /// A real number from `low` to `high`.
    pub const fn continuous(name: &'a str, unit: &'a str, low: f32, high: f32) -> Self {
        Self { name, unit, low, high, discrete: false, safe: None, max_rate: None, frozen_after: 0 }
    }

    /// One of `choices` whole numbers, counted from zero.
    pub const fn discrete(name: &'a str, choices: u32) -> Self {
        let high = choices.saturating_sub(1) as f32;
        Self { discrete: true, ..Self::continuous(name, "", 0.0, high) }
    }

    /// States the value to command after a fault.
    pub const fn with_safe(self, safe: f32) -> Self {
        Self { safe: Some(safe), ..self }
    }

    /// States the largest change in one second.
    pub const fn with_max_rate(self, max_rate: f32) -> Self {
        Self { max_rate: Some(max_rate), ..self }
    }

    /// States that its sensor never stands still, so that `readings` identical ones are a fault.
    ///
    /// That holds for a gyro, and not for an encoder. Allow for a sensor that samples more slowly
    /// than the loop steps. Fewer than two count as two.
    pub const fn noisy(self, readings: u16) -> Self {
        Self { frozen_after: if readings < 2 { 2 } else { readings }, ..self }
    }

    /// This channel, with the tighter range and rate limit of the two, and `other`'s safe value if
    /// it has none. Where the ranges share no value, its own stands.
    pub fn within(self, other: &Channel) -> Self {
        let (low, high) = (self.low.max(other.low), self.high.min(other.high));
        let (low, high) = if low <= high { (low, high) } else { (self.low, self.high) };
        let safe = self.safe.or(other.safe.filter(|safe| (low..=high).contains(safe)));
        let max_rate = [self.max_rate, other.max_rate].into_iter().flatten().reduce(f32::min);
        Self { low, high, safe, max_rate, ..self }
    }

    /// How many values a discrete channel with a finite range can take.
    pub fn choices(&self) -> Option<u32> {
        let span = self.high - self.low;
        (self.discrete && span.is_finite()).then(|| (span as u32).saturating_add(1))
    }
}

/// The observations that a plant provides and the actions that it takes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Interface<'a> {
    /// In the order they are given to the policy.
    pub observations: &'a [Channel<'a>],
    /// In the order the policy gives them.
    pub actions: &'a [Channel<'a>],
    /// Microseconds between control steps, where the plant has a clock.
    pub period_us: Option<u32>,
}

/// How the network's output became the action. The image has already applied it.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    Serialize,
    Deserialize,
    bytemuck::NoUninit,
    bytemuck::CheckedBitPattern,
)]
#[repr(u32)]
#[serde(rename_all = "lowercase")]
pub enum Mapping {
    /// Nobody stated one, so the output must not drive a plant.
    Raw,
    /// The output is the action.
    None,
    /// From -1..1 to the action's bounds.
    Scale,
    /// Clipped to the action's bounds.
    Clip,
    /// Multiplied by a scale, plus an offset.
    Affine,
    /// The index of the largest output.
    Argmax,
    /// A choice, looked up in a table of commands.
    Table,
}

/// How a step ended. Only `Terminated` stops bootstrapping: a time limit says nothing about value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Outcome {
    /// The episode goes on.
    Continuing,
    /// The task itself ended: nothing more can be earned.
    Terminated,
    /// The episode was cut short from outside.
    Truncated,
}
