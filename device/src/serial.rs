//! A serial port, or a pseudo-terminal.

use std::ffi::CString;
use std::fs::{File, TryLockError};
use std::io::{self, ErrorKind, Read, Write};
use std::os::fd::{AsRawFd, BorrowedFd, FromRawFd, IntoRawFd};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;
use std::time::Duration;

use serialport::{SerialPort, TTYPort};

use crate::{Device, Error, Wire};

/// An STM32F4 is deaf for up to 4 s for each 128 KB sector that it erases.
const BUSY_PATIENCE: Duration = Duration::from_secs(30);
/// Until something has been heard, silence more likely means a wrong port.
const FIRST_PATIENCE: Duration = Duration::from_secs(10);

pub(crate) struct Serial {
    port: TTYPort,
    baud: u32,
    heard: bool,
}

impl Serial {
    /// Keeps other commands out with an advisory lock, which one that disarms can ignore.
    pub fn open(name: &str, baud: u32) -> Result<Self, Error> {
        let failed = |source| Error::Serial { port: name.into(), source };
        let busy = || Error::PortInUse(name.into());
        let port = match serialport::new(name, baud).exclusive(false).open_native() {
            Err(error) if error.kind == serialport::ErrorKind::NoDevice => return Err(busy()),
            opened => opened.map_err(failed)?,
        };
        // SAFETY: the port is open. A reader that is robbed of its bytes must not wait for more.
        let shared = unsafe {
            libc::fcntl(port.as_raw_fd(), libc::F_SETFL, libc::O_NONBLOCK);
            BorrowedFd::borrow_raw(port.as_raw_fd()).try_clone_to_owned()
        };
        match File::from(shared.map_err(|error| failed(error.into()))?).try_lock() {
            Ok(()) => Ok(Self { port, baud, heard: false }),
            Err(TryLockError::WouldBlock) => Err(busy()),
            Err(TryLockError::Error(error)) => Err(failed(error.into())),
        }
    }

    /// Opens a port that another program has set up, and is using.
    fn share(name: &str, baud: u32) -> Result<Self, Error> {
        let failed = |source| Error::Serial { port: name.into(), source };
        let flags = libc::O_NOCTTY | libc::O_NONBLOCK;
        let file = File::options().read(true).write(true).custom_flags(flags).open(name);
        let file = file.map_err(|error| failed(error.into()))?;
        // SAFETY: the file is open, and gives up its descriptor.
        let mut port = unsafe { TTYPort::from_raw_fd(file.into_raw_fd()) };
        // That shut later programs out. This lets them in again, and then fails to get the lock.
        _ = port.set_exclusive(false);
        port.set_baud_rate(baud).map_err(failed)?;
        Ok(Self { port, baud, heard: false })
    }
}

impl Wire for Serial {
    fn send(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.port.set_timeout(self.transit_time(bytes.len()) + Duration::from_secs(1))?;
        match self.port.write_all(bytes) {
            // The link sends again what did not get out.
            Err(error) if is_passing(&error) => Ok(()),
            result => result,
        }
    }

    fn receive(&mut self, buffer: &mut [u8], timeout: Duration) -> io::Result<usize> {
        self.port.set_timeout(timeout)?;
        match self.port.read(buffer) {
            Ok(0) => Err(ErrorKind::UnexpectedEof.into()),
            Err(error) if is_passing(&error) => Ok(0),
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

fn is_passing(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::TimedOut | ErrorKind::Interrupted | ErrorKind::WouldBlock)
}

/// As [`disarm`](crate::disarm), on a serial port that another command may be using.
pub fn disarm_serial(port: &str, baud: u32) -> Result<(), Error> {
    crate::disarm(match Serial::open(port, baud) {
        Err(Error::PortInUse(_)) => Serial::share(port, baud)?,
        opened => opened?,
    })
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
        Self::connect(Box::new(Serial::open(port, baud)?))
    }
}
