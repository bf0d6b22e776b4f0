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

/// How a policy differs from what a plant provides. Indices are the policy's, and count from zero.
/// Variants are only ever appended, as the link carries them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[allow(missing_docs)]
pub enum Mismatch {
    #[error("the policy is raw: no `mapping` says how its output becomes an action")]
    Raw,
    #[error("the policy has {policy} {side}s and the plant has {plant}")]
    Count { side: Side, policy: u32, plant: u32 },
    #[error("the policy's {side} {index} has a name that the plant's does not")]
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

impl<'a> Image<'a> {
    /// Checks counts and kinds, and the names, order, units and period wherever both sides state
    /// them. Continuous bounds may differ: the plant's cap the policy's.
    pub fn check_fits(&self, plant: &Interface) -> Result<(), Mismatch> {
        self.check_binds(plant)?.map_or(Ok(()), Err)
    }

    /// As [`check_fits`](Self::check_fits), but named channels may be in another order, as a control
    /// loop allows. If they are, it gives the first that is out of place.
    ///
    /// Each of those takes a search through the plant's channels.
    pub fn check_binds(&self, plant: &Interface) -> Result<Option<Mismatch>, Mismatch> {
        let mut moved = None;
        for side in [Side::Observation, Side::Action] {
            if side == Side::Action && self.mapping() == Mapping::Raw {
                return Err(Mismatch::Raw);
            }
            let (policy, given) = (self.channels(side).len() as u32, plant.channels(side));
            if policy as usize != given.len() {
                return Err(Mismatch::Count { side, policy, plant: given.len() as u32 });
            }
            for ((ours, place), index) in self.bound(side, plant).zip(0..) {
                let renamed = Mismatch::Name { side, index };
                check_channel(side, index, &ours, given.get(place).ok_or(renamed)?)?;
                moved = moved.or((place != index as usize).then_some(renamed));
            }
        }
        match (self.period_us(), plant.period_us) {
            (Some(policy), Some(plant)) if policy != plant => {
                Err(Mismatch::Period { policy, plant })
            }
            _ => Ok(moved),
        }
    }

    /// Its observations or its actions.
    pub fn channels(&self, side: Side) -> Channels<'a> {
        if side == Side::Action { self.actions() } else { self.observations() }
    }

    /// Each of its channels, with its index in `plant`: by name if names are stated, and otherwise
    /// by position. The index is out of range where the plant has no such name.
    pub fn bound<'p>(
        &self,
        side: Side,
        plant: &Interface<'p>,
    ) -> impl Iterator<Item = (Channel<'a>, usize)> + use<'a, 'p> {
        let (given, by_name) = (plant.channels(side), self.names_stated());
        let place = move |name, index| if by_name { find(given, name, index) } else { index };
        self.channels(side).zip(0..).map(move |(ours, index)| (ours, place(ours.name, index)))
    }
}

#[inline(never)]
fn find(channels: &[Channel], name: &str, likely: usize) -> usize {
    match channels.get(likely) {
        Some(channel) if channel.name == name => likely,
        _ => channels.iter().take_while(|channel| channel.name != name).count(),
    }
}

fn check_channel(side: Side, index: u32, ours: &Channel, theirs: &Channel) -> Result<(), Mismatch> {
    if !ours.unit.is_empty() && !theirs.unit.is_empty() && ours.unit != theirs.unit {
        return Err(Mismatch::Unit { side, index });
    }
    let outside = |ours: f32, beyond: bool| ours.is_finite() && beyond;
    let strays =
        outside(ours.low, ours.low < theirs.low) || outside(ours.high, ours.high > theirs.high);
    match (ours.discrete, theirs.discrete) {
        _ if side == Side::Observation => Ok(()),
        (true, true) if !strays => Ok(()),
        (_, true) => Err(Mismatch::Choices { index }),
        (true, false) => Err(Mismatch::NotContinuous { index }),
        (false, false) => Ok(()),
    }
}
