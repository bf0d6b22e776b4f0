//! What PPO, A2C and A3C share: gathering a rollout and estimating its advantages.

use haltere_runtime::Outcome;
use serde::Deserialize;

use super::Setup;
use super::actor_critic::{ActorCritic, Minibatch};
use crate::Error;
use crate::experience::{Noise, Normaliser, Rollout, World};
use crate::nn::Pass;
use crate::policy::{ActionSpace, Policy};
use crate::run::{Archive, Progress};

/// How a rollout is gathered and judged.
#[derive(Clone, Copy, Debug, Deserialize)]
#[allow(missing_docs)]
pub struct RolloutSettings {
    pub rollout_steps: usize,
    pub gamma: f32,
    pub lambda: f32,
    pub normalise_advantages: bool,
    pub normalise_rewards: bool,
}

/// Environments, and the model that acts in them.
#[allow(missing_docs)]
pub struct OnPolicy {
    pub settings: RolloutSettings,
    pub world: World,
    pub model: ActorCritic,
    /// What [`Self::select`] last gave.
    pub batch: Minibatch,
    rollout: Rollout,
    acting: Pass,
    noise: Noise,
    /// Each environment's discounted sum of past rewards, and the spread of those sums.
    returns: (Vec<f32>, Normaliser),
}

impl OnPolicy {
    /// Makes `envs` environments, and a model that learns from `batch_size` rows at once, or from
    /// a whole rollout if that is smaller.
    pub fn new(setup: &mut Setup, envs: usize, batch_size: usize) -> Result<Self, Error> {
        let Setup { task, settings: common, device, random } = setup;
        let settings: RolloutSettings = common.part();
        let actions = ActionSpace::either(task, common.algorithm)?;
        let world = World::new(task, common, envs, actions, random)?;
        let rows = batch_size.min(envs * settings.rollout_steps);
        let model =
            ActorCritic::new(common, world.input_width(), world.actions(), rows, *device, random);
        Ok(Self {
            acting: model.actor.pass(envs),
            noise: Noise::new(common.part(), envs * world.actions().width(), random),
            returns: (vec![0.0; envs], Normaliser::new(1)),
            batch: Minibatch::default(),
            rollout: Rollout::default(),
            settings,
            world,
            model,
        })
    }

    /// Gathers a rollout, cut short if the step budget ends. Returns how many rows it has.
    pub fn collect(&mut self, progress: &mut Progress) -> Result<usize, Error> {
        let Self { settings, world, model, rollout, noise, .. } = self;
        let (envs, width) = (world.len(), world.actions().width());
        let steps = (progress.remaining() / envs as u64).min(settings.rollout_steps as u64);
        let (mut actions, mut truncated) = (vec![0.0; envs * width], Vec::new());
        model.refresh();
        rollout.clear();
        for _ in 0..steps {
            let outputs =
                self.acting.forward(world.inputs()).chunks_exact(model.actor.shape.outputs());
            let rows = outputs.zip(noise.values().chunks_exact(width));
            for ((outputs, noise), action) in rows.zip(actions.chunks_exact_mut(width)) {
                model.distribution.sample(outputs, noise, action);
                rollout.log_probs.push(model.distribution.likelihood(outputs, action).log_prob);
            }
            rollout.inputs.extend_from_slice(world.inputs());
            rollout.actions.extend_from_slice(&actions);

            world.step(&actions, progress)?;
            noise.advance(world.outcomes());
            rollout.outcomes.extend_from_slice(world.outcomes());
            for step in world.transitions(&actions) {
                rollout.rewards.push(step.reward);
                if step.outcome == Outcome::Truncated {
                    let start = truncated.len();
                    truncated.extend_from_slice(step.reached);
                    world.normalise(&mut truncated[start..]);
                }
            }
        }

        // The critic sees the whole rollout in large batches, which is cheaper than step by step.
        rollout.inputs.extend_from_slice(world.inputs());
        rollout.inputs.extend(truncated);
        model.values(&rollout.inputs, &mut rollout.values);
        rollout.truncated_values.extend(rollout.values.drain(rollout.rewards.len() + envs..));
        if settings.normalise_rewards {
            self.scale_rewards();
        }
        self.rollout.estimate_advantages(self.settings.gamma, self.settings.lambda);
        Ok(self.rollout.rewards.len())
    }

    /// Fills [`Self::batch`] with some of the rollout's rows.
    pub fn select(&mut self, rows: impl IntoIterator<Item = usize>) {
        let (rollout, inputs_width, width) =
            (&self.rollout, self.world.input_width(), self.world.actions().width());
        let Minibatch { inputs, actions, log_probs, advantages, returns } = &mut self.batch;
        [&mut *inputs, actions, log_probs, advantages, returns].into_iter().for_each(Vec::clear);
        for row in rows {
            inputs.extend_from_slice(&rollout.inputs[row * inputs_width..][..inputs_width]);
            actions.extend_from_slice(&rollout.actions[row * width..][..width]);
            log_probs.push(rollout.log_probs[row]);
            advantages.push(rollout.advantages[row]);
            returns.push(rollout.advantages[row] + rollout.values[row]);
        }
        if self.settings.normalise_advantages && advantages.len() > 1 {
            let count = advantages.len() as f32;
            let mean = advantages.iter().sum::<f32>() / count;
            let variance =
                advantages.iter().map(|value| (value - mean).powi(2)).sum::<f32>() / (count - 1.0);
            let scale = 1.0 / (variance.sqrt() + 1e-8);
            advantages.iter_mut().for_each(|value| *value = (*value - mean) * scale);
        }
    }

    /// The actor's most likely action.
    pub fn policy(&self) -> Policy {
        self.world.policy(&self.model.actor)
    }

    /// Saves or restores all but the model's parameters, which belong to an optimiser.
    pub fn persist(&mut self, name: &str, archive: &mut Archive) -> Result<(), Error> {
        self.world.persist(name, archive)?;
        archive.value(&format!("{name}.noise"), &mut self.noise)?;
        archive.value(&format!("{name}.returns"), &mut self.returns)
    }

    /// Divides the rewards by the deviation of discounted returns, so that values stay near one.
    fn scale_rewards(&mut self) {
        let (sums, spread) = &mut self.returns;
        let Rollout { rewards, outcomes, .. } = &mut self.rollout;
        let mut seen = Vec::with_capacity(rewards.len());
        for ((reward, &outcome), env) in rewards.iter().zip(&*outcomes).zip((0..sums.len()).cycle())
        {
            let sum = self.settings.gamma * sums[env] + reward;
            seen.push(sum);
            sums[env] = if outcome == Outcome::Continuing { sum } else { 0.0 };
        }
        spread.observe(&seen);
        for reward in rewards {
            *reward = (*reward * spread.scale()[0]).clamp(-Normaliser::CLIP, Normaliser::CLIP);
        }
    }
}
