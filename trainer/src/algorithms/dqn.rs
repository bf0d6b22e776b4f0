//! Deep Q-learning (Mnih et al. 2015), with double targets (van Hasselt et al. 2016), a dueling
//! head (Wang et al. 2016) and action branches (Tavakoli et al. 2018).

use haltere_learn::{Schedule, explore};
use haltere_runtime::Outcome;
use serde::Deserialize;

use super::off_policy::OffPolicy;
use super::{Learner, Setup};
use crate::Error;
use crate::distributions::{argmax, spans};
use crate::experience::Batch;
use crate::nn::{Adam, Archive, Gradient, Network, Pass, Shape};
use crate::policy::{ActionSpace, Grid, Policy};
use crate::progress::{Metric, Progress};
use crate::settings::from_text;

#[derive(Deserialize)]
struct DqnSettings {
    learning_rate: f32,
    double: bool,
    dueling: bool,
    replay: bool,
    accumulate: u64,
    tau: f32,
    target_period: u64,
    huber_delta: f32,
    levels: usize,
    grid: Grid,
    exploration: Exploration,
    #[serde(deserialize_with = "from_text")]
    epsilon: Schedule,
    #[serde(deserialize_with = "from_text")]
    boltzmann_temperature: Schedule,
    exploration_hold: usize,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "kebab-case")]
enum Exploration {
    EpsilonGreedy,
    Boltzmann,
}

/// A Q-network and its target.
pub struct Dqn {
    settings: DqnSettings,
    data: OffPolicy,
    head: Head,
    network: Network,
    target: Network,
    acting: Pass,
    learning: Pass,
    target_pass: Pass,
    adam: Adam,
    batches: u64,
    episodes: u32,
    /// For each branch of each environment, its last choice and how long that is still held.
    choices: Vec<(usize, usize)>,
}

impl Dqn {
    pub(super) fn new(setup: &mut Setup) -> Result<Self, Error> {
        let (common, settings): (_, DqnSettings) = (setup.settings, setup.settings.part());
        let actions = ActionSpace::grid(setup.task, settings.levels, settings.grid)?;
        let head =
            Head { branches: actions.branches().unwrap_or_default(), dueling: settings.dueling };
        let data = OffPolicy::new(setup, actions, !settings.replay)?;
        let shape =
            Shape::new(data.envs.input_width(), &common.hidden, head.outputs(), common.activation);
        let network = setup.network(shape, 1.0);
        let target = network.duplicate();
        Ok(Self {
            acting: network.pass(common.envs),
            learning: network.pass(data.settings.batch_size),
            target_pass: target.pass(data.settings.batch_size),
            adam: Adam::new(&network.parameters, common.max_gradient_norm),
            batches: 0,
            episodes: 0,
            choices: vec![(0, 0); common.envs * head.branches.len()],
            settings,
            data,
            head,
            network,
            target,
        })
    }

    fn act(&mut self, progress: &mut Progress) -> Vec<f32> {
        let (steps, settings) = (progress.steps.try_into().unwrap_or(u32::MAX), &self.settings);
        let (rule, amount) = match settings.exploration {
            _ if self.data.warming_up(progress) => (Exploration::EpsilonGreedy, 1.0),
            rule @ Exploration::EpsilonGreedy => (rule, settings.epsilon.at(steps, self.episodes)),
            rule @ Exploration::Boltzmann => {
                (rule, settings.boltzmann_temperature.at(steps, self.episodes))
            }
        };
        match rule {
            Exploration::EpsilonGreedy => progress.record(Metric::Epsilon, amount),
            Exploration::Boltzmann => progress.record(Metric::Temperature, amount),
        }

        let values = self.head.values(self.acting.forward(self.data.envs.inputs()));
        let random = &mut self.data.random;
        for (values, (choice, held)) in self.head.each_branch(&values).zip(&mut self.choices) {
            if *held > 0 {
                *held -= 1;
                continue;
            }
            let chosen = match rule {
                Exploration::EpsilonGreedy => explore::epsilon_greedy(values, amount, random),
                Exploration::Boltzmann => explore::boltzmann(values, amount, random),
            };
            *choice = chosen.unwrap_or(0);
            // Holding an exploratory choice makes exploration smooth in time (Dabney et al. 2021).
            if *choice != argmax(values) {
                *held = explore::below(settings.exploration_hold, random);
            }
        }
        self.choices.iter().map(|&(choice, _)| choice as f32).collect()
    }

    fn update(&mut self, progress: &mut Progress) {
        self.data.draw();
        let Self { settings, head, data: OffPolicy { batch, .. }, .. } = self;
        let next_values = head.values(self.target_pass.forward(&batch.next_inputs));
        let chooser =
            settings.double.then(|| head.values(self.learning.forward(&batch.next_inputs)));
        let targets = head.targets(batch, &next_values, chooser.as_ref().unwrap_or(&next_values));

        let values = head.values(self.learning.forward(&batch.inputs));
        let (loss, mut gradient) =
            head.loss(&values, &batch.actions, &targets, settings.huber_delta);
        progress.record_values(loss, &values);
        gradient.iter_mut().for_each(|slope| *slope /= settings.accumulate as f32);
        let first = self.batches.is_multiple_of(settings.accumulate);
        self.learning
            .backward(&gradient, if first { Gradient::Replace } else { Gradient::Accumulate });

        self.batches += 1;
        if self.batches.is_multiple_of(settings.accumulate) {
            self.adam.step(progress.annealed(settings.learning_rate));
            if self.adam.steps().is_multiple_of(settings.target_period) {
                self.target.parameters.track(&self.network.parameters, settings.tau);
            }
        }
    }
}

