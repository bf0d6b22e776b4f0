//! End-to-end tests through the command line: one module a command or feature.

mod c_library;
mod c_projects;
mod compile;
mod emulator;
mod field_cases;
mod firmware;
mod flash;
mod guard;
mod gym;
mod hardship;
mod infer;
mod learn;
mod legged;
mod manual;
mod quantize;
mod shrink;
mod stopping;
mod support;
mod train;
mod vehicles;
