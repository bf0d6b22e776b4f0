//! The agent as firmware sees it: set-up, polling and arming.

use haltere_control::{Clock, ControlLoop, Mode, NoRobot, Robot};
use haltere_runtime::Image;

use crate::device::{Arming, Device, identity};
use crate::link::{Link, Traffic};
use crate::storage::{StorageError, Store};
use crate::workspace::Workspace;
use crate::{Config, MappedFlash, Port, Refusal};

/// Answers the link, keeps policies in flash and, given a robot, runs the stored one on it.
///
/// It boots disarmed. While armed, it serves at most one request a period, straight after a step,
/// and only if [`Config::speed`] says that the work fits before the next. Disarming waits for
/// nothing.
pub struct Agent<'m, F, R = NoRobot, C = NoRobot> {
    link: Link<'m>,
    device: Device<'m, F, R, C>,
}

impl<'m, F: MappedFlash> Agent<'m, F> {
    /// An agent with no robot. Reads the slots through, and writes nothing.
    ///
    /// Policies and learners are carved from `memory`. Size `link_buffer` with
    /// [`link_buffer_len`](crate::link_buffer_len).
    pub fn new(
        config: Config,
        flash: F,
        memory: &'m mut [f32],
        link_buffer: &'m mut [u8],
    ) -> Result<Self, Refusal> {
        Self::build(config, flash, memory, link_buffer, None)
    }
}

impl<'m, F: MappedFlash, R: Robot, C: Clock> Agent<'m, F, R, C> {
    /// As [`Agent::new`], with a control loop that is disarmed. It commands the safe action at once:
    /// the firmware's, or else the stored policy's.
    pub fn with_robot(
        config: Config,
        flash: F,
        memory: &'m mut [f32],
        link_buffer: &'m mut [u8],
        mut control: ControlLoop<'m, R, C>,
    ) -> Result<Self, Refusal> {
        control.disarm();
        Self::build(config, flash, memory, link_buffer, Some(control))
    }

    fn build(
        config: Config,
        flash: F,
        memory: &'m mut [f32],
        link_buffer: &'m mut [u8],
        mut control: Option<ControlLoop<'m, R, C>>,
    ) -> Result<Self, Refusal> {
        let Config { policies, learned, .. } = config;
        if policies.start.max(learned.start) < policies.end().min(learned.end()) {
            return Err(StorageError::Layout.into());
        }
        let policies = Store::mount(&flash, policies)?;
        let stored = policies.current(&flash).map(Image::verify);
        if let (Some(Ok(image)), Some(control)) = (&stored, &mut control) {
            control.adopt_safe_action(image);
        }
        let device = Device {
            config,
            stored_period_us: stored.and_then(|image| image.ok()?.period_us()),
            stored: stored.map(|image| image.map(identity)),
            arming: Arming::default(),
            workspace: Workspace::new(memory),
            learned: Store::mount(&flash, learned)?,
            flash,
            policies,
            control,
            learning_trouble: None,
            upload: None,
            greeted: false,
        };
        Ok(Self { link: Link::new(link_buffer).ok_or(Refusal::LinkBufferTooSmall)?, device })
    }

    /// Runs a control step if one is due, then gives the link a turn.
    ///
    /// Returns false if there is nothing to do until a byte arrives or the next step is due.
    pub fn poll(&mut self, port: &mut impl Port) -> bool {
        let device = &mut self.device;
        let stepped = device.run_loop();
        let traffic = self.link.pump(port);
        if let Traffic::Disarm { tag } = traffic {
            self.link.confirm(tag, device.set_mode(Mode::Disarmed));
            return true;
        }
        if device.is_armed() && !stepped {
            return traffic == Traffic::Busy;
        }
        let is_saving = device.save_in_time();
        if !self.link.has_request() {
            return is_saving || traffic == Traffic::Busy;
        }
        let max_payload = self.link.max_payload() as u32;
        if self.link.serve(|request, reply| device.serve(request, reply, max_payload)) {
            device.note_host();
        }
        true
    }

    /// Lets the stored policy drive. First erases spare flash, which can take seconds.
    pub fn arm(&mut self) -> Result<(), Refusal> {
        self.device.set_mode(Mode::Armed)
    }

    /// Runs and records the stored policy while [`Robot::control`] drives.
    pub fn shadow(&mut self) -> Result<(), Refusal> {
        self.device.set_mode(Mode::Shadow)
    }

    /// Stops the policy, and leaves [`Robot::control`] driving.
    pub fn manual(&mut self) -> Result<(), Refusal> {
        self.device.set_mode(Mode::Manual)
    }

    /// Commands the safe action, and goes on stepping while it saves what the robot has learned. A
    /// save that needs an erase is left for [`poll`](Self::poll), once the robot is at rest.
    pub fn disarm(&mut self) {
        // Firmware with no robot has nothing to disarm.
        _ = self.device.set_mode(Mode::Disarmed);
        while self.device.save_in_time() {
            self.device.run_loop();
        }
    }

    /// How the robot's learner is doing, if it is running.
    pub fn adaptation(&mut self) -> Option<haltere_learn::Status> {
        self.device.adaptation()
    }

    /// Stores `image` as `haltere flash` would: for a policy that ships inside the firmware.
    pub fn store(&mut self, image: &[u8]) -> Result<(), Refusal> {
        self.device.store(image)
    }

    /// The id of the stored policy, if there is one that this firmware can read.
    pub fn stored_id(&self) -> Option<u32> {
        Some(self.device.stored?.ok()?.0)
    }

    /// The control loop, for its mode, fault, statistics and slack.
    pub fn control(&self) -> Option<&ControlLoop<'m, R, C>> {
        self.device.control.as_ref()
    }

    /// Your hardware, between steps.
    pub fn robot_mut(&mut self) -> Option<&mut R> {
        self.device.control.as_mut().map(ControlLoop::robot_mut)
    }
}
