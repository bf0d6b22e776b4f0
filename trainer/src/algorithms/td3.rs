//! TD3 (Fujimoto et al. 2018), and DDPG (Lillicrap et al. 2016), which is TD3 with one critic and
//! no noise on the target action.

use rand::RngExt;
use rand_distr::StandardNormal;
use serde::Deserialize;

use super::critics::Critics;
use super::off_policy::OffPolicy;
use super::{Learner, Setup};
use crate::Error;
use crate::experience::Noise;
use crate::nn::{Adam, Archive, Gradient, Network, Pass, Shape};
use crate::policy::{ActionSpace, Policy, Squash};
use crate::progress::{Metric, Progress};

/// Noise is measured on actions from -1 to 1.
#[derive(Deserialize)]
struct Td3Settings {
    learning_rate: f32,
    noise_std: f32,
    target_noise: f32,
    target_noise_clip: f32,
    saturation_penalty: f32,
}

/// A deterministic actor, whose action is the `tanh` of its output.
pub struct Td3 {
    settings: Td3Settings,
    data: OffPolicy,
    noise: Noise,
    critics: Critics,
    actor: Network,
    target_actor: Network,
    acting: Pass,
    learning: Pass,
    target_pass: Pass,
    adam: Adam,
}

impl Td3 {
    pub(super) fn new(setup: &mut Setup) -> Result<Self, Error> {
        let common = setup.settings;
        let actions = ActionSpace::continuous(setup.task, common.algorithm, Squash::Tanh)?;
        let width = actions.width();
        let data = OffPolicy::new(setup, actions, false)?;
        let shape = Shape::new(data.envs.input_width(), &common.hidden, width, common.activation);
        let actor = setup.network(shape, 0.1);
        let target_actor = actor.duplicate();
        Ok(Self {
            settings: common.part(),
            noise: Noise::new(common.part(), common.envs * width, &mut setup.random),
            critics: Critics::new(setup, &data),
            acting: actor.pass(common.envs),
            learning: actor.pass(data.settings.batch_size),
            target_pass: target_actor.pass(data.settings.batch_size),
            adam: Adam::new(&actor.parameters, common.max_gradient_norm),
            data,
            actor,
            target_actor,
        })
    }

    fn update(&mut self, progress: &mut Progress) {
        self.data.draw();
        let OffPolicy { batch, random, .. } = &mut self.data;
        let Td3Settings { target_noise, target_noise_clip: clip, .. } = self.settings;

        let smoothing = random
            .sample_iter(StandardNormal)
            .map(|noise: f32| (target_noise * noise).clamp(-clip, clip));
        let next_actions = noisy_actions(self.target_pass.forward(&batch.next_inputs), smoothing);
        if self.critics.learn(batch, &next_actions, |_| 0.0, progress) {
            let outputs = self.learning.forward(&batch.inputs);
            let actions: Vec<f32> = outputs.iter().map(|output| output.tanh()).collect();
            let (loss, mut gradient) = self.critics.judge(&batch.inputs, &actions);
            through_tanh(&mut gradient, outputs, &actions, self.settings.saturation_penalty);
            self.learning.backward(&gradient, Gradient::Replace);
            self.adam.step(progress.annealed(self.settings.learning_rate));
            progress.record(Metric::ActorLoss, loss);
        }
        self.critics.track(&mut self.target_actor, &self.actor);
    }
}

impl Learner for Td3 {
    fn advance(&mut self, progress: &mut Progress) -> Result<(), Error> {
        let choose = |inputs: &[f32], noise: &[f32]| {
            let noise = noise.iter().map(|noise| self.settings.noise_std * noise);
            noisy_actions(self.acting.forward(inputs), noise)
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
        archive.tensor("actor.target", &mut self.target_actor.parameters.values)?;
        archive.value("noise", &mut self.noise)
    }
}

/// The actor's actions plus `noise`, clipped to the bounds.
pub fn noisy_actions(outputs: &[f32], noise: impl Iterator<Item = f32>) -> Vec<f32> {
    outputs
        .iter()
        .zip(noise)
        .map(|(output, noise)| (output.tanh() + noise).clamp(-1.0, 1.0))
        .collect()
}

/// Turns a gradient by `actions` into one by the `outputs` that they are the `tanh` of, and adds
/// that of `penalty * mean(output²)`. Without it, an actor that saturates early can never return.
pub fn through_tanh(gradient: &mut [f32], outputs: &[f32], actions: &[f32], penalty: f32) {
    let pull = 2.0 * penalty / outputs.len() as f32;
    for ((gradient, output), action) in gradient.iter_mut().zip(outputs).zip(actions) {
        *gradient = *gradient * (1.0 - action * action) + pull * output;
    }
}
