//! From C's pointers to references. The rules at the top of the header make each of these sound.

use core::mem::MaybeUninit;
use core::slice;

use crate::status::*;

pub fn check<T>(pointer: *const T, len: usize) -> Result {
    if pointer.is_null() {
        Err(HALTERE_NULL_POINTER)
    } else if !pointer.is_aligned() {
        Err(HALTERE_MISALIGNED)
    } else if len > isize::MAX as usize / size_of::<T>() {
        Err(HALTERE_WRONG_LENGTH)
    } else {
        Ok(())
    }
}

pub unsafe fn input<'a, T>(pointer: *const T, len: usize) -> Result<&'a [T]> {
    // SAFETY: checked, and the caller vouches for the rest.
    check(pointer, len).map(|()| unsafe { slice::from_raw_parts(pointer, len) })
}

pub unsafe fn output<'a, T>(pointer: *mut T, len: usize) -> Result<&'a mut [T]> {
    // SAFETY: checked, and the caller vouches for the rest.
    check(pointer, len).map(|()| unsafe { slice::from_raw_parts_mut(pointer, len) })
}

pub unsafe fn one<'a, T>(pointer: *const T) -> Result<&'a T> {
    // SAFETY: checked, and the caller vouches for the rest.
    check(pointer, 1).map(|()| unsafe { &*pointer })
}

pub unsafe fn give<T>(pointer: *mut T, value: T) -> Result {
    // SAFETY: checked, and the caller vouches for the rest.
    check(pointer, 1).map(|()| unsafe { pointer.write(value) })
}

/// What a handle holds. A zeroed one, or one whose init failed, has no mark and is refused.
#[repr(C)]
pub struct Slot<T> {
    mark: u32,
    value: MaybeUninit<T>,
}

const MARK: u32 = u32::from_le_bytes(*b"HLT!");

impl<T> Slot<T> {
    pub fn get(&mut self) -> Result<&mut T> {
        if self.mark != MARK {
            return Err(HALTERE_NOT_INITIALISED);
        }
        // SAFETY: only `set` writes the mark.
        Ok(unsafe { self.value.assume_init_mut() })
    }

    /// Empties the slot, and fills it if `make` succeeds.
    pub fn set(&mut self, make: impl FnOnce() -> Result<T>) -> Result {
        self.mark = 0;
        self.value.write(make()?);
        self.mark = MARK;
        Ok(())
    }
}

/// Opaque storage, declared in C, for a Rust value.
pub trait Handle: Sized {
    type Value;
    /// The bytes at its start that hold the value.
    const ROOM: usize = size_of::<Self>();

    unsafe fn slot<'a>(handle: *mut Self) -> Result<&'a mut Slot<Self::Value>> {
        const {
            assert!(size_of::<Slot<Self::Value>>() <= Self::ROOM);
            assert!(align_of::<Slot<Self::Value>>() <= align_of::<Self>());
        }
        // SAFETY: checked, the slot fits, and any bytes are a valid slot.
        check(handle, 1).map(|()| unsafe { &mut *handle.cast() })
    }

    unsafe fn value<'a>(handle: *mut Self) -> Result<&'a mut Self::Value> {
        // SAFETY: the caller's promise.
        unsafe { Self::slot(handle) }?.get()
    }
}
