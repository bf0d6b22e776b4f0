//! Where training data comes from, and how it is kept.

mod noise;
mod normaliser;
mod replay;
mod rollout;
mod vec_env;

pub use noise::{Noise, NoiseKind, NoiseSettings};
pub use normaliser::Normaliser;
pub use replay::{Batch, Replay, Transition};
pub use rollout::Rollout;
pub use vec_env::VecEnv;
