//! What the algorithms with a replay buffer share: stepping, storing, and when to learn.

use rand::SeedableRng;
use serde::Deserialize;

use super::Setup;
use crate::distributions::uniform_from_normal;
use crate::experience::{Batch, Noise, Replay, VecEnv};
use crate::nn::Archive;
use crate::policy::ActionSpace;
use crate::progress::Progress;
use crate::{Error, Random};

/// When and from what an off-policy algorithm learns.
#[derive(Clone, Copy, Debug, Deserialize)]
#[allow(missing_docs)]
pub struct ReplaySettings {
    pub buffer_size: usize,
    pub batch_size: usize,
    pub n_step: usize,
    pub warmup: u64,
    pub update_period: u64,
    pub updates: u64,
}

/// Environments that feed a replay buffer.
#[allow(missing_docs)]
pub struct OffPolicy {
    pub settings: ReplaySettings,
    pub envs: VecEnv,
    pub random: Random,
    /// What [`Self::draw`] last gave, normalised by the latest statistics.
    pub batch: Batch,
    replay: Replay,
    online: bool,
}

impl OffPolicy {
    /// With `online`, each transition is used once, as soon as it is complete, and then dropped.
    pub fn new(setup: &mut Setup, actions: ActionSpace, online: bool) -> Result<Self, Error> {
        let mut settings: ReplaySettings = setup.settings.part();
        let envs = VecEnv::new(
            setup.task,
            setup.settings,
            setup.settings.envs,
            actions,
            &mut setup.random,
        )?;
        if online {
            settings.warmup = 0;
            settings.batch_size = envs.len();
            settings.buffer_size = envs.len() * (settings.n_step + 1);
        }
        let replay = Replay::new(
            envs.input_width(),
            envs.actions().width(),
            settings.buffer_size,
            setup.settings.gamma,
            settings.n_step,
        );
        let random = Random::from_rng(&mut setup.random);
        Ok(Self { settings, envs, random, batch: Batch::default(), replay, online })
    }

    /// Whether actions should still be random.
    pub fn warming_up(&self, progress: &Progress) -> bool {
        progress.steps < self.settings.warmup
    }

    /// Steps every environment, stores what happened, and returns how many updates are due.
    pub fn step(&mut self, actions: &[f32], progress: &mut Progress) -> Result<u64, Error> {
        let before = progress.steps;
        self.envs.step(actions, progress)?;
        for (environment, transition) in self.envs.transitions(actions).enumerate() {
            self.replay.push(environment, transition);
        }
        let ReplaySettings { update_period, updates, batch_size, .. } = self.settings;
        Ok(if self.online {
            (self.replay.untaken() / batch_size) as u64
        } else if self.warming_up(progress) || self.replay.is_empty() {
            0
        } else {
            (progress.steps / update_period - before / update_period) * updates
        })
    }

    /// [`Self::step`] for continuous actions, which `choose` makes from the inputs and the noise.
    /// In the warm-up they are uniform over the bounds instead, and as smooth in time as the noise.
    pub fn explore(
        &mut self,
        noise: &mut Noise,
        choose: impl FnOnce(&[f32], &[f32]) -> Vec<f32>,
        progress: &mut Progress,
    ) -> Result<u64, Error> {
        let actions = if self.warming_up(progress) {
            noise.values().iter().map(|&noise| 2.0 * uniform_from_normal(noise) - 1.0).collect()
        } else {
            choose(self.envs.inputs(), noise.values())
        };
        let updates = self.step(&actions, progress)?;
        noise.advance(self.envs.outcomes());
        Ok(updates)
    }

    /// Fills [`Self::batch`].
    pub fn draw(&mut self) {
        if self.online {
            self.replay.take(self.settings.batch_size, &mut self.batch);
        } else {
            self.replay.sample(self.settings.batch_size, &mut self.random, &mut self.batch);
        }
        self.envs.normalise(&mut self.batch.inputs);
        self.envs.normalise(&mut self.batch.next_inputs);
    }

    /// Saves or restores the environments and the buffer.
    pub fn persist(&mut self, archive: &mut Archive) -> Result<(), Error> {
        self.envs.persist("world", archive)?;
        archive.value("replay", &mut self.replay)?;
        archive.value("random", &mut self.random)
    }
}
