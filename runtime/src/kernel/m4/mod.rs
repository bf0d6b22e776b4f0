//! Inner loops for Arm chips with a single-precision FPU: Cortex-M4F, M7 and M33.
//!
//! `VMUL` then `VADD` takes two cycles where `VFMA` takes three, and rounds as other targets do.
//! Like operations are grouped, as using a result at once costs a cycle.

pub(super) mod curve;
pub(super) mod dense;
pub(super) mod elementwise;
#[cfg(arm_dsp)]
pub(crate) mod integer;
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

/// # Safety
/// `values` is not empty.
#[inline(always)]
pub(super) unsafe fn all_finite(values: &[f32]) -> bool {
    let left: usize;
    // Without its sign, a finite number's bits are below those of infinity. `left` ends at zero
    // only if every value passed.
    // SAFETY: it reads each value once.
    unsafe {
        core::arch::asm!(
            "
                cmp {left}, #4
                blo 3f
            2:  ldm {values}!, {{r0-r3}}
                cmp {infinity}, r0, lsl #1
                ittt hi
                cmphi {infinity}, r1, lsl #1
                cmphi {infinity}, r2, lsl #1
                cmphi {infinity}, r3, lsl #1
                bls 4f
                subs {left}, #4
                beq 4f
                cmp {left}, #4
                bhs 2b
            3:  ldr r0, [{values}], #4
                cmp {infinity}, r0, lsl #1
                bls 4f
                subs {left}, #1
                bne 3b
            4:
            ",
            values = inout(reg) values.as_ptr() => _,
            left = inout(reg) values.len() => left,
            infinity = in(reg) f32::INFINITY.to_bits() << 1,
            out("r0") _, out("r1") _, out("r2") _, out("r3") _,
            options(pure, readonly, nostack),
        );
    }
    left == 0
}

/// The Q bit of APSR, which a saturating instruction sets and only software clears.
#[cfg(arm_dsp)]
const SATURATION_FLAG: u32 = 1 << 27;
