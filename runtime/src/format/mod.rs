//! The layout of a policy image, for tools that write or analyse one.
//!
//! An image is a [`Prefix`], a `postcard` [`Header`], a program and constants. The last two are
//! little-endian 32-bit words, used where they lie.

mod address;
mod instruction;
pub mod layout;

pub use address::{Address, Space, Span, View};
pub use instruction::*;

use crate::{Channel, Features, Mapping};
use bytemuck::{Pod, Zeroable};
use serde::{Deserialize, Serialize};

#[cfg(target_endian = "big")]
compile_error!("policy images are little-endian and are used in place");

/// The first bytes of every image.
pub const MAGIC: [u8; 4] = *b"HLTR";
/// The format version that this crate reads and the compiler writes.
pub const VERSION: u32 = 1;
/// The checksum covers everything from this byte on.
pub const CHECKED_FROM: usize = 16;
/// The most steps that a self-test may have, so that loading takes bounded time.
pub const MAX_TEST_STEPS: u32 = 8;

/// The fixed start of an image. Lengths and positions are in bytes.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
#[allow(missing_docs)]
pub struct Prefix {
    pub magic: [u8; 4],
    pub version: u32,
    pub len: u32,
    pub checksum: u32,
    pub program_start: u32,
    pub program_end: u32,
    pub constants_start: u32,
}

/// Everything about a policy but its program and constants.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Header<'a> {
    /// The runtime features that the program uses.
    pub needs: Features,
    /// Words of scratch memory.
    pub scratch_len: u32,
    /// How many of those, at the start, are state that a reset zeroes.
    pub state_len: u32,
    /// How many numbers a step reads.
    pub observation_len: u32,
    /// Where the program leaves the action.
    pub action: Span,
    /// State that takes the applied action; empty if the policy does not read it.
    pub applied_action: Span,
    /// The last hidden layer; empty if there is none.
    pub hidden: Hidden,
    /// The scores behind a discrete choice; empty if there are none.
    pub preferences: Span,
    /// The table from choices to commands; empty if there is none.
    pub commands: Span,
    /// Constants: for each step of the self-test, an observation and then its action.
    pub tests: Span,
    /// For the integer interface, integer units in one unit of an action that ends in `f32`.
    pub integer_action_scale: f32,
    /// How the output became the action.
    pub mapping: Mapping,
    /// Microseconds between steps.
    pub period_us: Option<u32>,
    /// Whether a person or task gave the channels' names, rather than the exporter.
    pub names_stated: bool,
    /// One `postcard` [`Channel`] after another.
    pub observations: &'a [u8],
    /// Likewise.
    pub actions: &'a [u8],
    /// UTF-8 that only host tools read: where the policy came from.
    pub notes: &'a [u8],
    /// UTF-8 that only host tools read: a line for each instruction.
    pub labels: &'a [u8],
}

/// Where the last hidden layer is after a step, and how to read it.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
#[allow(missing_docs)]
pub struct Hidden {
    pub start: Address,
    pub units: u32,
    pub encoding: Encoding,
}

/// How a layer's values are stored.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub enum Encoding {
    /// As they are.
    #[default]
    Float,
    /// Before their ReLU, which the next layer applies.
    BeforeRelu,
    /// As `i16`, two to a word, in multiples of this step.
    Integer(f32),
}

impl Hidden {
    pub(crate) fn span(&self) -> Span {
        match self.encoding {
            Encoding::Integer(_) => self.start.span(self.units.div_ceil(2)),
            Encoding::Float | Encoding::BeforeRelu => self.start.span(self.units),
        }
    }
}

/// The channels of a verified image, decoded as they are asked for.
#[derive(Clone, Debug)]
pub struct Channels<'a> {
    pub(crate) bytes: &'a [u8],
    pub(crate) left: usize,
}

impl<'a> Iterator for Channels<'a> {
    type Item = Channel<'a>;

    fn next(&mut self) -> Option<Channel<'a>> {
        self.left = self.left.checked_sub(1)?;
        let (channel, rest) = postcard::take_from_bytes(self.bytes).ok()?;
        self.bytes = rest;
        Some(channel)
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        (self.left, Some(self.left))
    }
}

impl ExactSizeIterator for Channels<'_> {}

/// The CRC-32 (ISO-HDLC, as in zip and Ethernet) that images use. Its table takes 1 KB of flash.
pub static CRC: crc::Crc<u32> = crc::Crc::<u32>::new(&crc::CRC_32_ISO_HDLC);
