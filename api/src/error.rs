//! One error for every call: what went wrong, of which kind, and the way out.

use std::fmt;

/// An [`Error`](crate::Error) of bad input, with a message as `format!` takes it.
#[macro_export]
macro_rules! refusal {
    ($($argument:tt)*) => { $crate::Error::new($crate::ErrorKind::Input, format!($($argument)*)) };
}

/// What every call returns.
pub type Result<T, E = Error> = std::result::Result<T, E>;

type Cause = Box<dyn std::error::Error + Send + Sync>;

/// Where a call failed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// An option or a row of data cannot be used.
    Input,
    /// A file could not be read or written.
    File,
    /// The policy cannot be compiled or loaded, or failed a check.
    Policy,
    /// The task could not be made or run.
    Task,
    /// The device could not be reached, or refused.
    Device,
    /// The caller asked to stop.
    Cancelled,
}

/// Why a call failed. It displays as one message, causes included.
#[derive(Debug)]
pub struct Error {
    kind: ErrorKind,
    message: String,
    hint: Option<String>,
    cause: Option<Cause>,
}

impl Error {
    /// One with no cause or hint yet.
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into(), hint: None, cause: None }
    }

    pub(crate) fn caused(kind: ErrorKind, cause: impl Into<Cause>, hint: Option<String>) -> Self {
        let cause = cause.into();
        let chain = std::iter::successors(cause.source(), |cause| cause.source());
        let message = chain.fold(cause.to_string(), |text, cause| format!("{text}: {cause}"));
        Self { kind, message, hint, cause: Some(cause) }
    }

    /// Where it failed.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    /// The way out, if one is known.
    pub fn hint(&self) -> Option<&str> {
        self.hint.as_deref()
    }

    /// The error underneath, if it is a `T`.
    pub fn cause<T: std::error::Error + 'static>(&self) -> Option<&T> {
        self.cause.as_ref()?.downcast_ref()
    }

    /// Adds the way out, unless it has one: the hint nearest to the cause wins.
    pub fn with_hint(self, hint: impl Into<String>) -> Self {
        Self { hint: self.hint.or_else(|| Some(hint.into())), ..self }
    }

    /// Says what was being done.
    pub fn context(self, context: impl fmt::Display) -> Self {
        Self { message: format!("{context}: {}", self.message), ..self }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Error {}

/// [`Error`]'s own methods, on a result.
pub trait Context<T> {
    /// As [`Error::context`].
    fn context<C: fmt::Display>(self, context: impl FnOnce() -> C) -> Result<T>;

    /// As [`Error::with_hint`].
    fn hint(self, hint: impl Into<String>) -> Result<T>;
}

impl<T, E: Into<Error>> Context<T> for Result<T, E> {
    fn context<C: fmt::Display>(self, context: impl FnOnce() -> C) -> Result<T> {
        self.map_err(|error| error.into().context(context()))
    }

    fn hint(self, hint: impl Into<String>) -> Result<T> {
        self.map_err(|error| error.into().with_hint(hint))
    }
}
