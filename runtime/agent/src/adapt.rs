//! The stored policy on the robot: acting, and adapting to the real plant.

use haltere_control::{Actor, Adaptive, Clock, Fault, Feedback, Robot};
use haltere_learn::{Learner, Settings, Status};
use haltere_runtime::{Image, Range};

use crate::device::Device;
use crate::storage::StorageError;
use crate::workspace::{Parts, User, Workspace};
use crate::{MappedFlash, Refusal, learning};

impl Workspace<'_> {
    /// Lends `work` the policy and its learner, if both are there.
    pub fn with_learner<T>(&mut self, work: impl FnOnce(Adaptive<Learner>) -> T) -> Option<T> {
        let Parts { policy, rest, learning, .. } = self.parts();
        let policy = &mut policy?;
        let lend = |learner: &mut Learner, rng: &mut _, _: &mut _| {
            Ok(work(Adaptive { policy, learner, rng }))
        };
        learning.with::<T, learning::Refusal>(rest, lend).ok()
    }

    fn is_saving(&self) -> bool {
        self.saving.written.is_some()
    }
}

impl Actor for Workspace<'_> {
    fn image(&self) -> Option<Image<'_>> {
        // Nothing is taken from a policy that the host is trying, not even its safe action.
        self.loaded().filter(|_| self.user == User::Robot)
    }

    fn act(
        &mut self,
        observation: &[f32],
        feedback: Option<Feedback>,
        action: &mut [f32],
    ) -> Result<Range, Fault> {
        let feedback = feedback.filter(|_| !self.is_saving());
        let Some(result) = self.with_learner(|mut it| it.act(observation, feedback, action)) else {
            return self.parts().policy.ok_or(Fault::NoPolicy)?.act(observation, None, action);
        };
        let unsaved = &mut self.saving.unsaved_steps;
        *unsaved = unsaved.saturating_add(feedback.is_some().into());
        result
    }

    fn applied(&mut self, action: &[f32]) {
        if (self.is_saving() || self.with_learner(|mut it| it.applied(action)).is_none())
            && let Some(mut policy) = self.parts().policy
        {
            policy.set_applied(action);
        }
    }

    fn interrupt(&mut self, fault: Option<Fault>) {
        if (self.is_saving() || self.with_learner(|mut it| it.interrupt(fault)).is_none())
            && let Some(mut policy) = self.parts().policy
        {
            policy.reset();
        }
    }
}

impl<F: MappedFlash, R: Robot, C: Clock> Device<'_, F, R, C> {
    /// Starts the robot's learner, if the firmware allows one, from what was saved for this policy.
    pub fn start_adapting(&mut self) -> Result<(), Refusal> {
        let (Some(adapt), Some(control)) = (self.config.adapt, &self.control) else {
            return Ok(());
        };
        // In the policy's order, as a host that simulates its plant has it too.
        let image = self.workspace.loaded().ok_or(Refusal::NoPolicy)?;
        let settings = Settings::adapting_bound(&control.robot().interface(), &image, adapt.bounds);
        let settings = settings.map_err(learning::Refusal::Learner)?;
        let Parts { rest, learning, .. } = self.workspace.parts();
        learning.start(&settings, adapt.seed, rest)?;
        let saved = self.learned.current(&self.flash).filter(|saved| !saved.is_empty());
        let available = self.learned.capacity::<F>();
        let started = self.workspace.with_learner(|Adaptive { learner, .. }| {
            (learner.saved_len() as u32, saved.and_then(|saved| learner.restore(saved).err()))
        });
        let (needed, refused) = started.ok_or(learning::Refusal::NotStarted)?;
        // What was learned beside another policy is refused, and this one starts afresh.
        self.learning_trouble = refused.map(|error| learning::Refusal::Learner(error).into());
        if needed > available {
            return Err(StorageError::TooLarge { needed, available }.into());
        }
        Ok(())
    }

    /// The robot's learner, if it is running.
    pub fn adaptation(&mut self) -> Option<Status> {
        let on_robot = self.workspace.user == User::Robot;
        on_robot.then(|| self.workspace.with_learner(|it| it.learner.status()))?
    }
}
