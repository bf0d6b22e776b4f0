//! Default settings, derived from a plant's ranges.

use haltere_runtime::{Channel, Interface};
use heapless::Vec;

use super::{Adaptation, Exploration, FeatureSet, Head, MAX_HEADS, Rule, Settings};
use crate::features::{MAX_INPUTS, Span, Tiling};
use crate::{Error, Schedule, Trials};

/// The weights and the ring of default settings stay near these sizes, in `f32`s.
const WEIGHT_BUDGET: u32 = 8192;
const RING_BUDGET: u32 = 3584;
/// A table learns each state by itself, so it needs little memory of the past.
const TABLE_RING: u32 = 96;
/// The options of a continuous action: its ends and its middle, or no correction and each bound.
const LEVELS: u16 = 3;

fn span(channel: &Channel<'_>) -> Span {
    Span { low: channel.low, high: channel.high, discrete: channel.discrete }
}

impl Settings {
    /// For learning with no policy: a table if every observation is discrete, and otherwise
    /// tiles. Exploration and the step size fade over `horizon` steps.
    ///
    /// If the interface leaves an observation unbounded, set its [`spans`](Self::spans) after.
    pub fn from_scratch(interface: &Interface<'_>, horizon: u32) -> Result<Self, Error> {
        let mut settings = Self::blank(interface)?;
        settings.exploration = Exploration::Epsilon(Schedule::linear(0.1, 0.0, horizon));
        settings.step_size = Schedule::linear(0.3, 0.0, horizon);
        let rule = if settings.is_tabular() { Rule::Q } else { Rule::SarsaLambda(0.9) };
        settings.choose(rule);
        Ok(settings)
    }

    /// For adapting the policy whose image has the identity `policy`. Each action may be moved at
    /// most its entry in `bounds` away from the policy's: there is no default for that.
    ///
    /// Learning never stops, so a later fault is learned as well.
    pub fn adapting(interface: &Interface<'_>, policy: u32, bounds: &[f32]) -> Result<Self, Error> {
        let mut settings = Self::blank(interface)?;
        Error::check_len(settings.heads.len(), bounds.len())?;
        for (head, &bound) in settings.heads.iter_mut().zip(bounds) {
            head.bound = bound;
            if bound == 0.0 && !head.span.discrete {
                head.options = 1;
            }
        }
        let trials = Trials { steps: 200, baseline_every: 6, memory: 50, threshold: 1.0 };
        settings.adaptation = Some(Adaptation { policy, handicap: 0.3, trust: 0.5, trials });
        let epsilon = 0.1 / settings.heads.len() as f32;
        settings.exploration = Exploration::Epsilon(Schedule::constant(epsilon));
        settings.choose(Rule::Q);
        Ok(settings)
    }

    fn blank(interface: &Interface<'_>) -> Result<Self, Error> {
        let given = interface.actions.len() as u32;
        let mut heads = Vec::new();
        for channel in interface.actions {
            let options = channel.choices().map_or(LEVELS, |choices| choices.min(0xFFFF) as u16);
            let head = Head { span: span(channel), options, bound: 0.0 };
            heads.push(head).map_err(|_| Error::ActionCount { limit: MAX_HEADS as u32, given })?;
        }
        let given = interface.observations.len() as u32;
        let too_many = Error::TooManyObservations { limit: u16::MAX.into(), given };
        let mut spans = Vec::new();
        for channel in interface.observations.iter().take(MAX_INPUTS) {
            spans.push(span(channel)).map_err(|_| too_many)?;
        }
        Ok(Self {
            observations: given.try_into().map_err(|_| too_many)?,
            spans,
            heads,
            adaptation: None,
            features: FeatureSet::Custom(0),
            shared_value: false,
            rule: Rule::Q,
            exploration: Exploration::Epsilon(Schedule::constant(0.1)),
            step_size: Schedule::constant(0.3),
            discount: 0.99,
            n_step: 1,
            replays: 0,
            ring: TABLE_RING,
            apply_every: 1,
            target_every: 0,
            masks: false,
        })
    }

