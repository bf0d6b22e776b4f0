//! A ring whose rows have a width that is only known at load.

use haltere_runtime::Outcome;
use rand_core::Rng;

use super::NStep;
use crate::explore::below;
use crate::memory::copy;

/// A row starts with its outcome and its reward.
const HEAD: usize = 2;
const OUTCOMES: [Outcome; 3] = [Outcome::Continuing, Outcome::Terminated, Outcome::Truncated];
/// In place of an outcome, which is otherwise its index in [`OUTCOMES`].
const OPEN: f32 = 3.0;
/// How often `sample` draws before it gives up.
const DRAWS: usize = 4;

/// How many numbers each part of a row has.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct RowShape {
    /// Of the observation.
    pub observation: u16,
    /// Of the action.
    pub action: u16,
    /// Of whatever else the ring's owner keeps with a step.
    pub extra: u16,
}

impl RowShape {
    /// The `f32`s that one row takes.
    pub const fn width(&self) -> usize {
        HEAD + self.observation as usize + self.action as usize + self.extra as usize
    }
}

/// One row of a [`RowRing`].
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Row<'a> {
    /// What the controller saw.
    pub observation: &'a [f32],
    /// What reached the actuators.
    pub action: &'a [f32],
    /// The owner's own numbers.
    pub extra: &'a [f32],
    /// The reward and outcome of the step, which led to the next row. `None` for an open row: the
    /// last observation of an episode, or a step that was never completed.
    pub result: Option<(f32, Outcome)>,
}

/// The latest steps, in memory that the caller gives. Nothing takes longer as it fills.
///
/// Each observation is stored once: a transition is a closed row and the row after it. So a step
/// is a [`push`](Self::push) and then a [`close`](Self::close), and an episode's last observation
/// is a row that stays open.
#[derive(Debug)]
pub struct RowRing<'m> {
    memory: &'m mut [f32],
    shape: RowShape,
    capacity: usize,
    oldest: usize,
    len: usize,
}

impl<'m> RowRing<'m> {
    /// An empty ring of as many rows as fit in `memory`.
    pub fn new(memory: &'m mut [f32], shape: RowShape) -> Self {
        let capacity = memory.len() / shape.width();
        Self { memory, shape, capacity, oldest: 0, len: 0 }
    }

    /// The shape of its rows.
    pub fn shape(&self) -> RowShape {
        self.shape
    }

    /// How many rows it can hold.
    pub fn capacity(&self) -> usize {
        self.capacity
    }

    /// How many rows it holds.
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether it holds none.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// Forgets every row.
    pub fn clear(&mut self) {
        (self.oldest, self.len) = (0, 0);
    }

    fn span(&self, index: usize) -> Option<core::ops::Range<usize>> {
        (index < self.len).then(|| {
            let slot = self.oldest + index;
            let start = slot.checked_sub(self.capacity).unwrap_or(slot) * self.shape.width();
            start..start + self.shape.width()
        })
    }

    fn newest_mut(&mut self) -> Option<(&mut [f32; HEAD], &mut [f32])> {
        let span = self.span(self.len.checked_sub(1)?)?;
        self.memory.get_mut(span)?.split_first_chunk_mut()
    }

    /// Adds an open row, over the oldest if the ring is full. A part that is too short is padded
    /// with zeros.
    pub fn push(&mut self, observation: &[f32], action: &[f32], extra: &[f32]) {
        if self.len < self.capacity {
            self.len += 1;
        } else {
            self.oldest = if self.oldest + 1 < self.capacity { self.oldest + 1 } else { 0 };
        }
        let shape = self.shape;
        let Some((head, mut rest)) = self.newest_mut() else { return };
        *head = [OPEN, 0.0];
        for (part, len) in
            [(observation, shape.observation), (action, shape.action), (extra, shape.extra)]
        {
            copy(part, rest.split_off_mut(..len.into()).unwrap_or_default());
        }
    }

    /// The action and the extra numbers of the newest row, to change them.
    pub(crate) fn revise(&mut self) -> Option<(&mut [f32], &mut [f32])> {
        let RowShape { observation, action, .. } = self.shape;
        self.newest_mut()?.1.get_mut(observation.into()..)?.split_at_mut_checked(action.into())
    }

    /// Replaces the newest row's action with the one that was really applied.
    pub fn set_applied(&mut self, applied: &[f32]) {
        if let Some((action, _)) = self.revise() {
            copy(applied, action);
        }
    }

    /// Completes the newest row. The next push must be the observation that it led to.
    pub fn close(&mut self, reward: f32, outcome: Outcome) {
        let code = OUTCOMES.iter().position(|&known| known == outcome).map_or(OPEN, |i| i as f32);
        if let Some((head, _)) = self.newest_mut() {
            *head = [code, reward];
        }
    }

    /// The row at `index`, counted from the oldest.
    pub fn get(&self, index: usize) -> Option<Row<'_>> {
        let (&[code, reward], rest) = self.memory.get(self.span(index)?)?.split_first_chunk()?;
        let (observation, rest) = rest.split_at_checked(self.shape.observation.into())?;
        let (action, extra) = rest.split_at_checked(self.shape.action.into())?;
        let result = OUTCOMES.get(code as usize).map(|&outcome| (reward, outcome));
        Some(Row { observation, action, extra, result })
    }

    /// From the oldest row to the newest.
    pub fn iter(&self) -> impl Iterator<Item = Row<'_>> {
        (0..self.len).filter_map(|index| self.get(index))
    }

    /// The reward and outcome at `index`, if a whole transition starts there.
    fn result(&self, index: usize) -> Option<(f32, Outcome)> {
        let &[code, reward] = self.memory.get(self.span(index)?)?.first_chunk()?;
        OUTCOMES.get(code as usize).filter(|_| index + 1 < self.len).map(|&end| (reward, end))
    }

    /// The index of a transition, each as likely as the others. To keep its time bounded it gives
    /// `None` if a few draws in a row hit open rows.
    pub fn sample(&self, rng: &mut (impl Rng + ?Sized)) -> Option<usize> {
        self.sample_newest(self.len, rng)
    }

    /// The same among the newest `count` rows.
    pub(crate) fn sample_newest(
        &self,
        count: usize,
        rng: &mut (impl Rng + ?Sized),
    ) -> Option<usize> {
        let first = self.len.saturating_sub(count);
        (0..DRAWS).map(|_| first + below(count, rng)).find(|&index| self.result(index).is_some())
    }

    /// The return of up to `n` steps from `index`. The state reached is at `index + steps`.
    pub fn n_step(&self, index: usize, n: usize, gamma: f32) -> Option<NStep> {
        super::n_step((index..index.saturating_add(n)).map_while(|index| self.result(index)), gamma)
    }

    /// Its memory, and where the rows are in it: the oldest one's slot, and their number.
    pub(crate) fn raw(&self) -> (&[f32], [u32; 2]) {
        (self.memory, [self.oldest as u32, self.len as u32])
    }

    /// Overwrites its memory with little-endian `bytes`, if they are of the right length.
    pub(crate) fn load(&mut self, bytes: &[u8], position: [u32; 2]) {
        if bytes.len() == size_of_val(self.memory) {
            crate::memory::copy_bytes(bytes, self.memory);
            self.set_position(position);
        }
    }

    /// Says where the rows in its memory are, as [`raw`](Self::raw) did.
    pub(crate) fn set_position(&mut self, [oldest, len]: [u32; 2]) {
        let (oldest, len) = (oldest as usize, len as usize);
        if oldest < self.capacity && len <= self.capacity {
            (self.oldest, self.len) = (oldest, len);
        }
    }
}
