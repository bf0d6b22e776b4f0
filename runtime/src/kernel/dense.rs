//! `f32` layers.

use super::arch::{self, Block};
use super::portable::dense::{All, Listed, Rectified, Remaining};
use crate::cursor::Cursor;
use crate::format::layout::FLOAT_BLOCK;
use crate::format::{Dense, Opcode, ReluDense};
use crate::memory::Memory;
use core::slice;

impl Remaining {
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
            arch::wide_blocks(inputs, self);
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
pub(crate) unsafe fn layer(inputs: All, weights: *const f32, out: *mut f32, outputs: u32) {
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
            let count = arch::list_active(input, values, indices);
            Self {
                values: values.get_unchecked(..count),
                indices: indices.get_unchecked(..count),
                width: input.len(),
            }
        }
    }
}
