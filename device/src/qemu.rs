//! Firmware in QEMU, with its UART on the emulator's standard streams.
//!
//! QEMU loads the flash file at start, and the firmware writes each change back by semihosting. So
//! killing either process is a true power cut.

use std::io::{self, ErrorKind, Read, Write};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::process::Command;
use std::time::Duration;

use crate::emulator::{Emulator, Folder};
use crate::home::FlashFile;
use crate::{Error, Wire};

/// The multiplexer buffers input, which makes round trips four times as fast. No byte is its escape.
const COMMON: &str = "-display none -monitor none -no-reboot -kernel firmware.elf \
    -chardev stdio,id=link,signal=off,mux=on -serial chardev:link -echr 256 \
    -semihosting-config enable=on,target=native";

pub(crate) struct Qemu {
    emulator: Emulator,
    stream: UnixStream,
    timeout: Duration,
    /// Declared after the emulator, so that the lock outlasts it.
    _flash: Option<FlashFile>,
}

impl Qemu {
    /// Starts `command`, which chooses the machine, with `flash` loaded at `address`.
    pub fn start(
        mut command: Command,
        folder: Folder,
        flash: Option<FlashFile>,
        address: u32,
    ) -> Result<Self, Error> {
        command.args(COMMON.split(' '));
        if flash.is_some() {
            command.arg("-device").arg(format!("loader,file=flash,addr={address:#x},force-raw=on"));
        }
        let (stream, theirs) = UnixStream::pair().map_err(Error::Lost)?;
        command.stdin(OwnedFd::from(theirs.try_clone().map_err(Error::Lost)?));
        command.stdout(OwnedFd::from(theirs));
        let emulator = Emulator::start(command, folder, false)?;
        let qemu = Self { emulator, stream, timeout: Duration::ZERO, _flash: flash };
        qemu.stream.set_write_timeout(Some(qemu.patience())).map_err(Error::Lost)?;
        Ok(qemu)
    }
}

impl Wire for Qemu {
    fn send(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.stream.write_all(bytes).map_err(|_| self.emulator.ended())
    }

    fn receive(&mut self, buffer: &mut [u8], timeout: Duration) -> io::Result<usize> {
        // Whole steps of 20 ms, so that the call to change it is rare.
        let timeout = Duration::from_millis(20 * (timeout.as_millis() as u64 / 20 + 1));
        if std::mem::replace(&mut self.timeout, timeout) != timeout {
            self.stream.set_read_timeout(Some(timeout))?;
        }
        match self.stream.read(buffer) {
            Err(error)
                if matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted) =>
            {
                Ok(0)
            }
            Ok(0) | Err(_) => Err(self.emulator.ended()),
            Ok(count) => {
                self.emulator.tidy();
                Ok(count)
            }
        }
    }

    fn transit_time(&self, bytes: usize) -> Duration {
        Duration::from_micros(50) * bytes as u32
    }
}
