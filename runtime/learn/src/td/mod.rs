//! The temporal-difference learner, built from [`Settings`] in memory that the caller gives.
//!
//! The value of an action is the shared state value, plus for each head the chosen option's
//! learned value and its prior. The prior is zero for what the flashed policy does and negative
//! for the rest, so zero weights act as that policy.

mod build;
mod choose;
mod explorer;
mod online;
mod saved;
mod update;

use bytemuck::{Pod, Zeroable};
use haltere_runtime::Outcome;
use rand_core::Rng;

pub use self::build::Parked;
use self::explorer::Explorer;
pub use self::saved::Saved;
use crate::adaptive::Bmc;
use crate::error::ensure;
use crate::features::{BuiltIn, Feature, Features};
use crate::linear::Trace;
use crate::settings::Layout;
use crate::trials::TrialScores;
use crate::{Advisor, Error, Linear, RowRing, Settings, Status, explore};

/// What is saved beside the weights.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
struct Progress {
    steps: u32,
    episodes: u32,
    /// New transitions learned from, which lags `steps` while updates wait.
    updates: u32,
    /// The recent mean size of a reward: the unit of the priors.
    reward_scale: f32,
    largest_reward: f32,
    /// The recent mean margin by which the policy prefers its own choice.
    margin: f32,
    bmc: Bmc,
    scores: TrialScores,
}

/// Where the step under way has got to.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
enum Pending {
    #[default]
    Nothing,
    Acted,
    Rewarded(f32),
}

/// What lasts from step to step, but not over a restart.
#[derive(Clone, Copy, Debug, Default)]
struct Flow {
    pending: Pending,
    /// Rows at the ring's end that have not had their own update yet.
    backlog: usize,
    /// Rows at the ring's end that were written since the start, and so may be replayed.
    replayable: usize,
    replays_owed: u8,
    deferred: bool,
    epsilon: f32,
}

/// Learns on the device, from scratch or on top of a flashed policy, with no allocation.
///
/// Each control step is [`act`](Self::act), then [`reward`](Self::reward) once that is known. If
/// the task has episodes, [`finish`](Self::finish) ends one. The settings bound the time of each.
#[derive(Debug)]
pub struct Learner<'m, F = BuiltIn> {
    settings: &'m Settings,
    features: F,
    layout: Layout,
    progress: Progress,
    flow: Flow,
    learned: Linear<'m>,
    /// Each of these is empty unless the settings ask for it.
    applied: Linear<'m>,
    target: Linear<'m>,
    trace: Trace<'m>,
    explorer: Explorer<'m>,
    ring: RowRing<'m>,
    /// For the state last looked at.
    active: &'m mut [Feature],
    values: &'m mut [f32],
    probabilities: &'m mut [f32],
    /// Zero for each option that the next choice may take, and otherwise masked.
    allowed: &'m mut [f32],
    /// The coming row's extra numbers.
    extra: &'m mut [f32],
    /// What the policy last proposed.
    proposed: &'m mut [f32],
}

impl<'m, F: Features> Learner<'m, F> {
    /// Forgets all that was learned, and the evidence, so that it acts as the flashed policy.
    pub fn roll_back(&mut self) {
        for weights in [&mut self.learned, &mut self.applied, &mut self.target] {
            weights.weights.fill(0.0);
        }
        self.progress = Progress { bmc: self.explorer.reset(), ..Progress::zeroed() };
        self.ring.clear();
        self.forget_sequence();
    }

    fn forget_sequence(&mut self) {
        self.abandon();
        self.trace.cut();
        (self.flow.backlog, self.flow.replays_owed, self.flow.replayable) = (0, 0, 0);
    }

    /// Chooses an action while learning, and learns from the step that led here.
    ///
    /// When adapting, `policy` has just been stepped on `observation`, and `action` holds its
    /// action, which is then corrected. From scratch, pass `&()`. On an error, `action` is
    /// untouched and the last step is dropped.
    pub fn act(
        &mut self,
        observation: &[f32],
        policy: &impl Advisor,
        action: &mut [f32],
        rng: &mut impl Rng,
    ) -> Result<(), Error> {
        self.advance(Outcome::Continuing, observation, policy, action, rng)?;
        self.write_action(action);
        self.ring.set_applied(action);
        self.flow.pending = Pending::Acted;
        Ok(())
    }

    /// Says what really reached the actuators, if a limit changed the last action.
    pub fn set_applied(&mut self, applied: &[f32]) {
        if self.flow.pending != Pending::Nothing {
            self.credit(applied);
        }
    }

    /// Gives the last action's reward. A step that gets none is not learned from.
    pub fn reward(&mut self, reward: f32) -> Result<(), Error> {
        ensure(reward.is_finite(), Error::NotFinite).inspect_err(|_| self.abandon())?;
        if self.flow.pending != Pending::Nothing {
            self.flow.pending = Pending::Rewarded(reward);
        }
        Ok(())
    }

    /// Ends an episode at its last observation, with `policy` and `action` as for
    /// [`act`](Self::act). Only `Terminated` stops bootstrapping.
    pub fn finish(
        &mut self,
        outcome: Outcome,
        observation: &[f32],
        policy: &impl Advisor,
        action: &[f32],
        rng: &mut impl Rng,
    ) -> Result<(), Error> {
        let outcome = if outcome == Outcome::Terminated { outcome } else { Outcome::Truncated };
        self.advance(outcome, observation, policy, action, rng)?;
        self.abandon();
        Ok(())
    }

