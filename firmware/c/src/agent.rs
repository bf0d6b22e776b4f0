//! The agent: the link, policies in flash, and the control loop, over the firmware's callbacks.

use core::ffi::c_char;
use core::sync::atomic::{AtomicPtr, Ordering};

use ::haltere_agent::{Adapt, Agent, Config, Pulse, Slots, Speed, link_buffer_len};
use haltere_control::{ControlLoop, Mode, memory_len};

use crate::board::{Flash, Hardware, haltere_callbacks};
use crate::guard::haltere_statistics;
use crate::interface::{haltere_interface, text};
use crate::pointer::{Handle, give, input, one, output};
use crate::status::*;
use crate::stop::Stop;

/// Nobody drives, and the safe action holds.
pub const HALTERE_MODE_DISARMED: u32 = 0;
/// The policy drives.
pub const HALTERE_MODE_ARMED: u32 = 1;
/// Your own `control` drives, and the policy runs and is recorded.
pub const HALTERE_MODE_SHADOW: u32 = 2;
/// Your own `control` drives alone.
pub const HALTERE_MODE_MANUAL: u32 = 3;

const DEFAULT_MESSAGE_BYTES: usize = 512;
const DEFAULT_RECORDED_STEPS: usize = 32;

/// Answers the link, keeps policies in flash, and runs the stored one. It starts disarmed.
#[repr(C)]
pub struct haltere_agent {
    opaque: [u64; 512],
    stop: u32,
}

type Running = Agent<'static, Flash, Hardware, haltere_callbacks>;

impl Handle for haltere_agent {
    type Value = (Running, haltere_callbacks);
    const ROOM: usize = core::mem::offset_of!(Self, stop);
}

/// Your board, and what it permits. The fields after `policy_slot_bytes` may be left zero.
#[repr(C)]
pub struct haltere_agent_config {
    /// Shown by `haltere status`. At most 64 bytes.
    pub name: *const c_char,
    /// What the robot provides and takes.
    pub interface: *const haltere_interface,
    /// Where the agent's flash can be read, at the start of a sector: two slots for policies, and
    /// then two for learned state. Only `erase` and `program` may change it.
    pub flash: *const u8,
    /// The size of a sector there, or of the largest if they differ.
    pub sector_bytes: u32,
    /// The size of each slot for policies, in whole sectors.
    pub policy_slot_bytes: u32,
    /// The same for learned state, which learning needs.
    pub learned_slot_bytes: u32,
    /// Whether `haltere arm` may arm. `haltere disarm` always works.
    pub remote_arming: bool,
    /// Whether to refuse to store, roll back or read out policies over the link.
    pub no_updates: bool,
    /// Whether to run the policy from a copy in RAM, where it fits.
    pub weights_in_ram: bool,
    /// How long the host may be silent before an armed robot disarms, or 0 for ever.
    pub host_timeout_us: u32,
    /// The most nanoseconds to program a byte. With 0, flash is never written while armed.
    pub program_ns_per_byte: u32,
    /// The nanoseconds to check a byte of an image, which is needed with that: 32 cycles on an M4F.
    pub check_ns_per_byte: u32,
    /// To learn on the robot: for each action, the most that learning may move it. Null for no learning.
    pub learning_bounds: *const f32,
    /// Steps of learning between saves while armed, or 0 to save only when it stops.
    pub save_every_steps: u32,
    /// For exploration.
    pub seed: u32,
    /// The steps that `haltere log` can show, or 0 for 32.
    pub recorded_steps: u32,
    /// The longest message of the link, from 256, or 0 for 512. It takes three times that in memory.
    pub message_bytes: u32,
    /// Called while all is well, and no longer once an armed loop stops stepping. There is one for
    /// all agents.
    pub feed_watchdog: Option<unsafe extern "C" fn()>,
}

/// What an agent is doing.
#[repr(C)]
pub struct haltere_agent_state {
    /// One of `HALTERE_MODE_`.
    pub mode: u32,
    /// What stopped the policy since it was last armed, or `HALTERE_OK`.
    pub fault: haltere_status,
    /// Whether a policy is stored.
    pub has_policy: bool,
    /// Its checksum.
    pub policy_id: u32,
    /// Its loop's counts.
    pub statistics: haltere_statistics,
}

static WATCHDOG: AtomicPtr<()> = AtomicPtr::new(core::ptr::null_mut());

fn tell_watchdog(pulse: Pulse) {
    // SAFETY: it holds what `feed_watchdog` did, for which null is `None`.
    let feed: Option<unsafe extern "C" fn()> =
        unsafe { core::mem::transmute(WATCHDOG.load(Ordering::Relaxed)) };
    if let (Some(feed), Pulse::Alive) = (feed, pulse) {
        // SAFETY: the firmware gave it for this.
        unsafe { feed() };
    }
}

