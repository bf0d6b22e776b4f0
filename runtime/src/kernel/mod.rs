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
#[cfg(not(arm_dsp))]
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
pub(crate) mod rescale;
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

#[cfg(arm_dsp)]
pub(crate) use m4::integer;

use crate::Fault;
use crate::format::RequireFinite;
use crate::memory::Memory;

/// Stops a loop being unrolled on a microcontroller, where that costs more flash and set-up than
/// short loops win back, and would blur the cost model.
#[inline(always)]
pub(crate) fn keep_rolled() {
    #[cfg(all(target_arch = "arm", target_os = "none"))]
    // SAFETY: it does nothing.
    unsafe {
        core::arch::asm!("", options(nomem, nostack, preserves_flags));
    }
}

/// Stops the optimiser putting off a value's computation, and spilling its inputs meanwhile.
#[cfg(not(arm_dsp))]
#[inline(always)]
fn pinned(value: i32) -> i32 {
    #[cfg(thumb1)]
    // SAFETY: it does nothing.
    unsafe {
        core::arch::asm!("/* {} */", in(reg) value, options(nomem, nostack, preserves_flags));
    }
    value
}

/// Whether there is no NaN or infinity.
///
/// # Safety
/// `values` is not empty.
#[inline(always)]
pub(crate) unsafe fn all_finite(values: &[f32]) -> bool {
    cfg_select! {
        // SAFETY: the caller's promise.
        arm_fpu => unsafe { m4::all_finite(values) },
        _ => values.iter().fold(true, |all, value| all & value.is_finite()),
    }
}

/// Copies first to last. For a few words, a call of `memcpy` would cost more than the copy.
///
/// # Safety
/// Both hold `len` words, and at least one. They may overlap.
#[inline(always)]
pub(crate) unsafe fn copy_words(mut to: *mut f32, mut from: *const f32, len: usize) {
    // SAFETY: the caller's promise.
    unsafe {
        core::hint::assert_unchecked(len > 0);
        for _ in 0..len {
            keep_rolled();
            *to = *from;
            (to, from) = (to.add(1), from.add(1));
        }
    }
}

#[inline(never)]
pub(crate) unsafe fn require_finite(op: &RequireFinite, memory: &Memory) -> Result<(), Fault> {
    // SAFETY: the span is verified.
    let is_finite = unsafe { all_finite(memory.read(op.input.start, op.input.len)) };
    is_finite.then_some(()).ok_or(Fault::Overflow)
}
