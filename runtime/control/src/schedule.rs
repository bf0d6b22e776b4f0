//! When steps are due, on a clock that wraps.

/// A step is due at the start of each period, and must have acted by its end.
pub(crate) struct Schedule {
    pub period_us: u32,
    pub due_us: u32,
}

/// How a step's start compares with the plan.
pub(crate) struct Start {
    /// Whole periods that passed with no step.
    pub skipped: u32,
    /// How far from its due time this step began.
    pub jitter_us: u32,
}

impl Schedule {
    /// Negative once the next step is overdue.
    #[inline]
    pub fn remaining_us(&self, now_us: u32) -> i32 {
        self.due_us.wrapping_sub(now_us) as i32
    }

    /// Begins a step. Skipped periods are not made up for: a burst of steps would be wrong too.
    #[inline]
    pub fn begin(&mut self, now_us: u32) -> Start {
        let remaining = self.remaining_us(now_us);
        let jitter_us = remaining.unsigned_abs();
        let overdue = remaining < 0 && jitter_us >= self.period_us;
        let skipped = if overdue { jitter_us.checked_div(self.period_us).unwrap_or(0) } else { 0 };
        self.due_us = self.due_us.wrapping_add(self.period_us.wrapping_mul(skipped + 1));
        Start { skipped, jitter_us }
    }
}
