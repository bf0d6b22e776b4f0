//! What all learned state starts with, whichever learner saved it.
//!
//! That is `HLRN`, a byte for the version of its format, and a byte for the kind of learner. Each
//! kind counts its own versions. It has no checksum: whatever stores it must notice damage, as the
//! agent's slots do.

use crate::Error;

const MAGIC: [u8; 4] = *b"HLRN";

/// Which learner saved it. Kinds are only ever appended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Kind {
    /// [`Learner`](crate::Learner), whose state [`Saved`](crate::Saved) reads.
    TemporalDifference,
}

impl Kind {
    /// The version that it saves, and the newest that it reads.
    const fn version(self) -> u8 {
        match self {
            Self::TemporalDifference => 1,
        }
    }

    /// The bytes that its state starts with.
    pub(crate) const fn prefix(self) -> [u8; 6] {
        let [a, b, c, d] = MAGIC;
        [a, b, c, d, self.version(), self as u8]
    }
}

/// Learned state of a kind and version that this build reads.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SavedState<'a> {
    /// Which learner saved it.
    pub kind: Kind,
    /// The version of that learner's format.
    pub version: u8,
    /// The rest, in that format.
    pub body: &'a [u8],
}

impl<'a> SavedState<'a> {
    /// Reads the prefix. A kind that this build does not know is a newer format.
    #[inline]
    pub fn open(bytes: &'a [u8]) -> Result<Self, Error> {
        let (&[a, b, c, d, version, kind], body) =
            bytes.split_first_chunk().ok_or(Error::Corrupt)?;
        let known = [Kind::TemporalDifference].into_iter().find(|known| *known as u8 == kind);
        match known.filter(|kind| version <= kind.version()) {
            _ if [a, b, c, d] != MAGIC || version == 0 => Err(Error::Corrupt),
            Some(kind) => Ok(Self { kind, version, body }),
            None => Err(Error::NewerFormat { version: u16::from_le_bytes([version, kind]) }),
        }
    }
}
