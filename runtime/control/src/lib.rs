//! A guarded control loop, with no allocator and no panics.
//!
//! Describe your hardware as a [`Robot`] and a [`Clock`], and [`ControlLoop`] runs a policy on it
//! at the image's period. It starts disarmed. Anything that the [`Guard`] rejects commands the safe
//! action on that same step, and latches a [`Fault`] until you arm again.
//!
//! ```
//! use haltere_control::{Clock, ControlLoop, Robot};
//! use haltere_runtime::Policy;
//!
//! fn control(robot: impl Robot, clock: impl Clock, policy: &mut Policy) -> Option<()> {
//!     let mut memory = [0.0; 1024];
//!     let mut control = ControlLoop::new(robot, clock, &mut memory).ok()?;
//!     control.arm(policy).ok()?;
//!     loop {
//!         control.poll(policy);
//!     }
//! }
//! ```
#![no_std]

mod adaptive;
mod control_loop;
mod error;
mod guard;
mod limits;
mod order;
mod record;
mod robot;
mod schedule;
mod transition;

pub use adaptive::{Adaptive, interrupt_learner};
pub use control_loop::{ControlLoop, Mode, Statistics, Tolerance, memory_len};
pub use error::{ArmError, Fault};
pub use guard::Guard;
pub use order::Order;
pub use record::Record;
pub use robot::{Actor, Clock, Feedback, NoRobot, Robot};
