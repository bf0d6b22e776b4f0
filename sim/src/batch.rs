//! Seeded episodes of a task, one at a time or side by side.

use haltere_control::Fault;
use haltere_envs::{Location, Outcome, Step};
use haltere_runtime::{Image, Range};
use rand_core::{Rng, SeedableRng};
use rand_xoshiro::SplitMix64;

use crate::copies::{Copies, Guarding};
use crate::{Episode, Error, Task};

/// The most places that an [`Env::path`] holds.
const MAX_PATH: usize = 4096;

/// The seed of the episode numbered `episode` in a run seeded with `seed`. Runs with neighbouring
/// seeds share no episodes.
pub fn episode_seed(seed: u64, episode: u64) -> u64 {
    SplitMix64::seed_from_u64(seed).next_u64().wrapping_add(episode)
}

/// One copy of a task, behind the guard. Call [`reset`](Self::reset) before each episode.
pub struct Env {
    copy: Copies,
    /// The id of the image whose limits the guard has.
    guarded: Option<u32>,
    path: Vec<Location>,
}

impl Env {
    pub(crate) fn new(task: &Task) -> Result<Self, Error> {
        Ok(Self { copy: Copies::new(task, 1, Guarding::Whole)?, guarded: None, path: Vec::new() })
    }

    /// Gives the guard a policy's limits beside the task's, or the task's alone. Call it before
    /// [`reset`](Self::reset).
    pub fn guard(&mut self, image: Option<&Image>) -> Result<(), Error> {
        if self.guarded != image.map(Image::id) {
            self.copy.guard(image)?;
            self.guarded = image.map(Image::id);
        }
        Ok(())
    }

    /// Tells the guard how the policy's step went.
    pub(crate) fn note(&mut self, step: Result<Range, Fault>) {
        self.copy.note(0, step);
    }

    /// Starts the episode that `seed` stands for, and gives its first observation.
    pub fn reset(&mut self, seed: u64) -> Result<&[f32], Error> {
        self.copy.reset(0, seed)?;
        self.path.clear();
        self.path.extend(self.copy.location(0));
        Ok(self.observation())
    }

    /// Holds what the guard makes of `action` for one control period.
    pub fn step(&mut self, action: &[f32]) -> Result<Step, Error> {
        self.copy.step(action)?;
        self.path.truncate(MAX_PATH - 1);
        self.path.extend(self.copy.location(0));
        Ok(self.copy.steps[0])
    }

    /// What reached the plant in the last step.
    pub fn applied(&self) -> &[f32] {
        &self.copy.applied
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
/// Actions keep the task's bounds and rate limits, but no observation is a fault.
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
    pub(crate) fn new(copies: Copies, seed: u64, first: u64) -> Result<Self, Error> {
        let count = copies.steps.len();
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

    /// What reached the plants in the last step.
    pub fn applied(&self) -> &[f32] {
        &self.copies.applied
    }

    /// Where the last step led, before any restart: what a replay buffer stores.
    pub fn next_observations(&self) -> &[f32] {
        &self.next_observations
    }

    /// The verdict that a copy's episode would get if it ended now.
    pub fn verdict(&self, index: usize) -> Option<&'static str> {
        self.copies.verdict(index)
    }

    /// The episodes that the last step ended, each with the index of its copy.
    pub fn finished(&self) -> &[(usize, Episode)] {
        &self.finished
    }
}
