//! The interpreter: hands each instruction of a verified program to its kernel.

use crate::features::{QUANTISED, TENSOR};
use crate::format::Opcode;
use crate::kernel::{self, conv, curve, dense, elementwise, integer, lookup, quantize, reduce};
use crate::memory::Memory;
use crate::{Fault, Range};

/// A position in a verified program.
struct Cursor(*const u32);

impl Cursor {
    /// # Safety
    /// A valid `T` comes next, and the program outlives `'a`.
    #[inline(always)]
    unsafe fn next<'a, T>(&mut self) -> &'a T {
        let here = self.0.cast::<T>();
        // SAFETY: the caller's promise.
        unsafe {
            self.0 = here.add(1).cast();
            &*here
        }
    }
}

/// Runs `program`. Takes time bounded by the sizes in its instructions.
///
/// # Safety
/// `program` is a run of whole instructions from a verified image, and each space of `memory` that
/// they use is as long as that image's header says.
#[inline(always)]
pub(crate) unsafe fn execute(program: &[u32], memory: &Memory) -> Result<Range, Fault> {
    let core::ops::Range { start, end } = program.as_ptr_range();
    let mut cursor = Cursor(start);
    let mut saturated = false;
    while cursor.0 != end {
        // SAFETY: verification decoded these same words, so each opcode is valid and is followed
        // by its struct. It also proved what each kernel asks for: the instruction's spans are in
        // bounds and not empty, and what it writes overlaps nothing else that it uses.
        unsafe {
            match *cursor.next::<Opcode>() {
                Opcode::Dense => dense::dense(cursor.next(), memory),
                Opcode::ReluDense => dense::relu_dense(cursor.next(), memory),
                Opcode::Curve => curve::curve(cursor.next(), memory),
                Opcode::Unary => elementwise::unary(cursor.next(), memory),
                Opcode::Binary => elementwise::binary(cursor.next(), memory),
                Opcode::Move => elementwise::copy(cursor.next(), memory),
                Opcode::Reduce => reduce::reduce(cursor.next(), memory),
                Opcode::Select if TENSOR => elementwise::select(cursor.next(), memory),
                Opcode::MatMul if TENSOR => reduce::mat_mul(cursor.next(), memory),
                Opcode::Lookup if TENSOR => lookup::lookup(cursor.next(), memory)?,
                Opcode::Conv if TENSOR => conv::conv(cursor.next(), memory),
                Opcode::RequireFinite if QUANTISED => {
                    kernel::require_finite(cursor.next(), memory)?
                }
                Opcode::Quantize if QUANTISED => {
                    saturated |= quantize::quantize(cursor.next(), memory)
                }
                Opcode::IntegerDense if QUANTISED => {
                    saturated |= integer::dense(cursor.next(), memory)
                }
                Opcode::Dequantize if QUANTISED => quantize::dequantize(cursor.next(), memory),
                // Verification refuses whatever this build leaves out.
                _ => return Err(Fault::Overflow),
            }
        }
    }
    Ok(if saturated { Range::Saturated } else { Range::Calibrated })
}
