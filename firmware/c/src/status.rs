//! Error codes. They are numbers that C stores, so new ones are only appended.

use core::ffi::{CStr, c_char};

use haltere_agent::storage::StorageError;
use haltere_agent::{Refusal, learning};
use haltere_control::{ArmError, Fault};
use haltere_runtime::{Fault as PolicyFault, LoadError};

/// `HALTERE_OK`, or one of the errors after it. A fixed width, whatever `-fshort-enums` says.
pub type haltere_status = i32;

/// Success.
pub const HALTERE_OK: haltere_status = 0;
/// A pointer is null.
pub const HALTERE_NULL_POINTER: haltere_status = 1;
/// A pointer is not aligned for its type; an image needs a multiple of 4.
pub const HALTERE_MISALIGNED: haltere_status = 2;
/// A length is not the one that the policy or interface has.
pub const HALTERE_WRONG_LENGTH: haltere_status = 3;
/// A buffer is too small.
pub const HALTERE_BUFFER_TOO_SMALL: haltere_status = 4;
/// The handle has not been initialised, or that failed.
pub const HALTERE_NOT_INITIALISED: haltere_status = 5;
/// An argument has a value that is not allowed.
pub const HALTERE_BAD_ARGUMENT: haltere_status = 6;
/// The image is cut short, corrupt, or not an image.
pub const HALTERE_BAD_IMAGE: haltere_status = 7;
/// The image has another format version than this library reads.
pub const HALTERE_IMAGE_VERSION: haltere_status = 8;
/// The image needs a part that this library was built without. `haltere_missing_part` names it.
pub const HALTERE_MISSING_FEATURES: haltere_status = 9;
/// The policy failed its self-test.
pub const HALTERE_SELF_TEST: haltere_status = 10;
/// The image does not say how its output becomes an action.
pub const HALTERE_RAW_IMAGE: haltere_status = 11;
/// The policy has other names, units or period than the interface.
pub const HALTERE_MISMATCH: haltere_status = 12;
/// Neither the interface nor the policy states a safe action.
pub const HALTERE_NO_SAFE_ACTION: haltere_status = 13;
/// The ranges, rate limits or safe action contradict each other.
pub const HALTERE_BAD_LIMITS: haltere_status = 14;
/// Neither the interface nor the policy states a control period.
pub const HALTERE_NO_PERIOD: haltere_status = 15;
/// The guard is disarmed.
pub const HALTERE_DISARMED: haltere_status = 16;
/// The observation is too old, or is stamped far in the future.
pub const HALTERE_STALE_OBSERVATION: haltere_status = 17;
/// An observation is not finite.
pub const HALTERE_NON_FINITE_OBSERVATION: haltere_status = 18;
/// An observation is out of range.
pub const HALTERE_OBSERVATION_OUT_OF_RANGE: haltere_status = 19;
/// An action is not finite.
pub const HALTERE_NON_FINITE_ACTION: haltere_status = 20;
/// Too many deadlines were missed, in a row or close together.
pub const HALTERE_MISSED_DEADLINES: haltere_status = 21;
/// A value inside the policy overflowed, or was a bad index.
pub const HALTERE_POLICY_FAULT: haltere_status = 22;
/// The learner cannot work with this interface, policy or bound.
pub const HALTERE_CANNOT_LEARN: haltere_status = 23;
/// The saved state is corrupt, or is for another policy or other settings.
pub const HALTERE_BAD_SAVED_STATE: haltere_status = 24;
/// The policy is not the one that the guard was armed with.
pub const HALTERE_OTHER_POLICY: haltere_status = 25;
/// The step came over half a period early, so the last action was repeated. The guard stays armed.
pub const HALTERE_TOO_EARLY: haltere_status = 26;
/// `now_us` has stopped, or does not count microseconds.
pub const HALTERE_CLOCK_STOPPED: haltere_status = 27;
/// An observation that never stands still has done so.
pub const HALTERE_FROZEN_OBSERVATION: haltere_status = 28;
/// The quantised policy keeps meeting values beyond its calibration.
pub const HALTERE_SATURATED: haltere_status = 29;
/// The image has no channel or constant of that name or index.
pub const HALTERE_NOT_FOUND: haltere_status = 30;
/// The policy is not quantised, or its observation does not go straight to an integer layer.
pub const HALTERE_NO_INTEGER_INTERFACE: haltere_status = 31;
/// The slots are not whole sectors, in multiples of `HALTERE_FLASH_UNIT`.
pub const HALTERE_BAD_SLOTS: haltere_status = 32;
/// Erasing or programming failed, or read back wrong.
pub const HALTERE_FLASH_FAILED: haltere_status = 33;
/// The image or the learned state does not fit its slot.
pub const HALTERE_SLOT_TOO_SMALL: haltere_status = 34;
/// The agent has no policy.
pub const HALTERE_NO_POLICY: haltere_status = 35;
/// That cannot be done until the agent is disarmed.
pub const HALTERE_ARMED: haltere_status = 36;
/// Shadow and manual mode need the `control` callback.
pub const HALTERE_NO_CONTROLLER: haltere_status = 37;
/// `sense` returned false.
pub const HALTERE_SENSOR_FAILED: haltere_status = 38;
/// The host was silent for `host_timeout_us`.
pub const HALTERE_HOST_SILENT: haltere_status = 39;

