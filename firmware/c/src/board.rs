//! The firmware's callbacks, as the port, flash, clock and robot that the agent takes.

use core::ffi::c_void;

use embedded_storage::nor_flash::{
    ErrorType, NorFlash, NorFlashErrorKind, ReadNorFlash, check_read,
};
use haltere_agent::{MappedFlash, Port};
use haltere_control::{Clock, Feedback, Robot};
use haltere_runtime::{Image, Interface};

use crate::describe::haltere_image;
use crate::learner::{HALTERE_CONTINUING, convert, haltere_feedback};
use crate::stop::Stop;

/// Flash is written in multiples of this many bytes, at offsets that are multiples of it.
pub const HALTERE_FLASH_UNIT: usize = 32;

/// Your drivers. Each gets `context`, and only `erase` may block. Those from `cycles` on may be null.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct haltere_callbacks {
    /// Anything of yours.
    pub context: *mut c_void,
    /// The next byte of the link, or -1 if none has arrived. Buffer at least one message.
    pub read: Option<unsafe extern "C" fn(context: *mut c_void) -> i32>,
    /// Sends as many of the bytes as it can now, and returns how many.
    pub write:
        Option<unsafe extern "C" fn(context: *mut c_void, bytes: *const u8, count: usize) -> usize>,
    /// Erases whole sectors to 0xFF, from `offset` bytes after `haltere_agent_config.flash`. It is
    /// called only while disarmed. Feed your watchdog in it, and flush any data cache after it.
    pub erase: Option<unsafe extern "C" fn(context: *mut c_void, offset: u32, count: u32) -> bool>,
    /// Programs erased flash, likewise. `bytes` may have any alignment.
    pub program: Option<
        unsafe extern "C" fn(
            context: *mut c_void,
            offset: u32,
            bytes: *const u8,
            count: u32,
        ) -> bool,
    >,
    /// Microseconds, on a counter that runs freely and wraps at 2^32.
    pub now_us: Option<unsafe extern "C" fn(context: *mut c_void) -> u32>,
    /// Fills `observation` in the interface's order, or returns false if a sensor has failed.
    /// `sampled_us` holds the time now: change it if a value is older.
    pub sense: Option<
        unsafe extern "C" fn(
            context: *mut c_void,
            observation: *mut f32,
            sampled_us: *mut u32,
        ) -> bool,
    >,
    /// Commands the actuators, in the interface's order.
    pub actuate: Option<unsafe extern "C" fn(context: *mut c_void, action: *const f32)>,
    /// The core's cycle counter, for `haltere status`.
    pub cycles: Option<unsafe extern "C" fn(context: *mut c_void) -> u32>,
    /// Your own controller, for shadow and manual mode: drive the actuators, and write what you
    /// commanded to `action`. It gets observations that the guard rejects too, and NaN if `sense` failed.
    pub control: Option<
        unsafe extern "C" fn(context: *mut c_void, observation: *const f32, action: *mut f32),
    >,
    /// For learning: writes what the last action earned, or returns false if that is not known.
    pub feedback: Option<
        unsafe extern "C" fn(
            context: *mut c_void,
            observation: *const f32,
            feedback: *mut haltere_feedback,
        ) -> bool,
    >,
    /// Hears of the policy that is about to drive, to read its constants. `image` lasts for the call.
    pub configure: Option<unsafe extern "C" fn(context: *mut c_void, image: *const haltere_image)>,
}

/// Calls one of them, if it is there.
macro_rules! call {
    ($callbacks:expr, $name:ident($($argument:expr),*)) => {
        $callbacks.$name.map(|callback| {
            // SAFETY: the firmware gave it for this, and each buffer is as long as the header says.
            unsafe { callback($callbacks.context, $($argument),*) }
        })
    };
}

impl haltere_callbacks {
    pub(crate) fn is_complete(&self) -> bool {
        let Self { read, write, erase, program, now_us, sense, actuate, .. } = self;
        let link = read.is_some() && write.is_some();
        link && erase.is_some()
            && program.is_some()
            && now_us.is_some()
            && sense.is_some()
            && actuate.is_some()
    }
}

