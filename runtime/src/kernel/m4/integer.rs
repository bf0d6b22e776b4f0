//! Blocks of an integer layer, on `SMLAD`: two multiply-adds a cycle.
//!
//! Eight sums (r4 to r11), four words of weights (r2, r3, r12, lr), their pointer (r0) and a pair
//! of inputs (r1) take every core register. So the inputs wait in the FPU's 32 registers, and the
//! loop over them is written out and entered part-way. A longer input goes in chunks of 32 pairs,
//! the short one first. The stack holds the loop's state:
//!
//! | `sp +` | |
//! |---|---|
//! | 0 | where the next outputs go |
//! | 4 | blocks left |
//! | 8 | where a block starts: in the loop, or at loading the first chunk |
//! | 12 | where the loop leaves to: the finish, or loading the next chunk |
//! | 16 | the finish's shift, or the middle of its table |
//! | 20 | pairs of inputs |
//! | 24, 28, 32 | with chunks: the end of the input, the finish, the end of the loaded chunk |
//! | 36, 40 | with chunks: the end of the first one, and where it enters the loop |
//! | 44 | s16 to s31, if there are more than 16 pairs |
//! | 108 | `blocks` |

use crate::format::layout::{FIXED_RELU_BITS, FIXED_RELU_SHIFT, INTEGER_CURVE_PIECES};
use crate::format::{Finish, IntegerDense};
use crate::kernel::integer::Blocks;
use core::arch::naked_asm;
use core::mem::offset_of;

