//! Smooth activations, as piecewise cubics from a table in the image.

use crate::format::Curve;
use crate::format::layout::CURVE_PIECES;
use crate::memory::Memory;

#[derive(Clone, Copy)]
pub(super) struct Cubic<'a> {
    pub(super) pieces: &'a [[f32; 4]; CURVE_PIECES],
    pub(super) scale: f32,
    pub(super) offset: f32,
}

impl Cubic<'_> {
    #[inline(always)]
    pub(super) fn map(self, input: &[f32], out: &mut [f32]) {
        for (out, &x) in out.iter_mut().zip(input) {
            super::keep_rolled();
            let piece = ((x * self.scale + self.offset) as i32).clamp(0, CURVE_PIECES as i32 - 1);
            let [c0, c1, c2, c3] = self.pieces[piece as usize % CURVE_PIECES];
            *out = ((c3 * x + c2) * x + c1) * x + c0;
        }
    }
}

#[inline(never)]
pub(crate) unsafe fn curve(op: &Curve, memory: &Memory) {
    // SAFETY: the spans are verified.
    let (pieces, input, out) = unsafe {
        let len = op.input.len;
        (memory.read_one(op.table), memory.read(op.input.start, len), memory.write(op.out, len))
    };
    let cubic = Cubic { pieces, scale: op.scale, offset: op.offset };
    cfg_select! {
        arm_fpu => super::m4::curve::map(cubic, input, out),
        simd => super::simd::curve(cubic, input, out),
        _ => cubic.map(input, out),
    }
}
