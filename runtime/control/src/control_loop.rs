//! Sense, check, act, limit, actuate: once a period.

use haltere_runtime::{Interface, Outcome, Range};
use serde::{Deserialize, Serialize};

use crate::record::Row;
use crate::schedule::{Schedule, Start};
use crate::{Actor, ArmError, Clock, Fault, Guard, Record, Robot};

/// How often the safe action is repeated while no period is known.
const IDLE_PERIOD_US: u32 = 10_000;

/// Who drives the actuators.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Mode {
    /// Nobody: each step commands the safe action, if that is known. A fault while armed ends here.
    Disarmed,
    /// The policy.
    Armed,
    /// The robot's own controller, while the policy is recorded. A fault stops only the policy.
    Shadow,
    /// The robot's own controller, alone. The record stands still, so it can be read.
    Manual,
}

/// How late is too late.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Tolerance {
    /// An observation older than this many periods is a fault. The default is 2.
    pub stale_periods: u32,
    /// This many missed deadlines in a row are a fault. The default is 3.
    pub missed_deadlines: u32,
}

/// Counts since the loop was made, over the steps that ran the policy.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Statistics {
    /// Steps that ran the policy. It wraps; the other counts saturate.
    pub steps: u32,
    /// Periods that ended without their action.
    pub missed_deadlines: u32,
    /// Faults of every kind.
    pub faults: u32,
    /// Steps on which a quantised policy met values beyond its calibration.
    pub saturated_steps: u32,
    /// The furthest that a step began from its due time.
    pub worst_jitter_us: u32,
    /// From sensing to actuating, in the last step.
    pub last_cycles: u32,
    /// The same, at worst.
    pub worst_cycles: u32,
}

/// The `f32`s of memory that a loop needs to record its last `steps` steps.
pub const fn memory_len(interface: &Interface, steps: usize) -> usize {
    let (observations, actions) = (interface.observations.len(), interface.actions.len());
    Guard::memory_len(observations, actions) + Record::memory_len(observations, actions, steps)
}

/// Runs an [`Actor`] on a [`Robot`] behind the [`Guard`].
///
/// Call [`poll`](Self::poll) from a plain loop, or [`tick`](Self::tick) from a timer interrupt or an
/// Embassy ticker. Keep calling it while disarmed, and feed a watchdog only from there: the loop
/// cannot make anything safe unless it runs.
pub struct ControlLoop<'m, R, C> {
    robot: R,
    clock: C,
    guard: Guard<'m>,
    record: Record<'m>,
    schedule: Schedule,
    tolerance: Tolerance,
    /// The greatest age of an observation, at this period.
    oldest_us: u32,
    /// The image whose limits the guard has, or zero for none.
    image_id: u32,
    mode: Mode,
    fault: Option<Fault>,
    missed_in_a_row: u32,
    /// Whether a step has run since arming, and so set the phase of the schedule.
    started: bool,
    statistics: Statistics,
}

impl<'m, R: Robot, C: Clock> ControlLoop<'m, R, C> {
    /// A disarmed loop. Memory beyond [`memory_len`] for one step makes the record longer.
    pub fn new(robot: R, clock: C, memory: &'m mut [f32]) -> Result<Self, ArmError> {
        let interface = robot.interface();
        let (observations, actions) = (interface.observations.len(), interface.actions.len());
        let (needed, given) = (memory_len(&interface, 1), memory.len());
        let parts = memory.split_at_mut_checked(Guard::memory_len(observations, actions));
        let (limits, rows) = parts
            .filter(|_| given >= needed)
            .ok_or(ArmError::MemoryTooSmall { needed: needed as u32, given: given as u32 })?;
        let period_us = interface.period_us.unwrap_or(IDLE_PERIOD_US);
        Ok(Self {
            guard: Guard::firmware_only(&interface, limits)?,
            record: Record::new(rows, observations, actions),
            schedule: Schedule { period_us, due_us: clock.now_us() },
            tolerance: Tolerance { stale_periods: 2, missed_deadlines: 3 },
            oldest_us: 0,
            image_id: 0,
            mode: Mode::Disarmed,
            fault: None,
            missed_in_a_row: 0,
            started: false,
            statistics: Statistics::default(),
            robot,
            clock,
        })
    }

    /// Changes how late is too late. Call it before arming.
    pub fn with_tolerance(self, tolerance: Tolerance) -> Self {
        Self { tolerance, ..self }
    }

