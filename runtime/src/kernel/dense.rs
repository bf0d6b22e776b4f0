//! `f32` layers.

use crate::format::layout::FLOAT_BLOCK;
use crate::format::{Dense, ReluDense};
use crate::memory::Memory;

/// The inputs that a layer sums over, in order.
pub(super) trait Inputs: Copy {
    /// How many inputs the layer has, active or not. Never zero.
    fn width(self) -> usize;

    /// The index and value of each input that counts. Every index is below [`Self::width`].
    #[cfg(not(arm_fpu))]
    fn terms(self) -> impl Iterator<Item = (usize, f32)>;

    /// Computes one block of outputs.
    ///
    /// # Safety
    /// `block` holds `(width + 1) * W` numbers, and `out` has room for `W`.
    unsafe fn block<const W: usize>(self, block: *const f32, out: *mut f32);
}

/// Every input. Not empty.
#[derive(Clone, Copy)]
pub(super) struct All<'a>(pub(super) &'a [f32]);

/// The inputs that a ReLU let through. Skipping the rest changes no bit, as weights are finite
/// and no bias is negative zero.
#[derive(Clone, Copy)]
pub(super) struct Active<'a> {
    pub(super) values: &'a [f32],
    /// As many as `values`.
    pub(super) indices: &'a [u32],
    width: usize,
}

impl Inputs for All<'_> {
    #[inline(always)]
    fn width(self) -> usize {
        self.0.len()
    }

    #[cfg(not(arm_fpu))]
    #[inline(always)]
    fn terms(self) -> impl Iterator<Item = (usize, f32)> {
        self.0.iter().copied().enumerate()
    }

    #[inline(always)]
    unsafe fn block<const W: usize>(self, block: *const f32, out: *mut f32) {
        // SAFETY: the caller's promise.
        unsafe {
            cfg_select! {
                arm_fpu => super::m4::dense::all::<W>(self, block, out),
                _ => portable_block::<W>(self, block, out),
            }
        }
    }
}

impl Inputs for Active<'_> {
    #[inline(always)]
    fn width(self) -> usize {
        self.width
    }

    #[cfg(not(arm_fpu))]
    #[inline(always)]
    fn terms(self) -> impl Iterator<Item = (usize, f32)> {
        self.indices.iter().zip(self.values).map(|(&index, &value)| (index as usize, value))
    }

    #[inline(always)]
    unsafe fn block<const W: usize>(self, block: *const f32, out: *mut f32) {
        // SAFETY: the caller's promise, and every index is below the width.
        unsafe {
            cfg_select! {
                arm_fpu => super::m4::dense::active::<W>(self, block, out),
                _ => portable_block::<W>(self, block, out),
            }
        }
    }
}

/// # Safety
/// As [`Inputs::block`].
#[cfg(not(arm_fpu))]
#[inline(always)]
unsafe fn portable_block<const W: usize>(inputs: impl Inputs, block: *const f32, out: *mut f32) {
    let rows = block.cast::<[f32; W]>();
    // SAFETY: the block is a row of biases and then a row for each index below the width.
    unsafe {
        let mut sums = *rows;
        for (index, value) in inputs.terms() {
            for (sum, weight) in sums.iter_mut().zip(&*rows.add(1 + index)) {
                *sum += weight * value;
            }
        }
        *out.cast() = sums;
    }
}

/// The blocks of a layer that are still to be computed.
pub(super) struct Remaining {
    pub(super) weights: *const f32,
    pub(super) out: *mut f32,
    pub(super) outputs: usize,
}

impl Remaining {
    /// Moves past `outputs` outputs of a layer of `width` inputs.
    #[inline(always)]
    pub(super) fn advance(&mut self, outputs: usize, width: usize) {
        self.weights = self.weights.wrapping_add((width + 1) * outputs);
        self.out = self.out.wrapping_add(outputs);
        self.outputs -= outputs;
    }

