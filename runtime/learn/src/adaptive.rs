//! Values of ε that follow how much is left to learn.

use bytemuck::{Pod, Zeroable};

/// VDBE (Tokic 2010): a state's next ε, after an update that moved its value by `change`.
///
/// Start each state at 0.5. `influence` is usually one over the number of actions, and a smaller
/// `sigma` keeps exploring for smaller changes.
pub fn vdbe(epsilon: f32, change: f32, sigma: f32, influence: f32) -> f32 {
    let surprise = libm::tanhf(change.abs() / (2.0 * sigma));
    if surprise >= 0.0 { epsilon + influence * (surprise - epsilon) } else { epsilon }
}

/// ε-BMC (Gimelfarb, Sanner and Lee 2019): ε is the belief that returns follow a uniformly random
/// policy's targets rather than a greedy one's. Twenty bytes, and constant time.
#[derive(Clone, Copy, Debug, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub struct Bmc {
    a: f32,
    b: f32,
    count: u32,
    mean: f32,
    variance: f32,
}

impl Bmc {
    /// Both parameters of the authors' prior on the precision of returns.
    const PRECISION_PRIOR: f32 = 500.0;

    /// Starts just below one half. A larger `strength`, from 1 to 25, makes ε fall more slowly.
    pub const fn new(strength: f32) -> Self {
        Self { a: strength, b: strength + 0.01, count: 0, mean: 0.0, variance: 0.0 }
    }

    /// The probability of a random action.
    pub fn epsilon(&self) -> f32 {
        self.a / (self.a + self.b)
    }

    /// Takes in one transition's targets, `r + γ max Q'` and `r + γ mean Q'`. Targets too large
    /// to work with are ignored.
    pub fn observe(&mut self, greedy_target: f32, uniform_target: f32) {
        let Self { a, b, .. } = *self;
        let (epsilon, gap) = (self.epsilon(), greedy_target - uniform_target);
        let from_greedy = epsilon * gap;
        let target = greedy_target - from_greedy;

        let count = self.count.saturating_add(1);
        let t = count as f32;
        let mean = self.mean + (target - self.mean) / t;
        let variance = self.variance + ((target - self.mean) * (target - mean) - self.variance) / t;
        let shape = Self::PRECISION_PRIOR + t / 2.0;
        let rate = Self::PRECISION_PRIOR + t / 2.0 * (variance + mean * mean / (1.0 + t));

        // The log of the ratio of two Student's t densities, with their difference taken first.
        let excess = (b - a) / (a + b) * gap * gap / (2.0 * rate + from_greedy * from_greedy);
        let greedy_over_uniform = libm::expf((shape + 0.5) * libm::log1pf(excess));

        // The posterior is Beta(a + 1, b) with probability p, and otherwise Beta(a, b + 1).
        // Matching its moments in this form subtracts no nearly equal numbers.
        let p = a / (a + b * greedy_over_uniform);
        let within = a * b + p * b + (1.0 - p) * a;
        let between = p * (1.0 - p) * (a + b + 2.0);
        let shrink = between / (within + between);
        let (a, b) = (a + (p - shrink * (a + p)), b + ((1.0 - p) - shrink * (b + 1.0 - p)));
        if a > 0.0 && b > 0.0 && (a + b + variance).is_finite() {
            *self = Self { a, b, count, mean, variance };
        }
    }
}
