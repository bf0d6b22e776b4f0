//! Rows of a table, chosen by values that the step computed.

use super::copy_short;
use crate::Fault;
use crate::format::Lookup;
use crate::memory::Memory;

#[inline(never)]
pub(crate) unsafe fn lookup(op: &Lookup, memory: &Memory) -> Result<(), Fault> {
    // SAFETY: the spans are verified.
    let (indices, table, mut out) = unsafe {
        (
            memory.read::<f32>(op.indices.start, op.indices.len),
            memory.read::<f32>(op.table, op.rows * op.width),
            memory.write::<f32>(op.out, op.indices.len * op.width),
        )
    };
    let width = op.width as usize;
    for &index in indices {
        let row = index as u32;
        if row >= op.rows || row as f32 != index {
            return Err(Fault::BadIndex { rows: op.rows });
        }
        let from = table.get(row as usize * width..).unwrap_or_default();
        copy_short(out.split_off_mut(..width).unwrap_or_default(), from);
    }
    Ok(())
}
