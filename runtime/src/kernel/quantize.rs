//! The conversions on either side of integer layers.

use super::arch;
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
        arch::quantize(input, scales, op.shift, out)
    }
}

#[inline(always)]
pub(crate) unsafe fn dequantize(op: &Dequantize, memory: &Memory) {
    let len = op.input.len;
    // SAFETY: the spans are verified, and are all `len` long.
    unsafe {
        let sums = slice::from_raw_parts(memory.pointer_mut(op.input.start).cast(), len as usize);
        let scales = slice::from_raw_parts(memory.constant(op.scales).cast(), len as usize);
        let out = memory.write(op.out, len);
        arch::dequantize(sums, scales, out);
    }
}
