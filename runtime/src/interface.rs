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
    /// For an action that commands a position, the observation that measures it.
    #[serde(skip)]
    pub follow: Option<Follow<'a>>,
}

/// How an action that commands a position starts and stops, given the observation that measures it.
///
/// Arming starts from the reading, so rate limits do too.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Follow<'a> {
    /// The observation's name. It has the action's unit and zero.
    pub observation: &'a str,
    /// Whether the safe action is the last good reading. The stated one serves until there is one.
    pub holds: bool,
    /// Where arming takes it before the policy acts.
    pub ramp_to: f32,
    /// How long that takes, or zero for no ramp.
    pub ramp_us: u32,
    /// If it holds, how long it then takes to go on to the stated safe value. Zero is never.
    pub settle_us: u32,
}

impl<'a> Follow<'a> {
    /// With no ramp, and a constant safe action.
    pub const fn new(observation: &'a str) -> Self {
        Self { observation, holds: false, ramp_to: 0.0, ramp_us: 0, settle_us: 0 }
    }

    /// Makes the safe action "stay where measured".
    pub const fn holding(self) -> Self {
        Self { holds: true, ..self }
    }

    /// Makes the safe action go from the last good reading to the stated value, in `duration_us`.
    pub const fn settling(self, duration_us: u32) -> Self {
        Self { holds: true, settle_us: duration_us, ..self }
    }

    /// Has arming take it to `position` at a steady speed, in `duration_us`.
    pub const fn with_ramp(self, position: f32, duration_us: u32) -> Self {
        Self { ramp_to: position, ramp_us: duration_us, ..self }
    }

    /// What a firmware's and a policy's channel say together. The firmware decides what is measured,
    /// and what is safe if it states that. The policy knows best where it starts from.
    pub fn shared(firmware: &Channel<'a>, policy: &Channel<'a>) -> Option<Self> {
        let ours = firmware.follow.or(policy.follow.map(|it| Self::new(it.observation)))?;
        let theirs = policy.follow.unwrap_or(ours);
        Some(Self {
            observation: ours.observation,
            holds: ours.holds || theirs.holds && firmware.safe.is_none(),
            ramp_to: if theirs.ramp_us > 0 { theirs.ramp_to } else { ours.ramp_to },
            ramp_us: ours.ramp_us.max(theirs.ramp_us),
            settle_us: if ours.holds { ours.settle_us } else { theirs.settle_us },
        })
    }
}

impl<'a> Channel<'a> {
    /// A real number with no stated unit or range.
    pub const fn unbounded(name: &'a str) -> Self {
        Self::continuous(name, "", f32::NEG_INFINITY, f32::INFINITY)
    }

    /// A real number from `low` to `high`.
    pub const fn continuous(name: &'a str, unit: &'a str, low: f32, high: f32) -> Self {
        Self {
            name,
            unit,
            low,
            high,
            discrete: false,
            safe: None,
            max_rate: None,
            frozen_after: 0,
            follow: None,
        }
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

    /// States which observation measures this action, and how it starts and stops.
    pub const fn following(self, follow: Follow<'a>) -> Self {
        Self { follow: Some(follow), ..self }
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

impl<'a> Interface<'a> {
    /// One of the two lists.
    pub fn channels(&self, side: crate::Side) -> &'a [Channel<'a>] {
        if side == crate::Side::Action { self.actions } else { self.observations }
    }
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
