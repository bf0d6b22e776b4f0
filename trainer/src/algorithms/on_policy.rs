//! What PPO, A2C and A3C share: gathering a rollout and estimating its advantages.

use haltere_runtime::Outcome;
use serde::Deserialize;

use super::Setup;
use super::actor_critic::{ActorCritic, BatchSize, Minibatch};
use crate::Error;
use crate::experience::{Noise, Normaliser, Rollout, VecEnv};
use crate::nn::{Archive, Memory, Pass};
use crate::policy::{ActionSpace, Policy};
use crate::progress::Progress;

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
    pub envs: VecEnv,
    pub model: ActorCritic,
    /// What [`Self::select`] last gave.
    pub batch: Minibatch,
    /// The most that it may be asked for.
    pub batch_size: BatchSize,
    rollout: Rollout,
    acting: Pass,
    memory: Memory,
    noise: Noise,
    /// Each environment's discounted sum of past rewards, and the spread of those sums.
    returns: (Vec<f32>, Normaliser),
}

impl OnPolicy {
    /// Makes the environments, and a model that learns from about `rows` rows at once, or from a
    /// whole rollout if that is smaller. They come in sequences of `steps`.
    pub fn new(setup: &mut Setup, rows: usize, steps: usize) -> Result<Self, Error> {
        let Setup { task, settings: common, device, random } = setup;
        let (settings, count): (RolloutSettings, _) = (common.part(), common.envs);
        let actions = ActionSpace::either(task, common.algorithm)?;
        let envs = VecEnv::new(task, common, count, actions, random)?;
        let steps = steps.min(settings.rollout_steps);
        let sequences = (rows / steps).clamp(1, count * settings.rollout_steps.div_ceil(steps));
        let batch_size = BatchSize { sequences, steps };
        let model = ActorCritic::new(
            common,
            envs.input_width(),
            envs.actions(),
            batch_size,
            *device,
            random,
        );
        Ok(Self {
            acting: model.actor.pass(count),
            memory: Memory::new(model.gru.as_ref(), count),
            noise: Noise::new(common.part(), count * envs.actions().width(), random),
            returns: (vec![0.0; count], Normaliser::new(1)),
            batch: Minibatch::default(),
            rollout: Rollout::default(),
            batch_size,
            settings,
            envs,
            model,
        })
    }

    /// Gathers a rollout, cut short if the step budget ends. Returns the rows at which its
    /// sequences start.
    pub fn collect(&mut self, progress: &mut Progress) -> Result<Vec<usize>, Error> {
        let Self { settings, envs, model, rollout, noise, memory, .. } = self;
        let (count, width) = (envs.len(), envs.actions().width());
        let steps = (progress.remaining() / count as u64).min(settings.rollout_steps as u64);
        let (mut actions, mut truncated) = (vec![0.0; count * width], Vec::new());
        model.refresh();
        rollout.clear();
        for _ in 0..steps {
            rollout.memories.extend_from_slice(&memory.states);
            let inputs = memory.join(envs.inputs());
            rollout.inputs.extend_from_slice(inputs);
            let outputs = self.acting.forward(inputs).chunks_exact(model.actor.shape.outputs());
            let rows = outputs.zip(noise.values().chunks_exact(width));
            for ((outputs, noise), action) in rows.zip(actions.chunks_exact_mut(width)) {
                model.distribution.sample(outputs, noise, action);
                rollout.log_probs.push(model.distribution.likelihood(outputs, action).log_prob);
            }
            rollout.actions.extend_from_slice(&actions);
            memory.advance();

            envs.step(&actions, progress)?;
            noise.advance(envs.outcomes());
            rollout.outcomes.extend_from_slice(envs.outcomes());
            rollout.rewards.extend(envs.transitions(&actions).map(|step| step.reward));
            if envs.outcomes().iter().any(|&outcome| outcome != Outcome::Continuing) {
                end_episodes(envs, memory, &mut truncated);
            }
        }

        // The critic sees the whole rollout in large batches, which is cheaper than step by step.
        rollout.inputs.extend_from_slice(memory.join(envs.inputs()));
        rollout.inputs.extend(truncated);
        model.values(&rollout.inputs, &mut rollout.values);
        rollout.truncated_values.extend(rollout.values.drain(rollout.rewards.len() + count..));
        if settings.normalise_rewards {
            self.scale_rewards();
        }
        self.rollout.estimate_advantages(self.settings.gamma, self.settings.lambda);

        // A last sequence that would be short overlaps the one before it instead.
        let (steps, length) = (steps as usize, self.sequence_steps());
        let firsts = (0..steps).step_by(length).map(|first| first.min(steps - length));
        Ok(firsts.flat_map(|first| first * count..(first + 1) * count).collect())
    }

    /// Fills [`Self::batch`] with some of the rollout's sequences.
    pub fn select(&mut self, starts: &[usize]) {
        let (rollout, count, steps) = (&self.rollout, self.envs.len(), self.sequence_steps());
        let (features, joined) = (self.envs.input_width(), self.model.actor.shape.inputs());
        let (width, units) = (self.envs.actions().width(), joined - features);
        let Minibatch { inputs, actions, log_probs, advantages, returns, memories, restarts } =
            &mut self.batch;
        [&mut *inputs, actions, log_probs, advantages, returns, memories]
            .into_iter()
            .for_each(Vec::clear);
        restarts.clear();
        memories
            .extend(starts.iter().flat_map(|start| &rollout.memories[start * units..][..units]));
        for (step, start) in
            (0..steps).flat_map(|step| starts.iter().map(move |start| (step, start)))
        {
            let row = start + step * count;
            restarts.push(step > 0 && rollout.outcomes[row - count] != Outcome::Continuing);
            inputs.extend_from_slice(&rollout.inputs[row * joined..][..features]);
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
        let mut policy = self.envs.policy(&self.model.actor);
        policy.parameters.extend(self.model.gru.iter().flat_map(|gru| gru.parameters.to_vec()));
        policy
    }

    /// Saves or restores all but the model's parameters, which belong to an optimiser.
    pub fn persist(&mut self, name: &str, archive: &mut Archive) -> Result<(), Error> {
        self.envs.persist(name, archive)?;
        archive.value(&format!("{name}.noise"), &mut self.noise)?;
        if self.model.gru.is_some() {
            archive.value(&format!("{name}.memory"), &mut self.memory.states)?;
        }
        archive.value(&format!("{name}.returns"), &mut self.returns)
    }

    /// The run's last rollout can be shorter than a sequence.
    fn sequence_steps(&self) -> usize {
        self.batch_size.steps.min(self.rollout.rewards.len() / self.envs.len())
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

/// Appends the last input of each episode that was cut short, and forgets all that have ended.
fn end_episodes(envs: &VecEnv, memory: &mut Memory, truncated: &mut Vec<f32>) {
    let mut reached = envs.reached().to_vec();
    envs.normalise(&mut reached);
    let inputs = memory.join(&reached);
    let rows = inputs.chunks_exact(inputs.len() / envs.len()).zip(envs.outcomes());
    truncated.extend(rows.filter(|(_, end)| **end == Outcome::Truncated).flat_map(|(row, _)| row));
    let ended = envs.outcomes().iter().map(|&outcome| outcome != Outcome::Continuing);
    memory.forget(&ended.collect::<Vec<_>>());
}
