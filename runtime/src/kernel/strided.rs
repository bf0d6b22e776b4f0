//! Walks several views of one shape together, a row at a time.

use crate::format::View;
use crate::memory::Memory;

/// One row of a view: its first element, and the words from each element to the next.
#[derive(Clone, Copy)]
pub(crate) struct Row {
    pub(crate) start: *const f32,
    pub(crate) stride: isize,
}

impl Row {
    /// Returns the next element.
    ///
    /// # Safety
    /// The row has one left.
    #[inline(always)]
    pub(crate) unsafe fn next(&mut self) -> f32 {
        super::loops::keep_rolled();
        // SAFETY: the caller's promise.
        let value = unsafe { *self.start };
        self.start = self.start.wrapping_offset(self.stride);
        value
    }
}

/// Calls `visit` with each row of `views`, in row-major order. Each row has `shape[2]` elements.
///
/// # Safety
/// The views are verified for `shape`.
#[inline(always)]
pub(crate) unsafe fn for_each_row<const N: usize>(
    views: [&View; N],
    shape: [u32; 3],
    memory: &Memory,
    mut visit: impl FnMut([Row; N]),
) {
    // SAFETY: a verified view starts inside its space.
    let mut plane = views.map(|view| unsafe {
        Row { start: memory.pointer(view.start), stride: view.strides[2] as isize }
    });
    let step = |rows: &mut [Row; N], axis: usize| {
        for (row, view) in rows.iter_mut().zip(views) {
            row.start = row.start.wrapping_offset(view.strides[axis % 3] as isize);
        }
    };
    // SAFETY: no verified size is zero.
    unsafe { core::hint::assert_unchecked(shape[0] > 0 && shape[1] > 0 && shape[2] > 0) };
    for _ in 0..shape[0] {
        let mut rows = plane;
        for _ in 0..shape[1] {
            visit(rows);
            step(&mut rows, 1);
        }
        step(&mut plane, 0);
    }
}

/// As [`for_each_row`], with the next `len` numbers of a contiguous output.
///
/// # Safety
/// As [`for_each_row`], and `out` has room for `len` numbers a row that nothing else uses.
#[inline(always)]
pub(crate) unsafe fn fill_rows<const N: usize>(
    (mut out, len): (*mut f32, u32),
    views: [&View; N],
    shape: [u32; 3],
    memory: &Memory,
    mut visit: impl FnMut(&mut [f32], [Row; N]),
) {
    // SAFETY: the caller's promise.
    unsafe {
        for_each_row(views, shape, memory, |rows| {
            visit(core::slice::from_raw_parts_mut(out, len as usize), rows);
            out = out.add(len as usize);
        });
    }
}
