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

    pub fn is_early(&self, now_us: u32) -> bool {
        let period = self.period_us as i32;
        (period / 2 + 1..=period.saturating_mul(2)).contains(&self.remaining_us(now_us))
    }

    /// Shifts the phase toward a step that began at `now_us`: enough for two clocks that drift
    /// apart by 3%, and too little to hide a wrong rate.
    pub fn follow(&mut self, now_us: u32) {
        let (period, most) = (self.period_us as i32, (self.period_us / 32) as i32);
        let late = period.wrapping_sub(self.remaining_us(now_us));
        self.due_us = self.due_us.wrapping_add_signed(late.max(-most).min(most));
    }

    /// Begins a step. Skipped periods are not made up for: a burst of steps would be wrong too.
    #[inline]
    pub fn begin(&mut self, now_us: u32) -> Start {
        let remaining = self.remaining_us(now_us);
        let jitter_us = remaining.unsigned_abs();
        let mut skipped = 0;
        if jitter_us >= self.period_us && remaining < 0 {
            core::hint::cold_path();
            skipped = jitter_us.checked_div(self.period_us).unwrap_or(0);
        }
        self.due_us = self.due_us.wrapping_add(self.period_us.wrapping_mul(skipped + 1));
        Start { skipped, jitter_us }
    }
}
