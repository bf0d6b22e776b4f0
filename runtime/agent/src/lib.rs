//! The device end of the haltere link, and policy slots in flash. No allocator, no panics.
//!
//! The same [`Agent`] answers `haltere` in-process, in an emulator and on a board. Firmware gives
//! it flash, memory and a byte stream, and calls [`Agent::poll`] in a loop:
//!
//! ```
//! use haltere_agent::{Agent, Config, MappedFlash, Port, Slots, link_buffer_len};
//!
//! fn serve(flash: impl MappedFlash, mut uart: impl Port) -> Option<()> {
//!     let config = Config::new("my board", Slots { start: 0x4_0000, slot_len: 0x2_0000 });
//!     let (mut memory, mut link) = ([0.0; 8192], [0; link_buffer_len(512)]);
//!     let mut agent = Agent::new(config, flash, &mut memory, &mut link).ok()?;
//!     loop {
//!         agent.poll(&mut uart);
//!     }
//! }
//! ```
#![no_std]

mod adapt;
mod agent;
mod arming;
mod config;
mod device;
mod flash;
pub mod frame;
pub mod learning;
mod link;
pub mod protocol;
mod requests;
mod saving;
pub mod storage;
mod update;
mod workspace;

pub use agent::Agent;
pub use config::{Adapt, Config, Pulse, ResetCause, Speed};
pub use flash::{Change, MappedFlash, RamFlash, Watched};
pub use link::{Port, Reply, link_buffer_len};
pub use protocol::refusal::Refusal;
pub use storage::Slots;
pub use workspace::check_memory;
