//! Seeded episodes under a controller.

use std::collections::BTreeMap;
use std::ops::{Deref, Range};

use haltere_backend::Runner;
use haltere_control::Fault;
use haltere_envs::{Outcome, SUCCESS, Step};
use haltere_learn::{DefaultRng, SeedableRng, explore};
use haltere_runtime::{Image, Interface, Side};

use crate::copies::{Copies, Guarding};
use crate::{Batch, BoxError, Env, Episode, Error, Task, episode_seed};

/// Whatever picks the actions. A closure over `(observation, action)` is one.
pub trait Controller {
    /// Forgets the last episode.
    fn reset(&mut self) -> Result<(), BoxError> {
        Ok(())
    }

    /// Writes the action for `observation`. A [`haltere_runtime::Fault`] is a fault of the episode,
    /// and any other error ends the run.
    fn act(&mut self, observation: &[f32], action: &mut [f32]) -> Result<(), BoxError>;

    /// The image whose names and limits apply.
    fn image(&self) -> Option<&Image<'_>> {
        None
    }

    /// Whether the last action came from values that the policy was calibrated for.
    fn range(&self) -> haltere_runtime::Range {
        haltere_runtime::Range::Calibrated
    }

    /// Hears what the guard commanded in place of the last action.
    fn applied(&mut self, _action: &[f32]) -> Result<(), BoxError> {
        Ok(())
    }
}

impl<F: FnMut(&[f32], &mut [f32])> Controller for F {
    fn act(&mut self, observation: &[f32], action: &mut [f32]) -> Result<(), BoxError> {
        self(observation, action);
        Ok(())
    }
}

/// A controller that draws each of `task`'s actions evenly, and within 1 of zero if it is unbounded.
pub fn at_random(task: &Task) -> impl Controller + use<> {
    let (channels, mut rng) = (task.interface().actions, DefaultRng::seed_from_u64(0));
    move |_: &[f32], action: &mut [f32]| {
        for (value, it) in action.iter_mut().zip(channels) {
            *value = match it.choices() {
                Some(choices) => it.low + explore::below(choices as usize, &mut rng) as f32,
                None if (it.high - it.low).is_finite() => {
                    it.low + (it.high - it.low) * explore::unit(&mut rng)
                }
                None => (2.0 * explore::unit(&mut rng) - 1.0).max(it.low).min(it.high),
            };
        }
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

    fn image(&self) -> Option<&Image<'_>> {
        Some(Runner::image(self))
    }

    fn range(&self) -> haltere_runtime::Range {
        Runner::range(self)
    }

    fn applied(&mut self, action: &[f32]) -> Result<(), BoxError> {
        self.with_policy(|policy| policy.set_applied(action));
        Ok(())
    }
}

/// One step of a [`rollout`].
#[derive(Clone, Copy, Debug)]
pub struct Transition<'a> {
    /// What the controller saw.
    pub observation: &'a [f32],
    /// What reached the plant.
    pub action: &'a [f32],
    /// What that earned.
    pub step: Step,
    /// Where it led.
    pub next_observation: &'a [f32],
    /// Whether the controller was driving, as it is until a fault.
    pub is_armed: bool,
}

/// Has `controller` write its action for the latest observation, unless the episode has had a
/// fault. Says whether it is still driving. [`rollout`] is this and [`Env::step`] in a loop.
pub fn decide(
    env: &mut Env,
    controller: &mut (impl Controller + ?Sized),
    action: &mut [f32],
) -> Result<bool, Error> {
    if env.episode().fault.is_none() {
        let step = match controller.act(env.observation(), action) {
            Ok(()) => Ok(controller.range()),
            Err(error) => Err(Fault::Policy(*error.downcast().map_err(Error::Controller)?)),
        };
        env.note(step);
    }
    Ok(env.episode().fault.is_none())
}

