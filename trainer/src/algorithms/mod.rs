//! The algorithms, a file each, and the parts that they share.

pub mod a2c;
pub mod a3c;
pub mod actor_critic;
pub mod critics;
pub mod dqn;
pub mod off_policy;
pub mod on_policy;
pub mod ppo;
pub mod sac;
pub mod td3;

use haltere_sim::Task;
use tch::Device;

use crate::nn::Archive;
use crate::policy::Policy;
use crate::progress::Progress;
use crate::{Algorithm, Error, Random, Settings};

/// An algorithm at work on a task.
pub trait Learner {
    /// Takes at least one step in each of its environments, and learns what is due. The caller
    /// leaves room for that much in the step budget.
    fn advance(&mut self, progress: &mut Progress) -> Result<(), Error>;

    /// The policy as it stands, without exploration.
    fn policy(&self) -> Policy;

    /// Saves or restores everything that changes during training.
    fn persist(&mut self, archive: &mut Archive) -> Result<(), Error>;
}

/// What a learner is made from.
#[allow(missing_docs)]
pub struct Setup<'a> {
    pub task: &'a Task,
    pub settings: &'a Settings,
    pub device: Device,
    pub random: Random,
}

impl Setup<'_> {
    /// Makes the learner that the settings name.
    pub fn learner(mut self) -> Result<Box<dyn Learner>, Error> {
        Ok(match self.settings.algorithm {
            Algorithm::Dqn => Box::new(dqn::Dqn::new(&mut self)?),
            Algorithm::Ddpg | Algorithm::Td3 => Box::new(td3::Td3::new(&mut self)?),
            Algorithm::Sac => Box::new(sac::Sac::new(&mut self)?),
            Algorithm::Ppo => Box::new(ppo::Ppo::new(&mut self)?),
            Algorithm::A2c => Box::new(a2c::A2c::new(&mut self)?),
            Algorithm::A3c => Box::new(a3c::A3c::new(&mut self)?),
        })
    }

    fn network(&mut self, shape: crate::nn::Shape, output_scale: f32) -> crate::nn::Network {
        let values = shape.draw(self.settings.init_scale, output_scale, &mut self.random);
        crate::nn::Network::new(shape, &values, self.device)
    }
}
