//! Printing that survives a closed pipe, and lets no name command the terminal.

use std::fmt::Arguments;
use std::io::{self, Write};
use std::ops::ControlFlow;

use haltere_api::{Event, Watch, printable};
use indicatif::{ProgressBar, ProgressFinish};

/// Like `println!`, but a closed pipe is an error to return, not a panic.
macro_rules! outln {
    ($($argument:tt)*) => { crate::output::result(format_args!($($argument)*)) };
}

/// Prints a `note:` line to standard error.
macro_rules! note {
    ($($argument:tt)*) => { crate::output::message("note", format_args!($($argument)*)) };
}

pub fn result(line: Arguments) -> io::Result<()> {
    writeln!(io::stdout(), "{}", printable(&line.to_string()))
}

/// Prints `kind: text` to standard error. The work goes on if nobody is reading.
pub fn message(kind: &str, text: Arguments) {
    let _ = writeln!(io::stderr(), "{kind}: {}", printable(&text.to_string()));
}

/// Prints a call's notes, and shows its progress as a bar until it ends.
pub fn watch() -> impl Watch {
    let mut bar = None;
    move |event: Event| {
        match event {
            Event::Note(text) => match &bar {
                Some(bar) => ProgressBar::suspend(bar, || note!("{text}")),
                None => note!("{text}"),
            },
            Event::Progress { done, total } => {
                let new = || ProgressBar::new(total).with_finish(ProgressFinish::AndClear);
                bar.get_or_insert_with(new).set_position(done);
            }
            _ => {}
        }
        ControlFlow::Continue(())
    }
}
