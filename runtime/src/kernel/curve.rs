//! Smooth activations, as piecewise cubics from a table in the image.

use super::arch;
use super::portable::curve::Cubic;
use crate::format::Curve;
use crate::memory::Memory;

#[inline(never)]
pub(crate) unsafe fn curve(op: &Curve, memory: &Memory) {
    // SAFETY: the spans are verified.
    let (pieces, input, out) = unsafe {
        let len = op.input.len;
        (memory.read_one(op.table), memory.read(op.input.start, len), memory.write(op.out, len))
    };
    arch::curve(Cubic { pieces, scale: op.scale, offset: op.offset }, input, out);
}
