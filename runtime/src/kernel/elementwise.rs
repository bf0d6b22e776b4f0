//! Instructions whose every output depends on one element of each input.

use super::arch::{self, combine};
use super::scalar::relu;
use super::strided::{Row, fill_rows, for_each_row};
use crate::format::{Binary, Move, Select, Unary};
use crate::memory::Memory;
use crate::operator::{BinaryOp, UnaryOp};

#[inline(never)]
pub(crate) unsafe fn unary(op: &Unary, memory: &Memory) {
    // SAFETY: the spans are verified.
    let (input, out) = unsafe {
        (
            memory.read::<f32>(op.input.start, op.input.len),
            memory.write::<f32>(op.out, op.input.len),
        )
    };
    let pairs = out.iter_mut().zip(input).inspect(|_| super::loops::keep_rolled());
    match op.op {
        UnaryOp::Relu => pairs.for_each(|(out, &x)| *out = relu(x)),
        other => pairs.for_each(|(out, &x)| *out = other.apply(x)),
    }
}

#[inline(never)]
pub(crate) unsafe fn binary(op: &Binary, memory: &Memory) {
    // SAFETY: the views are verified, and each row is as long as `out`.
    unsafe {
        let out = (memory.pointer_mut(op.out), op.shape[2]);
        fill_rows(out, [&op.a, &op.b], op.shape, memory, |out, [a, b]| match op.op {
            BinaryOp::Add => arithmetic::<{ BinaryOp::Add as u32 }>(out, a, b),
            BinaryOp::Sub => arithmetic::<{ BinaryOp::Sub as u32 }>(out, a, b),
            BinaryOp::Mul => arithmetic::<{ BinaryOp::Mul as u32 }>(out, a, b),
            BinaryOp::Div => arithmetic::<{ BinaryOp::Div as u32 }>(out, a, b),
            BinaryOp::Min => combine(out, a, b, |a, b| BinaryOp::Min.apply(a, b)),
            BinaryOp::Max => combine(out, a, b, |a, b| BinaryOp::Max.apply(a, b)),
            other => combine(out, a, b, |a, b| other.apply(a, b)),
        });
    }
}

/// One of the four operations that an FPU does in one instruction.
///
/// # Safety
/// Both rows are as long as `out`.
#[inline(always)]
unsafe fn arithmetic<const OP: u32>(out: &mut [f32], a: Row, b: Row) {
    let op = |a, b| const { BinaryOp::ALL[OP as usize] }.apply(a, b);
    // SAFETY: the caller's promise.
    unsafe {
        if !arch::arithmetic::<OP>(out, a, b) {
            combine(out, a, b, op);
        }
    }
}

#[inline(never)]
pub(crate) unsafe fn select(op: &Select, memory: &Memory) {
    // SAFETY: the views are verified, and each row is as long as `out`.
    unsafe {
        let (out, views) =
            ((memory.pointer_mut(op.out), op.shape[2]), [&op.condition, &op.a, &op.b]);
        fill_rows(out, views, op.shape, memory, |out, [mut condition, mut a, mut b]| {
            for out in out {
                let (a, b) = (a.next(), b.next());
                *out = if condition.next() != 0.0 { a } else { b };
            }
        });
    }
}

#[inline(never)]
pub(crate) unsafe fn copy(op: &Move, memory: &Memory) {
    // SAFETY: the views are verified. The output is scratch, whose pointer may be written through.
    unsafe {
        for_each_row([&op.out, &op.input], op.shape, memory, |[out, mut input]| {
            let mut to = out.start.cast_mut();
            for _ in 0..op.shape[2] {
                *to = input.next();
                to = to.wrapping_offset(out.stride);
            }
        });
    }
}
