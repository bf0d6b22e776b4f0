//! What can go wrong in reaching or using a device.

use std::io;
use std::path::PathBuf;
use std::time::Duration;

use haltere_agent::Refusal;
use haltere_agent::frame::VERSION;
use haltere_runtime::Fault;

/// Why a device did not do what was asked.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs, reason = "each message says it")]
pub enum Error {
    #[error(transparent)]
    Refused(#[from] Refusal),
    #[error("the device did not answer within {} s", .0.as_secs())]
    NoAnswer(Duration),
    #[error("the device speaks version {0} of the link, and this program speaks version {VERSION}")]
    Version(u8),
    #[error("the device's firmware is too old to be told what the guard commanded")]
    OldFirmware,
    #[error("the device's reply makes no sense")]
    BadReply,
    #[error("the link to the device was lost: {0}")]
    Lost(io::Error),
    #[error("cannot open the serial port {port}")]
    Serial { port: String, source: serialport::Error },
    #[error("another program is using the serial port {0}")]
    PortInUse(String),
    #[error("it was interrupted, and the device is disarmed")]
    Cancelled,
    #[error("it was stopped")]
    Interrupted,
    #[error("the device is armed, so another policy would take over a moving robot")]
    Driving,
    #[error("this computer cannot spare {} MB of memory for the device", .0 >> 20)]
    OutOfMemory(usize),
    #[error("cannot start {program}")]
    Emulator { program: String, source: io::Error },
    #[error("cannot use {}", path.display())]
    File { path: PathBuf, source: io::Error },
    #[error("another command is using this device's flash, in {}", .0.display())]
    InUse(PathBuf),
    #[error("a step needs a message of {needed} bytes, and the device's link carries {available}")]
    RowTooLong { needed: usize, available: usize },
    /// `row` counts from the first row of that call.
    #[error("{fault}")]
    Fault { row: usize, fault: Fault },
}

impl Error {
    pub(crate) fn file(path: impl Into<PathBuf>) -> impl FnOnce(io::Error) -> Self {
        |source| Self::File { path: path.into(), source }
    }
}
