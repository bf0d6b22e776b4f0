//! Loops over one or two rows.

use crate::kernel::strided::Row;

/// Whether there is no NaN or infinity.
///
/// # Safety
/// `values` is not empty.
#[inline(always)]
pub(crate) unsafe fn all_finite(values: &[f32]) -> bool {
    values.iter().fold(true, |all, value| all & value.is_finite())
}

/// # Safety
/// Both rows are as long as `out`.
#[inline(always)]
pub(crate) unsafe fn combine(
    out: &mut [f32],
    mut a: Row,
    mut b: Row,
    op: impl Fn(f32, f32) -> f32,
) {
    for out in out {
        // SAFETY: the caller's promise.
        *out = unsafe { op(a.next(), b.next()) };
    }
}

/// Adds, subtracts, multiplies or divides, if there is a quicker way than [`combine`]. Says whether.
///
/// # Safety
/// As [`combine`].
#[inline(always)]
pub(crate) unsafe fn arithmetic<const OP: u32>(_out: &mut [f32], _: Row, _: Row) -> bool {
    false
}

/// Correctly rounded, so the same in hardware and software.
#[cfg(feature = "math")]
#[inline(always)]
pub(crate) fn sqrt(x: f32) -> f32 {
    libm::sqrtf(x)
}
