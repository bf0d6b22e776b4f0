//! Flash that loses power in the middle of any word or sector, and fails a test that misuses it.
#![allow(dead_code, reason = "several test programs share this file")]

use std::cell::Cell;
use std::rc::Rc;

use embedded_storage::nor_flash::{
    ErrorType, NorFlash, NorFlashErrorKind, ReadNorFlash, check_erase, check_read, check_write,
};
use haltere_agent::MappedFlash;

pub const SECTOR: u32 = 256;

/// How far the operation gets that power fails in.
#[derive(Clone, Copy, Debug)]
pub enum Tear {
    Nothing,
    /// Some of its bits change.
    Partly,
    Wholly,
}

pub const TEARS: [Tear; 3] = [Tear::Nothing, Tear::Partly, Tear::Wholly];

/// A clone is the same chip.
#[derive(Clone)]
pub struct Chip(Rc<State>);

pub struct State {
    words: Vec<Cell<u32>>,
    programmed: Vec<Cell<bool>>,
    /// The operations left before power fails.
    fuse: Cell<Option<(u32, Tear)>>,
    pub dead: Cell<bool>,
    pub writes: Cell<u32>,
    pub erases: Cell<u32>,
}

impl std::ops::Deref for Chip {
    type Target = State;

    fn deref(&self) -> &State {
        &self.0
    }
}

impl Chip {
    /// With unknown contents, so that every word needs an erase first.
    pub fn new(words: impl IntoIterator<Item = u32>) -> Self {
        let words: Vec<_> = words.into_iter().map(Cell::new).collect();
        let programmed = words.iter().map(|word| Cell::new(word.get() != u32::MAX)).collect();
        let (fuse, dead, writes, erases) = Default::default();
        Self(Rc::new(State { words, programmed, fuse, dead, writes, erases }))
    }

    pub fn blank(len: u32) -> Self {
        Self::new(vec![u32::MAX; len as usize / 4])
    }

    /// Another chip with the same contents and history.
    pub fn copy(&self) -> Self {
        let copy = Self::new(self.words.iter().map(Cell::get));
        copy.programmed.iter().zip(&self.programmed).for_each(|(to, from)| to.set(from.get()));
        copy
    }

    pub fn cut_power_after(&self, operations: u32, tear: Tear) {
        self.fuse.set(Some((operations, tear)));
    }

    pub fn restore_power(&self) {
        self.fuse.set(None);
        self.dead.set(false);
    }

    /// Takes some words toward new values, as one operation.
    fn change(&self, first: usize, values: &[u32], erase: bool) -> Result<(), NorFlashErrorKind> {
        let tear = match self.fuse.get() {
            _ if self.dead.get() => Tear::Nothing,
            Some((0, tear)) => {
                self.dead.set(true);
                tear
            }
            fuse => {
                self.fuse.set(fuse.map(|(left, tear)| (left - 1, tear)));
                Tear::Wholly
            }
        };
        for (index, &value) in (first..).zip(values) {
            let (word, programmed) = (&self.words[index], &self.programmed[index]);
            let noise = (index as u32 + self.writes.get()).wrapping_mul(0x9E37_79B9);
            let mask = match tear {
                Tear::Nothing => continue,
                // Many words of a sector come through a short erase untouched.
                Tear::Partly if erase && noise >> 30 != 0 => 0,
                Tear::Partly => noise,
                Tear::Wholly => u32::MAX,
            };
            assert!(erase || !programmed.get(), "word {index} is programmed twice");
            word.set(word.get() & !mask | value & mask);
            programmed.set(word.get() != u32::MAX || (!erase && mask == u32::MAX));
        }
        let count = if erase { &self.erases } else { &self.writes };
        count.set(count.get() + 1);
        if self.dead.get() { Err(NorFlashErrorKind::Other) } else { Ok(()) }
    }
}

impl ErrorType for Chip {
    type Error = NorFlashErrorKind;
}

impl ReadNorFlash for Chip {
    const READ_SIZE: usize = 1;

    fn read(&mut self, offset: u32, bytes: &mut [u8]) -> Result<(), Self::Error> {
        check_read(self, offset, bytes.len())?;
        bytes.copy_from_slice(self.view(offset, bytes.len() as u32));
        Ok(())
    }

    fn capacity(&self) -> usize {
        4 * self.words.len()
    }
}

impl NorFlash for Chip {
    const WRITE_SIZE: usize = 4;
    const ERASE_SIZE: usize = SECTOR as usize;

    fn erase(&mut self, from: u32, to: u32) -> Result<(), Self::Error> {
        check_erase(self, from, to).unwrap();
        let mut sectors = (from as usize..to as usize).step_by(Self::ERASE_SIZE);
        sectors.try_for_each(|start| self.change(start / 4, &[u32::MAX; SECTOR as usize / 4], true))
    }

    fn write(&mut self, offset: u32, bytes: &[u8]) -> Result<(), Self::Error> {
        check_write(self, offset, bytes.len()).unwrap();
        let mut words = (offset as usize / 4..).zip(bytes.as_chunks().0);
        words.try_for_each(|(index, word)| self.change(index, &[u32::from_le_bytes(*word)], false))
    }
}

// SAFETY: the words never move, and only the two methods above change them.
unsafe impl MappedFlash for Chip {
    fn base(&self) -> *const u8 {
        self.words.as_ptr().cast()
    }
}