impl Port for haltere_callbacks {
    fn read(&mut self) -> Option<u8> {
        call!(self, read())?.try_into().ok()
    }

    fn write(&mut self, bytes: &[u8]) -> usize {
        call!(self, write(bytes.as_ptr(), bytes.len())).unwrap_or(0).min(bytes.len())
    }
}

impl Clock for haltere_callbacks {
    fn now_us(&self) -> u32 {
        call!(self, now_us()).unwrap_or(0)
    }

    fn cycles(&self) -> u32 {
        call!(self, cycles()).unwrap_or(0)
    }
}

pub struct Hardware {
    pub callbacks: haltere_callbacks,
    pub interface: Interface<'static>,
    pub stop: Stop,
}

impl Robot for Hardware {
    const HAS_CONTROLLER: bool = true;

    fn has_controller(&self) -> bool {
        self.callbacks.control.is_some()
    }

    fn interface(&self) -> Interface<'static> {
        self.interface
    }

    fn sense(&mut self, observation: &mut [f32], mut now_us: u32) -> Option<u32> {
        let (values, time) = (observation.as_mut_ptr(), &raw mut now_us);
        let has_read = call!(self.callbacks, sense(values, time))?;
        if !has_read {
            observation.fill(f32::NAN);
        }
        has_read.then_some(now_us)
    }

    fn actuate(&mut self, action: &[f32]) {
        // An interrupt may have cut the actuators since this step began.
        if !self.stop.is_requested() {
            call!(self.callbacks, actuate(action.as_ptr()));
        }
    }

    fn configure(&mut self, image: &Image) {
        call!(self.callbacks, configure(haltere_image::pointer(image)));
    }

    fn feedback(&mut self, observation: &[f32]) -> Option<Feedback> {
        let mut earned = haltere_feedback { reward: f32::NAN, outcome: HALTERE_CONTINUING };
        let place = &raw mut earned;
        call!(self.callbacks, feedback(observation.as_ptr(), place))?
            .then(|| convert(&earned).ok())?
    }

    fn control(&mut self, observation: &[f32], action: &mut [f32]) {
        if !self.stop.is_requested() {
            call!(self.callbacks, control(observation.as_ptr(), action.as_mut_ptr()));
        }
    }
}

pub struct Flash {
    pub callbacks: haltere_callbacks,
    pub base: *const u8,
    pub len: u32,
}

fn outcome(succeeded: Option<bool>) -> Result<(), NorFlashErrorKind> {
    succeeded.filter(|&it| it).map(drop).ok_or(NorFlashErrorKind::Other)
}

impl ErrorType for Flash {
    type Error = NorFlashErrorKind;
}

impl ReadNorFlash for Flash {
    const READ_SIZE: usize = 1;

    fn read(&mut self, offset: u32, bytes: &mut [u8]) -> Result<(), Self::Error> {
        check_read(self, offset, bytes.len())?;
        let stored = self.view(offset, bytes.len() as u32);
        bytes.iter_mut().zip(stored).for_each(|(to, from)| *to = *from);
        Ok(())
    }

    fn capacity(&self) -> usize {
        self.len as usize
    }
}

/// The agent erases only whole slots, which `haltere_agent_init` has checked to be whole sectors.
impl NorFlash for Flash {
    const WRITE_SIZE: usize = HALTERE_FLASH_UNIT;
    const ERASE_SIZE: usize = HALTERE_FLASH_UNIT;

    fn erase(&mut self, from: u32, to: u32) -> Result<(), Self::Error> {
        outcome(call!(self.callbacks, erase(from, to.saturating_sub(from))))
    }

    fn write(&mut self, offset: u32, bytes: &[u8]) -> Result<(), Self::Error> {
        outcome(call!(self.callbacks, program(offset, bytes.as_ptr(), bytes.len() as u32)))
    }
}

// SAFETY: the firmware's promise, in `haltere_agent_config`.
unsafe impl MappedFlash for Flash {
    fn base(&self) -> *const u8 {
        self.base
    }
}
