//! A task by name, with its settings.

use std::sync::Arc;

use haltere_envs::{self as envs, Interface, Kind, Parameter, Plant};

use crate::simulator::{BoxPlant, Plants, Simulator};
use crate::{Batch, Env, Error};

/// Where an episode is cut off if its task has no limit of its own.
pub const DEFAULT_TIME_LIMIT: u32 = 200;

/// Every task takes this, under Gymnasium's name for it.
const TIME_LIMIT: Parameter = Parameter {
    name: "max_episode_steps",
    about: "steps after which an episode is truncated",
    default: DEFAULT_TIME_LIMIT as f64,
    kind: Kind::Whole(1, 1_000_000_000),
};

fn boxed<P: Plant + Default + Send + 'static>() -> BoxPlant {
    Box::new(P::default())
}

type Constructor = fn() -> BoxPlant;

const BUILT_IN: &[(&str, Constructor)] = &[
    ("Pendulum-v1", boxed::<envs::Pendulum>),
    ("CartPole-v1", boxed::<envs::CartPole>),
    ("MountainCar-v0", boxed::<envs::MountainCar>),
    ("MountainCarContinuous-v0", boxed::<envs::MountainCarContinuous>),
    ("Acrobot-v1", boxed::<envs::Acrobot>),
    ("CliffWalking-v1", boxed::<envs::CliffWalking>),
    ("FrozenLake-v1", boxed::<envs::FrozenLake>),
];

/// A recipe for identical plants. It is cheap to clone and can be shared between threads.
#[derive(Clone)]
pub struct Task {
    name: String,
    make: Arc<dyn Fn() -> BoxPlant + Send + Sync>,
    values: Vec<(&'static str, f64)>,
    time_limit: Option<u32>,
}

impl std::fmt::Debug for Task {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("Task").field(&self.name).field(&self.values).finish()
    }
}

impl Task {
    /// The names of the built-in tasks.
    pub fn names() -> impl Iterator<Item = &'static str> {
        BUILT_IN.iter().map(|(name, _)| *name)
    }

    /// A built-in task, changed by settings of the form `KEY=VALUE`. Letter case is ignored.
    pub fn new(name: &str, settings: &[impl AsRef<str>]) -> Result<Self, Error> {
        let found = BUILT_IN.iter().find(|(known, _)| known.eq_ignore_ascii_case(name.trim()));
        let &(name, make) = found.ok_or_else(|| Error::UnknownTask {
            name: name.into(),
            known: Self::names().collect(),
        })?;
        Self::from_boxed(name, Arc::new(make)).with_settings(settings)
    }

    /// A task on your own plant.
    pub fn from_plant<P: Plant + Send + 'static>(
        name: &str,
        make: impl Fn() -> P + Send + Sync + 'static,
    ) -> Self {
        Self::from_boxed(name, Arc::new(move || Box::new(make())))
    }

    fn from_boxed(name: &str, make: Arc<dyn Fn() -> BoxPlant + Send + Sync>) -> Self {
        Self { name: name.into(), make, values: Vec::new(), time_limit: None }
    }

    /// The same task, changed by settings of the form `KEY=VALUE`.
    pub fn with_settings(mut self, settings: &[impl AsRef<str>]) -> Result<Self, Error> {
        for setting in settings.iter().map(AsRef::as_ref) {
            let (name, text) =
                setting.split_once('=').ok_or_else(|| Error::MalformedSetting(setting.into()))?;
            let parameter = self.parameter(name.trim())?;
            let value = parse(&parameter, text.trim())?;
            if parameter.name == TIME_LIMIT.name {
                self.time_limit = Some(value as u32);
            } else {
                self.values.push((parameter.name, value));
            }
        }
        Ok(self)
    }

    fn parameter(&self, name: &str) -> Result<Parameter, Error> {
        let all = self.parameters();
        let found = all.iter().find(|parameter| parameter.name.eq_ignore_ascii_case(name));
        found.copied().ok_or_else(|| Error::UnknownParameter {
            task: self.name.clone(),
            name: name.into(),
            known: all.iter().map(|parameter| parameter.name).collect(),
        })
    }

    /// Its name, as the task spells it.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Names, bounds and control period.
    pub fn interface(&self) -> Interface<'static> {
        self.plant().interface()
    }

    /// What settings can change.
    pub fn parameters(&self) -> Vec<Parameter> {
        let plant = self.plant();
        let default = plant.time_limit().map_or(TIME_LIMIT.default, f64::from);
        [plant.parameters(), &[Parameter { default, ..TIME_LIMIT }]].concat()
    }

    /// The steps after which an episode is truncated.
    pub fn time_limit(&self) -> u32 {
        self.time_limit.or_else(|| self.plant().time_limit()).unwrap_or(DEFAULT_TIME_LIMIT)
    }

    /// The mean return at which it counts as solved, if there is one.
    pub fn solved_at(&self) -> Option<f64> {
        self.plant().solved_at()
    }

    /// One copy, whose episodes the caller starts.
    pub fn env(&self) -> Result<Env, Error> {
        Env::new(self)
    }

    /// `count` copies (at least one) that restart by themselves. Give each thread its own batch
    /// and its own seed.
    pub fn batch(&self, count: usize, seed: u64) -> Result<Batch, Error> {
        Batch::new(self, count.max(1), seed)
    }

    pub(crate) fn simulator(&self, count: usize) -> Result<Box<dyn Simulator>, Error> {
        Ok(Box::new((0..count).map(|_| self.plant()).collect::<Plants>()))
    }

    fn plant(&self) -> BoxPlant {
        let mut plant = (self.make)();
        for &(name, value) in &self.values {
            plant.set_parameter(name, value);
        }
        plant
    }
}

fn parse(parameter: &Parameter, text: &str) -> Result<f64, Error> {
    let word = match parameter.kind {
        Kind::Choice(words) => words.iter().position(|word| word.eq_ignore_ascii_case(text)),
        _ => None,
    };
    let value = word.map(|index| index as f64).or_else(|| text.parse().ok());
    value.filter(|&value| parameter.check(value).is_ok()).ok_or_else(|| Error::InvalidValue {
        name: parameter.name.into(),
        value: text.into(),
        kind: parameter.kind,
    })
}
