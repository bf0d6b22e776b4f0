//! Why a learner refused something.

use serde::{Deserialize, Serialize};

/// Why a learner refused something. A refusal changes nothing that was learned.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, thiserror::Error)]
#[allow(missing_docs, reason = "each message says it")]
pub enum Error {
    #[error("the learner needs {needed} bytes of RAM, and {given} are free")]
    MemoryTooSmall { needed: u32, given: u32 },
    #[error("expected {needed} values, but got {given}")]
    WrongLength { needed: u32, given: u32 },
    #[error("these features take at most {limit} observations, not {given}")]
    TooManyObservations { limit: u32, given: u32 },
    #[error("a learner takes from 1 to {limit} actions, not {given}")]
    ActionCount { limit: u32, given: u32 },
    #[error("observation {index} has no finite range to divide into features")]
    UnboundedObservation { index: u32 },
    #[error(
        "action {index} needs a finite range and from 1 to 1024 options: an odd number, if they \
         are corrections"
    )]
    InvalidAction { index: u32 },
    #[error("the correction of action {index} needs a finite bound of zero or more")]
    InvalidBound { index: u32 },
    #[error("the features are empty, too many, or not built in")]
    InvalidFeatures,
    #[error("hidden features need a policy that has a hidden layer")]
    NoHiddenLayer,
    #[error("the step size, ε, γ, λ and the pursuit rate must each stay from 0 to 1")]
    NotAFraction,
    #[error("the temperature, σ, prior strength, handicap and trial length must be positive")]
    NotPositive,
    #[error("n-step must be from 1 to 64, and the ring at least two rows longer")]
    InvalidNStep,
    #[error(
        "sarsa-lambda and actor-critic learn from one step at a time, with no replay or copies"
    )]
    OnlineOnly,
    #[error("actor-critic explores by Boltzmann, and needs the shared state value")]
    ActorSettings,
    #[error("the flashed policy must get one trial in every 2 or more")]
    InvalidBaseline,
    #[error("an observation, action or reward is not finite")]
    NotFinite,
    #[error("every option of action {index} is masked")]
    AllMasked { index: u32 },
    #[error("the saved learned state is cut short or damaged")]
    Corrupt,
    #[error("the learned state was saved in format {version}, which is newer than this firmware")]
    NewerFormat { version: u16 },
    #[error("the saved learned state belongs to another policy")]
    OtherPolicy,
    #[error("the saved learned state was learned with other features, actions or bounds")]
    OtherFeatures,
}

impl Error {
    pub(crate) fn check_len(needed: usize, given: usize) -> Result<(), Self> {
        let error = Self::WrongLength { needed: needed as u32, given: given as u32 };
        ensure(needed == given, error)
    }

    /// Both are counts of `f32`s.
    pub(crate) fn check_memory(needed: usize, given: usize) -> Result<(), Self> {
        let bytes = |len: usize| u32::try_from(len).unwrap_or(u32::MAX).saturating_mul(4);
        ensure(needed <= given, Self::MemoryTooSmall { needed: bytes(needed), given: bytes(given) })
    }
}

pub(crate) fn ensure(holds: bool, otherwise: Error) -> Result<(), Error> {
    if holds { Ok(()) } else { Err(otherwise) }
}
