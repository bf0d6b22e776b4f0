//! The layout of a policy image, for tools that write or analyse one.
//!
//! An image is a [`Prefix`], a [`Header`], the sections that [`Sections`] lists, and constants.
//! All but the channels and text are little-endian 32-bit words, used where they lie.

mod address;
mod channels;
mod instruction;
pub mod layout;

pub use address::{Address, Space, Span, View};
pub use channels::{Channels, Constant};
pub use instruction::*;

use crate::operator::word_enum;
use crate::{Features, Mapping};
use bytemuck::{CheckedBitPattern, NoUninit, Pod, Zeroable};

#[cfg(target_endian = "big")]
compile_error!("policy images are little-endian and are used in place");

/// The first bytes of every image.
pub const MAGIC: [u8; 4] = *b"HLTR";
/// The format version that this crate reads and the compiler writes.
pub const VERSION: u32 = 1;
/// The most steps that a self-test may have, so that loading takes bounded time.
pub const MAX_TEST_STEPS: u32 = 8;

/// The start of an image, the same in every version.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
#[allow(missing_docs)]
pub struct Prefix {
    pub magic: [u8; 4],
    pub version: u32,
    /// Of the whole image, in bytes.
    pub len: u32,
    /// Of everything after the prefix.
    pub checksum: u32,
}

/// Where each section starts, in bytes. Each ends where the next starts.
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
#[repr(C)]
pub struct Sections {
    /// Instructions.
    pub program: u32,
    /// One `postcard` [`Channel`](crate::Channel) after another.
    pub observations: u32,
    /// Likewise. Then, if the image needs [`Features::LEGGED`], an optional
    /// [`Follow`](crate::Follow) for each. Then any number of [`Constant`]s.
    pub actions: u32,
    /// UTF-8 that only host tools read: a line for each instruction.
    pub labels: u32,
    /// UTF-8 that only host tools read: where the policy came from. Zeros pad it.
    pub notes: u32,
    /// Weights, tables and test vectors, to the end of the image.
    pub constants: u32,
}

/// What a step needs to know, and where the rest is.
#[derive(Clone, Copy, Debug, NoUninit, CheckedBitPattern)]
#[repr(C)]
pub struct Header {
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
    /// Microseconds between steps, or zero if not stated.
    pub period_us: u32,
    /// Not zero if a person or task gave the channels' names, rather than the exporter.
    pub names_stated: u32,
    /// Where the rest is.
    pub sections: Sections,
}

/// Where the last hidden layer is after a step, and how to read it.
#[derive(Clone, Copy, Debug, NoUninit, CheckedBitPattern)]
#[repr(C)]
#[allow(missing_docs)]
pub struct Hidden {
    pub start: Address,
    pub units: u32,
    pub encoding: Encoding,
    pub step: f32,
}

word_enum! {
    /// How a layer's values are stored: as they are; before their ReLU, which the next layer
    /// applies; or as `i16`, two to a word, in multiples of [`Hidden::step`].
    Encoding { Float, BeforeRelu, Integer }
}

impl Hidden {
    pub(crate) fn span(&self) -> Span {
        match self.encoding {
            Encoding::Integer => self.start.span(self.units.div_ceil(2)),
            Encoding::Float | Encoding::BeforeRelu => self.start.span(self.units),
        }
    }
}

/// The CRC-32 (ISO-HDLC, as in zip and Ethernet) that images use. Its table takes 1 KB of flash.
pub static CRC: crc::Crc<u32> = crc::Crc::<u32>::new(&crc::CRC_32_ISO_HDLC);
