//! What every kind of learner is to a control loop and to the link.

use haltere_runtime::{Outcome, Policy};
use rand_core::Rng;
use serde::{Deserialize, Serialize};

use crate::{Error, Evidence};

/// Learns between control steps, in fixed memory and bounded time.
///
/// After an error, an action is as it was given, and nothing that was learned has changed.
pub trait OnlineLearner {
    /// The identity of the policy that it adapts, unless it learns from scratch.
    fn policy(&self) -> Option<u32>;

    /// How many numbers an observation has.
    fn observations(&self) -> usize;

    /// Corrects the policy's `action` while exploring, and learns from the step that led here.
    fn act(
        &mut self,
        observation: &[f32],
        policy: &impl Advisor,
        action: &mut [f32],
        rng: &mut impl Rng,
    ) -> Result<(), Error>;

    /// The same, with no exploring or learning. A learning step under way is dropped.
    fn exploit(
        &mut self,
        observation: &[f32],
        policy: &impl Advisor,
        action: &mut [f32],
    ) -> Result<(), Error>;

    /// Hears what reached the actuators.
    fn set_applied(&mut self, applied: &[f32]);

    /// Hears what the last action earned.
    fn reward(&mut self, reward: f32) -> Result<(), Error>;

    /// Ends an episode at its last observation.
    fn finish(
        &mut self,
        outcome: Outcome,
        observation: &[f32],
        policy: &impl Advisor,
        action: &[f32],
        rng: &mut impl Rng,
    ) -> Result<(), Error>;

    /// Drops the step under way.
    fn abandon(&mut self);

    /// Drops it after a fault that its actions may have caused.
    fn fault(&mut self);

    /// Whether slow work waits for [`update_for_step`](Self::update_for_step).
    fn defer_updates(&mut self, deferred: bool);

    /// Does one step's share of that work.
    fn update_for_step(&mut self, rng: &mut impl Rng);

    /// How far it has come.
    fn status(&self) -> Status;

    /// How many bytes its [saved state](crate::SavedState) has.
    fn saved_len(&self) -> usize;

    /// Fills `buffer` with that from `offset` on.
    fn read_saved(&self, offset: usize, buffer: &mut [u8]);

    /// Takes up saved state of its own kind and meaning, or changes nothing.
    fn restore(&mut self, saved: &[u8]) -> Result<(), Error>;

    /// Forgets all that it has learned.
    fn roll_back(&mut self);
}

/// How far a learner has come.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Status {
    /// Completed steps, over all restarts.
    pub steps: u32,
    /// Completed episodes.
    pub episodes: u32,
    /// The probability of a random action at the last step or, under Boltzmann and pursuit, of
    /// one that was not the best.
    pub epsilon: f32,
    /// Whether the flashed policy has the present trial.
    pub on_baseline: bool,
    /// Whether [`OnlineLearner::exploit`] uses what was learned.
    pub adopted: bool,
    /// The comparison with the flashed policy, if there is one.
    pub evidence: Option<Evidence>,
}

/// What a learner may ask of the policy that it adapts, just after that has been stepped.
pub trait Advisor {
    /// For discrete actions, the score of each choice, head after head. Empty if there are none.
    fn preferences(&self) -> &[f32] {
        &[]
    }

    /// Writes the last hidden layer.
    fn write_hidden(&self, _hidden: &mut [f32]) {}
}

/// No policy, or one that gives nothing but its action.
impl Advisor for () {}

impl Advisor for Policy<'_> {
    fn preferences(&self) -> &[f32] {
        Policy::preferences(self)
    }

    fn write_hidden(&self, hidden: &mut [f32]) {
        hidden.iter_mut().zip(self.hidden()).for_each(|(slot, value)| *slot = value);
    }
}
