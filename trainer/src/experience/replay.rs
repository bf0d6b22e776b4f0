//! The replay buffer, with n-step returns.

use std::collections::VecDeque;

use haltere_runtime::Outcome;
use rand::RngExt;
use serde::{Deserialize, Serialize};

use crate::Random;

/// One step of one environment.
#[derive(Clone, Copy, Debug)]
#[allow(missing_docs)]
pub struct Transition<'a> {
    pub input: &'a [f32],
    pub action: &'a [f32],
    pub reward: f32,
    /// Where the step led. At the end of an episode, this is its last input, not the next's first.
    pub reached: &'a [f32],
    pub outcome: Outcome,
}

/// Stored transitions, a row each. The target for a row is `reward + discount * value(next_input)`.
#[derive(Clone, Debug, Default)]
#[allow(missing_docs)]
pub struct Batch {
    pub inputs: Vec<f32>,
    pub actions: Vec<f32>,
    /// Discounted and summed over up to n steps.
    pub rewards: Vec<f32>,
    /// `gamma` to the power of those steps, or zero after a termination.
    pub discounts: Vec<f32>,
    pub next_inputs: Vec<f32>,
}

/// The latest transitions, up to a fixed number.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Replay {
    inputs: usize,
    actions: usize,
    capacity: usize,
    gamma: f32,
    n_step: usize,
    /// A ring of rows: input, action, reward, discount, next input.
    rows: Vec<f32>,
    pushed: u64,
    taken: u64,
    /// For each environment, the input, action and reward of steps that still await their n-th.
    waiting: Vec<VecDeque<f32>>,
}

impl Replay {
    /// A buffer for transitions with `inputs` and `actions` numbers.
    pub fn new(inputs: usize, actions: usize, capacity: usize, gamma: f32, n_step: usize) -> Self {
        let (rows, waiting) = (Vec::new(), Vec::new());
        Self { inputs, actions, capacity, gamma, n_step, rows, pushed: 0, taken: 0, waiting }
    }

    /// How many transitions it holds.
    pub fn len(&self) -> usize {
        self.rows.len() / self.row_width()
    }

    /// Whether it holds none.
    pub fn is_empty(&self) -> bool {
        self.rows.is_empty()
    }

    /// Records a step of `environment`. It can be sampled n steps later, or when its episode ends.
    pub fn push(&mut self, environment: usize, step: Transition) {
        if self.waiting.len() <= environment {
            self.waiting.resize(environment + 1, VecDeque::new());
        }
        let (head, width) = (self.inputs + self.actions, self.row_width());
        let waiting = &mut self.waiting[environment];
        waiting.extend(step.input.iter().chain(step.action).chain([&step.reward]));

        let kept = if step.outcome == Outcome::Continuing { self.n_step - 1 } else { 0 };
        while waiting.len() > kept * (head + 1) {
            let (mut reward, mut discount) = (0.0, 1.0);
            for later in waiting.iter().skip(head).step_by(head + 1) {
                reward += discount * later;
                discount *= self.gamma;
            }
            if step.outcome == Outcome::Terminated {
                discount = 0.0;
            }
            let start = (self.pushed % self.capacity as u64) as usize * width;
            self.rows.resize(self.rows.len().max(start + width), 0.0);
            let row = &mut self.rows[start..start + width];
            row.iter_mut().zip(waiting.drain(..=head)).for_each(|(slot, value)| *slot = value);
            (row[head], row[head + 1]) = (reward, discount);
            row[head + 2..].copy_from_slice(step.reached);
            self.pushed += 1;
        }
    }

    /// Fills `batch` with `count` transitions, drawn uniformly.
    pub fn sample(&self, count: usize, random: &mut Random, batch: &mut Batch) {
        let len = self.len() as u32;
        self.gather((0..count).map(|_| random.random_range(0..len) as usize), batch);
    }

    /// How many transitions [`Self::take`] has not yet given.
    pub fn untaken(&self) -> usize {
        ((self.pushed - self.taken) as usize).min(self.capacity)
    }

    /// Fills `batch` with the oldest `count` of the [`Self::untaken`] transitions.
    pub fn take(&mut self, count: usize, batch: &mut Batch) {
        let first = self.pushed - self.untaken() as u64;
        self.taken = first + count as u64;
        self.gather((first..self.taken).map(|row| (row % self.capacity as u64) as usize), batch);
    }

    fn row_width(&self) -> usize {
        2 * self.inputs + self.actions + 2
    }

    fn gather(&self, rows: impl Iterator<Item = usize>, batch: &mut Batch) {
        let Batch { inputs, actions, rewards, discounts, next_inputs } = batch;
        [&mut *inputs, actions, rewards, discounts, next_inputs].into_iter().for_each(Vec::clear);
        let (head, width) = (self.inputs + self.actions, self.row_width());
        for row in rows.map(|row| &self.rows[row * width..][..width]) {
            inputs.extend_from_slice(&row[..self.inputs]);
            actions.extend_from_slice(&row[self.inputs..head]);
            rewards.push(row[head]);
            discounts.push(row[head + 1]);
            next_inputs.extend_from_slice(&row[head + 2..]);
        }
    }
}
