//! Default settings, derived from a plant's ranges.

use haltere_runtime::{Channel, Image, Interface, Side};
use heapless::Vec;

use super::{Adaptation, Exploration, FeatureSet, Head, MAX_HEADS, Rule, Settings};
use crate::features::{MAX_INPUTS, Span, Tiling};
use crate::{Curve, Error, Schedule, Trials};

/// The weights and the ring of default settings stay near these sizes, in `f32`s.
const WEIGHT_BUDGET: u32 = 8192;
const RING_BUDGET: u32 = 5600;
/// Enough rows for a table, which forgets nothing, and for a log where nothing is replayed.
const SHORT_RING: u32 = 64;
const LOG_RING: u32 = 256;
const STEP_SIZE: f32 = 0.3;
const SETTLED_STEP_SIZE: f32 = 0.1;
/// The options of a continuous action: its ends and its middle, or no correction and each bound.
const LEVELS: u16 = 3;

fn span(channel: &Channel<'_>) -> Span {
    Span { low: channel.low, high: channel.high, discrete: channel.discrete }
}

impl Settings {
    pub(crate) const EMPTY: Self = Self {
        task: heapless::String::new(),
        observations: 0,
        spans: Vec::new(),
        heads: Vec::new(),
        adaptation: None,
        features: FeatureSet::Custom(0),
        shared_value: false,
        rule: Rule::Q,
        exploration: Exploration::Epsilon(Schedule::constant(0.1)),
        step_size: Schedule::constant(STEP_SIZE),
        discount: 0.99,
        n_step: 1,
        replays: 0,
        ring: SHORT_RING,
        apply_every: 1,
        target_every: 0,
        masks: false,
    };

    /// For learning with no policy: a table if every observation is discrete, and otherwise
    /// tiles. Exploration and the step size fade over `horizon` steps.
    ///
    /// If the interface leaves an observation unbounded, set its [`spans`](Self::spans) after.
    pub fn from_scratch(interface: &Interface<'_>, horizon: u32) -> Result<Self, Error> {
        let mut settings = Self::blank(interface)?;
        // A table does not generalise, so every state must be tried for itself.
        let (rule, epsilon) =
            if settings.is_tabular() { (Rule::Q, 0.3) } else { (Rule::SarsaLambda(0.9), 0.1) };
        settings.exploration = Exploration::Epsilon(Schedule::linear(epsilon, 0.0, horizon));
        settings.step_size = Schedule::linear(STEP_SIZE, 0.0, horizon);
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
        let trials = Trials { steps: 200, baseline_every: 3, memory: 120, threshold: 1.0 };
        settings.adaptation = Some(Adaptation { policy, handicap: 0.3, trust: 3.0, trials });
        let epsilon = 0.03 / settings.heads.len() as f32;
        settings.exploration = Exploration::Epsilon(Schedule::constant(epsilon));
        settings.choose(Rule::Q);
        Ok(settings)
    }

    /// As [`adapting`](Self::adapting), for a learner that sees the channels in `image`'s order.
    /// `bounds` are in the interface's.
    pub fn adapting_bound(
        interface: &Interface<'_>,
        image: &Image,
        bounds: &[f32],
    ) -> Result<Self, Error> {
        let mut settings = Self::adapting(interface, image.id(), bounds)?;
        let heads = settings.heads.clone();
        for (to, (_, place)) in settings.heads.iter_mut().zip(image.bound(Side::Action, interface))
        {
            *to = heads.get(place).copied().unwrap_or(*to);
        }
        let places = image.bound(Side::Observation, interface);
        for (to, (_, place)) in settings.spans.iter_mut().zip(places) {
            *to = interface.observations.get(place).map_or(*to, span);
        }
        Ok(settings)
    }

    /// Lets the step size fall over `horizon` steps, for a spell of adapting whose end is known.
    /// The weights at that end are then steadier.
    pub fn settle_over(&mut self, horizon: u32) {
        self.step_size = Schedule::linear(self.step_size.at(0, 0), SETTLED_STEP_SIZE, horizon);
    }

