//! A policy that is ready to act: a verified image and its scratch memory.

use crate::cursor::Cursor;
use crate::execute::{Range, execute};
use crate::format::{Dequantize, Encoding, Span};
use crate::kernel::{all_finite, copy_words, keep_rolled, relu};
use crate::memory::Memory;
use crate::{Fault, Image, LoadError, Mapping};
use core::slice;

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

    #[inline(never)]
    fn self_test(&mut self) -> Result<(), LoadError> {
        let header = self.image.header;
        let mut vectors = header.tests.of(self.image.constants);
        let mut step = 0;
        while let Some(observation) = vectors.split_off(..header.observation_len as usize) {
            let expected = vectors.split_off(..header.action.len as usize).unwrap_or_default();
            // SAFETY: the observation has the stated length.
            let got = unsafe { self.act(observation) }
                .map(|(_, action)| bytemuck::must_cast_slice::<_, u32>(action));
            if got != Ok(bytemuck::must_cast_slice(expected)) {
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
        // SAFETY: both have the stated lengths, which are not zero.
        unsafe {
            let (range, result) = self.act(observation)?;
            copy_words(action.as_mut_ptr(), result.as_ptr(), result.len());
            Ok(range)
        }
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

    /// A step that leaves the action in scratch.
    ///
    /// # Safety
    /// `observation` has the length that the header states.
    #[inline(always)]
    unsafe fn act(&mut self, observation: &[f32]) -> Result<(Range, &[f32]), Fault> {
        // SAFETY: the caller's promise. No verified length is zero, and this is the whole program.
        unsafe {
            if !all_finite(observation) {
                return self
                    .fail(Fault::NonFiniteObservation { index: first_non_finite(observation) });
            }
            Ok((self.run(self.image.program, observation, None)?, self.finish()?))
        }
    }

    /// # Safety
    /// `program` is the rest of this image's program. If it reads `observation`, it has the
    /// length that the header states.
    #[inline(always)]
    pub(crate) unsafe fn run(
        &mut self,
        program: &[u32],
        observation: &[f32],
        stop_at: Option<&Dequantize>,
    ) -> Result<Range, Fault> {
        let memory = Memory::new(self.scratch, self.image.constants, observation);
        // SAFETY: the caller's promise; every constructor checks the length of scratch.
        unsafe { execute(Cursor::new(program), &memory, stop_at) }.or_else(|fault| self.fail(fault))
    }

    /// Checks the action, and records it as applied until the caller says otherwise.
    #[inline(always)]
    pub(crate) fn finish(&mut self) -> Result<&[f32], Fault> {
        let (action, applied) = (self.image.header.action, self.image.header.applied_action);
        // SAFETY: both spans are verified to lie in scratch. The action is not empty, and the
        // applied action is empty or as long.
        unsafe {
            if applied.len > 0 {
                let scratch = self.scratch.as_mut_ptr();
                let [to, from] =
                    [applied, action].map(|span| scratch.add(span.start.offset() as usize));
                copy_words(to, from, action.len as usize);
            }
            let values = slice::from_raw_parts(
                self.scratch.as_ptr().add(action.start.offset() as usize),
                action.len as usize,
            );
            if all_finite(values) {
                return Ok(values);
            }
            let index = first_non_finite(values);
            self.fail(Fault::NonFiniteAction { index })
        }
    }

    #[inline(always)]
    pub(crate) fn fail<T>(&mut self, fault: Fault) -> Result<T, Fault> {
        self.reset();
        Err(fault)
    }

    #[inline(always)]
    pub(crate) fn scratch_at(&self, span: Span) -> &[f32] {
        span.of(self.scratch)
    }

    /// Clears recurrent state and history. Call it when an episode starts.
    #[cold]
    #[inline(never)]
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
            Encoding::Integer => {
                integers.get(unit).map_or(0.0, |&value| f32::from(value) * hidden.step)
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

#[cold]
#[inline(never)]
fn first_non_finite(values: &[f32]) -> u32 {
    values.iter().inspect(|_| keep_rolled()).take_while(|value| value.is_finite()).count() as u32
}
