//! When steps are due, on a clock that wraps.

use crate::Fault;

/// A missed deadline is made up for by this many steps on time.
const MISS_WEIGHT: u32 = 32;

/// A step is due at the start of each period, and must have acted by its end.
pub(crate) struct Schedule {
    pub period_us: u32,
    pub due_us: u32,
    /// The calls since the last step that found none due, and when the first of them came.
    idle_calls: u32,
    idle_since_us: u32,
    /// When the last tick came, or zero if that is not known.
    last_tick_us: u32,
    /// The ticks that a timer which fell behind may still deliver at once.
    owed_ticks: u32,
}

/// The deadlines that were missed of late.
#[derive(Default)]
pub(crate) struct Lateness {
    pub in_a_row: u32,
    debt: u32,
}

impl Lateness {
    /// Counts a step that `missed` so many. `limit` in a row are a fault, and so are twice as many
    /// that were not made up for.
    #[inline]
    pub fn count(&mut self, missed: u32, limit: u32) -> Result<(), Fault> {
        if missed == 0 {
            (self.in_a_row, self.debt) = (0, self.debt.saturating_sub(1));
            return Ok(());
        }
        core::hint::cold_path();
        self.in_a_row = self.in_a_row.saturating_add(missed);
        self.debt = self.debt.saturating_add(missed.saturating_mul(MISS_WEIGHT));
        if self.in_a_row >= limit {
            return Err(Fault::MissedDeadlines { count: self.in_a_row });
        }
        if self.debt / MISS_WEIGHT / 2 < limit { Ok(()) } else { Err(Fault::WrongRate) }
    }
}

/// How a step's start compares with the plan.
pub(crate) struct Start {
    /// Whole periods that passed with no step.
    pub skipped: u32,
    /// How far from its due time this step began.
    pub jitter_us: u32,
}

impl Schedule {
    pub fn new(period_us: u32, due_us: u32) -> Self {
        Self {
            period_us,
            due_us,
            idle_calls: 0,
            idle_since_us: 0,
            last_tick_us: due_us,
            owed_ticks: 0,
        }
    }

    /// Counts a tick, and says whether it may be one that an earlier gap had held back.
    pub fn is_catching_up(&mut self, now_us: u32) -> bool {
        let last_us = core::mem::replace(&mut self.last_tick_us, now_us);
        let gap_us = if last_us == 0 { 0 } else { (now_us.wrapping_sub(last_us) as i32).max(0) };
        let periods = (gap_us as u32).checked_div(self.period_us).unwrap_or(0);
        let owed = self.owed_ticks;
        self.owed_ticks = owed.saturating_sub(1).saturating_add(periods.saturating_sub(1));
        owed > 0
    }

    /// Counts a call that found no step due. True if it ends a run of `calls` in which the clock
    /// moved by no more than `least_us`.
    #[inline]
    pub fn is_stuck(&mut self, now_us: u32, calls: u32, least_us: u32) -> bool {
        if self.idle_calls == 0 || now_us.wrapping_sub(self.idle_since_us) > least_us {
            (self.idle_calls, self.idle_since_us) = (0, now_us);
        }
        self.idle_calls = self.idle_calls.saturating_add(1);
        self.idle_calls >= calls
    }

    /// Whether a call has come too early since the last step.
    pub fn has_waited(&self) -> bool {
        self.idle_calls > 0
    }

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
        self.idle_calls = 0;
        let mut skipped = 0;
        if jitter_us >= self.period_us && remaining < 0 {
            core::hint::cold_path();
            skipped = jitter_us.checked_div(self.period_us).unwrap_or(0);
        }
        self.due_us = self.due_us.wrapping_add(self.period_us.wrapping_mul(skipped + 1));
        Start { skipped, jitter_us }
    }
}
