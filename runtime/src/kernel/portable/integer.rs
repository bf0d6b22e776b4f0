//! Integer layers in plain Rust: the definition that the tuned kernels must match.
//!
//! The compiler proves that their sums cannot overflow.

use super::quantize::narrow;
use crate::cursor::Cursor;
use crate::format::layout::{FIXED_RELU_BITS, FIXED_RELU_SHIFT, INTEGER_CURVE_PIECES};
use crate::format::{BlockWidth, Finish, IntegerDense, WeightWidth};
use crate::memory::Memory;
use core::mem::MaybeUninit;

/// Runs the next instruction, and returns whether any output saturated.
#[inline(always)]
pub(crate) unsafe fn integer_layers(cursor: &mut Cursor, memory: &Memory) -> bool {
    // SAFETY: the caller's promise.
    unsafe { layer::<Plain>(cursor.take(), memory) }
}

#[inline(always)]
pub(crate) unsafe fn layer<A: Accumulate>(op: &IntegerDense, memory: &Memory) -> bool {
    const I16: bool = cfg!(feature = "i16");
    const I8: bool = cfg!(feature = "i8");
    // SAFETY: the instruction is verified, and each arm is for its own widths.
    let saturated = unsafe {
        match (op.width, op.block) {
            (WeightWidth::I16, BlockWidth::Eight) if I16 => run::<A, 8, false>(op, memory),
            (WeightWidth::I16, BlockWidth::Four) if I16 => run::<A, 4, false>(op, memory),
            (WeightWidth::I16, BlockWidth::Two) if I16 => run::<A, 2, false>(op, memory),
            (WeightWidth::I8, BlockWidth::Eight) if I8 => run::<A, 8, true>(op, memory),
            (WeightWidth::I8, BlockWidth::Four) if I8 => run::<A, 4, true>(op, memory),
            (WeightWidth::I8, BlockWidth::Two) if I8 => run::<A, 2, true>(op, memory),
            _ => false,
        }
    };
    saturated && op.finish != Finish::FlatCurve
}

/// Where the next block's weights and outputs are.
struct Blocks {
    weights: *const u32,
    out: *mut u32,
    table: *const u32,
}

/// # Safety
/// `op` is verified, with blocks of `W` outputs, and `BYTES` if its weights are `I8`.
#[cfg_attr(simd, inline(always))]
#[cfg_attr(not(simd), inline(never))]
unsafe fn run<A: Accumulate, const W: usize, const BYTES: bool>(
    op: &IntegerDense,
    memory: &Memory,
) -> bool {
    let mut saturated = false;
    // SAFETY: each block is its biases, a row for each pair of inputs, and any multipliers.
    unsafe {
        let input = memory.read(op.input, op.pairs);
        let blocks = &mut Blocks {
            weights: memory.constant(op.weights).cast(),
            out: memory.pointer_mut(op.out.start).cast(),
            table: memory.constant(op.table).cast(),
        };
        for _ in 0..op.outputs() / W as u32 {
            let mut sums = MaybeUninit::<[i32; W]>::uninit();
            blocks.weights = A::accumulate::<W, BYTES>(&mut sums, input, blocks.weights);
            saturated |= finish(sums.assume_init_ref(), op, blocks);
        }
    }
    saturated
}

/// The inner loop of a layer.
pub(crate) trait Accumulate {
    /// Writes the sums of the block at `block`, and returns the address after its weights.
    ///
    /// # Safety
    /// `block` holds `W` biases and a row of weights for each pair of inputs.
    unsafe fn accumulate<const W: usize, const BYTES: bool>(
        sums: &mut MaybeUninit<[i32; W]>,
        input: &[[i16; 2]],
        block: *const u32,
    ) -> *const u32;
}

pub(crate) struct Plain;

impl Accumulate for Plain {
    #[inline(always)]
    unsafe fn accumulate<const W: usize, const BYTES: bool>(
        sums: &mut MaybeUninit<[i32; W]>,
        input: &[[i16; 2]],
        block: *const u32,
    ) -> *const u32 {
        // SAFETY: the caller's promise. A row has a word for each output, or for every two.
        unsafe {
            let sums = sums.write(*block.cast());
            let mut row = block.add(W).cast::<[i16; 2]>();
            for pair in input {
                for (output, sum) in sums.iter_mut().enumerate() {
                    let halves = *row.add(if BYTES { output / 2 } else { output });
                    let is_low_byte = BYTES && output % 2 == 0;
                    let weights =
                        if is_low_byte { halves.map(|half| (half as i8).into()) } else { halves };
                    let product = |index: usize| i32::from(weights[index]) * i32::from(pair[index]);
                    *sum = sum.wrapping_add(product(0)).wrapping_add(product(1));
                }
                row = row.add(if BYTES { W / 2 } else { W });
            }
            row.cast()
        }
    }
}

