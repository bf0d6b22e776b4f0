//! The latest transitions, in fixed memory.

mod rows;
mod typed;

use haltere_runtime::Outcome;
pub use rows::{Row, RowRing, RowShape};
pub use typed::{Transition, TransitionRing};

/// The part of an n-step return that has been observed. The whole is
/// `reward + discount × value of the state reached`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct NStep {
    /// The discounted sum of the rewards.
    pub reward: f32,
    /// `γ^steps`, or zero if the episode terminated.
    pub discount: f32,
    /// How many transitions it spans: fewer than asked at the end of an episode or of the ring.
    pub steps: usize,
}

fn n_step(transitions: impl Iterator<Item = (f32, Outcome)>, gamma: f32) -> Option<NStep> {
    let mut sum = NStep { reward: 0.0, discount: 1.0, steps: 0 };
    for (reward, outcome) in transitions {
        sum.reward += sum.discount * reward;
        sum.discount = if outcome == Outcome::Terminated { 0.0 } else { sum.discount * gamma };
        sum.steps += 1;
        if outcome != Outcome::Continuing {
            break;
        }
    }
    (sum.steps > 0).then_some(sum)
}
