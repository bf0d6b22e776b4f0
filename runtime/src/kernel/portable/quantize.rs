//! From `f32` to `i16` and from `i32` back. In each, all slices are equally long and not empty.

use crate::format::layout::ClippedEnds;

/// Returns whether any value saturated, other than at the policy's own clip.
pub(crate) unsafe fn quantize(
    input: &[f32],
    scales: &[[f32; 2]],
    shift: u32,
    out: &mut [i16],
) -> bool {
    let mut saturated = false;
    for ((out, &x), &[centre, scale]) in out.iter_mut().zip(input).zip(scales) {
        // The compiler prefers a centre of zero and a scale that is a power of two, as software
        // floating point then has nothing to do but shift.
        let centred = if centre.to_bits() == 0 { x } else { x - centre };
        let wide = if scale.to_bits() & !EXPONENT == 0 {
            truncate(centred, (scale.to_bits() >> 23) as i32 - 127)
        } else {
            truncate(centred * scale, 0)
        };
        let mut is_beyond = false;
        *out = narrow(wide, &mut is_beyond).wrapping_shr(shift);
        if is_beyond && !ClippedEnds::of(scale).cover(wide) {
            saturated = true;
        }
    }
    saturated
}

const EXPONENT: u32 = f32::INFINITY.to_bits();

/// `value * 2^power` toward zero. Past 2^23 it is only right in sign and in being that large.
#[inline(always)]
fn truncate(value: f32, power: i32) -> i32 {
    let bits = value.to_bits();
    let fraction_bits = 150 - ((bits & EXPONENT) >> 23) as i32 - power;
    let size = ((bits & 0x7f_ffff) | 0x80_0000) as i32 >> fraction_bits.clamp(0, 31);
    if value.is_sign_negative() { -size } else { size }
}

/// Saturates to 16 bits.
#[inline(always)]
pub(crate) fn narrow(wide: i32, saturated: &mut bool) -> i16 {
    i16::try_from(wide).unwrap_or_else(|_| {
        core::hint::cold_path();
        *saturated = true;
        if wide < 0 { i16::MIN } else { i16::MAX }
    })
}

pub(crate) unsafe fn dequantize(sums: &[i32], scales: &[[f32; 2]], out: &mut [f32]) {
    for ((out, &sum), [step, offset]) in out.iter_mut().zip(sums).zip(scales) {
        *out = sum as f32 * step + offset;
    }
}
