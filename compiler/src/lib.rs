//! Compile an ONNX policy into a haltere policy image.
