//! Checks what goes into a policy, and limits what comes out.

use bytemuck::{Pod, Zeroable};
use haltere_runtime::{Channel, Image, Interface};

use crate::{ArmError, Fault};

/// Two of these fit half the range of the clock, so that wrapping comparisons stay unambiguous.
const LONGEST_PERIOD_US: u32 = 1 << 29;

/// Always finite, so that one test also rejects infinities and NaN.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Bounds {
    low: f32,
    high: f32,
}

impl Bounds {
    /// What both channels allow, unless that is nothing.
    fn shared(firmware: &Channel, policy: &Channel) -> Option<Self> {
        let low = firmware.low.max(policy.low).max(f32::MIN);
        let high = firmware.high.min(policy.high).min(f32::MAX);
        (firmware.low <= firmware.high && low <= high).then_some(Self { low, high })
    }

    fn contains(self, value: f32) -> bool {
        self.low <= value && value <= self.high
    }

    fn clamp(self, value: f32) -> f32 {
        let raised = if value < self.low { self.low } else { value };
        if raised > self.high { self.high } else { raised }
    }
}

/// [`Bounds`] as integers, which test a value in half the cycles, and with no FPU.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Window {
    first: u32,
    span: u32,
}

impl Window {
    fn new(Bounds { low, high }: Bounds) -> Self {
        // The two zeros are equal, and have neighbouring ranks.
        let first = Self::rank(if low == 0.0 { -0.0 } else { low });
        Self { first, span: Self::rank(high + 0.0).wrapping_sub(first) }
    }

    /// Grows with the value, wrapping at zero. Infinities and NaN lie beyond all finite values.
    #[inline(always)]
    fn rank(value: f32) -> u32 {
        let bits = value.to_bits();
        bits ^ ((bits as i32 >> 31) as u32 >> 1)
    }

    #[inline(always)]
    fn contains(self, value: f32) -> bool {
        Self::rank(value).wrapping_sub(self.first) <= self.span
    }
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Limit {
    bounds: Bounds,
    safe: f32,
    /// The largest change in one step.
    stride: f32,
    last: f32,
}

impl Limit {
    fn new(index: u32, ours: &Channel, theirs: &Channel, period_us: u32) -> Result<Self, ArmError> {
        let safe = ours.safe.or(theirs.safe).ok_or(ArmError::NoSafeAction { index })?;
        let empty = ArmError::EmptyActionRange { index };
        if !Bounds::shared(ours, ours).ok_or(empty)?.contains(safe) {
            return Err(ArmError::SafeActionOutOfBounds { index });
        }
        let mut stride = f32::INFINITY;
        for rate in [ours.max_rate, theirs.max_rate].into_iter().flatten() {
            let change = rate * period_us as f32 / 1e6;
            let change = if ours.discrete { libm::floorf(change) } else { change };
            stride = if change > 0.0 { stride.min(change) } else { return Err(empty) };
        }
        Ok(Self { bounds: Bounds::shared(ours, theirs).ok_or(empty)?, safe, stride, last: safe })
    }
}

/// Ranges, bounds, rate limits and the safe action: the tighter of the firmware's and the policy's.
///
/// Each check takes time in proportion to the number of channels.
pub struct Guard<'m> {
    observations: &'m mut [Window],
    actions: &'m mut [Limit],
    /// Zero until limits have been adopted.
    period_us: u32,
}

impl<'m> Guard<'m> {
    /// The `f32`s of memory that a guard needs.
    pub const fn memory_len(observations: usize, actions: usize) -> usize {
        (observations * size_of::<Window>() + actions * size_of::<Limit>()) / size_of::<f32>()
    }

    /// A guard for `image` on this firmware, or for a learner that has no image.
    pub fn new(
        firmware: &Interface,
        image: Option<&Image>,
        memory: &'m mut [f32],
    ) -> Result<Self, ArmError> {
        let mut guard = Self::firmware_only(firmware, memory)?;
        guard.adopt(firmware, image)?;
        Ok(guard)
    }

    /// Knows only those safe values that the firmware states. The others are NaN.
    pub(crate) fn firmware_only(
        firmware: &Interface,
        memory: &'m mut [f32],
    ) -> Result<Self, ArmError> {
        let bounds_len = Self::memory_len(firmware.observations.len(), 0);
        let needed = Self::memory_len(firmware.observations.len(), firmware.actions.len());
        let short = ArmError::MemoryTooSmall { needed: needed as u32, given: memory.len() as u32 };
        let used = memory.get_mut(..needed).ok_or(short)?;
        used.fill(f32::NAN);
        let (bounds, limits) = used.split_at_mut_checked(bounds_len).ok_or(short)?;
        let observations = bytemuck::try_cast_slice_mut(bounds).map_err(|_| short)?;
        let actions: &mut [Limit] = bytemuck::try_cast_slice_mut(limits).map_err(|_| short)?;
        for ((limit, channel), index) in actions.iter_mut().zip(firmware.actions).zip(0..) {
            if let Some(safe) = channel.safe {
                if !Bounds::shared(channel, channel).is_some_and(|bounds| bounds.contains(safe)) {
                    return Err(ArmError::SafeActionOutOfBounds { index });
                }
                (limit.safe, limit.last) = (safe, safe);
            }
        }
        Ok(Self { observations, actions, period_us: 0 })
    }

    /// Whether a guard could be made. If so, returns the control period in microseconds.
    pub fn check(firmware: &Interface, image: Option<&Image>) -> Result<u32, ArmError> {
        derive(firmware, image, |_, _| {}, |_, _| {})
    }

