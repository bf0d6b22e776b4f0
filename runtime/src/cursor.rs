//! A position in a verified program.

use crate::format::Opcode;
use core::marker::PhantomData;

/// Always at an instruction of a program that ends in `Return`.
#[derive(Clone, Copy, PartialEq)]
#[repr(transparent)]
pub(crate) struct Cursor<'a> {
    position: *const u32,
    program: PhantomData<&'a [u32]>,
}

impl<'a> Cursor<'a> {
    /// # Safety
    /// `program` is the rest of a verified program, from one of its instructions on.
    #[inline(always)]
    pub(crate) unsafe fn new(program: &'a [u32]) -> Self {
        Self { position: program.as_ptr(), program: PhantomData }
    }

    #[inline(always)]
    pub(crate) fn opcode(self) -> Opcode {
        // SAFETY: verification decoded this same word as an opcode.
        unsafe { *self.position.cast() }
    }

    /// Moves past this instruction, and returns its fields.
    ///
    /// # Safety
    /// Its opcode is that of `T`, and is not `Return`.
    #[inline(always)]
    pub(crate) unsafe fn take<T>(&mut self) -> &'a T {
        // SAFETY: verification decoded these same words as a `T`, and an instruction after them.
        unsafe {
            let fields = self.position.add(1).cast::<T>();
            self.position = fields.add(1).cast();
            &*fields
        }
    }

    /// # Safety
    /// An instruction of the same program is at `address`.
    #[cfg(arm_dsp)]
    #[inline(always)]
    pub(crate) unsafe fn at(self, address: usize) -> Self {
        Self { position: self.position.with_addr(address), ..self }
    }
}
