//! Sends a request until its reply arrives whole. The device serves it only once.

use std::hash::{BuildHasher, RandomState};
use std::time::{Duration, Instant};

use haltere_agent::Refusal;
use haltere_agent::frame::{self, Decoder, Frame, VERSION};
use haltere_agent::protocol::{PIECE_MULTIPLE, Request};

use crate::{Error, Wire};

/// The wait before the first repeat. It doubles, because the device may only be busy.
const FIRST_WAIT: Duration = Duration::from_millis(150);
/// An emulator may be a moment from ready, and loses what comes before.
const FIRST_HELLO_WAIT: Duration = Duration::from_millis(10);
const LONGEST_WAIT: Duration = Duration::from_secs(2);

/// No device has a longer payload.
pub const MAX_PAYLOAD: usize = 1 << 18;

pub struct Link {
    wire: Box<dyn Wire>,
    /// Starts at random, so that a reply to an earlier program is not taken for ours.
    tag: u16,
    decoder: Decoder,
    payload: Vec<u8>,
    outgoing: Vec<u8>,
    incoming: Vec<u8>,
    decoded: Vec<u8>,
    /// How long a request should be at most. Noise shortens it.
    comfortable_len: usize,
}

/// What came of listening.
enum Heard {
    /// The length of the decoded frame that answers us.
    Reply(usize),
    Damage,
    Nothing,
}

impl Link {
    pub fn new(wire: Box<dyn Wire>) -> Self {
        Self {
            wire,
            tag: RandomState::new().hash_one(0) as u16,
            decoder: Decoder::default(),
            payload: Vec::new(),
            outgoing: Vec::new(),
            incoming: vec![0; 1 << 16],
            decoded: vec![0; MAX_PAYLOAD + frame::OVERHEAD],
            comfortable_len: 4 * PIECE_MULTIPLE,
        }
    }

    /// The bytes to carry in the next message, given room for `limit`.
    pub fn comfortable_len(&self, limit: usize) -> usize {
        self.comfortable_len.min(limit)
    }

    pub fn save(&mut self) -> Result<(), Error> {
        self.wire.save().map_err(Error::Lost)
    }

    /// Returns the body of the reply.
    pub fn call(&mut self, request: &Request) -> Result<&[u8], Error> {
        self.tag = self.tag.wrapping_add(1);
        self.payload.clear();
        self.payload = postcard::to_extend(request, std::mem::take(&mut self.payload))
            .map_err(|_| Refusal::Malformed)?;
        self.outgoing.resize(frame::wire_len(self.payload.len()), 0);
        let len = frame::encode(self.tag, &self.payload, &mut self.outgoing);
        self.outgoing.truncate(len.ok_or(Refusal::Malformed)?);

        let len = self.exchange(matches!(request, Request::Hello))?;
        let payload = &self.decoded[frame::HEAD..][..len - frame::OVERHEAD];
        let (verdict, body) = postcard::take_from_bytes::<Result<(), Refusal>>(payload)
            .map_err(|_| Error::BadReply)?;
        Ok(verdict.map(|()| body)?)
    }

    fn exchange(&mut self, hello: bool) -> Result<usize, Error> {
        let transit = self.wire.transit_time(2 * self.outgoing.len());
        let patience = self.wire.patience();
        let give_up = Instant::now() + patience + transit;
        let mut wait = if hello { FIRST_HELLO_WAIT } else { FIRST_WAIT };
        let mut clean = true;
        while Instant::now() < give_up {
            self.wire.send(&self.outgoing).map_err(Error::Lost)?;
            match self.listen(wait + transit, give_up)? {
                Heard::Reply(len) => {
                    self.adapt(clean, len);
                    return Ok(len);
                }
                Heard::Damage => clean = false,
                Heard::Nothing => wait = (wait * 2).min(LONGEST_WAIT),
            }
        }
        Err(Error::NoAnswer(patience))
    }

    /// Grows messages slowly and shrinks them fast, so that none gets too long to cross whole.
    fn adapt(&mut self, clean: bool, reply_len: usize) {
        if !clean {
            self.comfortable_len = (self.comfortable_len / 2).max(PIECE_MULTIPLE);
        } else if self.payload.len().max(reply_len) >= self.comfortable_len / 2 {
            self.comfortable_len = (self.comfortable_len * 5 / 4).min(MAX_PAYLOAD);
        }
    }

    /// Listens until the device has been silent for `wait`.
    fn listen(&mut self, wait: Duration, give_up: Instant) -> Result<Heard, Error> {
        loop {
            let count = self.wire.receive(&mut self.incoming, wait).map_err(Error::Lost)?;
            let mut damaged = false;
            for &byte in &self.incoming[..count] {
                let Some(len) = self.decoder.feed(byte, &mut self.decoded) else { continue };
                match Frame::parse(&self.decoded[..len]) {
                    Some(frame) if frame.version != VERSION => {
                        return Err(Error::Version(frame.version));
                    }
                    // A port that echoes, as a terminal does, is no device.
                    Some(frame) if frame.payload == self.payload && self.payload == [0] => {}
                    Some(frame) if frame.payload.is_empty() => damaged = true,
                    Some(frame) if frame.tag == self.tag => return Ok(Heard::Reply(len)),
                    Some(_) => {}
                    None => damaged = true,
                }
            }
            if damaged {
                return Ok(Heard::Damage);
            }
            if count == 0 || Instant::now() > give_up {
                return Ok(Heard::Nothing);
            }
        }
    }
}