/// Writes one block's outputs, and moves past them and their multipliers.
///
/// # Safety
/// `blocks` has room for these outputs, and the multipliers and table that `op` calls for.
#[inline(always)]
unsafe fn finish<const W: usize>(sums: &[i32; W], op: &IntegerDense, blocks: &mut Blocks) -> bool {
    // SAFETY: the caller's promise.
    unsafe {
        if op.finish == Finish::Sum {
            *blocks.out.cast() = *sums;
            blocks.out = blocks.out.add(W);
            return false;
        }
        let out = &mut *blocks.out.cast::<[i16; W]>();
        blocks.out = blocks.out.add(W / 2);
        if op.finish == Finish::FixedRelu {
            return fixed_relu(sums, out);
        }
        let multipliers = &*blocks.weights.cast();
        blocks.weights = blocks.weights.add(W / 2);
        if op.finish == Finish::Relu {
            relu(sums, multipliers, op.shift % 16, out)
        } else {
            curve(sums, multipliers, &*blocks.table.cast(), out)
        }
    }
}

// Each returns whether any output saturated. Out of line, a small chip has registers for it.

#[cfg_attr(simd, inline(always))]
#[cfg_attr(not(simd), inline(never))]
fn fixed_relu<const W: usize>(sums: &[i32; W], out: &mut [i16; W]) -> bool {
    rectify::<W, FIXED_RELU_BITS>(|index| sums[index % W] >> FIXED_RELU_SHIFT, 0, out)
}

#[cfg_attr(simd, inline(always))]
#[cfg_attr(not(simd), inline(never))]
fn relu<const W: usize>(
    sums: &[i32; W],
    multipliers: &[u16; W],
    shift: u32,
    out: &mut [i16; W],
) -> bool {
    rectify::<W, 15>(|index| multiply_high(sums[index % W], multipliers[index % W]), shift, out)
}

#[cfg_attr(simd, inline(always))]
#[cfg_attr(not(simd), inline(never))]
fn curve<const W: usize>(
    sums: &[i32; W],
    multipliers: &[u16; W],
    table: &[i32; INTEGER_CURVE_PIECES],
    out: &mut [i16; W],
) -> bool {
    let mut saturated = false;
    for ((out, &sum), &multiplier) in out.iter_mut().zip(sums).zip(multipliers) {
        let x = i32::from(narrow(multiply_high(sum, multiplier), &mut saturated));
        let piece = table[((x + 0x8000) >> 8) as usize % INTEGER_CURVE_PIECES];
        *out = piece.wrapping_add(((piece >> 16) * x) >> 8) as i16;
    }
    saturated
}

/// ReLU, saturated to `BITS` bits and shifted. It hopes for no saturation and tests that once.
#[inline(always)]
fn rectify<const W: usize, const BITS: u32>(
    value: impl Fn(usize) -> i32,
    shift: u32,
    out: &mut [i16; W],
) -> bool {
    let mut bits = 0;
    for (index, out) in out.iter_mut().enumerate() {
        let active = value(index) & !(value(index) >> 31);
        bits = pinned(bits | active);
        *out = active.wrapping_shr(shift) as i16;
    }
    let saturated = bits >> BITS != 0;
    if saturated {
        core::hint::cold_path();
        for (index, out) in out.iter_mut().enumerate() {
            // Otherwise the first pass would spill its values to keep them for this one.
            let index = core::hint::black_box(index);
            *out = value(index).clamp(0, (1 << BITS) - 1).wrapping_shr(shift) as i16;
        }
    }
    saturated
}

/// `(sum * multiplier) >> 16`, without the 64-bit product that small chips lack.
/// The compiler's multipliers are below 2^15, so signed and unsigned agree.
#[inline(always)]
fn multiply_high(sum: i32, multiplier: u16) -> i32 {
    let multiplier = i32::from(multiplier);
    (sum >> 16).wrapping_mul(multiplier).wrapping_add((sum & 0xffff).wrapping_mul(multiplier) >> 16)
}

/// Stops the optimiser putting off a value's computation, and spilling its inputs meanwhile.
#[inline(always)]
fn pinned(value: i32) -> i32 {
    #[cfg(thumb1)]
    // SAFETY: it does nothing.
    unsafe {
        core::arch::asm!("/* {} */", in(reg) value, options(nomem, nostack, preserves_flags));
    }
    value
}
