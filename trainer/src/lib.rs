//! Trains a reinforcement-learning policy on a [`Task`](haltere_sim::Task), and writes it as ONNX.
//!
//! A [`Session`] trains in memory, and a [`Run`] keeps one in a folder as `haltere train` does.
//! For a plant of your own, make the task with `Task::from_plant`.
//!
//! ```
//! use haltere_sim::Task;
//! use haltere_train::{Session, Settings, Sources};
//!
//! let task = Task::new("CartPole-v1", &[] as &[&str])?;
//! let settings = Settings::new(&task, &Sources::set(["algorithm=ppo", "stop_at=200"]))?;
//! let mut session = Session::new(&task, settings)?;
//! session.finish()?;
//! assert!(session.best().mean_return >= 200.0);
//! let onnx: Vec<u8> = haltere_train::export(&session.best().policy, &task)?;
//! # Ok::<(), haltere_train::Error>(())
//! ```

pub mod algorithms;
pub mod distributions;
mod error;
pub mod experience;
mod export;
pub mod nn;
pub mod policy;
pub mod progress;
pub mod run;
pub mod settings;
pub mod shrink;

pub use error::Error;
pub use export::{check_export, export};
pub use run::{Ending, Run, Session, Start, Summary};
pub use settings::{Algorithm, Settings, Sources};

/// The source of every random number in training, so that one seed fixes a run.
pub type Random = rand_xoshiro::Xoshiro256PlusPlus;
