//! A ring whose states and actions are Rust types.

use haltere_runtime::Outcome;
use heapless::Vec;
use rand_core::Rng;

use super::NStep;
use crate::explore::below;

/// One control step.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Transition<S, A> {
    /// What the controller saw.
    pub state: S,
    /// What reached the actuators, after any limit.
    pub action: A,
    /// What that earned.
    pub reward: f32,
    /// Where it led.
    pub next_state: S,
    /// Whether the episode went on.
    pub outcome: Outcome,
}

/// The last `N` transitions. A push overwrites the oldest and takes constant time.
///
/// ```
/// use haltere_learn::{Outcome, Transition, TransitionRing};
///
/// let mut ring = TransitionRing::<u8, bool, 64>::new();
/// let outcome = Outcome::Terminated;
/// ring.push(Transition { state: 3, action: true, reward: 1.0, next_state: 4, outcome });
/// assert_eq!(ring.n_step(0, 5, 0.9).map(|sum| sum.discount), Some(0.0));
/// ```
#[derive(Debug)]
pub struct TransitionRing<S, A, const N: usize> {
    // Not `HistoryBuf`, whose indexing can panic as far as the compiler can tell.
    transitions: Vec<Transition<S, A>, N>,
    oldest: usize,
}

impl<S, A, const N: usize> Default for TransitionRing<S, A, N> {
    fn default() -> Self {
        Self::new()
    }
}

impl<S, A, const N: usize> TransitionRing<S, A, N> {
    /// An empty ring. A capacity of zero does not compile.
    pub const fn new() -> Self {
        const { assert!(N > 0, "a ring holds at least one transition") };
        Self { transitions: Vec::new(), oldest: 0 }
    }

    /// Adds the newest transition.
    pub fn push(&mut self, transition: Transition<S, A>) {
        if let Err(transition) = self.transitions.push(transition)
            && let Some(oldest) = self.transitions.get_mut(self.oldest)
        {
            *oldest = transition;
            self.oldest = (self.oldest + 1) % N;
        }
    }

    /// How many it holds.
    pub fn len(&self) -> usize {
        self.transitions.len()
    }

    /// Whether it holds none.
    pub fn is_empty(&self) -> bool {
        self.transitions.is_empty()
    }

    /// Forgets them all.
    pub fn clear(&mut self) {
        self.transitions.clear();
        self.oldest = 0;
    }

    /// The transition at `index`, counted from the oldest. Constant time.
    pub fn get(&self, index: usize) -> Option<&Transition<S, A>> {
        (index < self.len()).then(|| self.transitions.get((self.oldest + index) % N))?
    }

    /// From the oldest to the newest.
    pub fn iter(&self) -> impl Iterator<Item = &Transition<S, A>> {
        (0..self.len()).filter_map(|index| self.get(index))
    }

    /// The index of a transition, each as likely as the others. Constant time.
    pub fn sample(&self, rng: &mut (impl Rng + ?Sized)) -> Option<usize> {
        (!self.is_empty()).then(|| below(self.len(), rng))
    }

    /// The return of up to `n` steps from `index`. The state reached is the `next_state` of the
    /// transition at `index + steps - 1`.
    pub fn n_step(&self, index: usize, n: usize, gamma: f32) -> Option<NStep> {
        let transitions = (index..index.saturating_add(n)).map_while(|index| self.get(index));
        super::n_step(transitions.map(|step| (step.reward, step.outcome)), gamma)
    }
}
