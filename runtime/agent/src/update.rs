//! Receiving an image: write, verify, self-test, and only then commit.

use haltere_control::{ArmError, Clock, Guard, Mode, Robot};
use haltere_runtime::{Features, Image, Interface};

use crate::device::{Device, Upload, identity};
use crate::protocol::Purpose;
use crate::storage::{Erase, StorageError, Store};
use crate::workspace::User;
use crate::{MappedFlash, Refusal};

/// When the host allows the stored policy to be replaced.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Leave {
    UnlessDriving,
    Always,
}

/// Which image is to become the stored policy.
#[derive(Clone, Copy, PartialEq)]
enum Successor {
    Upload,
    Previous,
}

const OUT_OF_ORDER: Refusal = Refusal::Storage(StorageError::OutOfOrder);

impl<F: MappedFlash, R: Robot, C: Clock> Device<'_, F, R, C> {
    pub fn begin(&mut self, purpose: Purpose, len: u32) -> Result<(), Refusal> {
        self.upload = None;
        let erase = match purpose {
            Purpose::Try => self.require_disarmed().map(|()| Erase::Unused)?,
            Purpose::Store if self.mode() == Mode::Armed => return Err(Refusal::Armed),
            _ if self.is_armed() => Erase::Nothing,
            _ => Erase::Spare,
        };
        if purpose == Purpose::Try {
            // A trial takes the memory that the robot has learned in.
            self.save_now();
        }
        if !self.budget().covers(len, Store::unit::<F>()) {
            return Err(Refusal::NoTime);
        }
        if purpose == Purpose::Try || self.workspace.user == User::Host {
            self.workspace.unload();
        }
        // A trial spares the flash if it leaves half of the memory for scratch and a learner.
        let memory = self.workspace.bytes();
        if purpose == Purpose::Try && len <= memory / 2 {
            self.upload = Some(Upload::Ram { len, written: 0 });
        } else if purpose == Purpose::Try && !self.config.updates {
            return Err(Refusal::TooLittleMemory { needed: len, available: memory / 2 });
        } else {
            self.policies.begin(&mut self.flash, len, erase)?;
            self.upload = Some(Upload::Flash(purpose));
        }
        Ok(())
    }

    /// Takes as many of `bytes` as there is time for, and returns how many.
    pub fn write(&mut self, offset: u32, bytes: &[u8]) -> Result<u32, Refusal> {
        match self.upload.ok_or(OUT_OF_ORDER)? {
            Upload::Ram { len, written } => {
                let inbox = self.workspace.inbox().get_mut(offset as usize..len as usize);
                let place = inbox.and_then(|free| free.get_mut(..bytes.len()));
                place.filter(|_| offset == written).ok_or(OUT_OF_ORDER)?.copy_from_slice(bytes);
                self.upload = Some(Upload::Ram { len, written: written + bytes.len() as u32 });
                Ok(bytes.len() as u32)
            }
            Upload::Flash(_) => {
                let unit = Store::unit::<F>();
                let affordable = self.budget().programmable() / unit * unit;
                let piece = bytes.get(..affordable as usize).unwrap_or(bytes);
                self.policies.write(&mut self.flash, offset, piece)?;
                Ok(piece.len() as u32)
            }
        }
    }

    pub fn finish(&mut self) -> Result<(), Refusal> {
        match self.upload.take().ok_or(OUT_OF_ORDER)? {
            Upload::Flash(Purpose::Store) => {
                return self.replace_stored(Successor::Upload, Leave::UnlessDriving);
            }
            Upload::Flash(Purpose::StoreWhileArmed) => {
                return self.replace_stored(Successor::Upload, Leave::Always);
            }
            Upload::Flash(Purpose::Try) => {
                let image = Image::verify(self.policies.draft(&self.flash).ok_or(OUT_OF_ORDER)?)?;
                // SAFETY: `begin` and arming, which alone erase, first unload a policy of the host's.
                unsafe { self.workspace.adopt(image, false) }?;
            }
            Upload::Ram { len, written } if len == written => {
                self.workspace.adopt_inbox(len as usize)?;
            }
            Upload::Ram { .. } => return Err(OUT_OF_ORDER),
        }
        self.workspace.self_test(true)
    }

    pub fn store(&mut self, image: &[u8]) -> Result<(), Refusal> {
        self.require_disarmed()?;
        self.begin(Purpose::Store, image.len() as u32)?;
        self.write(0, image)?;
        self.finish()
    }

    pub fn roll_back(&mut self, leave: Leave) -> Result<(), Refusal> {
        self.upload = None;
        self.replace_stored(Successor::Previous, leave)
    }

    /// Checks the successor in full, then writes the one mark that makes it current, and runs it.
    fn replace_stored(&mut self, successor: Successor, leave: Leave) -> Result<(), Refusal> {
        match self.mode() {
            Mode::Armed if leave == Leave::UnlessDriving => return Err(Refusal::Armed),
            // The successor's self-test takes the memory that the robot has learned in.
            Mode::Disarmed => self.save_now(),
            _ => {}
        }
        let bytes = match successor {
            Successor::Upload => self.policies.draft(&self.flash).ok_or(OUT_OF_ORDER)?,
            Successor::Previous => {
                self.policies.previous(&self.flash).ok_or(StorageError::NoEarlierVersion)?
            }
        };
        // Each further pass over the bytes costs less than the check does.
        let passes = 1 + u32::from(self.config.weights_in_ram);
        let earlier = match successor {
            Successor::Upload => 0,
            Successor::Previous => self.policies.roll_back_len(&self.flash),
        };
        // Clearing a learner's memory and restoring it take under a quarter as long a byte.
        let learner = self.workspace.learning.memory_len() as u32;
        let work = (bytes.len() as u32).saturating_mul(passes).saturating_add(learner);
        let work = work.saturating_add(earlier).saturating_add(self.binding_work());
        if !self.budget().covers(work, Store::unit::<F>()) {
            return Err(Refusal::NoTime);
        }
        // SAFETY: the mark written below lies outside these bytes, and nothing here erases. After
        // it they are the current version, which is never erased while it is loaded.
        let bytes = unsafe { core::slice::from_raw_parts(bytes.as_ptr(), bytes.len()) };
        let image = Image::verify(bytes)?;
        self.check_successor(image)?;
        match successor {
            Successor::Upload => self.policies.commit(&mut self.flash)?,
            Successor::Previous => self.policies.roll_back(&mut self.flash)?,
        }
        (self.stored, self.stored_period_us) = (Some(Ok(identity(image))), image.period_us());
        if let Some(control) = &mut self.control {
            control.adopt_safe_action(&image);
        }
        let armed = self.is_armed();
        if armed && self.workspace.loaded().map(identity) == Some(identity(image)) {
            // It is the policy that is running, so what was learned since the last save still holds.
            // SAFETY: as above.
            unsafe { self.workspace.run_in_place(image) };
            return Ok(());
        }
        // SAFETY: as above.
        unsafe { self.workspace.adopt(image, self.config.weights_in_ram) }?;
        if let Some(control) = self.control.as_mut().filter(|_| armed) {
            self.workspace.user = User::Robot;
            control.hand_over(&self.workspace)?;
            // If the learner no longer fits, the policy runs alone, and the status says why.
            if let Err(refusal) = self.start_adapting() {
                self.learning_trouble = Some(refusal);
            }
        }
        Ok(())
    }

    /// What finding every name in another place would cost, as so many bytes of checking.
    fn binding_work(&self) -> u32 {
        let Some(control) = &self.control else { return 0 };
        let Interface { observations, actions, .. } = control.robot().interface();
        let channels = (observations.len() + actions.len()) as u32;
        channels.saturating_mul(channels).saturating_mul(2)
    }

    fn check_successor(&mut self, image: Image) -> Result<(), Refusal> {
        let interface = self.control.as_ref().map(|control| control.robot().interface());
        match interface {
            Some(interface) if self.is_armed() => {
                // A convolution's time is not bounded by the size of its weights.
                if image.needs().contains(Features::TENSOR) {
                    return Err(Refusal::NoTime);
                }
                Guard::check(&interface, Some(&image))?;
                // Counts cannot show another order of the motors.
                let is_known = image.names_stated() || self.arming.policy == Some(image.id());
                if self.mode() == Mode::Armed && !is_known {
                    return Err(Refusal::Unnamed);
                }
            }
            _ => {
                interface
                    .map(|it| image.check_binds(&it))
                    .transpose()
                    .map_err(ArmError::Mismatch)?;
                self.workspace.unload();
            }
        }
        self.workspace.self_test_beside(image)
    }
}
