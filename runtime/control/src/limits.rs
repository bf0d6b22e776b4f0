//! Each channel's limits, from what the firmware and the policy state.

use bytemuck::{Pod, Zeroable};
use haltere_runtime::{Channel, Image, Interface};

use crate::ArmError;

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
    fn new(index: u32, ours: &Channel, theirs: &Channel, period_us: u32) -> Result<Self, ArmError> {
        let safe = safe_value(index, ours, theirs)?.ok_or(ArmError::NoSafeAction { index })?;
        let empty = ArmError::EmptyActionRange { index };
        let mut stride = f32::INFINITY;
        for rate in [ours.max_rate, theirs.max_rate].into_iter().flatten() {
            let change = rate * period_us as f32 / 1e6;
            let change = if ours.discrete { libm::floorf(change) } else { change };
            stride = if change > 0.0 { stride.min(change) } else { return Err(empty) };
        }
        Ok(Self { bounds: Bounds::shared(ours, theirs).ok_or(empty)?, safe, stride, last: safe })
    }
}

/// The firmware's safe value, or else the policy's. It must be within the firmware's bounds.
pub(crate) fn safe_value(
    index: u32,
    ours: &Channel,
    theirs: &Channel,
) -> Result<Option<f32>, ArmError> {
    let Some(safe) = ours.safe.or(theirs.safe) else { return Ok(None) };
    let bounds = Bounds::shared(ours, ours).ok_or(ArmError::EmptyActionRange { index })?;
    if bounds.contains(safe) {
        Ok(Some(safe))
    } else {
        Err(ArmError::SafeActionOutOfBounds { index })
    }
}

/// Works out each channel's limits, and returns the period. An observation's are its range, and
/// the wider one that is tolerated.
pub(crate) fn derive(
    firmware: &Interface,
    image: Option<&Image>,
    mut observation: impl FnMut(usize, Bounds, Bounds),
    mut action: impl FnMut(usize, Limit),
) -> Result<u32, ArmError> {
    image.map_or(Ok(()), |image| image.check_fits(firmware)).map_err(ArmError::Mismatch)?;
    let period_us = image.and_then(Image::period_us).or(firmware.period_us);
    let period_us = period_us.filter(|period| (1..=LONGEST_PERIOD_US).contains(period));
    let period_us = period_us.ok_or(ArmError::NoPeriod)?;

    let mut policy = image.map(Image::observations).into_iter().flatten();
    for (index, ours) in firmware.observations.iter().enumerate() {
        let theirs = policy.next().unwrap_or(*ours);
        let bounds = Bounds::shared(ours, &theirs);
        let bounds = bounds.ok_or(ArmError::EmptyObservationRange { index: index as u32 })?;
        // Whole numbers have no rounding to allow for.
        let is_exact = ours.discrete || theirs.discrete;
        observation(index, bounds, if is_exact { bounds } else { bounds.with_margin() });
    }
    let mut policy = image.map(Image::actions).into_iter().flatten();
    for (index, ours) in firmware.actions.iter().enumerate() {
        action(index, Limit::new(index as u32, ours, &policy.next().unwrap_or(*ours), period_us)?);
    }
    Ok(period_us)
}
