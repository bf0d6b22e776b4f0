//! Inner loops for Arm chips with a single-precision FPU: Cortex-M4F, M7 and M33.
//!
//! `VMUL` then `VADD` takes two cycles where `VFMA` takes three, and rounds as other targets do.
//! Like operations are grouped, as using a result at once costs a cycle.

pub(super) mod curve;
pub(super) mod dense;
pub(super) mod elementwise;
#[cfg(arm_dsp)]
pub(super) mod integer;
#[cfg(arm_dsp)]
pub(super) mod quantize;

#[cfg(feature = "math")]
#[inline(always)]
pub(super) fn sqrt(mut x: f32) -> f32 {
    // SAFETY: it touches one register.
    unsafe { core::arch::asm!("vsqrt.f32 {0}, {0}", inout(sreg) x, options(pure, nomem, nostack)) };
    x
}

/// The Q bit of APSR, which a saturating instruction sets and only software clears.
#[cfg(arm_dsp)]
const SATURATION_FLAG: u32 = 1 << 27;