impl haltere_agent_config {
    unsafe fn convert(&self, actions: usize) -> Result<Config> {
        let policies = Slots { start: 0, slot_len: self.policy_slot_bytes };
        let is_whole = |bytes: u32| bytes.checked_rem(self.sector_bytes) == Some(0);
        if policies.slot_len == 0
            || !is_whole(policies.slot_len)
            || !is_whole(self.learned_slot_bytes)
        {
            return Err(HALTERE_BAD_SLOTS);
        }
        let Self { program_ns_per_byte, check_ns_per_byte, .. } = *self;
        // SAFETY: the header's rules.
        let (name, bounds) = unsafe {
            let bounds =
                (!self.learning_bounds.is_null()).then(|| input(self.learning_bounds, actions));
            (text(self.name)?, bounds.transpose()?)
        };
        if bounds.is_some() && self.learned_slot_bytes == 0 {
            return Err(HALTERE_BAD_SLOTS);
        }
        let is_bound = |bound: &f32| *bound >= 0.0;
        if !bounds.unwrap_or_default().iter().all(is_bound)
            || name.len() > 64
            || (program_ns_per_byte == 0) != (check_ns_per_byte == 0)
        {
            return Err(HALTERE_BAD_ARGUMENT);
        }
        let mut config = Config::new(name, policies);
        config.learned = Slots { start: policies.end(), slot_len: self.learned_slot_bytes };
        (config.updates, config.remote_arming) = (!self.no_updates, self.remote_arming);
        config.weights_in_ram = self.weights_in_ram;
        config.host_timeout_us = Some(self.host_timeout_us).filter(|&us| us > 0);
        config.speed =
            (program_ns_per_byte > 0).then_some(Speed { program_ns_per_byte, check_ns_per_byte });
        let save_every_steps =
            if self.save_every_steps == 0 { u32::MAX } else { self.save_every_steps };
        config.adapt =
            bounds.map(|bounds| Adapt { bounds, save_every_steps, seed: self.seed.into() });
        if let Some(feed) = self.feed_watchdog {
            WATCHDOG.store(feed as *mut (), Ordering::Relaxed);
            config.watchdog = Some(tell_watchdog);
        }
        Ok(config)
    }
}

unsafe fn stop(agent: *mut haltere_agent) -> Result<Stop> {
    // SAFETY: the caller's promise.
    unsafe { Stop::of(agent, haltere_agent::ROOM) }
}

/// Does `work`, and heeds a request to disarm that came before it or during it. `work` hears whether
/// one came before.
unsafe fn with<T>(
    agent: *mut haltere_agent,
    work: impl FnOnce(&mut Running, &mut haltere_callbacks, bool) -> Result<T>,
) -> Result<T> {
    // SAFETY: the header's rules.
    let ((running, port), stop) = unsafe { (haltere_agent::value(agent)?, stop(agent)?) };
    let was_stopped = heed(running, stop);
    let result = work(running, port, was_stopped);
    heed(running, stop);
    result
}

#[inline(never)]
fn heed(agent: &mut Running, stop: Stop) -> bool {
    let mut was_requested = false;
    while stop.take() {
        agent.disarm();
        was_requested = true;
    }
    was_requested
}

/// Reads the slots, and commands the safe action: the interface's, or else the stored policy's.
///
/// `memory` holds the link's buffer, the loop's record, and then the policy's scratch and the learner.
/// `haltere status` shows what is left for those two.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn haltere_agent_init(
    agent: *mut haltere_agent,
    config: *const haltere_agent_config,
    callbacks: *const haltere_callbacks,
    memory: *mut f32,
    memory_floats: usize,
) -> haltere_status {
    // SAFETY: the header's rules. Any floats are valid bytes, and these are used as nothing else.
    status(|| unsafe {
        haltere_agent::slot(agent)?.set(|| {
            let (given, callbacks, stop) = (one(config)?, *one(callbacks)?, stop(agent)?);
            let mut memory = output(memory, memory_floats)?;
            let interface = one(given.interface)?.convert(&mut memory)?;
            let config = given.convert(interface.actions.len())?;
            callbacks.is_complete().then_some(()).ok_or(HALTERE_NULL_POINTER)?;
            input(given.flash.cast::<u32>(), config.learned.end() as usize / 4)?;

            // These limits keep the sums below from overflowing.
            let or = |count: u32, default| {
                if count == 0 { default } else { count.min(1 << 16) as usize }
            };
            let link_len = link_buffer_len(or(given.message_bytes, DEFAULT_MESSAGE_BYTES));
            let loop_len = memory_len(&interface, or(given.recorded_steps, DEFAULT_RECORDED_STEPS));
            let link =
                memory.split_off_mut(..link_len.div_ceil(4)).ok_or(HALTERE_BUFFER_TOO_SMALL)?;
            let link = output(link.as_mut_ptr().cast(), link_len)?;
            let rows = memory.split_off_mut(..loop_len).ok_or(HALTERE_BUFFER_TOO_SMALL)?;

            stop.take();
            let control =
                ControlLoop::new(Hardware { callbacks, interface, stop }, callbacks, rows)
                    .map_err(of_arming)?;
            let flash = Flash { callbacks, base: given.flash, len: config.learned.end() };
            Ok((
                Agent::with_robot(config, flash, memory, link, control).map_err(of_refusal)?,
                callbacks,
            ))
        })
    })
}

