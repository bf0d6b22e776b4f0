//! How far a run has come, and what it has measured lately.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

/// No sound value estimate is this many times the largest reward.
const DIVERGED: f32 = 1e6;

/// Something that a run measures. Checkpoints store these by position, so add new ones last.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[allow(missing_docs)]
pub enum Metric {
    EvaluationReturn,
    SuccessRate,
    EpisodeReturn,
    EpisodeSteps,
    CriticLoss,
    ActorLoss,
    TemperatureLoss,
    Value,
    Entropy,
    Temperature,
    Epsilon,
}

impl Metric {
    /// Each metric, with its name in the logs and its title in the report.
    pub const ALL: [(Self, &str, &str); 11] = [
        (Self::EvaluationReturn, "evaluation_return", "Mean return without exploration"),
        (Self::SuccessRate, "success_rate", "Success rate without exploration"),
        (Self::EpisodeReturn, "episode_return", "Return while exploring"),
        (Self::EpisodeSteps, "episode_steps", "Steps in an episode"),
        (Self::CriticLoss, "critic_loss", "Critic loss"),
        (Self::ActorLoss, "actor_loss", "Actor loss"),
        (Self::TemperatureLoss, "temperature_loss", "Temperature loss"),
        (Self::Value, "value", "Mean value estimate"),
        (Self::Entropy, "entropy", "Entropy"),
        (Self::Temperature, "temperature", "Temperature"),
        (Self::Epsilon, "epsilon", "Exploration rate ε"),
    ];
}

/// The means of what was measured since the row before.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[allow(missing_docs)]
pub struct Row {
    pub steps: u64,
    pub train_seconds: f64,
    pub values: BTreeMap<Metric, f32>,
}

/// What a learner reports to.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Progress {
    /// Steps taken, in all environments together.
    pub steps: u64,
    #[serde(skip)]
    budget: u64,
    #[serde(skip)]
    anneal: bool,
    largest_reward: f32,
    totals: BTreeMap<Metric, (f64, u64)>,
    divergence: Option<String>,
}

impl Progress {
    /// The start of a run of `budget` steps, over which learning rates fall to zero if `anneal`.
    pub fn new(budget: u64, anneal: bool) -> Self {
        Self {
            steps: 0,
            budget,
            anneal,
            largest_reward: 1.0,
            totals: BTreeMap::new(),
            divergence: None,
        }
    }

    /// The same progress under other settings.
    pub(super) fn replan(&mut self, budget: u64, anneal: bool) {
        (self.budget, self.anneal) = (budget, anneal);
    }

    /// The steps that may still be taken.
    pub fn remaining(&self) -> u64 {
        self.budget.saturating_sub(self.steps)
    }

    /// What a learning rate has fallen to by now.
    pub fn annealed(&self, rate: f32) -> f32 {
        if self.anneal { rate * self.remaining() as f32 / self.budget as f32 } else { rate }
    }

    /// Adds a measurement.
    pub fn record(&mut self, metric: Metric, value: f32) {
        if !value.is_finite() {
            let (_, name, _) = Metric::ALL[metric as usize];
            self.divergence.get_or_insert_with(|| format!("{name} became {value}"));
        }
        self.add(metric, f64::from(value), 1);
    }

    /// Adds a critic's loss and estimates, and watches them for divergence.
    pub fn record_values(&mut self, loss: f32, values: &[f32]) {
        let mean = values.iter().sum::<f32>() / values.len() as f32;
        if mean.abs() > DIVERGED * self.largest_reward {
            self.divergence.get_or_insert_with(|| format!("the value estimate reached {mean:.1e}"));
        }
        self.record(Metric::CriticLoss, loss);
        self.record(Metric::Value, mean);
    }

    pub(crate) fn note_reward(&mut self, reward: f32) {
        self.largest_reward = self.largest_reward.max(reward.abs());
    }

    /// A part of this run, `budget` steps long, for a worker to report to.
    pub(crate) fn shift(&self, budget: u64) -> Self {
        Self { largest_reward: self.largest_reward, ..Self::new(budget, false) }
    }

    /// Takes in a finished [`Self::shift`].
    pub(crate) fn absorb(&mut self, shift: Self) {
        self.steps += shift.steps;
        self.note_reward(shift.largest_reward);
        self.divergence = self.divergence.take().or(shift.divergence);
        for (metric, (sum, count)) in shift.totals {
            self.add(metric, sum, count);
        }
    }

    pub(super) fn divergence(&self) -> Option<&str> {
        self.divergence.as_deref()
    }

    /// Ends a row of the logs.
    pub(super) fn row(&mut self, train_seconds: f64) -> Row {
        let totals = std::mem::take(&mut self.totals).into_iter();
        let values = totals.map(|(metric, (sum, count))| (metric, (sum / count as f64) as f32));
        Row { steps: self.steps, train_seconds, values: values.collect() }
    }

    fn add(&mut self, metric: Metric, sum: f64, count: u64) {
        let total = self.totals.entry(metric).or_default();
        *total = (total.0 + sum, total.1 + count);
    }
}
