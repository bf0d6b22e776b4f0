//! How a failure is shown: `error:` with its causes, then `hint:` with the way out.

use std::io::{self, ErrorKind};

use haltere_api::Error;

use crate::output::message;

/// Prints `error` to standard error. A reader that closed the pipe has all that it wanted.
pub fn report(error: &Error) -> u8 {
    // Only our own writes count. A pipe that breaks inside a device or a task is another cause.
    if error.cause().is_some_and(|cause: &io::Error| cause.kind() == ErrorKind::BrokenPipe) {
        return 0;
    }
    message("error", format_args!("{error}"));
    if let Some(hint) = error.hint() {
        message("hint", format_args!("{hint}"));
    }
    1
}
