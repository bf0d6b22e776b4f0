//! Observations in CSV, read as people save them, and rows written so that they read back.

mod columns;
mod head;
mod number;
mod rows;
mod text;
mod write;

pub use columns::Matching;
pub use rows::{Next, Rows};
pub use write::{write_header, write_row};
