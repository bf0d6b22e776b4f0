//! The host end of the haltere link: in-process, to an emulator, or over a serial port.
//!
//! ```no_run
//! use haltere_device::{Device, Storage};
//!
//! # let image = Vec::new();
//! let mut device = Device::host(&Storage::Temporary)?;
//! device.select(Some(&image))?;
//! let mut actions = Vec::new();
//! device.step(&[1.0, 0.0, 0.5], &mut actions)?;
//! # Ok::<(), haltere_device::Error>(())
//! ```

mod arming;
mod board;
mod device;
mod emulator;
mod error;
mod home;
mod host;
mod link;
mod name;
mod qemu;
mod renode;
mod serial;
mod wire;

pub use arming::disarm;
pub use board::emulator_command;
pub use device::{Device, FirmwareInterface, Record};
pub use error::Error;
pub use home::Storage;
pub use host::Queues;
pub use name::DeviceName;
pub use serial::{disarm_serial, serial_ports};
pub use wire::{AnyWire, Wire};
