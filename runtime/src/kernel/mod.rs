//! The arithmetic of each instruction.
//!
//! Every target gives the same bits: a sum starts at the bias and takes inputs in order, and a
//! product is rounded before it is added. Faster kernels work across outputs, never along a sum.
//!
//! Each `unsafe fn` that takes an instruction and a [`Memory`] asks the same of its caller: that
//! the instruction passed verification for that memory.
#![allow(clippy::missing_safety_doc)]

pub(crate) mod conv;
pub(crate) mod curve;
pub(crate) mod dense;
pub(crate) mod elementwise;
pub(crate) mod integer;
pub(crate) mod lookup;
#[cfg(thumb1)]
mod m0;
#[cfg(arm_fpu)]
mod m4;
#[cfg(feature = "math")]
pub(crate) mod math;
pub(crate) mod quantize;
pub(crate) mod reduce;
#[cfg(simd)]
mod simd;
mod strided;

/// Verification refuses an image that would reach these.
#[cfg(not(feature = "math"))]
pub(crate) mod math {
    use crate::operator::{BinaryOp, UnaryOp};

    pub(crate) fn unary(_: UnaryOp, _: f32) -> f32 {
        f32::NAN
    }

    pub(crate) fn binary(_: BinaryOp, _: f32, _: f32) -> f32 {
        f32::NAN
    }
}

use crate::Fault;
use crate::format::RequireFinite;
use crate::memory::Memory;

/// The index of the first NaN or infinity.
#[inline(always)]
pub(crate) fn first_non_finite(values: &[f32]) -> Option<u32> {
    // On the bits, which is quicker than a comparison with or without an FPU.
    let is_non_finite = |value: &f32| value.to_bits() << 1 >= 0xff00_0000;
    values.iter().position(is_non_finite).map(|index| index as u32)
}

/// Copies a few words. A call of `memcpy` would cost more than the copy on a microcontroller.
#[inline(always)]
pub(crate) fn copy_short(to: &mut [f32], from: &[f32]) {
    for (to, from) in to.iter_mut().zip(from) {
        // SAFETY: a reference is valid to write.
        unsafe { core::ptr::write_volatile(to, *from) };
    }
}

#[inline(never)]
pub(crate) unsafe fn require_finite(op: &RequireFinite, memory: &Memory) -> Result<(), Fault> {
    // SAFETY: the span is verified.
    let values = unsafe { memory.read(op.input.start, op.input.len) };
    first_non_finite(values).map_or(Ok(()), |_| Err(Fault::Overflow))
}
