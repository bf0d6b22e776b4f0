//! Copies of a task, as a learner sees them: features in, actions out.

use haltere_runtime::Outcome;
use haltere_sim::{Batch, Task};
use rand::Rng;
use serde::{Deserialize, Serialize};

use super::{Normaliser, Transition};
use crate::nn::{Archive, Network};
use crate::policy::{ActionSpace, Inputs, Policy};
use crate::progress::{Metric, Progress};
use crate::{Error, Random, Settings};

/// An episode in progress. A plant's state cannot be saved, but it follows from this.
#[derive(Clone, Default, Serialize, Deserialize)]
struct Episode {
    number: u64,
    commands: Vec<f32>,
    /// Where a copy's first episode is cut short, so that the copies do not march in step.
    cut: Option<usize>,
}

#[derive(Serialize, Deserialize)]
struct State {
    episodes: Vec<Episode>,
    started: u64,
    stacks: Vec<f32>,
    /// Of the present stacks, before normalisation and after.
    features: Vec<f32>,
    inputs: Vec<f32>,
    normaliser: Option<Normaliser>,
}

/// Environments that step together. Every slice has a row for each.
pub struct VecEnv {
    task: Task,
    batch: Batch,
    layout: Inputs,
    actions: ActionSpace,
    reward_scale: f32,
    state: State,
    commands: Vec<f32>,
    /// The features before and after the last step.
    left: Vec<f32>,
    reached: Vec<f32>,
    outcomes: Vec<Outcome>,
}

impl VecEnv {
    /// Starts an episode in each of `count` copies of `task`.
    pub fn new(
        task: &Task,
        settings: &Settings,
        count: usize,
        actions: ActionSpace,
        random: &mut Random,
    ) -> Result<Self, Error> {
        let layout = Inputs::new(&task.interface(), settings.history, settings.previous_action);
        let limit = task.time_limit() as usize;
        let first = |index: usize| Episode {
            number: index as u64,
            commands: Vec::new(),
            cut: (index > 0).then(|| (limit * index).div_ceil(count)),
        };
        let mut envs = Self {
            task: task.clone(),
            batch: task.batch(count, random.next_u64())?,
            reward_scale: settings.reward_scale,
            state: State {
                episodes: (0..count).map(first).collect(),
                started: count as u64,
                stacks: vec![0.0; count * layout.stack_width()],
                features: Vec::new(),
                inputs: Vec::new(),
                normaliser: settings
                    .normalise_observations
                    .then(|| Normaliser::new(layout.width())),
            },
            commands: Vec::new(),
            left: Vec::new(),
            reached: Vec::new(),
            outcomes: vec![Outcome::Truncated; count],
            layout,
            actions,
        };
        envs.look()?;
        Ok(envs)
    }

    /// How many environments there are.
    #[allow(clippy::len_without_is_empty, reason = "there is always one")]
    pub fn len(&self) -> usize {
        self.outcomes.len()
    }

    /// What the policy decides.
    pub fn actions(&self) -> &ActionSpace {
        &self.actions
    }

    /// The width of a row of [`Self::inputs`].
    pub fn input_width(&self) -> usize {
        self.layout.width()
    }

    /// What to act on next, normalised.
    pub fn inputs(&self) -> &[f32] {
        &self.state.inputs
    }

    /// The features that the last step led to, before any restart. They are not normalised.
    pub fn reached(&self) -> &[f32] {
        &self.reached
    }

    /// How the last step ended.
    pub fn outcomes(&self) -> &[Outcome] {
        &self.outcomes
    }

    /// Steps every environment, and restarts those whose episodes end.
    pub fn step(&mut self, actions: &[f32], progress: &mut Progress) -> Result<(), Error> {
        self.actions.command(actions, &mut self.commands);
        self.batch.step(&self.commands)?;
        self.commands.copy_from_slice(self.batch.applied());
        progress.steps += self.len() as u64;
        self.check(self.batch.next_observations())?;
        for &(index, episode) in self.batch.finished() {
            progress.record(Metric::EpisodeReturn, episode.total_reward as f32);
            progress.record(Metric::EpisodeSteps, episode.steps as f32);
            self.state.episodes[index].restart(&mut self.state.started);
        }

        let width = self.commands.len() / self.len();
        let stacks = self.state.stacks.chunks_exact_mut(self.layout.stack_width());
        for (index, (stack, command)) in stacks.zip(self.commands.chunks_exact(width)).enumerate() {
            let seen = self.layout.observations();
            self.layout.push(
                stack,
                &self.batch.next_observations()[index * seen..][..seen],
                command,
            );
            let (step, episode) = (self.batch.steps()[index], &mut self.state.episodes[index]);
            let reward = step.reward as f32 * self.reward_scale;
            if !reward.is_finite() {
                return Err(Error::NotFinite {
                    task: self.task.name().into(),
                    what: "a reward".into(),
                });
            }
            progress.note_reward(reward);
            self.outcomes[index] = step.outcome;
            if step.outcome == Outcome::Continuing {
                episode.commands.extend_from_slice(command);
                if episode.cut == Some(episode.commands.len() / width) {
                    self.outcomes[index] = Outcome::Truncated;
                    episode.restart(&mut self.state.started);
                    self.batch.start(index, episode.number)?;
                }
            }
        }
        std::mem::swap(&mut self.left, &mut self.state.features);
        self.layout.encode(&self.state.stacks, &mut self.reached);
        self.look()
    }

