//! Loading and stepping.

use haltere_runtime::{Image, Policy, Range};

use crate::pointer::{Handle, give, input, output};
use crate::status::*;

/// A loaded policy.
#[repr(C)]
pub struct haltere_policy {
    opaque: [u64; 48],
}

impl Handle for haltere_policy {
    type Value = Policy<'static>;
}

/// What an image needs and takes.
#[repr(C)]
pub struct haltere_image_info {
    /// Its checksum, which tells policies apart.
    pub id: u32,
    /// Microseconds between steps, or 0 if it states none.
    pub period_us: u32,
    /// The length of an observation.
    pub observations: usize,
    /// The length of an action.
    pub actions: usize,
    /// The floats of scratch memory that it needs.
    pub scratch_floats: usize,
}

/// Verifies an image, and describes it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn haltere_inspect(
    image: *const u8,
    image_bytes: usize,
    info: *mut haltere_image_info,
) -> haltere_status {
    // SAFETY: the header's rules.
    status(|| unsafe {
        let image = Image::verify(input(image, image_bytes)?).map_err(of_load)?;
        let described = haltere_image_info {
            id: image.id(),
            period_us: image.period_us().unwrap_or(0),
            observations: image.observations().len(),
            actions: image.actions().len(),
            scratch_floats: image.scratch_len(),
        };
        give(info, described)
    })
}

/// Verifies an image and runs its self-test. It then runs in place, with `scratch` for its state.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn haltere_policy_init(
    policy: *mut haltere_policy,
    image: *const u8,
    image_bytes: usize,
    scratch: *mut f32,
    scratch_floats: usize,
) -> haltere_status {
    // SAFETY: the header's rules.
    status(|| unsafe {
        haltere_policy::slot(policy)?.set(|| {
            Policy::load(input(image, image_bytes)?, output(scratch, scratch_floats)?)
                .map_err(of_load)
        })
    })
}

/// One step, with no guard. On an error, `action` is untouched.
///
/// `saturated` may be null. It is set if a quantised policy met values beyond its calibration.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn haltere_policy_step(
    policy: *mut haltere_policy,
    observation: *const f32,
    observations: usize,
    action: *mut f32,
    actions: usize,
    saturated: *mut bool,
) -> haltere_status {
    // SAFETY: the header's rules.
    status(|| unsafe {
        let (observation, action) = (input(observation, observations)?, output(action, actions)?);
        let range = haltere_policy::value(policy)?.step(observation, action).map_err(of_step)?;
        give(saturated, range == Range::Saturated).or(Ok(()))
    })
}

/// As `haltere_policy_step`, in the units of `haltere_image_observation_scale` and
/// `haltere_image_action_scale`. A quantised policy's layers then use no floating point.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn haltere_policy_step_integer(
    policy: *mut haltere_policy,
    observation: *const i16,
    observations: usize,
    action: *mut i32,
    actions: usize,
    saturated: *mut bool,
) -> haltere_status {
    // SAFETY: the header's rules.
    status(|| unsafe {
        let (observation, action) = (input(observation, observations)?, output(action, actions)?);
        let policy = haltere_policy::value(policy)?;
        let range = policy.step_integer(observation, action).map_err(of_step)?;
        give(saturated, range == Range::Saturated).or(Ok(()))
    })
}

/// Clears recurrent state, as when an episode starts.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn haltere_policy_reset(policy: *mut haltere_policy) -> haltere_status {
    // SAFETY: the header's rules.
    status(|| unsafe { haltere_policy::value(policy) }.map(Policy::reset))
}

/// Says what was applied in place of the last action, for a policy that observes it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn haltere_policy_set_applied(
    policy: *mut haltere_policy,
    action: *const f32,
    actions: usize,
) -> haltere_status {
    // SAFETY: the header's rules.
    status(|| unsafe {
        let (policy, action) = (haltere_policy::value(policy)?, input(action, actions)?);
        if actions != policy.image().actions().len() {
            return Err(HALTERE_WRONG_LENGTH);
        }
        policy.set_applied(action);
        Ok(())
    })
}
