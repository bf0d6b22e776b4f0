//! Copies of a task, each behind its guard and within its time limit.

use haltere_control::Fault;
use haltere_envs::{Channel, Location, Outcome, Step};
use haltere_runtime::{Image, Range};
use serde::Serialize;

use crate::guard::Guards;
use crate::simulator::Simulator;
use crate::{Error, Task};

/// The verdict on an episode that a fault cut short.
const FAULT: &str = "fault";

/// An episode that starts within this share of each action's range of the policy's pose is of a robot
/// that is up already. It may be pushed at once, so it gets no ramp.
const IN_POSE: f32 = 0.1;

/// An episode so far.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub struct Episode {
    /// How many steps it took.
    pub steps: u32,
    /// The sum of its rewards.
    #[serde(rename = "return")]
    pub total_reward: f64,
    /// How it ended, if the task has a goal.
    pub verdict: Option<&'static str>,
    /// What disarmed it. The safe action then holds, or the episode ends if none is stated.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fault: Option<Fault>,
}

/// How much of the guard acts.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Guarding {
    Whole,
    /// Bounds and rate limits, but no faults: a learner must be free to explore.
    Limits,
}

/// Every slice holds one row for each copy.
pub(crate) struct Copies {
    task: Task,
    simulator: Box<dyn Simulator>,
    guarding: Guarding,
    guards: Guards,
    pub actions: &'static [Channel<'static>],
    width: usize,
    time_limit: u32,
    pub observations: Vec<f32>,
    /// What reached the plant.
    pub applied: Vec<f32>,
    pub steps: Vec<Step>,
    pub episodes: Vec<Episode>,
    pub running: Vec<bool>,
    /// Those that are running, and that no fault has ended.
    stepping: Vec<bool>,
}

impl Copies {
    pub fn new(task: &Task, count: usize, guarding: Guarding) -> Result<Self, Error> {
        let (interface, guards) = (task.interface(), Guards::new(task, None, count)?);
        let width = interface.observations.len();
        Ok(Self {
            task: task.clone(),
            simulator: task.simulator(count)?,
            guarding,
            applied: guards.first_action.repeat(count),
            guards,
            actions: interface.actions,
            width,
            time_limit: task.time_limit(),
            observations: vec![0.0; count * width],
            steps: vec![Step::new(0.0, false); count],
            episodes: vec![Episode::default(); count],
            running: vec![true; count],
            stepping: vec![true; count],
        })
    }

    pub fn guard(&mut self, image: Option<&Image>) -> Result<(), Error> {
        self.guards = Guards::new(&self.task, image, self.steps.len())?;
        Ok(())
    }

