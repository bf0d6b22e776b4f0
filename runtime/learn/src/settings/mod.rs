//! Everything about a learner, as data.

mod check;
mod defaults;
mod record;

use heapless::Vec;
use serde::{Deserialize, Serialize};

pub(crate) use self::check::Layout;
use crate::features::{BuiltIn, Fourier, Grid, Identity, MAX_INPUTS, Span, Tiles, Tiling};
use crate::{Error, Schedule, Trials};

/// The most action channels that a learner takes.
pub const MAX_HEADS: usize = 12;

/// Everything about a learner. Start from [`from_scratch`](Self::from_scratch) or
/// [`adapting`](Self::adapting), and change what you need.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Settings {
    /// The name of the task, which tells a host what the columns of a log are. It may be empty.
    pub task: heapless::String<48>,
    /// How many numbers an observation has.
    pub observations: u16,
    /// The range of each, for the features that need them.
    pub spans: Vec<Span, MAX_INPUTS>,
    /// One for each action channel.
    pub heads: Vec<Head, MAX_HEADS>,
    /// The policy to adapt. Without one, it learns from scratch.
    pub adaptation: Option<Adaptation>,
    /// What values are linear in.
    pub features: FeatureSet,
    /// Whether all actions share a state value, so that each learns only its difference from it.
    pub shared_value: bool,
    /// The update.
    pub rule: Rule,
    /// How actions are chosen while learning.
    pub exploration: Exploration,
    /// The share of its error by which a value moves, at most one.
    pub step_size: Schedule,
    /// γ.
    pub discount: f32,
    /// How many rewards a target sums before it bootstraps.
    pub n_step: u8,
    /// Updates from the ring for each new transition.
    pub replays: u8,
    /// How many rows the ring holds.
    pub ring: u32,
    /// Above one, updates accumulate in a copy and take effect once in this many steps.
    pub apply_every: u32,
    /// Above zero, targets come from a copy that is refreshed once in this many steps.
    pub target_every: u32,
    /// Whether [`Learner::allow`](crate::Learner::allow) may mask actions. The ring then keeps the
    /// masks, so that targets respect them.
    pub masks: bool,
}

/// The options for one action channel. Each has its own column of weights.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Head {
    /// The action's range, which nothing that the learner does leaves.
    pub span: Span,
    /// A discrete action has one option for each value. A continuous one has this many levels
    /// across its range or, when adapting, an odd number of corrections: none, then −, +, −, + and
    /// so on out to the bound.
    pub options: u16,
    /// When adapting, how far the action may be from the policy's. Zero leaves it alone.
    pub bound: f32,
}

/// How a flashed policy is adapted.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Adaptation {
    /// The identity of the policy's image.
    pub policy: u32,
    /// How much better another option must look before it replaces the policy's, in mean rewards.
    pub handicap: f32,
    /// For a discrete action, the further handicap of an option that the policy dislikes by its
    /// usual margin.
    pub trust: f32,
    /// How the result is compared with the flashed policy.
    pub trials: Trials,
}

/// The built-in features, and a mark for your own.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum FeatureSet {
    /// A table: one state for each value of a discrete observation, and this many bins for each
    /// continuous one.
    Grid(u16),
    /// Tile coding.
    Tiles(Tiling),
    /// A Fourier basis of this order.
    Fourier(u8),
    /// The policy's last hidden layer, which is this wide.
    Hidden(u16),
    /// Those given to [`Learner::with_features`](crate::Learner::with_features). Change the number
    /// when their meaning changes, so that older saved state is refused.
    Custom(u32),
}

/// What a value is moved towards.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Rule {
    /// The best next action's value.
    Q,
    /// One estimate's value of the other's best next action. It takes twice the weights.
    DoubleQ,
    /// The value of the next action taken.
    Sarsa,
    /// The mean next value under exploration.
    ExpectedSarsa,
    /// True online Sarsa(λ), with this λ. A step visits every weight.
    SarsaLambda(f32),
    /// One-step actor-critic, whose actor's step size is this multiple of the critic's.
    ActorCritic(f32),
}

/// How actions are chosen while learning.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Exploration {
    /// ε-greedy.
    Epsilon(Schedule),
    /// Boltzmann, at this temperature.
    Boltzmann(Schedule),
    /// Pursuit at this rate. It keeps a probability for each feature and option.
    Pursuit(f32),
    /// ε-greedy by VDBE with this σ. It keeps an ε for each feature.
    Vdbe(f32),
    /// ε-greedy by ε-BMC with this prior strength.
    Bmc(f32),
}

impl Settings {
    /// The built-in features that these settings name.
    pub fn built_in_features(&self) -> Result<BuiltIn, Error> {
        let features = match self.features {
            FeatureSet::Grid(bins) => Grid::new(self.usable_spans()?, bins).map(BuiltIn::Grid),
            FeatureSet::Tiles(tiles) => Tiles::new(self.usable_spans()?, tiles).map(BuiltIn::Tiles),
            FeatureSet::Fourier(order) => {
                Fourier::new(self.usable_spans()?, order).map(BuiltIn::Fourier)
            }
            FeatureSet::Hidden(width) => Some(BuiltIn::Identity(Identity(width))),
            FeatureSet::Custom(_) => None,
        };
        features.ok_or(Error::InvalidFeatures)
    }

    fn usable_spans(&self) -> Result<&[Span], Error> {
        let given = self.observations.into();
        if given > MAX_INPUTS as u32 {
            return Err(Error::TooManyObservations { limit: MAX_INPUTS as u32, given });
        }
        Error::check_len(self.observations.into(), self.spans.len())?;
        match self.spans.iter().position(|span| !span.is_usable()) {
            Some(index) => Err(Error::UnboundedObservation { index: index as u32 }),
            None => Ok(&self.spans),
        }
    }
}
