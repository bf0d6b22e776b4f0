//! A policy that is ready to act: a verified image and its scratch memory.

use crate::execute::execute;
use crate::format::{Encoding, Span};
use crate::kernel::{copy_short, first_non_finite};
use crate::memory::Memory;
use crate::operator::relu;
use crate::{Fault, Image, LoadError, Mapping};

/// Whether a step's values stayed in the range that a quantised policy was calibrated for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub enum Range {
    /// They did. An `f32` policy always says so.
    Calibrated,
    /// One was cut to that range, so the action may differ from the `f32` policy's.
    Saturated,
}

/// Runs an image in place. All of its changing memory is the caller's scratch.
#[derive(Debug)]
pub struct Policy<'a> {
    pub(crate) image: Image<'a>,
    pub(crate) scratch: &'a mut [f32],
}

impl<'a> Policy<'a> {
    /// Verifies `bytes` and runs the image's self-test: a pass over the bytes, and two steps.
    ///
    /// `scratch` needs [`Image::scratch_len`] values: a quarter of `haltere inspect`'s RAM.
    pub fn load(bytes: &'a [u8], scratch: &'a mut [f32]) -> Result<Self, LoadError> {
        Self::new(Image::verify(bytes)?, scratch)
    }

    /// Runs the self-test of an image that is already verified. Refuses a raw one.
    pub fn new(image: Image<'a>, scratch: &'a mut [f32]) -> Result<Self, LoadError> {
        if image.mapping() == Mapping::Raw {
            return Err(LoadError::Raw);
        }
        Self::new_raw(image, scratch)
    }

    /// As [`Self::new`], but also takes a raw image, whose output must not drive a plant.
    pub fn new_raw(image: Image<'a>, scratch: &'a mut [f32]) -> Result<Self, LoadError> {
        let mut policy = Self::resume(image, scratch)?;
        policy.scratch.iter_mut().take(image.scratch_len()).for_each(|word| *word = 0.0);
        policy.self_test()?;
        Ok(policy)
    }

    /// Takes up `image` again with the scratch that it last ran in, state intact, in constant time.
    ///
    /// This is for an owner of both that cannot also hold the borrow between steps. It runs no
    /// self-test and takes raw images, so start with [`Self::new`].
    #[inline]
    pub fn resume(image: Image<'a>, scratch: &'a mut [f32]) -> Result<Self, LoadError> {
        if scratch.len() < image.scratch_len() {
            let (needed, given) = (image.header.scratch_len, scratch.len() as u32);
            return Err(LoadError::ScratchTooSmall { needed, given });
        }
        Ok(Self { image, scratch })
    }

    fn self_test(&mut self) -> Result<(), LoadError> {
        let header = self.image.header;
        let mut vectors = header.tests.of(self.image.constants);
        let mut step = 0;
        while let Some(observation) = vectors.split_off(..header.observation_len as usize) {
            let expected = vectors.split_off(..header.action.len as usize).unwrap_or_default();
            let ran = self.act(observation).is_ok();
            let mut pairs = header.action.of(self.scratch).iter().zip(expected);
            if !ran || pairs.any(|(got, want)| got.to_bits() != want.to_bits()) {
                return Err(LoadError::SelfTest { step });
            }
            step += 1;
        }
        self.reset();
        Ok(())
    }

    /// One control step, in no more than the cycles that `haltere inspect` gives.
    ///
    /// A fault leaves `action` as it was, and clears recurrent state.
    #[inline]
    pub fn step(&mut self, observation: &[f32], action: &mut [f32]) -> Result<Range, Fault> {
        self.check_counts(observation.len(), action.len())?;
        let range = self.act(observation)?;
        copy_short(action, self.scratch_at(self.image.header.action));
        Ok(range)
    }

    #[inline(always)]
    pub(crate) fn check_counts(
        &mut self,
        observations: usize,
        actions: usize,
    ) -> Result<(), Fault> {
        let (takes, gives) = (self.image.header.observation_len, self.image.header.action.len);
        if observations != takes as usize {
            return self
                .fail(Fault::ObservationCount { expected: takes, given: observations as u32 });
        }
        if actions != gives as usize {
            return self.fail(Fault::ActionCount { expected: gives, given: actions as u32 });
        }
        Ok(())
    }

