//! Sends a request until its reply arrives whole. The device serves it only once.

use std::hash::{BuildHasher, RandomState};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use haltere_agent::Refusal;
use haltere_agent::frame::{self, Decoder, Frame, VERSION};
use haltere_agent::protocol::{DISARM, PIECE_MULTIPLE, Request};

use crate::{Error, Wire};

/// How a request is repeated.
#[derive(Clone, Copy)]
pub struct Pace<'a> {
    /// The wait before the first repeat. It doubles, because the device may only be busy.
    pub first_wait: Duration,
    pub longest_wait: Duration,
    /// When to give up, if sooner than the wire would.
    pub patience: Option<Duration>,
    /// Once this is set, the request is given up.
    pub cancel: Option<&'a AtomicBool>,
}

impl Pace<'_> {
    pub const USUAL: Self = Self {
        first_wait: Duration::from_millis(150),
        longest_wait: Duration::from_secs(2),
        patience: None,
        cancel: None,
    };
    /// An emulator may be a moment from ready, and loses what comes before.
    pub const GREETING: Self = Self { first_wait: Duration::from_millis(10), ..Self::USUAL };

    pub const fn every(wait: Duration) -> Self {
        Self { first_wait: wait, longest_wait: wait, ..Self::USUAL }
    }
}

/// No device has a longer payload.
pub const MAX_PAYLOAD: usize = 1 << 18;

pub struct Link<W> {
    wire: W,
    /// Starts at random, so that a reply to an earlier program is not taken for ours.
    tag: u16,
    decoder: Decoder,
    /// The bytes since the last zero, and whether they start as a frame does. Debug text does not.
    run_len: usize,
    is_frame: bool,
    payload: Vec<u8>,
    outgoing: Vec<u8>,
    incoming: Vec<u8>,
    decoded: Vec<u8>,
    /// How long a request should be at most. Noise shortens it.
    comfortable_len: usize,
    pub must_stop: Option<Box<dyn FnMut() -> bool + Send>>,
}

/// What came of listening.
enum Heard {
    /// The length of the decoded frame that answers us.
    Reply(usize),
    Damage,
    Nothing,
}

impl<W: Wire> Link<W> {
    pub fn new(wire: W) -> Self {
        Self {
            wire,
            must_stop: None,
            tag: RandomState::new().hash_one(0) as u16,
            decoder: Decoder::default(),
            run_len: 0,
            is_frame: false,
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
        if self.must_stop.as_mut().is_some_and(|must_stop| must_stop()) {
            return Err(Error::Interrupted);
        }
        self.call_at(Pace::USUAL, request)
    }

    pub fn call_at(&mut self, pace: Pace, request: &Request) -> Result<&[u8], Error> {
        self.tag = self.tag.wrapping_add(1);
        self.payload.clear();
        self.payload = postcard::to_extend(request, std::mem::take(&mut self.payload))
            .map_err(|_| Refusal::Malformed)?;
        self.outgoing.resize(frame::wire_len(self.payload.len()), 0);
        let len = frame::encode(self.tag, &self.payload, &mut self.outgoing);
        self.outgoing.truncate(len.ok_or(Refusal::Malformed)?);

        let len = self.exchange(pace)?;
        let payload = &self.decoded[frame::HEAD..][..len - frame::OVERHEAD];
        let (verdict, body) = postcard::take_from_bytes::<Result<(), Refusal>>(payload)
            .map_err(|_| Error::BadReply)?;
        Ok(verdict.map(|()| body)?)
    }

    fn exchange(&mut self, pace: Pace) -> Result<usize, Error> {
        let transit = self.wire.transit_time(2 * self.outgoing.len());
        let patience = pace.patience.unwrap_or_else(|| self.wire.patience());
        let give_up = Instant::now() + patience + transit;
        let (mut wait, mut clean) = (pace.first_wait, true);
        while Instant::now() < give_up {
            if pace.cancel.is_some_and(|cancel| cancel.load(Ordering::Relaxed)) {
                return Err(Error::Cancelled);
            }
            self.wire.send(&self.outgoing).map_err(Error::Lost)?;
            match self.listen(wait + transit, give_up)? {
                Heard::Reply(len) => {
                    self.adapt(clean, len);
                    return Ok(len);
                }
                Heard::Damage => clean = false,
                Heard::Nothing => wait = (wait * 2).min(pace.longest_wait),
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

    /// Listens until no frame has been arriving for `wait`.
    fn listen(&mut self, wait: Duration, give_up: Instant) -> Result<Heard, Error> {
        let (mut until, mut left) = (Instant::now() + wait, wait);
        loop {
            let count = self.wire.receive(&mut self.incoming, left).map_err(Error::Lost)?;
            let mut damaged = false;
            for &byte in &self.incoming[..count] {
                let was_frame = self.is_frame;
                // A frame's first byte is COBS's, and its second the version.
                (self.run_len, self.is_frame) = match byte {
                    0 => (0, false),
                    _ => (self.run_len + 1, was_frame || (self.run_len, byte) == (1, VERSION)),
                };
                let Some(len) = self.decoder.feed(byte, &mut self.decoded) else { continue };
                match Frame::parse(&self.decoded[..len]) {
                    Some(frame) if frame.version != VERSION => {
                        return Err(Error::Version(frame.version));
                    }
                    // A port that echoes, as a terminal does, is no device.
                    Some(frame) if frame.payload == self.payload && is_never_a_reply(frame) => {}
                    Some(frame) if frame.payload.is_empty() => damaged = true,
                    Some(frame) if frame.tag == self.tag => return Ok(Heard::Reply(len)),
                    Some(_) => {}
                    None => damaged |= was_frame,
                }
            }
            if damaged {
                return Ok(Heard::Damage);
            }
            let now = Instant::now();
            until = if self.is_frame { now + wait } else { until };
            left = until.min(give_up).saturating_duration_since(now);
            if count == 0 || left.is_zero() {
                return Ok(Heard::Nothing);
            }
        }
    }
}

/// Whether it is one of the two requests that can start a conversation. No reply to them reads so.
fn is_never_a_reply(frame: Frame) -> bool {
    matches!(frame.payload, [0] | DISARM)
}
