//! Blocks of an `f32` layer, several at a time.

use crate::format::layout::FLOAT_BLOCK;
use crate::kernel::portable::dense::{Inputs, Remaining};
use fearless_simd::{Level, dispatch, f32x16, prelude::*};

/// # Safety
/// `remaining` is the rest of a layer with these inputs.
#[inline(always)]
pub(crate) unsafe fn wide_blocks(inputs: impl Inputs, remaining: &mut Remaining) {
    // SAFETY: the caller's promise, which each group of blocks keeps true.
    dispatch!(Level::new(), simd => unsafe {
        blocks::<_, 4>(simd, inputs, remaining);
        blocks::<_, 2>(simd, inputs, remaining);
        blocks::<_, 1>(simd, inputs, remaining);
    })
}

/// Computes full blocks `N` at a time, so that no addition waits for the one before it.
///
/// # Safety
/// `remaining` is the rest of a layer with these inputs.
#[inline(always)]
unsafe fn blocks<S: Simd, const N: usize>(simd: S, inputs: impl Inputs, remaining: &mut Remaining) {
    let rows_in_block = inputs.width() + 1;
    while remaining.outputs >= N * FLOAT_BLOCK {
        let rows = remaining.weights.cast::<[f32; FLOAT_BLOCK]>();
        let mut sums = [f32x16::splat(simd, 0.0); N];
        // SAFETY: `N` whole blocks remain, each a row of biases and then a row for each input.
        unsafe {
            for (block, sum) in sums.iter_mut().enumerate() {
                *sum = f32x16::from_slice(simd, &*rows.add(block * rows_in_block));
            }
            for (index, value) in inputs.terms() {
                for (block, sum) in sums.iter_mut().enumerate() {
                    let row = &*rows.add(block * rows_in_block + 1 + index);
                    *sum += f32x16::from_slice(simd, row) * value;
                }
            }
            for (block, sum) in sums.iter().enumerate() {
                sum.store_slice(&mut *remaining.out.cast::<[f32; FLOAT_BLOCK]>().add(block));
            }
        }
        remaining.advance(N * FLOAT_BLOCK, inputs.width());
        remaining.outputs -= N * FLOAT_BLOCK;
    }
}