    /// Leaves the action in scratch. `observation` has the length that the header states.
    #[inline(always)]
    fn act(&mut self, observation: &[f32]) -> Result<Range, Fault> {
        if let Some(index) = first_non_finite(observation) {
            return self.fail(Fault::NonFiniteObservation { index });
        }
        // SAFETY: this is the whole verified program, and both callers checked the length.
        let range = unsafe { self.run(self.image.program, observation) }?;
        self.finish()?;
        Ok(range)
    }

    /// # Safety
    /// `program` is whole instructions of this image. If they read `observation`, it has the
    /// length that the header states.
    #[inline(never)]
    pub(crate) unsafe fn run(
        &mut self,
        program: &[u32],
        observation: &[f32],
    ) -> Result<Range, Fault> {
        let memory = Memory::new(self.scratch, self.image.constants, observation);
        // SAFETY: the caller's promise; every constructor checks the length of scratch.
        unsafe { execute(program, &memory) }.or_else(|fault| self.fail(fault))
    }

    /// Checks the action, and records it as applied until the caller says otherwise.
    #[inline(always)]
    pub(crate) fn finish(&mut self) -> Result<(), Fault> {
        let (action, applied) = (self.image.header.action, self.image.header.applied_action);
        if let Some(index) = first_non_finite(self.scratch_at(action)) {
            return self.fail(Fault::NonFiniteAction { index });
        }
        if applied.len > 0 {
            let scratch = core::cell::Cell::from_mut(&mut *self.scratch).as_slice_of_cells();
            applied
                .of(scratch)
                .iter()
                .zip(action.of(scratch))
                .for_each(|(to, from)| to.set(from.get()));
        }
        Ok(())
    }

    #[cold]
    pub(crate) fn fail<T>(&mut self, fault: Fault) -> Result<T, Fault> {
        self.reset();
        Err(fault)
    }

    #[inline(always)]
    pub(crate) fn scratch_at(&self, span: Span) -> &[f32] {
        span.of(self.scratch)
    }

    /// Clears recurrent state and history. Call it when an episode starts.
    pub fn reset(&mut self) {
        self.scratch.iter_mut().take(self.image.state_len()).for_each(|word| *word = 0.0);
    }

    /// Says what was applied in place of the last step's action, as after a rate limit.
    /// It matters only to a policy that observes its previous applied action.
    #[inline]
    pub fn set_applied(&mut self, action: &[f32]) {
        let span = self.image.header.applied_action;
        let applied = self.scratch.iter_mut().skip(span.start.offset() as usize);
        applied.take(span.len as usize).zip(action).for_each(|(to, from)| *to = *from);
    }

    /// The last hidden layer after the latest step; empty if the image marks none.
    pub fn hidden(&self) -> impl ExactSizeIterator<Item = f32> + Clone + '_ {
        let hidden = self.image.header.hidden;
        let floats = self.scratch_at(hidden.span());
        let integers: &[i16] = bytemuck::must_cast_slice(floats);
        (0..hidden.units as usize).map(move |unit| match hidden.encoding {
            Encoding::Float => floats.get(unit).map_or(0.0, |&value| value),
            Encoding::BeforeRelu => floats.get(unit).map_or(0.0, |&value| relu(value)),
            Encoding::Integer(step) => {
                integers.get(unit).map_or(0.0, |&value| f32::from(value) * step)
            }
        })
    }

    /// The scores behind the latest discrete choice; empty for a continuous policy.
    pub fn preferences(&self) -> &[f32] {
        self.scratch_at(self.image.header.preferences)
    }

    /// The image that it runs.
    pub fn image(&self) -> &Image<'a> {
        &self.image
    }

    /// Gives the scratch memory back, for the next policy.
    pub fn into_scratch(self) -> &'a mut [f32] {
        self.scratch
    }
}
