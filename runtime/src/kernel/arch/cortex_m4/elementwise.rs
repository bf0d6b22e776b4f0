//! Loops over one or two rows, with block loads where they are contiguous or a single number.

use crate::kernel::strided::Row;
use crate::operator::BinaryOp;
use core::arch::asm;

/// # Safety
/// Both rows are as long as `out`, which is not empty.
#[inline(always)]
pub(crate) unsafe fn arithmetic<const OP: u32>(out: &mut [f32], a: Row, b: Row) -> bool {
    // SAFETY: it reads as many elements of each row as it writes to `out`.
    unsafe {
        asm!(
            r"
            .macro operate result, a, b
                .if {op} == {add}
                    vadd.f32 \result, \a, \b
                .elseif {op} == {sub}
                    vsub.f32 \result, \a, \b
                .elseif {op} == {mul}
                    vmul.f32 \result, \a, \b
                .else
                    vdiv.f32 \result, \a, \b
                .endif
            .endm
                cmp {a_step}, #4
                bne 4f
                subs {left}, #4
                blo 3f
                cmp {b_step}, #4
                beq 2f
                cmp {b_step}, #0
                bne 3f
                vldr s4, [{b}]
            6:  vldm {a}!, {{s0-s3}}
                .irp value, s0, s1, s2, s3
                    operate \value, \value, s4
                .endr
                subs {left}, #4
                vstm {out}!, {{s0-s3}}
                bhs 6b
                b 3f
            2:  vldm {a}!, {{s0-s3}}
                vldm {b}!, {{s4-s7}}
                operate s0, s0, s4
                operate s1, s1, s5
                operate s2, s2, s6
                operate s3, s3, s7
                subs {left}, #4
                vstm {out}!, {{s0-s3}}
                bhs 2b
            3:  adds {left}, #4
                beq 5f
            4:  vldr s0, [{a}]
                vldr s4, [{b}]
                operate s0, s0, s4
                add {a}, {a_step}
                add {b}, {b_step}
                subs {left}, #1
                vstm {out}!, {{s0}}
                bne 4b
            5:
            .purgem operate
            ",
            op = const OP,
            add = const BinaryOp::Add as u32,
            sub = const BinaryOp::Sub as u32,
            mul = const BinaryOp::Mul as u32,
            a = inout(reg) a.start => _,
            b = inout(reg) b.start => _,
            a_step = in(reg) a.stride.wrapping_mul(4),
            b_step = in(reg) b.stride.wrapping_mul(4),
            left = inout(reg) out.len() => _,
            out = inout(reg) out.as_mut_ptr() => _,
            out("d0") _, out("d1") _, out("d2") _, out("d3") _,
            options(nostack),
        );
    }
    true
}

#[cfg(feature = "math")]
#[inline(always)]
pub(crate) fn sqrt(x: f32) -> f32 {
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
pub(crate) unsafe fn all_finite(values: &[f32]) -> bool {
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
