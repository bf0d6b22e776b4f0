//! Why control stopped, or could not start. Both cross the link, so variants are only appended.

use haltere_runtime::{Mismatch, Side};
use serde::{Deserialize, Serialize};

/// Why the safe action was commanded. Indices count from zero.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, thiserror::Error)]
#[allow(missing_docs, reason = "each message says it")]
pub enum Fault {
    #[error("the sensors gave no reading")]
    SensorFailed,
    #[error("the observation is {age_us} µs old")]
    StaleObservation { age_us: u32 },
    #[error("observation {index} is not finite")]
    NonFiniteObservation { index: u32 },
    #[error("observation {index} is out of range, at {value}")]
    ObservationOutOfRange { index: u32, value: f32 },
    #[error("action {index} is not finite")]
    NonFiniteAction { index: u32 },
    #[error("{count} deadlines in a row were missed")]
    MissedDeadlines { count: u32 },
    #[error("{given} values were given where {needed} are needed")]
    WrongLength { needed: u32, given: u32 },
    #[error("no policy is loaded")]
    NoPolicy,
    #[error(transparent)]
    Policy(haltere_runtime::Fault),
    #[error("the policy is not the one that the loop was armed with")]
    OtherPolicy,
    #[error("the learner was not built to adapt this policy")]
    OtherLearner,
    #[error("the observation is stamped {ahead_us} µs in the future")]
    FutureObservation { ahead_us: u32 },
    #[error("steps keep coming later than the period allows")]
    WrongRate,
    #[error("the clock has stopped, or does not count microseconds")]
    ClockStopped,
    #[error("observation {index} is frozen, at {value}")]
    FrozenObservation { index: u32, value: f32 },
    #[error("the quantised policy keeps meeting values beyond its calibration")]
    Saturated,
    #[error("the host fell silent")]
    HostSilent,
}

impl Fault {
    /// The channel that it blames, if any.
    pub fn channel(self) -> Option<(Side, u32)> {
        match self {
            Self::NonFiniteObservation { index }
            | Self::ObservationOutOfRange { index, .. }
            | Self::FrozenObservation { index, .. } => Some((Side::Observation, index)),
            Self::NonFiniteAction { index }
            | Self::Policy(haltere_runtime::Fault::NonFiniteAction { index }) => {
                Some((Side::Action, index))
            }
            _ => None,
        }
    }
}

/// Why the loop or the guard would not start. Indices count from zero.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, thiserror::Error)]
#[allow(missing_docs, reason = "each message says it")]
pub enum ArmError {
    #[error("the control loop needs memory for {needed} numbers, and was given {given}")]
    MemoryTooSmall { needed: u32, given: u32 },
    #[error("neither the firmware nor the policy states a safe value for action {index}")]
    NoSafeAction { index: u32 },
    #[error("the safe value of action {index} is outside the firmware's bounds")]
    SafeActionOutOfBounds { index: u32 },
    #[error("no value of observation {index} is in both the firmware's and the policy's range")]
    EmptyObservationRange { index: u32 },
    #[error("the bounds and rate limits of action {index} leave it no room to move")]
    EmptyActionRange { index: u32 },
    #[error("neither the firmware nor the policy states a usable control period")]
    NoPeriod,
    #[error("this firmware has no controller of its own for the policy to shadow")]
    NothingToShadow,
    #[error("the policy does not fit this firmware: {0}")]
    Mismatch(Mismatch),
    #[error("action {index} is a choice, or follows no observation that has its unit")]
    CannotFollow { index: u32 },
    #[error("the ramp of action {index} ends outside its bounds")]
    RampOutOfBounds { index: u32 },
}
