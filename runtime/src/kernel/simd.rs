//! Vector kernels for machines with an operating system, chosen when they run.

use super::curve::Cubic;
use super::dense::{Inputs, Remaining};
use crate::format::layout::{CURVE_PIECES, FLOAT_BLOCK};
use fearless_simd::{Level, dispatch, f32x16, i32x16, prelude::*};

/// Compiles `work` for each vector instruction set, and runs the best that this machine has.
#[inline(always)]
pub(super) fn vectorised<T>(work: impl FnOnce() -> T) -> T {
    dispatch!(Level::new(), _ => work())
}

/// # Safety
/// `remaining` is the rest of a layer with these inputs.
#[inline(always)]
pub(super) unsafe fn wide_blocks(inputs: impl Inputs, remaining: &mut Remaining) {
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

#[inline(always)]
pub(super) fn curve(cubic: Cubic, input: &[f32], out: &mut [f32]) {
    let ((groups, rest), (out_groups, out_rest)) =
        (input.as_chunks::<16>(), out.as_chunks_mut::<16>());
    dispatch!(Level::new(), simd => {
        for (group, out) in groups.iter().zip(out_groups) {
            cubics(simd, cubic, f32x16::from_slice(simd, group)).store_slice(out);
        }
    });
    cubic.map(rest, out_rest);
}

/// NaN may pick any piece, as every piece gives NaN for it.
#[inline(always)]
fn cubics<S: Simd>(simd: S, cubic: Cubic, x: f32x16<S>) -> f32x16<S> {
    let position = (x * cubic.scale + cubic.offset).max(0.0).min((CURVE_PIECES - 1) as f32);
    let indices: i32x16<S> = position.to_int();
    let mut pieces = [[0.0; 4]; 16];
    for (piece, &index) in pieces.iter_mut().zip(indices.as_slice()) {
        *piece = cubic.pieces[index as usize % CURVE_PIECES];
    }
    let [a, b, c, d]: &[[f32; 16]; 4] = bytemuck::must_cast_ref(&pieces);
    let (even_low, odd_low) = f32x16::from_slice(simd, a).deinterleave(f32x16::from_slice(simd, b));
    let (even_high, odd_high) =
        f32x16::from_slice(simd, c).deinterleave(f32x16::from_slice(simd, d));
    let ((c0, c2), (c1, c3)) = (even_low.deinterleave(even_high), odd_low.deinterleave(odd_high));
    ((c3 * x + c2) * x + c1) * x + c0
}
