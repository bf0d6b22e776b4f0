//! The upper half of the nRF51's flash, through its controller.

use embedded_storage::nor_flash::{
    ErrorType, NorFlash, NorFlashErrorKind, ReadNorFlash, check_erase, check_read, check_write,
};
use haltere_agent::MappedFlash;
use haltere_qemu::registers;

registers! {
    READY: u32 = 0x4001_E400;
    CONFIG: u32 = 0x4001_E504;
    ERASE_PAGE: u32 = 0x4001_E508;
}

const BASE: u32 = 128 << 10;
const READ_ONLY: u32 = 0;
const WRITE: u32 = 1;
const ERASE: u32 = 2;

pub struct Flash;

fn wait() {
    while READY.get() == 0 {}
}

impl ErrorType for Flash {
    type Error = NorFlashErrorKind;
}

impl ReadNorFlash for Flash {
    const READ_SIZE: usize = 1;

    fn read(&mut self, offset: u32, bytes: &mut [u8]) -> Result<(), Self::Error> {
        check_read(self, offset, bytes.len())?;
        bytes.copy_from_slice(self.view(offset, bytes.len() as u32));
        Ok(())
    }

    fn capacity(&self) -> usize {
        128 << 10
    }
}

impl NorFlash for Flash {
    const WRITE_SIZE: usize = 4;
    const ERASE_SIZE: usize = 1024;

    fn erase(&mut self, from: u32, to: u32) -> Result<(), Self::Error> {
        check_erase(self, from, to)?;
        CONFIG.set(ERASE);
        for page in (from..to).step_by(Self::ERASE_SIZE) {
            ERASE_PAGE.set(BASE + page);
            wait();
        }
        CONFIG.set(READ_ONLY);
        Ok(())
    }

    fn write(&mut self, offset: u32, bytes: &[u8]) -> Result<(), Self::Error> {
        check_write(self, offset, bytes.len())?;
        CONFIG.set(WRITE);
        for (word, address) in bytes.as_chunks().0.iter().zip((BASE + offset..).step_by(4)) {
            // SAFETY: the word was just checked to lie in the slots, where the linker puts nothing.
            unsafe { (address as *mut u32).write_volatile(u32::from_le_bytes(*word)) };
            wait();
        }
        CONFIG.set(READ_ONLY);
        Ok(())
    }
}

// SAFETY: the flash is always mapped there, and `main` makes the only driver for it.
unsafe impl MappedFlash for Flash {
    fn base(&self) -> *const u8 {
        BASE as *const u8
    }
}
