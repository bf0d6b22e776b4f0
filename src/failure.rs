//! How a failure is shown: `error:` with its causes, then `hint:` with the way out.

use std::fmt;
use std::io::{self, ErrorKind};
use std::process::ExitCode;

use crate::output::message;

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
    if is_closed_pipe(error) {
        return ExitCode::SUCCESS;
    }
    message("error", format_args!("{error:#}"));
    if let Some(hint) = hint_for(error) {
        message("hint", format_args!("{hint}"));
    }
    ExitCode::FAILURE
}

/// Only our own writes count. A pipe that breaks inside a device's or a task's error is a failure.
fn is_closed_pipe(error: &anyhow::Error) -> bool {
    match error.downcast_ref::<Hinted>() {
        Some(hinted) => is_closed_pipe(&hinted.error),
        None => {
            error.downcast_ref().is_some_and(|it: &io::Error| it.kind() == ErrorKind::BrokenPipe)
        }
    }
}

/// The way out of `error`, if one is known.
pub fn hint_for(error: &anyhow::Error) -> Option<String> {
    match error.downcast_ref::<Hinted>() {
        Some(hinted) => hint_for(&hinted.error).or_else(|| Some(hinted.hint.clone())),
        None => error.downcast_ref().and_then(crate::connect::hints::for_error).map(String::from),
    }
}
