//! Proximal policy optimisation (Schulman et al. 2017), with the clipped objective.

use rand::SeedableRng;
use rand::seq::SliceRandom;
use serde::Deserialize;

use super::on_policy::OnPolicy;
use super::{Learner, Setup};
use crate::nn::{Adam, Archive};
use crate::policy::Policy;
use crate::progress::Progress;
use crate::{Error, Random};

#[derive(Deserialize)]
struct PpoSettings {
    learning_rate: f32,
    batch_size: usize,
    gru_units: usize,
    sequence_steps: usize,
    epochs: usize,
    clip_range: f32,
}

/// Learns from each rollout several times, in shuffled minibatches.
pub struct Ppo {
    settings: PpoSettings,
    data: OnPolicy,
    adam: Adam,
    random: Random,
}

impl Ppo {
    pub(super) fn new(setup: &mut Setup) -> Result<Self, Error> {
        let settings: PpoSettings = setup.settings.part();
        let steps = if settings.gru_units > 0 { settings.sequence_steps } else { 1 };
        let data = OnPolicy::new(setup, settings.batch_size, steps)?;
        let adam = Adam::new(&data.model.parameters, setup.settings.max_gradient_norm);
        Ok(Self { settings, data, adam, random: Random::from_rng(&mut setup.random) })
    }
}

impl Learner for Ppo {
    fn advance(&mut self, progress: &mut Progress) -> Result<(), Error> {
        let PpoSettings { epochs, clip_range, .. } = self.settings;
        let learning_rate = progress.annealed(self.settings.learning_rate);
        let mut order = self.data.collect(progress)?;
        // Sequences are spread evenly, so that no minibatch is a noisy handful.
        let batches = order.len().div_ceil(self.data.batch_size.sequences);
        for _ in 0..epochs {
            order.shuffle(&mut self.random);
            for starts in order.chunks(order.len().div_ceil(batches)) {
                self.data.select(starts);
                let batch = &self.data.batch;
                let objective = |row: usize, log_prob: f32| {
                    clipped_loss(log_prob - batch.log_probs[row], batch.advantages[row], clip_range)
                };
                self.data.model.gradient(batch, objective, progress);
                self.adam.step(learning_rate);
            }
        }
        Ok(())
    }

    fn policy(&self) -> Policy {
        self.data.policy()
    }

    fn persist(&mut self, archive: &mut Archive) -> Result<(), Error> {
        self.data.persist("world", archive)?;
        self.adam.persist("model", archive)?;
        archive.value("random", &mut self.random)
    }
}

/// `-min(ratio * advantage, clip(ratio) * advantage)`, and its derivative by `log_ratio`.
pub fn clipped_loss(log_ratio: f32, advantage: f32, clip_range: f32) -> (f32, f32) {
    let ratio = log_ratio.exp();
    let free = ratio * advantage;
    let clipped = ratio.clamp(1.0 - clip_range, 1.0 + clip_range) * advantage;
    if free <= clipped { (-free, -free) } else { (-clipped, 0.0) }
}
