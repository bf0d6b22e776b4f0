//! What the boards that QEMU emulates have in common: registers, and flash kept in a host file.
#![no_std]

use haltere_agent::{Change, MappedFlash, Watched};
use semihosting::fs::OpenOptions;
use semihosting::io::{Seek, SeekFrom, Write};

/// A memory-mapped register.
#[derive(Clone, Copy)]
pub struct Register<T = u32>(*mut T);

impl<T> Register<T> {
    /// # Safety
    /// `address` must be a register that cannot change the program's memory.
    pub const unsafe fn at(address: usize) -> Self {
        Self(address as *mut T)
    }

    /// Reads it.
    pub fn get(self) -> T {
        // SAFETY: promised to `at`.
        unsafe { self.0.read_volatile() }
    }

    /// Writes it.
    pub fn set(self, value: T) {
        // SAFETY: promised to `at`.
        unsafe { self.0.write_volatile(value) }
    }
}

/// Declares a board's registers from its memory map.
#[macro_export]
macro_rules! registers {
    ($($name:ident: $width:ty = $address:expr;)*) => {$(
        // SAFETY: the board's memory map has this register.
        const $name: $crate::Register<$width> = unsafe { $crate::Register::at($address) };
    )*};
}

/// Copies each change of `flash` to the file that QEMU loaded it from, if `haltere` gave one.
pub fn kept_on_host(flash: impl MappedFlash) -> impl MappedFlash {
    let mut file = OpenOptions::new().read(true).write(true).open(c"flash").ok();
    Watched::new(flash, move |change: Change| {
        file.iter_mut().all(|file| {
            file.seek(SeekFrom::Start(change.offset.into())).is_ok()
                && file.write_all(change.bytes).is_ok()
        })
    })
}

/// Ends the emulator, so that the host reports it at once.
pub fn stop() -> ! {
    semihosting::process::exit(1)
}
