//! What can go wrong in choosing or running a task.

/// Whatever a controller failed with.
pub type BoxError = Box<dyn std::error::Error + Send + Sync>;

/// Why a task could not be made or run.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs, reason = "each message says it")]
pub enum Error {
    #[error("there is no task named {name:?}")]
    UnknownTask { name: String, known: Vec<&'static str> },
    #[error("the task setting {0:?} has no value")]
    MalformedSetting(String),
    #[error("{task} has no parameter named {name:?}")]
    UnknownParameter { task: String, name: String, known: Vec<&'static str> },
    #[error("{name} cannot be {value:?}")]
    InvalidValue { name: String, value: String, kind: haltere_envs::Kind },
    #[error("{task} takes {needed} action values a step, but was given {given}")]
    ActionCount { task: String, needed: usize, given: usize },
    #[error("the controller gave {value} for the action {name:?}")]
    InvalidAction { name: &'static str, value: f32 },
    #[error(transparent)]
    Controller(BoxError),
}

impl Error {
    /// The way out, for a `hint:` line.
    pub fn hint(&self) -> Option<String> {
        match self {
            Self::UnknownTask { name, known } => Some(suggest(name, "tasks", known)),
            Self::UnknownParameter { name, known, .. } => Some(suggest(name, "parameters", known)),
            Self::MalformedSetting(_) => Some("write KEY=VALUE, as in length=1.4".into()),
            Self::InvalidValue { kind, .. } => Some(format!("give {kind}")),
            _ => None,
        }
    }
}

fn suggest(name: &str, plural: &str, known: &[&str]) -> String {
    let name: String = name.chars().take(64).flat_map(char::to_lowercase).collect();
    let likeness = |word: &str| strsim::jaro_winkler(&name, &word.to_lowercase());
    let nearest = known.iter().max_by(|a, b| likeness(a).total_cmp(&likeness(b)));
    let all = format!("the {plural} are {}", known.join(", "));
    match nearest.filter(|word| likeness(word) > 0.8) {
        Some(word) => format!("did you mean {word}? All {all}"),
        None => all,
    }
}
