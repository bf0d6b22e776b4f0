//! Starting, changing and stopping without a jolt: ramps, blends, and staying where measured.

use bytemuck::{Pod, Zeroable};

use crate::limits::{Bounds, Limit};

/// No observation has this index.
pub(crate) const UNMEASURED: u32 = u32::MAX;

/// What a transition needs to know of one action.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Joint {
    /// The observation that it follows, or [`UNMEASURED`].
    pub observation: u32,
    /// Not zero if its safe value is its reading.
    pub holds: u32,
    /// How long that then takes to reach the stated one, or zero if it stays.
    pub settle_us: u32,
    /// The firmware's bounds. It may rest outside the policy's.
    pub travel: Bounds,
    /// The last good one, or NaN.
    pub reading: f32,
    /// NaN if it has no ramp.
    pub ramp_to: f32,
    /// How far the last policy's action was from the first of this one. NaN for a choice.
    pub gap: f32,
}

impl Joint {
    pub fn follows(&self) -> bool {
        self.observation != UNMEASURED
    }

    /// What to command so long after the last good reading.
    pub fn safe(&self, stated: f32, stopped_us: u32) -> f32 {
        match self.settle_us {
            _ if self.holds == 0 || self.reading.is_nan() => stated,
            0 => self.reading,
            whole if stopped_us >= whole => stated,
            whole => self.reading + stopped_us as f32 / whole as f32 * (stated - self.reading),
        }
    }

    /// Where it is now, unless `position` is not a number.
    pub fn note(&mut self, position: f32) {
        if self.follows() && position.is_finite() {
            self.reading = self.travel.clamp(position);
        }
    }
}

/// Where the guard is between one driver and the next.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Phase {
    Steady,
    /// Armed, and waiting for the reading to start from.
    Starting,
    Ramping {
        steps_left: u32,
    },
    Blending {
        steps_left: u32,
        steps: u32,
    },
}

/// One step of a ramp. Returns the steps left, of which the last lasts while a rate limit holds.
pub(crate) fn ramp(limits: &mut [Limit], joints: &[Joint], steps_left: u32) -> u32 {
    let (share, mut has_arrived) = (1.0 / steps_left as f32, true);
    for (limit, joint) in limits.iter_mut().zip(joints).filter(|(_, it)| it.ramp_to.is_finite()) {
        let on_line = limit.last + share * (joint.ramp_to - limit.last);
        limit.last = limit.reach().clamp(if steps_left == 1 { joint.ramp_to } else { on_line });
        has_arrived &= limit.last == joint.ramp_to;
    }
    if steps_left == 1 { u32::from(!has_arrived) } else { steps_left.saturating_sub(1) }
}

/// Writes `wanted`, plus the share of the first step's gap that is left.
///
/// Only the gap fades, so the new policy has its whole feedback from its first step. A mixture with
/// the old action would weaken that just when a robot is balancing on it.
pub(crate) fn blend(
    limits: &[Limit],
    joints: &mut [Joint],
    [steps_left, steps]: [u32; 2],
    wanted: &[f32],
    action: &mut [f32],
) {
    let share = steps_left.saturating_sub(1) as f32 / steps as f32;
    for (((limit, joint), &wanted), action) in limits.iter().zip(joints).zip(wanted).zip(action) {
        *action = wanted;
        if joint.gap.is_finite() {
            let wanted = limit.bounds.clamp(wanted);
            if steps_left == steps {
                joint.gap = Bounds::FINITE.clamp(limit.last - wanted);
            }
            *action = Bounds::FINITE.clamp(wanted + share * joint.gap);
        }
    }
}
