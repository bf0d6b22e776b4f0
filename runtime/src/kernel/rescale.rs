//! A normaliser or an action mapping, in one pass.

use crate::format::Rescale;
use crate::memory::Memory;
use crate::operator::BinaryOp;

#[inline(never)]
pub(crate) unsafe fn rescale(op: &Rescale, memory: &Memory) {
    let len = op.input.len;
    // SAFETY: the spans are verified.
    let (input, terms, out) = unsafe {
        (
            memory.read::<f32>(op.input.start, len),
            memory.read::<[f32; 5]>(op.terms, len),
            memory.write(op.out, len),
        )
    };
    let divides = op.divides != 0;
    for ((out, x), &[centre, factor, offset, low, high]) in out.iter_mut().zip(input).zip(terms) {
        super::loops::keep_rolled();
        let scaled = if divides { (x - centre) / factor } else { (x - centre) * factor };
        *out = BinaryOp::Min.apply(BinaryOp::Max.apply(scaled + offset, low), high);
    }
}
