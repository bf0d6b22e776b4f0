//! Piecewise cubics, four values at a time.

use crate::format::layout::CURVE_PIECES;
use crate::kernel::portable::curve::Cubic;
use core::arch::asm;

/// Repeats an instruction for four values: `x` is the value, and `piece` points at `c0` to `c3`.
macro_rules! each_lane {
    ($instruction:literal) => {
        concat!(
            ".macro lane x, piece, c0, c1, c2, c3\n",
            $instruction,
            "
            .endm
            lane s0, r0, s4, s5, s6, s7
            lane s1, r1, s8, s9, s10, s11
            lane s2, r2, s12, s13, s14, s15
            lane s3, r3, s16, s17, s18, s19
            .purgem lane"
        )
    };
}

#[inline(always)]
pub(crate) fn curve(cubic: Cubic, input: &[f32], out: &mut [f32]) {
    let ((input_groups, input_rest), (out_groups, out_rest)) =
        (input.as_chunks::<4>(), out.as_chunks_mut::<4>());
    let groups = input_groups.len().min(out_groups.len());
    if groups > 0 {
        // SAFETY: for each group it reads four values and four pieces, whose indices are saturated
        // to the table, and writes four values.
        unsafe {
            asm!(
                "vmov s20, s21, r0, r1",
                ".p2align 2",
                "2: vldm {input}!, {{s0-s3}}",
                each_lane!(r"vmul.f32 \c0, \x, s20"),
                each_lane!(r"vadd.f32 \c0, \c0, s21"),
                each_lane!(r"vcvt.s32.f32 \c0, \c0"),
                each_lane!(r"vmov \piece, \c0"),
                each_lane!(r"usat \piece, #{bits}, \piece"),
                each_lane!(r"add \piece, {pieces}, \piece, lsl #4"),
                each_lane!(r"vldm \piece, {{\c0-\c3}}"),
                each_lane!(r"vmul.f32 \c3, \c3, \x"),
                each_lane!(r"vadd.f32 \c3, \c3, \c2"),
                each_lane!(r"vmul.f32 \c3, \c3, \x"),
                each_lane!(r"vadd.f32 \c3, \c3, \c1"),
                each_lane!(r"vmul.f32 \c3, \c3, \x"),
                each_lane!(r"vadd.f32 \x, \c3, \c0"),
                "subs {groups}, #1",
                "vstm {out}!, {{s0-s3}}",
                "bne 2b",
                bits = const CURVE_PIECES.ilog2(),
                groups = inout(reg) groups => _,
                input = inout(reg) input_groups.as_ptr() => _,
                out = inout(reg) out_groups.as_mut_ptr() => _,
                pieces = in(reg) cubic.pieces,
                inout("r0") cubic.scale.to_bits() => _,
                inout("r1") cubic.offset.to_bits() => _,
                out("r2") _, out("r3") _,
                out("d0") _, out("d1") _, out("d2") _, out("d3") _, out("d4") _,
                out("d5") _, out("d6") _, out("d7") _, out("d8") _, out("d9") _, out("d10") _,
                options(nostack),
            );
        }
    }
    cubic.map(input_rest, out_rest);
}