    /// Drops the step and the trial under way, as when the robot is disarmed or picked up.
    pub fn abandon(&mut self) {
        self.flow.pending = Pending::Nothing;
        self.progress.scores.abandon();
    }

    /// Drops the step under way after a fault, and counts the trial against whichever policy ran.
    pub fn fault(&mut self) {
        if let Some(adaptation) = &self.settings.adaptation {
            self.progress.scores.forfeit(&adaptation.trials);
        }
        self.abandon();
    }

    /// Completes the last transition, and opens a row with the options chosen here.
    fn advance(
        &mut self,
        outcome: Outcome,
        observation: &[f32],
        policy: &impl Advisor,
        proposed: &[f32],
        rng: &mut impl Rng,
    ) -> Result<(), Error> {
        let margin = self.look(observation, policy, proposed).inspect_err(|_| self.abandon())?;
        if outcome != Outcome::Terminated {
            self.check_choice().inspect_err(|_| self.abandon())?;
        }
        if let Pending::Rewarded(reward) = self.flow.pending {
            self.ring.close(reward, outcome);
            self.count(reward, outcome);
        }
        self.progress.margin += self.fading() * (margin - self.progress.margin);
        self.progress.scores.foresee(self.outlook());
        let epsilon = self.explore(rng);
        if outcome == Outcome::Continuing {
            self.flow.epsilon = epsilon;
        }
        self.ring.push(observation, &[], self.extra);
        self.flow.replayable = self.ring.len().min(self.flow.replayable + 1);
        if self.flow.backlog == self.ring.capacity() {
            self.trace.cut();
        } else {
            self.flow.backlog += 1;
        }
        self.flow.pending =
            if outcome == Outcome::Continuing { Pending::Acted } else { Pending::Nothing };
        if !self.flow.deferred {
            self.update_for_step(rng);
        }
        Ok(())
    }

    /// The weight of the newest value in a mean over the last few thousand steps.
    fn fading(&self) -> f32 {
        1.0 / (self.progress.steps.clamp(1, 4096) as f32)
    }

    fn count(&mut self, reward: f32, outcome: Outcome) {
        let ended = outcome != Outcome::Continuing;
        self.progress.steps = self.progress.steps.saturating_add(1);
        self.progress.episodes = self.progress.episodes.saturating_add(ended.into());
        self.progress.reward_scale += self.fading() * (reward.abs() - self.progress.reward_scale);
        if reward.abs() > self.progress.largest_reward {
            self.progress.largest_reward = reward.abs();
        }
        if let Some(adaptation) = &self.settings.adaptation {
            self.progress.scores.record(reward, ended, &adaptation.trials);
        }
    }

    /// Gives the best known action, with no exploring or learning. When adapting, that is the
    /// policy's own unless the evidence favours the adaptation. The arguments are as for
    /// [`act`](Self::act), and a learning step under way is dropped.
    pub fn exploit(
        &mut self,
        observation: &[f32],
        policy: &impl Advisor,
        action: &mut [f32],
    ) -> Result<(), Error> {
        self.abandon();
        self.look(observation, policy, action)?;
        self.check_choice()?;
        self.choose_best(self.is_adopted());
        self.write_action(action);
        Ok(())
    }

    /// Limits the next choice to the options that are `allowed`: one flag for each, head after
    /// head. It needs [`Settings::masks`].
    pub fn allow(&mut self, allowed: &[bool]) -> Result<(), Error> {
        Error::check_len(if self.settings.masks { self.layout.options } else { 0 }, allowed.len())?;
        self.allowed.fill(0.0);
        explore::mask(self.allowed, allowed);
        Ok(())
    }

    /// While updates are deferred, `act` only chooses and records, and the weights change only in
    /// [`update`](Self::update). Steps that leave the ring before their turn are not learned from.
    pub fn defer_updates(&mut self, deferred: bool) {
        self.flow.deferred = deferred;
    }

    fn is_adopted(&self) -> bool {
        let t = self.progress.scores.evidence().t;
        self.settings.adaptation.is_none_or(|adaptation| t > adaptation.trials.threshold)
    }

    fn is_on_baseline(&self) -> bool {
        self.settings.adaptation.is_some() && !self.progress.scores.is_adapting()
    }

    /// How far it has come.
    pub fn status(&self) -> Status {
        Status {
            steps: self.progress.steps,
            episodes: self.progress.episodes,
            epsilon: self.flow.epsilon,
            on_baseline: self.is_on_baseline(),
            adopted: self.is_adopted(),
            evidence: self.settings.adaptation.map(|_| self.progress.scores.evidence()),
        }
    }

    /// What it was built from.
    pub fn settings(&self) -> &Settings {
        self.settings
    }

    /// The latest steps.
    pub fn ring(&self) -> &RowRing<'m> {
        &self.ring
    }

    /// One row for each feature: each option's weight, then the shared value's if there is one.
    /// Double Q's rows hold both estimates.
    pub fn weights(&self) -> &[f32] {
        self.learned.weights
    }
}