    pub fn verdict(&self, index: usize) -> Option<&'static str> {
        self.simulator.verdict(index)
    }

    pub fn location(&self, index: usize) -> Option<Location> {
        self.simulator.location(index)
    }

    pub fn reset(&mut self, index: usize, seed: u64) -> Result<(), Error> {
        self.episodes[index] = Episode::default();
        let observation = &mut self.observations[index * self.width..][..self.width];
        self.simulator.reset(index, seed, observation)?;
        self.guards.each[index].with(|guard| {
            guard.follow(&self.guards.first_action);
            guard.start();
        });
        self.admit(index);
        self.ramp(index)
    }

    /// Runs the ramp of arming. Its steps are not the controller's, so they count for nothing.
    fn ramp(&mut self, index: usize) -> Result<(), Error> {
        let (row, last_step) = (index * self.actions.len().., self.steps[index]);
        self.guards.each[index].with(|guard| {
            if guard.is_ramping() && guard.is_near_pose(IN_POSE) {
                guard.skip_ramp();
            }
        });
        while self.episodes[index].fault.is_none()
            && self.guards.each[index].with(|it| it.ramp(&mut self.applied[row.clone()]))
        {
            let Self { simulator, stepping, applied, observations, steps, .. } = self;
            stepping.iter_mut().enumerate().for_each(|(at, it)| *it = at == index);
            simulator.step(stepping, applied, observations, steps)?;
            if self.steps[index].outcome != Outcome::Continuing {
                return Err(Error::EndedInRamp { task: self.task.name().into() });
            }
            self.admit(index);
        }
        self.steps[index] = last_step;
        Ok(())
    }

    fn admit(&mut self, index: usize) {
        let observation = &mut self.observations[index * self.width..][..self.width];
        let (guard, fault) = (&mut self.guards.each[index], &mut self.episodes[index].fault);
        match self.guarding {
            Guarding::Whole if fault.is_none() => {
                *fault = guard.with(|it| it.admit(observation)).err()
            }
            // Only to learn where the joints are.
            Guarding::Limits if guard.with(|it| it.is_ramping()) => {
                _ = guard.with(|it| it.admit(observation))
            }
            _ => {}
        }
    }

    /// Tells a copy's guard how the policy's step went.
    pub fn note(&mut self, index: usize, step: Result<Range, Fault>) {
        let verdict =
            step.and_then(|range| self.guards.each[index].with(|it| it.note_range(range)));
        self.episodes[index].fault = self.episodes[index].fault.or(verdict.err());
    }

    fn check(&self, actions: &[f32]) -> Result<(), Error> {
        for (&value, channel) in actions.iter().zip(self.actions.iter().cycle()) {
            // A continuous action is clipped, but there is no nearest meaning for a bad choice.
            let is_choice =
                || (value as i32) as f32 == value && (channel.low..=channel.high).contains(&value);
            if !value.is_finite() || (channel.discrete && !is_choice()) {
                return Err(Error::InvalidAction { name: channel.name, value });
            }
        }
        Ok(())
    }

    /// Works out what reaches each plant, and which of them go on.
    fn limit(&mut self, actions: &[f32]) {
        let width = self.actions.len();
        let rows = actions.chunks_exact(width).zip(self.applied.chunks_exact_mut(width));
        for (index, (wanted, applied)) in rows.enumerate() {
            let (guard, fault) = (&mut self.guards.each[index], &mut self.episodes[index].fault);
            if self.running[index] && fault.is_none() {
                *fault = guard.with(|guard| guard.limit(wanted, applied)).err();
            }
            if fault.is_some() {
                guard.with(|guard| {
                    guard.make_safe(applied);
                    guard.wait(guard.period_us());
                });
            }
            let goes_on = fault.is_none() || self.guards.has_safe_action;
            self.stepping[index] = self.running[index] && goes_on;
        }
    }

    pub fn step(&mut self, actions: &[f32]) -> Result<(), Error> {
        let (needed, given) = (self.applied.len(), actions.len());
        if given != needed {
            return Err(Error::ActionCount { task: self.task.name().into(), needed, given });
        }
        self.limit(actions);
        self.check(if self.guarding == Guarding::Whole { &self.applied } else { actions })?;
        let Self { simulator, stepping, applied, observations, steps, .. } = self;
        simulator.step(stepping, applied, observations, steps)?;
        for index in 0..self.steps.len() {
            if self.stepping[index] {
                self.count(index)?;
            } else if self.running[index] {
                self.steps[index] = Step::new(0.0, true);
                self.episodes[index].verdict = self.simulator.verdict(index).map(|_| FAULT);
            }
        }
        Ok(())
    }

    fn count(&mut self, index: usize) -> Result<(), Error> {
        let (step, episode) = (&mut self.steps[index], &mut self.episodes[index]);
        if !step.reward.is_finite() {
            return Err(Error::InvalidReward {
                task: self.task.name().into(),
                reward: step.reward,
            });
        }
        episode.steps += 1;
        episode.total_reward += step.reward;
        if step.outcome == Outcome::Continuing && episode.steps >= self.time_limit {
            step.outcome = Outcome::Truncated;
        }
        match step.outcome {
            Outcome::Continuing => self.admit(index),
            // Nothing acts on the last observation, so it is no fault.
            _ => episode.verdict = self.simulator.verdict(index),
        }
        Ok(())
    }
}
