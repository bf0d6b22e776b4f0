//! `f32` layers.

use crate::cursor::Cursor;
use crate::format::layout::FLOAT_BLOCK;
use crate::format::{Dense, Opcode, ReluDense};
use crate::memory::Memory;
use core::slice;

/// The inputs that a layer sums over, in order.
///
/// Skipping an input that is zero changes no bit, as weights are finite and no bias is `-0`.
pub(super) trait Inputs: Copy {
    /// How many inputs the layer has, active or not. Never zero.
    fn width(self) -> usize;

    /// The index and value of each input that counts. Every index is below [`Self::width`].
    #[cfg(not(arm_fpu))]
    fn terms(self) -> impl Iterator<Item = (usize, f32)>;
}

/// Every input.
#[derive(Clone, Copy)]
pub(super) struct All<'a>(pub(super) &'a [f32]);

/// Inputs that are still to go through a ReLU, each tested as it is met.
#[derive(Clone, Copy)]
pub(super) struct Rectified<'a>(pub(super) &'a [f32]);

/// The inputs that a ReLU let through. Listing them pays when several blocks use the list.
#[derive(Clone, Copy)]
pub(super) struct Listed<'a> {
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
}

impl Inputs for Rectified<'_> {
    #[inline(always)]
    fn width(self) -> usize {
        self.0.len()
    }

    #[cfg(not(arm_fpu))]
    #[inline(always)]
    fn terms(self) -> impl Iterator<Item = (usize, f32)> {
        // On a large processor a mispredicted branch costs more than the terms that it skips.
        let rectified = |value: f32| f32::from_bits(value.to_bits() * u32::from(is_active(value)));
        All(self.0)
            .terms()
            .filter(|&(_, value)| cfg!(simd) || is_active(value))
            .map(move |(index, value)| (index, rectified(value)))
    }
}

impl Inputs for Listed<'_> {
    #[inline(always)]
    fn width(self) -> usize {
        self.width
    }

    #[cfg(not(arm_fpu))]
    #[inline(always)]
    fn terms(self) -> impl Iterator<Item = (usize, f32)> {
        self.indices.iter().zip(self.values).map(|(&index, &value)| (index as usize, value))
    }
}

/// Inputs that a block of `W` outputs can be computed from.
pub(super) trait Block<const W: usize>: Inputs {
    /// Computes the next block, and moves the two pointers of `remaining` past it.
    ///
    /// # Safety
    /// `remaining` is the rest of a layer with these inputs, and its next block is `W` wide.
    unsafe fn block(self, remaining: &mut Remaining);
}

#[cfg(not(arm_fpu))]
impl<const W: usize, I: Inputs> Block<W> for I {
    #[inline(always)]
    unsafe fn block(self, remaining: &mut Remaining) {
        let rows = remaining.weights.cast::<[f32; W]>();
        // SAFETY: the block is a row of biases and then a row for each index below the width.
        unsafe {
            let mut sums = *rows;
            for (index, value) in self.terms() {
                for (sum, weight) in sums.iter_mut().zip(&*rows.add(1 + index)) {
                    *sum += weight * value;
                }
            }
            *remaining.out.cast() = sums;
        }
        remaining.advance(W, self.width());
    }
}

/// The blocks of a layer that are still to be computed.
pub(super) struct Remaining {
    pub(super) weights: *const f32,
    pub(super) out: *mut f32,
    pub(super) outputs: usize,
}

impl Remaining {
    /// Moves the pointers past `outputs` outputs of a layer of `width` inputs.
    #[cfg(not(arm_fpu))]
    #[inline(always)]
    pub(super) fn advance(&mut self, outputs: usize, width: usize) {
        self.weights = self.weights.wrapping_add((width + 1) * outputs);
        self.out = self.out.wrapping_add(outputs);
    }

    /// Computes the next block if it is `W` wide or more, and says whether it was.
    ///
    /// # Safety
    /// `weights` and `out` hold the layer's last `outputs` outputs, for these inputs.
    #[inline(always)]
    unsafe fn take<const W: usize>(&mut self, inputs: impl Block<W>) -> bool {
        let fits = self.outputs >= W;
        if fits {
            // SAFETY: at least `W` outputs remain.
            unsafe { inputs.block(self) };
            self.outputs -= W;
        }
        fits
    }

