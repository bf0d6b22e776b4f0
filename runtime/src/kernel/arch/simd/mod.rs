//! Vector kernels for machines with an operating system, chosen when they run.

mod curve;
mod dense;

use fearless_simd::{Level, dispatch};

pub(crate) use self::curve::curve;
pub(crate) use self::dense::wide_blocks;
use crate::cursor::Cursor;
use crate::kernel::portable::integer::{Plain, layer};
pub(crate) use crate::kernel::portable::kernels::*;
use crate::kernel::strided::Row;
use crate::memory::Memory;

/// The portable layer, compiled for each vector instruction set.
#[inline(always)]
pub(crate) unsafe fn integer_layers(cursor: &mut Cursor, memory: &Memory) -> bool {
    // SAFETY: the caller's promise.
    unsafe {
        let op = cursor.take();
        dispatch!(Level::new(), _ => layer::<Plain>(op, memory))
    }
}

#[inline(always)]
pub(crate) unsafe fn combine(out: &mut [f32], a: Row, b: Row, op: impl Fn(f32, f32) -> f32) {
    if a.stride != 1 || b.stride != 1 {
        // SAFETY: the caller's promise.
        return unsafe { crate::kernel::portable::kernels::combine(out, a, b, op) };
    }
    // SAFETY: both rows are as long as `out`. As slices, the loop is vectorised.
    let [a, b] = [a, b].map(|row| unsafe { core::slice::from_raw_parts(row.start, out.len()) });
    out.iter_mut().zip(a).zip(b).for_each(|((out, &a), &b)| *out = op(a, b));
}
