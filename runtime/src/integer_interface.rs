//! Stepping a quantized policy with integers, for chips that have no floating-point unit.

use crate::format::Address;
use crate::{Fault, Image, Policy, Range};

/// What a channel's integers mean: `value = integer * step + offset`.
#[derive(Clone, Copy, Debug, PartialEq)]
#[allow(missing_docs)]
pub struct IntegerScale {
    pub step: f32,
    pub offset: f32,
}

impl Image<'_> {
    /// Whether [`Policy::step_integer`] works: the observation goes straight to an integer layer.
    pub fn has_integer_interface(&self) -> bool {
        self.integer.is_some()
    }

    /// What the `i16` for observation `index` means. Its range is all that the policy
    /// takes without saturating. Unless the policy clips that observation, the step is a power of two.
    pub fn observation_scale(&self, index: usize) -> Option<IntegerScale> {
        let first = self.integer?.first;
        let [offset, scale] = self.scale_pair(first.scales, first.input.len, index)?;
        Some(IntegerScale { step: 1.0 / scale, offset })
    }

    /// What the `i32` for action `index` means. A discrete action is its index.
    pub fn action_scale(&self, index: usize) -> Option<IntegerScale> {
        let len = self.header.action.len;
        let [step, offset] = match self.integer?.last {
            Some(last) => self.scale_pair(last.scales, len, index)?,
            None if index < len as usize => [1.0 / self.header.integer_action_scale, 0.0],
            None => return None,
        };
        Some(IntegerScale { step, offset })
    }

    fn scale_pair(&self, scales: Address, len: u32, index: usize) -> Option<[f32; 2]> {
        scales.span(len.saturating_mul(2)).of(self.constants).as_chunks().0.get(index).copied()
    }
}

impl Policy<'_> {
    /// As [`Self::step`], in the units of [`Image::observation_scale`] and [`Image::action_scale`].
    ///
    /// The layers use no floating point. A final activation or action mapping still does.
    #[inline]
    pub fn step_integer(
        &mut self,
        observation: &[i16],
        action: &mut [i32],
    ) -> Result<Range, Fault> {
        self.check_counts(observation.len(), action.len())?;
        let Some(program) = self.image.integer else {
            return self.fail(Fault::NoIntegerInterface);
        };
        let words = self.scratch.get_mut(program.first.out.offset() as usize..).unwrap_or_default();
        let inputs: &mut [i16] = bytemuck::must_cast_slice_mut(words);
        let shift = program.first.shift;
        for (input, value) in inputs.iter_mut().zip(observation) {
            crate::kernel::keep_rolled();
            *input = value.wrapping_shr(shift);
        }
        // SAFETY: verification found that no instruction of `rest` reads the observation.
        let range = unsafe { self.run(program.rest, &[], program.last) }?;
        if let Some(last) = program.last {
            let sums = self.scratch_at(last.input);
            action.iter_mut().zip(sums).for_each(|(to, sum)| *to = sum.to_bits() as i32);
        } else {
            self.finish()?;
            let header = &self.image.header;
            for (to, value) in action.iter_mut().zip(self.scratch_at(header.action)) {
                *to = (value * header.integer_action_scale) as i32;
            }
        }
        Ok(range)
    }
}
