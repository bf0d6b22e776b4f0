//! Frames on a byte stream. Both ends of the link use this file.
//!
//! A frame is `version, tag (2 bytes), payload, CRC-32C (4 bytes)`, little-endian and COBS-encoded.
//! One zero goes before it, to end any noise, and two after, so that one may be lost.

use cobs::{CobsEncoder, DecodeResult, DecoderState};
use crc::{CRC_32_ISCSI, Crc};

/// The version of the link. Every later one keeps the framing, so that a mismatch can be named.
pub const VERSION: u8 = 1;

/// The bytes of a decoded frame before its payload.
pub const HEAD: usize = 3;

/// The bytes of a decoded frame that are not payload.
pub const OVERHEAD: usize = HEAD + size_of::<u32>();

pub(crate) static CRC: Crc<u32> = Crc::<u32>::new(&CRC_32_ISCSI);

/// A frame whose checksum held.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Frame<'a> {
    /// The sender's [`VERSION`].
    pub version: u8,
    /// The host numbers its requests, and a reply repeats the number.
    pub tag: u16,
    /// A request or a reply. Empty from a device that could not read the last frame.
    pub payload: &'a [u8],
    /// Tells a repeated request from a new one.
    pub checksum: u32,
}

impl<'a> Frame<'a> {
    /// Checks and splits what a [`Decoder`] produced.
    pub fn parse(decoded: &'a [u8]) -> Option<Self> {
        let (body, checksum) = decoded.split_last_chunk()?;
        let (&[version, low, high], payload) = body.split_first_chunk()?;
        let (tag, checksum) = (u16::from_le_bytes([low, high]), u32::from_le_bytes(*checksum));
        (CRC.checksum(body) == checksum).then_some(Self { version, tag, payload, checksum })
    }
}

/// The most bytes that a payload takes on the wire.
pub const fn wire_len(payload: usize) -> usize {
    cobs::max_encoding_length(payload + OVERHEAD) + 3
}

/// Writes a frame to `wire` and returns its length, if it fits.
pub fn encode(tag: u16, payload: &[u8], wire: &mut [u8]) -> Option<usize> {
    let [low, high] = tag.to_le_bytes();
    let head = [VERSION, low, high];
    let mut digest = CRC.digest();
    digest.update(&head);
    digest.update(payload);

    let (leading, rest) = wire.split_first_mut()?;
    *leading = 0;
    let mut encoder = CobsEncoder::new(rest);
    for part in [&head, payload, &digest.finalize().to_le_bytes()] {
        encoder.push(part).ok()?;
    }
    let len = encoder.finalize();
    rest.get_mut(len..len + 2)?.fill(0);
    Some(len + 3)
}

/// Finds frames in a byte stream, in constant time a byte.
pub struct Decoder {
    state: DecoderState,
    len: usize,
}

impl Default for Decoder {
    fn default() -> Self {
        Self { state: DecoderState::Idle, len: 0 }
    }
}

impl Decoder {
    /// Decodes `byte` into `buffer`. At the end of a frame, returns its length there: zero if it
    /// was malformed or too long, which [`Frame::parse`] then rejects.
    #[inline]
    pub fn feed(&mut self, byte: u8, buffer: &mut [u8]) -> Option<usize> {
        match self.state.feed(byte) {
            Ok(DecodeResult::NoData) => None,
            Ok(DecodeResult::DataStart) => {
                self.len = 0;
                None
            }
            Ok(DecodeResult::DataContinue(decoded)) => {
                if let Some(slot) = buffer.get_mut(self.len) {
                    *slot = decoded;
                }
                self.len = self.len.saturating_add(1);
                None
            }
            Ok(DecodeResult::DataComplete) if self.len <= buffer.len() => Some(self.len),
            Ok(DecodeResult::DataComplete) | Err(_) => Some(0),
        }
    }
}
