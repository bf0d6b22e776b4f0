//! The learner's state as bytes, in version 1 of its format.
//!
//! After the prefix of a [`SavedState`], all numbers are little-endian:
//!
//! | Part | Bytes |
//! |---|---|
//! | The length of the record (`u16`) | 2 |
//! | The numbers of weights, exploration values and ring values; the ring's oldest slot and length | 20 |
//! | Counters, scales, ε-BMC and the trials | 128 |
//! | The [record](Settings::record) of what it was learned with, in `postcard` | as stated |
//! | Weights, exploration values and the ring (`f32`) | as stated |

use bytemuck::{Pod, Zeroable};
use postcard::ser_flavors::Flavor;

use super::{Learner, Progress};
use crate::error::ensure;
use crate::features::Features;
use crate::memory::{copy, copy_bytes, floats};
use crate::{Error, Kind, RowRing, Rule, SavedState, Settings};

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Header {
    weights: u32,
    explorer: u32,
    ring: u32,
    ring_position: [u32; 2],
    progress: Progress,
}

const _: () = assert!(size_of::<Header>() == 20 + 128, "the format has changed");

const PREFIX: [u8; 6] = Kind::TemporalDifference.prefix();

/// Takes a stream of bytes, and keeps only those from an offset on that fit a buffer.
struct Window<'a> {
    skip: usize,
    free: &'a mut [u8],
}

impl Window<'_> {
    fn write(&mut self, bytes: &[u8]) {
        let wanted = bytes.get(self.skip..).unwrap_or_default();
        self.skip = self.skip.saturating_sub(bytes.len());
        let room = self.free.split_off_mut(..wanted.len().min(self.free.len())).unwrap_or_default();
        room.iter_mut().zip(wanted).for_each(|(slot, byte)| *slot = *byte);
    }
}

impl Flavor for &mut Window<'_> {
    type Output = ();

    fn try_push(&mut self, byte: u8) -> postcard::Result<()> {
        self.write(&[byte]);
        Ok(())
    }

    fn finalize(self) -> postcard::Result<()> {
        Ok(())
    }
}

/// Saved state, opened for reading.
pub struct Saved<'a> {
    /// What it was learned with. Firmware that drives hardware should build its own settings
    /// instead, so that the bounds are the ones it states.
    pub settings: Settings,
    header: Header,
    weights: &'a [u8],
    explorer: &'a [u8],
    ring: &'a [u8],
}

impl<'a> Saved<'a> {
    /// Checks the format and the lengths.
    #[inline]
    pub fn parse(bytes: &'a [u8]) -> Result<Self, Error> {
        let SavedState { kind: Kind::TemporalDifference, body, .. } = SavedState::open(bytes)?;
        let (&record_len, mut bytes) = body.split_first_chunk().ok_or(Error::Corrupt)?;
        let mut take = |len: usize| bytes.split_off(..len).ok_or(Error::Corrupt);
        let header = bytemuck::try_pod_read_unaligned::<Header>(take(size_of::<Header>())?);
        let header = header.map_err(|_| Error::Corrupt)?;
        let settings = Settings::from_record(take(u16::from_le_bytes(record_len).into())?)?;
        let mut numbers = |len: u32| take((len as usize).saturating_mul(4));
        let (weights, explorer) = (numbers(header.weights)?, numbers(header.explorer)?);
        let ring = numbers(header.ring)?;
        ensure(bytes.is_empty(), Error::Corrupt)?;
        Ok(Self { settings, header, weights, explorer, ring })
    }

    /// The steps that were learned from.
    pub fn steps(&self) -> u32 {
        self.header.progress.steps
    }

    /// The `f32`s that [`ring`](Self::ring) needs.
    pub fn ring_len(&self) -> usize {
        self.ring.len() / 4
    }

    /// A copy of the ring, in `memory`.
    pub fn ring<'m>(&self, memory: &'m mut [f32]) -> Result<RowRing<'m>, Error> {
        Error::check_len(self.ring_len(), memory.len())?;
        let mut ring = RowRing::new(memory, self.settings.row_shape()?);
        ring.load(self.ring, self.header.ring_position);
        Ok(ring)
    }
}

