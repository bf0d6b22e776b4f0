//! Each channel's limits, from what the firmware and the policy state.

use bytemuck::{Pod, Zeroable};
use haltere_runtime::{Channel, Follow, Image, Interface, Mapping, Side};

use crate::ArmError;
use crate::transition::{Joint, UNMEASURED};

/// Two of these fit half the range of the clock, so that wrapping comparisons stay unambiguous.
const LONGEST_PERIOD_US: u32 = 1 << 29;

/// Rounding may take a value this share of a bound's size beyond it.
const MARGIN: f32 = 0.001;

/// Always finite, so that one test also rejects infinities and NaN.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Bounds {
    pub low: f32,
    pub high: f32,
}

impl Bounds {
    pub const FINITE: Self = Self { low: f32::MIN, high: f32::MAX };

    /// What both channels allow, unless that is nothing.
    fn shared(firmware: &Channel, policy: &Channel) -> Option<Self> {
        let low = firmware.low.max(policy.low).max(f32::MIN);
        let high = firmware.high.min(policy.high).min(f32::MAX);
        (firmware.low <= firmware.high && low <= high).then_some(Self { low, high })
    }

    /// A bound near zero counts as 1, and none as more than the width, so a narrow range stays so.
    pub fn with_margin(self) -> Self {
        let margin = |bound: f32| MARGIN * bound.abs().max(1.0).min(self.high - self.low);
        Self {
            low: (self.low - margin(self.low)).max(f32::MIN),
            high: (self.high + margin(self.high)).min(f32::MAX),
        }
    }

    pub fn contains(self, value: f32) -> bool {
        self.low <= value && value <= self.high
    }

    pub fn clamp(self, value: f32) -> f32 {
        let raised = if value < self.low { self.low } else { value };
        if raised > self.high { self.high } else { raised }
    }
}

/// [`Bounds`] as integers, which test a value in half the cycles, and with no FPU.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Window {
    first: u32,
    span: u32,
}

impl Window {
    pub fn new(Bounds { low, high }: Bounds) -> Self {
        // The two zeros are equal, and have neighbouring ranks.
        let first = Self::rank(if low == 0.0 { -0.0 } else { low }.to_bits());
        Self { first, span: Self::rank((high + 0.0).to_bits()).wrapping_sub(first) }
    }

    pub fn bounds(self) -> Bounds {
        let value = |rank| f32::from_bits(Self::rank(rank));
        Bounds { low: value(self.first) + 0.0, high: value(self.first.wrapping_add(self.span)) }
    }

    /// Grows with the value, wrapping at zero, and is its own inverse. Infinities and NaN lie
    /// beyond all finite values.
    #[inline(always)]
    fn rank(bits: u32) -> u32 {
        bits ^ ((bits as i32 >> 31) as u32 >> 1)
    }

    #[inline(always)]
    pub fn contains(self, value: f32) -> bool {
        Self::rank(value.to_bits()).wrapping_sub(self.first) <= self.span
    }
}

/// What holds for one action.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Limit {
    pub bounds: Bounds,
    pub safe: f32,
    /// The largest change in one step.
    pub stride: f32,
    pub last: f32,
}

impl Limit {
    /// Where the rate limit lets the next action be.
    #[inline(always)]
    pub fn reach(&self) -> Bounds {
        Bounds { low: self.last - self.stride, high: self.last + self.stride }
    }

    /// Moves as near to `wanted` as it may.
    #[inline(always)]
    pub fn advance(&mut self, wanted: f32) -> f32 {
        self.last = self.bounds.clamp(self.reach().clamp(wanted));
        self.last
    }

    fn new(index: u32, ours: &Channel, theirs: &Channel, period_us: u32) -> Result<Self, ArmError> {
        let empty = ArmError::EmptyActionRange { index };
        let (safe, own) = (ours.safe.or(theirs.safe), Bounds::shared(ours, ours).ok_or(empty)?);
        if safe.is_some_and(|safe| !own.contains(safe)) {
            return Err(ArmError::SafeActionOutOfBounds { index });
        }
        let safe = safe.unwrap_or(f32::NAN);
        let mut stride = f32::INFINITY;
        for rate in [ours.max_rate, theirs.max_rate].into_iter().flatten() {
            let change = rate * period_us as f32 / 1e6;
            let change = if ours.discrete { libm::floorf(change) } else { change };
            stride = if change > 0.0 { stride.min(change) } else { return Err(empty) };
        }
        Ok(Self { bounds: Bounds::shared(ours, theirs).ok_or(empty)?, safe, stride, last: safe })
    }
}