/// Runs the episode that `seed` stands for, and shows each step to `watch`.
pub fn rollout(
    env: &mut Env,
    controller: &mut (impl Controller + ?Sized),
    seed: u64,
    mut watch: impl FnMut(Transition<'_>),
) -> Result<Episode, Error> {
    env.guard(controller.image())?;
    let mut observation = env.reset(seed)?.to_vec();
    let mut action = vec![0.0; env.action_len()];
    controller.reset().map_err(Error::Controller)?;
    loop {
        let is_armed = decide(env, controller, &mut action)?;
        let step = env.step(&action)?;
        let (applied, next_observation) = (env.applied(), env.observation());
        if is_armed && applied != action {
            controller.applied(applied).map_err(Error::Controller)?;
        }
        let seen = &observation;
        watch(Transition { observation: seen, action: applied, step, next_observation, is_armed });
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
    let mut env = env_for(task, controller.image())?;
    let run = |index| rollout(&mut env, controller, episode_seed(seed, index), |_| {});
    Ok(Evaluation { episodes: (0..episodes as u64).map(run).collect::<Result<_, _>>()? })
}

fn env_for(task: &Task, image: Option<&Image>) -> Result<Env, Error> {
    image.map_or_else(|| task.env(), |image| task.for_policy(image)?.env())
}

/// Runs [`evaluate`]'s episodes with these numbers side by side. `act` gets one row for each episode, and
/// the rows of those that have ended do not count. Its actions come holding the last ones applied.
pub fn evaluate_range(
    task: &Task,
    mut act: impl FnMut(&[f32], &mut [f32]) -> Result<(), BoxError>,
    episodes: Range<usize>,
    seed: u64,
) -> Result<Evaluation, Error> {
    let copies = Copies::new(task, episodes.len().max(1), Guarding::Whole)?;
    let mut batch = Batch::new(copies, seed, episodes.start as u64)?;
    let mut actions = vec![0.0; batch.count() * task.interface().actions.len()];
    let mut firsts = vec![None; episodes.len()];
    while firsts.contains(&None) {
        act(batch.observations(), &mut actions).map_err(Error::Controller)?;
        batch.step(&actions)?;
        actions.copy_from_slice(batch.applied());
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

impl Observations {
    /// The standard deviation of one column, in rows of `width`.
    pub(crate) fn deviation(&self, column: usize, width: usize) -> f32 {
        let values = || self.iter().skip(column).step_by(width).map(|&it| f64::from(it));
        let count = values().count().max(1) as f64;
        let mean = values().sum::<f64>() / count;
        (values().map(|it| (it - mean).powi(2)).sum::<f64>() / count).sqrt() as f32
    }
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
    let mut env = env_for(task, controller.image())?;
    let (mut seen, mut rows) = (Observations::default(), 0);
    for index in 0..episodes as u64 {
        seen.episode_starts.push(rows);
        rollout(&mut env, controller, episode_seed(seed, index), |transition| {
            if transition.is_armed {
                seen.values.extend(transition.observation);
                rows += 1;
            }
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

    /// How many episodes ended disarmed.
    pub fn faults(&self) -> usize {
        self.episodes.iter().filter(|episode| episode.fault.is_some()).count()
    }

    /// How many episodes of `task` ended disarmed and why the first did, if any.
    pub fn describe_faults(&self, task: &Task) -> Option<String> {
        let first = self.episodes.iter().find_map(|episode| episode.fault)?;
        let Interface { observations, actions, .. } = task.interface();
        let channel = first.channel().and_then(|(side, index)| match side {
            Side::Observation => observations.get(index as usize),
            Side::Action => actions.get(index as usize),
        });
        let channel = channel.map(|channel| format!(" ({})", channel.name)).unwrap_or_default();
        let (faults, episodes) = (self.faults(), self.episodes.len());
        Some(format!(
            "the guard disarmed {faults} of {episodes} episodes, the first because {first}{channel}"
        ))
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
