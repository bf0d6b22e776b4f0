//! From a network's outputs to a plant's commands.

use haltere_runtime::{Channel, Interface};
use haltere_sim::Task;
use serde::{Deserialize, Serialize};

use crate::distributions::{argmax, spans};
use crate::{Algorithm, Error};

/// The most choices that one branch may have.
const MAX_CHOICES: usize = 4096;

/// What a policy decides. A network gives *scores*, which stand for an *action* (from -1 to 1, or
/// an index for each branch), which stands for a *command* in the plant's units.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[allow(missing_docs)]
pub enum ActionSpace {
    /// The command is `centre + reach * action`.
    Continuous { squash: Squash, centre: Vec<f32>, reach: Vec<f32> },
    /// The command is the chosen rows of all branches, one after another.
    Choices(Vec<Branch>),
}

/// How a score is brought within -1 to 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[allow(missing_docs)]
pub enum Squash {
    Tanh,
    Clip,
}

/// How DQN chooses among the levels of several actions.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Grid {
    /// One choice among all combinations.
    Joint,
    /// One choice for each action (Tavakoli et al. 2018).
    Branching,
}

/// One decision.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Branch {
    /// The commands that each choice stands for.
    pub rows: Vec<Vec<f32>>,
    /// Whether they are all whole numbers by the plant's account.
    pub discrete: bool,
}

impl ActionSpace {
    /// For an algorithm that needs every action to be continuous.
    pub fn continuous(task: &Task, algorithm: Algorithm, squash: Squash) -> Result<Self, Error> {
        let channels = bounded(task)?;
        if let Some(channel) = channels.iter().find(|channel| channel.discrete) {
            let others = if channels.iter().all(|channel| channel.discrete) {
                "dqn, ppo, a2c or a3c"
            } else {
                "dqn"
            };
            return Err(Error::setting(
                format!(
                    "{algorithm} cannot choose {}'s discrete action {:?}",
                    task.name(),
                    channel.name
                ),
                format!("use --algo {others}"),
            ));
        }
        let (centre, reach) = channels.iter().map(centre_and_reach).unzip();
        Ok(Self::Continuous { squash, centre, reach })
    }

    /// For an algorithm that takes all-continuous or all-discrete actions.
    pub fn either(task: &Task, algorithm: Algorithm) -> Result<Self, Error> {
        if task.interface().actions.iter().all(|channel| channel.discrete) {
            Self::grid(task, 2, Grid::Branching)
        } else {
            Self::continuous(task, algorithm, Squash::Clip)
        }
    }

    /// Choices for any actions: a continuous one gets `levels` evenly spaced commands.
    pub fn grid(task: &Task, levels: usize, grid: Grid) -> Result<Self, Error> {
        let channels = bounded(task)?;
        let counts =
            channels.iter().map(|channel| channel.choices().map_or(levels, |count| count as usize));
        let widest = match grid {
            Grid::Joint => counts.clone().fold(1, usize::saturating_mul),
            Grid::Branching => counts.clone().max().unwrap_or(1),
        };
        if widest > MAX_CHOICES {
            return Err(Error::setting(
                format!(
                    "{} would have {widest} choices at once, and the limit is {MAX_CHOICES}",
                    task.name()
                ),
                "use grid=branching, or fewer levels",
            ));
        }
        let branches = channels.iter().zip(counts).map(|(channel, count)| {
            let (low, high) = (f64::from(channel.low), f64::from(channel.high));
            let level = |at| low + (high - low) * at as f64 / (count - 1).max(1) as f64;
            Branch {
                rows: (0..count).map(|at| vec![level(at) as f32]).collect(),
                discrete: channel.discrete,
            }
        });
        Ok(Self::Choices(match grid {
            Grid::Branching => branches.collect(),
            Grid::Joint => branches.reduce(combine).into_iter().collect(),
        }))
    }

    /// The width of an action.
    pub fn width(&self) -> usize {
        match self {
            Self::Continuous { centre, .. } => centre.len(),
            Self::Choices(branches) => branches.len(),
        }
    }

    /// The width of a command.
    pub fn commands(&self) -> usize {
        match self {
            Self::Continuous { centre, .. } => centre.len(),
            Self::Choices(branches) => branches.iter().map(|branch| branch.rows[0].len()).sum(),
        }
    }

    /// How many scores a network gives.
    pub fn scores(&self) -> usize {
        self.branches().map_or(self.width(), |branches| branches.iter().sum())
    }

    /// How many choices each branch has, if the actions are choices.
    pub fn branches(&self) -> Option<Vec<usize>> {
        let Self::Choices(branches) = self else { return None };
        Some(branches.iter().map(|branch| branch.rows.len()).collect())
    }

    /// The best action for each row of `scores`.
    pub fn greedy(&self, scores: &[f32]) -> Vec<f32> {
        match (self, self.branches()) {
            (_, Some(branches)) => {
                let rows = scores.chunks_exact(self.scores());
                rows.flat_map(|row| spans(&branches).map(|span| argmax(&row[span]) as f32))
                    .collect()
            }
            (Self::Continuous { squash: Squash::Tanh, .. }, _) => {
                scores.iter().map(|score| score.tanh()).collect()
            }
            _ => scores.to_vec(),
        }
    }

    /// Replaces `commands` with those for each row of `actions`. They never leave the bounds.
    pub fn command(&self, actions: &[f32], commands: &mut Vec<f32>) {
        commands.clear();
        match self {
            Self::Continuous { centre, reach, .. } => {
                let rows = actions.iter().zip(centre.iter().zip(reach).cycle());
                commands.extend(
                    rows.map(|(action, (centre, reach))| centre + reach * action.clamp(-1.0, 1.0)),
                );
            }
            Self::Choices(branches) => {
                for (&choice, branch) in actions.iter().zip(branches.iter().cycle()) {
                    commands.extend_from_slice(&branch.rows[choice as usize]);
                }
            }
        }
    }
}

fn bounded(task: &Task) -> Result<&'static [Channel<'static>], Error> {
    let Interface { observations, actions: channels, .. } = task.interface();
    if observations.is_empty() || channels.is_empty() {
        return Err(Error::setting(
            format!("{} has nothing to observe or nothing to command", task.name()),
            "give the plant's interface at least one observation and one action",
        ));
    }
    match channels
        .iter()
        .find(|channel| !(0.0..f32::INFINITY).contains(&(channel.high - channel.low)))
    {
        None => Ok(channels),
        Some(Channel { name, low, high, .. }) => Err(Error::setting(
            format!("{}'s action {name:?} runs from {low} to {high}", task.name()),
            "give every action finite bounds in the plant's interface",
        )),
    }
}

/// The reach is rounded down, so that neither end of it passes a bound.
fn centre_and_reach(channel: &Channel) -> (f32, f32) {
    let centre = channel.low.midpoint(channel.high);
    let mut reach = (channel.high - centre).min(centre - channel.low);
    while centre + reach > channel.high || centre - reach < channel.low {
        reach = reach.next_down();
    }
    (centre, reach)
}

fn combine(first: Branch, second: Branch) -> Branch {
    let rows = first
        .rows
        .iter()
        .flat_map(|left| second.rows.iter().map(move |right| [&left[..], right].concat()));
    Branch { rows: rows.collect(), discrete: first.discrete && second.discrete }
}
