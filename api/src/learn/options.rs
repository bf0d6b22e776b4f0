//! The options that change a learner's default settings.

use haltere_learn::{Exploration, FeatureSet, Rule, Schedule, Settings};

use crate::{Error, Result};

/// The update rule.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Learner {
    Q,
    DoubleQ,
    Sarsa,
    ExpectedSarsa,
    /// True online Sarsa(λ)
    SarsaLambda,
    ActorCritic,
}

/// What values are linear in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Features {
    /// One state for each discrete value, and a grid over continuous ones
    Table,
    Tiles,
    Fourier,
    /// The policy's last hidden layer
    Hidden,
}

/// Each is the option of `haltere learn` that has its name, and by default is derived from the task.
#[derive(Clone, Debug, Default, PartialEq)]
#[allow(missing_docs)]
pub struct LearnerOptions {
    pub learner: Option<Learner>,
    pub features: Option<Features>,
    pub alpha: Option<Schedule>,
    pub gamma: Option<f32>,
    pub lambda: Option<f32>,
    pub exploration: Option<Exploration>,
    pub n_step: Option<u8>,
    pub replays: Option<u8>,
    pub ring: Option<u32>,
    pub apply_every: Option<u32>,
    pub target_every: Option<u32>,
    pub bins: Option<u16>,
    pub tilings: Option<u8>,
    pub tiles: Vec<u8>,
    pub cells: Option<u32>,
    pub order: Option<u8>,
    pub levels: Option<u16>,
    pub bound: Vec<f32>,
    pub range: Vec<String>,
    pub baseline_every: Option<u16>,
}

fn set<T>(setting: &mut T, value: Option<T>) {
    if let Some(value) = value {
        *setting = value;
    }
}

fn needs(option: &str, what: &str) -> Error {
    refusal!("{option} would have no effect").with_hint(format!("use it with {what}"))
}

impl LearnerOptions {
    /// Changes `settings`, which are defaults or, if `resumed`, those of saved state. `hidden` is
    /// the width of the policy's last hidden layer.
    pub(super) fn apply(&self, settings: &mut Settings, resumed: bool, hidden: u16) -> Result<()> {
        self.apply_actions(settings)?;
        self.apply_rule(settings)?;
        set(&mut settings.apply_every, self.apply_every);
        set(&mut settings.target_every, self.target_every);
        // The default number of features depends on all of the above.
        self.apply_features(settings, resumed, hidden)?;
        set(&mut settings.step_size, self.alpha);
        set(&mut settings.discount, self.gamma);
        set(&mut settings.n_step, self.n_step);
        set(&mut settings.replays, self.replays);
        settings.ring = self.ring.unwrap_or(settings.ring.max(u32::from(settings.n_step) + 2));
        Ok(())
    }

    fn apply_actions(&self, settings: &mut Settings) -> Result<()> {
        match (&mut settings.adaptation, self.baseline_every) {
            (Some(adaptation), every) => set(&mut adaptation.trials.baseline_every, every),
            (None, Some(_)) => return Err(needs("--baseline-every", "a POLICY")),
            (None, None) if !self.bound.is_empty() => return Err(needs("--bound", "a POLICY")),
            (None, None) => {}
        }
        let actions = settings.heads.len();
        if self.bound.len() > 1 && self.bound.len() != actions {
            return Err(refusal!(
                "--bound has {} numbers, and the task has {actions} actions",
                self.bound.len()
            ));
        }
        for (head, &bound) in settings.heads.iter_mut().zip(self.bound.iter().cycle()) {
            head.bound = bound;
        }
        if self.levels.is_some() && settings.heads.iter().all(|head| head.span.discrete) {
            return Err(needs("--levels", "a task that has a continuous action"));
        }
        for head in settings.heads.iter_mut().filter(|head| !head.span.discrete) {
            set(&mut head.options, self.levels);
        }
        Ok(())
    }

    fn apply_rule(&self, settings: &mut Settings) -> Result<()> {
        let wants_replay = self.replays.is_some_and(|replays| replays > 0)
            || self.n_step.is_some_and(|n| n > 1)
            || self.apply_every.is_some()
            || self.target_every.is_some();
        let implied = self.lambda.map(|_| Learner::SarsaLambda);
        let has_trace = matches!(settings.rule, Rule::SarsaLambda(_));
        let implied = implied.or((wants_replay && has_trace).then_some(Learner::Q));
        if let Some(learner) = self.learner.or(implied) {
            settings.set_rule(match learner {
                Learner::SarsaLambda => Rule::SarsaLambda(self.lambda.unwrap_or(0.9)),
                _ if self.lambda.is_some() => return Err(needs("--lambda", "sarsa-lambda")),
                Learner::Q => Rule::Q,
                Learner::DoubleQ => Rule::DoubleQ,
                Learner::Sarsa => Rule::Sarsa,
                Learner::ExpectedSarsa => Rule::ExpectedSarsa,
                Learner::ActorCritic => Rule::ActorCritic(1.0),
            });
        }
        set(&mut settings.exploration, self.exploration);
        Ok(())
    }

    fn apply_features(&self, settings: &mut Settings, resumed: bool, hidden: u16) -> Result<()> {
        let sizes_tiles = self.tilings.is_some() || self.cells.is_some() || !self.tiles.is_empty();
        let implied = [
            (self.bins.is_some(), Features::Table, "--bins"),
            (sizes_tiles, Features::Tiles, "--tilings, --tiles or --cells"),
            (self.order.is_some(), Features::Fourier, "--order"),
        ];
        let mut kind = self.features;
        for (_, implied, option) in implied.into_iter().filter(|(is_given, ..)| *is_given) {
            if *kind.get_or_insert(implied) != implied {
                return Err(needs(option, "only the --features that it is for"));
            }
        }
        let is_too_wide = usize::from(settings.observations) > settings.spans.len();
        let mut features = match kind {
            None if resumed => return Ok(()),
            Some(Features::Hidden) => FeatureSet::Hidden(hidden),
            None if is_too_wide && hidden > 0 => FeatureSet::Hidden(hidden),
            None => settings.default_features(),
            Some(Features::Table) => settings.default_grid(),
            Some(Features::Tiles) => settings.default_tiles(),
            Some(Features::Fourier) => settings.default_fourier(),
        };
        match &mut features {
            FeatureSet::Grid(bins) => set(bins, self.bins),
            FeatureSet::Fourier(order) => set(order, self.order),
            FeatureSet::Tiles(tiling) => {
                set(&mut tiling.tilings, self.tilings);
                set(&mut tiling.cells, self.cells);
                tiling.across = match self.tiles[..] {
                    [] => tiling.across,
                    [each] => [each; 2],
                    [even, odd] => [even, odd],
                    _ => return Err(refusal!("--tiles takes one number or two")),
                };
            }
            FeatureSet::Hidden(_) | FeatureSet::Custom(_) => {}
        }
        settings.set_features(features);
        Ok(())
    }
}
