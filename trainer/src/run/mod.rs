//! A training run: its loop, its measurements and its folder.

mod archive;
mod folder;
mod logs;
mod progress;
mod report;
mod session;
mod summary;

pub use archive::Archive;
pub use folder::{Run, Start, replace_file};
pub use progress::{Metric, Progress, Row};
pub use session::{Best, EVALUATION_SEED, Ending, Session};
pub use summary::Summary;
