//! The guarded control loop, turned inside out: C passes the readings in and takes the action away.

use haltere_control::{Actor, Clock, ControlLoop, Feedback, Mode, Robot, memory_len};
use haltere_runtime::{Channel, Interface};

use crate::interface::haltere_interface;
use crate::pointer::{Handle, give, input, one, output};
use crate::policy::haltere_policy;
use crate::status::*;
use crate::stop::Stop;

/// The loop's floats for each observation and each action, which `HALTERE_GUARD_FLOATS` counts on.
const FLOATS_EACH: [usize; 2] = [11, 19];

const _: () = {
    let (one, period_us) = (&[Channel::unbounded("")], None);
    let observation = memory_len(&Interface { observations: one, actions: &[], period_us }, 1);
    let action = memory_len(&Interface { observations: &[], actions: one, period_us }, 1);
    assert!(FLOATS_EACH[0] == observation && FLOATS_EACH[1] == action);
};

/// Checks observations, limits actions, and latches faults. It starts disarmed.
#[repr(C)]
pub struct haltere_guard {
    opaque: [usize; 80],
    stop: u32,
}

unsafe fn stop(guard: *mut haltere_guard) -> Result<Stop> {
    // SAFETY: the caller's promise.
    unsafe { Stop::of(guard, haltere_guard::ROOM) }
}

pub(crate) type Loop = ControlLoop<'static, Caller, Told>;

impl Handle for haltere_guard {
    type Value = Loop;
    const ROOM: usize = core::mem::offset_of!(Self, stop);
}

/// What the sensors read for one step.
#[repr(C)]
pub struct haltere_reading {
    /// In the interface's order.
    pub observation: *const f32,
    /// Its length.
    pub observations: usize,
    /// When its oldest value was sampled, on a microsecond clock that may wrap.
    pub sampled_us: u32,
    /// The time now, on that clock.
    pub now_us: u32,
}

/// Counts since the guard was initialised.
#[repr(C)]
pub struct haltere_statistics {
    /// Steps that ran the policy.
    pub steps: u32,
    /// Periods that passed with no step.
    pub missed_deadlines: u32,
    /// Faults of every kind.
    pub faults: u32,
    /// Steps on which a quantised policy met values beyond its calibration.
    pub saturated_steps: u32,
    /// The furthest that the time between two steps was from the period.
    pub worst_jitter_us: u32,
}

impl From<haltere_control::Statistics> for haltere_statistics {
    fn from(counts: haltere_control::Statistics) -> Self {
        Self {
            steps: counts.steps,
            missed_deadlines: counts.missed_deadlines,
            faults: counts.faults,
            saturated_steps: counts.saturated_steps,
            worst_jitter_us: counts.worst_jitter_us,
        }
    }
}

/// The robot, as far as the loop can see it. Its buffers are set only during a call.
pub struct Caller {
    interface: Interface<'static>,
    observation: &'static [f32],
    sampled_us: u32,
    feedback: Option<Feedback>,
    action: &'static mut [f32],
}

impl Robot for Caller {
    fn interface(&self) -> Interface<'static> {
        self.interface
    }

    fn sense(&mut self, observation: &mut [f32], _: u32) -> Option<u32> {
        observation.iter_mut().zip(self.observation).for_each(|(to, from)| *to = *from);
        (observation.len() == self.observation.len()).then_some(self.sampled_us)
    }

    fn actuate(&mut self, action: &[f32]) {
        self.action.iter_mut().zip(action).for_each(|(to, from)| *to = *from);
    }

    fn feedback(&mut self, _: &[f32]) -> Option<Feedback> {
        self.feedback
    }
}

/// The time that the caller last gave.
pub struct Told(u32);

impl Clock for Told {
    fn now_us(&self) -> u32 {
        self.0
    }
}

