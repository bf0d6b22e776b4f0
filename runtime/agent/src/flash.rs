//! Flash that can be read in place, and a model of it in RAM.

use core::marker::PhantomData;
use core::ptr::NonNull;
use core::slice;

use embedded_storage::nor_flash::{
    ErrorType, NorFlash, NorFlashErrorKind, ReadNorFlash, check_erase, check_read, check_write,
};

/// NOR flash that is also in the address space, so that a policy runs from it with no copy.
///
/// `WRITE_SIZE` must be a power of two, up to 64. Erased bytes must read as `0xFF`.
///
/// # Safety
/// For as long as the value lives, also after a move, `capacity()` bytes from `base()` must be
/// readable and show the flash. They may change only where `write` and `erase` are told to.
pub unsafe trait MappedFlash: NorFlash {
    /// Where offset zero appears. Aligned to four bytes.
    fn base(&self) -> *const u8;

    /// Part of the flash, or nothing if that is out of range.
    fn view(&self, offset: u32, len: u32) -> &[u8] {
        if offset.checked_add(len).is_none_or(|end| end as usize > self.capacity()) {
            return &[];
        }
        // SAFETY: the range is inside the mapping, and nothing writes while `self` is borrowed.
        unsafe { slice::from_raw_parts(self.base().add(offset as usize), len as usize) }
    }
}

/// NOR flash modelled in RAM. Like flash with error correction, it refuses to program a word twice.
pub struct RamFlash<'m> {
    // Not a slice: a running policy borrows one part while another is written.
    base: NonNull<u8>,
    len: usize,
    memory: PhantomData<&'m mut [u32]>,
}

// SAFETY: the pointer stands for an exclusive borrow of plain numbers.
unsafe impl Send for RamFlash<'_> {}

impl<'m> RamFlash<'m> {
    /// Flash with the contents of `memory`.
    pub fn new(memory: &'m mut [u32]) -> Self {
        Self { len: size_of_val(memory), base: NonNull::from(memory).cast(), memory: PhantomData }
    }
}

impl ErrorType for RamFlash<'_> {
    type Error = NorFlashErrorKind;
}

impl ReadNorFlash for RamFlash<'_> {
    const READ_SIZE: usize = 1;

    fn read(&mut self, offset: u32, bytes: &mut [u8]) -> Result<(), Self::Error> {
        check_read(self, offset, bytes.len())?;
        bytes.copy_from_slice(self.view(offset, bytes.len() as u32));
        Ok(())
    }

    fn capacity(&self) -> usize {
        self.len
    }
}

impl NorFlash for RamFlash<'_> {
    const WRITE_SIZE: usize = 4;
    const ERASE_SIZE: usize = 1024;

    fn erase(&mut self, from: u32, to: u32) -> Result<(), Self::Error> {
        check_erase(self, from, to)?;
        // SAFETY: the range was just checked to lie inside the memory.
        unsafe { self.base.add(from as usize).write_bytes(0xFF, (to - from) as usize) };
        Ok(())
    }

    fn write(&mut self, offset: u32, bytes: &[u8]) -> Result<(), Self::Error> {
        check_write(self, offset, bytes.len())?;
        if !is_erased(self.view(offset, bytes.len() as u32)) {
            return Err(NorFlashErrorKind::Other);
        }
        // SAFETY: the range was just checked to lie inside the memory.
        unsafe { self.base.add(offset as usize).as_ptr().copy_from(bytes.as_ptr(), bytes.len()) };
        Ok(())
    }
}

// SAFETY: the memory is borrowed exclusively, and only the two methods above change it.
unsafe impl MappedFlash for RamFlash<'_> {
    fn base(&self) -> *const u8 {
        self.base.as_ptr()
    }
}

/// A change to flash that has just been made.
#[derive(Clone, Copy)]
pub struct Change<'a> {
    /// Where it begins.
    pub offset: u32,
    /// What is there now.
    pub bytes: &'a [u8],
    /// Whether it was an erase or a write.
    pub erased: bool,
}

/// Flash that reports each change, so that a simulator can copy it to a file or charge for its time.
pub struct Watched<F, W> {
    flash: F,
    watch: W,
}

impl<F: MappedFlash, W: FnMut(Change) -> bool> Watched<F, W> {
    /// An operation fails if `watch` returns false.
    pub fn new(flash: F, watch: W) -> Self {
        Self { flash, watch }
    }

    fn report(&mut self, offset: u32, len: u32, erased: bool) -> Result<(), NorFlashErrorKind> {
        let change = Change { offset, bytes: self.flash.view(offset, len), erased };
        if (self.watch)(change) { Ok(()) } else { Err(NorFlashErrorKind::Other) }
    }
}

impl<F, W> ErrorType for Watched<F, W> {
    type Error = NorFlashErrorKind;
}

impl<F: MappedFlash, W> ReadNorFlash for Watched<F, W> {
    const READ_SIZE: usize = F::READ_SIZE;

    fn read(&mut self, offset: u32, bytes: &mut [u8]) -> Result<(), Self::Error> {
        self.flash.read(offset, bytes).map_err(|_| NorFlashErrorKind::Other)
    }

    fn capacity(&self) -> usize {
        self.flash.capacity()
    }
}

impl<F: MappedFlash, W: FnMut(Change) -> bool> NorFlash for Watched<F, W> {
    const WRITE_SIZE: usize = F::WRITE_SIZE;
    const ERASE_SIZE: usize = F::ERASE_SIZE;

    fn erase(&mut self, from: u32, to: u32) -> Result<(), Self::Error> {
        self.flash.erase(from, to).map_err(|_| NorFlashErrorKind::Other)?;
        self.report(from, to - from, true)
    }

    fn write(&mut self, offset: u32, bytes: &[u8]) -> Result<(), Self::Error> {
        self.flash.write(offset, bytes).map_err(|_| NorFlashErrorKind::Other)?;
        self.report(offset, bytes.len() as u32, false)
    }
}

// SAFETY: the mapping is the inner flash's, and the watcher only reads it.
unsafe impl<F: MappedFlash, W: FnMut(Change) -> bool> MappedFlash for Watched<F, W> {
    fn base(&self) -> *const u8 {
        self.flash.base()
    }
}

/// Whether every bit is set.
pub(crate) fn is_erased(bytes: &[u8]) -> bool {
    let (head, words, tail) = bytemuck::pod_align_to::<u8, u32>(bytes);
    words.iter().all(|&word| word == u32::MAX) && head.iter().chain(tail).all(|&byte| byte == 0xFF)
}
