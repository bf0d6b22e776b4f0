//! From `f32` to `i16` and from `i32` back. The sticky Q flag records saturation.

use crate::format::layout::ClippedEnds;
use crate::kernel::loops::keep_rolled;
use core::arch::asm;

/// Returns whether any value saturated, other than at the policy's own clip.
///
/// # Safety
/// `scales` and `out` are as long as `input`.
#[inline(always)]
pub(crate) unsafe fn quantize(
    input: &[f32],
    scales: &[[f32; 2]],
    shift: u32,
    out: &mut [i16],
) -> bool {
    let flags: u32;
    // SAFETY: it reads each value and its scales once, and writes one output for each.
    unsafe {
        asm!(
            r"
            .macro narrow value
                vmov {word}, \value
                ssat {word}, #16, {word}
                asr {word}, {word}, {shift}
                strh {word}, [{out}], #2
            .endm
                movs {word}, #0
                msr apsr_nzcvq, {word}
                lsrs {left}, #1
                bcc 2f
                vldm {input}!, {{s0}}
                vldm {scales}!, {{s2-s3}}
                vsub.f32 s0, s0, s2
                vmul.f32 s0, s0, s3
                vcvt.s32.f32 s0, s0
                narrow s0
                beq 3f
            2:  vldm {input}!, {{s0-s1}}
                vldm {scales}!, {{s2-s5}}
                vsub.f32 s0, s0, s2
                vsub.f32 s1, s1, s4
                vmul.f32 s0, s0, s3
                vmul.f32 s1, s1, s5
                vcvt.s32.f32 s0, s0
                vcvt.s32.f32 s1, s1
                narrow s0
                narrow s1
                subs {left}, #1
                bne 2b
            3:  mrs {word}, apsr
            .purgem narrow
            ",
            input = inout(reg) input.as_ptr() => _,
            scales = inout(reg) scales.as_ptr() => _,
            out = inout(reg) out.as_mut_ptr() => _,
            left = inout(reg) input.len() => _,
            shift = in(reg) shift,
            word = out(reg) flags,
            out("d0") _, out("d1") _, out("d2") _,
            options(nostack),
        );
    }
    flags & super::SATURATION_FLAG != 0 && is_beyond_calibration(input, scales)
}

/// Looks again, as the chip's one flag cannot tell a clip from saturation.
#[cold]
#[inline(never)]
fn is_beyond_calibration(input: &[f32], scales: &[[f32; 2]]) -> bool {
    input.iter().zip(scales).any(|(&x, &[centre, scale])| {
        keep_rolled();
        let wide = ((x - centre) * scale) as i32;
        i16::try_from(wide).is_err() && !ClippedEnds::of(scale).cover(wide)
    })
}

/// # Safety
/// `scales` and `out` are as long as `sums`, which is not empty.
#[inline(always)]
pub(crate) unsafe fn dequantize(sums: &[i32], scales: &[[f32; 2]], out: &mut [f32]) {
    // SAFETY: it reads each sum and its scales once, and writes one output for each.
    unsafe {
        asm!(
            "
            2:  vldm {sums}!, {{s0}}
                vcvt.f32.s32 s0, s0
                vldm {scales}!, {{s2-s3}}
                vmul.f32 s0, s0, s2
                subs {left}, #1
                vadd.f32 s0, s0, s3
                vstm {out}!, {{s0}}
                bne 2b
            ",
            sums = inout(reg) sums.as_ptr() => _,
            scales = inout(reg) scales.as_ptr() => _,
            out = inout(reg) out.as_mut_ptr() => _,
            left = inout(reg) sums.len() => _,
            out("d0") _, out("d1") _,
            options(nostack),
        );
    }
}