    /// Lets `actor` drive from the next step. Clears the fault and the record.
    pub fn arm(&mut self, actor: &mut impl Actor) -> Result<(), ArmError> {
        self.start(Mode::Armed, actor)
    }

    /// Runs and records `actor` while [`Robot::control`] drives.
    pub fn shadow(&mut self, actor: &mut impl Actor) -> Result<(), ArmError> {
        if !R::HAS_CONTROLLER {
            return Err(ArmError::NothingToShadow);
        }
        self.start(Mode::Shadow, actor)
    }

    /// Stops the policy and leaves [`Robot::control`] driving. Keeps the fault and the record.
    pub fn manual(&mut self) -> Result<(), ArmError> {
        if !R::HAS_CONTROLLER {
            return Err(ArmError::NothingToShadow);
        }
        self.mode = Mode::Manual;
        Ok(())
    }

    fn start(&mut self, mode: Mode, actor: &mut impl Actor) -> Result<(), ArmError> {
        if self.mode == mode && self.fault.is_none() {
            return self.hand_over(actor);
        }
        self.hand_over(actor)?;
        actor.interrupt(None);
        self.record.clear();
        if self.mode == Mode::Disarmed {
            (self.schedule.due_us, self.started) = (self.clock.now_us(), false);
        }
        (self.mode, self.fault, self.missed_in_a_row) = (mode, None, 0);
        Ok(())
    }

    /// Takes on the limits and period of another actor between two steps, or changes nothing.
    pub fn hand_over(&mut self, actor: &impl Actor) -> Result<(), ArmError> {
        self.guard.adopt(&self.robot.interface(), actor.image().as_ref())?;
        self.image_id = actor.image().map_or(0, |image| image.id());
        self.schedule.period_us = self.guard.period_us();
        self.oldest_us = self.schedule.period_us.saturating_mul(self.tolerance.stale_periods);
        Ok(())
    }

    /// Commands the safe action now, and on every step until the loop is armed.
    pub fn disarm(&mut self) {
        self.mode = Mode::Disarmed;
        self.command_safe();
    }

    /// Runs a step if one is due, and says whether it did.
    #[inline]
    pub fn poll(&mut self, actor: &mut impl Actor) -> bool {
        let now_us = self.clock.now_us();
        // More than a period to wait means that the clock wrapped while nobody polled.
        let remaining_us = self.schedule.remaining_us(now_us) as u32;
        if remaining_us.wrapping_sub(1) < self.schedule.period_us {
            return false;
        }
        self.step(actor, now_us);
        true
    }

    /// Runs a step now, for a caller whose own timer keeps the [period](Self::period_us).
    ///
    /// A call over half a period early does nothing and returns false, so that a fast timer cannot
    /// defeat the rate limits. A slow one misses deadlines.
    pub fn tick(&mut self, actor: &mut impl Actor) -> bool {
        let now_us = self.clock.now_us();
        if self.started && self.mode != Mode::Disarmed && self.schedule.is_early(now_us) {
            return false;
        }
        self.step(actor, now_us);
        self.schedule.follow(now_us);
        true
    }

    #[inline]
    fn step(&mut self, actor: &mut impl Actor, now_us: u32) {
        if !self.started || self.schedule.remaining_us(now_us) > self.schedule.period_us as i32 {
            core::hint::cold_path();
            (self.schedule.due_us, self.started) = (now_us, true);
        }
        let start = self.schedule.begin(now_us);
        if self.mode == Mode::Disarmed {
            core::hint::cold_path();
            return self.command_safe();
        }
        if R::HAS_CONTROLLER && (self.fault.is_some() || self.mode == Mode::Manual) {
            // The robot's own controller goes on alone.
            if let Some(row) = &mut self.record.open() {
                Self::sense(&mut self.robot, &mut self.guard, self.mode, row, now_us);
            }
            return;
        }
        if let Err(fault) = self.control(actor, now_us, start) {
            self.fail(actor, fault);
        }
        self.record.keep();
    }

    #[inline(always)]
    fn sense(
        robot: &mut R,
        guard: &mut Guard,
        mode: Mode,
        row: &mut Row,
        now_us: u32,
    ) -> Option<u32> {
        // A value that `sense` forgets is then a fault, not an old reading.
        row.observation.fill(f32::NAN);
        let sampled_us = robot.sense(row.observation, now_us);
        if R::HAS_CONTROLLER && mode != Mode::Armed {
            robot.control(row.observation, row.applied);
            guard.follow(row.applied);
        }
        sampled_us
    }