/// What holds for one channel, at its index in the firmware.
pub(crate) enum Derived {
    /// Its range, and the wider one that is tolerated.
    Observation(Bounds, Bounds),
    /// The safe value is NaN if nobody states one. Last is its ramp's time.
    Action(Limit, Joint, u32),
}

/// The period of a policy that binds to this firmware, or of the firmware alone.
pub(crate) fn period_us(firmware: &Interface, image: Option<&Image>) -> Result<u32, ArmError> {
    image.map(|image| image.check_binds(firmware)).transpose().map_err(ArmError::Mismatch)?;
    let period_us = image.and_then(Image::period_us).or(firmware.period_us);
    period_us.filter(|period| (1..=LONGEST_PERIOD_US).contains(period)).ok_or(ArmError::NoPeriod)
}

/// Works out each channel's limits, for a policy that binds to this firmware.
pub(crate) fn derive(
    firmware: &Interface,
    image: Option<&Image>,
    period_us: u32,
    keep: &mut dyn FnMut(usize, Derived) -> Result<(), ArmError>,
) -> Result<(), ArmError> {
    let is_table = image.is_some_and(|image| image.mapping() == Mapping::Table);
    for side in [Side::Observation, Side::Action] {
        let (own, mut bound) = (firmware.channels(side), image.map(|it| it.bound(side, firmware)));
        for (position, alone) in own.iter().enumerate() {
            let (theirs, place) =
                bound.as_mut().and_then(Iterator::next).unwrap_or((*alone, position));
            let (ours, index) = (own.get(place).unwrap_or(alone), place as u32);
            let derived = match side {
                Side::Observation => observation(index, ours, &theirs)?,
                Side::Action => {
                    let limit = Limit::new(index, ours, &theirs, period_us)?;
                    action(firmware, index, [ours, &theirs], limit, ours.discrete || is_table)?
                }
            };
            keep(place, derived)?;
        }
    }
    Ok(())
}

fn observation(index: u32, ours: &Channel, theirs: &Channel) -> Result<Derived, ArmError> {
    let bounds = Bounds::shared(ours, theirs).ok_or(ArmError::EmptyObservationRange { index })?;
    // Whole numbers have no rounding to allow for.
    let is_exact = ours.discrete || theirs.discrete;
    Ok(Derived::Observation(bounds, if is_exact { bounds } else { bounds.with_margin() }))
}

fn action(
    firmware: &Interface,
    index: u32,
    [ours, theirs]: [&Channel; 2],
    limit: Limit,
    is_choice: bool,
) -> Result<Derived, ArmError> {
    let mut joint = Joint {
        observation: UNMEASURED,
        holds: 0,
        settle_us: 0,
        travel: Bounds::shared(ours, ours).unwrap_or(limit.bounds),
        reading: f32::NAN,
        ramp_to: f32::NAN,
        gap: if is_choice { f32::NAN } else { 0.0 },
    };
    let Some(Follow { observation, holds, ramp_to, ramp_us, settle_us }) =
        Follow::shared(ours, theirs)
    else {
        return Ok(Derived::Action(limit, joint, 0));
    };
    let measures = |it: &Channel| {
        it.name == observation
            && (it.unit == ours.unit || it.unit.is_empty() || ours.unit.is_empty())
    };
    let found = firmware.observations.iter().position(measures).filter(|_| !ours.discrete);
    joint.observation = found.ok_or(ArmError::CannotFollow { index })? as u32;
    (joint.holds, joint.settle_us) = (holds.into(), settle_us);
    if ramp_us > 0 {
        let within = limit.bounds.contains(ramp_to).then_some(ramp_to);
        joint.ramp_to = within.ok_or(ArmError::RampOutOfBounds { index })?;
    }
    Ok(Derived::Action(limit, joint, ramp_us))
}
