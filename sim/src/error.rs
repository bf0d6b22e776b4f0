//! What can go wrong in choosing or running a task.

use haltere_backend::binding::Unmatched;
use haltere_control::ArmError;

const INSTALL: &str = "run `pip install gymnasium`, or set HALTERE_PYTHON to a Python that has it";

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
    #[error("the fault {text:?} {problem}")]
    InvalidFault { text: String, problem: String, hint: String },
    #[error("{0} cannot differ from one episode to the next")]
    CannotVary(&'static str),
    #[error("{task} takes {needed} action values a step, but was given {given}")]
    ActionCount { task: String, needed: usize, given: usize },
    #[error("the controller gave {value} for the action {name:?}")]
    InvalidAction { name: &'static str, value: f32 },
    #[error("{task} gave a reward of {reward}")]
    InvalidReward { task: String, reward: f64 },
    #[error("the guard cannot run this policy on {task}")]
    Guard { task: String, source: ArmError },
    #[error(transparent)]
    Unmatched(#[from] Unmatched),
    #[error(transparent)]
    Controller(BoxError),
    /// For a simulator of your own.
    #[error(transparent)]
    Simulator(BoxError),
    #[error("cannot start {program}")]
    NoPython { program: String, source: std::io::Error },
    #[error("{task} failed in Python:\n{traceback}")]
    Python { task: String, traceback: String },
    #[error("the Python process of {task} ended without an answer ({status})")]
    PythonEnded { task: String, status: String },
    #[error("an episode of {task} ended during the ramp of arming, before the policy acted")]
    EndedInRamp { task: String },
    #[error("{task} is one environment, and this needs {count} copies of it")]
    OneCopy { task: String, count: usize },
    #[error("the Python of {task} printed something as it started")]
    StrayOutput { task: String },
}

impl Error {
    /// The way out, for a `hint:` line.
    pub fn hint(&self) -> Option<String> {
        match self {
            Self::UnknownTask { name, known } => Some(format!("{}, and gym:ID for any of Gymnasium's", suggest(name, "tasks", known))),
            Self::UnknownParameter { name, known, .. } => Some(suggest(name, "parameters", known)),
            Self::MalformedSetting(_) => Some("write KEY=VALUE, as in length=1.4".into()),
            Self::InvalidValue { kind, .. } => Some(format!("give {kind}")),
            Self::InvalidFault { hint, .. } => Some(hint.clone()),
            Self::CannotVary(_) => Some("give one value, not a range".into()),
            Self::InvalidReward { .. } => Some("check the plant's equations and its --env-set values".into()),
            Self::Guard { source: ArmError::NoPeriod, .. } => Some("a rate limit or a ramp needs one: state period_s in a --spec file, or give the environment a `dt`".into()),
            Self::Guard { .. } => Some("compare the task's channels with `haltere inspect POLICY`".into()),
            Self::EndedInRamp { .. } => Some("check action.ramp_to and action.ramp_s, and that the task does not end for a robot that is lying down".into()),
            Self::Unmatched(_) => Some(Unmatched::HINT.into()),
            Self::NoPython { .. } => Some(INSTALL.into()),
            Self::Python { traceback, .. } if traceback.ends_with("No module named 'gymnasium'") => Some(INSTALL.into()),
            Self::Python { traceback, .. } if  !traceback.contains("registration.py") => Some("the traceback's last lines say what went wrong, and where".into()),
            Self::Python { .. } => Some("write gym:ID, or gym:MODULE:ID to import a module first; --env-set goes to the constructor".into()),
            Self::PythonEnded { .. } => Some("run the environment in Python by itself to see why".into()),
            Self::StrayOutput { .. } => Some("make its wrapper or start-up files print to standard error".into()),
            _ => None,
        }
    }
}

pub(crate) fn suggest(name: &str, plural: &str, known: &[&str]) -> String {
    let name: String = name.chars().take(64).flat_map(char::to_lowercase).collect();
    let likeness = |word: &str| strsim::jaro_winkler(&name, &word.to_lowercase());
    let nearest = known.iter().max_by(|a, b| likeness(a).total_cmp(&likeness(b)));
    let all = format!("the {plural} are {}", known.join(", "));
    match nearest.filter(|word| likeness(word) > 0.8) {
        Some(word) => format!("did you mean {word}? All {all}"),
        None => all,
    }
}
