//! A plant and a controller in closed loop, behind a robot's guard: tasks by name, time limits and
//! seeded evaluation.
//!
//! ```
//! use haltere_sim::{Task, evaluate};
//!
//! let task = Task::new("MountainCar-v0", &[] as &[&str])?;
//! let mut pump = |seen: &[f32], push: &mut [f32]| push[0] = if seen[1] < 0.0 { 0.0 } else { 2.0 };
//! let evaluation = evaluate(&task, &mut pump, 10, 0)?;
//! assert_eq!(evaluation.success_rate(), Some(1.0));
//! # Ok::<(), haltere_sim::Error>(())
//! ```

mod batch;
mod copies;
mod error;
mod evaluate;
mod guard;
mod gym;
mod injected;
mod setting;
mod simulator;
mod task;

pub use batch::{Batch, Env, episode_seed};
pub use copies::Episode;
pub use error::{BoxError, Error};
pub use evaluate::{
    Controller, Evaluation, Observations, Transition, at_random, decide, evaluate, evaluate_range,
    rollout, visited_observations,
};
pub use gym::Answer;
pub use haltere_control::Fault;
pub use haltere_envs::{Channel, Interface, Location, Outcome, Parameter, Plant, SUCCESS, Step};
pub use injected::FaultClock;
pub use simulator::Simulator;
pub use task::{DEFAULT_TIME_LIMIT, Task};