/// Runs a control step if one is due, then gives the link a turn. Call it in a loop.
///
/// `idle_us` may be null. It gets the time that you may sleep for, unless a byte arrives first.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn haltere_agent_poll(
    agent: *mut haltere_agent,
    idle_us: *mut u32,
) -> haltere_status {
    // SAFETY: the header's rules.
    status(|| unsafe {
        _ = give(idle_us, 0);
        with(agent, |agent, port, _| {
            if !agent.poll(port) {
                _ = give(idle_us, agent.control().map_or(0, ControlLoop::slack_us));
            }
            Ok(())
        })
    })
}

/// Enters one of `HALTERE_MODE_`. Leaving `HALTERE_MODE_DISARMED` first erases spare flash, which can
/// take seconds. Arming clears a fault, so do it on the edge of a switch, not on its level. A request to
/// disarm that no poll has served yet wins, once, and gives `HALTERE_DISARMED`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn haltere_agent_set_mode(
    agent: *mut haltere_agent,
    mode: u32,
) -> haltere_status {
    let enter = |agent: &mut Running, _: &mut _, was_stopped: bool| {
        match mode {
            HALTERE_MODE_DISARMED => {
                agent.disarm();
                Ok(())
            }
            _ if was_stopped => return Err(HALTERE_DISARMED),
            HALTERE_MODE_ARMED => agent.arm(),
            HALTERE_MODE_SHADOW => agent.shadow(),
            HALTERE_MODE_MANUAL => agent.manual(),
            _ => return Err(HALTERE_BAD_ARGUMENT),
        }
        .map_err(of_refusal)
    };
    // SAFETY: the header's rules.
    status(|| unsafe { with(agent, enter) })
}

/// Disarms from an interrupt or another thread. No call of `actuate` or `control` then begins until the one with
/// the safe action, in the poll under way or else the next.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn haltere_agent_request_disarm(agent: *mut haltere_agent) -> haltere_status {
    // SAFETY: the header's rules.
    status(|| unsafe { stop(agent) }.map(Stop::request))
}

/// Stores an image as `haltere flash` would, for a policy that ships inside the firmware. It
/// replaces what was flashed, so call it only if `has_policy` is false.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn haltere_agent_store(
    agent: *mut haltere_agent,
    image: *const u8,
    image_bytes: usize,
) -> haltere_status {
    // SAFETY: the header's rules.
    status(|| unsafe {
        with(agent, |agent, _, _| agent.store(input(image, image_bytes)?).map_err(of_refusal))
    })
}

/// Reads what it is doing.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn haltere_agent_read_state(
    agent: *mut haltere_agent,
    state: *mut haltere_agent_state,
) -> haltere_status {
    let read = |agent: &mut Running, _: &mut _, _| {
        let control = agent.control().ok_or(HALTERE_NOT_INITIALISED)?;
        Ok(haltere_agent_state {
            mode: match control.mode() {
                Mode::Disarmed => HALTERE_MODE_DISARMED,
                Mode::Armed => HALTERE_MODE_ARMED,
                Mode::Shadow => HALTERE_MODE_SHADOW,
                Mode::Manual => HALTERE_MODE_MANUAL,
            },
            fault: control.fault().map_or(HALTERE_OK, |fault| match fault {
                haltere_control::Fault::SensorFailed => HALTERE_SENSOR_FAILED,
                other => of_fault(other),
            }),
            has_policy: agent.stored_id().is_some(),
            policy_id: agent.stored_id().unwrap_or(0),
            statistics: control.statistics().into(),
        })
    };
    // SAFETY: the header's rules.
    status(|| unsafe { give(state, with(agent, read)?) })
}
