//! The options that change a learner's default settings.

use clap::ValueEnum;
use haltere_api::learn::{self, Exploration, Schedule};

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
pub struct LearnerArgs {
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
    bound: Vec<f32>,
    /// The range of an observation that features divide [default: the task's, or what is seen]
    #[arg(long, value_name = "NAME=LOW:HIGH")]
    range: Vec<String>,
    /// Give the flashed policy one trial in this many
    #[arg(long, value_name = "N")]
    baseline_every: Option<u16>,
}

/// Reads options of the learner, such as `--alpha=0.1`, as `learn` does.
pub fn parse_learner(options: &[String]) -> haltere_api::Result<learn::LearnerOptions> {
    let command = clap::Command::new("learn").no_binary_name(true).disable_help_flag(true);
    let matches = <LearnerArgs as clap::Args>::augment_args(command).try_get_matches_from(options);
    let args = matches.and_then(|it| <LearnerArgs as clap::FromArgMatches>::from_arg_matches(&it));
    args.map(Into::into).map_err(|error| {
        let text = error.to_string();
        let problem = text.split("\n\n").next().unwrap_or_default().trim_start_matches("error: ");
        refusal!("{problem}").with_hint("`haltere learn --help` lists the learner's options")
    })
}

impl From<LearnerArgs> for learn::LearnerOptions {
    fn from(args: LearnerArgs) -> Self {
        let explorations = [
            args.epsilon.map(Exploration::Epsilon),
            args.boltzmann.map(Exploration::Boltzmann),
            args.pursuit.map(Exploration::Pursuit),
            args.vdbe.map(Exploration::Vdbe),
            args.bmc.map(Exploration::Bmc),
        ];
        Self {
            learner: args.learner.map(|learner| match learner {
                Learner::Q => learn::Learner::Q,
                Learner::DoubleQ => learn::Learner::DoubleQ,
                Learner::Sarsa => learn::Learner::Sarsa,
                Learner::ExpectedSarsa => learn::Learner::ExpectedSarsa,
                Learner::SarsaLambda => learn::Learner::SarsaLambda,
                Learner::ActorCritic => learn::Learner::ActorCritic,
            }),
            features: args.features.map(|features| match features {
                Features::Table => learn::Features::Table,
                Features::Tiles => learn::Features::Tiles,
                Features::Fourier => learn::Features::Fourier,
                Features::Hidden => learn::Features::Hidden,
            }),
            exploration: explorations.into_iter().flatten().next(),
            alpha: args.alpha,
            gamma: args.gamma,
            lambda: args.lambda,
            n_step: args.n_step,
            replays: args.replays,
            ring: args.ring,
            apply_every: args.apply_every,
            target_every: args.target_every,
            bins: args.bins,
            tilings: args.tilings,
            tiles: args.tiles,
            cells: args.cells,
            order: args.order,
            levels: args.levels,
            bound: args.bound,
            range: args.range,
            baseline_every: args.baseline_every,
        }
    }
}
