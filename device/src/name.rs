//! The names that `--device` takes.

use std::fmt;
use std::str::FromStr;

/// An emulated board.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Machine {
    /// QEMU's `mps2-an386`, a Cortex-M4F.
    M4,
    /// QEMU's `microbit`, a Cortex-M0 with 16 KB of RAM.
    M0,
    /// QEMU's `virt`, as RV32IMC.
    Rv32,
}

/// Where a policy runs.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum DeviceName {
    /// The agent, in this process.
    Host,
    /// Firmware in QEMU.
    Qemu(Machine),
    /// The STM32F4 firmware in Renode.
    Renode,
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
    pub const SIMULATED: [Self; 5] = [
        Self::Host,
        Self::Qemu(Machine::M4),
        Self::Qemu(Machine::M0),
        Self::Qemu(Machine::Rv32),
        Self::Renode,
    ];

    /// The name as a file name, such as `qemu-m4`.
    pub fn slug(&self) -> String {
        self.to_string().replace([':', '/'], "-")
    }
}

impl fmt::Display for DeviceName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Host => f.write_str("host"),
            Self::Qemu(Machine::M4) => f.write_str("qemu:m4"),
            Self::Qemu(Machine::M0) => f.write_str("qemu:m0"),
            Self::Qemu(Machine::Rv32) => f.write_str("qemu:rv32"),
            Self::Renode => f.write_str("renode:stm32f4"),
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
        let known =
            Self::SIMULATED.into_iter().find(|it| it.to_string().eq_ignore_ascii_case(text));
        known.ok_or_else(|| {
            let names = Self::SIMULATED.map(|name| name.to_string()).join(", ");
            format!("the devices are {names} and serial:PORT")
        })
    }
}
