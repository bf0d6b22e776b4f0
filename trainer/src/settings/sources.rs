//! Reading what the user asked for: a TOML file, then `KEY=VALUE` overrides.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use toml::{Table, Value};

use super::keys::{KEYS, Key};
use super::rule::Rule;
use crate::Error;

const MAX_FILE_KIB: usize = 64;

/// Names that other libraries use for the same thing.
const ELSEWHERE: &[(&str, &str)] = &[
    ("algo", "algorithm"),
    ("alpha", "temperature"),
    ("discount", "gamma"),
    ("ent_coef", "entropy_weight"),
    ("gae_lambda", "lambda"),
    ("gradient_steps", "updates"),
    ("gru", "gru_units"),
    ("learning_starts", "warmup"),
    ("lr", "learning_rate"),
    ("lstm_hidden_size", "gru_units"),
    ("memory", "gru_units"),
    ("n_envs", "envs"),
    ("n_epochs", "epochs"),
    ("n_timesteps", "steps"),
    ("net_arch", "hidden"),
    ("recurrent", "gru_units"),
    ("total_timesteps", "steps"),
    ("train_freq", "update_period"),
    ("vf_coef", "value_weight"),
];

/// What is laid over the preset. Later sources win.
#[derive(Clone, Debug, Default)]
pub struct Sources {
    /// A TOML file of settings.
    pub file: Option<PathBuf>,
    /// Each of the form `KEY=VALUE`.
    pub overrides: Vec<String>,
    /// The task's parameters, each of the form `KEY=VALUE`.
    pub env_set: Vec<String>,
}

/// One checked setting, and where it was written.
pub struct Choice {
    pub key: &'static str,
    pub value: Value,
    pub place: String,
}

impl Sources {
    /// Overrides alone.
    pub fn set(overrides: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { overrides: overrides.into_iter().map(Into::into).collect(), ..Self::default() }
    }

    pub(super) fn choices(&self) -> Result<Vec<Choice>, Error> {
        let mut choices = Vec::new();
        if let Some(path) = &self.file {
            let text = read(path)?;
            if text.trim().is_empty() {
                return Err(Error::setting(
                    format!("{} is empty", path.display()),
                    "save it again, or leave it out",
                ));
            }
            choices = from_toml(&text, &format!("in {}", path.display()))?;
        }
        for text in &self.overrides {
            let (name, value) = text.split_once('=').ok_or_else(|| {
                Error::setting(
                    format!("the setting {text:?} has no value"),
                    "write KEY=VALUE, as in --set gamma=0.98",
                )
            })?;
            choices.push(Choice::new(name, &value.into(), "on the command line")?);
        }
        Ok(choices)
    }
}

impl Choice {
    fn new(name: &str, value: &Value, place: &str) -> Result<Self, Error> {
        let Key { name: key, rule, .. } = find(name, value, place)?;
        let Some(value) = rule.read(value) else {
            let mut hint = format!("it must be {rule}");
            if let (Rule::Word(words), Some(text)) = (rule, value.as_str())
                && let Some(word) = nearest(text, words.iter().copied())
            {
                hint = format!("did you mean {word}? It must be {rule}");
            }
            return Err(Error::setting(format!("{key} cannot be {value} ({place})"), hint));
        };
        Ok(Self { key, value, place: place.into() })
    }
}

pub fn from_toml(text: &str, place: &str) -> Result<Vec<Choice>, Error> {
    let table: Table = text.parse().map_err(|error: toml::de::Error| {
        Error::setting(
            format!("the settings {place} are not TOML: {}", error.to_string().trim_end()),
            haltere_compiler::lookalike_hint(text, &error).unwrap_or_else(|| "write one `key = value` a line, with words in plain double quotes and # before comments".into()),
        )
    })?;
    let mut choices: Vec<Choice> = Vec::new();
    for (name, value) in &table {
        let choice = Choice::new(name, value, place)?;
        if choices.iter().any(|earlier| earlier.key == choice.key) {
            return Err(Error::setting(
                format!("{} is set twice {place}", choice.key),
                "remove one of them",
            ));
        }
        choices.push(choice);
    }
    Ok(choices)
}

fn read(path: &Path) -> Result<String, Error> {
    haltere_compiler::read_text(path, MAX_FILE_KIB).map_err(|error| {
        let hint = match error.kind() {
            ErrorKind::InvalidData => "save it as UTF-8",
            ErrorKind::FileTooLarge => {
                "give --config a settings file, such as a run's settings.toml"
            }
            _ => return Error::file("read", path)(error),
        };
        Error::setting(format!("cannot read {}: {error}", path.display()), hint)
    })
}

fn find(name: &str, value: &Value, place: &str) -> Result<&'static Key, Error> {
    let plain = name.trim().to_lowercase().replace('-', "_");
    KEYS.iter().find(|key| key.name == plain).ok_or_else(|| {
        let known = ELSEWHERE.iter().find(|(other, _)| *other == plain).map(|&(_, ours)| ours);
        let hint = match known.or_else(|| nearest(&plain, KEYS.iter().map(|key| key.name))) {
            _ if value.is_table() => {
                format!("settings have no sections, so remove the line [{name}]")
            }
            Some(key) => format!("did you mean {key}?"),
            None => {
                "a run's settings.toml lists them all, and so does docs/training-settings.md".into()
            }
        };
        Error::setting(format!("there is no setting named {name:?} ({place})"), hint)
    })
}

fn nearest<'a>(text: &str, known: impl Iterator<Item = &'a str>) -> Option<&'a str> {
    let text: String = text.chars().take(64).flat_map(char::to_lowercase).collect();
    let scored = known.map(|word| (strsim::jaro_winkler(&text, word), word));
    scored
        .filter(|&(likeness, _)| likeness > 0.7)
        .max_by(|a, b| a.0.total_cmp(&b.0))
        .map(|(_, word)| word)
}
