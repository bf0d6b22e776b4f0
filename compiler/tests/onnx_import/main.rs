//! The compiler, from ONNX bytes to the actions of the image.

mod binding;
mod cases;
mod cost;
mod graph;
mod manual;
mod precise;
mod refusals;
mod robots;
mod roles;
mod spec;
