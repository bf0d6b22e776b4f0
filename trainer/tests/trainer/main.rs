//! The trainer through its library.

mod checkpoints;
mod export;
mod gradients;
mod learning;
mod settings;
mod support;
mod worked_examples;
