//! Arming and disarming, and what watches over an armed robot: the host's silence and the watchdog.

use haltere_control::{Clock, Fault, Mode, Robot};

use crate::device::Device;
use crate::storage::Erase;
use crate::workspace::User;
use crate::{MappedFlash, Pulse, Refusal};

/// With a period longer than this, a clock that moves on feeds the watchdog between steps.
const LONGEST_FAST_US: u32 = 100_000;

impl<F: MappedFlash, R: Robot, C: Clock> Device<'_, F, R, C> {
    pub fn mode(&self) -> Mode {
        self.control.as_ref().map_or(Mode::Disarmed, |control| control.mode())
    }

    /// Shadow and manual mode count: something is being controlled, so the loop must not stall.
    pub fn is_armed(&self) -> bool {
        self.mode() != Mode::Disarmed
    }

    pub fn require_disarmed(&self) -> Result<(), Refusal> {
        if self.is_armed() { Err(Refusal::Armed) } else { Ok(()) }
    }

    fn now_us(&self) -> u32 {
        self.control.as_ref().map_or(0, |control| control.now_us())
    }

    pub fn set_mode(&mut self, mode: Mode) -> Result<(), Refusal> {
        if mode == Mode::Disarmed {
            self.arming.ticket = self.arming.ticket.wrapping_add(1);
            self.pulse(Pulse::Alive);
        } else {
            self.prepare_to_arm()?;
        }
        let control = self.control.as_mut().ok_or(Refusal::NoRobot)?;
        match mode {
            Mode::Disarmed => control.disarm(),
            Mode::Manual => control.manual()?,
            Mode::Armed => control.arm(&mut self.workspace)?,
            Mode::Shadow => control.shadow(&mut self.workspace)?,
        }
        if mode != Mode::Disarmed {
            self.arming.moving_us = Some(control.now_us());
            self.arming.policy = self.workspace.loaded().map(|image| image.id());
            self.note_host();
        }
        Ok(())
    }

    /// Loads the stored policy, and erases the flash that updates and saves will need while armed.
    pub fn prepare_to_arm(&mut self) -> Result<(), Refusal> {
        if self.control.is_none() {
            return Err(Refusal::NoRobot);
        }
        if self.is_armed() {
            return Ok(());
        }
        if self.workspace.user != User::Robot {
            self.load_stored()?;
            self.start_adapting()?;
            self.workspace.user = User::Robot;
        }
        self.policies.prepare(&mut self.flash, Erase::Unused)?;
        if self.config.adapt.is_some() {
            self.save_now();
            self.learned.prepare(&mut self.flash, Erase::Spare)?;
        }
        Ok(())
    }

    /// Notes that the host has just spoken.
    pub fn note_host(&mut self) {
        self.arming.heard_us = self.now_us();
    }

    /// Runs a control step if one is due, and says whether it did.
    pub fn run_loop(&mut self) -> bool {
        let (mode, now_us) = (self.mode(), self.now_us());
        let Self { config, arming, workspace, control, .. } = self;
        let since = |then_us: u32| now_us.wrapping_sub(then_us);
        let stepped = control.as_mut().is_some_and(|control| {
            let is_silent =
                config.host_timeout_us.is_some_and(|most| since(arming.heard_us) > most);
            if mode == Mode::Armed && is_silent {
                control.fail(workspace, Fault::HostSilent);
            }
            control.poll(workspace)
        });
        arming.moving_us = match mode {
            Mode::Disarmed => arming.moving_us.filter(|&then| since(then) < config.settle_us),
            _ => Some(now_us),
        };
        if stepped || mode == Mode::Disarmed || since(arming.fed_us) >= LONGEST_FAST_US {
            arming.fed_us = now_us;
            self.pulse(Pulse::Alive);
        } else {
            self.pulse(Pulse::Withheld);
        }
        stepped
    }

    pub fn pulse(&self, pulse: Pulse) {
        self.config.watchdog.inspect(|tell| tell(pulse));
    }
}
