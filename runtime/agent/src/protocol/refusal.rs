//! Why the agent did not do what was asked.

use haltere_control::ArmError;
use haltere_runtime::LoadError;
use serde::{Deserialize, Serialize};

use crate::storage::StorageError;

/// The stored policy is as it was. Variants are only ever appended, as the link carries them.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, thiserror::Error)]
#[allow(missing_docs, reason = "each message says it")]
pub enum Refusal {
    #[error("the device restarted")]
    Restarted,
    #[error("the device did not understand the request")]
    Malformed,
    #[error("the reply does not fit the device's link buffer")]
    ReplyTooLong,
    #[error("the device is armed")]
    Armed,
    #[error("the device is armed, and this would not fit between two steps")]
    NoTime,
    #[error("this firmware has updates turned off")]
    UpdatesOff,
    #[error("this firmware cannot be armed over the link")]
    RemoteArmingOff,
    #[error("this firmware has no sensors or actuators")]
    NoRobot,
    #[error("the device has no policy")]
    NoPolicy,
    #[error("it needs {needed} bytes of RAM, and the device has {available} free")]
    TooLittleMemory { needed: u32, available: u32 },
    #[error("the link buffer is smaller than `link_buffer_len(256)`")]
    LinkBufferTooSmall,
    #[error(transparent)]
    Storage(#[from] StorageError),
    #[error(transparent)]
    Load(#[from] LoadError),
    #[error(transparent)]
    Arm(#[from] ArmError),
    #[error(transparent)]
    Learning(#[from] super::learning::Refusal),
    #[error("the device was disarmed while it got ready")]
    Overtaken,
    #[error("the device is armed, and the policy states no names by which to check its order")]
    Unnamed,
}
