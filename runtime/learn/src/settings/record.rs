//! What saved state and the link hold of a learner's settings, in version 1.
//!
//! [`Settings`] may gain, lose and reorder fields. This may not, and the types inside it only gain
//! variants.

use serde::{Deserialize, Serialize};

use super::{Adaptation, Exploration, FeatureSet, Rule, Settings};
use crate::{Error, Schedule};

/// Its lists are borrowed for writing, which spares a small stack, and owned for reading.
#[derive(Serialize, Deserialize)]
struct Record<T, S, H> {
    task: T,
    observations: u16,
    spans: S,
    heads: H,
    adaptation: Option<Adaptation>,
    features: FeatureSet,
    shared_value: bool,
    rule: Rule,
    exploration: Exploration,
    step_size: Schedule,
    discount: f32,
    n_step: u8,
    replays: u8,
    ring: u32,
    apply_every: u32,
    target_every: u32,
    masks: bool,
}

impl Settings {
    /// The settings as they are stored and sent, for `postcard` to write.
    pub fn record(&self) -> impl Serialize {
        Record {
            task: &self.task,
            observations: self.observations,
            spans: &self.spans,
            heads: &self.heads,
            adaptation: self.adaptation,
            features: self.features,
            shared_value: self.shared_value,
            rule: self.rule,
            exploration: self.exploration,
            step_size: self.step_size,
            discount: self.discount,
            n_step: self.n_step,
            replays: self.replays,
            ring: self.ring,
            apply_every: self.apply_every,
            target_every: self.target_every,
            masks: self.masks,
        }
    }

    /// Reads what `postcard` made of a [`record`](Self::record).
    #[inline]
    pub fn from_record(bytes: &[u8]) -> Result<Self, Error> {
        let record: Record<_, _, _> = postcard::from_bytes(bytes).map_err(|_| Error::Corrupt)?;
        Ok(Self {
            task: record.task,
            observations: record.observations,
            spans: record.spans,
            heads: record.heads,
            adaptation: record.adaptation,
            features: record.features,
            shared_value: record.shared_value,
            rule: record.rule,
            exploration: record.exploration,
            step_size: record.step_size,
            discount: record.discount,
            n_step: record.n_step,
            replays: record.replays,
            ring: record.ring,
            apply_every: record.apply_every,
            target_every: record.target_every,
            masks: record.masks,
        })
    }
}
