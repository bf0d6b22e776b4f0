//! The device's end of the link: it serves each request once, however often that is sent.

use serde::Serialize;

use crate::Refusal;
use crate::frame::{self, Decoder, Frame, OVERHEAD, VERSION};

/// The most bytes moved each way in one call, so that the link barely delays a step.
const BURST: usize = 64;

/// A byte stream, such as a UART. Neither method may block.
pub trait Port {
    /// The next byte, if one has arrived.
    fn read(&mut self) -> Option<u8>;

    /// Sends as many of `bytes` as it can now, and returns how many.
    fn write(&mut self, bytes: &[u8]) -> usize;
}

/// The bytes of buffer that a link needs for requests and replies of up to `max_payload` bytes.
pub const fn link_buffer_len(max_payload: usize) -> usize {
    3 * frame::wire_len(max_payload)
}

/// A reply being written.
pub struct Reply<'a> {
    buffer: &'a mut [u8],
    len: usize,
}

impl Reply<'_> {
    /// Appends a value in postcard's encoding.
    pub fn push(&mut self, value: &impl Serialize) -> Result<(), Refusal> {
        let free = self.buffer.get_mut(self.len..).unwrap_or_default();
        self.len += postcard::to_slice(value, free).map_err(|_| Refusal::ReplyTooLong)?.len();
        Ok(())
    }

    /// Appends bytes as they are.
    pub fn push_bytes(&mut self, bytes: &[u8]) -> Result<(), Refusal> {
        let free = self.buffer.get_mut(self.len..).unwrap_or_default();
        free.get_mut(..bytes.len()).ok_or(Refusal::ReplyTooLong)?.copy_from_slice(bytes);
        self.len += bytes.len();
        Ok(())
    }

    /// Appends up to `len` bytes of `whole` from `offset` on: as many as there are and as fit.
    pub(crate) fn push_piece(
        &mut self,
        whole: &[u8],
        offset: u32,
        len: u32,
    ) -> Result<(), Refusal> {
        let rest = whole.get(offset as usize..).unwrap_or_default();
        self.push_bytes(rest.get(..self.room().min(len as usize)).unwrap_or(rest))
    }

    /// The bytes that still fit.
    pub fn room(&self) -> usize {
        self.buffer.len().saturating_sub(self.len)
    }
}

pub(crate) struct Link<'m> {
    request: &'m mut [u8],
    /// Kept until the next request, in case the host asks again.
    reply: &'m mut [u8],
    wire: &'m mut [u8],
    decoder: Decoder,
    /// The length of a frame that waits to be served.
    waiting: Option<usize>,
    /// The checksum of the last request, and the length of its reply.
    answered: Option<(u32, usize)>,
    unsent: core::ops::Range<usize>,
}

impl<'m> Link<'m> {
    /// The least payload that holds every fixed-size message and a piece of an image.
    pub const MIN_PAYLOAD: usize = 256;

    pub fn new(buffer: &'m mut [u8]) -> Option<Self> {
        let third = buffer.len() / 3;
        let longest = third.checked_sub(OVERHEAD)?;
        let payload = (0..longest).rev().find(|&payload| frame::wire_len(payload) <= third)?;
        let (wire, rest) = buffer.split_at_mut_checked(third)?;
        let (request, rest) = rest.split_at_mut_checked(payload + OVERHEAD)?;
        let reply = rest.get_mut(..payload).filter(|_| payload >= Self::MIN_PAYLOAD)?;
        let decoder = Decoder::default();
        Some(Self { request, reply, wire, decoder, waiting: None, answered: None, unsent: 0..0 })
    }

    pub fn max_payload(&self) -> usize {
        self.reply.len()
    }

    /// Moves some bytes, and says whether there may be more to move.
    pub fn pump(&mut self, port: &mut impl Port) -> bool {
        let unsent = self.wire.get(self.unsent.clone()).unwrap_or_default();
        if !unsent.is_empty() {
            self.unsent.start += port.write(unsent.get(..BURST).unwrap_or(unsent));
            return true;
        }
        // The host waits for each reply, so whatever follows a waiting request is only a repeat.
        let discard = self.waiting.is_some();
        for _ in 0..BURST {
            let Some(byte) = port.read() else { return false };
            if !discard && let Some(len) = self.decoder.feed(byte, self.request) {
                self.waiting = Some(len);
                break;
            }
        }
        true
    }

    pub fn has_request(&self) -> bool {
        self.waiting.is_some()
    }

    /// Answers the waiting frame, through `handle` if it is a new request.
    pub fn serve(&mut self, handle: impl FnOnce(&[u8], &mut Reply) -> Result<(), Refusal>) {
        let decoded = self.waiting.take().and_then(|len| self.request.get(..len));
        let (tag, len) = match (decoded.and_then(Frame::parse), self.answered) {
            (None, _) => (0, 0),
            (Some(frame), _) if frame.version != VERSION => (frame.tag, 0),
            (Some(frame), Some((checksum, len))) if frame.checksum == checksum => (frame.tag, len),
            (Some(frame), _) => {
                let mut reply = Reply { buffer: self.reply, len: 0 };
                let accepted = reply.push(&Ok::<(), Refusal>(()));
                if let Err(refusal) = accepted.and_then(|()| handle(frame.payload, &mut reply)) {
                    reply.len = 0;
                    // A refusal is shorter than `MIN_PAYLOAD`.
                    _ = reply.push(&Err::<(), _>(refusal));
                }
                self.answered = Some((frame.checksum, reply.len));
                (frame.tag, reply.len)
            }
        };
        let payload = self.reply.get(..len).unwrap_or_default();
        self.unsent = 0..frame::encode(tag, payload, self.wire).unwrap_or(0);
    }
}
