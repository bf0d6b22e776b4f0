//! Do no harm: compare the adapted policy with the flashed one as they run.

use bytemuck::{Pod, Zeroable};
use serde::{Deserialize, Serialize};

/// How the adapted policy is compared with the flashed one.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Trials {
    /// A trial ends with its episode, or after this many steps. Its score is its summed reward.
    pub steps: u32,
    /// The flashed policy runs one trial in this many, and fewer once it has clearly lost.
    pub baseline_every: u16,
    /// How many trials it takes for the flashed policy's scores to fade to about a third. The
    /// adapted policy's fade three times as fast.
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

/// One policy's scores, and the outlook at the start of each, with fading weights.
///
/// Much of a score is the luck of the starting state. Regressing on the outlook takes that out,
/// and is fair because the outlook is known before the trial.
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
#[repr(C)]
struct Scores {
    weight: f32,
    squared_weight: f32,
    mean: f32,
    mean_outlook: f32,
    /// Weighted sums of products of deviations from those means.
    spread: f32,
    outlook_spread: f32,
    joint_spread: f32,
}

impl Scores {
    /// Fewer trials than about four say too little about the variance.
    const ENOUGH: f32 = 3.5;

    fn fade(&mut self, keep: f32) {
        self.weight *= keep;
        self.squared_weight *= keep * keep;
        self.spread *= keep;
        self.outlook_spread *= keep;
        self.joint_spread *= keep;
    }

    fn add(&mut self, score: f32, outlook: f32) {
        let weight = self.weight + 1.0;
        let (luck, promise) = (score - self.mean, outlook - self.mean_outlook);
        let share = self.weight / weight;
        let next = Self {
            weight,
            squared_weight: self.squared_weight + 1.0,
            mean: self.mean + luck / weight,
            mean_outlook: self.mean_outlook + promise / weight,
            spread: self.spread + share * luck * luck,
            outlook_spread: self.outlook_spread + share * promise * promise,
            joint_spread: self.joint_spread + share * luck * promise,
        };
        if (next.spread + next.outlook_spread).is_finite() {
            *self = next;
        }
    }

    /// The mean score from starts with this outlook, and the square of its standard error.
    fn expected(&self, outlook: f32) -> Option<(f32, f32)> {
        let count = self.weight * self.weight / self.squared_weight;
        let shift = outlook - self.mean_outlook;
        let plain = (self.mean, self.spread / self.weight / (count - 1.0));
        let slope = self.joint_spread / self.outlook_spread;
        let residual = (self.spread - slope * self.joint_spread).abs() / self.weight;
        let leverage = 1.0 + shift * shift * self.weight / self.outlook_spread;
        let adjusted = (self.mean + slope * shift, residual * leverage / (count - 2.0));
        (count >= Self::ENOUGH).then_some(if adjusted.1 < plain.1 { adjusted } else { plain })
    }
}

#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct TrialScores {
    flashed: Scores,
    adapted: Scores,
    t: f32,
    worst: f32,
    /// Adapted trials still to run before the flashed policy's next one.
    until_baseline: u32,
    /// Zero while the flashed policy has the trial.
    adapting: u32,
    outlook: f32,
    score: f32,
    steps: u32,
}

impl TrialScores {
    /// Beyond this t the matter is clear, and the flashed policy's trials are this much rarer.
    const CLEAR: f32 = 4.0;
    const RESPITE: u32 = 5;

    pub fn is_adapting(&self) -> bool {
        self.adapting != 0
    }

    pub fn evidence(&self) -> Evidence {
        Evidence { flashed: self.flashed.mean, adapted: self.adapted.mean, t: self.t }
    }

    /// Gives the learned value of the present state, which counts if a trial starts there.
    pub fn foresee(&mut self, outlook: f32) {
        if self.steps == 0 {
            self.outlook = outlook;
        }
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
        // The adapted policy keeps changing, so its scores go stale sooner.
        self.adapted.fade(keep * keep * keep);
        if self.is_adapting() { &mut self.adapted } else { &mut self.flashed }
            .add(score, self.outlook);
        self.t = self.welch().unwrap_or(0.0);

        let usual = u32::from(trials.baseline_every).saturating_sub(1);
        self.until_baseline = match self.t {
            _ if self.is_adapting() => self.until_baseline.saturating_sub(1),
            t if t > Self::CLEAR => Self::RESPITE * usual,
            _ => usual,
        };
        self.adapting = u32::from(self.until_baseline > 0);
    }

    fn welch(&self) -> Option<f32> {
        let share = self.adapted.weight / (self.flashed.weight + self.adapted.weight);
        let outlook = (1.0 - share) * self.flashed.mean_outlook + share * self.adapted.mean_outlook;
        let (flashed, adapted) = (self.flashed.expected(outlook)?, self.adapted.expected(outlook)?);
        let error = libm::sqrtf(flashed.1 + adapted.1);
        // Identical scores leave no variance, and then rounding must not pass for a lead.
        let floor = 1e-3 * self.flashed.mean.abs() + 1e-12;
        Some((adapted.0 - flashed.0) / (error + floor))
    }
}