/// A short description of a status. Never null.
#[unsafe(no_mangle)]
pub extern "C" fn haltere_status_text(status: haltere_status) -> *const c_char {
    let text: &CStr = match status {
        HALTERE_OK => c"ok",
        HALTERE_NULL_POINTER => c"null pointer",
        HALTERE_MISALIGNED => c"misaligned",
        HALTERE_WRONG_LENGTH => c"wrong length",
        HALTERE_BUFFER_TOO_SMALL => c"buffer too small",
        HALTERE_NOT_INITIALISED => c"not initialised",
        HALTERE_BAD_ARGUMENT => c"bad argument",
        HALTERE_BAD_IMAGE => c"bad image",
        HALTERE_IMAGE_VERSION => c"image version",
        HALTERE_MISSING_FEATURES => c"missing features",
        HALTERE_SELF_TEST => c"self test",
        HALTERE_RAW_IMAGE => c"raw image",
        HALTERE_MISMATCH => c"mismatch",
        HALTERE_NO_SAFE_ACTION => c"no safe action",
        HALTERE_BAD_LIMITS => c"bad limits",
        HALTERE_NO_PERIOD => c"no period",
        HALTERE_DISARMED => c"disarmed",
        HALTERE_STALE_OBSERVATION => c"stale observation",
        HALTERE_NON_FINITE_OBSERVATION => c"non finite observation",
        HALTERE_OBSERVATION_OUT_OF_RANGE => c"observation out of range",
        HALTERE_NON_FINITE_ACTION => c"non finite action",
        HALTERE_MISSED_DEADLINES => c"missed deadlines",
        HALTERE_POLICY_FAULT => c"policy fault",
        HALTERE_CANNOT_LEARN => c"cannot learn",
        HALTERE_BAD_SAVED_STATE => c"bad saved state",
        HALTERE_OTHER_POLICY => c"other policy",
        HALTERE_TOO_EARLY => c"too early",
        HALTERE_CLOCK_STOPPED => c"clock stopped",
        HALTERE_FROZEN_OBSERVATION => c"frozen observation",
        HALTERE_SATURATED => c"saturated",
        HALTERE_NOT_FOUND => c"not found",
        HALTERE_NO_INTEGER_INTERFACE => c"no integer interface",
        HALTERE_BAD_SLOTS => c"bad slots",
        HALTERE_FLASH_FAILED => c"flash failed",
        HALTERE_SLOT_TOO_SMALL => c"slot too small",
        HALTERE_NO_POLICY => c"no policy",
        HALTERE_ARMED => c"armed",
        HALTERE_NO_CONTROLLER => c"no controller",
        HALTERE_SENSOR_FAILED => c"sensor failed",
        HALTERE_HOST_SILENT => c"host silent",
        _ => c"unknown status",
    };
    text.as_ptr()
}

pub type Result<T = ()> = core::result::Result<T, haltere_status>;

/// Runs the body of a function that C calls.
pub fn status(body: impl FnOnce() -> Result) -> haltere_status {
    body().err().unwrap_or(HALTERE_OK)
}

