//! A serial port, or a pseudo-terminal.

use std::ffi::CString;
use std::io::{self, ErrorKind, Read, Write};
use std::path::Path;
use std::time::Duration;

use serialport::SerialPort;

use crate::{Device, Error, Wire};

/// An STM32F4 is deaf for up to 4 s for each 128 KB sector that it erases.
const BUSY_PATIENCE: Duration = Duration::from_secs(30);
/// Until something has been heard, silence more likely means a wrong port.
const FIRST_PATIENCE: Duration = Duration::from_secs(10);

pub(crate) struct Serial {
    port: Box<dyn SerialPort>,
    baud: u32,
    heard: bool,
}

impl Serial {
    pub fn open(port: &str, baud: u32) -> Result<Self, Error> {
        let opened = serialport::new(port, baud).open();
        let port = opened.map_err(|source| Error::Serial { port: port.into(), source })?;
        Ok(Self { port, baud, heard: false })
    }
}

impl Wire for Serial {
    fn send(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.port.set_timeout(self.patience())?;
        self.port.write_all(bytes)
    }

    fn receive(&mut self, buffer: &mut [u8], timeout: Duration) -> io::Result<usize> {
        self.port.set_timeout(timeout)?;
        match self.port.read(buffer) {
            Ok(0) => Err(ErrorKind::UnexpectedEof.into()),
            Err(error) if matches!(error.kind(), ErrorKind::TimedOut | ErrorKind::Interrupted) => {
                Ok(0)
            }
            result => result.inspect(|_| self.heard = true),
        }
    }

    fn transit_time(&self, bytes: usize) -> Duration {
        Duration::from_secs_f64(10.0 * bytes as f64 / f64::from(self.baud))
    }

    fn patience(&self) -> Duration {
        if self.heard { BUSY_PATIENCE } else { FIRST_PATIENCE }
    }
}

/// The serial ports that are plugged in, and whether this user may use each. Opens none, since
/// that resets some boards.
pub fn serial_ports() -> Vec<(String, bool)> {
    let usable = |name: &str| {
        // SAFETY: `access` only reads the string.
        CString::new(name)
            .is_ok_and(|path| unsafe { libc::access(path.as_ptr(), libc::R_OK | libc::W_OK) } == 0)
    };
    let names =
        serialport::available_ports().unwrap_or_default().into_iter().map(|it| it.port_name);
    names
        .filter(|name| Path::new(name).exists())
        .map(|name| (name.clone(), usable(&name)))
        .collect()
}

impl Device {
    /// Hardware on a serial port, with 8 data bits, no parity and one stop bit.
    pub fn serial(port: &str, baud: u32) -> Result<Self, Error> {
        Self::connect(Serial::open(port, baud)?)
    }
}
