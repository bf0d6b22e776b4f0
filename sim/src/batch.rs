//! Running copies of a task, with time limits and seeded episodes.

use haltere_envs::{Channel, Location, Outcome, Step};
use rand_core::{Rng, SeedableRng};
use rand_xoshiro::SplitMix64;
use serde::Serialize;

use crate::simulator::Simulator;
use crate::{Error, Task};

/// The most places that an [`Env::path`] holds.
const MAX_PATH: usize = 4096;

/// The seed of the episode numbered `episode` in a run seeded with `seed`. Runs with neighbouring
/// seeds share no episodes.
pub fn episode_seed(seed: u64, episode: u64) -> u64 {
    SplitMix64::seed_from_u64(seed).next_u64().wrapping_add(episode)
}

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
}

/// What [`Env`] and [`Batch`] share.
struct Copies {
    name: String,
    simulator: Box<dyn Simulator>,
    actions: &'static [Channel<'static>],
    width: usize,
    time_limit: u32,
    observations: Vec<f32>,
    steps: Vec<Step>,
    episodes: Vec<Episode>,
    running: Vec<bool>,
}

impl Copies {
    fn new(task: &Task, count: usize) -> Result<Self, Error> {
        let interface = task.interface();
        let width = interface.observations.len();
        Ok(Self {
            name: task.name().into(),
            simulator: task.simulator(count)?,
            actions: interface.actions,
            width,
            time_limit: task.time_limit(),
            observations: vec![0.0; count * width],
            steps: vec![Step::new(0.0, false); count],
            episodes: vec![Episode::default(); count],
            running: vec![true; count],
        })
    }

    fn reset(&mut self, index: usize, seed: u64) -> Result<(), Error> {
        self.episodes[index] = Episode::default();
        self.simulator.reset(
            index,
            seed,
            &mut self.observations[index * self.width..][..self.width],
        )
    }

    fn check(&self, actions: &[f32]) -> Result<(), Error> {
        let needed = self.actions.len() * self.steps.len();
        if actions.len() != needed {
            return Err(Error::ActionCount {
                task: self.name.clone(),
                needed,
                given: actions.len(),
            });
        }
        for (&value, channel) in actions.iter().zip(self.actions.iter().cycle()) {
            // A plant clips a continuous action, but there is no nearest meaning for a bad choice.
            let is_choice =
                || (value as i32) as f32 == value && (channel.low..=channel.high).contains(&value);
            if !value.is_finite() || (channel.discrete && !is_choice()) {
                return Err(Error::InvalidAction { name: channel.name, value });
            }
        }
        Ok(())
    }

    fn step(&mut self, actions: &[f32]) -> Result<(), Error> {
        self.check(actions)?;
        self.simulator.step(&self.running, actions, &mut self.observations, &mut self.steps)?;
        let copies = self.steps.iter_mut().zip(&mut self.episodes).enumerate();
        for (index, (step, episode)) in copies.filter(|(index, _)| self.running[*index]) {
            if !step.reward.is_finite() {
                return Err(Error::InvalidReward { task: self.name.clone(), reward: step.reward });
            }
            episode.steps += 1;
            episode.total_reward += step.reward;
            if step.outcome == Outcome::Continuing && episode.steps >= self.time_limit {
                step.outcome = Outcome::Truncated;
            }
            if step.outcome != Outcome::Continuing {
                episode.verdict = self.simulator.verdict(index);
            }
        }
        Ok(())
    }
}

/// One copy of a task. Call [`reset`](Self::reset) before each episode.
pub struct Env {
    copy: Copies,
    path: Vec<Location>,
}

impl Env {
    pub(crate) fn new(task: &Task) -> Result<Self, Error> {
        Ok(Self { copy: Copies::new(task, 1)?, path: Vec::new() })
    }

    /// Starts the episode that `seed` stands for, and gives its first observation.
    pub fn reset(&mut self, seed: u64) -> Result<&[f32], Error> {
        self.copy.reset(0, seed)?;
        self.path.clear();
        self.path.extend(self.copy.simulator.location(0));
        Ok(self.observation())
    }

    /// Holds `action` for one control period.
    pub fn step(&mut self, action: &[f32]) -> Result<Step, Error> {
        self.copy.step(action)?;
        self.path.truncate(MAX_PATH - 1);
        self.path.extend(self.copy.simulator.location(0));
        Ok(self.copy.steps[0])
    }

    /// The latest observation.
    pub fn observation(&self) -> &[f32] {
        &self.copy.observations
    }

    /// The episode so far.
    pub fn episode(&self) -> Episode {
        self.copy.episodes[0]
    }

    /// Where the plant has been in this episode, if it says. A very long path skips from its first
    /// few thousand places to the latest.
    pub fn path(&self) -> &[Location] {
        &self.path
    }

    /// How many numbers an action has.
    pub fn action_len(&self) -> usize {
        self.copy.actions.len()
    }
}

/// Copies of a task that step together and restart by themselves. Stepping does not allocate.
///
/// Every slice holds one row for each copy. Episodes are numbered as they start, and seeded by
/// [`episode_seed`].
pub struct Batch {
    copies: Copies,
    seed: u64,
    started: u64,
    next_observations: Vec<f32>,
    finished: Vec<(usize, Episode)>,
}

impl Batch {
    pub(crate) fn new(task: &Task, count: usize, seed: u64, first: u64) -> Result<Self, Error> {
        let copies = Copies::new(task, count)?;
        let next_observations = copies.observations.clone();
        let finished = Vec::with_capacity(count);
        let mut batch = Self { copies, seed, started: first, next_observations, finished };
        (0..count).try_for_each(|index| batch.restart(index))?;
        Ok(batch)
    }

    fn restart(&mut self, index: usize) -> Result<(), Error> {
        self.started += 1;
        self.copies.reset(index, episode_seed(self.seed, self.started - 1))
    }

    /// Starts the episode with that number in one copy. Later episodes are numbered from it.
    pub fn start(&mut self, index: usize, episode: u64) -> Result<(), Error> {
        self.started = episode;
        self.restart(index)
    }

    /// Stops stepping one copy for good, so that it costs no more time.
    pub(crate) fn retire(&mut self, index: usize) {
        self.copies.running[index] = false;
        self.copies.steps[index] = Step::new(0.0, false);
    }

    /// How many copies there are.
    pub fn count(&self) -> usize {
        self.copies.steps.len()
    }

    /// What to act on next. After an episode's end, the first observation of the next.
    pub fn observations(&self) -> &[f32] {
        &self.copies.observations
    }

    /// Steps every copy, then restarts those whose episodes ended.
    pub fn step(&mut self, actions: &[f32]) -> Result<(), Error> {
        self.copies.step(actions)?;
        self.next_observations.copy_from_slice(&self.copies.observations);
        self.finished.clear();
        for index in 0..self.count() {
            if self.copies.steps[index].outcome != Outcome::Continuing {
                self.finished.push((index, self.copies.episodes[index]));
                self.restart(index)?;
            }
        }
        Ok(())
    }

    /// The rewards and outcomes of the last step.
    pub fn steps(&self) -> &[Step] {
        &self.copies.steps
    }

    /// Where the last step led, before any restart: what a replay buffer stores.
    pub fn next_observations(&self) -> &[f32] {
        &self.next_observations
    }

    /// The episodes that the last step ended, each with the index of its copy.
    pub fn finished(&self) -> &[(usize, Episode)] {
        &self.finished
    }
}
