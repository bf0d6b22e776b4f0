//! The conversions on either side of integer layers.

use crate::format::layout::ClippedEnds;
use crate::format::{Dequantize, Quantize};
use crate::memory::Memory;
use core::slice;

/// Returns whether any value saturated, other than at the policy's own clip.
#[inline(always)]
pub(crate) unsafe fn quantize(op: &Quantize, memory: &Memory) -> bool {
    let len = op.input.len;
    // SAFETY: the spans are verified, and are all `len` long.
    unsafe {
        let input = memory.read::<f32>(op.input.start, len);
        let scales = slice::from_raw_parts(memory.constant(op.scales).cast(), len as usize);
        let out = memory.write::<i16>(op.out, len);
        cfg_select! {
            arm_dsp => {
                super::m4::quantize::quantize(input, scales, op.shift, out)
                    && is_beyond_calibration(input, scales)
            }
            _ => portable_quantize(input, scales, op.shift, out),
        }
    }
}

/// Looks again, as the chip's one flag cannot tell a clip from saturation.
#[cfg(arm_dsp)]
#[cold]
#[inline(never)]
fn is_beyond_calibration(input: &[f32], scales: &[[f32; 2]]) -> bool {
    input.iter().zip(scales).any(|(&x, &[centre, scale])| {
        super::keep_rolled();
        let wide = ((x - centre) * scale) as i32;
        i16::try_from(wide).is_err() && !ClippedEnds::of(scale).cover(wide)
    })
}

#[cfg(not(arm_dsp))]
fn portable_quantize(input: &[f32], scales: &[[f32; 2]], shift: u32, out: &mut [i16]) -> bool {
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

#[cfg(not(arm_dsp))]
const EXPONENT: u32 = f32::INFINITY.to_bits();

/// `value * 2^power` toward zero. Past 2^23 it is only right in sign and in being that large.
#[cfg(not(arm_dsp))]
#[inline(always)]
fn truncate(value: f32, power: i32) -> i32 {
    let bits = value.to_bits();
    let fraction_bits = 150 - ((bits & EXPONENT) >> 23) as i32 - power;
    let size = ((bits & 0x7f_ffff) | 0x80_0000) as i32 >> fraction_bits.clamp(0, 31);
    if value.is_sign_negative() { -size } else { size }
}

/// Saturates to 16 bits.
#[cfg(not(arm_dsp))]
#[inline(always)]
pub(super) fn narrow(wide: i32, saturated: &mut bool) -> i16 {
    i16::try_from(wide).unwrap_or_else(|_| {
        core::hint::cold_path();
        *saturated = true;
        if wide < 0 { i16::MIN } else { i16::MAX }
    })
}

#[inline(always)]
pub(crate) unsafe fn dequantize(op: &Dequantize, memory: &Memory) {
    let len = op.input.len;
    // SAFETY: the spans are verified, and are all `len` long.
    unsafe {
        let sums = slice::from_raw_parts(memory.pointer_mut(op.input.start).cast(), len as usize);
        let scales = slice::from_raw_parts(memory.constant(op.scales).cast(), len as usize);
        let out = memory.write(op.out, len);
        cfg_select! {
            arm_dsp => super::m4::quantize::dequantize(sums, scales, out),
            _ => portable_dequantize(sums, scales, out),
        }
    }
}

#[cfg(not(arm_dsp))]
fn portable_dequantize(sums: &[i32], scales: &[[f32; 2]], out: &mut [f32]) {
    for ((out, &sum), [step, offset]) in out.iter_mut().zip(sums).zip(scales) {
        *out = sum as f32 * step + offset;
    }
}