    /// The last step, which took `actions`. Its inputs are not normalised.
    pub fn transitions<'a>(&'a self, actions: &'a [f32]) -> impl Iterator<Item = Transition<'a>> {
        let (width, action_width) = (self.input_width(), self.actions.width());
        self.batch.steps().iter().enumerate().map(move |(index, step)| Transition {
            input: &self.left[index * width..][..width],
            action: &actions[index * action_width..][..action_width],
            reward: step.reward as f32 * self.reward_scale,
            reached: &self.reached[index * width..][..width],
            outcome: self.outcomes[index],
        })
    }

    /// Normalises rows of features as [`Self::inputs`] are.
    pub fn normalise(&self, rows: &mut [f32]) {
        if let Some(normaliser) = &self.state.normaliser {
            normaliser.apply(rows);
        }
    }

    /// Takes over the statistics of another set of environments.
    pub fn normalise_like(&mut self, other: &Self) {
        self.state.normaliser.clone_from(&other.state.normaliser);
    }

    /// The policy whose scores are the first outputs of `network`.
    pub fn policy(&self, network: &Network) -> Policy {
        let mut shape = network.shape.clone();
        *shape.widths.last_mut().expect("a network has outputs") = self.actions.scores();
        let mut parameters = network.parameters.to_vec();
        parameters.truncate(shape.parameter_count());
        let (inputs, normaliser) = (self.layout.clone(), self.state.normaliser.clone());
        Policy { inputs, normaliser, shape, parameters, actions: self.actions.clone() }
    }

    /// Saves the episodes in progress, or brings a new set of environments to the saved point.
    pub fn persist(&mut self, name: &str, archive: &mut Archive) -> Result<(), Error> {
        archive.value(name, &mut self.state)?;
        if archive.is_restoring() { self.retrace() } else { Ok(()) }
    }

    /// Repeats each episode's commands, starting the episodes in the order that they had.
    fn retrace(&mut self) -> Result<(), Error> {
        let width = self.actions.commands();
        let mut episodes: Vec<_> = self.state.episodes.iter().enumerate().collect();
        episodes.sort_by_key(|(_, episode)| episode.number);
        self.actions.command(&vec![0.0; self.len() * self.actions.width()], &mut self.commands);
        let longest = episodes.iter().map(|(_, episode)| episode.commands.len() / width).max();
        for steps_left in (0..=longest.unwrap_or(0)).rev() {
            for &(index, episode) in &episodes {
                let Some(done) = episode.commands.len().checked_sub(steps_left * width) else {
                    continue;
                };
                if done == 0 {
                    self.batch.start(index, episode.number)?;
                }
                if let Some(command) = episode.commands.get(done..done + width) {
                    self.commands[index * width..][..width].copy_from_slice(command);
                }
            }
            if steps_left > 0 {
                self.batch.step(&self.commands)?;
            }
        }
        Ok(())
    }

    /// Restarts the stacks of new episodes, and computes the inputs.
    fn look(&mut self) -> Result<(), Error> {
        self.check(self.batch.observations())?;
        let State { stacks, features, inputs, normaliser, .. } = &mut self.state;
        let observations = self.batch.observations().chunks_exact(self.layout.observations());
        let rows = stacks.chunks_exact_mut(self.layout.stack_width()).zip(observations);
        for ((stack, observation), &outcome) in rows.zip(&self.outcomes) {
            if outcome != Outcome::Continuing {
                self.layout.start(stack, observation);
            }
        }
        self.layout.encode(stacks, features);
        inputs.clone_from(features);
        if let Some(normaliser) = normaliser {
            normaliser.observe(features);
            normaliser.apply(inputs);
        }
        Ok(())
    }

    fn check(&self, observations: &[f32]) -> Result<(), Error> {
        let Some(index) = observations.iter().position(|value| !value.is_finite()) else {
            return Ok(());
        };
        let name = self.task.interface().observations[index % self.layout.observations()].name;
        Err(Error::NotFinite {
            task: self.task.name().into(),
            what: format!("an observation {name:?}"),
        })
    }
}

impl Episode {
    fn restart(&mut self, started: &mut u64) {
        self.commands.clear();
        (self.number, self.cut) = (*started, None);
        *started += 1;
    }
}
