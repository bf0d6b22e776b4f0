//! Checks what goes into a policy, and limits what comes out.

use bytemuck::{Pod, Zeroable};
use haltere_runtime::{Image, Interface, Range};

use crate::limits::{Bounds, Limit, Window, derive, safe_value};
use crate::{ArmError, Fault};

/// Saturation is a fault once it has lasted for this many steps, and for this long.
const SATURATED_STEPS: u32 = 20;
const SATURATED_US: u32 = 100_000;
/// A saturated step outweighs this many others, so that saturation on and off adds up too.
const SATURATION_WEIGHT: u32 = 2;

/// Watches one noisy observation.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Watch {
    index: u32,
    /// The bits of the last reading.
    last: u32,
    /// How many readings in a row had them, after the first.
    repeats: u16,
    most_repeats: u16,
}

/// Ranges, bounds, rate limits and the safe action: the tighter of the firmware's and the policy's.
///
/// A step is [`admit`](Self::admit), the policy, [`note_range`](Self::note_range) and
/// [`limit`](Self::limit). Each takes time in proportion to the number of channels.
pub struct Guard<'m> {
    observations: &'m mut [Window],
    /// Each observation's range with its margin.
    tolerated: &'m mut [Bounds],
    watches: &'m mut [Watch],
    actions: &'m mut [Limit],
    /// Zero until limits have been adopted.
    period_us: u32,
    saturation: u32,
}

impl<'m> Guard<'m> {
    /// The `f32`s of memory that a guard needs.
    pub const fn memory_len(observations: usize, actions: usize) -> usize {
        let each = size_of::<Window>() + size_of::<Bounds>() + size_of::<Watch>();
        (observations * each + actions * size_of::<Limit>()) / size_of::<f32>()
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
        let Interface { observations, actions, .. } = *firmware;
        let needed = Self::memory_len(observations.len(), actions.len());
        let short = ArmError::MemoryTooSmall { needed: needed as u32, given: memory.len() as u32 };
        let free = &mut memory.get_mut(..needed).ok_or(short)?;
        free.fill(f32::NAN);
        let noisy = observations.iter().zip(0..).filter(|(channel, _)| channel.frozen_after > 0);
        let guard = Self {
            observations: carve(free, observations.len()).ok_or(short)?,
            tolerated: carve(free, observations.len()).ok_or(short)?,
            watches: carve(free, noisy.clone().count()).ok_or(short)?,
            actions: carve(free, actions.len()).ok_or(short)?,
            period_us: 0,
            saturation: 0,
        };
        for (watch, (channel, index)) in guard.watches.iter_mut().zip(noisy) {
            let most_repeats = channel.frozen_after.saturating_sub(2);
            *watch = Watch { index, last: f32::NAN.to_bits(), repeats: 0, most_repeats };
        }
        for ((limit, channel), index) in guard.actions.iter_mut().zip(actions).zip(0..) {
            limit.safe = safe_value(index, channel, channel)?.unwrap_or(f32::NAN);
            limit.last = limit.safe;
        }
        Ok(guard)
    }

    /// Whether every action has a safe value.
    pub(crate) fn knows_safe_action(&self) -> bool {
        self.actions.iter().all(|limit| limit.safe.is_finite())
    }

    /// Takes the safe values that the firmware leaves to the policy, if that fits and has them all.
    pub(crate) fn adopt_safe_action(&mut self, firmware: &Interface, image: &Image) {
        let values = || {
            let channels = firmware.actions.iter().zip(image.actions());
            channels.map(|(ours, theirs)| safe_value(0, ours, &theirs).ok().flatten())
        };
        if image.check_fits(firmware).is_ok() && values().all(|safe| safe.is_some()) {
            self.actions.iter_mut().zip(values().flatten()).for_each(|(to, safe)| to.safe = safe);
        }
    }

    /// Whether a guard could be made. If so, returns the control period in microseconds.
    pub fn check(firmware: &Interface, image: Option<&Image>) -> Result<u32, ArmError> {
        derive(firmware, image, |_, _, _| {}, |_, _| {})
    }

    /// Takes on the limits of another policy, or fails and changes nothing. Rate limits go on
    /// from the last action.
    pub(crate) fn adopt(
        &mut self,
        firmware: &Interface,
        image: Option<&Image>,
    ) -> Result<(), ArmError> {
        Self::check(firmware, image)?;
        let keep_bounds = |index: usize, bounds, tolerated| {
            if let Some(slots) = self.observations.get_mut(index).zip(self.tolerated.get_mut(index))
            {
                (*slots.0, *slots.1) = (Window::new(bounds), tolerated);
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

    /// Forgets the readings and the saturation of earlier steps.
    pub fn forget(&mut self) {
        self.watches.iter_mut().for_each(|watch| watch.last = f32::NAN.to_bits());
        self.saturation = 0;
    }

    /// Rejects an observation that is not finite, is frozen, or is out of range by more than a
    /// margin of about 0.1%. Within that margin, it is clamped.
    #[inline]
    pub fn admit(&mut self, observation: &mut [f32]) -> Result<(), Fault> {
        for watch in &mut *self.watches {
            let Some(&value) = observation.get(watch.index as usize) else { break };
            if value.to_bits() != watch.last {
                (watch.last, watch.repeats) = (value.to_bits(), 0);
            } else if watch.repeats < watch.most_repeats {
                watch.repeats += 1;
            } else if value.is_finite() {
                return Err(Fault::FrozenObservation { index: watch.index, value });
            }
        }
        self.check_observation(observation).or_else(|_| self.clamp(observation))
    }

    #[cold]
    fn clamp(&self, observation: &mut [f32]) -> Result<(), Fault> {
        let ranges = self.observations.iter().zip(&*self.tolerated);
        for (value, (window, tolerated)) in observation.iter_mut().zip(ranges) {
            if !window.contains(*value) && tolerated.contains(*value) {
                *value = window.bounds().clamp(*value);
            }
        }
        self.check_observation(observation)
    }

    /// Rejects an observation that is not finite or not in range, with no margin.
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

    /// Hears whether a quantized policy's step saturated. That is a fault once it has lasted for
    /// 20 steps and 0.1 s, or for longer on more than a third of the steps.
    #[inline]
    pub fn note_range(&mut self, range: Range) -> Result<(), Fault> {
        if range == Range::Calibrated {
            self.saturation = self.saturation.saturating_sub(1);
            return Ok(());
        }
        core::hint::cold_path();
        let steps = SATURATED_US.checked_div(self.period_us).unwrap_or(0).max(SATURATED_STEPS);
        self.saturation = self.saturation.saturating_add(SATURATION_WEIGHT);
        if self.saturation < steps * SATURATION_WEIGHT { Ok(()) } else { Err(Fault::Saturated) }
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

/// Takes `count` values from the front of `memory`.
fn carve<'m, T: Pod>(memory: &mut &'m mut [f32], count: usize) -> Option<&'m mut [T]> {
    let words = memory.split_off_mut(..count * (size_of::<T>() / size_of::<f32>()))?;
    bytemuck::try_cast_slice_mut(words).ok()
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
