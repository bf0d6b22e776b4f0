//! Consecutive steps of many environments, and their advantages.

use haltere_runtime::Outcome;

/// A row for each step of each environment, step after step. It may span many episodes.
#[derive(Clone, Debug, Default)]
#[allow(missing_docs)]
pub struct Rollout {
    /// Features, followed by the state that they led the GRU to.
    pub inputs: Vec<f32>,
    /// The state before that.
    pub memories: Vec<f32>,
    pub actions: Vec<f32>,
    pub log_probs: Vec<f32>,
    pub rewards: Vec<f32>,
    pub outcomes: Vec<Outcome>,
    /// What the critic made of each row's input, and then of where each environment now stands.
    pub values: Vec<f32>,
    /// What it made of the last input of each truncated episode, in the order of the rows.
    pub truncated_values: Vec<f32>,
    pub advantages: Vec<f32>,
}

impl Rollout {
    /// Empties it, keeping its memory.
    pub fn clear(&mut self) {
        let Self { inputs, actions, log_probs, rewards, values, truncated_values, .. } = self;
        for column in [inputs, actions, log_probs, rewards, values, truncated_values] {
            column.clear();
        }
        self.memories.clear();
        self.outcomes.clear();
    }

    /// Generalised advantage estimation (Schulman et al. 2016). With `lambda` at one, these are
    /// n-step returns less the value.
    pub fn estimate_advantages(&mut self, gamma: f32, lambda: f32) {
        let rows = self.rewards.len();
        let environments = self.values.len() - rows;
        self.advantages.clear();
        self.advantages.resize(rows, 0.0);
        let mut truncated_values = self.truncated_values.iter().rev();
        for row in (0..rows).rev() {
            let next = row + environments;
            let future = match self.outcomes[row] {
                Outcome::Continuing => {
                    self.values[next] + lambda * self.advantages.get(next).unwrap_or(&0.0)
                }
                Outcome::Truncated => *truncated_values.next().expect("one for each truncation"),
                Outcome::Terminated => 0.0,
            };
            self.advantages[row] = self.rewards[row] + gamma * future - self.values[row];
        }
    }
}