/// One step for `actor`. Once the guard and `action` are sound, every failure writes the safe action.
pub(crate) unsafe fn step<A: Actor>(
    guard: *mut haltere_guard,
    actor: Result<&mut A>,
    reading: *const haltere_reading,
    feedback: Option<Feedback>,
    action: *mut f32,
    actions: usize,
) -> Result {
    // SAFETY: the header's rules. The buffers are let go of before this returns.
    let (control, stop, action, reading) = unsafe {
        let reading = one(reading).and_then(|it| Ok((it, input(it.observation, it.observations)?)));
        (haltere_guard::value(guard)?, stop(guard)?, output(action, actions), reading)
    };
    let fits = actions == control.robot().interface.actions.len();
    let action = action.and_then(|action| fits.then_some(action).ok_or(HALTERE_WRONG_LENGTH));
    control.robot_mut().action = action.inspect_err(|_| control.disarm())?;
    let result = actor.and_then(|actor| {
        let (reading, observation) = reading?;
        let caller = control.robot_mut();
        (caller.observation, caller.sampled_us, caller.feedback) =
            (observation, reading.sampled_us, feedback);
        control.clock_mut().0 = reading.now_us;
        let stepped = control.tick(actor);
        // After the step, so that a request made during it replaces its action.
        if stop.take() {
            control.disarm();
        } else if !stepped {
            let (action, record) =
                (core::mem::take(&mut control.robot_mut().action), control.record());
            let last = record.get(record.len().wrapping_sub(1)).unwrap_or_default();
            action.iter_mut().rev().zip(last.iter().rev()).for_each(|(to, from)| *to = *from);
            return Err(HALTERE_TOO_EARLY);
        }
        let disarmed = control.fault().map_or(HALTERE_DISARMED, of_fault);
        if control.mode() == Mode::Armed { Ok(()) } else { Err(disarmed) }
    });
    if result.is_err_and(|error| error != HALTERE_TOO_EARLY) {
        control.disarm();
    }
    let caller = control.robot_mut();
    (caller.observation, caller.action) = (&[], &mut []);
    result
}

/// Makes a disarmed guard for the firmware's interface.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn haltere_guard_init(
    guard: *mut haltere_guard,
    interface: *const haltere_interface,
    memory: *mut f32,
    memory_floats: usize,
) -> haltere_status {
    // SAFETY: the header's rules.
    status(|| unsafe {
        haltere_guard::slot(guard)?.set(|| {
            let mut memory = output(memory, memory_floats)?;
            let interface = one(interface)?.convert(&mut memory)?;
            let caller = Caller {
                interface,
                observation: &[],
                sampled_us: 0,
                feedback: None,
                action: &mut [],
            };
            stop(guard)?.take();
            ControlLoop::new(caller, Told(0), memory).map_err(of_arming)
        })
    })
}

/// Checks that `policy` fits and has a safe action, clears any fault, and arms.
///
/// Call it again before stepping another policy: rate limits then go on from the last action.
/// A request to disarm that no step has served yet wins, once, and gives `HALTERE_DISARMED`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn haltere_guard_arm(
    guard: *mut haltere_guard,
    policy: *mut haltere_policy,
) -> haltere_status {
    // SAFETY: the header's rules.
    status(|| unsafe {
        let control = haltere_guard::value(guard)?;
        if stop(guard)?.take() {
            control.disarm();
            return Err(HALTERE_DISARMED);
        }
        control.arm(haltere_policy::value(policy)?).map_err(of_arming)
    })
}

/// Makes every step give the safe action, until the guard is armed again.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn haltere_guard_disarm(guard: *mut haltere_guard) -> haltere_status {
    // SAFETY: the header's rules.
    status(|| unsafe { haltere_guard::value(guard) }.map(Loop::disarm))
}

/// Disarms from an interrupt or another thread. The step under way, or else the next, gives the safe
/// action. Cut the actuators yourself if that is not soon enough.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn haltere_guard_request_disarm(guard: *mut haltere_guard) -> haltere_status {
    // SAFETY: the header's rules.
    status(|| unsafe { stop(guard) }.map(Stop::request))
}

/// One guarded step. Call it once a period, and send `action` to the actuators.
///
/// Any error but `HALTERE_TOO_EARLY` disarms and writes the safe action, and a fault is returned
/// until the guard is armed again. `action` is untouched only if it or `guard` is at fault, or no
/// safe action is known yet.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn haltere_guard_step(
    guard: *mut haltere_guard,
    policy: *mut haltere_policy,
    reading: *const haltere_reading,
    action: *mut f32,
    actions: usize,
) -> haltere_status {
    // SAFETY: the header's rules.
    status(|| unsafe { step(guard, haltere_policy::value(policy), reading, None, action, actions) })
}

/// Reads the guard's counts.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn haltere_guard_statistics(
    guard: *mut haltere_guard,
    statistics: *mut haltere_statistics,
) -> haltere_status {
    // SAFETY: the header's rules.
    status(|| unsafe { give(statistics, haltere_guard::value(guard)?.statistics().into()) })
}
