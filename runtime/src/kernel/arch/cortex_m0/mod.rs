//! Inner loops for Armv6-M and Armv8-M Baseline: Cortex-M0, M0+ and M23.

mod integer;

use crate::cursor::Cursor;
pub(crate) use crate::kernel::portable::kernels::*;
use crate::memory::Memory;

#[inline(always)]
pub(crate) unsafe fn integer_layers(cursor: &mut Cursor, memory: &Memory) -> bool {
    // SAFETY: the caller's promise.
    unsafe {
        crate::kernel::portable::integer::layer::<integer::HighRegisters>(cursor.take(), memory)
    }
}
