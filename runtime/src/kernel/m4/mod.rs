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
pub(super) fn sqrt(x: f32) -> f32 {
    let mut bits = x.to_bits();
    // SAFETY: it touches two registers.
    unsafe {
        core::arch::asm!(
            "vmov s0, {0}",
            "vsqrt.f32 s0, s0",
            "vmov {0}, s0",
            inout(reg) bits,
            out("s0") _,
            options(pure, nomem, nostack),
        );
    }
    f32::from_bits(bits)
}

/// The Q bit of APSR, which a saturating instruction sets and only software clears.
#[cfg(arm_dsp)]
const SATURATION_FLAG: u32 = 1 << 27;
