//! Checks what goes into a policy, and limits what comes out.

mod handover;

use bytemuck::{Pod, Zeroable};
use haltere_runtime::{Image, Interface, Range};

use crate::limits::{self, Bounds, Derived, Limit, Window, derive};
use crate::transition::{Joint, Phase};
use crate::{ArmError, Fault};

/// Saturation is a fault once it has lasted for this many steps, and for this long.
const SATURATED_STEPS: u32 = 20;
const SATURATED_US: u32 = 100_000;
/// A saturated step outweighs this many others, so that saturation on and off adds up too.
const SATURATION_WEIGHT: u32 = 2;

/// Stands in where only safe values and ranges matter. It leaves every rate limit room to move.
const ANY_PERIOD_US: u32 = u32::MAX;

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
/// [`limit`](Self::limit). After a [`start`](Self::start), [`ramp`](Self::ramp) takes the place of
/// the last three for a while. Each takes time in proportion to the number of channels, which are
/// in the firmware's order.
pub struct Guard<'m> {
    observations: &'m mut [Window],
    /// Each observation's range with its margin.
    tolerated: &'m mut [Bounds],
    watches: &'m mut [Watch],
    actions: &'m mut [Limit],
    joints: &'m mut [Joint],
    /// Whether any action follows an observation.
    follows: bool,
    ramp_steps: u32,
    /// How long the safe action has stood since the joints were last known.
    stopped_us: u32,
    phase: Phase,
    /// Zero until limits have been adopted.
    period_us: u32,
    saturation: u32,
}

impl<'m> Guard<'m> {
    /// The `f32`s of memory that a guard needs.
    pub const fn memory_len(observations: usize, actions: usize) -> usize {
        let each = size_of::<Window>() + size_of::<Bounds>() + size_of::<Watch>();
        (observations * each + actions * (size_of::<Limit>() + size_of::<Joint>()))
            / size_of::<f32>()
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
        let mut guard = Self {
            observations: carve(free, observations.len()).ok_or(short)?,
            tolerated: carve(free, observations.len()).ok_or(short)?,
            watches: carve(free, noisy.clone().count()).ok_or(short)?,
            actions: carve(free, actions.len()).ok_or(short)?,
            joints: carve(free, actions.len()).ok_or(short)?,
            follows: false,
            ramp_steps: 0,
            stopped_us: 0,
            phase: Phase::Steady,
            period_us: 0,
            saturation: 0,
        };
        for (watch, (channel, index)) in guard.watches.iter_mut().zip(noisy) {
            let most_repeats = channel.frozen_after.saturating_sub(2);
            *watch = Watch { index, last: f32::NAN.to_bits(), repeats: 0, most_repeats };
        }
        guard.take_limits(firmware, None, ANY_PERIOD_US)?;
        Ok(guard)
    }

    /// Whether every action has a safe value.
    pub(crate) fn knows_safe_action(&self) -> bool {
        self.actions.iter().all(|limit| limit.safe.is_finite())
    }

    /// Whether a guard could be made. If so, returns the control period in microseconds.
    pub fn check(firmware: &Interface, image: Option<&Image>) -> Result<u32, ArmError> {
        let period_us = limits::period_us(firmware, image)?;
        derive(firmware, image, period_us, &mut require_safe_value).map(|()| period_us)
    }

    /// Takes the safe values that the firmware leaves to the policy, if that fits and has them all.
    pub(crate) fn adopt_safe_action(&mut self, firmware: &Interface, image: &Image) {
        let derived = || derive(firmware, Some(image), ANY_PERIOD_US, &mut require_safe_value);
        if image.check_binds(firmware).is_ok() && derived().is_ok() {
            _ = self.take_limits(firmware, Some(image), ANY_PERIOD_US);
        }
    }

    /// Takes on the limits of another policy, or fails and changes nothing. Rate limits go on
    /// from the last action.
    pub(crate) fn adopt(
        &mut self,
        firmware: &Interface,
        image: Option<&Image>,
    ) -> Result<(), ArmError> {
        self.period_us = Self::check(firmware, image)?;
        self.take_limits(firmware, image, self.period_us)
    }

