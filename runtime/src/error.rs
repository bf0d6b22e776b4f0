//! Why an image did not load, or a step gave no action.

use crate::Features;
use serde::{Deserialize, Serialize};

/// Why an image was refused. Variants are only ever appended, as the link carries them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[allow(missing_docs)]
pub enum LoadError {
    #[error("this is not a haltere policy image")]
    NotAnImage,
    #[error("the image has format version {found}, and this runtime reads version {supported}")]
    Version { found: u32, supported: u32 },
    #[error("the image is cut short: it has {given} of {needed} bytes")]
    Truncated { needed: u32, given: u32 },
    #[error("the image does not start at a multiple of 4 bytes; embed it with include_image!")]
    Misaligned,
    #[error("the image is corrupt: its checksum is {computed:08x} and should be {stored:08x}")]
    Checksum { stored: u32, computed: u32 },
    #[error("the image's header is malformed")]
    Header,
    #[error("instruction {index} of the image is malformed")]
    Instruction { index: u32 },
    #[error("the image needs runtime features that this build lacks: {missing}")]
    MissingFeatures { missing: Features },
    #[error("the policy needs {needed} words of scratch memory and was given {given}")]
    ScratchTooSmall { needed: u32, given: u32 },
    #[error("the policy gave a wrong answer in step {step} of its self-test")]
    SelfTest { step: u32 },
    #[error("the image is raw: no `mapping` says how its output becomes an action")]
    Raw,
}

/// Why a step gave no action. Variants are only ever appended, as the link carries them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[allow(missing_docs)]
pub enum Fault {
    #[error("the policy takes {expected} observations and was given {given}")]
    ObservationCount { expected: u32, given: u32 },
    #[error("the policy gives {expected} actions and was given room for {given}")]
    ActionCount { expected: u32, given: u32 },
    #[error("observation {index} is not a finite number")]
    NonFiniteObservation { index: u32 },
    #[error("action {index} came out as not a finite number")]
    NonFiniteAction { index: u32 },
    #[error("a value inside the policy overflowed")]
    Overflow,
    #[error("the policy looked up an index that is not a whole number below {rows}")]
    BadIndex { rows: u32 },
    #[error("the policy has no integer interface")]
    NoIntegerInterface,
}
