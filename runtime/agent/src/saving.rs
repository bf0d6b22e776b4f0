//! Saving what the robot has learned, without stalling its loop.

use haltere_control::{Adaptive, Clock, Robot};

use crate::MappedFlash;
use crate::config::Budget;
use crate::device::Device;
use crate::learning::in_pieces;
use crate::storage::{Erase, StorageError, Store};
use crate::workspace::Saving;

impl<F: MappedFlash, R: Robot, C: Clock> Device<'_, F, R, C> {
    /// Writes as much of a save as fits before the next step, if one is due: at intervals, and once
    /// disarmed. Says whether there is more to write at once.
    pub fn save_in_time(&mut self) -> bool {
        let (saving, unit) = (self.workspace.saving, Store::unit::<F>());
        let (Some(adapt), Some(control)) = (self.config.adapt, &self.control) else { return false };
        let room = Budget::Between(self.config.speed, control.slack_us()).programmable();
        // The header and the commit mark take a unit each.
        let units = (room / unit).saturating_sub(2);
        if self.is_armed() {
            let is_due = saving.unsaved_steps >= adapt.save_every_steps.max(1);
            if (is_due || saving.written.is_some()) && units > 0 {
                self.save(units * unit, Erase::Nothing);
            }
            return false;
        }
        // An erase stalls the loop for seconds, which must wait while the robot may be falling.
        let is_at_rest = self.arming.moving_us.is_none();
        if saving.is_pending() && (is_at_rest || !saving.needs_erase) {
            self.save(units.max(1) * unit, if is_at_rest { Erase::Spare } else { Erase::Nothing });
        }
        self.workspace.saving.written.is_some()
    }

    /// Saves whatever is unsaved, however long that takes. Only while disarmed.
    pub fn save_now(&mut self) {
        if self.workspace.saving.is_pending() {
            self.save(u32::MAX, Erase::Spare);
        }
    }

    fn save(&mut self, most_bytes: u32, erase: Erase) {
        let (is_armed, written) = (self.is_armed(), self.workspace.saving.written);
        let (flash, store) = (&mut self.flash, &mut self.learned);
        let progress =
            self.workspace.with_learner(|Adaptive { learner, .. }| -> Result<_, StorageError> {
                let len = learner.saved_len() as u32;
                if written.is_none() {
                    // The last erased room is kept for the save that follows a stop.
                    if is_armed && !store.can_spare::<F>(len) {
                        return Err(StorageError::NoErasedRoom);
                    }
                    store.begin(flash, len, erase)?;
                    learner.abandon();
                }
                let start = written.unwrap_or(0);
                let end = start.saturating_add(most_bytes).min(len);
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
            Some(Ok(written)) => Saving { written, ..Saving::default() },
            // It is tried again after the next interval, once disarmed, and once at rest.
            Some(Err(_)) if erase == Erase::Nothing => {
                Saving { unsaved_steps: 1, written: None, needs_erase: !is_armed }
            }
            _ => Saving::default(),
        };
    }
}