    /// Computes the next block if it is `W` wide or more, and says whether it was.
    ///
    /// # Safety
    /// `weights` and `out` hold the layer's last `outputs` outputs, for these inputs.
    #[inline(always)]
    unsafe fn take<const W: usize>(&mut self, inputs: impl Inputs) -> bool {
        let fits = self.outputs >= W;
        if fits {
            // SAFETY: at least `W` outputs remain.
            unsafe { inputs.block::<W>(self.weights, self.out) };
            self.advance(W, inputs.width());
        }
        fits
    }

    /// # Safety
    /// As [`Self::take`].
    #[inline(always)]
    pub(super) unsafe fn finish(mut self, inputs: impl Inputs) {
        // SAFETY: the caller's promise, which each block keeps true.
        unsafe {
            while self.take::<FLOAT_BLOCK>(inputs) {}
            if self.outputs > 0 {
                self.take::<8>(inputs);
                self.take::<4>(inputs);
                self.take::<2>(inputs);
                self.take::<1>(inputs);
            }
        }
    }
}

/// Computes a whole layer.
///
/// # Safety
/// `weights` holds a layer from these inputs to as many outputs as `out` has.
#[inline(never)]
pub(super) unsafe fn layer(inputs: impl Inputs, weights: *const f32, out: &mut [f32]) {
    let remaining = Remaining { weights, out: out.as_mut_ptr(), outputs: out.len() };
    // SAFETY: the caller's promise.
    unsafe {
        cfg_select! {
            simd => super::simd::layer(inputs, remaining),
            _ => remaining.finish(inputs),
        }
    }
}

#[inline(always)]
pub(crate) unsafe fn dense(op: &Dense, memory: &Memory) {
    let (inputs, outputs) = (op.inputs as usize, op.outputs as usize);
    // SAFETY: input and output hold `rows` rows each, and the weights hold the layer.
    unsafe {
        let (mut input, mut out) = (memory.pointer(op.input), memory.pointer_mut(op.out));
        for _ in 0..op.rows {
            let row = All(core::slice::from_raw_parts(input, inputs));
            layer(row, memory.pointer(op.weights), core::slice::from_raw_parts_mut(out, outputs));
            (input, out) = (input.add(inputs), out.add(outputs));
        }
    }
}

#[inline(always)]
pub(crate) unsafe fn relu_dense(op: &ReluDense, memory: &Memory) {
    // SAFETY: the spans are verified. `work` has two words an input, and the list is no longer
    // than the input.
    unsafe {
        let input = memory.read::<f32>(op.input, op.inputs);
        let work = memory.write::<f32>(op.work, 2 * op.inputs);
        let (values, indices) = work.split_at_mut_unchecked(input.len());
        let indices = bytemuck::must_cast_slice_mut(indices);
        let count = cfg_select! {
            arm_fpu => super::m4::dense::list_active(input, values, indices),
            _ => list_active(input, values, indices),
        };
        let (values, indices) = (values.get_unchecked(..count), indices.get_unchecked(..count));
        let (weights, out) = (memory.pointer(op.weights), memory.write(op.out, op.outputs));
        if count == input.len() {
            layer(All(values), weights, out);
        } else {
            layer(Active { values, indices, width: input.len() }, weights, out);
        }
    }
}

/// Lists the inputs that are positive or NaN, and returns how many there are.
///
/// # Safety
/// `values` and `indices` are as long as `input`.
#[cfg(not(arm_fpu))]
#[inline(always)]
unsafe fn list_active(input: &[f32], values: &mut [f32], indices: &mut [u32]) -> usize {
    let mut count = 0;
    for (&value, index) in input.iter().zip(0..) {
        // Writing every input and counting some of them needs no unpredictable branch.
        // SAFETY: `count` is at most `index`.
        unsafe {
            (*values.get_unchecked_mut(count), *indices.get_unchecked_mut(count)) = (value, index)
        };
        let bits = value.to_bits();
        count += usize::from((bits as i32 > 0) | (bits > f32::NEG_INFINITY.to_bits()));
    }
    count
}
