//! How a long call tells its caller what is going on.

use std::ops::ControlFlow;

use crate::{Error, ErrorKind, Result};

/// Something that a user may want to see.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Event<'a> {
    /// What was chosen or found.
    Note(&'a str),
    /// How far the work is, in episodes, steps or stages.
    #[allow(missing_docs)]
    Progress { done: u64, total: u64 },
}

/// Hears each [`Event`]. `Break` ends the call as [`ErrorKind::Cancelled`] at its next progress.
pub trait Watch: FnMut(Event) -> ControlFlow<()> {}

impl<F: FnMut(Event) -> ControlFlow<()>> Watch for F {}

/// A [`Watch`] that ignores everything.
pub fn quietly(_: Event) -> ControlFlow<()> {
    ControlFlow::Continue(())
}

pub(crate) fn note(watch: &mut impl Watch, text: &str) {
    _ = watch(Event::Note(text));
}

pub(crate) fn progress(watch: &mut impl Watch, done: u64, total: u64) -> Result<()> {
    match watch(Event::Progress { done, total }) {
        ControlFlow::Continue(()) => Ok(()),
        ControlFlow::Break(()) => Err(Error::new(ErrorKind::Cancelled, "it was stopped")),
    }
}