impl Settings {
    /// Whether weights mean the same under both.
    fn check_same_meaning(&self, other: &Self) -> Result<(), Error> {
        let policy = |settings: &Self| settings.adaptation.map(|adaptation| adaptation.policy);
        ensure(policy(self) == policy(other), Error::OtherPolicy)?;
        let columns = |settings: &Self| {
            let is_actor = matches!(settings.rule, Rule::ActorCritic(_));
            (settings.shared_value, settings.rule == Rule::DoubleQ, is_actor)
        };
        let is_same = self.observations == other.observations
            && self.features == other.features
            && self.spans == other.spans
            && self.heads == other.heads
            && columns(self) == columns(other);
        ensure(is_same, Error::OtherFeatures)
    }
}

impl<F: Features> Learner<'_, F> {
    fn record_len(&self) -> usize {
        let size = postcard::ser_flavors::Size::default();
        postcard::serialize_with_flavor(&self.settings.record(), size).unwrap_or(0)
    }

    /// How many bytes its saved state has.
    pub fn saved_len(&self) -> usize {
        let numbers = self.layout.weights + self.layout.explorer + self.layout.ring;
        PREFIX.len() + size_of::<u16>() + size_of::<Header>() + self.record_len() + 4 * numbers
    }

    /// Fills `buffer` with its saved state from `offset` on, so that a save can go in pieces.
    ///
    /// Control may go on between pieces if updates are [deferred](Self::defer_updates) and none is
    /// made. The weights are then those of one moment, though the ring is not.
    pub fn read_saved(&self, offset: usize, buffer: &mut [u8]) {
        let (ring, ring_position) = self.ring.raw();
        let header = Header {
            weights: self.layout.weights as u32,
            explorer: self.layout.explorer as u32,
            ring: self.layout.ring as u32,
            ring_position,
            progress: self.progress,
        };
        let mut window = Window { skip: offset, free: buffer };
        window.write(&PREFIX);
        window.write(&(self.record_len() as u16).to_le_bytes());
        window.write(bytemuck::bytes_of(&header));
        // A window takes any number of bytes, so this cannot fail.
        let _ = postcard::serialize_with_flavor(&self.settings.record(), &mut window);
        for numbers in [&*self.learned.weights, &*self.explorer.table, ring] {
            window.write(bytemuck::try_cast_slice(numbers).unwrap_or_default());
        }
    }

    /// Takes up saved state, unless it was learned with another policy, features or bounds.
    /// Schedules, replay and the like may differ.
    ///
    /// The saved ring comes back as a log only: nothing is replayed from before the restart, as
    /// the plant may have changed since and a save in pieces does not keep rows in order.
    #[inline(never)]
    pub fn restore(&mut self, saved: &[u8]) -> Result<(), Error> {
        let Saved { settings, header, weights, explorer, ring } = Saved::parse(saved)?;
        self.settings.check_same_meaning(&settings)?;
        ensure(header.weights as usize == self.layout.weights, Error::OtherFeatures)?;
        let Progress { reward_scale, largest_reward, margin, .. } = header.progress;
        let mut kept =
            floats(weights).chain(floats(explorer)).chain([reward_scale, largest_reward, margin]);
        ensure(kept.all(f32::is_finite), Error::Corrupt)?;

        self.roll_back();
        copy_bytes(weights, self.learned.weights);
        copy(self.learned.weights, self.applied.weights);
        copy(self.learned.weights, self.target.weights);
        self.progress = Progress { bmc: self.progress.bmc, ..header.progress };
        let kind = |settings: &Settings| core::mem::discriminant(&settings.exploration);
        if kind(self.settings) == kind(&settings) {
            copy_bytes(explorer, self.explorer.table);
            self.progress.bmc = header.progress.bmc;
        }
        if settings.masks == self.settings.masks {
            self.ring.load(ring, header.ring_position);
        }
        self.abandon();
        Ok(())
    }
}
