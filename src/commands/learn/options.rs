//! The options that change a learner's default settings.

use anyhow::{Result, anyhow, bail};
use clap::ValueEnum;
use haltere_learn::{Exploration, FeatureSet, Rule, Schedule, Settings};

use crate::failure::hinted;

#[derive(Clone, Copy, ValueEnum)]
enum Learner {
    #[value(alias = "q-learning")]
    Q,
    DoubleQ,
    Sarsa,
    ExpectedSarsa,
    /// True online Sarsa(λ)
    SarsaLambda,
    ActorCritic,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Features {
    /// One state for each discrete value, and a grid over continuous ones
    #[value(alias = "grid", alias = "discrete")]
    Table,
    Tiles,
    Fourier,
    /// The policy's last hidden layer
    Hidden,
}

/// Each is left at a default that is derived from the task.
#[derive(clap::Args)]
#[command(next_help_heading = "The learner (defaults are derived from the task)")]
#[group(skip)]
pub struct LearnerOptions {
    /// The update rule
    #[arg(long, value_name = "L", ignore_case = true)]
    learner: Option<Learner>,
    /// What values are linear in
    #[arg(long, ignore_case = true)]
    features: Option<Features>,
    /// The share of its error by which a value moves: a number, or a schedule such as
    /// linear:0.3:0:30000, exponential:FROM:FLOOR:HALF_LIFE or power:FROM:POWER:SCALE. Add
    /// :episodes to count those instead of steps
    #[arg(long, value_name = "SCHEDULE")]
    alpha: Option<Schedule>,
    /// The discount
    #[arg(long)]
    gamma: Option<f32>,
    /// The trace decay of sarsa-lambda
    #[arg(long)]
    lambda: Option<f32>,
    /// Explore ε-greedily
    #[arg(long, value_name = "SCHEDULE", group = "exploration")]
    epsilon: Option<Schedule>,
    /// Explore by Boltzmann, at this temperature
    #[arg(long, value_name = "SCHEDULE", group = "exploration")]
    boltzmann: Option<Schedule>,
    /// Explore by pursuit, at a rate such as 0.1
    #[arg(long, value_name = "RATE", group = "exploration")]
    pursuit: Option<f32>,
    /// Adapt ε by VDBE, with a σ such as 0.1
    #[arg(long, value_name = "SIGMA", group = "exploration")]
    vdbe: Option<f32>,
    /// Adapt ε by ε-BMC, with a prior strength from 1 to 25
    #[arg(long, value_name = "STRENGTH", group = "exploration")]
    bmc: Option<f32>,
    /// How many rewards a target sums
    #[arg(long, value_name = "N")]
    n_step: Option<u8>,
    /// Updates from the ring at each step
    #[arg(long, value_name = "N")]
    replays: Option<u8>,
    /// The rows of the ring
    #[arg(long, value_name = "N")]
    ring: Option<u32>,
    /// Accumulate updates, and apply them once in this many steps
    #[arg(long, value_name = "N")]
    apply_every: Option<u32>,
    /// Take targets from a copy that is refreshed once in this many steps
    #[arg(long, value_name = "N")]
    target_every: Option<u32>,
    /// The bins of a table, for each continuous observation
    #[arg(long, value_name = "N")]
    bins: Option<u16>,
    /// How many shifted grids of tiles
    #[arg(long, value_name = "N")]
    tilings: Option<u8>,
    /// Tiles across each range; with two numbers, half of the grids get each
    #[arg(long, value_name = "N[,N]", value_delimiter = ',')]
    tiles: Vec<u8>,
    /// The cells that tiles are hashed into
    #[arg(long, value_name = "N")]
    cells: Option<u32>,
    /// The order of the Fourier basis
    #[arg(long, value_name = "N")]
    order: Option<u8>,
    /// The options for each continuous action
    #[arg(long, value_name = "N")]
    levels: Option<u16>,
    /// How far each action may be from the policy's: one number, or one for each [default: its
    /// whole range]
    #[arg(long, value_name = "B[,B...]", value_delimiter = ',', allow_hyphen_values = true)]
    pub bound: Vec<f32>,
    /// The range of an observation that features divide [default: the task's, or what is seen]
    #[arg(long, value_name = "NAME=LOW:HIGH")]
    pub range: Vec<String>,
    /// Give the flashed policy one trial in this many
    #[arg(long, value_name = "N")]
    baseline_every: Option<u16>,
}

fn set<T>(setting: &mut T, value: Option<T>) {
    if let Some(value) = value {
        *setting = value;
    }
}

fn needs(option: &str, what: &str) -> anyhow::Error {
    hinted(anyhow!("{option} would have no effect"), format!("use it with {what}"))
}

impl LearnerOptions {
    /// Changes `settings`, which are defaults or, if `resumed`, those of saved state. `hidden` is
    /// the width of the policy's last hidden layer.
    pub fn apply(&self, settings: &mut Settings, resumed: bool, hidden: u16) -> Result<()> {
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
            bail!("--bound has {} numbers, and the task has {actions} actions", self.bound.len());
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
        let explorations = [
            self.epsilon.map(Exploration::Epsilon),
            self.boltzmann.map(Exploration::Boltzmann),
            self.pursuit.map(Exploration::Pursuit),
            self.vdbe.map(Exploration::Vdbe),
            self.bmc.map(Exploration::Bmc),
        ];
        set(&mut settings.exploration, explorations.into_iter().flatten().next());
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
                    _ => bail!("--tiles takes one number or two"),
                };
            }
            FeatureSet::Hidden(_) | FeatureSet::Custom(_) => {}
        }
        settings.set_features(features);
        Ok(())
    }
}
