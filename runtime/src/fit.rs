//! Whether a policy was made for a plant.

use crate::format::Channels;
use crate::{Channel, Image, Interface, Mapping};
use serde::{Deserialize, Serialize};

/// Which list of channels.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[allow(missing_docs)]
pub enum Side {
    #[error("observation")]
    Observation,
    #[error("action")]
    Action,
}

/// How a policy differs from what a plant provides. Indices count from zero.
/// Variants are only ever appended, as the link carries them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[allow(missing_docs)]
pub enum Mismatch {
    #[error("the policy is raw: no `mapping` says how its output becomes an action")]
    Raw,
    #[error("the policy has {policy} {side}s and the plant has {plant}")]
    Count { side: Side, policy: u32, plant: u32 },
    #[error("{side} {index} has another name in the policy than in the plant")]
    Name { side: Side, index: u32 },
    #[error("{side} {index} has another unit in the policy than in the plant")]
    Unit { side: Side, index: u32 },
    #[error(
        "the plant takes action {index} from a set of choices that the policy does not keep to"
    )]
    Choices { index: u32 },
    #[error("the policy gives action {index} as a choice, and the plant takes a real number")]
    NotContinuous { index: u32 },
    #[error("the policy runs every {policy} µs and the plant every {plant} µs")]
    Period { policy: u32, plant: u32 },
}

impl Image<'_> {
    /// Checks counts and kinds, and the names, units and period wherever both sides state them.
    ///
    /// Continuous bounds may differ: the plant's cap the policy's.
    pub fn check_fits(&self, plant: &Interface) -> Result<(), Mismatch> {
        self.check_channels(Side::Observation, self.observations(), plant.observations)?;
        if self.mapping() == Mapping::Raw {
            return Err(Mismatch::Raw);
        }
        self.check_channels(Side::Action, self.actions(), plant.actions)?;
        for ((ours, theirs), index) in self.actions().zip(plant.actions).zip(0..) {
            let outside = |ours: f32, beyond: bool| ours.is_finite() && beyond;
            let strays = outside(ours.low, ours.low < theirs.low)
                || outside(ours.high, ours.high > theirs.high);
            match (ours.discrete, theirs.discrete) {
                (true, true) if !strays => {}
                (_, true) => return Err(Mismatch::Choices { index }),
                (true, false) => return Err(Mismatch::NotContinuous { index }),
                (false, false) => {}
            }
        }
        match (self.period_us(), plant.period_us) {
            (Some(policy), Some(plant)) if policy != plant => {
                Err(Mismatch::Period { policy, plant })
            }
            _ => Ok(()),
        }
    }

    fn check_channels(
        &self,
        side: Side,
        ours: Channels,
        theirs: &[Channel],
    ) -> Result<(), Mismatch> {
        if ours.len() != theirs.len() {
            return Err(Mismatch::Count {
                side,
                policy: ours.len() as u32,
                plant: theirs.len() as u32,
            });
        }
        for ((ours, theirs), index) in ours.zip(theirs).zip(0..) {
            if self.names_stated() && ours.name != theirs.name {
                return Err(Mismatch::Name { side, index });
            }
            if !ours.unit.is_empty() && !theirs.unit.is_empty() && ours.unit != theirs.unit {
                return Err(Mismatch::Unit { side, index });
            }
        }
        Ok(())
    }
}
