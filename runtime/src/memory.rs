//! A step's view of memory, through addresses that verification has already checked.

use crate::format::{Address, Space};
use bytemuck::Pod;
use core::{marker::PhantomData, slice};

/// The start of each space, in the order of [`Space`]. Borrows them all for `'a`.
#[repr(C)]
pub(crate) struct Memory<'a> {
    starts: [*const f32; 3],
    borrow: PhantomData<&'a mut [f32]>,
}

impl<'a> Memory<'a> {
    #[inline(always)]
    pub(crate) fn new(
        scratch: &'a mut [f32],
        constants: &'a [f32],
        observation: &'a [f32],
    ) -> Self {
        let starts = [scratch.as_mut_ptr().cast_const(), constants.as_ptr(), observation.as_ptr()];
        Self { starts, borrow: PhantomData }
    }

    /// # Safety
    /// `address` lies inside its space.
    #[inline(always)]
    pub(crate) unsafe fn pointer(&self, address: Address) -> *const f32 {
        // SAFETY: the caller's promise covers both the space and the offset.
        unsafe { self.starts.get_unchecked(address.space_index()).add(address.offset() as usize) }
    }

    /// # Safety
    /// `address` lies inside the constants.
    #[inline(always)]
    pub(crate) unsafe fn constant(&self, address: Address) -> *const f32 {
        // SAFETY: the caller's promise.
        unsafe { self.starts[Space::Constants as usize].add(address.offset() as usize) }
    }

    /// # Safety
    /// `address` lies inside scratch memory.
    #[inline(always)]
    pub(crate) unsafe fn pointer_mut(&self, address: Address) -> *mut f32 {
        // SAFETY: the caller's promise. Scratch came from a mutable borrow.
        unsafe { self.starts[Space::Scratch as usize].cast_mut().add(address.offset() as usize) }
    }

    /// # Safety
    /// The `len` values at `address` lie inside their space, and are not written while borrowed.
    #[inline(always)]
    pub(crate) unsafe fn read<T: Pod>(&self, address: Address, len: u32) -> &[T] {
        const { assert!(align_of::<T>() <= 4) };
        // SAFETY: the caller's promise; any aligned bits are a valid `T`.
        unsafe { slice::from_raw_parts(self.pointer(address).cast(), len as usize) }
    }

    /// # Safety
    /// As [`Self::read`], for one value.
    #[inline(always)]
    pub(crate) unsafe fn read_one<T: Pod>(&self, address: Address) -> &T {
        // SAFETY: the caller's promise.
        unsafe { self.read(address, 1).get_unchecked(0) }
    }

    /// # Safety
    /// The `len` values at `address` lie inside scratch memory, and nothing else uses them while
    /// they are borrowed.
    #[inline(always)]
    #[allow(clippy::mut_from_ref)]
    pub(crate) unsafe fn write<T: Pod>(&self, address: Address, len: u32) -> &mut [T] {
        const { assert!(align_of::<T>() <= 4) };
        // SAFETY: the caller's promise; any aligned bits are a valid `T`.
        unsafe { slice::from_raw_parts_mut(self.pointer_mut(address).cast(), len as usize) }
    }
}
