//! The learner's part of the link. Variants are only ever appended.

use haltere_runtime::{Fault, Outcome};
use serde::{Deserialize, Serialize};

/// What the host asks of the learner.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub enum Request<'a> {
    /// Builds a learner beside the loaded policy. Reply: a `u32`, the bytes of RAM that it takes.
    Start {
        /// A [`Settings::record`](haltere_learn::Settings::record), in postcard's encoding.
        settings: &'a [u8],
        /// For exploration and replay.
        seed: u64,
        /// Whether to go on from the stored learned state.
        resume: bool,
    },
    /// Reply: an `Option<Status>`, present after [`Step::Last`], and then the action.
    Step {
        /// What to do with the observation.
        step: Step,
        /// Little-endian `f32`s, as is the action.
        observation: &'a [u8],
    },
    /// Reply: [`haltere_learn::Status`].
    Status,
    /// Replaces the stored learned state with the running learner's.
    Save,
    /// Stops the learner, and replaces the stored learned state with none.
    Forget,
    /// Reply: as many bytes of learned state as fit, its ring included.
    Read {
        /// Whose.
        source: Source,
        /// The first byte wanted.
        offset: u32,
        /// The most bytes wanted.
        len: u32,
    },
    /// The host's guard found this, so the last step is not learned from.
    Interrupt(haltere_control::Fault),
}

/// Where an observation stands in its episode.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Step {
    /// It starts an episode of learning.
    First,
    /// The last action earned this reward and led to it.
    Next(f32),
    /// The same, and that ended the episode.
    Last(f32, Outcome),
    /// Only the best known action is wanted, with no exploring or learning.
    Exploit {
        /// Whether it starts an episode.
        first: bool,
    },
}

/// Which learned state to read.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Source {
    /// The learner's, in RAM.
    Running,
    /// The one in flash.
    Stored,
}

/// Why the learner did not do it.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, thiserror::Error)]
#[allow(missing_docs, reason = "each message says it")]
pub enum Refusal {
    #[error("the device has no learner running")]
    NotStarted,
    #[error("the device has no saved learned state")]
    NothingSaved,
    #[error("the learner's settings are not for the policy that the device has loaded")]
    PolicyNotLoaded,
    #[error(transparent)]
    Policy(Fault),
    #[error(transparent)]
    Learner(#[from] haltere_learn::Error),
}