    /// Computes the blocks of the widest kind.
    ///
    /// # Safety
    /// As [`Self::take`].
    #[inline(always)]
    unsafe fn wide(&mut self, inputs: impl Block<FLOAT_BLOCK>) {
        // SAFETY: the caller's promise, which each block keeps true.
        unsafe {
            #[cfg(simd)]
            super::simd::wide_blocks(inputs, self);
            while self.take(inputs) {}
        }
    }

    /// Computes the blocks that follow those.
    ///
    /// # Safety
    /// As [`Self::take`].
    #[inline(always)]
    unsafe fn narrow(mut self, inputs: impl Block<8> + Block<4> + Block<2> + Block<1>) {
        if self.outputs > 0 {
            // SAFETY: the caller's promise, which each block keeps true.
            unsafe {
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
/// `weights` holds a layer from these inputs to `outputs` outputs, and `out` has room for them.
#[inline(always)]
pub(super) unsafe fn layer(inputs: All, weights: *const f32, out: *mut f32, outputs: u32) {
    let mut remaining = Remaining { weights, out, outputs: outputs as usize };
    // SAFETY: the caller's promise.
    unsafe {
        remaining.wide(inputs);
        remaining.narrow(inputs);
    }
}

/// Runs the `f32` layers that come next, and returns the position after them. Taking them together
/// saves and restores the FPU's registers once.
#[inline(never)]
pub(crate) unsafe fn layers<'a>(mut cursor: Cursor<'a>, memory: &Memory) -> Cursor<'a> {
    // SAFETY: the instructions are verified: input and output hold `rows` rows each, the weights
    // hold the layer, and `work` has two words an input.
    unsafe {
        'layers: loop {
            // Layers that need every input share the one copy of that loop below.
            let (op, mut input) = 'all: {
                match cursor.opcode() {
                    Opcode::Dense => {
                        let op: &Dense = cursor.take();
                        (*op, memory.pointer(op.input))
                    }
                    Opcode::ReluDense => {
                        let &ReluDense { out, input, weights, inputs, outputs, work } =
                            cursor.take();
                        let values =
                            slice::from_raw_parts(memory.pointer_mut(input), inputs as usize);
                        let mut remaining = Remaining {
                            weights: memory.constant(weights),
                            out: memory.pointer_mut(out),
                            outputs: outputs as usize,
                        };
                        if remaining.outputs >= FLOAT_BLOCK {
                            let listed = Listed::new(values, memory.write(work, 2 * inputs));
                            if listed.values.len() == listed.width {
                                break 'all (
                                    Dense { out, input, weights, inputs, outputs, rows: 1 },
                                    values.as_ptr(),
                                );
                            }
                            remaining.wide(listed);
                        }
                        remaining.narrow(Rectified(values));
                        continue 'layers;
                    }
                    _ => return cursor,
                }
            };
            let mut out = memory.pointer_mut(op.out);
            core::hint::assert_unchecked(op.rows > 0);
            for _ in 0..op.rows {
                let row = All(slice::from_raw_parts(input, op.inputs as usize));
                layer(row, memory.constant(op.weights), out, op.outputs);
                (input, out) = (input.add(op.inputs as usize), out.add(op.outputs as usize));
            }
        }
    }
}

impl<'a> Listed<'a> {
    /// # Safety
    /// `work` is twice as long as `input`.
    #[inline(always)]
    unsafe fn new(input: &[f32], work: &'a mut [f32]) -> Self {
        // SAFETY: each half of `work` is as long as the input, and the list is no longer.
        unsafe {
            let (values, indices) = work.split_at_mut_unchecked(input.len());
            let indices = bytemuck::must_cast_slice_mut(indices);
            let count = cfg_select! {
                arm_fpu => super::m4::dense::list_active(input, values, indices),
                _ => list_active(input, values, indices),
            };
            Self {
                values: values.get_unchecked(..count),
                indices: indices.get_unchecked(..count),
                width: input.len(),
            }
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
        count += usize::from(is_active(value));
    }
    count
}

/// Whether it is positive or NaN, from its bits, which is quick with or without an FPU.
#[cfg(not(arm_fpu))]
#[inline(always)]
fn is_active(value: f32) -> bool {
    (value.to_bits() as i32 > 0) | (value.to_bits() > f32::NEG_INFINITY.to_bits())
}