pub fn of_load(error: LoadError) -> haltere_status {
    match error {
        LoadError::Version { .. } => HALTERE_IMAGE_VERSION,
        LoadError::Misaligned => HALTERE_MISALIGNED,
        LoadError::MissingFeatures { .. } => HALTERE_MISSING_FEATURES,
        LoadError::ScratchTooSmall { .. } => HALTERE_BUFFER_TOO_SMALL,
        LoadError::SelfTest { .. } => HALTERE_SELF_TEST,
        LoadError::Raw => HALTERE_RAW_IMAGE,
        _ => HALTERE_BAD_IMAGE,
    }
}

pub fn of_step(fault: PolicyFault) -> haltere_status {
    match fault {
        PolicyFault::ObservationCount { .. } | PolicyFault::ActionCount { .. } => {
            HALTERE_WRONG_LENGTH
        }
        PolicyFault::NonFiniteObservation { .. } => HALTERE_NON_FINITE_OBSERVATION,
        PolicyFault::NonFiniteAction { .. } => HALTERE_NON_FINITE_ACTION,
        PolicyFault::NoIntegerInterface => HALTERE_NO_INTEGER_INTERFACE,
        _ => HALTERE_POLICY_FAULT,
    }
}

pub fn of_arming(error: ArmError) -> haltere_status {
    match error {
        ArmError::MemoryTooSmall { .. } => HALTERE_BUFFER_TOO_SMALL,
        ArmError::NoSafeAction { .. } => HALTERE_NO_SAFE_ACTION,
        ArmError::NoPeriod => HALTERE_NO_PERIOD,
        ArmError::Mismatch(_) => HALTERE_MISMATCH,
        ArmError::NothingToShadow => HALTERE_NO_CONTROLLER,
        _ => HALTERE_BAD_LIMITS,
    }
}

pub fn of_fault(fault: Fault) -> haltere_status {
    match fault {
        // To the guard, a missing or wrongly sized observation is a failed sensor.
        Fault::SensorFailed | Fault::WrongLength { .. } => HALTERE_WRONG_LENGTH,
        Fault::StaleObservation { .. } | Fault::FutureObservation { .. } => {
            HALTERE_STALE_OBSERVATION
        }
        Fault::ClockStopped => HALTERE_CLOCK_STOPPED,
        Fault::FrozenObservation { .. } => HALTERE_FROZEN_OBSERVATION,
        Fault::Saturated => HALTERE_SATURATED,
        Fault::HostSilent => HALTERE_HOST_SILENT,
        Fault::NonFiniteObservation { .. } => HALTERE_NON_FINITE_OBSERVATION,
        Fault::ObservationOutOfRange { .. } => HALTERE_OBSERVATION_OUT_OF_RANGE,
        Fault::NonFiniteAction { .. } => HALTERE_NON_FINITE_ACTION,
        Fault::MissedDeadlines { .. } | Fault::WrongRate => HALTERE_MISSED_DEADLINES,
        Fault::OtherPolicy => HALTERE_OTHER_POLICY,
        Fault::OtherLearner => HALTERE_CANNOT_LEARN,
        Fault::NoPolicy => HALTERE_NOT_INITIALISED,
        Fault::Policy(fault) => of_step(fault),
    }
}

pub fn of_refusal(refusal: Refusal) -> haltere_status {
    match refusal {
        Refusal::Load(error) => of_load(error),
        Refusal::Arm(error) => of_arming(error),
        Refusal::Storage(StorageError::Layout) => HALTERE_BAD_SLOTS,
        Refusal::Storage(StorageError::TooLarge { .. }) => HALTERE_SLOT_TOO_SMALL,
        Refusal::Storage(_) => HALTERE_FLASH_FAILED,
        Refusal::Learning(learning::Refusal::Learner(error)) => of_learner(error),
        Refusal::Learning(_) | Refusal::TooLittleMemory { .. } => HALTERE_BUFFER_TOO_SMALL,
        Refusal::NoPolicy => HALTERE_NO_POLICY,
        Refusal::Armed => HALTERE_ARMED,
        _ => HALTERE_BAD_ARGUMENT,
    }
}

pub fn of_learner(error: haltere_learn::Error) -> haltere_status {
    match error {
        haltere_learn::Error::MemoryTooSmall { .. } => HALTERE_BUFFER_TOO_SMALL,
        _ => HALTERE_CANNOT_LEARN,
    }
}
