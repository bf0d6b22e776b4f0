//! The backend and the runtime together, against a plain `f64` reading of each program.

mod cases;
mod curves;
mod emulated;
mod loading;
mod operators;
mod quantised;
mod reference;
mod stepping;
