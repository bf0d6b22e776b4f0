//! The arguments of `haltere train` and `haltere shrink`. They stand apart from the trainer, so that
//! `haltere` can explain, check and complete them without libtorch.

use std::path::PathBuf;

/// Train a policy on a task, and write it as ONNX
#[derive(clap::Args)]
#[command(after_help = "Examples:
  haltere train Pendulum-v1 --out runs/swing
  haltere train CartPole-v1 --algo ppo --stop-at 475 --out runs/balance")]
pub struct Train {
    /// The task, such as Pendulum-v1, Quadrotor, or gym:ID for one of Gymnasium's
    pub env: String,
    /// The folder for the policy, settings, logs, checkpoint and report
    #[arg(long, short, value_name = "DIR")]
    pub out: PathBuf,
    /// dqn, ddpg, td3, sac, ppo, a2c or a3c [default: the task's, or else sac for continuous actions
    /// and dqn for discrete ones]
    #[arg(long, value_name = "A")]
    pub algo: Option<String>,
    /// Fixes every random number of the run [default: 0]
    #[arg(long, value_name = "N", allow_hyphen_values = true)]
    pub seed: Option<String>,
    /// The most steps to take [default: the preset's]
    #[arg(long, value_name = "N", allow_hyphen_values = true)]
    pub steps: Option<String>,
    /// Stop once an evaluation's mean return is this or more
    #[arg(long, value_name = "RETURN", allow_hyphen_values = true)]
    pub stop_at: Option<String>,
    /// Settings to lay over the preset, such as an earlier run's settings.toml
    #[arg(long, value_name = "FILE.toml")]
    pub config: Option<PathBuf>,
    /// Change one setting, after the file; device=cuda trains on a GPU
    #[arg(long, value_name = "KEY=VALUE")]
    pub set: Vec<String>,
    /// Change one of the task's parameters
    #[arg(long, value_name = "KEY=VALUE")]
    pub env_set: Vec<String>,
    /// Break an actuator or a sensor: gain, bias, delay, scale, offset or noise
    #[arg(long, value_name = "KIND[:CHANNEL]=VALUE[@STEP]")]
    pub fault: Vec<String>,
    /// Continue the run in DIR from its checkpoint
    #[arg(long)]
    pub resume: bool,
    /// Replace the run in DIR
    #[arg(long, conflicts_with = "resume")]
    pub overwrite: bool,
    /// Print the result as one JSON object
    #[arg(long)]
    pub json: bool,
}

/// Distil a policy into the smallest network that keeps its return, or fits a budget
#[derive(clap::Args)]
#[command(after_help = "Example:
  haltere shrink policy.onnx --env Pendulum-v1 --out runs/small")]
pub struct Shrink {
    /// An ONNX file or a policy image
    pub policy: PathBuf,
    /// The task, such as Pendulum-v1, or gym:ID for one of Gymnasium's
    #[arg(long)]
    pub env: String,
    /// Change one of the task's parameters
    #[arg(long, value_name = "KEY=VALUE")]
    pub env_set: Vec<String>,
    /// Break an actuator or a sensor: gain, bias, delay, scale, offset or noise
    #[arg(long, value_name = "KIND[:CHANNEL]=VALUE[@STEP]")]
    pub fault: Vec<String>,
    /// The folder for policy.onnx
    #[arg(long, short, value_name = "DIR")]
    pub out: PathBuf,
    /// The share of the return that may be lost
    #[arg(long, value_name = "SHARE", default_value = "0.015", value_parser = share)]
    pub tolerance: f64,
    /// The most modelled cycles for a step on a Cortex-M4, at f32
    #[arg(long, value_name = "N")]
    pub max_cycles: Option<u64>,
    /// The largest image, at f32
    #[arg(long, value_name = "BYTES")]
    pub max_flash: Option<usize>,
    /// How many steps the student reads; raise it for a teacher with memory
    #[arg(long, value_name = "N", default_value = "1", value_parser = clap::value_parser!(u8).range(1..=64))]
    pub history: u8,
    /// Let the student read its previous action too
    #[arg(long)]
    pub previous_action: bool,
    /// How long each student is taught, as a multiple [default: 1, and then 10 if none is good enough]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u8).range(1..=100))]
    pub effort: Option<u8>,
    /// Fixes every random number
    #[arg(long, value_name = "N", default_value = "0")]
    pub seed: u64,
    /// What the exporter left out, as for `haltere compile`
    #[arg(long, value_name = "FILE.toml")]
    pub spec: Option<PathBuf>,
    /// The graph output that holds the action
    #[arg(long, value_name = "NAME")]
    pub output: Option<String>,
    /// Take the most likely action of a graph that samples its action
    #[arg(long)]
    pub deterministic: bool,
    /// Replace DIR/policy.onnx
    #[arg(long)]
    pub overwrite: bool,
    /// Print the result as one JSON object
    #[arg(long)]
    pub json: bool,
}

fn share(text: &str) -> Result<f64, &'static str> {
    text.parse()
        .ok()
        .filter(|share| (0.0..=1.0).contains(share))
        .ok_or("give a number from 0 to 1, such as 0.05")
}
