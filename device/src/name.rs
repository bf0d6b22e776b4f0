//! The names that `--device` takes.

use std::fmt;
use std::str::FromStr;

use haltere_boards::{BOARDS, Board};

/// Where a policy runs.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum DeviceName {
    /// The agent, in this process.
    Host,
    /// A board's firmware in its emulator.
    Emulated(&'static Board),
    /// Hardware.
    Serial {
        /// The operating system's name for it.
        port: String,
        /// Bits a second.
        baud: u32,
    },
}

impl DeviceName {
    /// The speed of a serial port that names none.
    pub const DEFAULT_BAUD: u32 = 115_200;

    /// Every device that needs no hardware.
    pub fn simulated() -> impl Iterator<Item = Self> {
        [Self::Host].into_iter().chain(BOARDS.iter().map(Self::Emulated))
    }

    /// The name as a file name, such as `qemu-m4`.
    pub fn slug(&self) -> String {
        self.to_string().replace([':', '/'], "-")
    }
}

impl fmt::Display for DeviceName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Host => f.write_str("host"),
            Self::Emulated(board) => f.write_str(board.device),
            Self::Serial { port, baud: Self::DEFAULT_BAUD } => write!(f, "serial:{port}"),
            Self::Serial { port, baud } => write!(f, "serial:{port}@{baud}"),
        }
    }
}

impl FromStr for DeviceName {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        if let Some(port) = text.strip_prefix("serial:").filter(|port| !port.is_empty()) {
            let Some((port, baud)) = port.rsplit_once('@') else {
                return Ok(Self::Serial { port: port.into(), baud: Self::DEFAULT_BAUD });
            };
            let baud = baud.parse().ok().filter(|&baud| baud > 0);
            let baud =
                baud.ok_or("write the speed as a number, as in serial:/dev/ttyUSB0@921600")?;
            return Ok(Self::Serial { port: port.into(), baud });
        }
        let known = Self::simulated().find(|it| it.to_string().eq_ignore_ascii_case(text));
        known.ok_or_else(|| {
            let names = Vec::from_iter(Self::simulated().map(|name| name.to_string())).join(", ");
            format!("the devices are {names} and serial:PORT")
        })
    }
}
