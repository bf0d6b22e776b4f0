//! End-to-end tests through the command line: one module a command or feature.

mod support;
