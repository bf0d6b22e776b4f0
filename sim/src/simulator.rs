//! Where copies of a task are stepped.

use std::sync::Arc;

use haltere_envs::{Location, Plant, Step};
use rand_core::SeedableRng;
use rand_xoshiro::Xoshiro256PlusPlus;

use crate::Error;
use crate::setting::Setting;

/// Some copies of one task, stepped together, with no time limit and no automatic reset.
pub trait Simulator: Send {
    /// Starts the episode that `seed` stands for in one copy, and writes its first observation.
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

    /// How a copy's episode ended, if the task has a goal: [`SUCCESS`](crate::SUCCESS) or another word.
    fn verdict(&self, _index: usize) -> Option<&'static str> {
        None
    }

    /// Where a copy is, for a map.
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

/// For each of a task's channels, its index in the source's.
#[derive(Clone)]
pub(crate) struct Orders {
    pub observations: Arc<[usize]>,
    pub actions: Arc<[usize]>,
}

/// A simulator whose channels come in another order.
pub(crate) struct Reordered {
    inner: Box<dyn Simulator>,
    orders: Orders,
    seen: Vec<f32>,
    commanded: Vec<f32>,
}

impl Reordered {
    pub fn new(inner: Box<dyn Simulator>, orders: Orders, count: usize) -> Self {
        let rows = |order: &[usize]| vec![0.0; count * order.len()];
        Self { inner, seen: rows(&orders.observations), commanded: rows(&orders.actions), orders }
    }

    fn copy(&self, index: usize, observation: &mut [f32]) {
        let order = &*self.orders.observations;
        let seen = &self.seen[index * order.len()..];
        observation.iter_mut().zip(order).for_each(|(value, &from)| *value = seen[from]);
    }
}

impl Simulator for Reordered {
    fn reset(&mut self, index: usize, seed: u64, observation: &mut [f32]) -> Result<(), Error> {
        let width = observation.len();
        self.inner.reset(index, seed, &mut self.seen[index * width..][..width])?;
        self.copy(index, observation);
        Ok(())
    }

    fn step(
        &mut self,
        running: &[bool],
        actions: &[f32],
        observations: &mut [f32],
        steps: &mut [Step],
    ) -> Result<(), Error> {
        let order = &*self.orders.actions;
        for (row, given) in self.commanded.chunks_mut(order.len()).zip(actions.chunks(order.len()))
        {
            order.iter().zip(given).for_each(|(&to, &value)| row[to] = value);
        }
        self.inner.step(running, &self.commanded, &mut self.seen, steps)?;
        let rows = observations.chunks_mut(self.orders.observations.len()).enumerate();
        rows.filter(|(index, _)| running[*index]).for_each(|(index, row)| self.copy(index, row));
        Ok(())
    }

    fn verdict(&self, index: usize) -> Option<&'static str> {
        self.inner.verdict(index)
    }

    fn location(&self, index: usize) -> Option<Location> {
        self.inner.location(index)
    }
}
