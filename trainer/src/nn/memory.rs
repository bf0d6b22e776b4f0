//! What a policy remembers of the episodes in progress.

use super::gru::forget;
use super::{Gru, GruPass};

/// A [`Gru`]'s state in each of some episodes. Without a GRU it is empty, and changes nothing.
pub struct Memory {
    /// A row for each episode.
    pub states: Vec<f32>,
    pass: Option<GruPass>,
    no_restarts: Vec<bool>,
}

impl Memory {
    /// For `episodes` that have yet to start.
    pub fn new(gru: Option<&Gru>, episodes: usize) -> Self {
        Self {
            states: vec![0.0; episodes * gru.map_or(0, Gru::units)],
            pass: gru.map(|gru| gru.pass(episodes, 1)),
            no_restarts: vec![false; episodes],
        }
    }

    /// What a network reads: each episode's `features`, followed by the state that they lead to.
    pub fn join<'a>(&'a mut self, features: &'a [f32]) -> &'a [f32] {
        match &mut self.pass {
            Some(pass) => pass.forward(features, &self.states, &self.no_restarts),
            None => features,
        }
    }

    /// Moves on to the states that [`Self::join`] last gave.
    pub fn advance(&mut self) {
        if let Some(pass) = &self.pass {
            self.states.copy_from_slice(pass.state());
        }
    }

    /// Forgets each episode for which `restarts` is true.
    pub fn forget(&mut self, restarts: &[bool]) {
        if self.pass.is_some() {
            forget(&mut self.states, restarts);
        }
    }
}
