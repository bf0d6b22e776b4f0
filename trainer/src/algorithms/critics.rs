//! Critics of continuous actions, with their targets, for DDPG, TD3 and SAC.

use serde::Deserialize;

use super::Setup;
use super::off_policy::OffPolicy;
use crate::Error;
use crate::experience::Batch;
use crate::nn::{Activation, Adam, Archive, Gradient, Network, Pass, Shape};
use crate::progress::Progress;

/// The critics' settings.
#[derive(Clone, Debug, Deserialize)]
#[allow(missing_docs)]
pub struct CriticSettings {
    pub critics: usize,
    pub critic_hidden: Vec<usize>,
    pub critic_activation: Activation,
    pub critic_learning_rate: f32,
    pub tau: f32,
    pub target_period: u64,
    pub policy_delay: u64,
}

/// One or more Q-networks that run side by side. The value of an action is their lowest.
pub struct Critics {
    settings: CriticSettings,
    network: Network,
    target: Network,
    pass: Pass,
    target_pass: Pass,
    adam: Adam,
}

impl Critics {
    /// Critics for the inputs and actions of `data`.
    pub fn new(setup: &mut Setup, data: &OffPolicy) -> Self {
        let settings: CriticSettings = setup.settings.part();
        let inputs = data.envs.input_width() + data.envs.actions().width();
        let one = Shape::new(inputs, &settings.critic_hidden, 1, settings.critic_activation);
        let network = setup.network(Shape { members: settings.critics, ..one }, 1.0);
        let target = network.duplicate();
        Self {
            pass: network.pass(data.settings.batch_size),
            target_pass: target.pass(data.settings.batch_size),
            adam: Adam::new(&network.parameters, setup.settings.max_gradient_norm),
            settings,
            network,
            target,
        }
    }

    /// Takes one step towards the [`targets`] of `next_actions`. Returns whether the actor's update
    /// is now due.
    pub fn learn(
        &mut self,
        batch: &Batch,
        next_actions: &[f32],
        bonus: impl Fn(usize) -> f32,
        progress: &mut Progress,
    ) -> bool {
        let next_values = self.target_pass.forward_joined(&batch.next_inputs, next_actions);
        let targets = targets(batch, next_values, bonus);
        let values = self.pass.forward_joined(&batch.inputs, &batch.actions);
        let (loss, gradient) = squared_error(values, &targets);
        progress.record_values(loss, values);
        self.pass.backward(&gradient, Gradient::Replace);
        self.adam.step(progress.annealed(self.settings.critic_learning_rate));

        if self.adam.steps().is_multiple_of(self.settings.target_period) {
            self.target.parameters.track(&self.network.parameters, self.settings.tau);
        }
        self.adam.steps().is_multiple_of(self.settings.policy_delay)
    }

    /// Moves another target network at the same pace as the critics' own.
    pub fn track(&self, target: &mut Network, source: &Network) {
        if self.adam.steps().is_multiple_of(self.settings.target_period) {
            target.parameters.track(&source.parameters, self.settings.tau);
        }
    }

    /// The actor's loss, which is minus the mean value of `actions`, and its gradient by them.
    pub fn judge(&mut self, inputs: &[f32], actions: &[f32]) -> (f32, Vec<f32>) {
        judge(&mut self.pass, inputs, actions)
    }

    /// Saves or restores the critics, their targets and their optimiser.
    pub fn persist(&mut self, archive: &mut Archive) -> Result<(), Error> {
        self.adam.persist("critics", archive)?;
        archive.tensor("critics.target", &mut self.target.parameters.values)
    }
}

/// `reward + discount * (lowest next value + bonus)`, where `next_values` is `[critics, rows]`.
pub fn targets(batch: &Batch, next_values: &[f32], bonus: impl Fn(usize) -> f32) -> Vec<f32> {
    let rows = batch.rewards.len();
    let target = |row: usize| {
        let value = next_values[lowest(next_values, rows, row)] + bonus(row);
        batch.rewards[row] + batch.discounts[row] * value
    };
    (0..rows).map(target).collect()
}

/// Half the mean squared error of each critic, summed, and its gradient by `values`.
pub fn squared_error(values: &[f32], targets: &[f32]) -> (f32, Vec<f32>) {
    let rows = targets.len() as f32;
    let errors = values.iter().zip(targets.iter().cycle()).map(|(value, target)| value - target);
    let loss = errors.clone().map(|error| error * error).sum::<f32>() * 0.5 / rows;
    (loss, errors.map(|error| error / rows).collect())
}

/// Minus the mean of the lowest critic's value of `actions`, and its gradient by them.
pub fn judge(critics: &mut Pass, inputs: &[f32], actions: &[f32]) -> (f32, Vec<f32>) {
    let rows = critics.rows();
    let values = critics.forward_joined(inputs, actions);
    let (mut loss, mut gradient) = (0.0, vec![0.0; values.len()]);
    for index in (0..rows).map(|row| lowest(values, rows, row)) {
        loss -= values[index] / rows as f32;
        gradient[index] = -1.0 / rows as f32;
    }
    let by_joined =
        critics.backward_to_inputs(&gradient).chunks_exact((inputs.len() + actions.len()) / rows);
    (loss, by_joined.flat_map(|row| &row[inputs.len() / rows..]).copied().collect())
}

/// Where in `[critics, rows]` the lowest value of `row` is.
fn lowest(values: &[f32], rows: usize, row: usize) -> usize {
    (row..values.len())
        .step_by(rows)
        .fold(row, |low, at| if values[at] < values[low] { at } else { low })
}
