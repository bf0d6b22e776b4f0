//! Distributions over actions: samples, log-probabilities, and their derivatives.

use std::f32::consts::{FRAC_1_SQRT_2, LN_2};
use std::ops::RangeInclusive;

/// `ln √(2π)`.
const LN_ROOT_TAU: f32 = 0.918_938_5;

fn normal_log_density(standardised: f32, log_std: f32) -> f32 {
    -0.5 * standardised * standardised - log_std - LN_ROOT_TAU
}

/// Turns a standard normal number into a uniform one from 0 to 1, keeping its correlation in time.
pub fn uniform_from_normal(noise: f32) -> f32 {
    0.5 * libm::erfcf(-noise * FRAC_1_SQRT_2)
}

/// One dimension of `tanh(mean + std * noise)`, as SAC samples it.
#[derive(Clone, Copy, Debug, Default)]
pub struct Squashed {
    /// From -1 to 1.
    pub action: f32,
    /// The log-density of the action.
    pub log_prob: f32,
    /// `std * noise`, or `None` where the limits on `log_std` hold it still.
    spread: Option<f32>,
}

impl Squashed {
    /// The logarithms of the least and the greatest deviation.
    pub const LOG_STD: RangeInclusive<f32> = -20.0..=2.0;

    /// The sample that a standard normal `noise` stands for.
    pub fn new(mean: f32, log_std: f32, noise: f32) -> Self {
        let limited = log_std.clamp(*Self::LOG_STD.start(), *Self::LOG_STD.end());
        let spread = limited.exp() * noise;
        let wide = mean + spread;
        // ln(1 - tanh²), in a form that stays finite where tanh rounds to one.
        let decay = (-2.0 * wide.abs()).exp();
        let log_slope = 2.0 * (LN_2 - wide.abs() - (1.0 + decay).ln());
        Self {
            action: ((1.0 - decay) / (1.0 + decay)).copysign(wide),
            log_prob: normal_log_density(noise, limited) - log_slope,
            spread: (limited == log_std).then_some(spread),
        }
    }

    /// A loss's derivatives by `(mean, log_std)`, from those by the action and the log-probability.
    pub fn gradient(&self, by_action: f32, by_log_prob: f32) -> (f32, f32) {
        let by_mean =
            by_action * (1.0 - self.action * self.action) + by_log_prob * 2.0 * self.action;
        (by_mean, self.spread.map_or(0.0, |spread| by_mean * spread - by_log_prob))
    }
}

/// How an on-policy actor's outputs stand for a distribution. Dimensions are independent.
#[derive(Clone, Debug)]
pub enum Distribution {
    /// The outputs are means. The deviations do not depend on the state.
    Gaussian {
        /// One for each dimension.
        log_std: Vec<f32>,
    },
    /// The outputs are logits, branch after branch.
    Categorical {
        /// How many choices each branch has.
        branches: Vec<usize>,
    },
}

/// What a [`Distribution`] says of one action.
#[derive(Clone, Copy, Debug, Default)]
#[allow(missing_docs)]
pub struct Likelihood {
    pub log_prob: f32,
    pub entropy: f32,
}

impl Distribution {
    /// Writes the action that `noise`, a standard normal number for each dimension, stands for.
    pub fn sample(&self, outputs: &[f32], noise: &[f32], action: &mut [f32]) {
        match self {
            Self::Gaussian { log_std } => {
                for (index, action) in action.iter_mut().enumerate() {
                    *action = outputs[index] + log_std[index].exp() * noise[index];
                }
            }
            Self::Categorical { branches } => {
                for (index, span) in spans(branches).enumerate() {
                    let mut left = uniform_from_normal(noise[index]);
                    let last = span.len() - 1;
                    let choice = log_softmax(&outputs[span]).position(|log_prob| {
                        left -= log_prob.exp();
                        left < 0.0
                    });
                    action[index] = choice.unwrap_or(last) as f32;
                }
            }
        }
    }

    /// The log-probability of `action`, and the distribution's entropy.
    pub fn likelihood(&self, outputs: &[f32], action: &[f32]) -> Likelihood {
        let mut total = Likelihood::default();
        match self {
            Self::Gaussian { log_std } => {
                for (index, &log_std) in log_std.iter().enumerate() {
                    let standardised = (action[index] - outputs[index]) * (-log_std).exp();
                    total.log_prob += normal_log_density(standardised, log_std);
                    total.entropy += 0.5 + log_std + LN_ROOT_TAU;
                }
            }
            Self::Categorical { branches } => {
                for (span, &taken) in spans(branches).zip(action) {
                    for (choice, log_prob) in log_softmax(&outputs[span]).enumerate() {
                        total.log_prob += if choice == taken as usize { log_prob } else { 0.0 };
                        total.entropy -= log_prob.exp() * log_prob;
                    }
                }
            }
        }
        total
    }

    /// From a loss's derivatives `by` the likelihood, writes those by the outputs, and adds to
    /// those by `log_std`.
    pub fn gradient(
        &self,
        outputs: &[f32],
        action: &[f32],
        by: Likelihood,
        by_outputs: &mut [f32],
        by_log_std: &mut [f32],
    ) {
        match self {
            Self::Gaussian { log_std } => {
                for (index, &log_std) in log_std.iter().enumerate() {
                    let precision = (-log_std).exp();
                    let standardised = (action[index] - outputs[index]) * precision;
                    by_outputs[index] = by.log_prob * standardised * precision;
                    by_log_std[index] += by.log_prob * (standardised.powi(2) - 1.0) + by.entropy;
                }
            }
            Self::Categorical { branches } => {
                for (span, &taken) in spans(branches).zip(action) {
                    let log_probs = log_softmax(&outputs[span.clone()]);
                    let entropy: f32 = log_probs.clone().map(|log| -log.exp() * log).sum();
                    for (choice, log_prob) in log_probs.enumerate() {
                        let (chosen, prob) = (f32::from(choice == taken as usize), log_prob.exp());
                        by_outputs[span.start + choice] = by.log_prob * (chosen - prob)
                            - by.entropy * prob * (log_prob + entropy);
                    }
                }
            }
        }
    }
}

/// Where each of `branches` lies in a row of scores.
pub fn spans(branches: &[usize]) -> impl Iterator<Item = std::ops::Range<usize>> + '_ {
    branches.iter().scan(0, |start, &choices| {
        *start += choices;
        Some(*start - choices..*start)
    })
}

/// The index of the largest score, or of the first among equals, as ONNX's `ArgMax` has it.
pub fn argmax(scores: &[f32]) -> usize {
    haltere_learn::explore::first_best(scores).unwrap_or(0)
}

fn log_softmax(logits: &[f32]) -> impl Iterator<Item = f32> + Clone + '_ {
    let top = logits[argmax(logits)];
    let log_total = logits.iter().map(|logit| (logit - top).exp()).sum::<f32>().ln();
    logits.iter().map(move |logit| logit - top - log_total)
}
