//! Blocks of an `f32` layer, at a little over three cycles a multiply-add.
//!
//! The sums are in s16 and up, four inputs in s12 to s15, and eight weights at a time in s0 to s7.
//! An input is active if its bits are a positive integer. That lets NaN through, as every NaN that a
//! program can make on Arm is positive.

use crate::kernel::portable::dense::{All, Inputs, Listed, Rectified, Remaining};
use core::arch::asm;

/// Runs `$body` with these assembler macros for a block of `W` outputs:
/// `sums INSTRUCTION, POINTER` moves the sums, and `row POINTER, INPUT` adds one input's terms.
macro_rules! block_asm {
    ($body:literal, $($operands:tt)*) => {
        asm!(
            r"
            .macro sums move, pointer
                .if {w} == 1
                    \move \pointer!, {{s16}}
                .else
                    \move \pointer!, {{s16-s{last_sum}}}
                .endif
            .endm
            .macro sum_term lane, sum
                .if \lane < {w}
                    vadd.f32 s\sum, s\sum, s\lane
                .endif
            .endm
            .macro terms pointer, input, a, b, c, d, e, f, g, h
                .if {w} == 1
                    vldm \pointer!, {{s0}}
                .else
                    vldm \pointer!, {{s0-s{last_weight}}}
                .endif
                .irp lane, 0, 1, 2, 3, 4, 5, 6, 7
                    .if \lane < {w}
                        vmul.f32 s\lane, s\lane, \input
                    .endif
                .endr
                sum_term 0, \a
                sum_term 1, \b
                sum_term 2, \c
                sum_term 3, \d
                sum_term 4, \e
                sum_term 5, \f
                sum_term 6, \g
                sum_term 7, \h
            .endm
            .macro row pointer, input
                terms \pointer, \input, 16, 17, 18, 19, 20, 21, 22, 23
                .if {w} == 16
                    terms \pointer, \input, 24, 25, 26, 27, 28, 29, 30, 31
                .endif
            .endm
            ",
            $body,
            r"
            .irp name, sums, sum_term, terms, row
                .purgem \name
            .endr
            ",
            w = const W,
            last_sum = const 15 + W,
            last_weight = const if W < 8 { W - 1 } else { 7 },
            $($operands)*
            out("d0") _, out("d1") _, out("d2") _, out("d3") _, out("d6") _, out("d7") _,
            out("d8") _, out("d9") _, out("d10") _, out("d11") _,
            out("d12") _, out("d13") _, out("d14") _, out("d15") _,
            options(nostack),
        )
    };
}

/// As the portable trait, for each kind of inputs by itself.
pub(crate) trait Block<const W: usize>: Inputs {
    unsafe fn block(self, remaining: &mut Remaining);
}

impl<const W: usize> Block<W> for All<'_> {
    #[inline(always)]
    unsafe fn block(self, remaining: &mut Remaining) {
        // SAFETY: it reads each input and its row once, and writes `W` outputs.
        unsafe {
            block_asm!(
                r"
                sums vldm, {block}
                subs {left}, #4
                blo 3f
                .p2align 2
            2:  vldm {input}!, {{s12-s15}}
                .irp x, s12, s13, s14, s15
                    row {block}, \x
                .endr
                subs.w {left}, {left}, #4
                bhs 2b
            3:  adds {left}, #4
                beq 5f
            4:  vldm {input}!, {{s12}}
                row {block}, s12
                subs {left}, #1
                bne 4b
            5:  sums vstm, {out}
            ",
                block = inout(reg) remaining.weights,
                input = inout(reg) self.0.as_ptr() => _,
                left = inout(reg) self.0.len() => _,
                out = inout(reg) remaining.out,
            );
        }
    }
}

