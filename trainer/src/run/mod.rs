//! A training run: its loop, its measurements and its folder.

mod folder;
mod logs;
mod report;
mod session;
mod summary;

pub use folder::{Run, Start, replace_file};
pub use session::{Best, EVALUATION_SEED, Ending, Session};
pub use summary::Summary;
