//! Train a reinforcement-learning policy and write it as ONNX.
