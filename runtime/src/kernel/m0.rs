//! The inner loop of integer layers for the Cortex-M0, which has eight registers that multiply.

use core::arch::naked_asm;

/// Adds each pair of inputs times its row of weights to `sums`.
///
/// # Safety
/// `input` is not empty, and `rows` holds a row of weights for each of its pairs.
#[inline(always)]
pub(super) unsafe fn accumulate<const W: usize, const BYTES: bool>(
    sums: &mut [i32; W],
    input: &[[i16; 2]],
    rows: *const u32,
) {
    let input = input.as_ptr_range();
    // SAFETY: the caller's promise.
    unsafe { accumulate_range::<W, BYTES>(sums, input.start, rows, input.end) }
}

/// The sums live in r6, r7, r8 to r12 and lr, as `ADD` reaches the high registers. r1 walks the
/// inputs and r2 the weights; r4 and r5 are the two inputs; r3 is a word of weights; r0 is spare.
#[unsafe(naked)]
unsafe extern "C" fn accumulate_range<const W: usize, const BYTES: bool>(
    sums: *mut [i32; W],
    input: *const [i16; 2],
    rows: *const u32,
    input_end: *const [i16; 2],
) {
    naked_asm!(
        r"
        .macro m0_each_sum action
            \action 0, r6, r7
            \action 2, r8, r9
            \action 4, r10, r11
            \action 6, r12, lr
        .endm
        .macro m0_load index, even, odd
            .if \index < {w}
                ldm r0!, {{r4, r5}}
                mov \even, r4
                mov \odd, r5
            .endif
        .endm
        .macro m0_store index, even, odd
            .if \index < {w}
                mov r4, \even
                mov r5, \odd
                stm r0!, {{r4, r5}}
            .endif
        .endm
        .macro m0_term extend, input, sum
            \extend r0, r3
            muls r0, \input, r0
            add \sum, r0
        .endm
        .macro m0_word even, odd
            ldm r2!, {{r3}}
            .if {bytes}
                m0_term sxtb, r4, \even
            .endif
            m0_term sxth, r4, \odd
            asrs r3, r3, #16
            .if {bytes}
                m0_term sxtb, r5, \even
            .endif
            muls r3, r5, r3
            add \odd, r3
        .endm
        .macro m0_couple index, even, odd
            .if \index < {w}
                .if {bytes} == 0
                    m0_word \even, \even
                .endif
                m0_word \even, \odd
            .endif
        .endm
        .macro m0_pair
            ldm r1!, {{r5}}
            sxth r4, r5
            asrs r5, r5, #16
            m0_each_sum m0_couple
        .endm

        push {{r4-r7, lr}}
        mov r4, r8
        mov r5, r9
        mov r6, r10
        mov r7, r11
        push {{r0, r3-r7}}
        m0_each_sum m0_load
        @ Two pairs a turn; an odd count starts at the second.
        subs r3, r3, r1
        lsrs r3, r3, #3
        bcs 3f
    2:  m0_pair
    3:  m0_pair
        ldr r0, [sp, #4]
        cmp r1, r0
        bne 2b
        ldr r0, [sp]
        m0_each_sum m0_store
        pop {{r0, r3-r7}}
        mov r8, r4
        mov r9, r5
        mov r10, r6
        mov r11, r7
        pop {{r4-r7, pc}}

        .irp name, each_sum, load, store, term, word, couple, pair
            .purgem m0_\name
        .endr
        ",
        w = const W,
        bytes = const BYTES as u32,
    )
}
