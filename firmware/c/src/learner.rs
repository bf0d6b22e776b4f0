//! Adapting a policy on the robot, behind the guard.

use haltere_control::{Adaptive, Feedback, Robot};
use haltere_learn::{DefaultRng, Learner, Parked, SeedableRng, Settings};
use haltere_runtime::Outcome;

use crate::guard::{haltere_guard, haltere_reading, step};
use crate::pointer::{Handle, give, input, one, output};
use crate::policy::haltere_policy;
use crate::status::*;

/// The episode goes on, or the task has none.
pub const HALTERE_CONTINUING: u32 = 0;
/// The task itself ended: nothing more can be earned.
pub const HALTERE_TERMINATED: u32 = 1;
/// The episode was cut short from outside.
pub const HALTERE_TRUNCATED: u32 = 2;

/// Learns a bounded correction to a policy, and uses it only while the evidence favours it.
#[repr(C)]
pub struct haltere_learner {
    opaque: [u64; 256],
}

impl Handle for haltere_learner {
    type Value = (Parked, &'static mut [f32], DefaultRng);
}

unsafe fn with<T>(
    learner: *mut haltere_learner,
    work: impl FnOnce(&mut Learner, &mut DefaultRng) -> Result<T>,
) -> Result<T> {
    // SAFETY: the header's rules.
    let (parked, memory, rng) = unsafe { haltere_learner::value(learner) }?;
    parked.with(memory, |learner| work(learner, rng)).map_err(of_learner)?
}

/// What the last action earned, now that it has led to this step's observation.
#[repr(C)]
pub struct haltere_feedback {
    /// Larger is better. A step whose reward is not finite is not learned from.
    pub reward: f32,
    /// `HALTERE_CONTINUING`, `HALTERE_TERMINATED` or `HALTERE_TRUNCATED`.
    pub outcome: u32,
}

/// How far a learner has come.
#[repr(C)]
pub struct haltere_progress {
    /// Steps learned from, over all restarts.
    pub steps: u32,
    /// Whether the evidence favours the correction.
    pub adopted: bool,
    /// The bytes that `haltere_learner_save` writes.
    pub saved_bytes: usize,
}

unsafe fn settings(
    guard: *mut haltere_guard,
    policy: *mut haltere_policy,
    bounds: *const f32,
    actions: usize,
) -> Result<Settings> {
    // SAFETY: the header's rules.
    let (guard, policy, bounds) = unsafe {
        (haltere_guard::value(guard)?, haltere_policy::value(policy)?, input(bounds, actions)?)
    };
    let interface = guard.robot().interface();
    if actions != interface.actions.len() {
        return Err(HALTERE_WRONG_LENGTH);
    }
    Settings::adapting(&interface, policy.image().id(), bounds).map_err(of_learner)
}

/// The floats of memory that `haltere_learner_init` needs with these arguments.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn haltere_learner_floats(
    guard: *mut haltere_guard,
    policy: *mut haltere_policy,
    bounds: *const f32,
    actions: usize,
    floats: *mut usize,
) -> haltere_status {
    // SAFETY: the header's rules.
    status(|| unsafe {
        give(floats, settings(guard, policy, bounds, actions)?.memory_len().map_err(of_learner)?)
    })
}

/// Makes a learner that acts exactly as `policy` does, for the guard's interface.
///
/// `bounds` has, for each action, the most that learning may move it away from the policy's.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn haltere_learner_init(
    learner: *mut haltere_learner,
    guard: *mut haltere_guard,
    policy: *mut haltere_policy,
    bounds: *const f32,
    actions: usize,
    seed: u32,
    memory: *mut f32,
    memory_floats: usize,
) -> haltere_status {
    // SAFETY: the header's rules.
    status(|| unsafe {
        haltere_learner::slot(learner)?.set(|| {
            let (mut parked, memory) = (Parked::default(), output(memory, memory_floats)?);
            parked.start(&settings(guard, policy, bounds, actions)?, memory).map_err(of_learner)?;
            Ok((parked, memory, DefaultRng::seed_from_u64(seed.into())))
        })
    })
}

/// As `haltere_guard_step`, with the learner correcting the action. With a null `feedback`, it
/// neither explores nor learns.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn haltere_learner_step(
    learner: *mut haltere_learner,
    guard: *mut haltere_guard,
    policy: *mut haltere_policy,
    reading: *const haltere_reading,
    feedback: *const haltere_feedback,
    action: *mut f32,
    actions: usize,
) -> haltere_status {
    // SAFETY: the header's rules.
    status(|| unsafe {
        let stepped = with(learner, |learner, rng| {
            let feedback = (!feedback.is_null()).then(|| convert(one(feedback)?)).transpose()?;
            let actor = &mut Adaptive { policy: haltere_policy::value(policy)?, learner, rng };
            Ok(step(guard, Ok(actor), reading, feedback, action, actions))
        });
        // A bad argument must give the safe action too.
        stepped.unwrap_or_else(|error| {
            step::<Adaptive<Learner>>(guard, Err(error), reading, None, action, actions)
        })
    })
}

pub(crate) fn convert(feedback: &haltere_feedback) -> Result<Feedback> {
    let outcome = match feedback.outcome {
        HALTERE_CONTINUING => Outcome::Continuing,
        HALTERE_TERMINATED => Outcome::Terminated,
        HALTERE_TRUNCATED => Outcome::Truncated,
        _ => return Err(HALTERE_BAD_ARGUMENT),
    };
    Ok(Feedback { reward: feedback.reward, outcome })
}

/// Reads how far it has come.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn haltere_learner_progress(
    learner: *mut haltere_learner,
    progress: *mut haltere_progress,
) -> haltere_status {
    // SAFETY: the header's rules.
    status(|| unsafe {
        let (status, saved_bytes) = with(learner, |it, _| Ok((it.status(), it.saved_len())))?;
        give(
            progress,
            haltere_progress { steps: status.steps, adopted: status.adopted, saved_bytes },
        )
    })
}

/// Writes the learned state. It has no checksum of its own: store it with one.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn haltere_learner_save(
    learner: *mut haltere_learner,
    buffer: *mut u8,
    buffer_bytes: usize,
) -> haltere_status {
    // SAFETY: the header's rules.
    status(|| unsafe {
        let buffer = output(buffer, buffer_bytes)?;
        with(learner, |learner, _| {
            learner.read_saved(
                0,
                buffer.get_mut(..learner.saved_len()).ok_or(HALTERE_BUFFER_TOO_SMALL)?,
            );
            Ok(())
        })
    })
}

/// Takes up saved state. State from beside another policy is refused, and nothing changes.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn haltere_learner_restore(
    learner: *mut haltere_learner,
    saved: *const u8,
    saved_bytes: usize,
) -> haltere_status {
    // SAFETY: the header's rules.
    status(|| unsafe {
        let saved = input(saved, saved_bytes)?;
        with(learner, |learner, _| learner.restore(saved).or(Err(HALTERE_BAD_SAVED_STATE)))
    })
}

/// Forgets all that was learned, so that it acts as the policy does.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn haltere_learner_roll_back(
    learner: *mut haltere_learner,
) -> haltere_status {
    // SAFETY: the header's rules.
    status(|| unsafe {
        with(learner, |learner, _| {
            learner.roll_back();
            Ok(())
        })
    })
}
