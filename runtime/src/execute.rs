//! The interpreter: hands each instruction of a verified program to its kernel.

use crate::Fault;
use crate::cursor::Cursor;
use crate::features::{LEGGED, QUANTIZED, TENSOR};
use crate::format::{Dequantize, Opcode};
use crate::kernel::{self, conv, curve, dense, elementwise, lookup, quantize, reduce, rescale};
use crate::memory::Memory;

/// Whether a step's values stayed in the range that a quantized policy was calibrated for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[repr(u32)]
pub enum Range {
    /// They did. An `f32` policy always says so.
    Calibrated,
    /// One was cut to that range, so the action may differ from the `f32` policy's.
    Saturated,
}

/// Runs a program to its end, or up to `stop_at`. Its instructions' sizes bound the time.
///
/// # Safety
/// Each space of `memory` that the program uses is as long as its image's header says.
#[inline(always)]
pub(crate) unsafe fn execute(
    mut cursor: Cursor,
    memory: &Memory,
    stop_at: Option<&Dequantize>,
) -> Result<Range, Fault> {
    let mut saturated = false;
    // SAFETY: each arm takes whole instructions. Verification proved what each kernel asks for: the
    // instruction's spans are in bounds and not empty, and what it writes overlaps nothing else that
    // it uses.
    unsafe {
        loop {
            match cursor.opcode() {
                Opcode::Return => break,
                Opcode::Dense | Opcode::ReluDense => cursor = dense::layers(cursor, memory),
                Opcode::Curve => curve::curve(cursor.take(), memory),
                Opcode::Rescale => rescale::rescale(cursor.take(), memory),
                Opcode::Unary => elementwise::unary(cursor.take(), memory),
                Opcode::Binary => elementwise::binary(cursor.take(), memory),
                Opcode::Move => elementwise::copy(cursor.take(), memory),
                Opcode::Reduce => reduce::reduce(cursor.take(), memory),
                Opcode::Select if TENSOR => elementwise::select(cursor.take(), memory),
                Opcode::MatMul if TENSOR => reduce::mat_mul(cursor.take(), memory),
                Opcode::Lookup if TENSOR => lookup::lookup(cursor.take(), memory)?,
                Opcode::Conv if TENSOR => conv::conv(cursor.take(), memory),
                Opcode::Derive if LEGGED => kernel::derive::derive(cursor.take(), memory),
                Opcode::RequireFinite if QUANTIZED => {
                    kernel::require_finite(cursor.take(), memory)?
                }
                Opcode::Quantize if QUANTIZED => {
                    saturated |= quantize::quantize(cursor.take(), memory)
                }
                Opcode::IntegerDense if QUANTIZED => {
                    saturated |= kernel::integer_layers(&mut cursor, memory)
                }
                Opcode::Dequantize if QUANTIZED => {
                    let op = cursor.take();
                    if stop_at.is_some_and(|last| core::ptr::eq(last, op)) {
                        break;
                    }
                    quantize::dequantize(op, memory);
                }
                // Verification refuses whatever this build leaves out.
                _ => return Err(Fault::Overflow),
            }
        }
    }
    Ok(if saturated { Range::Saturated } else { Range::Calibrated })
}
