//! The exploration rules, with the state that some keep for each feature.
//!
//! A state's ε or probabilities are the mean of its active features', each weighted by its squared
//! value. In a table that is simply the state's own.

use rand_core::Rng;

use super::Progress;
use crate::Exploration;
use crate::adaptive::{Bmc, vdbe};
use crate::explore::{self, MASKED};
use crate::features::Feature;
use crate::memory::{at, limit, part, part_mut};

/// The active features, a head's first column, and the values of its options.
pub(super) type HeadState<'a> = (&'a [Feature], usize, &'a [f32]);

#[derive(Debug)]
pub(super) struct Explorer<'m> {
    rule: Exploration,
    pub table: &'m mut [f32],
    options: usize,
}

fn shares(active: &[Feature]) -> impl Iterator<Item = (usize, f32)> + Clone {
    let share = |feature: &Feature| limit(feature.value * feature.value, 0.0, 1.0);
    active.iter().map(move |feature| (feature.index as usize, share(feature)))
}

impl<'m> Explorer<'m> {
    pub fn new(rule: Exploration, table: &'m mut [f32], options: usize) -> Self {
        Self { rule, table, options }
    }

    /// Forgets everything, and gives ε-BMC's prior.
    pub fn reset(&mut self) -> Bmc {
        let is_vdbe = matches!(self.rule, Exploration::Vdbe(_));
        self.table.fill(if is_vdbe { 0.5 } else { 0.0 });
        Bmc::new(if let Exploration::Bmc(strength) = self.rule { strength } else { 1.0 })
    }

    /// ε, under the rules that have one.
    fn epsilon(&self, active: &[Feature], progress: &Progress) -> Option<f32> {
        match self.rule {
            Exploration::Epsilon(schedule) => Some(schedule.at(progress.steps, progress.episodes)),
            Exploration::Bmc(_) => Some(progress.bmc.epsilon()),
            Exploration::Vdbe(_) => {
                let sum: f32 = shares(active).map(|(row, share)| share * at(self.table, row)).sum();
                Some(limit(sum / shares(active).map(|(_, share)| share).sum::<f32>(), 0.0, 1.0))
            }
            Exploration::Boltzmann(_) | Exploration::Pursuit(_) => None,
        }
    }

    /// The probability of each of a head's options.
    pub fn probabilities(&self, state: HeadState<'_>, progress: &Progress, out: &mut [f32]) {
        let (active, start, values) = state;
        if let Exploration::Boltzmann(schedule) = self.rule {
            return explore::softmax(values, schedule.at(progress.steps, progress.episodes), out);
        }
        if let Some(epsilon) = self.epsilon(active, progress) {
            explore::softmax(values, 0.0, out);
            let random = epsilon / values.iter().filter(|&&value| value > MASKED).count() as f32;
            for (probability, _) in out.iter_mut().zip(values).filter(|(_, v)| **v > MASKED) {
                *probability = (1.0 - epsilon) * *probability + random;
            }
            return;
        }
        out.fill(0.0);
        for (row, share) in shares(active) {
            // The table holds what pursuit has handed out so far. The rest is spread evenly.
            let pursued =
                part(self.table, row.wrapping_mul(self.options).wrapping_add(start), out.len());
            let even = limit(1.0 - pursued.iter().sum::<f32>(), 0.0, 1.0) / out.len() as f32;
            out.iter_mut().zip(pursued).for_each(|(sum, pursued)| *sum += share * (pursued + even));
        }
        for (probability, &value) in out.iter_mut().zip(values) {
            *probability = if value > MASKED { *probability + f32::MIN_POSITIVE } else { 0.0 };
        }
        explore::normalise(out);
    }

    /// One of a head's options, and the probability of exploring.
    pub fn choose(
        &mut self,
        state: HeadState<'_>,
        progress: &Progress,
        scratch: &mut [f32],
        rng: &mut impl Rng,
    ) -> (usize, f32) {
        let (active, start, values) = state;
        if let Some(epsilon) = self.epsilon(active, progress) {
            return (explore::epsilon_greedy(values, epsilon, rng).unwrap_or(0), epsilon);
        }
        let best = explore::greedy(values, rng).unwrap_or(0);
        if let Exploration::Pursuit(rate) = self.rule {
            for (row, share) in shares(active) {
                let first = row.wrapping_mul(self.options).wrapping_add(start);
                explore::pursue(part_mut(self.table, first, values.len()), best, rate * share);
            }
        }
        self.probabilities(state, progress, scratch);
        (explore::sample(scratch.iter().copied(), rng).unwrap_or(best), 1.0 - at(scratch, best))
    }

    /// Takes in that a state's value moved by `change`.
    pub fn observe_change(&mut self, active: &[Feature], change: f32) {
        let Exploration::Vdbe(sigma) = self.rule else { return };
        for (row, share) in shares(active) {
            if let Some(epsilon) = self.table.get_mut(row) {
                *epsilon = vdbe(*epsilon, change, sigma, share / self.options as f32);
            }
        }
    }
}
