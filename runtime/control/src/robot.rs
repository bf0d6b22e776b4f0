//! What the loop is connected to: hardware, a clock, and something that picks actions.

use haltere_runtime::{Image, Interface, Outcome, Policy, Range};

use crate::{Fault, Order};

/// Your sensors and actuators. Only [`interface`](Self::interface), [`sense`](Self::sense) and
/// [`actuate`](Self::actuate) must be written. No method may block.
pub trait Robot {
    /// Whether [`control`](Self::control) is written, so that a policy can shadow it.
    const HAS_CONTROLLER: bool = false;

    /// The same, for a robot that knows only once it runs.
    fn has_controller(&self) -> bool {
        Self::HAS_CONTROLLER
    }

    /// Names, ranges, limits and safe values. A policy with other names or another period is refused.
    /// One with these names in another order is given its own.
    fn interface(&self) -> Interface<'static>;

    /// Fills `observation`, and returns the clock's time when the oldest value in it was sampled:
    /// `now_us` for sensors that are read on the spot. `None` means that a sensor has failed.
    fn sense(&mut self, observation: &mut [f32], now_us: u32) -> Option<u32>;

    /// Commands the actuators.
    fn actuate(&mut self, action: &[f32]);

    /// Hears of the policy that is about to drive, to read its [constants](Image::constant_for).
    fn configure(&mut self, _image: &Image) {}

    /// For learning: what the last action earned, now that it has led to `observation`.
    fn feedback(&mut self, _observation: &[f32]) -> Option<Feedback> {
        None
    }

    /// In shadow and manual mode, runs your own controller: drive the actuators, and write what you
    /// commanded to `action`. It is called on every step, even with an observation that the guard
    /// rejects.
    fn control(&mut self, _observation: &[f32], _action: &mut [f32]) {}
}

/// What the last action earned.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Feedback {
    /// Larger is better.
    pub reward: f32,
    /// A task with no episodes is always `Continuing`.
    pub outcome: Outcome,
}

/// Two counters that run freely and wrap.
pub trait Clock {
    /// Microseconds.
    fn now_us(&self) -> u32;

    /// Core cycles, where the chip counts them.
    fn cycles(&self) -> u32 {
        0
    }
}

/// Picks the actions: a [`Policy`], or a learner around one.
pub trait Actor {
    /// The image whose names, limits and period apply.
    fn image(&self) -> Option<Image<'_>>;

    /// Writes the action for an observation that the guard has passed. There is no `feedback`
    /// when the last step must not be learned from.
    fn act(
        &mut self,
        observation: &[f32],
        feedback: Option<Feedback>,
        action: &mut [f32],
    ) -> Result<Range, Fault>;

    /// Hears what was really commanded. The actuators have it already, so slow work belongs here.
    fn applied(&mut self, action: &[f32]);

    /// Forgets recurrent state and any step not yet learned from: after a fault, at the end of an
    /// episode, and on arming.
    fn interrupt(&mut self, fault: Option<Fault>);

    /// [`act`](Self::act), on channels that are in the robot's order and not the image's.
    #[inline(always)]
    fn act_on_robot(
        &mut self,
        order: &mut Order,
        observation: &[f32],
        feedback: Option<Feedback>,
        action: &mut [f32],
    ) -> Result<Range, Fault> {
        order.around(observation, action, |seen, action| self.act(seen, feedback, action))
    }

    /// [`applied`](Self::applied), likewise.
    #[inline(always)]
    fn applied_on_robot(&mut self, order: &mut Order, action: &[f32]) {
        self.applied(order.action(action));
    }
}

impl Actor for Policy<'_> {
    #[inline]
    fn image(&self) -> Option<Image<'_>> {
        Some(*Policy::image(self))
    }

    #[inline]
    fn act(
        &mut self,
        observation: &[f32],
        _: Option<Feedback>,
        action: &mut [f32],
    ) -> Result<Range, Fault> {
        self.step(observation, action).map_err(Fault::Policy)
    }

    #[inline]
    fn applied(&mut self, action: &[f32]) {
        self.set_applied(action);
    }

    fn interrupt(&mut self, _: Option<Fault>) {
        self.reset();
    }
}

/// The robot and clock of firmware that has neither. It has no values, so it costs no code.
pub enum NoRobot {}

impl Robot for NoRobot {
    fn interface(&self) -> Interface<'static> {
        match *self {}
    }

    fn sense(&mut self, _: &mut [f32], _: u32) -> Option<u32> {
        match *self {}
    }

    fn actuate(&mut self, _: &[f32]) {}
}

impl Clock for NoRobot {
    fn now_us(&self) -> u32 {
        match *self {}
    }
}
