//! Where copies of a task are stepped.

use haltere_envs::{Plant, Step};
use rand_core::SeedableRng;
use rand_xoshiro::Xoshiro256PlusPlus;

use crate::Error;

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
pub(crate) struct Plants(Vec<(BoxPlant, Xoshiro256PlusPlus)>);

impl FromIterator<BoxPlant> for Plants {
    fn from_iter<I: IntoIterator<Item = BoxPlant>>(plants: I) -> Self {
        let unseeded = Xoshiro256PlusPlus::seed_from_u64(0);
        Self(plants.into_iter().map(|plant| (plant, unseeded.clone())).collect())
    }
}

impl Simulator for Plants {
    fn reset(&mut self, index: usize, seed: u64, observation: &mut [f32]) -> Result<(), Error> {
        let (plant, rng) = &mut self.0[index];
        *rng = Xoshiro256PlusPlus::seed_from_u64(seed);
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
        let count = self.0.len();
        let actions = actions.chunks(actions.len() / count);
        let observations = observations.chunks_mut(observations.len() / count);
        for (((plant, rng), step), (action, observation)) in
            self.0.iter_mut().zip(steps).zip(actions.zip(observations))
        {
            *step = plant.step(action, rng);
            plant.observe(observation);
        }
        Ok(())
    }

    fn verdict(&self, index: usize) -> Option<&'static str> {
        self.0[index].0.verdict()
    }
}
