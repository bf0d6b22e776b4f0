//! A run's settings: a preset for the task and algorithm, then a TOML file, then overrides.

mod keys;
mod rule;
mod sources;

use std::fmt;
use std::str::FromStr;

use haltere_sim::Task;
pub use keys::{KEYS, Key};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer, Serialize};
use sources::Choice;
pub use sources::Sources;
use toml::{Table, Value};

use crate::Error;
use crate::nn::{Activation, DeviceChoice};

const MAX_ROLLOUT: i64 = 1 << 24;
const MAX_BATCH: i64 = 1 << 28;

/// What `--resume` may change. Anything else is built into the checkpoint.
const RESUMABLE: &[&str] = &[
    "steps",
    "stop_at",
    "learning_rate",
    "critic_learning_rate",
    "max_gradient_norm",
    "eval_interval",
    "checkpoint_seconds",
    "device",
    "threads",
];

/// A learning algorithm.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[allow(missing_docs)]
pub enum Algorithm {
    Dqn,
    Ddpg,
    Td3,
    Sac,
    Ppo,
    A2c,
    A3c,
}

impl fmt::Display for Algorithm {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// Checked, complete settings, which [`KEYS`] explains. The fields are those that every algorithm
/// has, and each reads the rest into a struct of its own.
#[derive(Clone, Debug, Deserialize)]
pub struct Settings {
    pub(crate) algorithm: Algorithm,
    pub(crate) env_set: Vec<String>,
    pub(crate) faults: Vec<String>,
    pub(crate) seed: u64,
    pub(crate) steps: u64,
    pub(crate) stop_at: f64,
    pub(crate) envs: usize,
    pub(crate) device: DeviceChoice,
    pub(crate) threads: i32,
    pub(crate) eval_interval: u64,
    pub(crate) eval_episodes: usize,
    pub(crate) checkpoint_seconds: f64,
    pub(crate) normalise_observations: bool,
    pub(crate) history: usize,
    pub(crate) previous_action: bool,
    pub(crate) reward_scale: f32,
    pub(crate) hidden: Vec<usize>,
    pub(crate) activation: Activation,
    pub(crate) init_scale: f32,
    pub(crate) gamma: f32,
    pub(crate) learning_rate: f32,
    pub(crate) anneal: bool,
    pub(crate) max_gradient_norm: f32,
    #[serde(skip)]
    table: Table,
}

#[derive(Deserialize)]
struct Presets {
    default_algorithm: std::collections::BTreeMap<String, Algorithm>,
    preset: Vec<Preset>,
}

#[derive(Deserialize)]
struct Preset {
    algorithms: Vec<Algorithm>,
    task: Option<String>,
    #[serde(flatten)]
    values: Table,
}

impl Settings {
    /// Lays `sources` over the preset. Unless they name an algorithm, it is the task's own if the
    /// presets give one, or else SAC where every action is continuous and DQN otherwise.
    pub fn new(task: &Task, sources: &Sources) -> Result<Self, Error> {
        Self::layered(task, sources.choices()?, &sources.env_set)
    }

    /// Lays `layers` over the `saved` settings of a run, which they may change only in part.
    pub(crate) fn resumed(task: &Task, saved: &str, layers: &[&Sources]) -> Result<Self, Error> {
        let before = Self::layered(task, sources::from_toml(saved, "in the checkpoint")?, &[])?;
        let mut table = before.table.clone();
        for sources in layers {
            let choices = sources.choices()?.into_iter();
            table.extend(choices.map(|choice| (choice.key.into(), choice.value)));
            set_parameters(&mut table, &sources.env_set);
        }
        let changed = table.iter().find(|&(key, value)| match before.table.get(key) {
            Some(saved) => saved != value && !RESUMABLE.contains(&key.as_str()),
            None => true,
        });
        if let Some((key, value)) = changed {
            let saved = before.table.get(key).map_or("not set".into(), Value::to_string);
            return Err(Error::setting(
                format!("{key} is {saved} in the run to resume, and cannot become {value}"),
                format!("--resume can change only {}", RESUMABLE.join(", ")),
            ));
        }
        Self::from_table(table)
    }

    /// The algorithm.
    pub fn algorithm(&self) -> Algorithm {
        self.algorithm
    }

    /// The step budget.
    pub fn steps(&self) -> u64 {
        self.steps
    }

    /// One setting's value, if the algorithm has it.
    pub fn get(&self, key: &str) -> Option<&Value> {
        self.table.get(key)
    }

    /// Every setting with a comment, as a file that `--config` takes.
    pub fn to_toml(&self, task: &str) -> String {
        let lines = KEYS.iter().filter_map(|Key { name, about, .. }| {
            Some(format!("{:<35} # {about}\n", format!("{name} = {}", self.table.get(*name)?)))
        });
        format!(
            "# haltere train {} --config settings.toml --out DIR\n\n{}",
            task.escape_debug(),
            lines.collect::<String>()
        )
    }

