//! Seeded episodes under a controller.

use std::collections::BTreeMap;
use std::ops::{Deref, Range};

use haltere_backend::Runner;
use haltere_envs::{Outcome, SUCCESS, Step};

use crate::{Batch, BoxError, Env, Episode, Error, Task, episode_seed};

/// Whatever picks the actions. A closure over `(observation, action)` is one.
pub trait Controller {
    /// Forgets the last episode.
    fn reset(&mut self) -> Result<(), BoxError> {
        Ok(())
    }

    /// Writes the action for `observation`.
    fn act(&mut self, observation: &[f32], action: &mut [f32]) -> Result<(), BoxError>;
}

impl<F: FnMut(&[f32], &mut [f32])> Controller for F {
    fn act(&mut self, observation: &[f32], action: &mut [f32]) -> Result<(), BoxError> {
        self(observation, action);
        Ok(())
    }
}

/// A policy image on this computer, where it gives the same bits as on a chip.
impl Controller for Runner {
    fn reset(&mut self) -> Result<(), BoxError> {
        Runner::reset(self);
        Ok(())
    }

    fn act(&mut self, observation: &[f32], action: &mut [f32]) -> Result<(), BoxError> {
        self.step(observation, action)?;
        Ok(())
    }
}

/// One step of a [`rollout`].
#[derive(Clone, Copy, Debug)]
pub struct Transition<'a> {
    /// What the controller saw.
    pub observation: &'a [f32],
    /// What it did.
    pub action: &'a [f32],
    /// What that earned.
    pub step: Step,
    /// Where it led.
    pub next_observation: &'a [f32],
}

/// Runs the episode that `seed` stands for, and shows each step to `watch`.
pub fn rollout(
    env: &mut Env,
    controller: &mut (impl Controller + ?Sized),
    seed: u64,
    mut watch: impl FnMut(Transition<'_>),
) -> Result<Episode, Error> {
    let mut observation = env.reset(seed)?.to_vec();
    let mut action = vec![0.0; env.action_len()];
    controller.reset().map_err(Error::Controller)?;
    loop {
        controller.act(&observation, &mut action).map_err(Error::Controller)?;
        let step = env.step(&action)?;
        let next_observation = env.observation();
        watch(Transition { observation: &observation, action: &action, step, next_observation });
        if step.outcome != Outcome::Continuing {
            return Ok(env.episode());
        }
        observation.copy_from_slice(next_observation);
    }
}

/// Runs the first `episodes` episodes of `seed`, one after another.
pub fn evaluate(
    task: &Task,
    controller: &mut (impl Controller + ?Sized),
    episodes: usize,
    seed: u64,
) -> Result<Evaluation, Error> {
    let mut env = task.env()?;
    let run = |index| rollout(&mut env, controller, episode_seed(seed, index), |_| {});
    Ok(Evaluation { episodes: (0..episodes as u64).map(run).collect::<Result<_, _>>()? })
}

/// Runs the same episodes as [`evaluate`] side by side. `act` gets one row for each episode, and
/// the rows of those that have ended do not count.
pub fn evaluate_batched(
    task: &Task,
    act: impl FnMut(&[f32], &mut [f32]) -> Result<(), BoxError>,
    episodes: usize,
    seed: u64,
) -> Result<Evaluation, Error> {
    evaluate_range(task, act, 0..episodes, seed)
}

/// As [`evaluate_batched`], for the episodes with these numbers.
pub fn evaluate_range(
    task: &Task,
    mut act: impl FnMut(&[f32], &mut [f32]) -> Result<(), BoxError>,
    episodes: Range<usize>,
    seed: u64,
) -> Result<Evaluation, Error> {
    let mut batch = Batch::new(task, episodes.len().max(1), seed, episodes.start as u64)?;
    let mut actions = vec![0.0; batch.count() * task.interface().actions.len()];
    let mut firsts = vec![None; episodes.len()];
    while firsts.contains(&None) {
        act(batch.observations(), &mut actions).map_err(Error::Controller)?;
        batch.step(&actions)?;
        for (index, episode) in batch.finished().to_vec() {
            firsts[index] = Some(episode);
            batch.retire(index);
        }
    }
    Ok(Evaluation { episodes: firsts.into_iter().flatten().collect() })
}

/// Observations in time order. As a slice, it is their values.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Observations {
    /// One row after another.
    pub values: Vec<f32>,
    /// The rows at which an episode starts, in order.
    pub episode_starts: Vec<usize>,
}

impl Deref for Observations {
    type Target = [f32];

    fn deref(&self) -> &[f32] {
        &self.values
    }
}

/// The observations that `controller` meets in the first `episodes` of `seed`.
pub fn visited_observations(
    task: &Task,
    controller: &mut (impl Controller + ?Sized),
    episodes: usize,
    seed: u64,
) -> Result<Observations, Error> {
    let mut env = task.env()?;
    let (mut seen, mut rows) = (Observations::default(), 0);
    for index in 0..episodes as u64 {
        seen.episode_starts.push(rows);
        rollout(&mut env, controller, episode_seed(seed, index), |transition| {
            seen.values.extend(transition.observation);
            rows += 1;
        })?;
    }
    Ok(seen)
}

/// Finished episodes. Its statistics are NaN if there are none.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Evaluation {
    /// In the order of their seeds.
    pub episodes: Vec<Episode>,
}

impl Evaluation {
    fn mean(&self, of: impl Fn(&Episode) -> f64) -> f64 {
        self.episodes.iter().map(of).sum::<f64>() / self.episodes.len() as f64
    }

    /// The mean of the episodes' returns.
    pub fn mean_return(&self) -> f64 {
        self.mean(|episode| episode.total_reward)
    }

    /// Their standard deviation.
    pub fn std_return(&self) -> f64 {
        let mean = self.mean_return();
        self.mean(|episode| (episode.total_reward - mean).powi(2)).sqrt()
    }

    /// The steps of all episodes together.
    pub fn steps(&self) -> u64 {
        self.episodes.iter().map(|episode| u64::from(episode.steps)).sum()
    }

    /// The share of episodes with each verdict. Empty if the task has no goal.
    pub fn verdict_rates(&self) -> BTreeMap<&'static str, f64> {
        let mut rates = BTreeMap::new();
        for verdict in self.episodes.iter().filter_map(|episode| episode.verdict) {
            *rates.entry(verdict).or_default() += 1.0;
        }
        rates.values_mut().for_each(|count| *count /= self.episodes.len() as f64);
        rates
    }

    /// The share of episodes that reached the goal, if the task has one.
    pub fn success_rate(&self) -> Option<f64> {
        let rates = self.verdict_rates();
        (!rates.is_empty()).then(|| rates.get(SUCCESS).copied().unwrap_or(0.0))
    }
}
