//! The backend and the runtime together, against a plain `f64` reading of each program.

mod cases;
mod curves;
mod emulated;
mod loading;
mod operators;
mod quantized;
mod reference;
mod stepping;
