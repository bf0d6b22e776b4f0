//! The stored policy on the robot: acting, adapting to the real plant, and saving what is learned.

use haltere_control::{Actor, Adaptive, Clock, Fault, Feedback, Robot};
use haltere_learn::{Learner, Settings, Status};
use haltere_runtime::{Image, Range};

use crate::agent::Device;
use crate::learning::{self, in_pieces};
use crate::storage::{Erase, StorageError, Store};
use crate::workspace::{Parts, User, Workspace};
use crate::{MappedFlash, Refusal};

/// How far the robot's learning is from being safe in flash.
#[derive(Default)]
pub(crate) struct Saving {
    unsaved_steps: u32,
    /// The bytes written of a save that is under way. Learning waits, so that they all agree.
    written: Option<u32>,
}

impl Workspace<'_> {
    /// Lends `work` the policy and its learner, if both are there.
    fn with_learner<T>(&mut self, work: impl FnOnce(Adaptive) -> T) -> Option<T> {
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
        self.loaded()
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
        let id = self.workspace.loaded().ok_or(Refusal::NoPolicy)?.id();
        let settings = Settings::adapting(&control.robot().interface(), id, adapt.bounds);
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

    /// Saves as much as there is time for, if a save is due: at intervals, and once disarmed.
    pub fn keep_learned(&mut self) {
        let Saving { unsaved_steps, written } = self.workspace.saving;
        let Some(adapt) = self.config.adapt else { return };
        let interval = if self.is_armed() { adapt.save_every_steps.max(1) } else { 1 };
        if written.is_none() && unsaved_steps < interval {
            return;
        }
        let (room, unit) = (self.budget().programmable(), Store::unit::<F>());
        // The header and the commit mark take a unit each.
        let Some(room) = (room / unit).checked_sub(2).filter(|&units| units > 0) else { return };
        let erase = if self.is_armed() { Erase::Nothing } else { Erase::Spare };
        let (flash, store) = (&mut self.flash, &mut self.learned);
        let progress =
            self.workspace.with_learner(|Adaptive { learner, .. }| -> Result<_, StorageError> {
                let len = learner.saved_len() as u32;
                if written.is_none() {
                    store.begin(flash, len, erase)?;
                    learner.abandon();
                }
                let start = written.unwrap_or(0);
                let end = start.saturating_add(room * unit).min(len);
                in_pieces(learner, start as usize..end as usize, |at, piece| {
                    store.write(flash, at, piece)
                })?;
                if end < len { Ok(Some(end)) } else { store.commit(flash).map(|()| None) }
            });
        match progress {
            Some(Err(error)) => self.learning_trouble = Some(error.into()),
            Some(Ok(None)) => self.learning_trouble = None,
            _ => {}
        }
        self.workspace.saving = match progress {
            Some(Ok(written)) => Saving { unsaved_steps: 0, written },
            // With no erased room, it is tried again after the next interval, or once disarmed.
            _ => Saving { unsaved_steps: (erase == Erase::Nothing).into(), written: None },
        };
    }
}
