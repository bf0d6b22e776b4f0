//! The learner behind the trait. Its own methods need no import, and say more.

use haltere_runtime::Outcome;
use rand_core::Rng;

use super::Learner;
use crate::features::Features;
use crate::{Advisor, Error, OnlineLearner, Status};

impl<F: Features> OnlineLearner for Learner<'_, F> {
    #[inline]
    fn policy(&self) -> Option<u32> {
        self.settings.adaptation.map(|adaptation| adaptation.policy)
    }

    #[inline]
    fn observations(&self) -> usize {
        self.settings.observations.into()
    }

    #[inline]
    fn act(
        &mut self,
        observation: &[f32],
        policy: &impl Advisor,
        action: &mut [f32],
        rng: &mut impl Rng,
    ) -> Result<(), Error> {
        Self::act(self, observation, policy, action, rng)
    }

    #[inline]
    fn exploit(
        &mut self,
        observation: &[f32],
        policy: &impl Advisor,
        action: &mut [f32],
    ) -> Result<(), Error> {
        Self::exploit(self, observation, policy, action)
    }

    #[inline]
    fn set_applied(&mut self, applied: &[f32]) {
        Self::set_applied(self, applied)
    }

    #[inline]
    fn reward(&mut self, reward: f32) -> Result<(), Error> {
        Self::reward(self, reward)
    }

    #[inline]
    fn finish(
        &mut self,
        outcome: Outcome,
        observation: &[f32],
        policy: &impl Advisor,
        action: &[f32],
        rng: &mut impl Rng,
    ) -> Result<(), Error> {
        Self::finish(self, outcome, observation, policy, action, rng)
    }

    #[inline]
    fn abandon(&mut self) {
        Self::abandon(self)
    }

    #[inline]
    fn fault(&mut self) {
        Self::fault(self)
    }

    #[inline]
    fn defer_updates(&mut self, deferred: bool) {
        Self::defer_updates(self, deferred)
    }

    #[inline]
    fn update_for_step(&mut self, rng: &mut impl Rng) {
        Self::update_for_step(self, rng)
    }

    #[inline]
    fn status(&self) -> Status {
        Self::status(self)
    }

    #[inline]
    fn saved_len(&self) -> usize {
        Self::saved_len(self)
    }

    #[inline]
    fn read_saved(&self, offset: usize, buffer: &mut [u8]) {
        Self::read_saved(self, offset, buffer)
    }

    #[inline]
    fn restore(&mut self, saved: &[u8]) -> Result<(), Error> {
        Self::restore(self, saved)
    }

    #[inline]
    fn roll_back(&mut self) {
        Self::roll_back(self)
    }
}
