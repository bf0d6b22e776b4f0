//! Do no harm: compare the adapted policy with the flashed one as they run.

use bytemuck::{Pod, Zeroable};
use serde::{Deserialize, Serialize};

/// How the adapted policy is compared with the flashed one.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Trials {
    /// A trial ends with its episode, or after this many steps. Its score is its summed reward.
    pub steps: u32,
    /// The flashed policy runs one trial in this many.
    pub baseline_every: u16,
    /// How many trials it takes for old evidence to fade to about a third.
    pub memory: u16,
    /// The adaptation is favoured while Welch's t exceeds this.
    pub threshold: f32,
}

/// What the trials so far say. Recent ones count for more.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Evidence {
    /// The flashed policy's mean score.
    pub flashed: f32,
    /// The adapted policy's mean score, exploration included.
    pub adapted: f32,
    /// Welch's t for the difference. Zero until each has had a few trials.
    pub t: f32,
}

/// A mean and variance with fading weights.
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
#[repr(C)]
struct Scores {
    weight: f32,
    squared_weight: f32,
    mean: f32,
    spread: f32,
}

impl Scores {
    /// Fewer trials than about three say too little about the variance.
    const ENOUGH: f32 = 2.5;

    fn fade(&mut self, keep: f32) {
        self.weight *= keep;
        self.squared_weight *= keep * keep;
        self.spread *= keep;
    }

    fn add(&mut self, score: f32) {
        let (weight, surprise) = (self.weight + 1.0, score - self.mean);
        let mean = self.mean + surprise / weight;
        let spread = self.spread + surprise * (score - mean);
        if spread.is_finite() {
            *self = Self { weight, squared_weight: self.squared_weight + 1.0, mean, spread };
        }
    }

    /// The square of the mean's standard error.
    fn uncertainty(&self) -> Option<f32> {
        let count = self.weight * self.weight / self.squared_weight;
        (count >= Self::ENOUGH).then(|| self.spread / self.weight / (count - 1.0))
    }
}

#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Referee {
    flashed: Scores,
    adapted: Scores,
    t: f32,
    worst: f32,
    /// Adapted trials still to run before the flashed policy's next one.
    until_baseline: u32,
    /// Zero while the flashed policy has the trial.
    adapting: u32,
    score: f32,
    steps: u32,
}

impl Referee {
    /// Beyond this t, either way, the matter is clear and the loser gets fewer trials.
    const CLEAR: f32 = 3.0;

    pub fn is_adapting(&self) -> bool {
        self.adapting != 0
    }

    pub fn evidence(&self) -> Evidence {
        Evidence { flashed: self.flashed.mean, adapted: self.adapted.mean, t: self.t }
    }

    pub fn record(&mut self, reward: f32, episode_ended: bool, trials: &Trials) {
        self.score += reward;
        self.steps = self.steps.saturating_add(1);
        if episode_ended || self.steps >= trials.steps {
            self.finish(self.score, trials);
        }
    }

    /// Forgets the trial under way.
    pub fn abandon(&mut self) {
        (self.score, self.steps) = (0.0, 0);
    }

    /// Scores the trial under way as the worst yet, or a policy that trips the guard would only
    /// ever be judged on its good runs.
    pub fn forfeit(&mut self, trials: &Trials) {
        if self.steps > 0 {
            self.finish(self.worst.min(self.score), trials);
        }
    }

    fn finish(&mut self, score: f32, trials: &Trials) {
        self.abandon();
        let is_first = self.flashed.weight + self.adapted.weight == 0.0;
        self.worst = if is_first { score } else { self.worst.min(score) };
        let keep = 1.0 - 1.0 / f32::from(trials.memory);
        self.flashed.fade(keep);
        self.adapted.fade(keep);
        if self.is_adapting() { &mut self.adapted } else { &mut self.flashed }.add(score);
        self.t = self.welch().unwrap_or(0.0);

        let usual = u32::from(trials.baseline_every).saturating_sub(1);
        self.until_baseline = match self.t {
            _ if self.is_adapting() => self.until_baseline.saturating_sub(1),
            t if t > Self::CLEAR => 2 * usual,
            t if t < -Self::CLEAR => 1,
            _ => usual,
        };
        self.adapting = u32::from(self.until_baseline > 0);
    }

    fn welch(&self) -> Option<f32> {
        let error = libm::sqrtf(self.flashed.uncertainty()? + self.adapted.uncertainty()?);
        // Identical scores leave no variance, and then rounding must not pass for a lead.
        let floor = 1e-3 * self.flashed.mean.abs() + 1e-12;
        Some((self.adapted.mean - self.flashed.mean) / (error + floor))
    }
}
