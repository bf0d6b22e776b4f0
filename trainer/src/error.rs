//! What can go wrong in training, and the way out.

use std::path::{Path, PathBuf};

/// Why training could not start or go on.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs, reason = "each message says it")]
pub enum Error {
    /// A setting is wrong, or does not suit the task.
    #[error("{message}")]
    Setting { message: String, hint: String },
    #[error(transparent)]
    Task(#[from] haltere_sim::Error),
    /// The policy to shrink could not be opened.
    #[error(transparent)]
    Teacher(#[from] haltere_api::Error),
    #[error("{task} gave {what} that is not a finite number")]
    NotFinite { task: String, what: String },
    #[error("CUDA is not available: {0}")]
    NoCuda(String),
    #[error("cannot {verb} {}: {cause}", path.display())]
    File { verb: &'static str, path: PathBuf, cause: std::io::Error },
    #[error("{} already holds a run", .0.display())]
    RunExists(PathBuf),
    #[error("another trainer is using {}", .0.display())]
    RunInUse(PathBuf),
    #[error("{} has no checkpoint to resume from", .0.display())]
    NoCheckpoint(PathBuf),
    #[error("the checkpoint cannot be used: {0}")]
    Checkpoint(String),
    #[error("training diverged at step {steps}: {cause}")]
    Diverged { steps: u64, cause: String },
    #[error("the exported file does not match the trained network: {0}")]
    Export(String),
}

impl Error {
    pub(crate) fn setting(message: impl Into<String>, hint: impl Into<String>) -> Self {
        Self::Setting { message: message.into(), hint: hint.into() }
    }

    pub(crate) fn file(verb: &'static str, path: &Path) -> impl FnOnce(std::io::Error) -> Self {
        move |cause| Self::File { verb, path: path.into(), cause }
    }

    /// The way out, for a `hint:` line.
    pub fn hint(&self) -> Option<String> {
        let hint = match self {
            Self::Setting { hint, .. } => hint,
            Self::Task(error) => return error.hint(),
            Self::Teacher(error) => error.hint()?,
            Self::NotFinite { .. } => "check the plant's equations and its --env-set values",
            Self::NoCuda(_) => {
                "train with device=cpu, or build with LIBTORCH set to a full CUDA install of libtorch"
            }
            Self::File { .. } => "check the path, its permissions and the space on the disk",
            Self::RunExists(_) => {
                "pass --resume to continue it, --overwrite to replace it, or choose another --out"
            }
            Self::RunInUse(_) => "wait for it to end, or choose another --out",
            Self::NoCheckpoint(_) => "check --out, or leave out --resume to start a new run",
            Self::Checkpoint(_) => "start a new run in another --out folder",
            Self::Diverged { .. } => {
                "the best policy so far is kept; try a lower learning_rate, or set max_gradient_norm"
            }
            Self::Export(_) => "this is a fault in haltere: please report it with the settings",
        };
        Some(hint.into())
    }
}
