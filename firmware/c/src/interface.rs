//! What the firmware provides and takes, from C's form to Rust's.

use core::ffi::{CStr, c_char};
use core::mem::MaybeUninit;

use haltere_runtime::{Channel, Follow, Interface};

use crate::pointer::input;
use crate::status::*;

/// One observation or action. The fields after `high` may be left zero.
#[repr(C)]
pub struct haltere_channel {
    /// It must be the policy's name for it, if the policy states one.
    pub name: *const c_char,
    /// The least valid value, or `-INFINITY`.
    pub low: f32,
    /// The greatest valid value, or `INFINITY`.
    pub high: f32,
    /// Null if there is none.
    pub unit: *const c_char,
    /// Whether it takes whole numbers only.
    pub discrete: bool,
    /// Whether `safe` is stated. If not, the policy must state it.
    pub has_safe: bool,
    /// For an action, the value to command after a fault.
    pub safe: f32,
    /// For an action, the largest change in one second, or 0 for no limit.
    pub max_rate: f32,
    /// For an observation that never stands still, as a gyro's, how many identical readings are a
    /// fault. 0 for one that may, as an encoder's.
    pub frozen_after: u16,
    /// For an action that commands a position, the name of the observation that measures it, or null.
    pub follows: *const c_char,
    /// Whether its safe action is the last good reading of that, with `safe` until there is one.
    pub holds: bool,
    /// Where arming takes it from that reading, before the policy acts.
    pub ramp_to: f32,
    /// How long that takes, or 0 for no ramp.
    pub ramp_us: u32,
    /// If it holds, how long it then takes to go on to `safe`, or 0 to stay.
    pub settle_us: u32,
}

/// The observations that the firmware provides and the actions that it takes, in order.
#[repr(C)]
pub struct haltere_interface {
    /// As many as `observation_count`.
    pub observations: *const haltere_channel,
    /// At least one.
    pub observation_count: usize,
    /// As many as `action_count`.
    pub actions: *const haltere_channel,
    /// At least one.
    pub action_count: usize,
    /// Microseconds between steps, or 0 to take the policy's.
    pub period_us: u32,
}

/// The floats that hold one converted channel, with one to align it. `cbindgen.toml` tells C the same.
const CHANNEL_LEN: usize = if size_of::<usize>() == 8 { 27 } else { 17 };
const _: () = assert!(size_of::<Channel>() + align_of::<Channel>() - 4 <= 4 * CHANNEL_LEN);

pub(crate) unsafe fn text(pointer: *const c_char) -> Result<&'static str> {
    // SAFETY: the header's rules.
    let text = (!pointer.is_null()).then(|| unsafe { CStr::from_ptr(pointer) });
    text.ok_or(HALTERE_NULL_POINTER)?.to_str().or(Err(HALTERE_BAD_ARGUMENT))
}

/// Converts `count` channels into the front of `memory`, which it shortens.
unsafe fn convert(
    channels: *const haltere_channel,
    count: usize,
    memory: &mut &'static mut [f32],
) -> Result<&'static [Channel<'static>]> {
    let room = memory.split_off_mut(..count.saturating_mul(CHANNEL_LEN));
    let room = room.ok_or(HALTERE_BUFFER_TOO_SMALL)?.as_mut_ptr();
    let room = room
        .map_addr(|at| at.next_multiple_of(align_of::<Channel>()))
        .cast::<MaybeUninit<Channel>>();
    // SAFETY: the header's rules; `room` is long and aligned enough, and each slot gets written.
    unsafe {
        for (index, channel) in input(channels, count)?.iter().enumerate() {
            let haltere_channel { follows, holds, ramp_to, ramp_us, settle_us, .. } = *channel;
            let follow = match follows.is_null() {
                true if holds || ramp_us > 0 => return Err(HALTERE_BAD_ARGUMENT),
                true => None,
                false => {
                    Some(Follow { observation: text(follows)?, holds, ramp_to, ramp_us, settle_us })
                }
            };
            room.add(index).write(MaybeUninit::new(Channel {
                name: text(channel.name)?,
                unit: if channel.unit.is_null() { "" } else { text(channel.unit)? },
                low: channel.low,
                high: channel.high,
                discrete: channel.discrete,
                safe: channel.has_safe.then_some(channel.safe),
                max_rate: (channel.max_rate != 0.0).then_some(channel.max_rate),
                frozen_after: channel.frozen_after,
                follow,
            }));
        }
        input(room.cast(), count)
    }
}

impl haltere_interface {
    pub(crate) unsafe fn convert(
        &self,
        memory: &mut &'static mut [f32],
    ) -> Result<Interface<'static>> {
        if self.observation_count == 0 || self.action_count == 0 {
            return Err(HALTERE_WRONG_LENGTH);
        }
        // SAFETY: the header's rules.
        unsafe {
            Ok(Interface {
                observations: convert(self.observations, self.observation_count, memory)?,
                actions: convert(self.actions, self.action_count, memory)?,
                period_us: (self.period_us != 0).then_some(self.period_us),
            })
        }
    }
}
