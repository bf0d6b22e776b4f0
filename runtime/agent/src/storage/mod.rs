//! Versions of one thing, a policy or learned state, in two slots of flash.
//!
//! A new version is appended to whichever slot has erased room, and counts only once its commit
//! mark is written. Only the slot without the current version is ever erased. So whenever power
//! fails, the old or the new version is whole, and no word is programmed twice between erases.

mod slot;

use serde::{Deserialize, Serialize};
use slot::{Entry, Slot, program, unit};

use crate::MappedFlash;
use crate::frame::CRC;

/// Why flash could not be changed. The current version is unharmed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[allow(missing_docs, reason = "each message says it")]
pub enum StorageError {
    #[error("it takes {needed} bytes of flash, and a slot holds {available}")]
    TooLarge { needed: u32, available: u32 },
    #[error("no erased flash is left for it, and nothing may be erased now")]
    NoErasedRoom,
    #[error("the flash failed at offset {offset:#x}")]
    Flash { offset: u32 },
    #[error("its pieces arrived out of order")]
    OutOfOrder,
    #[error("there is no earlier version to return to")]
    NoEarlierVersion,
    #[error("the slots are not whole sectors inside the flash, or they overlap")]
    Layout,
}

/// Two neighbouring slots of equal size, in whole sectors.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Slots {
    /// The offset of the first.
    pub start: u32,
    /// The size of each. Zero stores nothing.
    pub slot_len: u32,
}

impl Slots {
    /// The offset just past the second.
    pub const fn end(self) -> u32 {
        self.start.saturating_add(self.slot_len.saturating_mul(2))
    }
}

/// What may be erased to make room. The current version never is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Erase {
    /// Nothing, because an erase would stall control.
    Nothing,
    /// A slot that holds neither the current version nor the one before.
    Unused,
    /// The slot without the current version.
    Spare,
}

struct Draft {
    entry: Entry,
    written: u32,
    digest: crc::Digest<'static, u32>,
}

/// The versions in one pair of [`Slots`]. Every method must be given the flash it was mounted on.
pub struct Store {
    slots: [Slot; 2],
    current: Option<Entry>,
    previous: Option<Entry>,
    last_sequence: u32,
    draft: Option<Draft>,
}

impl Store {
    /// Finds the newest whole version. Reads the slots through, and changes nothing.
    pub fn mount<F: MappedFlash>(flash: &F, slots: Slots) -> Result<Self, StorageError> {
        let Slots { start, slot_len } = slots;
        let whole = |bytes: u32| {
            (bytes as usize).is_multiple_of(F::ERASE_SIZE) && bytes.is_multiple_of(unit::<F>())
        };
        if !whole(start) || !whole(slot_len) || slots.end() as usize > flash.capacity() {
            return Err(StorageError::Layout);
        }
        let slots = [start, start + slot_len].map(|start| Slot::mount(flash, start, slot_len));
        let mut store =
            Self { slots, current: None, previous: None, last_sequence: 0, draft: None };
        store.last_sequence = store.entries(flash).map(|entry| entry.sequence).max().unwrap_or(0);
        store.current = store.newest_whole(flash, u32::MAX);
        store.previous = store.current.and_then(|entry| store.newest_whole(flash, entry.sequence));
        Ok(store)
    }

    fn entries<F: MappedFlash>(&self, flash: &F) -> impl Iterator<Item = Entry> {
        self.slots.iter().flat_map(|slot| slot.entries(flash))
    }

    /// The newest version before `sequence` that was committed and not rolled back.
    fn newest(&self, flash: &impl MappedFlash, sequence: u32) -> Option<Entry> {
        let earlier = self.entries(flash).filter(|entry| entry.sequence < sequence);
        earlier.filter(|entry| entry.checksum(flash).is_some()).max_by_key(|entry| entry.sequence)
    }

    fn newest_whole(&self, flash: &impl MappedFlash, sequence: u32) -> Option<Entry> {
        let first = self.newest(flash, sequence);
        core::iter::successors(first, |entry| self.newest(flash, entry.sequence))
            .find(|entry| entry.is_whole(flash))
    }

    /// The most bytes that one version can have.
    pub fn capacity<F: MappedFlash>(&self) -> u32 {
        self.slots[0].capacity::<F>()
    }

    /// Whether erased room for another version of `len` bytes would be left after one. Slots that
    /// hold just one each cannot afford to keep any back, so they always can.
    pub fn can_spare<F: MappedFlash>(&self, len: u32) -> bool {
        let [first, second] = &self.slots;
        first.most_entries::<F>(len) < 2
            || first.free_entries::<F>(len) + second.free_entries::<F>(len) >= 2
    }

    /// Every piece but the last must be a multiple of this many bytes.
    pub const fn unit<F: MappedFlash>() -> u32 {
        unit::<F>()
    }