    #[inline]
    fn control(&mut self, actor: &mut impl Actor, now_us: u32, start: Start) -> Result<(), Fault> {
        let (first_cycle, is_first) = (self.clock.cycles(), self.record.is_empty());
        let mut row = self.record.open().ok_or(Fault::SensorFailed)?;
        let sampled_us = Self::sense(&mut self.robot, &mut self.guard, self.mode, &mut row, now_us);
        let (Row { observation, wanted, applied }, Start { skipped, jitter_us }) = (row, start);
        let counts = &mut self.statistics;
        counts.steps = counts.steps.wrapping_add(1);
        counts.worst_jitter_us = counts.worst_jitter_us.max(jitter_us);
        let age_us = sampled_us.map(|sampled_us| self.clock.now_us().wrapping_sub(sampled_us));
        let checked = match age_us {
            _ if actor.image().map_or(0, |image| image.id()) != self.image_id => {
                Err(Fault::OtherPolicy)
            }
            None => Err(Fault::SensorFailed),
            Some(age_us) if age_us > self.oldest_us => Err(Fault::StaleObservation { age_us }),
            Some(_) => self.guard.check_observation(observation),
        };
        let feedback = checked.ok().and_then(|()| self.robot.feedback(observation));
        // Only its own last step, taken on time since arming, is the actor's to learn from.
        let on_time = skipped == 0 && self.missed_in_a_row == 0;
        let learnable = self.mode == Mode::Armed && on_time && !is_first;
        let range = checked
            .and_then(|()| actor.act(observation, feedback.filter(|_| learnable), wanted))
            .inspect_err(|_| wanted.fill(f32::NAN))?;
        if range == Range::Saturated {
            counts.saturated_steps = counts.saturated_steps.saturating_add(1);
        }

        let missed = skipped + u32::from(self.schedule.remaining_us(self.clock.now_us()) < 0);
        if missed == 0 {
            self.missed_in_a_row = 0;
        } else {
            core::hint::cold_path();
            counts.missed_deadlines = counts.missed_deadlines.saturating_add(missed);
            self.missed_in_a_row = self.missed_in_a_row.saturating_add(missed);
            if self.missed_in_a_row >= self.tolerance.missed_deadlines {
                return Err(Fault::MissedDeadlines { count: self.missed_in_a_row });
            }
        }

        if self.mode == Mode::Armed {
            self.guard.limit(wanted, applied)?;
            self.robot.actuate(applied);
        }
        counts.last_cycles = self.clock.cycles().wrapping_sub(first_cycle);
        counts.worst_cycles = counts.worst_cycles.max(counts.last_cycles);
        actor.applied(applied);
        if feedback.is_some_and(|feedback| feedback.outcome != Outcome::Continuing) {
            actor.interrupt(None);
        }
        Ok(())
    }

    #[cold]
    fn fail(&mut self, actor: &mut impl Actor, fault: Fault) {
        if self.mode == Mode::Armed {
            self.disarm();
        }
        actor.interrupt(Some(fault));
        self.fault = Some(fault);
        self.statistics.faults = self.statistics.faults.saturating_add(1);
    }

    fn command_safe(&mut self) {
        let Some(Row { applied: action, .. }) = self.record.open() else { return };
        self.guard.make_safe(action);
        if action.iter().all(|value| value.is_finite()) {
            self.robot.actuate(action);
        }
    }

    /// Who drives the actuators.
    pub fn mode(&self) -> Mode {
        self.mode
    }

    /// What stopped the policy since it was last armed.
    pub fn fault(&self) -> Option<Fault> {
        self.fault
    }

    /// Counts and timings.
    pub fn statistics(&self) -> Statistics {
        self.statistics
    }

    /// The last steps.
    pub fn record(&self) -> &Record<'m> {
        &self.record
    }

    /// Microseconds between steps.
    pub fn period_us(&self) -> u32 {
        self.schedule.period_us
    }

    /// Microseconds until the next step is due: the time there is to sleep, or for other work.
    pub fn slack_us(&self) -> u32 {
        self.schedule.remaining_us(self.clock.now_us()).max(0) as u32
    }

    /// Your hardware.
    pub fn robot(&self) -> &R {
        &self.robot
    }

    /// Your clock, between steps.
    pub fn clock_mut(&mut self) -> &mut C {
        &mut self.clock
    }

    /// Your hardware, between steps.
    pub fn robot_mut(&mut self) -> &mut R {
        &mut self.robot
    }
}
