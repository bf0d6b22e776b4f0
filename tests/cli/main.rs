//! End-to-end tests through the command line: one module a command or feature.

mod compile;
mod firmware;
mod flash;
mod infer;
mod learn;
mod support;
mod train;
