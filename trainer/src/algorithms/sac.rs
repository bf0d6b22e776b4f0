//! Soft actor-critic (Haarnoja et al. 2018).

use rand::RngExt;
use rand_distr::StandardNormal;
use serde::Deserialize;

use super::critics::Critics;
use super::off_policy::OffPolicy;
use super::{Learner, Setup};
use crate::Error;
use crate::distributions::Squashed;
use crate::experience::Noise;
use crate::nn::{Adam, Archive, Gradient, Network, Parameters, Pass, Shape, write};
use crate::policy::{ActionSpace, Policy, Squash};
use crate::progress::{Metric, Progress};

#[derive(Deserialize)]
struct SacSettings {
    learning_rate: f32,
    temperature: f32,
    learn_temperature: bool,
    temperature_learning_rate: f32,
    /// For each action.
    target_entropy: f32,
}

/// The actor's outputs are a mean for each action, then a log-deviation for each.
pub struct Sac {
    settings: SacSettings,
    data: OffPolicy,
    noise: Noise,
    critics: Critics,
    actor: Network,
    acting: Pass,
    learning: Pass,
    adam: Adam,
    log_temperature: Parameters,
    temperature_adam: Adam,
    temperature: f32,
}

impl Sac {
    pub(super) fn new(setup: &mut Setup) -> Result<Self, Error> {
        let (common, settings): (_, SacSettings) = (setup.settings, setup.settings.part());
        let actions = ActionSpace::continuous(setup.task, common.algorithm, Squash::Tanh)?;
        let width = actions.width();
        let data = OffPolicy::new(setup, actions, false)?;
        let shape =
            Shape::new(data.envs.input_width(), &common.hidden, 2 * width, common.activation);
        let actor = setup.network(shape, 0.1);
        let log_temperature = Parameters::new(&[settings.temperature.ln()], tch::Device::Cpu);
        Ok(Self {
            noise: Noise::new(common.part(), common.envs * width, &mut setup.random),
            critics: Critics::new(setup, &data),
            acting: actor.pass(common.envs),
            learning: actor.pass(data.settings.batch_size),
            adam: Adam::new(&actor.parameters, common.max_gradient_norm),
            temperature_adam: Adam::new(&log_temperature, 0.0),
            temperature: settings.temperature,
            log_temperature,
            settings,
            data,
            actor,
        })
    }

    fn update(&mut self, progress: &mut Progress) {
        self.data.draw();
        let OffPolicy { batch, random, envs, .. } = &mut self.data;
        let (width, temperature) = (envs.actions().width(), self.temperature);
        let mut noise = random.sample_iter(StandardNormal);

        let next = Samples::new(self.learning.forward(&batch.next_inputs), width, &mut noise);
        let entropy_bonus = |row| -temperature * next.log_prob(row);
        if !self.critics.learn(batch, &next.actions, entropy_bonus, progress) {
            return;
        }

        // The actor minimises `temperature * log_prob - value`.
        let samples = Samples::new(self.learning.forward(&batch.inputs), width, &mut noise);
        let (loss, by_actions) = self.critics.judge(&batch.inputs, &samples.actions);
        self.learning.backward(&samples.gradient(&by_actions, temperature), Gradient::Replace);
        self.adam.step(progress.annealed(self.settings.learning_rate));

        let entropy = samples.entropy();
        progress.record(Metric::ActorLoss, loss - temperature * entropy);
        progress.record(Metric::Entropy, entropy);
        progress.record(Metric::Temperature, temperature);
        if self.settings.learn_temperature {
            let surplus = entropy - self.settings.target_entropy * width as f32;
            progress.record(Metric::TemperatureLoss, temperature.ln() * surplus);
            write(&mut self.log_temperature.gradient, &[surplus]);
            self.temperature_adam.step(self.settings.temperature_learning_rate);
            self.temperature = self.log_temperature.to_vec()[0].exp();
        }
    }
}

impl Learner for Sac {
    fn advance(&mut self, progress: &mut Progress) -> Result<(), Error> {
        let width = self.data.envs.actions().width();
        let choose = |inputs: &[f32], noise: &[f32]| {
            Samples::new(self.acting.forward(inputs), width, noise.iter().copied()).actions
        };
        let updates = self.data.explore(&mut self.noise, choose, progress)?;
        (0..updates).for_each(|_| self.update(progress));
        Ok(())
    }

    fn policy(&self) -> Policy {
        self.data.envs.policy(&self.actor)
    }

    fn persist(&mut self, archive: &mut Archive) -> Result<(), Error> {
        self.data.persist(archive)?;
        self.critics.persist(archive)?;
        self.adam.persist("actor", archive)?;
        self.temperature_adam.persist("log_temperature", archive)?;
        archive.value("temperature", &mut self.temperature)?;
        archive.value("noise", &mut self.noise)
    }
}

/// An action for each row of the actor's outputs.
pub struct Samples {
    /// `[rows, width]`, from -1 to 1.
    pub actions: Vec<f32>,
    parts: Vec<Squashed>,
    width: usize,
}

impl Samples {
    /// The actions that standard normal `noise` stands for.
    pub fn new(outputs: &[f32], width: usize, noise: impl Iterator<Item = f32>) -> Self {
        let pairs = outputs.chunks_exact(2 * width).flat_map(|row| row.iter().zip(&row[width..]));
        let parts: Vec<_> = pairs
            .zip(noise)
            .map(|((&mean, &log_std), noise)| Squashed::new(mean, log_std, noise))
            .collect();
        Self { actions: parts.iter().map(|part| part.action).collect(), parts, width }
    }

    /// The log-density of one row's action.
    pub fn log_prob(&self, row: usize) -> f32 {
        self.parts[row * self.width..][..self.width].iter().map(|part| part.log_prob).sum()
    }

    /// The gradient by the outputs of `temperature * mean log_prob`, plus that of a loss whose
    /// gradient by the actions is given.
    pub fn gradient(&self, by_actions: &[f32], temperature: f32) -> Vec<f32> {
        let mut gradient = vec![0.0; 2 * self.parts.len()];
        for (index, (part, &by_action)) in self.parts.iter().zip(by_actions).enumerate() {
            let mean = index + index / self.width * self.width;
            (gradient[mean], gradient[mean + self.width]) =
                part.gradient(by_action, temperature / self.rows());
        }
        gradient
    }

    fn entropy(&self) -> f32 {
        -self.parts.iter().map(|part| part.log_prob).sum::<f32>() / self.rows()
    }

    fn rows(&self) -> f32 {
        (self.parts.len() / self.width) as f32
    }
}