impl<const W: usize> Block<W> for Rectified<'_> {
    #[inline(always)]
    unsafe fn block(self, remaining: &mut Remaining) {
        // SAFETY: it reads each input and at most its row, and writes `W` outputs.
        unsafe {
            block_asm!(
                r"
            .macro if_active value, rows_on
                cmp \value, #0
                ble 6f
                add {row}, {block}, #\rows_on * 4 * {w}
                vmov s12, \value
                row {row}, s12
            6:
            .endm
                sums vldm, {block}
                subs {left}, #4
                blo 3f
            2:  ldm {input}!, {{r0-r3}}
                if_active r0, 0
                if_active r1, 1
                if_active r2, 2
                if_active r3, 3
                add {block}, #16 * {w}
                subs {left}, #4
                bhs 2b
            3:  adds {left}, #4
                beq 5f
            4:  ldr r0, [{input}], #4
                if_active r0, 0
                add {block}, #4 * {w}
                subs {left}, #1
                bne 4b
            5:  sums vstm, {out}
            .purgem if_active
            ",
                block = inout(reg) remaining.weights,
                input = inout(reg) self.0.as_ptr() => _,
                left = inout(reg) self.0.len() => _,
                out = inout(reg) remaining.out,
                row = out(reg) _,
                out("r0") _, out("r1") _, out("r2") _, out("r3") _,
            );
        }
    }
}

impl<const W: usize> Block<W> for Listed<'_> {
    #[inline(always)]
    unsafe fn block(self, remaining: &mut Remaining) {
        // SAFETY: it reads each listed value, its index and that row once, and writes `W` outputs.
        unsafe {
            block_asm!(
                r"
                sums vldm, {block}
                subs {left}, #4
                blo 3f
                .p2align 2
            2:  ldm.w {indices}!, {{r0-r3}}
                .irp index, r0, r1, r2, r3
                    add \index, {block}, \index, lsl #{row_shift}
                .endr
                vldm {values}!, {{s12-s15}}
                row r0, s12
                row r1, s13
                row r2, s14
                row r3, s15
                subs.w {left}, {left}, #4
                bhs 2b
            3:  adds {left}, #4
                beq 5f
            4:  ldr r0, [{indices}], #4
                add r0, {block}, r0, lsl #{row_shift}
                vldm {values}!, {{s12}}
                row r0, s12
                subs {left}, #1
                bne 4b
            5:  sums vstm, {out}
            ",
                row_shift = const (4 * W).ilog2(),
                block = inout(reg) remaining.weights,
                values = inout(reg) self.values.as_ptr() => _,
                indices = inout(reg) self.indices.as_ptr() => _,
                left = inout(reg) self.values.len() => _,
                out = inout(reg) remaining.out,
                out("r0") _, out("r1") _, out("r2") _, out("r3") _,
            );
        }
        remaining.weights = remaining.weights.wrapping_add(W * self.width());
    }
}

/// Lists the active inputs, and returns how many there are.
///
/// # Safety
/// `values` and `indices` are as long as `input`.
#[inline(always)]
pub(crate) unsafe fn list_active(input: &[f32], values: &mut [f32], indices: &mut [u32]) -> usize {
    let start = values.as_mut_ptr();
    let mut end = start;
    // SAFETY: it reads each input once, and writes at most one value and index for each.
    unsafe {
        asm!(
            r"
            .macro keep_active value
                cmp \value, #0
                itt gt
                strgt \value, [{values}], #4
                strgt {index}, [{indices}], #4
                add {index}, #1
            .endm
                subs {left}, #16
                blo 3f
                .p2align 2
            2:  .rept 4
                    ldm {input}!, {{r0-r3}}
                    .irp value, r0, r1, r2, r3
                        keep_active \value
                    .endr
                .endr
                subs {left}, #16
                bhs 2b
            3:  adds {left}, #16
                beq 5f
            4:  ldr r0, [{input}], #4
                keep_active r0
                subs {left}, #1
                bne 4b
            5:
            .purgem keep_active
            ",
            input = inout(reg) input.as_ptr() => _,
            left = inout(reg) input.len() => _,
            values = inout(reg) end,
            indices = inout(reg) indices.as_mut_ptr() => _,
            index = inout(reg) 0 => _,
            out("r0") _, out("r1") _, out("r2") _, out("r3") _,
            options(nostack),
        );
        end.offset_from_unsigned(start)
    }
}
