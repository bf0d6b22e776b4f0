//! Where copies of a task are stepped.

use haltere_envs::{Location, Plant, Step};
use rand_core::SeedableRng;
use rand_xoshiro::Xoshiro256PlusPlus;

use crate::Error;
use crate::setting::Setting;

/// Some copies of one task, stepped together, with no time limit and no automatic reset.
pub(crate) trait Simulator: Send {
    fn reset(&mut self, index: usize, seed: u64, observation: &mut [f32]) -> Result<(), Error>;

    /// Each slice holds one row for each copy. The rows of those that are not `running` stay as
    /// they are.
    fn step(
        &mut self,
        running: &[bool],
        actions: &[f32],
        observations: &mut [f32],
        steps: &mut [Step],
    ) -> Result<(), Error>;

    fn verdict(&self, index: usize) -> Option<&'static str>;

    fn location(&self, _index: usize) -> Option<Location> {
        None
    }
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
        running: &[bool],
        actions: &[f32],
        observations: &mut [f32],
        steps: &mut [Step],
    ) -> Result<(), Error> {
        let (width, seen) = (actions.len() / running.len(), observations.len() / running.len());
        for (index, (plant, rng)) in
            self.copies.iter_mut().enumerate().filter(|(at, _)| running[*at])
        {
            steps[index] = plant.step(&actions[index * width..][..width], rng);
            plant.observe(&mut observations[index * seen..][..seen]);
        }
        Ok(())
    }

    fn verdict(&self, index: usize) -> Option<&'static str> {
        self.copies[index].0.verdict()
    }

    fn location(&self, index: usize) -> Option<Location> {
        self.copies[index].0.location()
    }
}
