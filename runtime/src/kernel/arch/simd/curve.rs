//! Piecewise cubics, sixteen values at a time.

use crate::format::layout::CURVE_PIECES;
use crate::kernel::portable::curve::Cubic;
use fearless_simd::{Level, dispatch, f32x16, i32x16, prelude::*};

#[inline(always)]
pub(crate) fn curve(cubic: Cubic, input: &[f32], out: &mut [f32]) {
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
