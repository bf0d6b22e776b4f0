//! Where copies of a task are stepped.

use haltere_envs::{Plant, Step};
use rand_core::SeedableRng;
use rand_xoshiro::Xoshiro256PlusPlus;

use crate::Error;
use crate::setting::Setting;

/// Some copies of one task, stepped together, with no time limit and no automatic reset.
pub(crate) trait Simulator: Send {
    fn reset(&mut self, index: usize, seed: u64, observation: &mut [f32]) -> Result<(), Error>;

    /// `actions` and `observations` hold one row for each copy.
    fn step(
        &mut self,
        actions: &[f32],
        observations: &mut [f32],
        steps: &mut [Step],
    ) -> Result<(), Error>;

    fn verdict(&self, index: usize) -> Option<&'static str>;
}

pub(crate) type BoxPlant = Box<dyn Plant + Send>;

/// Plants in this process, each with its own random numbers.
pub(crate) struct Plants {
    copies: Vec<(BoxPlant, Xoshiro256PlusPlus)>,
    /// Drawn at each reset.
    varied: Vec<Setting>,
}

impl Plants {
    pub fn new(plants: impl Iterator<Item = BoxPlant>, varied: Vec<Setting>) -> Self {
        let unseeded = Xoshiro256PlusPlus::seed_from_u64(0);
        Self { copies: plants.map(|plant| (plant, unseeded.clone())).collect(), varied }
    }
}

impl Simulator for Plants {
    fn reset(&mut self, index: usize, seed: u64, observation: &mut [f32]) -> Result<(), Error> {
        let (plant, rng) = &mut self.copies[index];
        *rng = Xoshiro256PlusPlus::seed_from_u64(seed);
        for setting in &self.varied {
            plant.set_parameter(setting.parameter.name, setting.draw(rng));
        }
        plant.reset(rng);
        plant.observe(observation);
        Ok(())
    }

    fn step(
        &mut self,
        actions: &[f32],
        observations: &mut [f32],
        steps: &mut [Step],
    ) -> Result<(), Error> {
        let count = self.copies.len();
        let actions = actions.chunks(actions.len() / count);
        let observations = observations.chunks_mut(observations.len() / count);
        for (((plant, rng), step), (action, observation)) in
            self.copies.iter_mut().zip(steps).zip(actions.zip(observations))
        {
            *step = plant.step(action, rng);
            plant.observe(observation);
        }
        Ok(())
    }

    fn verdict(&self, index: usize) -> Option<&'static str> {
        self.copies[index].0.verdict()
    }
}
