//! The bytes of one slot: a mark that its erase finished, then entries end to end.
//!
//! An entry is a header, a revoke mark, a commit mark and the data. Each mark has a unit of its
//! own, which is programmed once. Words are little-endian.

use super::StorageError;
use crate::MappedFlash;
use crate::flash::is_erased;
use crate::frame::CRC;

/// The last byte of each is the version of the format.
const SLOT_MARK: u32 = u32::from_le_bytes(*b"HLS\x01");
const ENTRY_MARK: u32 = u32::from_le_bytes(*b"HLE\x01");

const LARGEST_UNIT: usize = 64;

/// The bytes that are programmed together.
pub const fn unit<F: MappedFlash>() -> u32 {
    const { assert!(F::WRITE_SIZE.is_power_of_two() && F::WRITE_SIZE <= LARGEST_UNIT) };
    if F::WRITE_SIZE > 16 { F::WRITE_SIZE as u32 } else { 16 }
}

/// Writes `bytes`, padded to a whole unit, and reads them back.
pub fn program<F: MappedFlash>(
    flash: &mut F,
    offset: u32,
    bytes: &[u8],
) -> Result<(), StorageError> {
    let unit = unit::<F>() as usize;
    let (body, tail) = bytes.split_at(bytes.len() - bytes.len() % unit);
    let mut padded = [0xFF; LARGEST_UNIT];
    padded.iter_mut().zip(tail).for_each(|(slot, byte)| *slot = *byte);
    let written = (body.is_empty() || flash.write(offset, body).is_ok())
        && (tail.is_empty() || flash.write(offset + body.len() as u32, &padded[..unit]).is_ok())
        && flash.view(offset, bytes.len() as u32) == bytes;
    if written { Ok(()) } else { Err(StorageError::Flash { offset }) }
}

fn write_words(flash: &mut impl MappedFlash, at: u32, words: [u32; 4]) -> Result<(), StorageError> {
    program(flash, at, words.map(u32::to_le_bytes).as_flattened())
}

fn read_words(flash: &impl MappedFlash, at: u32) -> [u32; 4] {
    let mut words = [0; 4];
    for (word, bytes) in words.iter_mut().zip(flash.view(at, 16).as_chunks().0) {
        *word = u32::from_le_bytes(*bytes);
    }
    words
}

/// One version, committed or not.
#[derive(Clone, Copy)]
pub struct Entry {
    offset: u32,
    pub sequence: u32,
    pub len: u32,
}

impl Entry {
    pub fn data_offset<F: MappedFlash>(self) -> u32 {
        self.offset + 3 * unit::<F>()
    }

    fn end<F: MappedFlash>(self) -> u32 {
        self.data_offset::<F>() + self.len.next_multiple_of(unit::<F>())
    }

    pub fn data<F: MappedFlash>(self, flash: &F) -> &[u8] {
        flash.view(self.data_offset::<F>(), self.len)
    }

    /// The data's checksum, if the entry was committed and not revoked.
    pub fn checksum<F: MappedFlash>(self, flash: &F) -> Option<u32> {
        let revoked = !is_erased(flash.view(self.offset + unit::<F>(), unit::<F>()));
        let mark = read_words(flash, self.offset + 2 * unit::<F>());
        (!revoked && mark == commit_mark(mark[0])).then_some(mark[0])
    }

    pub fn is_whole(self, flash: &impl MappedFlash) -> bool {
        self.checksum(flash) == Some(CRC.checksum(self.data(flash)))
    }

    pub fn commit<F: MappedFlash>(self, flash: &mut F, checksum: u32) -> Result<(), StorageError> {
        write_words(flash, self.offset + 2 * unit::<F>(), commit_mark(checksum))
    }

    pub fn revoke<F: MappedFlash>(self, flash: &mut F) -> Result<(), StorageError> {
        write_words(flash, self.offset + unit::<F>(), [0; 4])
    }
}

fn commit_mark(checksum: u32) -> [u32; 4] {
    [checksum, !checksum, 0, 0]
}

pub struct Slot {
    start: u32,
    end: u32,
    /// From here to the end is erased.
    free: u32,
}

