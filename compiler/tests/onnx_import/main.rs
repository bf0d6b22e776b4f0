//! The compiler, from ONNX bytes to the actions of the image.

mod cases;