    /// Some of the algorithm's settings, as a struct.
    pub(crate) fn part<T: DeserializeOwned>(&self) -> T {
        self.table.clone().try_into().expect("the presets give every key that an algorithm reads")
    }

    fn layered(task: &Task, choices: Vec<Choice>, env_set: &[String]) -> Result<Self, Error> {
        let presets: Presets =
            toml::from_str(include_str!("presets.toml")).expect("the presets are TOML");
        let algorithm = match choices.iter().rfind(|choice| choice.key == "algorithm") {
            Some(choice) => choice.value.clone().try_into().expect("its rule lists the algorithms"),
            None if let Some(&usual) = presets.default_algorithm.get(task.name()) => usual,
            None if task.interface().actions.iter().any(|channel| channel.discrete) => {
                Algorithm::Dqn
            }
            None => Algorithm::Sac,
        };
        let mut table = Table::from_iter([("algorithm".into(), algorithm.to_string().into())]);
        for preset in &presets.preset {
            if preset.algorithms.contains(&algorithm)
                && preset.task.as_ref().is_none_or(|name| name == task.name())
            {
                table.extend(preset.values.clone());
            }
        }
        for Choice { key, value, place } in choices {
            if table.insert(key.into(), value).is_none() {
                let general = presets
                    .preset
                    .iter()
                    .filter(|preset| preset.task.is_none() && preset.values.contains_key(key));
                let owners: Vec<_> = general
                    .flat_map(|preset| &preset.algorithms)
                    .map(Algorithm::to_string)
                    .collect();
                return Err(Error::setting(
                    format!("{algorithm} has no setting {key} ({place})"),
                    format!("remove it, or choose an algorithm that has it: {}", owners.join(", ")),
                ));
            }
        }
        set_parameters(&mut table, env_set);
        Self::from_table(table)
    }

    fn from_table(table: Table) -> Result<Self, Error> {
        let settings: Self = table.clone().try_into().expect("each value has met its rule");
        if settings.steps < settings.envs as u64 {
            return Err(Error::setting(
                format!(
                    "{} steps are too few for {} environments to take one each",
                    settings.steps, settings.envs
                ),
                "raise --steps, or lower envs",
            ));
        }
        check_size(&table)?;
        Ok(Self { table, ..settings })
    }
}

/// Refuses settings that are each in range, but together would exhaust the memory.
fn check_size(table: &Table) -> Result<(), Error> {
    let count = |key| table.get(key).and_then(Value::as_integer);
    let units = |key| {
        let widths = table.get(key).and_then(Value::as_array).into_iter().flatten();
        widths.filter_map(Value::as_integer).sum::<i64>()
    };
    let rollout = count("envs").unwrap_or(1) * count("rollout_steps").unwrap_or(1);
    let memory = count("gru_units").unwrap_or(0);
    let units =
        8 * memory + units("hidden") + units("critic_hidden") * count("critics").unwrap_or(1);
    let batch = count("batch_size").unwrap_or(rollout) * units * count("workers").unwrap_or(1);
    let sizes = [
        (rollout, MAX_ROLLOUT, "steps in a rollout", "lower envs or rollout_steps"),
        (
            rollout * memory,
            MAX_BATCH,
            "remembered values in a rollout",
            "lower gru_units, envs or rollout_steps",
        ),
        (batch, MAX_BATCH, "hidden values in a batch", "use a smaller batch or narrower layers"),
    ];
    match sizes.into_iter().find(|(size, limit, ..)| size > limit) {
        Some((size, limit, what, hint)) => {
            Err(Error::setting(format!("{size} {what} pass the limit of {limit}"), hint))
        }
        None => Ok(()),
    }
}

/// Adds to `env_set`, in which each parameter keeps only its last value.
fn set_parameters(table: &mut Table, more: &[String]) {
    let earlier = table["env_set"].as_array().into_iter().flatten().filter_map(Value::as_str);
    let named = earlier.chain(more.iter().map(String::as_str));
    let named =
        named.map(|text| (text.split('=').next().unwrap_or(text).trim().to_lowercase(), text));
    let latest: std::collections::BTreeMap<_, _> = named.collect();
    table["env_set"] = latest.into_values().collect::<Vec<_>>().into();
}

/// Reads a field that the settings hold as text.
pub(crate) fn from_text<'de, D: Deserializer<'de>, T: FromStr<Err: fmt::Display>>(
    text: D,
) -> Result<T, D::Error> {
    String::deserialize(text)?.parse().map_err(serde::de::Error::custom)
}
