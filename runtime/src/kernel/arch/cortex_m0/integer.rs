//! The inner loop of integer layers for the Cortex-M0, where only eight registers can multiply.

use crate::kernel::portable::integer::Accumulate;
use core::{arch::asm, mem::MaybeUninit};

pub(crate) struct HighRegisters;

impl Accumulate for HighRegisters {
    #[inline(always)]
    unsafe fn accumulate<const W: usize, const BYTES: bool>(
        sums: &mut MaybeUninit<[i32; W]>,
        input: &[[i16; 2]],
        mut block: *const u32,
    ) -> *const u32 {
        let input = input.as_ptr_range();
        // The sums live in r8 to r12, lr, r6 and r7, as `ADD` reaches the high registers. r1 walks the
        // inputs and r2 the weights; r4 and r5 are two inputs; r3 is a word of weights; r0 is spare.
        // SAFETY: it reads the block and each input once, writes `W` sums, and restores r6 and r7.
        unsafe {
            asm!(
                r"
            .macro each_couple action
                \action 0, r8, r9
                \action 2, r10, r11
                \action 4, r12, lr
                \action 6, r6, r7
            .endm
            .macro load index, even, odd
                .if \index == 6 && {w} == 8
                    ldm r2!, {{r6, r7}}
                .elseif \index < {w}
                    ldm r2!, {{r4, r5}}
                    mov \even, r4
                    mov \odd, r5
                .endif
            .endm
            .macro store index, even, odd
                .if \index == 6 && {w} == 8
                    stm r0!, {{r6, r7}}
                .elseif \index < {w}
                    mov r4, \even
                    mov r5, \odd
                    stm r0!, {{r4, r5}}
                .endif
            .endm
            .macro term extend, input, sum
                \extend r0, r3
                muls r0, \input, r0
                add \sum, r0
            .endm
            .macro word even, odd
                ldm r2!, {{r3}}
                .if {bytes}
                    term sxtb, r4, \even
                .endif
                term sxth, r4, \odd
                asrs r3, r3, #16
                .if {bytes}
                    term sxtb, r5, \even
                .endif
                muls r3, r5, r3
                add \odd, r3
            .endm
            .macro couple index, even, odd
                .if \index < {w}
                    .if {bytes} == 0
                        word \even, \even
                    .endif
                    word \even, \odd
                .endif
            .endm
            .macro pair
                ldm r1!, {{r5}}
                sxth r4, r5
                asrs r5, r5, #16
                each_couple couple
            .endm

                push {{r0, r3, r6, r7}}
                each_couple load
                @ Four pairs a turn. The first turn starts late, to take what does not divide.
                subs r3, r3, r1
                lsls r3, r3, #29
                bcs 6f
                beq 2f
                b 5f
            6:  bmi 7f
                b 4f
            7:  b 3f
            2:  pair
            3:  pair
            4:  pair
            5:  pair
                ldr r0, [sp, #4]
                cmp r1, r0
                beq 8f
                b 2b
            8:  ldr r0, [sp]
                each_couple store
                pop {{r0, r3, r6, r7}}

            .irp name, each_couple, load, store, term, word, couple, pair
                .purgem \name
            .endr
            ",
                w = const W,
                bytes = const BYTES as u32,
                in("r0") sums,
                inout("r1") input.start => _,
                inout("r2") block,
                in("r3") input.end,
                out("r4") _, out("r5") _, out("r8") _, out("r9") _, out("r10") _, out("r11") _,
                out("r12") _, out("lr") _,
            );
        }
        block
    }
}
