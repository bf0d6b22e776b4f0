//! End-to-end tests through the command line: one module a command or feature.

mod compile;
mod firmware;
mod flash;
mod gym;
mod infer;
mod learn;
mod manual;
mod shrink;
mod support;
mod sweep;
mod train;
mod vehicles;
