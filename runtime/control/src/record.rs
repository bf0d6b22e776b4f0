//! The last steps of control, as a flight recorder keeps them.

/// A ring of rows: the observation, the action that the policy wanted, and the action commanded.
///
/// A step works directly in the next row, so recording copies nothing. A fault's row is the last
/// until the loop is armed again. What a faulty step never produced is NaN.
pub struct Record<'m> {
    memory: &'m mut [f32],
    observations: usize,
    actions: usize,
    /// Rows that fit. One of them is being worked in, and holds no finished step.
    capacity: usize,
    next: usize,
    len: usize,
}

/// The three parts of a row.
pub(crate) struct Row<'a> {
    pub observation: &'a mut [f32],
    pub wanted: &'a mut [f32],
    pub applied: &'a mut [f32],
}

impl<'m> Record<'m> {
    pub(crate) const fn memory_len(observations: usize, actions: usize, steps: usize) -> usize {
        (observations + 2 * actions) * (steps + 1)
    }

    pub(crate) fn new(memory: &'m mut [f32], observations: usize, actions: usize) -> Self {
        let capacity = memory.len().checked_div(observations + 2 * actions).unwrap_or(0);
        Self { memory, observations, actions, capacity, next: 0, len: 0 }
    }

    /// The numbers in a row.
    pub fn width(&self) -> usize {
        self.observations + 2 * self.actions
    }

    /// The steps held.
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether no step is held.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// A step, counted from the oldest.
    pub fn get(&self, index: usize) -> Option<&[f32]> {
        let age = self.len.checked_sub(index).filter(|&age| age > 0)?;
        let row = (self.next + self.capacity - age).checked_rem(self.capacity)?;
        self.memory.get(row * self.width()..)?.get(..self.width())
    }

    /// The row to work in. There always is one, as the loop checked the memory when it was made.
    #[inline]
    pub(crate) fn open(&mut self) -> Option<Row<'_>> {
        let start = self.next * self.width();
        let row = self.memory.get_mut(start..)?;
        let (observation, rest) = row.split_at_mut_checked(self.observations)?;
        let (wanted, rest) = rest.split_at_mut_checked(self.actions)?;
        Some(Row { observation, wanted, applied: rest.get_mut(..self.actions)? })
    }

    /// Keeps the row that was worked in.
    #[inline]
    pub(crate) fn keep(&mut self) {
        self.next = if self.next + 1 < self.capacity { self.next + 1 } else { 0 };
        self.len += usize::from(self.len + 1 < self.capacity);
    }

    pub(crate) fn clear(&mut self) {
        self.len = 0;
    }
}
