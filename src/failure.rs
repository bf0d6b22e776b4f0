//! How a failure is shown: `error:` with its causes, then `hint:` with the way out.

use std::fmt;
use std::io::ErrorKind;
use std::process::ExitCode;

/// An error, and what to do about it.
#[derive(Debug)]
struct Hinted {
    error: anyhow::Error,
    hint: String,
}

impl fmt::Display for Hinted {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.error)
    }
}

impl std::error::Error for Hinted {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        self.error.source()
    }
}

/// Joins an error and the way out of it.
pub fn hinted(error: impl Into<anyhow::Error>, hint: impl Into<String>) -> anyhow::Error {
    Hinted { error: error.into(), hint: hint.into() }.into()
}

/// Adds a hint to a result's error.
pub trait Hint<T> {
    /// The way out, printed under the error. The hint nearest to the cause wins.
    fn hint(self, hint: impl Into<String>) -> anyhow::Result<T>;
}

impl<T, E: Into<anyhow::Error>> Hint<T> for Result<T, E> {
    fn hint(self, hint: impl Into<String>) -> anyhow::Result<T> {
        self.map_err(|error| hinted(error, hint))
    }
}

/// Prints `error` to standard error. A reader that closed the pipe has all that it wanted.
pub fn report(error: &anyhow::Error) -> ExitCode {
    let mut io_errors = error.chain().filter_map(|cause| cause.downcast_ref::<std::io::Error>());
    if io_errors.any(|cause| cause.kind() == ErrorKind::BrokenPipe) {
        return ExitCode::SUCCESS;
    }
    eprintln!("error: {error:#}");
    if let Some(hint) = hint_for(error) {
        eprintln!("hint: {hint}");
    }
    ExitCode::FAILURE
}

fn hint_for(error: &anyhow::Error) -> Option<String> {
    match error.downcast_ref::<Hinted>() {
        Some(hinted) => hint_for(&hinted.error).or_else(|| Some(hinted.hint.clone())),
        None => error.downcast_ref().and_then(crate::connect::hint).map(String::from),
    }
}
