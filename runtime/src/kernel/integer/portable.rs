//! Integer layers in plain Rust: the definition that the tuned kernels must match.

use super::Blocks;
use crate::format::layout::{FIXED_RELU_BITS, FIXED_RELU_SHIFT, INTEGER_CURVE_PIECES};
use crate::format::{Finish, IntegerDense};

/// # Safety
/// As [`Blocks::run`].
#[cfg_attr(simd, inline(always))]
#[cfg_attr(not(simd), inline(never))]
pub(super) unsafe fn run<const W: usize, const BYTES: bool>(
    blocks: &mut Blocks,
    op: &IntegerDense,
) -> bool {
    let mut saturated = false;
    // SAFETY: each block is its biases, a row for each pair of inputs, and any multipliers.
    unsafe {
        let input = core::slice::from_raw_parts(blocks.input.cast(), op.pairs as usize);
        for _ in 0..blocks.count {
            let mut sums = *blocks.weights.cast::<[i32; W]>();
            let rows = blocks.weights.add(W);
            cfg_select! {
                thumb1 => crate::kernel::m0::accumulate::<W, BYTES>(&mut sums, input, rows),
                _ => accumulate::<W, BYTES>(&mut sums, input, rows),
            }
            blocks.weights = rows.add(input.len() * if BYTES { W / 2 } else { W });
            saturated |= finish(&sums, op, blocks);
        }
    }
    saturated
}

/// # Safety
/// `rows` holds a row of weights for each pair of inputs.
#[cfg(not(thumb1))]
#[inline(always)]
unsafe fn accumulate<const W: usize, const BYTES: bool>(
    sums: &mut [i32; W],
    input: &[[i16; 2]],
    rows: *const u32,
) {
    let mut words = rows.cast::<[i16; 2]>();
    for pair in input {
        for (output, sum) in sums.iter_mut().enumerate() {
            // SAFETY: the row has a word for each output, or for every two.
            let halves = unsafe { *words.add(if BYTES { output / 2 } else { output }) };
            let weights = if BYTES && output % 2 == 0 {
                halves.map(|half| (half as i8).into())
            } else {
                halves
            };
            let product = |index: usize| i32::from(weights[index]) * i32::from(pair[index]);
            *sum = sum.wrapping_add(product(0)).wrapping_add(product(1));
        }
        words = words.wrapping_add(if BYTES { W / 2 } else { W });
    }
}

/// Writes one block's outputs, and moves past them and their multipliers.
///
/// # Safety
/// `blocks` has room for these outputs, and the multipliers and table that `op` calls for.
#[inline(never)]
unsafe fn finish(sums: &[i32], op: &IntegerDense, blocks: &mut Blocks) -> bool {
    let mut saturated = false;
    let mut saturate = |value: i32, low: i32, high: i32| {
        if (low..=high).contains(&value) {
            return value;
        }
        saturated = true;
        if value < low { low } else { high }
    };
    let (out, multipliers) = (blocks.out.cast::<i16>(), blocks.weights.cast::<i16>());
    // SAFETY: the caller's promise.
    unsafe {
        let scaled = |index: usize, sum: i32| multiply_high(sum, *multipliers.add(index));
        let outputs = sums.iter().copied().enumerate();
        match op.finish {
            Finish::Sum => outputs.for_each(|(index, sum)| *blocks.out.add(index) = sum as u32),
            Finish::FixedRelu => outputs.for_each(|(index, sum)| {
                let value = sum.max(0) >> FIXED_RELU_SHIFT;
                *out.add(index) = saturate(value, 0, (1 << FIXED_RELU_BITS) - 1) as i16;
            }),
            Finish::Relu => outputs.for_each(|(index, sum)| {
                let value = saturate(scaled(index, sum).max(0), 0, i16::MAX.into());
                *out.add(index) = value.wrapping_shr(op.shift) as i16;
            }),
            Finish::Curve | Finish::FlatCurve => outputs.for_each(|(index, sum)| {
                let x = saturate(scaled(index, sum), i16::MIN.into(), i16::MAX.into());
                let piece =
                    *blocks.table.offset(INTEGER_CURVE_PIECES as isize / 2 + (x >> 8) as isize)
                        as i32;
                *out.add(index) = piece.wrapping_add(((piece >> 16) * x) >> 8) as i16;
            }),
        }
    }
    blocks.out = blocks.out.wrapping_add(op.finish.out_len(sums.len() as u32) as usize);
    if op.finish.has_multipliers() {
        blocks.weights = blocks.weights.wrapping_add(sums.len() / 2);
    }
    saturated
}

/// `(sum * multiplier) >> 16`, without the 64-bit product that small chips lack.
#[inline(always)]
fn multiply_high(sum: i32, multiplier: i16) -> i32 {
    let multiplier = i32::from(multiplier);
    ((sum >> 16) * multiplier).wrapping_add(((sum & 0xffff) * multiplier) >> 16)
}