impl Slot {
    pub fn mount<F: MappedFlash>(flash: &F, start: u32, len: u32) -> Self {
        let mut slot = Self { start, end: start + len, free: start + len };
        // A cut erase can leave cells that read as erased and are not, hence the mark.
        if len > 0 && read_words(flash, start) == slot.mark() {
            let used = slot.walk(flash).last().map_or(start + unit::<F>(), |(_, end)| end);
            if is_erased(flash.view(used, slot.end - used)) {
                slot.free = used;
            }
        }
        slot
    }

    fn mark(&self) -> [u32; 4] {
        [SLOT_MARK, self.end - self.start, 0, 0]
    }

    /// The checksum covers the position, so that data cannot pass for a header.
    fn header(&self, entry: Entry) -> [u32; 4] {
        let checked = [ENTRY_MARK, entry.sequence, entry.len, entry.offset - self.start];
        let checksum = CRC.checksum(checked.map(u32::to_le_bytes).as_flattened());
        [ENTRY_MARK, entry.sequence, entry.len, checksum]
    }

    /// Each entry, or unit of a torn header, with the offset of what follows it.
    fn walk<F: MappedFlash>(&self, flash: &F) -> impl Iterator<Item = (Option<Entry>, u32)> {
        let marked = self.end > self.start && read_words(flash, self.start)[0] == SLOT_MARK;
        let mut offset = self.start + unit::<F>();
        core::iter::from_fn(move || {
            if !marked || offset >= self.end || is_erased(flash.view(offset, unit::<F>())) {
                return None;
            }
            let header @ [mark, sequence, len, _] = read_words(flash, offset);
            let entry = Some(Entry { offset, sequence, len }).filter(|&entry| {
                mark == ENTRY_MARK && self.fits::<F>(offset, len) && header == self.header(entry)
            });
            offset = entry.map_or(offset + unit::<F>(), Entry::end::<F>);
            Some((entry, offset))
        })
    }

    pub fn entries<F: MappedFlash>(&self, flash: &F) -> impl Iterator<Item = Entry> {
        self.walk(flash).filter_map(|(entry, _)| entry)
    }

    fn fits<F: MappedFlash>(&self, offset: u32, len: u32) -> bool {
        (self.end - offset).checked_sub(3 * unit::<F>()).is_some_and(|room| len <= room)
    }

    pub fn capacity<F: MappedFlash>(&self) -> u32 {
        (self.end - self.start).saturating_sub(4 * unit::<F>())
    }

    pub fn has_room<F: MappedFlash>(&self, len: u32) -> bool {
        self.fits::<F>(self.free, len)
    }

    fn entries_in<F: MappedFlash>(bytes: u32, len: u32) -> u32 {
        bytes / unit::<F>() / len.div_ceil(unit::<F>()).saturating_add(3)
    }

    /// How many entries of `len` bytes fit once it is erased.
    pub fn most_entries<F: MappedFlash>(&self, len: u32) -> u32 {
        Self::entries_in::<F>((self.end - self.start).saturating_sub(unit::<F>()), len)
    }

    /// How many still fit.
    pub fn free_entries<F: MappedFlash>(&self, len: u32) -> u32 {
        Self::entries_in::<F>(self.end - self.free, len)
    }

    pub fn is_empty<F: MappedFlash>(&self, _: &F) -> bool {
        self.start == self.end || self.free == self.start + unit::<F>()
    }

    pub fn holds(&self, entry: Option<Entry>) -> bool {
        entry.is_some_and(|entry| (self.start..self.end).contains(&entry.offset))
    }

    pub fn erase<F: MappedFlash>(&mut self, flash: &mut F) -> Result<(), StorageError> {
        self.free = self.end;
        let erased = flash.erase(self.start, self.end).is_ok()
            && is_erased(flash.view(self.start, self.end - self.start));
        if !erased {
            return Err(StorageError::Flash { offset: self.start });
        }
        write_words(flash, self.start, self.mark())?;
        self.free = self.start + unit::<F>();
        Ok(())
    }

    /// Writes a header, which claims the room. There must be [room](Self::has_room).
    pub fn append<F: MappedFlash>(
        &mut self,
        flash: &mut F,
        sequence: u32,
        len: u32,
    ) -> Result<Entry, StorageError> {
        // After a failed header, nothing further into the slot could be found again.
        let entry = Entry { offset: core::mem::replace(&mut self.free, self.end), sequence, len };
        write_words(flash, entry.offset, self.header(entry))?;
        self.free = entry.end::<F>();
        Ok(entry)
    }
}
