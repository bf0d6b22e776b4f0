//! The agent's state, which each of its jobs acts on.

use haltere_control::{Clock, ControlLoop, Robot};
use haltere_runtime::{Image, LoadError};

use crate::config::Budget;
use crate::protocol::Purpose;
use crate::storage::Store;
use crate::workspace::Workspace;
use crate::{Config, MappedFlash, Refusal};

/// All that a request can act on.
pub(crate) struct Device<'m, F, R, C> {
    pub config: Config,
    /// Its image may lie in `flash`, so it is unloaded before anything it could lie in is erased.
    pub workspace: Workspace<'m>,
    pub flash: F,
    pub policies: Store,
    pub learned: Store,
    /// The id and length of the current policy.
    pub stored: Option<Result<(u32, u32), LoadError>>,
    pub stored_period_us: Option<u32>,
    pub control: Option<ControlLoop<'m, R, C>>,
    pub arming: Arming,
    /// Why the robot's learner last failed to start, resume or save.
    pub learning_trouble: Option<Refusal>,
    pub upload: Option<Upload>,
    pub greeted: bool,
}

/// Times are the control loop's.
#[derive(Default)]
pub(crate) struct Arming {
    /// Counts requests to disarm, so that one can overtake an arming that is under way.
    pub ticket: u32,
    /// The id of the policy that the robot was armed with, before any update.
    pub policy: Option<u32>,
    /// When something last drove the robot, until it has had time to come to rest.
    pub moving_us: Option<u32>,
    pub heard_us: u32,
    pub fed_us: u32,
}

/// Where an image is arriving.
#[derive(Clone, Copy)]
pub(crate) enum Upload {
    Flash(Purpose),
    Ram { len: u32, written: u32 },
}

impl Upload {
    pub fn is_stored(self) -> bool {
        matches!(self, Self::Flash(Purpose::Store | Purpose::StoreWhileArmed))
    }
}

pub(crate) fn identity(image: Image) -> (u32, u32) {
    (image.id(), image.bytes().len() as u32)
}

impl<F: MappedFlash, R: Robot, C: Clock> Device<'_, F, R, C> {
    pub fn budget(&self) -> Budget {
        match self.control.as_ref().filter(|_| self.is_armed()) {
            Some(control) => Budget::Between(self.config.speed, control.slack_us()),
            None => Budget::Unlimited,
        }
    }

    /// Loads and self-tests the stored policy. Only while disarmed.
    pub fn load_stored(&mut self) -> Result<(), Refusal> {
        self.upload = self.upload.filter(|upload| upload.is_stored());
        let image = Image::verify(self.policies.current(&self.flash).ok_or(Refusal::NoPolicy)?)?;
        // SAFETY: the current version is never erased, and whatever replaces it is loaded at once.
        unsafe { self.workspace.adopt(image, self.config.weights_in_ram) }?;
        self.workspace.self_test(false)
    }
}