impl Learner for Dqn {
    fn advance(&mut self, progress: &mut Progress) -> Result<(), Error> {
        let actions = self.act(progress);
        let updates = self.data.step(&actions, progress)?;
        let choices = self.choices.chunks_exact_mut(self.head.branches.len());
        for (choices, &outcome) in choices.zip(self.data.envs.outcomes()) {
            if outcome != Outcome::Continuing {
                self.episodes = self.episodes.saturating_add(1);
                choices.fill((0, 0));
            }
        }
        (0..updates).for_each(|_| self.update(progress));
        Ok(())
    }

    fn policy(&self) -> Policy {
        let mut policy = self.data.envs.policy(&self.network);
        // The head is linear, so it folds into the last layer, one column of weights at a time.
        let parameters = self.network.parameters.to_vec();
        let columns = policy.shape.widths[policy.shape.widths.len() - 2] + 1;
        let start = parameters.len() - columns * self.head.outputs();
        for column in start..start + columns {
            let weights: Vec<f32> = parameters[column..].iter().step_by(columns).copied().collect();
            let slots = policy.parameters[column..].iter_mut().step_by(columns);
            slots.zip(self.head.values(&weights)).for_each(|(slot, folded)| *slot = folded);
        }
        policy
    }

    fn persist(&mut self, archive: &mut Archive) -> Result<(), Error> {
        self.data.persist(archive)?;
        self.adam.persist("network", archive)?;
        archive.tensor("network.target", &mut self.target.parameters.values)?;
        archive.value("batches", &mut self.batches)?;
        archive.value("episodes", &mut self.episodes)?;
        archive.value("choices", &mut self.choices)
    }
}

/// How a network's outputs stand for action values, branch after branch.
pub struct Head {
    /// How many choices each branch has.
    pub branches: Vec<usize>,
    /// Whether the outputs are advantages and then the state's value.
    pub dueling: bool,
}

impl Head {
    /// The width of a row of the network's outputs.
    pub fn outputs(&self) -> usize {
        self.choices() + usize::from(self.dueling)
    }

    /// The action values for each row of `outputs`.
    pub fn values(&self, outputs: &[f32]) -> Vec<f32> {
        if !self.dueling {
            return outputs.to_vec();
        }
        let mut values = Vec::with_capacity(outputs.len());
        for row in outputs.chunks_exact(self.outputs()) {
            for advantages in spans(&self.branches).map(|span| &row[span]) {
                let base =
                    row[row.len() - 1] - advantages.iter().sum::<f32>() / advantages.len() as f32;
                values.extend(advantages.iter().map(|advantage| base + advantage));
            }
        }
        values
    }

    /// `reward + discount * next value`, where the next value is the mean over the branches of
    /// `next_values` at the choice that `chooser` rates highest.
    pub fn targets(&self, batch: &Batch, next_values: &[f32], chooser: &[f32]) -> Vec<f32> {
        let mut targets = batch.rewards.clone();
        for (index, (values, chooser)) in
            self.each_branch(next_values).zip(self.each_branch(chooser)).enumerate()
        {
            let row = index / self.branches.len();
            targets[row] +=
                batch.discounts[row] * values[argmax(chooser)] / self.branches.len() as f32;
        }
        targets
    }

    /// The mean Huber loss of the values of `actions`, and its gradient by the network's outputs.
    pub fn loss(
        &self,
        values: &[f32],
        actions: &[f32],
        targets: &[f32],
        delta: f32,
    ) -> (f32, Vec<f32>) {
        let (width, share) = (self.outputs(), 1.0 / actions.len() as f32);
        let (mut loss, mut gradient) = (0.0, vec![0.0; targets.len() * width]);
        let rows =
            values.chunks_exact(self.choices()).zip(actions.chunks_exact(self.branches.len()));
        for (((values, actions), target), by_outputs) in
            rows.zip(targets).zip(gradient.chunks_exact_mut(width))
        {
            for (span, &action) in spans(&self.branches).zip(actions) {
                let taken = span.start + action as usize;
                let error = values[taken] - target;
                let slope = error.clamp(-delta, delta);
                loss += share * slope * (error - 0.5 * slope);
                by_outputs[taken] += share * slope;
                if self.dueling {
                    by_outputs[width - 1] += share * slope;
                    let spread = share * slope / span.len() as f32;
                    by_outputs[span].iter_mut().for_each(|by_advantage| *by_advantage -= spread);
                }
            }
        }
        (loss, gradient)
    }

    fn choices(&self) -> usize {
        self.branches.iter().sum()
    }

    fn each_branch<'a>(&'a self, values: &'a [f32]) -> impl Iterator<Item = &'a [f32]> {
        values
            .chunks_exact(self.choices())
            .flat_map(|row| spans(&self.branches).map(|span| &row[span]))
    }
}
