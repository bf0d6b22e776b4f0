//! Sense, check, act, limit, actuate: once a period.

use haltere_runtime::{Image, Interface, Outcome, Range};
use serde::{Deserialize, Serialize};

use crate::record::Row;
use crate::schedule::{Lateness, Schedule, Start};
use crate::{Actor, ArmError, Clock, Fault, Guard, Order, Record, Robot};

/// How often the safe action is repeated while no period is known.
const IDLE_PERIOD_US: u32 = 10_000;

/// How long a new policy takes to take over from the last action, by default.
const BLEND_US: u32 = 250_000;

/// The clock has stopped if this many ticks come within 1/25 of a period. One that counts
/// milliseconds gives them 1/100.
const STUCK_TICKS: u32 = 10;
/// Or if this many polls read the same time, which is more than fit a coarse clock's step.
const STUCK_POLLS: u32 = 1 << 20;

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
    /// An observation stamped more than this many periods from now is a fault. The default is 2.
    pub stale_periods: u32,
    /// This many missed deadlines in a row are a fault, and so are twice as many close together.
    /// The default is 3.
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
    /// Steps on which a quantized policy met values beyond its calibration.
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
    Guard::memory_len(observations, actions)
        + Order::memory_len(observations, actions)
        + Record::memory_len(observations, actions, steps)
}

/// Runs an [`Actor`] on a [`Robot`] behind the [`Guard`].
///
/// Call [`poll`](Self::poll) from a plain loop, or [`tick`](Self::tick) from a timer interrupt or an
/// Embassy ticker. Keep calling it while disarmed, and feed a watchdog only when it returns true:
/// the loop cannot make anything safe unless it runs.
pub struct ControlLoop<'m, R, C> {
    robot: R,
    clock: C,
    guard: Guard<'m>,
    order: Order<'m>,
    record: Record<'m>,
    blend_us: u32,
    /// Whether the last step's action was the actor's own.
    has_acted: bool,
    schedule: Schedule,
    tolerance: Tolerance,
    /// The greatest age of an observation, at this period.
    oldest_us: u32,
    /// The image whose limits the guard has, or zero for none.
    image_id: u32,
    mode: Mode,
    fault: Option<Fault>,
    lateness: Lateness,
    /// Whether a step has run since arming, and so set the phase of the schedule.
    started: bool,
    statistics: Statistics,
}

