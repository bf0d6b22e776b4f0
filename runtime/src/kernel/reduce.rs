//! Instructions that fold an axis, first element to last.

use super::strided::{Row, fill_rows};
use crate::format::{MatMul, Reduce};
use crate::memory::Memory;
use crate::operator::{BinaryOp, ReduceOp};

#[inline(never)]
pub(crate) unsafe fn reduce(op: &Reduce, memory: &Memory) {
    let [outer, len, inner] = op.shape.map(|size| size as usize);
    // SAFETY: the input holds `[outer, len, inner]` and the output `[outer, inner]`.
    unsafe {
        let (input, out) = (memory.pointer(op.input), memory.pointer_mut(op.out));
        for plane in 0..outer {
            for column in 0..inner {
                let start = input.add(plane * len * inner + column);
                let row = Row { start, stride: inner as isize };
                *out.add(plane * inner + column) = fold(op.op, row, len);
            }
        }
    }
}

/// # Safety
/// `row` has `len` elements, and at least one.
#[inline(never)]
unsafe fn fold(op: ReduceOp, mut row: Row, len: usize) -> f32 {
    // SAFETY: the caller's promise; this is called `len` times.
    let mut next = || unsafe { row.next() };
    let first = next();
    let rest = (1..len).map(|_| next());
    match op {
        ReduceOp::Sum => rest.fold(first, |sum, x| sum + x),
        ReduceOp::Product => rest.fold(first, |product, x| product * x),
        ReduceOp::Min => rest.fold(first, |least, x| BinaryOp::Min.apply(least, x)),
        ReduceOp::Max => rest.fold(first, |most, x| BinaryOp::Max.apply(most, x)),
        ReduceOp::ArgMax => {
            let better = |best: (f32, u32), next: (f32, u32)| next.0 > best.0 || next.0.is_nan();
            let (most, index) = (rest.zip(1..))
                .fold((first, 0), |best, next| if better(best, next) { next } else { best });
            if most.is_nan() { f32::NAN } else { index as f32 }
        }
    }
}

#[inline(never)]
pub(crate) unsafe fn mat_mul(op: &MatMul, memory: &Memory) {
    // SAFETY: the views are verified, and the output has one number for each of their rows.
    unsafe {
        let out = (memory.pointer_mut(op.out), 1);
        fill_rows(out, [&op.a, &op.b], op.shape, memory, |out, [mut a, mut b]| {
            out.fill((0..op.shape[2]).fold(0.0, |sum, _| sum + a.next() * b.next()));
        });
    }
}
