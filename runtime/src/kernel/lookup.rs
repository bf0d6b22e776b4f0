//! Rows of a table, chosen by values that the step computed.

use super::loops::copy_words;
use crate::Fault;
use crate::format::Lookup;
use crate::memory::Memory;

#[inline(never)]
pub(crate) unsafe fn lookup(op: &Lookup, memory: &Memory) -> Result<(), Fault> {
    let width = op.width as usize;
    // SAFETY: the table has `rows` rows, and the output has a row for each index.
    unsafe {
        let (table, mut out) = (memory.pointer(op.table), memory.pointer_mut(op.out));
        for &index in memory.read::<f32>(op.indices.start, op.indices.len) {
            let row = index as u32;
            if row >= op.rows || row as f32 != index {
                return Err(Fault::BadIndex { rows: op.rows });
            }
            copy_words(out, table.add(row as usize * width), width);
            out = out.add(width);
        }
    }
    Ok(())
}
