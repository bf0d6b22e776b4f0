//! The conversions on either side of integer layers.

use crate::format::{Dequantize, Quantize};
use crate::memory::Memory;

/// Returns whether any value saturated.
#[inline(always)]
pub(crate) unsafe fn quantize(op: &Quantize, memory: &Memory) -> bool {
    let len = op.input.len;
    // SAFETY: the spans are verified, and are all `len` long.
    unsafe {
        let (input, scales) =
            (memory.read::<f32>(op.input.start, len), memory.read(op.scales, len));
        let out = memory.write::<i16>(op.out, len);
        cfg_select! {
            arm_dsp => super::m4::quantize::quantize(input, scales, op.shift, out),
            _ => portable_quantize(input, scales, op.shift, out),
        }
    }
}

#[cfg(not(arm_dsp))]
fn portable_quantize(input: &[f32], scales: &[[f32; 2]], shift: u32, out: &mut [i16]) -> bool {
    let mut saturated = false;
    for ((out, x), [centre, scale]) in out.iter_mut().zip(input).zip(scales) {
        let wide = ((x - centre) * scale) as i32;
        let narrow = wide.clamp(i16::MIN.into(), i16::MAX.into());
        saturated |= narrow != wide;
        *out = narrow.wrapping_shr(shift) as i16;
    }
    saturated
}

#[inline(always)]
pub(crate) unsafe fn dequantize(op: &Dequantize, memory: &Memory) {
    let len = op.input.len;
    // SAFETY: the spans are verified.
    let (sums, scales, out) = unsafe {
        (
            memory.read::<i32>(op.input.start, len),
            memory.read::<[f32; 2]>(op.scales, len),
            memory.write::<f32>(op.out, len),
        )
    };
    for ((out, &sum), [step, offset]) in out.iter_mut().zip(sums).zip(scales) {
        *out = sum as f32 * step + offset;
    }
}
