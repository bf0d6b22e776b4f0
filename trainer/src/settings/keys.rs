//! Every setting: its name, what it may be, and what it does.

use super::rule::Rule::{self, *};

/// One setting. `presets.toml` says which algorithms have it.
pub struct Key {
    /// As it is written in a file or after `--set`.
    pub name: &'static str,
    /// One line, for the settings file and the manual.
    pub about: &'static str,
    pub(super) rule: Rule,
}

const fn key(name: &'static str, rule: Rule, about: &'static str) -> Key {
    Key { name, about, rule }
}

const MANY: i64 = 1_000_000_000_000;
const SHARE: Rule = Real(0.0, 1.0);
const WEIGHT: Rule = Real(0.0, 1e12);
const POSITIVE: Rule = Positive(1e12);

/// All settings, in the order that a run's `settings.toml` lists them.
#[rustfmt::skip]
pub const KEYS: &[Key] = &[
    key("algorithm", Word(&["dqn", "ddpg", "td3", "sac", "ppo", "a2c", "a3c"]), "The learning algorithm"),
    key("env_set", Assignments, "The task's parameters, as `--env-set` takes them"),
    key("faults", Assignments, "Faults of actuators and sensors, as `--fault` takes them"),
    key("seed", Count(0, i64::MAX), "Fixes every random number of the run"),
    key("steps", Count(1, MANY), "The most steps to take, in all environments together"),
    key("stop_at", Real(f64::NEG_INFINITY, f64::INFINITY), "Stop once an evaluation's mean return is this or more"),
    key("envs", Count(1, 4096), "Environments that step together (for A3C, in each worker)"),
    key("workers", Count(1, 256), "Worker threads"),
    key("device", Word(&["cpu", "cuda"]), "Where the networks are trained"),
    key("threads", Count(1, 256), "Threads inside each tensor operation; they pay only for wide layers"),
    key("eval_interval", Count(0, MANY), "Steps between evaluations; 0 makes 25 in a run, or fewer in a short `gym:` one"),
    key("eval_episodes", Count(1, 10_000), "Episodes in each evaluation"),
    key("checkpoint_seconds", Real(0.0, 1e6), "Seconds between checkpoints"),

    key("normalise_observations", Flag, "Standardise inputs by their running mean and deviation"),
    key("history", Count(1, 64), "How many steps the policy reads, the present one included"),
    key("previous_action", Flag, "Whether it also reads the command before each of them"),
    key("gru_units", Count(0, 512), "Units of a GRU, whose state the policy reads too; 0 has none"),
    key("sequence_steps", Count(1, 1024), "Steps through which the GRU's gradient goes back"),
    key("reward_scale", POSITIVE, "Multiplies rewards for learning; reported returns are not scaled"),
    key("normalise_rewards", Flag, "Divide rewards by the running deviation of discounted returns"),

    key("hidden", Widths, "The policy's hidden layers; these run on the device"),
    key("critic_hidden", Widths, "The critic's hidden layers"),
    key("activation", Word(&["relu", "tanh"]), "What follows each of the policy's hidden layers"),
    key("critic_activation", Word(&["relu", "tanh"]), "What follows each of the critic's"),
    key("shared_trunk", Flag, "Make the value one more output of the actor, in place of a critic"),
    key("critics", Count(1, 16), "Q-networks, of which the lowest value counts"),
    key("dueling", Flag, "Learn the state's value and the advantages apart"),
    key("init_scale", POSITIVE, "Hidden weights start within this over the root of their layer's inputs"),
    key("levels", Count(2, 4096), "Evenly spaced commands for each continuous action"),
    key("grid", Word(&["branching", "joint"]), "One choice for each action, or one among all combinations"),

    key("gamma", SHARE, "The discount for each step"),
    key("learning_rate", POSITIVE, "Adam's step size"),
    key("critic_learning_rate", POSITIVE, "Adam's step size for the critics"),
    key("anneal", Flag, "Let the networks' learning rates fall in a line to zero at the last step"),
    key("max_gradient_norm", WEIGHT, "Longer gradients are shortened to this; 0 never does"),
    key("batch_size", Count(1, 65_536), "Rows in each gradient step"),

    key("replay", Flag, "False learns online: once from each step, with no warm-up or buffer"),
    key("buffer_size", Count(1, 100_000_000), "Transitions kept for replay"),
    key("warmup", Count(0, MANY), "Steps of random actions before learning starts"),
    key("n_step", Count(1, 1000), "Steps of real rewards in each target"),
    key("update_period", Count(1, MANY), "Steps between rounds of critic updates"),
    key("updates", Count(1, 10_000), "Critic updates in each round"),
    key("policy_delay", Count(1, MANY), "Critic updates for each update of the actor"),
    key("accumulate", Count(1, MANY), "Batches whose gradients are averaged into one update"),
    key("target_period", Count(1, MANY), "Critic updates between moves of the target networks"),
    key("tau", Positive(1.0), "How far the targets then move; 1 is a hard copy"),
    key("double", Flag, "Let the learning network choose the action that the target values"),
    key("huber_delta", POSITIVE, "The error beyond which the loss grows in a line"),
    key("target_noise", WEIGHT, "Deviation of the noise on the target's action"),
    key("target_noise_clip", WEIGHT, "The most that noise may be"),
    key("saturation_penalty", WEIGHT, "Weight of the actor's squared output before `tanh`, in its loss"),

    key("rollout_steps", Count(1, 1_000_000), "Steps of each environment between updates"),
    key("lambda", SHARE, "GAE's λ; 1 gives n-step returns"),
    key("epochs", Count(1, 10_000), "Passes over each rollout"),
    key("clip_range", POSITIVE, "How far an action's probability ratio may move from 1"),
    key("normalise_advantages", Flag, "Standardise the advantages of each batch"),
    key("value_weight", WEIGHT, "Weight of the critic's squared error in the loss"),
    key("entropy_weight", WEIGHT, "Weight of the entropy bonus in the loss"),

    key("noise", Word(&["gaussian", "ornstein-uhlenbeck"]), "Exploration noise that is fresh each step, or smooth in time"),
    key("noise_theta", Positive(1.0), "The share of its value that smooth noise forgets each step"),
    key("noise_std", WEIGHT, "Deviation of the noise on actions, which run from -1 to 1"),
    key("initial_std", POSITIVE, "First deviation of continuous actions, which run from -1 to 1"),
    key("temperature", POSITIVE, "Weight of entropy against reward, or its first value"),
    key("learn_temperature", Flag, "Adjust the temperature to hold the target entropy"),
    key("temperature_learning_rate", POSITIVE, "Adam's step size for its logarithm"),
    key("target_entropy", Real(-100.0, 0.69), "The entropy to hold, for each action"),
    key("exploration", Word(&["epsilon-greedy", "boltzmann"]), "How an action is chosen from its values"),
    key("epsilon", Schedule(1.0), "The chance of a random action"),
    key("boltzmann_temperature", Schedule(1e12), "The temperature of Boltzmann exploration"),
    key("exploration_hold", Count(1, 10_000), "The most steps for which an exploratory action is held"),
];
