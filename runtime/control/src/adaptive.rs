//! A policy that goes on learning on the robot.

use haltere_learn::{DefaultRng, OnlineLearner};
use haltere_runtime::{Image, Outcome, Policy, Range};

use crate::{Actor, Fault, Feedback, Order};

/// An [`Actor`] that corrects a policy's actions, and learns from [`Feedback`].
///
/// A step without feedback neither explores nor learns. Updates run after the actuators have
/// their action.
pub struct Adaptive<'a, 'p, L> {
    /// The flashed policy.
    pub policy: &'a mut Policy<'p>,
    /// Built for that policy, as from `Settings::adapting`. Any other is a fault. In a control loop,
    /// its channels are in the robot's order.
    pub learner: &'a mut L,
    /// For exploration and replay.
    pub rng: &'a mut DefaultRng,
}

impl<L: OnlineLearner> Actor for Adaptive<'_, '_, L> {
    fn image(&self) -> Option<Image<'_>> {
        Some(*Policy::image(self.policy))
    }

    fn act(
        &mut self,
        observation: &[f32],
        feedback: Option<Feedback>,
        action: &mut [f32],
    ) -> Result<Range, Fault> {
        self.act_on_robot(&mut Order::default(), observation, feedback, action)
    }

    fn act_on_robot(
        &mut self,
        order: &mut Order,
        observation: &[f32],
        feedback: Option<Feedback>,
        action: &mut [f32],
    ) -> Result<Range, Fault> {
        let Self { policy, learner, rng } = self;
        if learner.policy() != Some(Policy::image(policy).id()) {
            return Err(Fault::OtherLearner);
        }
        let range = policy.act_on_robot(order, observation, None, action)?;
        let policy = &**policy;
        learner.defer_updates(true);
        // After an error of the learner's, `action` is still the policy's own.
        _ = match feedback.filter(|feedback| learner.reward(feedback.reward).is_ok()) {
            Some(Feedback { outcome: Outcome::Continuing, .. }) => {
                learner.act(observation, policy, action, rng)
            }
            Some(Feedback { outcome, .. }) => learner
                .finish(outcome, observation, policy, action, rng)
                .and_then(|()| learner.exploit(observation, policy, action)),
            None => learner.exploit(observation, policy, action),
        };
        Ok(range)
    }

    fn applied(&mut self, action: &[f32]) {
        self.applied_on_robot(&mut Order::default(), action);
    }

    fn applied_on_robot(&mut self, order: &mut Order, action: &[f32]) {
        self.policy.applied_on_robot(order, action);
        self.learner.set_applied(action);
        self.learner.update_for_step(self.rng);
    }

    fn interrupt(&mut self, fault: Option<Fault>) {
        self.policy.reset();
        interrupt_learner(self.learner, fault);
    }
}

/// Drops the step that `learner` has under way, and counts against its trial a fault that the
/// adaptation may have caused.
pub fn interrupt_learner(learner: &mut impl OnlineLearner, fault: Option<Fault>) {
    // Where the plant has gone may be its doing. A dead sensor is not.
    match fault {
        Some(Fault::ObservationOutOfRange { .. } | Fault::Saturated) => learner.fault(),
        _ => learner.abandon(),
    }
}
