//! Arming so that it can be called off, and disarming whatever else is going on.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use haltere_agent::Refusal;
use haltere_agent::protocol::Request;
use haltere_control::Mode;

use crate::device::decode;
use crate::link::{Link, Pace};
use crate::{Device, Error, Wire};

const DISARM: Request = Request::SetMode(Mode::Disarmed);
/// Nothing may come back, and another program may take what does, so it is said again and again.
const URGENT: Pace = Pace::every(Duration::from_millis(20));
/// Whoever waits for an answer must soon learn that the robot may still be armed.
const DISARM_PATIENCE: Duration = Duration::from_secs(2);
/// How soon a cancelled wait ends.
const GLANCE: Duration = Duration::from_millis(100);

/// Disarms whatever is at the other end of `wire`, with no greeting.
///
/// After an error other than [`Error::Refused`], treat the robot as armed.
pub fn disarm(wire: impl Wire) -> Result<(), Error> {
    let pace = Pace { patience: Some(DISARM_PATIENCE), ..URGENT };
    Link::new(wire).call_at(pace, &DISARM).map(drop)
}

impl<W: Wire> Device<W> {
    /// Arms, shadows or disarms.
    pub fn set_mode(&mut self, mode: Mode) -> Result<(), Error> {
        match mode {
            Mode::Disarmed => self.link.call_at(URGENT, &DISARM).map(drop),
            _ => self.arm(mode, &AtomicBool::new(false)),
        }
    }

    /// Enters `mode`, which can take seconds, unless `cancel` is set first or someone disarms.
    ///
    /// [`Error::Cancelled`] means that the device has confirmed that it is disarmed.
    pub fn arm(&mut self, mode: Mode, cancel: &AtomicBool) -> Result<(), Error> {
        let pace = Pace { cancel: Some(cancel), ..Pace::every(GLANCE) };
        let request = match self.link.call_at(pace, &Request::Prepare).and_then(decode) {
            Ok(ticket) => Ok(Request::Arm { mode, ticket }),
            // The first release's firmware does both in one.
            Err(Error::Refused(Refusal::Malformed)) => Ok(Request::SetMode(mode)),
            Err(error) => Err(error),
        };
        let armed = request.and_then(|request| self.link.call_at(pace, &request).map(drop));
        self.heed(cancel).and(armed)
    }

    /// If `cancel` is set, disarms and gives [`Error::Cancelled`].
    pub fn heed(&mut self, cancel: &AtomicBool) -> Result<(), Error> {
        if !cancel.load(Ordering::Relaxed) {
            return Ok(());
        }
        self.set_mode(Mode::Disarmed).and(Err(Error::Cancelled))
    }

    /// Keeps firmware that disarms after `timeout` of silence armed. Returns once the robot has
    /// disarmed, or disarms it with [`Error::Cancelled`] once `cancel` is set.
    pub fn keep_armed(&mut self, timeout: Duration, cancel: &AtomicBool) -> Result<(), Error> {
        let interval = GLANCE.min(timeout / 4);
        let pace = Pace { cancel: Some(cancel), ..Pace::every(interval) };
        loop {
            let status = self.link.call_at(pace, &Request::Status);
            match status.and_then(decode::<haltere_agent::protocol::Status>) {
                Err(Error::Cancelled) => return self.heed(cancel),
                Ok(status) if status.control.is_some_and(|it| it.mode == Mode::Armed) => {}
                ended => return ended.map(drop),
            }
            std::thread::sleep(interval);
        }
    }
}
