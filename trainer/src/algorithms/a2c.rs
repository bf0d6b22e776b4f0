//! Advantage actor-critic (Mnih et al. 2016), with all environments in step.
//!
//! `rollout_steps` is the n of its n-step returns, and one gives the one-step method.

use super::on_policy::OnPolicy;
use super::{Learner, Setup};
use crate::Error;
use crate::nn::{Adam, Archive};
use crate::policy::Policy;
use crate::progress::Progress;

/// Takes one gradient step for each rollout.
pub struct A2c {
    learning_rate: f32,
    data: OnPolicy,
    adam: Adam,
}

impl A2c {
    pub(super) fn new(setup: &mut Setup) -> Result<Self, Error> {
        let data = OnPolicy::new(setup, usize::MAX, 1)?;
        let adam = Adam::new(&data.model.parameters, setup.settings.max_gradient_norm);
        Ok(Self { learning_rate: setup.settings.learning_rate, data, adam })
    }
}

impl Learner for A2c {
    fn advance(&mut self, progress: &mut Progress) -> Result<(), Error> {
        let learning_rate = progress.annealed(self.learning_rate);
        policy_gradient(&mut self.data, progress)?;
        self.adam.step(learning_rate);
        Ok(())
    }

    fn policy(&self) -> Policy {
        self.data.policy()
    }

    fn persist(&mut self, archive: &mut Archive) -> Result<(), Error> {
        self.data.persist("world", archive)?;
        self.adam.persist("model", archive)
    }
}

/// Gathers a rollout, and leaves the gradient of `-advantage * log_prob` in the model.
pub(super) fn policy_gradient(data: &mut OnPolicy, progress: &mut Progress) -> Result<(), Error> {
    let starts = data.collect(progress)?;
    data.select(&starts);
    let advantages = &data.batch.advantages;
    let objective = |row: usize, log_prob: f32| (-advantages[row] * log_prob, -advantages[row]);
    data.model.gradient(&data.batch, objective, progress);
    Ok(())
}