    fn take_limits(
        &mut self,
        firmware: &Interface,
        image: Option<&Image>,
        period_us: u32,
    ) -> Result<(), ArmError> {
        (self.follows, self.ramp_steps) = (false, 0);
        let stopped_us = core::mem::take(&mut self.stopped_us);
        derive(firmware, image, period_us, &mut |index, derived| {
            match derived {
                Derived::Observation(bounds, tolerated) => {
                    let slots = self.observations.get_mut(index).zip(self.tolerated.get_mut(index));
                    slots.map(|slots| (*slots.0, *slots.1) = (Window::new(bounds), tolerated))
                }
                Derived::Action(limit, mut joint, ramp_us) => {
                    self.follows |= joint.follows();
                    self.ramp_steps = self.ramp_steps.max(ramp_us.div_ceil(period_us.max(1)));
                    self.actions.get_mut(index).zip(self.joints.get_mut(index)).map(|old| {
                        if old.1.observation == joint.observation {
                            // Where it has settled to, so that another policy's stop starts there.
                            let was_held = old.1.holds != 0 && old.1.reading.is_finite();
                            joint.note(if was_held {
                                old.1.safe(old.0.safe, stopped_us)
                            } else {
                                old.1.reading
                            });
                        }
                        let last = if old.0.last.is_finite() { old.0.last } else { limit.safe };
                        (*old.0, *old.1) = (Limit { last, ..limit }, joint);
                    })
                }
            };
            Ok(())
        })
    }

    /// Microseconds between steps. Rate limits assume it.
    pub fn period_us(&self) -> u32 {
        self.period_us
    }

    /// Forgets the repeated readings and the saturation of earlier steps, and any ramp or blend.
    pub fn forget(&mut self) {
        self.watches.iter_mut().for_each(|watch| watch.last = f32::NAN.to_bits());
        (self.saturation, self.phase) = (0, Phase::Steady);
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
        self.check_observation(observation).or_else(|_| self.clamp(observation))?;
        if self.follows {
            self.note_readings(observation);
        }
        Ok(())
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
        if let Phase::Blending { steps_left, steps } = self.phase {
            return self.limit_blend([steps_left, steps], wanted, action);
        }
        let channels = self.actions.iter_mut().zip(wanted).zip(action);
        for ((limit, &value), action) in channels {
            // Not finite, in one instruction.
            if value.to_bits() << 1 >= f32::INFINITY.to_bits() << 1 {
                return Err(blame_action(wanted));
            }
            *action = limit.advance(value);
        }
        Ok(())
    }

    /// Writes the safe action, whatever the rate limits say. It ends a ramp or blend.
    pub fn make_safe(&mut self, action: &mut [f32]) {
        self.phase = Phase::Steady;
        for ((limit, joint), action) in self.actions.iter_mut().zip(&mut *self.joints).zip(action) {
            if joint.holds == 0 {
                // It is about to be elsewhere, which a later policy that holds must not undo.
                joint.reading = f32::NAN;
            }
            limit.last = joint.safe(limit.safe, self.stopped_us);
            *action = limit.last;
        }
    }

    /// Hears that the safe action has stood for `elapsed_us` more, which moves joints that settle.
    pub fn wait(&mut self, elapsed_us: u32) {
        self.stopped_us = self.stopped_us.saturating_add(elapsed_us);
    }

    /// Notes what another controller commanded, so that a hand-over keeps the rate limits.
    pub fn follow(&mut self, action: &[f32]) {
        self.stopped_us = 0;
        for ((limit, joint), &value) in self.actions.iter_mut().zip(&mut *self.joints).zip(action) {
            limit.last = if value.is_finite() { value } else { limit.safe };
            // That is nearer the truth than a reading from before it drove.
            joint.note(value);
        }
    }
}

fn require_safe_value(index: usize, derived: Derived) -> Result<(), ArmError> {
    match derived {
        Derived::Action(limit, ..) if limit.safe.is_nan() => {
            Err(ArmError::NoSafeAction { index: index as u32 })
        }
        _ => Ok(()),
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
