//! Sectors 6 to 11 of the flash.

use embassy_stm32::flash::{self, Blocking, Error};
use embassy_stm32::pac::FLASH;
use embassy_stm32::pac::flash::vals::Psize;
use embedded_storage::nor_flash::{
    ErrorType, NorFlash, ReadNorFlash, check_erase, check_read, check_write,
};
use haltere_agent::MappedFlash;

use crate::watchdog;

const FIRST_SECTOR: u32 = 6;
/// Where that sector starts in the flash.
const START: u32 = 256 << 10;
pub(crate) const SECTOR_LEN: u32 = 128 << 10;

/// The flash after the firmware. It needs a supply of at least 2.7 V.
pub struct Flash(pub(crate) flash::Flash<'static, Blocking>);

/// Not embassy's erase, which leaves the width at 8 bits, and so takes twice as long.
fn erase_sector(sector: u32) {
    if FLASH.cr().read().lock() {
        FLASH.keyr().write_value(0x4567_0123);
        FLASH.keyr().write_value(0xCDEF_89AB);
    }
    for start in [false, true] {
        FLASH.cr().write(|w| {
            w.set_psize(Psize::PSIZE32);
            w.set_ser(true);
            w.set_snb(sector as u8);
            w.set_strt(start);
        });
    }
    while FLASH.sr().read().bsy() {}
    // The agent reads back what it changes, so the error flags need only be cleared.
    FLASH.sr().modify(|_| {});
    FLASH.cr().write(|w| w.set_lock(true));
}

/// The data cache would otherwise go on showing what was there before.
fn flush_data_cache() {
    let before = FLASH.acr().read();
    FLASH.acr().modify(|w| w.set_dcen(false));
    FLASH.acr().modify(|w| w.set_dcrst(true));
    FLASH.acr().modify(|w| w.set_dcrst(false));
    FLASH.acr().write_value(before);
}

impl ErrorType for Flash {
    type Error = Error;
}

impl ReadNorFlash for Flash {
    const READ_SIZE: usize = 1;

    fn read(&mut self, offset: u32, bytes: &mut [u8]) -> Result<(), Error> {
        check_read(self, offset, bytes.len()).map_err(|_| Error::Size)?;
        self.0.blocking_read(START + offset, bytes)
    }

    fn capacity(&self) -> usize {
        flash::FLASH_SIZE - START as usize
    }
}

impl NorFlash for Flash {
    const WRITE_SIZE: usize = flash::WRITE_SIZE;
    const ERASE_SIZE: usize = SECTOR_LEN as usize;

    fn erase(&mut self, from: u32, to: u32) -> Result<(), Error> {
        check_erase(self, from, to).map_err(|_| Error::Size)?;
        for sector in from / SECTOR_LEN..to / SECTOR_LEN {
            watchdog::during_erase(|| erase_sector(FIRST_SECTOR + sector));
        }
        flush_data_cache();
        Ok(())
    }

    fn write(&mut self, offset: u32, bytes: &[u8]) -> Result<(), Error> {
        check_write(self, offset, bytes.len()).map_err(|_| Error::Size)?;
        // A whole image or save can outlast the watchdog. A piece takes at most 26 ms.
        let mut pieces = bytes.chunks(1024).zip((START + offset..).step_by(1024));
        let written = pieces.try_for_each(|(piece, at)| {
            watchdog::feed();
            self.0.blocking_write(at, piece)
        });
        flush_data_cache();
        written
    }
}

// SAFETY: the flash is always mapped, and this owns its only driver.
unsafe impl MappedFlash for Flash {
    fn base(&self) -> *const u8 {
        (flash::FLASH_BASE + START as usize) as *const u8
    }
}