    /// The version in force, aligned to four bytes.
    pub fn current<'f>(&self, flash: &'f impl MappedFlash) -> Option<&'f [u8]> {
        Some(self.current?.data(flash))
    }

    /// What [`roll_back`](Self::roll_back) would return to.
    pub fn previous<'f>(&self, flash: &'f impl MappedFlash) -> Option<&'f [u8]> {
        Some(self.previous?.data(flash))
    }

    /// The version that was begun, once all of it is written.
    pub fn draft<'f>(&self, flash: &'f impl MappedFlash) -> Option<&'f [u8]> {
        let draft = self.draft.as_ref().filter(|draft| draft.written == draft.entry.len)?;
        Some(draft.entry.data(flash))
    }

    /// The slot with the current version, then the spare.
    fn by_role(&mut self) -> [&mut Slot; 2] {
        let [first, second] = &mut self.slots;
        if first.holds(self.current) { [first, second] } else { [second, first] }
    }

    /// Erases the spare slot, unless it is erased already or `erase` protects it.
    pub fn prepare(
        &mut self,
        flash: &mut impl MappedFlash,
        erase: Erase,
    ) -> Result<(), StorageError> {
        if self.by_role()[1].is_empty(flash) || !self.may_erase_spare(erase) {
            return Ok(());
        }
        self.erase_spare(flash)
    }

    fn may_erase_spare(&mut self, erase: Erase) -> bool {
        let previous = self.previous;
        erase == Erase::Spare || (erase == Erase::Unused && !self.by_role()[1].holds(previous))
    }

    fn erase_spare(&mut self, flash: &mut impl MappedFlash) -> Result<(), StorageError> {
        self.draft = None;
        let previous = self.previous.take();
        let [_, spare] = self.by_role();
        let kept = previous.filter(|_| !spare.holds(previous));
        let erased = spare.erase(flash);
        self.previous = kept;
        erased
    }

    /// Starts a version of `len` bytes, and drops any unfinished one. Writes one unit.
    pub fn begin<F: MappedFlash>(
        &mut self,
        flash: &mut F,
        len: u32,
        erase: Erase,
    ) -> Result<(), StorageError> {
        self.draft = None;
        let available = self.capacity::<F>();
        if len > available || available == 0 {
            return Err(StorageError::TooLarge { needed: len, available });
        }
        if !self.slots.iter().any(|slot| slot.has_room::<F>(len)) {
            if !self.may_erase_spare(erase) {
                return Err(StorageError::NoErasedRoom);
            }
            self.erase_spare(flash)?;
        }
        // Flash wears out long before four billion versions.
        let sequence = self.last_sequence.saturating_add(1).min(u32::MAX - 1);
        self.last_sequence = sequence;
        let slot = self.by_role().into_iter().find(|slot| slot.has_room::<F>(len));
        let entry = slot.ok_or(StorageError::NoErasedRoom)?.append(flash, sequence, len)?;
        self.draft = Some(Draft { entry, written: 0, digest: CRC.digest() });
        Ok(())
    }

    /// Writes the piece that starts at `offset`, and reads it back. An error ends the version.
    pub fn write<F: MappedFlash>(
        &mut self,
        flash: &mut F,
        offset: u32,
        piece: &[u8],
    ) -> Result<(), StorageError> {
        let mut draft = self.draft.take().ok_or(StorageError::OutOfOrder)?;
        let (len, left) = (piece.len(), (draft.entry.len - draft.written) as usize);
        let whole_units = len.is_multiple_of(unit::<F>() as usize);
        if offset != draft.written || len > left || (len < left && !whole_units) {
            return Err(StorageError::OutOfOrder);
        }
        program(flash, draft.entry.data_offset::<F>() + offset, piece)?;
        draft.digest.update(piece);
        draft.written += len as u32;
        self.draft = Some(draft);
        Ok(())
    }

    /// Makes the finished version the current one. Writes one unit.
    pub fn commit(&mut self, flash: &mut impl MappedFlash) -> Result<(), StorageError> {
        let draft = self.draft.take().filter(|draft| draft.written == draft.entry.len);
        let Draft { entry, digest, .. } = draft.ok_or(StorageError::OutOfOrder)?;
        let written = entry.commit(flash, digest.finalize());
        // The mark decides, as it will after a reset, even if the driver reported an error.
        if entry.checksum(flash).is_none() {
            return written;
        }
        self.previous = self.current.replace(entry);
        Ok(())
    }

    /// The bytes that [`roll_back`](Self::roll_back) reads through: the two versions before this.
    pub fn roll_back_len(&self, flash: &impl MappedFlash) -> u32 {
        let earlier = core::iter::successors(self.previous, |it| self.newest(flash, it.sequence));
        earlier.take(2).fold(0, |len, entry| len.saturating_add(entry.len))
    }

    /// Withdraws the current version for good. Writes one unit.
    pub fn roll_back(&mut self, flash: &mut impl MappedFlash) -> Result<(), StorageError> {
        let previous = self.previous.filter(|entry| entry.is_whole(flash));
        let (current, previous) =
            self.current.zip(previous).ok_or(StorageError::NoEarlierVersion)?;
        let written = current.revoke(flash);
        if current.checksum(flash).is_some() {
            return written;
        }
        (self.current, self.previous) =
            (Some(previous), self.newest_whole(flash, previous.sequence));
        Ok(())
    }
}