/// Computes the blocks and moves past them. Returns whether any output saturated.
///
/// # Safety
/// As `Blocks::run`. The input has the lead that [`crate::format::layout::integer_input_lead`]
/// asks for.
#[unsafe(naked)]
pub(in crate::kernel) unsafe extern "C" fn run<const W: usize, const BYTES: bool>(
    blocks: &mut Blocks,
    op: &IntegerDense,
) -> bool {
    naked_asm!(
        r"
        .fpu fpv4-sp-d16
        .macro each_couple action
            \action r4, r5, r2
            .if {w} >= 4
                \action r6, r7, r3
            .endif
            .if {w} == 8
                \action r8, r9, r12
                \action r10, r11, lr
            .endif
        .endm
        .macro move_sums move, pointer
            .if {w} == 8
                \move \pointer!, {{r4-r11}}
            .elseif {w} == 4
                \move \pointer!, {{r4-r7}}
            .else
                \move \pointer!, {{r4-r5}}
            .endif
        .endm
        .macro load_word_a_couple
            .if {w} == 8
                ldm r0!, {{r2, r3, r12, lr}}
            .elseif {w} == 4
                ldm.w r0!, {{r2, r3}}
            .else
                ldr r2, [r0], #4
            .endif
        .endm
        .macro four_outputs a, b, c, d
            ldm r0!, {{r2, r3, r12, lr}}
            smlad \a, r2, r1, \a
            smlad \b, r3, r1, \b
            smlad \c, r12, r1, \c
            smlad \d, lr, r1, \d
        .endm
        .macro byte_couple even, odd, word
            smlad \odd, \word, r1, \odd
            sxtb16 \word, \word
            smlad \even, \word, r1, \even
        .endm
        .macro pair input
            vmov r1, s\input
            .if {bytes}
                load_word_a_couple
                each_couple byte_couple
            .elseif {w} == 2
                ldm.w r0!, {{r2, r3}}
                smlad r4, r2, r1, r4
                smlad r5, r3, r1, r5
            .else
                four_outputs r4, r5, r6, r7
                .if {w} == 8
                    four_outputs r8, r9, r10, r11
                .endif
            .endif
        .endm
        .macro scale even, odd, multipliers
            smulwb \even, \even, \multipliers
            smulwt \odd, \odd, \multipliers
        .endm
        @ A negative sum is cleared first, so that only a real saturation sets the Q flag.
        .macro fixed_relu even, odd, unused
            .irp sum, \even, \odd
                bic \sum, \sum, \sum, asr #31
                usat \sum, #{fixed_bits}, \sum, asr #{fixed_shift}
                strh \sum, [r1], #2
            .endr
        .endm
        .macro relu even, odd, unused
            .irp sum, \even, \odd
                bic \sum, \sum, \sum, asr #31
                usat \sum, #15, \sum
                lsr \sum, \sum, r2
                strh \sum, [r1], #2
            .endr
        .endm
        .macro curve even, odd, unused
            ssat \even, #16, \even
            asr r3, \even, #8
            ssat \odd, #16, \odd
            asr r12, \odd, #8
            ldr r3, [r2, r3, lsl #2]
            ldr r12, [r2, r12, lsl #2]
            smultb \even, r3, \even
            smultb \odd, r12, \odd
            add r3, r3, \even, asr #8
            add r12, r12, \odd, asr #8
            strh r3, [r1], #2
            strh r12, [r1], #2
        .endm
        .macro next_block
            subs r2, #1
            beq 8f
            str r1, [sp]
            str r2, [sp, #4]
            move_sums ldm, r0
            bx r3
        .endm
        .macro scaled_finish action
            load_word_a_couple
            each_couple scale
            ldr r2, [sp, #16]
            each_couple \action
            ldr r2, [sp, #4]
            ldr r3, [sp, #8]
            next_block
        .endm

            push {{r0, r4-r11, lr}}
            sub sp, #84
            ldr r9, [r1, #{pairs}]
            ldr r5, [r1, #{finish}]
            ldr r6, [r1, #{shift}]
            ldm r0, {{r0, r1, r2, r7, r8}}
            movs r3, #0
            msr apsr_nzcvq, r3
            adr.w r4, 20f
            cmp r5, #{relu}
            it ne
            addne r6, r8, #{table_middle}
            ldr r5, [r4, r5, lsl #2]
            add r5, r4
            adr.w r3, 5f + 1
            movs r4, #{pair_bytes}
            add r7, r7, r9, lsl #2
            cmp r9, #16
            bhi 2f
            mls r3, r9, r4, r3
            vldmdb r7!, {{s0-s15}}
        9:  push {{r1, r2, r3, r5, r6, r9}}
            move_sums ldm, r0
            bx r3

        2:  add r8, sp, #20
            cmp r9, #32
            vstm r8, {{s16-s31}}
            bhi 3f
            mls r3, r9, r4, r3
            vldmdb r7!, {{s0-s15}}
            vldmdb r7!, {{s16-s31}}
            b 9b

            @ More than one chunk. r8 is the pairs after the first.
        3:  sub r8, r9, #1
            bic r8, r8, #31
            sub r10, r9, r8
            mls r11, r10, r4, r3
            sub r10, r7, r8, lsl #2
            strd r7, r5, [sp]
            strd r10, r11, [sp, #12]
            adr.w r3, 6f + 1
            adr.w r5, 7f + 1
            b 9b

            .p2align 2
        6:  ldrd r1, r2, [sp, #36]
            adr.w r3, 4f + 1 + 16 * {pair_bytes}
            str r1, [sp, #32]
            vldmdb r1!, {{s0-s15}}
            cmp r2, r3
            bhs 61f
            vldmdb r1!, {{s16-s31}}
        61: bx r2

            .p2align 2
        7:  ldr r12, [sp, #24]
            ldr lr, [sp, #32]
            cmp lr, r12
            bne 72f
            ldr pc, [sp, #28]
        72: vldm lr!, {{s16-s31}}
            vldm lr!, {{s0-s15}}
            str lr, [sp, #32]

            .p2align 2
        4:  .irp input, 16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31,0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15
                pair \input
            .endr
        5:  ldm sp, {{r1, r2, r3, r12}}
            bx r12

            .p2align 2
        20: .word 21f + 1 - 20b, 22f + 1 - 20b, 23f + 1 - 20b, 24f + 1 - 20b, 24f + 1 - 20b
        22: each_couple fixed_relu
            next_block
            .p2align 2
        23: scaled_finish relu
            .p2align 2
        24: scaled_finish curve
            .p2align 2
        21: move_sums stm, r1
            next_block

        8:  ldr r2, [sp, #108]
            ldr r3, [sp, #20]
            stm r2!, {{r0, r1}}
            mrs r0, apsr
            ubfx r0, r0, #{saturation_bit}, #1
            cmp r3, #16
            bls 81f
            add r1, sp, #44
            vldm r1, {{s16-s31}}
        81: add sp, #112
            pop {{r4-r11, pc}}

        .irp name, each_couple, move_sums, load_word_a_couple, four_outputs, byte_couple, pair
            .purgem \name
        .endr
        .irp name, scale, fixed_relu, relu, curve, next_block, scaled_finish
            .purgem \name
        .endr
        ",
        w = const W,
        bytes = const BYTES as u32,
        // Each instruction of `pair` takes 4 bytes.
        pair_bytes = const 4 * if BYTES { 2 + 3 * W / 2 } else { 1 + W.div_ceil(4) + W },
        pairs = const offset_of!(IntegerDense, pairs),
        finish = const offset_of!(IntegerDense, finish),
        shift = const offset_of!(IntegerDense, shift),
        relu = const Finish::Relu as u32,
        fixed_bits = const FIXED_RELU_BITS,
        fixed_shift = const FIXED_RELU_SHIFT,
        table_middle = const 4 * INTEGER_CURVE_PIECES / 2,
        saturation_bit = const super::SATURATION_FLAG.ilog2(),
    )
}
