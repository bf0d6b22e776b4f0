//! Learned state as bytes, so that it survives a restart.
//!
//! All numbers are little-endian:
//!
//! | Part | Bytes |
//! |---|---|
//! | `HLRN`, the format version (`u16`), the length of the settings (`u16`) | 8 |
//! | The numbers of weights, exploration values and ring values; the ring's oldest slot and length | 20 |
//! | Counters, scales, ε-BMC and the trials | 100 |
//! | [`Settings`], in `postcard` | as stated |
//! | Weights, exploration values and the ring (`f32`) | as stated |
//!
//! It has no checksum of its own: whatever stores it must notice damage, as the agent's slots do.

use bytemuck::{Pod, Zeroable};
use postcard::ser_flavors::Flavor;

use super::{Learner, Progress};
use crate::error::ensure;
use crate::features::Features;
use crate::memory::{copy, copy_bytes, floats};
use crate::{Error, Rule, Settings};

const MAGIC: [u8; 4] = *b"HLRN";
const VERSION: u16 = 1;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Header {
    magic: [u8; 4],
    version: u16,
    settings_len: u16,
    weights: u32,
    explorer: u32,
    ring: u32,
    ring_position: [u32; 2],
    progress: Progress,
}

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

/// The header, the settings, and the numbers after them.
fn parse(saved: &[u8]) -> Result<(Header, Settings, &[u8]), Error> {
    let (header, rest) = saved.split_at_checked(size_of::<Header>()).ok_or(Error::Corrupt)?;
    let header: Header = bytemuck::try_pod_read_unaligned(header).map_err(|_| Error::Corrupt)?;
    ensure(header.magic == MAGIC && header.version > 0, Error::Corrupt)?;
    ensure(header.version <= VERSION, Error::NewerFormat { version: header.version })?;
    let (settings, rest) =
        rest.split_at_checked(header.settings_len.into()).ok_or(Error::Corrupt)?;
    let numbers = u64::from(header.weights) + u64::from(header.explorer) + u64::from(header.ring);
    ensure(rest.len() as u64 == 4 * numbers, Error::Corrupt)?;
    Ok((header, postcard::from_bytes(settings).map_err(|_| Error::Corrupt)?, rest))
}

impl Settings {
    /// The settings that some saved state was learned with. Firmware that drives hardware should
    /// build its own instead, so that the bounds are the ones it states.
    pub fn from_saved(saved: &[u8]) -> Result<Self, Error> {
        parse(saved).map(|(_, settings, _)| settings)
    }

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
    fn settings_len(&self) -> usize {
        let size = postcard::ser_flavors::Size::default();
        postcard::serialize_with_flavor(&self.settings, size).unwrap_or(0)
    }

    /// How many bytes its saved state has.
    pub fn saved_len(&self) -> usize {
        let numbers = self.layout.weights + self.layout.explorer + self.layout.ring;
        size_of::<Header>() + self.settings_len() + 4 * numbers
    }

    /// Fills `buffer` with its saved state from `offset` on, so that a save can go in pieces.
    ///
    /// Control may go on between pieces if updates are [deferred](Self::defer_updates) and none is
    /// made. The weights are then those of one moment, though the ring is not.
    pub fn read_saved(&self, offset: usize, buffer: &mut [u8]) {
        let (ring, ring_position) = self.ring.raw();
        let header = Header {
            magic: MAGIC,
            version: VERSION,
            settings_len: self.settings_len() as u16,
            weights: self.layout.weights as u32,
            explorer: self.layout.explorer as u32,
            ring: self.layout.ring as u32,
            ring_position,
            progress: self.progress,
        };
        let mut window = Window { skip: offset, free: buffer };
        window.write(bytemuck::bytes_of(&header));
        // A window takes any number of bytes, so this cannot fail.
        let _ = postcard::serialize_with_flavor(&self.settings, &mut window);
        for numbers in [&*self.learned.weights, &*self.explorer.table, ring] {
            window.write(bytemuck::try_cast_slice(numbers).unwrap_or_default());
        }
    }

    /// Takes up saved state, unless it was learned with another policy, features or bounds.
    /// Schedules, replay and the like may differ.
    ///
    /// The saved ring comes back as a log only: nothing is replayed from before the restart, as
    /// the plant may have changed since and a save in pieces does not keep rows in order.
    pub fn restore(&mut self, saved: &[u8]) -> Result<(), Error> {
        let (header, settings, numbers) = parse(saved)?;
        self.settings.check_same_meaning(&settings)?;
        ensure(header.weights as usize == self.layout.weights, Error::OtherFeatures)?;
        let split = |bytes, len: u32| <[u8]>::split_at_checked(bytes, 4 * len as usize);
        let (weights, rest) = split(numbers, header.weights).ok_or(Error::Corrupt)?;
        let (explorer, ring) = split(rest, header.explorer).ok_or(Error::Corrupt)?;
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
        if kind(&self.settings) == kind(&settings) {
            copy_bytes(explorer, self.explorer.table);
            self.progress.bmc = header.progress.bmc;
        }
        if settings.masks == self.settings.masks {
            self.ring.set_raw(ring, header.ring_position);
        }
        self.abandon();
        Ok(())
    }
}