impl<'m, R: Robot, C: Clock> ControlLoop<'m, R, C> {
    /// A disarmed loop. Memory beyond [`memory_len`] for one step makes the record longer.
    pub fn new(robot: R, clock: C, mut memory: &'m mut [f32]) -> Result<Self, ArmError> {
        let interface = robot.interface();
        let (observations, actions) = (interface.observations.len(), interface.actions.len());
        let (needed, given) = (memory_len(&interface, 1), memory.len());
        let limits = memory.split_off_mut(..Guard::memory_len(observations, actions));
        let places = memory.split_off_mut(..Order::memory_len(observations, actions));
        let (limits, places) = limits
            .zip(places)
            .filter(|_| given >= needed)
            .ok_or(ArmError::MemoryTooSmall { needed: needed as u32, given: given as u32 })?;
        let period_us = interface.period_us.unwrap_or(IDLE_PERIOD_US);
        Ok(Self {
            guard: Guard::firmware_only(&interface, limits)?,
            order: Order::new(places, observations),
            record: Record::new(memory, observations, actions),
            blend_us: BLEND_US,
            has_acted: false,
            schedule: Schedule::new(period_us, clock.now_us()),
            tolerance: Tolerance { stale_periods: 2, missed_deadlines: 3 },
            oldest_us: 0,
            image_id: 0,
            mode: Mode::Disarmed,
            fault: None,
            lateness: Lateness::default(),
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

    /// Changes how long a policy that replaces a driving one takes to blend in, from 0.25 s.
    pub fn with_blend_us(self, blend_us: u32) -> Self {
        Self { blend_us, ..self }
    }

    /// Lets `actor` drive from the next step, or from the end of its ramp. Clears the fault and the
    /// record.
    pub fn arm(&mut self, actor: &mut impl Actor) -> Result<(), ArmError> {
        self.start(Mode::Armed, actor)
    }

    /// Runs and records `actor` while [`Robot::control`] drives.
    pub fn shadow(&mut self, actor: &mut impl Actor) -> Result<(), ArmError> {
        if !self.robot.has_controller() {
            return Err(ArmError::NothingToShadow);
        }
        self.start(Mode::Shadow, actor)
    }

    /// Stops the policy and leaves [`Robot::control`] driving. Keeps the fault and the record.
    pub fn manual(&mut self) -> Result<(), ArmError> {
        if !self.robot.has_controller() {
            return Err(ArmError::NothingToShadow);
        }
        self.mode = Mode::Manual;
        self.guard.forget();
        Ok(())
    }

    fn start(&mut self, mode: Mode, actor: &mut impl Actor) -> Result<(), ArmError> {
        if self.mode == mode && self.fault.is_none() {
            return self.hand_over(actor);
        }
        self.adopt(actor, mode)?;
        actor.interrupt(None);
        self.record.clear();
        self.has_acted = false;
        if mode == Mode::Armed {
            self.guard.start()
        } else {
            self.guard.forget()
        }
        if self.mode == Mode::Disarmed {
            (self.schedule.due_us, self.started) = (self.clock.now_us(), false);
        }
        (self.mode, self.fault, self.lateness) = (mode, None, Lateness::default());
        Ok(())
    }

    /// Takes on the limits and period of another actor between two steps, or changes nothing. While
    /// armed, its actions blend in from the last one.
    pub fn hand_over(&mut self, actor: &impl Actor) -> Result<(), ArmError> {
        let earlier = self.image_id;
        self.adopt(actor, self.mode)?;
        if self.mode == Mode::Armed && self.image_id != earlier && !self.record.is_empty() {
            self.guard.blend(self.blend_us);
        }
        Ok(())
    }

    fn adopt(&mut self, actor: &impl Actor, mode: Mode) -> Result<(), ArmError> {
        let (interface, image) = (self.robot.interface(), actor.image());
        self.guard.adopt(&interface, image.as_ref())?;
        self.order.bind(&interface, image.as_ref());
        if let Some(image) = image.as_ref().filter(|_| mode == Mode::Armed) {
            self.robot.configure(image);
        }
        self.image_id = image.map_or(0, |image| image.id());
        self.schedule.period_us = self.guard.period_us();
        self.oldest_us = self.schedule.period_us.saturating_mul(self.tolerance.stale_periods);
        Ok(())
    }

    /// Commands the safe action now, and on every step until the loop is armed.
    pub fn disarm(&mut self) {
        self.mode = Mode::Disarmed;
        self.command_safe();
    }

    /// While disarmed, takes from `image` the safe values that the firmware leaves open, and
    /// commands them. Does nothing if the image does not fit or does not state them.
    pub fn adopt_safe_action(&mut self, image: &Image) {
        if self.mode == Mode::Disarmed {
            self.guard.adopt_safe_action(&self.robot.interface(), image);
            self.command_safe();
        }
    }

    /// Runs a step if one is due, and says whether it did.
    #[inline]
    pub fn poll(&mut self, actor: &mut impl Actor) -> bool {
        let now_us = self.clock.now_us();
        // More than a period to wait means that the clock wrapped while nobody polled.
        let remaining_us = self.schedule.remaining_us(now_us) as u32;
        if remaining_us.wrapping_sub(1) < self.schedule.period_us {
            if self.schedule.is_stuck(now_us, STUCK_POLLS, 0) && self.trusts_clock() {
                self.fail(actor, Fault::ClockStopped);
            }
            return false;
        }
        self.step(actor, now_us);
        true
    }

    /// Runs a step now, for a caller whose own timer keeps the [period](Self::period_us).
    ///
    /// A call over half a period early does nothing and returns false, so that a fast timer cannot
    /// defeat the rate limits. A slow one misses deadlines, and ten calls in next to no time mean
    /// that the clock has stopped, unless they make up for a gap.
    pub fn tick(&mut self, actor: &mut impl Actor) -> bool {
        let now_us = self.clock.now_us();
        let (is_owed, period_us) = (self.schedule.is_catching_up(now_us), self.schedule.period_us);
        if self.started && self.trusts_clock() && self.schedule.is_early(now_us) {
            if is_owed || !self.schedule.is_stuck(now_us, STUCK_TICKS, period_us / 25) {
                return false;
            }
            self.fail(actor, Fault::ClockStopped);
        }
        // A fast timer's first accepted call is always early. Following it would raise the rate.
        let is_paced = !self.schedule.has_waited();
        self.step(actor, now_us);
        if self.schedule.remaining_us(self.clock.now_us()) < 0 {
            // A late step has been counted. Its timer may keep the new phase, and must not be again.
            self.schedule.due_us = now_us.wrapping_add(period_us);
        } else if is_paced {
            self.schedule.follow(now_us);
        }
        true
    }

    /// Whether the clock decides when the actuators are driven.
    fn trusts_clock(&self) -> bool {
        self.mode != Mode::Disarmed && !matches!(self.fault, Some(Fault::ClockStopped))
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
            return self.rest(actor);
        }
        if R::HAS_CONTROLLER && (self.fault.is_some() || self.mode == Mode::Manual) {
            // The robot's own controller goes on alone.
            if let Some(row) = &mut self.record.open() {
                let sampled_us =
                    Self::sense(&mut self.robot, &mut self.guard, self.mode, row, now_us);
                let oldest_us =
                    self.schedule.period_us.saturating_mul(self.tolerance.stale_periods);
                if self.guard.follows() && is_fresh(sampled_us, self.clock.now_us(), oldest_us) {
                    self.guard.measure(row.observation);
                }
            }
            return;
        }
        if let Err(fault) = self.control(actor, now_us, start) {
            self.fail(actor, fault);
        }
        self.record.keep();
    }

    /// A disarmed step.
    fn rest(&mut self, actor: &impl Actor) {
        self.guard.wait(self.schedule.period_us);
        match actor.image().filter(|_| !self.guard.knows_safe_action()) {
            Some(image) => self.adopt_safe_action(&image),
            None => self.command_safe(),
        }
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
        let first_cycle = self.clock.cycles();
        let mut row = self.record.open().ok_or(Fault::SensorFailed)?;
        let sampled_us = Self::sense(&mut self.robot, &mut self.guard, self.mode, &mut row, now_us);
        let (Row { observation, wanted, applied }, Start { skipped, jitter_us }) = (row, start);
        let counts = &mut self.statistics;
        counts.steps = counts.steps.wrapping_add(1);
        counts.worst_jitter_us = counts.worst_jitter_us.max(jitter_us);
        let age_us = sampled_us.map(|at_us| self.clock.now_us().wrapping_sub(at_us) as i32);
        let checked = match age_us {
            _ if actor.image().map_or(0, |image| image.id()) != self.image_id => {
                Err(Fault::OtherPolicy)
            }
            None => Err(Fault::SensorFailed),
            Some(age_us) if age_us.unsigned_abs() <= self.oldest_us => {
                self.guard.admit(observation)
            }
            Some(age_us @ 0..) => Err(Fault::StaleObservation { age_us: age_us as u32 }),
            Some(age_us) => Err(Fault::FutureObservation { ahead_us: age_us.unsigned_abs() }),
        };
        if checked.is_ok() && self.guard.ramp(applied) {
            core::hint::cold_path();
            wanted.fill(f32::NAN);
            let missed = skipped + u32::from(self.schedule.remaining_us(self.clock.now_us()) < 0);
            counts.missed_deadlines = counts.missed_deadlines.saturating_add(missed);
            self.lateness.count(missed, self.tolerance.missed_deadlines)?;
            self.robot.actuate(applied);
            return Ok(());
        }
        let feedback = checked.ok().and_then(|()| self.robot.feedback(observation));
        // Only its own last step, taken on time since arming, is the actor's to learn from.
        let on_time = skipped == 0 && self.lateness.in_a_row == 0;
        let has_acted = core::mem::replace(&mut self.has_acted, true);
        let lesson = feedback.filter(|_| self.mode == Mode::Armed && on_time && has_acted);
        let range = checked
            .and_then(|()| actor.act_on_robot(&mut self.order, observation, lesson, wanted))
            .inspect_err(|_| wanted.fill(f32::NAN))?;
        if range == Range::Saturated {
            counts.saturated_steps = counts.saturated_steps.saturating_add(1);
        }
        self.guard.note_range(range)?;

        let missed = skipped + u32::from(self.schedule.remaining_us(self.clock.now_us()) < 0);
        if missed > 0 {
            counts.missed_deadlines = counts.missed_deadlines.saturating_add(missed);
        }
        self.lateness.count(missed, self.tolerance.missed_deadlines)?;

        if self.mode == Mode::Armed {
            self.guard.limit(wanted, applied)?;
            self.robot.actuate(applied);
        }
        counts.last_cycles = self.clock.cycles().wrapping_sub(first_cycle);
        counts.worst_cycles = counts.worst_cycles.max(counts.last_cycles);
        actor.applied_on_robot(&mut self.order, applied);
        if feedback.is_some_and(|feedback| feedback.outcome != Outcome::Continuing) {
            actor.interrupt(None);
        }
        Ok(())
    }

    /// Stops the policy as the guard would, for a fault that was found outside the loop.
    #[cold]
    pub fn fail(&mut self, actor: &mut impl Actor, fault: Fault) {
        if self.mode == Mode::Armed {
            // With no new reading, which would replace the one that the record shows.
            self.mode = Mode::Disarmed;
            self.command_latched();
        }
        actor.interrupt(Some(fault));
        self.fault = Some(fault);
        self.statistics.faults = self.statistics.faults.saturating_add(1);
    }

    /// Commands the safe action, after a first look at any joints that are to stay where they are.
    fn command_safe(&mut self) {
        if self.guard.lacks_reading()
            && let Some(Row { observation, .. }) = self.record.open()
        {
            let oldest_us = self.schedule.period_us.saturating_mul(self.tolerance.stale_periods);
            observation.fill(f32::NAN);
            let sampled_us = self.robot.sense(observation, self.clock.now_us());
            if is_fresh(sampled_us, self.clock.now_us(), oldest_us) {
                self.guard.measure(observation);
            }
        }
        self.command_latched();
    }

    fn command_latched(&mut self) {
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

    /// Whether it is armed, and still on its way to the pose that the policy starts from.
    pub fn is_ramping(&self) -> bool {
        self.mode == Mode::Armed && self.guard.is_ramping()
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

    /// The time on its clock.
    pub fn now_us(&self) -> u32 {
        self.clock.now_us()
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

fn is_fresh(sampled_us: Option<u32>, now_us: u32, oldest_us: u32) -> bool {
    sampled_us.is_some_and(|at_us| (now_us.wrapping_sub(at_us) as i32).unsigned_abs() <= oldest_us)
}
