@ Eight sums (r4 to r11), four words of weights (r2, r3, r12, lr), their pointer (r0) and a pair of
@ inputs (r1) take every core register. So the inputs wait in the FPU's 32 registers, and the loop
@ over them is written out and entered part-way. A longer input goes in chunks of 32 pairs, the
@ short one first. Everything else is on the stack:

.set .Lout, 0           @ where the next outputs go
.set .Lout_end, 4       @ the end of the outputs
.set .Lstart, 8         @ where a block starts: in the loop, or at loading the first chunk
.set .Lleave, 12        @ where the loop leaves to: the finish, or loading the next chunk
.set .Lparameter, 16    @ the finish's shift, or the middle of its table
.set .Lposition, 20     @ the next instruction
.set .Lspaces, 24       @ the starts of scratch and of the constants
.set .Lsaved, 32        @ not zero once s16 to s31 are saved
.set .Linput_end, 36    @ with chunks: the end of the input, then the finish
.set .Lfinish, 40
.set .Lfirst_end, 44    @ with chunks: the end of the first, then where it enters the loop
.set .Lloaded_end, 52   @ with chunks: the end of the one in the registers
.set .Lregisters, 56    @ s16 to s31
.set .Lframe, 120

.if {armv8m}
    .cpu cortex-m33     @ the target alone does not promise the DSP instructions
.else
    .fpu fpv4-sp-d16
.endif

@ `.Lwidth` is the outputs in a block, and `.Lbytes` is 1 for 8-bit weights.
.macro each_couple action
    \action r4, r5, r2
    .if .Lwidth >= 4
        \action r6, r7, r3
    .endif
    .if .Lwidth == 8
        \action r8, r9, r12
        \action r10, r11, lr
    .endif
.endm

.macro move_sums move, pointer
    .if .Lwidth == 8
        \move \pointer!, {{r4-r11}}
    .elseif .Lwidth == 4
        \move \pointer!, {{r4-r7}}
    .else
        \move \pointer!, {{r4-r5}}
    .endif
.endm

.macro load_word_a_couple
    .if .Lwidth == 8
        ldm r0!, {{r2, r3, r12, lr}}
    .elseif .Lwidth == 4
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

@ One pair of inputs. Each instruction takes 4 bytes, so that `.Lpair_bytes` can count them.
.macro pair input
    vmov r1, s\input
    .if .Lbytes
        load_word_a_couple
        each_couple byte_couple
    .elseif .Lwidth == 2
        ldm.w r0!, {{r2, r3}}
        smlad r4, r2, r1, r4
        smlad r5, r3, r1, r5
    .else
        four_outputs r4, r5, r6, r7
        .if .Lwidth == 8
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