    fn blank(interface: &Interface<'_>) -> Result<Self, Error> {
        let given = interface.actions.len() as u32;
        // Filled in place: rustc 1.95 miscompiles a push of each, in an incremental build at opt-level 1.
        let (mut heads, blank) =
            (Vec::new(), Head { span: Span::new(0.0, 0.0), options: 0, bound: 0.0 });
        let too_many = Error::ActionCount { limit: MAX_HEADS as u32, given };
        heads.resize(interface.actions.len(), blank).map_err(|_| too_many)?;
        for (head, channel) in heads.iter_mut().zip(interface.actions) {
            head.span = span(channel);
            head.options = channel.choices().map_or(LEVELS, |choices| choices.min(0xFFFF) as u16);
        }
        let given = interface.observations.len() as u32;
        let too_many = Error::TooManyObservations { limit: u16::MAX.into(), given };
        let mut spans = Vec::new();
        for channel in interface.observations.iter().take(MAX_INPUTS) {
            spans.push(span(channel)).map_err(|_| too_many)?;
        }
        let observations = given.try_into().map_err(|_| too_many)?;
        Ok(Self { observations, spans, heads, ..Self::EMPTY })
    }

    fn is_tabular(&self) -> bool {
        self.spans.iter().all(|span| span.discrete)
    }

    fn choose(&mut self, rule: Rule) {
        self.set_rule(rule);
        self.set_features(self.default_features());
    }

    /// Changes the rule, and sets the shared value, n-step, replay and the ring to suit it.
    /// Actor-critic gets Boltzmann exploration.
    pub fn set_rule(&mut self, rule: Rule) {
        self.rule = rule;
        self.shared_value = self.adaptation.is_some();
        if let Rule::ActorCritic(_) = rule {
            self.shared_value = true;
            let temperature = if self.adaptation.is_some() { 0.2 } else { 1.0 };
            self.exploration = Exploration::Boltzmann(Schedule::constant(temperature));
        }
        self.suit_replay();
    }

    /// Changes the features, and sets the first step size, n-step, replay and the ring to suit.
    pub fn set_features(&mut self, features: FeatureSet) {
        self.features = features;
        let (Curve::Constant(first)
        | Curve::Linear { from: first, .. }
        | Curve::Exponential { from: first, .. }
        | Curve::Power { from: first, .. }) = &mut self.step_size.curve;
        *first = match features {
            FeatureSet::Hidden(_) => STEP_SIZE / 3.0,
            _ => STEP_SIZE,
        };
        self.suit_replay();
    }

    fn suit_replay(&mut self) {
        let is_dense = matches!(self.features, FeatureSet::Fourier(_) | FeatureSet::Hidden(_));
        (self.n_step, self.replays) = match self.rule {
            Rule::SarsaLambda(_) | Rule::ActorCritic(_) => (1, 0),
            // A replayed next action is one that an older policy took.
            Rule::Sarsa if self.is_tabular() => (1, 0),
            Rule::Sarsa => (4, 0),
            // Off-policy replay is least stable where every update moves every value.
            _ if is_dense => (4, 0),
            _ if self.is_tabular() => (1, 4),
            // A discrete exploring step is a large one, and soon spoils a longer return.
            _ if self.heads.iter().any(|head| head.span.discrete) => (2, 8),
            _ => (3, 8),
        };
        let most = self.row_shape().map_or(0, |row| RING_BUDGET / row.width() as u32).max(16);
        self.ring = match self.replays {
            _ if self.is_tabular() => most.min(SHORT_RING),
            0 => most.min(LOG_RING),
            _ => most,
        };
    }

    /// How many features fit the default memory under the present rule, copies and exploration.
    fn feature_budget(&self) -> u32 {
        let is_doubled = matches!(self.rule, Rule::DoubleQ | Rule::SarsaLambda(_));
        let copies = 1 + u32::from(self.apply_every > 1) + u32::from(self.target_every > 0);
        let columns = (self.options() + u32::from(self.shared_value)) << u32::from(is_doubled);
        (WEIGHT_BUDGET / (columns * copies + self.explorer_columns()).max(1)).max(64)
    }

    /// A table if every observation is discrete, and otherwise tiles.
    pub fn default_features(&self) -> FeatureSet {
        if self.is_tabular() { self.default_grid() } else { self.default_tiles() }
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
