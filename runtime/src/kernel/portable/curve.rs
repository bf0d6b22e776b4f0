//! Piecewise cubics.

use crate::format::layout::CURVE_PIECES;
use crate::kernel::loops::keep_rolled;

#[derive(Clone, Copy)]
pub(crate) struct Cubic<'a> {
    pub(crate) pieces: &'a [[f32; 4]; CURVE_PIECES],
    pub(crate) scale: f32,
    pub(crate) offset: f32,
}

impl Cubic<'_> {
    #[inline(always)]
    pub(crate) fn map(self, input: &[f32], out: &mut [f32]) {
        for (out, &x) in out.iter_mut().zip(input) {
            keep_rolled();
            let piece = ((x * self.scale + self.offset) as i32).clamp(0, CURVE_PIECES as i32 - 1);
            let [c0, c1, c2, c3] = self.pieces[piece as usize % CURVE_PIECES];
            *out = ((c3 * x + c2) * x + c1) * x + c0;
        }
    }
}

#[inline(always)]
pub(crate) fn curve(cubic: Cubic, input: &[f32], out: &mut [f32]) {
    cubic.map(input, out);
}