    fn is_tabular(&self) -> bool {
        self.spans.iter().all(|span| span.discrete)
    }

    fn choose(&mut self, rule: Rule) {
        self.set_rule(rule);
        self.set_features(if self.is_tabular() {
            self.default_grid()
        } else {
            self.default_tiles()
        });
    }

    /// Changes the rule, and with it replay, n-step and the shared value to what suits it.
    pub fn set_rule(&mut self, rule: Rule) {
        self.rule = rule;
        self.shared_value = self.adaptation.is_some();
        (self.n_step, self.replays) = match rule {
            Rule::SarsaLambda(_) | Rule::ActorCritic(_) => (1, 0),
            // A replayed next action is one that an older policy took.
            Rule::Sarsa => (if self.is_tabular() { 1 } else { 4 }, 0),
            _ if self.is_tabular() => (1, 4),
            _ => (2, 8),
        };
        if let Rule::ActorCritic(_) = rule {
            self.shared_value = true;
            let temperature = if self.adaptation.is_some() { 0.2 } else { 1.0 };
            self.exploration = Exploration::Boltzmann(Schedule::constant(temperature));
        }
    }

    /// Changes the features, and with them the ring's length to what suits its rows.
    pub fn set_features(&mut self, features: FeatureSet) {
        self.features = features;
        let hidden = if let FeatureSet::Hidden(width) = features { width.into() } else { 0 };
        let row = 2 + u32::from(self.observations) + 2 * self.heads.len() as u32 + hidden;
        let is_short = self.is_tabular() || self.replays == 0;
        self.ring = if is_short { TABLE_RING } else { (RING_BUDGET / row).max(16) };
    }

    /// How many features fit the default memory under the present rule.
    fn feature_budget(&self) -> u32 {
        let options: u32 = self.heads.iter().map(|head| u32::from(head.options)).sum();
        let is_doubled = matches!(self.rule, Rule::DoubleQ | Rule::SarsaLambda(_));
        let pursues = matches!(self.exploration, Exploration::Pursuit(_));
        let copies = 1 + u32::from(self.apply_every > 1) + u32::from(self.target_every > 0);
        let columns = (options + u32::from(self.shared_value)) * (copies << u32::from(is_doubled))
            + if pursues {
                options
            } else {
                u32::from(matches!(self.exploration, Exploration::Vdbe(_)))
            };
        (WEIGHT_BUDGET / columns.max(1)).max(64)
    }

    /// The most divisions of each input, from `least` to `most`, that make at most `cells`.
    fn divisions(&self, cells: u32, least: u8, most: u8) -> u8 {
        let inputs = self.spans.iter().filter(|span| !span.discrete).count() as u32;
        let fits = |each: &u8| u32::from(*each).checked_pow(inputs).is_some_and(|all| all <= cells);
        (least..=most).rev().find(fits).unwrap_or(least)
    }

    /// A table that fits the default memory.
    pub fn default_grid(&self) -> FeatureSet {
        FeatureSet::Grid(self.divisions(self.feature_budget(), 2, 24).into())
    }

    /// Tiles that fit the default memory. More inputs get coarser ones, so that each is visited.
    pub fn default_tiles(&self) -> FeatureSet {
        let across = if self.adaptation.is_some() {
            let fine = self.divisions(2048, 2, 12);
            [fine.div_ceil(2), fine]
        } else {
            [self.divisions(1024, 2, 8); 2]
        };
        FeatureSet::Tiles(Tiling { tilings: 8, across, cells: self.feature_budget() })
    }

    /// A Fourier basis of at most about 256 features.
    pub fn default_fourier(&self) -> FeatureSet {
        FeatureSet::Fourier(self.divisions(256, 2, 6) - 1)
    }
}
