//! Online tabular and linear reinforcement learning in fixed memory.
//!
//! Nothing here allocates or panics, the settings bound the time of every call, and a seed gives
//! the same bits on every target. [`Learner`] is the whole thing: features, an update rule,
//! exploration, replay, and a running comparison with the flashed policy. A control loop drives it,
//! or any other kind, as an [`OnlineLearner`]. [`QLearning`] is its update alone, and the parts of
//! both are public.
//!
//! ```
//! use haltere_learn::{DefaultRng, Learner, SeedableRng, Settings};
//! use haltere_runtime::{Channel, Interface};
//!
//! let interface = Interface {
//!     observations: &[Channel::discrete("lamp", 2)],
//!     actions: &[Channel::discrete("lever", 2)],
//!     period_us: None,
//! };
//! let mut memory = [0.0; 1024];
//! let settings = Settings::from_scratch(&interface, 1000)?;
//! let mut learner = Learner::new(&settings, &mut memory)?;
//! let (mut rng, mut lever) = (DefaultRng::seed_from_u64(0), [0.0]);
//! for lamp in [0.0, 1.0].into_iter().cycle().take(1000) {
//!     learner.act(&[lamp], &(), &mut lever, &mut rng)?;
//!     learner.reward(if lever == [lamp] { 0.0 } else { -1.0 })?;
//! }
//! learner.exploit(&[1.0], &(), &mut lever)?;
//! assert_eq!(lever, [1.0]);
//! # Ok::<(), haltere_learn::Error>(())
//! ```
#![no_std]
#![forbid(unsafe_code)]
#![deny(clippy::indexing_slicing, clippy::unwrap_used, clippy::expect_used, clippy::panic)]

pub mod adaptive;
mod error;
pub mod explore;
pub mod features;
mod linear;
mod memory;
mod online;
mod q_learning;
mod ring;
mod saved;
mod schedule;
mod settings;
mod td;
mod trials;

pub use error::Error;
pub use haltere_runtime::Outcome;
pub use linear::Linear;
pub use online::{Advisor, OnlineLearner, Status};
pub use q_learning::QLearning;
pub use rand_core::{Rng, SeedableRng};
/// A small, fast generator for 32-bit chips. Any [`Rng`] will do.
pub use rand_xoshiro::Xoshiro128PlusPlus as DefaultRng;
pub use ring::{NStep, Row, RowRing, RowShape, Transition, TransitionRing};
pub use saved::{Kind, SavedState};
pub use schedule::{Clock, Curve, ParseScheduleError, Schedule};
pub use settings::{Adaptation, Exploration, FeatureSet, Head, MAX_HEADS, Rule, Settings};
pub use td::{Learner, Parked, Saved};
pub use trials::{Evidence, Trials};
