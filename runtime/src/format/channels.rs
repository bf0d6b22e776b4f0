//! The parts of an image that are in `postcard`, and are decoded as they are asked for.

use serde::{Deserialize, Serialize};

use crate::features::LEGGED;
use crate::{Channel, Follow};

/// Named numbers for firmware to read.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Constant<'a> {
    /// Unique in its image.
    pub name: &'a str,
    /// Where they start among the image's constants, in words.
    pub offset: u32,
    /// How many there are.
    pub len: u32,
}

/// The channels of a verified image.
///
/// Firmware that never asks links no decoder. A malformed channel, and each one after it, comes out
/// with no name, range or safe value.
#[derive(Clone, Debug)]
pub struct Channels<'a> {
    bytes: &'a [u8],
    left: usize,
    follows: Follows<'a>,
}

#[derive(Clone, Copy, Debug)]
enum Follows<'a> {
    Absent,
    /// They come after the last channel, which takes time to find.
    Unfound,
    At(&'a [u8]),
}

/// Decodes the front of `bytes` and moves past it, or past everything if it is malformed.
fn take<'a, T: Deserialize<'a>>(bytes: &mut &'a [u8]) -> Option<T> {
    let (value, rest) = postcard::take_from_bytes(core::mem::take(bytes)).ok()?;
    *bytes = rest;
    Some(value)
}

#[inline(never)]
fn take_channel<'a>(bytes: &mut &'a [u8]) -> Channel<'a> {
    take::<Channel>(bytes).filter(|channel| channel.low <= channel.high).unwrap_or_else(|| {
        *bytes = &[];
        Channel::unbounded("")
    })
}

impl<'a> Channels<'a> {
    pub(crate) fn new(bytes: &'a [u8], count: u32, has_follows: bool) -> Self {
        let follows = if LEGGED && has_follows { Follows::Unfound } else { Follows::Absent };
        Self { bytes, left: count as usize, follows }
    }

    /// The constants that come after these channels.
    pub(crate) fn constants(mut self) -> impl Iterator<Item = Constant<'a>> {
        self.by_ref().for_each(drop);
        let mut rest = if let Follows::At(rest) = self.follows { rest } else { self.bytes };
        core::iter::from_fn(move || take(&mut rest))
    }
}

impl<'a> Iterator for Channels<'a> {
    type Item = Channel<'a>;

    #[inline(never)]
    fn next(&mut self) -> Option<Channel<'a>> {
        self.left = self.left.checked_sub(1)?;
        let mut channel = take_channel(&mut self.bytes);
        if LEGGED && matches!(self.follows, Follows::Unfound) {
            let mut rest = self.bytes;
            (0..self.left).for_each(|_| _ = take_channel(&mut rest));
            self.follows = Follows::At(rest);
        }
        if LEGGED && let Follows::At(rest) = &mut self.follows {
            channel.follow = take::<Option<Follow>>(rest).flatten();
        }
        Some(channel)
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        (self.left, Some(self.left))
    }
}

impl ExactSizeIterator for Channels<'_> {}
