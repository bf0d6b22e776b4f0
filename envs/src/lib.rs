//! Simulated plants that run on a host or a microcontroller, with no allocator.
//!
//! The classic tasks follow Gymnasium's equations in `f64`, on `libm`, so a seed gives the same
//! episode on every machine. Implement [`Plant`] to add your own.
//!
//! ```
//! use haltere_envs::{Pendulum, Plant};
//! use rand_core::SeedableRng;
//!
//! let mut rng = rand_xoshiro::Xoshiro256PlusPlus::seed_from_u64(1);
//! let mut pendulum = Pendulum::default();
//! pendulum.configure("length", 1.4)?;
//! pendulum.reset(&mut rng);
//! let step = pendulum.step(&[2.0], &mut rng);
//! assert!(step.reward < 0.0);
//! # Ok::<(), haltere_envs::ParameterError>(())
//! ```
#![no_std]

mod acrobot;
mod cartpole;
mod faults;
mod grid_worlds;
mod intersection;
mod mountain_car;
mod nearest;
mod parameter;
mod pendulum;
mod plant;
mod quadrotor;

pub use acrobot::Acrobot;
pub use cartpole::CartPole;
pub use grid_worlds::{CliffWalking, FrozenLake};
pub use haltere_runtime::{Channel, Interface, Outcome};
pub use intersection::{Controls, Intersection};
pub use mountain_car::{MountainCar, MountainCarContinuous};
pub use nearest::Nearest;
pub use parameter::{Kind, Parameter, ParameterError};
pub use pendulum::Pendulum;
pub use plant::{Location, Plant, SUCCESS, Step, TIMEOUT, uniform};
pub use quadrotor::Quadrotor;
pub use rand_core::Rng;
