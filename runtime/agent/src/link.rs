//! The device's end of the link: it serves each request once, however often that is sent.

use serde::Serialize;

use crate::Refusal;
use crate::frame::{self, Decoder, Frame, OVERHEAD, VERSION};
use crate::protocol::DISARM;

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

/// What a turn of the link brought.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Traffic {
    /// There is nothing more to move.
    Idle,
    /// There may be.
    Busy,
    /// The host asks to disarm, which must be done and then [confirmed](Link::confirm).
    Disarm { tag: u16 },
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
    /// Takes a frame that starts while another waits. Only a request to disarm counts then.
    aside: [u8; DISARM.len() + OVERHEAD],
    is_aside: bool,
    is_between_frames: bool,
    /// The tag and verdict of a request to disarm, until the wire is free for its reply.
    confirmation: Option<(u16, Result<(), Refusal>)>,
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
        Some(Self {
            request,
            reply,
            wire,
            decoder: Decoder::default(),
            waiting: None,
            answered: None,
            unsent: 0..0,
            aside: [0; _],
            is_aside: false,
            is_between_frames: true,
            confirmation: None,
        })
    }

    pub fn max_payload(&self) -> usize {
        self.reply.len()
    }

    /// Moves some bytes. It always listens, so a reply that cannot leave blocks no disarming.
    pub fn pump(&mut self, port: &mut impl Port) -> Traffic {
        if self.unsent.is_empty()
            && let Some((tag, verdict)) = self.confirmation.take()
        {
            let payload = &mut [0; 4];
            let payload = postcard::to_slice(&verdict, payload).unwrap_or_default();
            self.unsent = 0..frame::encode(tag, payload, self.wire).unwrap_or(0);
        }
        let unsent = self.wire.get(self.unsent.clone()).unwrap_or_default();
        let is_sending = !unsent.is_empty();
        if is_sending {
            self.unsent.start += port.write(unsent.get(..BURST).unwrap_or(unsent));
        }
        for _ in 0..BURST {
            let Some(byte) = port.read() else {
                return if is_sending { Traffic::Busy } else { Traffic::Idle };
            };
            if let Some(tag) = self.hear(byte) {
                return Traffic::Disarm { tag };
            }
        }
        Traffic::Busy
    }

    /// Takes a byte. If that ends a request to disarm, gives its tag.
    #[inline]
    fn hear(&mut self, byte: u8) -> Option<u16> {
        if core::mem::replace(&mut self.is_between_frames, byte == 0) {
            self.is_aside = self.waiting.is_some();
        }
        let buffer = if self.is_aside { &mut self.aside[..] } else { &mut *self.request };
        let len = self.decoder.feed(byte, buffer)?;
        let short = buffer.get(..len).filter(|_| len == DISARM.len() + OVERHEAD);
        match short.and_then(Frame::parse) {
            Some(Frame { version: VERSION, payload: DISARM, tag, .. }) => {
                // What waits is older, and might arm. A host that still wants it sends it again.
                self.waiting = None;
                return Some(tag);
            }
            // The host waits for each reply, so anything else is only a repeat.
            _ if self.is_aside => {}
            _ => self.waiting = Some(len),
        }
        None
    }

    /// Answers a request to disarm, and leaves the last reply for whoever asks for that again.
    pub fn confirm(&mut self, tag: u16, verdict: Result<(), Refusal>) {
        self.confirmation = Some((tag, verdict));
    }

    /// Whether a frame waits, and the wire is free for its reply.
    pub fn has_request(&self) -> bool {
        self.waiting.is_some() && self.unsent.is_empty() && self.confirmation.is_none()
    }

    /// Answers the waiting frame, through `handle` if it is a new request. Says if it was whole.
    pub fn serve(&mut self, handle: impl FnOnce(&[u8], &mut Reply) -> Result<(), Refusal>) -> bool {
        let frame = self.waiting.take().and_then(|len| Frame::parse(self.request.get(..len)?));
        let (tag, len) = match (frame, self.answered) {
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
        frame.is_some()
    }
}
