//! Integer layers on `SMLAD`: two multiply-adds a cycle. The loops are in `integer.s`.

use crate::cursor::Cursor;
use crate::format::layout::{FIXED_RELU_BITS, FIXED_RELU_SHIFT, INTEGER_CURVE_PIECES};
use crate::format::{Address, Finish, IntegerDense, Opcode};
use crate::memory::Memory;
use core::mem::offset_of;

// The assembly loads an instruction's ten words at once.
const _: () = assert!(size_of::<IntegerDense>() == 40 && offset_of!(IntegerDense, shift) == 36);

/// Runs the integer layers that come next, and returns whether any output saturated.
#[inline(always)]
pub(crate) unsafe fn integer_layers(cursor: &mut Cursor, memory: &Memory) -> bool {
    // SAFETY: the caller's promise.
    let result = unsafe {
        let result = run(
            *cursor,
            memory.pointer_mut(Address::default()),
            memory.constant(Address::default()),
        );
        *cursor = cursor.at(result as usize);
        result
    };
    result >> 32 & u64::from(super::SATURATION_FLAG) != 0
}

/// Returns the position after the layers in its low word, and the flags in its high word.
///
/// # Safety
/// A verified `IntegerDense` is at `cursor`, and the pointers are the starts of its spaces.
#[unsafe(naked)]
unsafe extern "C" fn run(cursor: Cursor, scratch: *mut f32, constants: *const f32) -> u64 {
    core::arch::naked_asm!(
        include_str!("integer.s"),
        armv8m = const cfg!(armv8m) as u32,
        has_i16 = const cfg!(feature = "i16") as u32,
        has_i8 = const cfg!(feature = "i8") as u32,
        opcode = const Opcode::IntegerDense as u32,
        relu = const Finish::Relu as u32,
        fixed_bits = const FIXED_RELU_BITS,
        fixed_shift = const FIXED_RELU_SHIFT,
        table_middle = const 4 * INTEGER_CURVE_PIECES / 2,
    )
}