@ With r1 to r3 as in the frame.
.macro next_block
    cmp r1, r2
    beq.w .Llayer_done
    str r1, [sp, #.Lout]
    move_sums ldm, r0
    bx r3
.endm

.macro scaled_finish action, keep_flags=0
    load_word_a_couple
    each_couple scale
    ldr r2, [sp, #.Lparameter]
    .if \keep_flags
        mrs lr, apsr
    .endif
    each_couple \action
    .if \keep_flags
        msr apsr_nzcvq, lr
    .endif
    ldrd r2, r3, [sp, #.Lout_end]
    next_block
.endm

@ Takes the weights in r0, the outputs in r1, their end in r2, the end of the input in
@ r3, the count of pairs in r5, the finish in r8, its parameter in r10 and the position in r12.
.macro kernel name, width, bytes
    .set .Lwidth, \width
    .set .Lbytes, \bytes
    
    .if \bytes
        .set .Lpair_bytes, 4 * (2 + 3 * \width / 2)
    .else
        .set .Lpair_bytes, 4 * (1 + (\width + 3) / 4 + \width)
    .endif

    .p2align 2
\name:
    adr.w r4, 20f
    movs r6, #.Lpair_bytes
    cmp r5, #16
    ldr r8, [r4, r8, lsl #2]
    add r8, r4
    subw r4, r4, #3         @ from the table back to the end of the loop, as a Thumb address
    bhi 2f
    vldmdb r3!, {{s0-s15}}
9:  mls r3, r5, r6, r4
8:  stm sp, {{r1, r2, r3, r8, r10, r12}}
    move_sums ldm, r0
    bx r3

2:  ldr r7, [sp, #.Lsaved]
    cbnz r7, 3f
    add r7, sp, #.Lregisters
    str r5, [sp, #.Lsaved]
    vstm r7, {{s16-s31}}
3:  cmp r5, #32
    bhi 31f
    vldmdb r3!, {{s0-s15}}
    vldmdb r3!, {{s16-s31}}
    b 9b

    @ More than one chunk. r7 is the pairs after the first.
31: subs r7, r5, #1
    bic r7, r7, #31
    subs r5, r7
    mls r11, r5, r6, r4
    sub r9, r3, r7, lsl #2
    add r7, sp, #.Linput_end
    stm r7, {{r3, r8, r9, r11}}
    adr.w r3, 6f + 1
    adr.w r8, 7f + 1
    b 8b

    .p2align 2
6:  ldrd r1, r2, [sp, #.Lfirst_end]
    adr.w r3, 4f + 1 + 16 * .Lpair_bytes
    str r1, [sp, #.Lloaded_end]
    vldmdb r1!, {{s0-s15}}
    cmp r2, r3
    bhs 61f
    vldmdb r1!, {{s16-s31}}
61: bx r2

    .p2align 2
7:  ldr r12, [sp, #.Linput_end]
    ldr lr, [sp, #.Lloaded_end]
    cmp lr, r12
    bne 71f
    ldr pc, [sp, #.Lfinish]
71: vldm lr!, {{s16-s31}}
    vldm lr!, {{s0-s15}}
    str lr, [sp, #.Lloaded_end]

    .p2align 2
4:  .irp input, 16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31,0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15
        pair \input
    .endr
    ldm sp, {{r1, r2, r3, pc}}

    @ The finishes, in the order of `Finish`.
    .p2align 2
20: .word 21f + 1 - 20b, 22f + 1 - 20b, 23f + 1 - 20b, 24f + 1 - 20b, 25f + 1 - 20b
21: move_sums stm, r1
    next_block
    .p2align 2
22: each_couple fixed_relu
    next_block
    .p2align 2
23: scaled_finish relu
    .p2align 2
24: scaled_finish curve
    .p2align 2
25: scaled_finish curve, 1
.endm

    push {{r4-r11, lr}}
    movs r3, #0
    sub sp, #.Lframe - .Linput_end
    push {{r1-r3}}
    sub sp, #.Lspaces
    msr apsr_nzcvq, r3
    mov r11, r1
    mov lr, r2
    add r12, r0, #4
    b 2f

    .p2align 2
.Llayer_done:
    ldr r12, [sp, #.Lposition]
    ldr r11, [sp, #.Lspaces]
    ldr lr, [sp, #.Lspaces + 4]
    ldr r1, [r12], #4
    cmp r1, #{opcode}
    bne .Lreturn
    @ out and its length, input, weights, pairs, width, block, finish, table, shift.
    @ Shifting an address to bytes also drops the bits that name its space.
2:  ldm r12!, {{r1-r10}}
    add r0, lr, r4, lsl #2
    add r1, r11, r1, lsl #2
    add r2, r1, r2, lsl #2
    add r3, r5
    add r7, r7, r6, lsl #2
    add r3, r11, r3, lsl #2
    cmp r8, #{relu}
    bhi 4f
3:  tbh [pc, r7, lsl #1]
5:  .if {has_i16}
        .short (.Li16_by_8 - 5b) / 2, (.Li16_by_4 - 5b) / 2, (.Li16_by_2 - 5b) / 2, 0
    .else
        .short 0, 0, 0, 0
    .endif
    .if {has_i8}
        .short (.Li8_by_8 - 5b) / 2, (.Li8_by_4 - 5b) / 2, (.Li8_by_2 - 5b) / 2
    .endif
4:  add r10, lr, r9, lsl #2
    add r10, #{table_middle}
    b 3b

.Lreturn:
    ldr r2, [sp, #.Lsaved]
    sub r0, r12, #4
    mrs r1, apsr
    cbz r2, 2f
    add r2, sp, #.Lregisters
    vldm r2, {{s16-s31}}
2:  add sp, #.Lframe
    pop {{r4-r11, pc}}

.if {has_i16}
    kernel .Li16_by_8, 8, 0
    kernel .Li16_by_4, 4, 0
    kernel .Li16_by_2, 2, 0
.endif
.if {has_i8}
    kernel .Li8_by_8, 8, 1
    kernel .Li8_by_4, 4, 1
    kernel .Li8_by_2, 2, 1
.endif

.irp name, each_couple, move_sums, load_word_a_couple, four_outputs, byte_couple, pair, scale
    .purgem \name
.endr
.irp name, fixed_relu, relu, curve, next_block, scaled_finish, kernel
    .purgem \name
.endr