    /// Takes on the limits of another policy, or fails and changes nothing. Rate limits go on
    /// from the last action.
    pub(crate) fn adopt(
        &mut self,
        firmware: &Interface,
        image: Option<&Image>,
    ) -> Result<(), ArmError> {
        Self::check(firmware, image)?;
        let keep_bounds = |index: usize, bounds| {
            if let Some(slot) = self.observations.get_mut(index) {
                *slot = Window::new(bounds);
            }
        };
        let keep_limit = |index: usize, limit: Limit| {
            if let Some(slot) = self.actions.get_mut(index) {
                let last = if slot.last.is_finite() { slot.last } else { limit.safe };
                *slot = Limit { last, ..limit };
            }
        };
        self.period_us = derive(firmware, image, keep_bounds, keep_limit)?;
        Ok(())
    }

    /// Microseconds between steps. Rate limits assume it.
    pub fn period_us(&self) -> u32 {
        self.period_us
    }

    /// Rejects an observation that is not finite or not in range.
    #[inline]
    pub fn check_observation(&self, observation: &[f32]) -> Result<(), Fault> {
        same_len(self.observations.len(), observation.len())?;
        let pass = |values: &[f32], windows: &[Window]| {
            values.iter().zip(windows).all(|(&value, window)| window.contains(value))
        };
        // Four at a time, which the compiler unrolls.
        let (values, last_values) = observation.as_chunks::<4>();
        let (windows, last_windows) = self.observations.as_chunks::<4>();
        let passed = values.iter().zip(windows).all(|(values, windows)| pass(values, windows));
        if passed && pass(last_values, last_windows) {
            Ok(())
        } else {
            Err(self.blame(observation))
        }
    }

    #[cold]
    fn blame(&self, observation: &[f32]) -> Fault {
        let mut channels = observation.iter().zip(&*self.observations).zip(0..);
        match channels.find(|((value, window), _)| !window.contains(**value)) {
            Some(((&value, _), index)) if value.is_finite() => {
                Fault::ObservationOutOfRange { index, value }
            }
            found => Fault::NonFiniteObservation { index: found.map_or(0, |(_, index)| index) },
        }
    }

    /// Writes the nearest action to `wanted` that keeps the bounds and rate limits.
    ///
    /// After an error, call [`make_safe`](Self::make_safe). Where the last action was outside the
    /// bounds, as a safe one may be, the bounds win over the rate.
    #[inline]
    pub fn limit(&mut self, wanted: &[f32], action: &mut [f32]) -> Result<(), Fault> {
        same_len(self.actions.len(), wanted.len())?;
        same_len(self.actions.len(), action.len())?;
        let channels = self.actions.iter_mut().zip(wanted).zip(action);
        for ((limit, &value), action) in channels {
            // Not finite, in one instruction.
            if value.to_bits() << 1 >= f32::INFINITY.to_bits() << 1 {
                return Err(blame_action(wanted));
            }
            let reach = Bounds { low: limit.last - limit.stride, high: limit.last + limit.stride };
            limit.last = limit.bounds.clamp(reach.clamp(value));
            *action = limit.last;
        }
        Ok(())
    }

    /// Writes the safe action, whatever the rate limits say.
    pub fn make_safe(&mut self, action: &mut [f32]) {
        for (limit, action) in self.actions.iter_mut().zip(action) {
            (limit.last, *action) = (limit.safe, limit.safe);
        }
    }

    /// Notes what another controller commanded, so that a hand-over keeps the rate limits.
    pub fn follow(&mut self, action: &[f32]) {
        for (limit, &value) in self.actions.iter_mut().zip(action) {
            limit.last = if value.is_finite() { value } else { limit.safe };
        }
    }
}

/// Works out each channel's limits, and returns the period.
fn derive(
    firmware: &Interface,
    image: Option<&Image>,
    mut observation: impl FnMut(usize, Bounds),
    mut action: impl FnMut(usize, Limit),
) -> Result<u32, ArmError> {
    image.map_or(Ok(()), |image| image.check_fits(firmware)).map_err(ArmError::Mismatch)?;
    let period_us = image.and_then(Image::period_us).or(firmware.period_us);
    let period_us = period_us.filter(|period| (1..=LONGEST_PERIOD_US).contains(period));
    let period_us = period_us.ok_or(ArmError::NoPeriod)?;

    let mut theirs = image.map(Image::observations).into_iter().flatten();
    for (index, ours) in firmware.observations.iter().enumerate() {
        let bounds = Bounds::shared(ours, &theirs.next().unwrap_or(*ours));
        observation(index, bounds.ok_or(ArmError::EmptyObservationRange { index: index as u32 })?);
    }
    let mut theirs = image.map(Image::actions).into_iter().flatten();
    for (index, ours) in firmware.actions.iter().enumerate() {
        action(index, Limit::new(index as u32, ours, &theirs.next().unwrap_or(*ours), period_us)?);
    }
    Ok(period_us)
}

#[inline]
fn same_len(needed: usize, given: usize) -> Result<(), Fault> {
    let wrong = Fault::WrongLength { needed: needed as u32, given: given as u32 };
    if needed == given { Ok(()) } else { Err(wrong) }
}

#[cold]
fn blame_action(wanted: &[f32]) -> Fault {
    Fault::NonFiniteAction { index: wanted.iter().take_while(|it| it.is_finite()).count() as u32 }
}
