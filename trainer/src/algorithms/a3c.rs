//! Asynchronous advantage actor-critic (Mnih et al. 2016).
//!
//! Each worker thread has its own environments and its own copy of the model. It computes A2C's
//! gradient and applies it to the shared model, which others may have moved meanwhile. So a seed
//! does not fix the result, unless there is one worker.

use std::sync::Mutex;

use serde::Deserialize;

use super::a2c::policy_gradient;
use super::on_policy::OnPolicy;
use super::{Learner, Setup};
use crate::Error;
use crate::nn::{Adam, Archive, Network, Parameters};
use crate::policy::Policy;
use crate::progress::Progress;

/// How many rollouts a worker gathers between two meetings, at which the run can log or stop.
const ROLLOUTS_PER_SHIFT: u64 = 32;

#[derive(Deserialize)]
struct A3cSettings {
    learning_rate: f32,
    workers: usize,
}

struct Shared {
    parameters: Parameters,
    adam: Adam,
}

/// Workers around one shared model and optimiser.
pub struct A3c {
    learning_rate: f32,
    workers: Vec<OnPolicy>,
    shared: Mutex<Shared>,
}

impl A3c {
    pub(super) fn new(setup: &mut Setup) -> Result<Self, Error> {
        let A3cSettings { learning_rate, workers } = setup.settings.part();
        let workers = (0..workers).map(|_| OnPolicy::new(setup, usize::MAX, 1));
        let workers = workers.collect::<Result<Vec<_>, _>>()?;
        let parameters = Parameters::new(&workers[0].model.parameters.to_vec(), setup.device);
        let adam = Adam::new(&parameters, setup.settings.max_gradient_norm);
        Ok(Self { learning_rate, workers, shared: Mutex::new(Shared { parameters, adam }) })
    }
}

fn work(
    worker: &mut OnPolicy,
    shared: &Mutex<Shared>,
    rate: f32,
    shift: &mut Progress,
) -> Result<(), Error> {
    tch::set_num_threads(1);
    while shift.remaining() >= worker.envs.len() as u64 {
        worker.model.parameters.values.copy_(&lock(shared).parameters.values);
        policy_gradient(worker, shift)?;
        let mut shared = lock(shared);
        shared.parameters.gradient.copy_(&worker.model.parameters.gradient);
        shared.adam.step(rate);
    }
    Ok(())
}

fn lock(shared: &Mutex<Shared>) -> std::sync::MutexGuard<'_, Shared> {
    shared.lock().expect("no worker panics")
}

impl Learner for A3c {
    fn advance(&mut self, progress: &mut Progress) -> Result<(), Error> {
        let (rate, shared) = (progress.annealed(self.learning_rate), &self.shared);
        let mut unclaimed = progress.remaining();
        let shifts = std::thread::scope(|scope| {
            let threads = self.workers.iter_mut().map(|worker| {
                let envs = worker.envs.len() as u64;
                let rounds = ROLLOUTS_PER_SHIFT * worker.settings.rollout_steps as u64;
                let steps = envs * rounds.min(unclaimed / envs);
                unclaimed -= steps;
                let mut shift = progress.shift(steps);
                scope.spawn(move || work(worker, shared, rate, &mut shift).map(|()| shift))
            });
            let threads: Vec<_> = threads.collect();
            threads
                .into_iter()
                .map(|thread| thread.join().expect("no worker panics"))
                .collect::<Vec<_>>()
        });
        for shift in shifts {
            progress.absorb(shift?);
        }

        // One model needs one normalisation, and the first worker's stands for all.
        let (first, others) = self.workers.split_first_mut().expect("there is a worker");
        others.iter_mut().for_each(|other| other.envs.normalise_like(&first.envs));
        Ok(())
    }

    fn policy(&self) -> Policy {
        let OnPolicy { envs, model, .. } = &self.workers[0];
        let shape = model.actor.shape.clone();
        let parameters = lock(&self.shared).parameters.part(0, shape.parameter_count());
        envs.policy(&Network { shape, parameters })
    }

    fn persist(&mut self, archive: &mut Archive) -> Result<(), Error> {
        for (index, worker) in self.workers.iter_mut().enumerate() {
            worker.persist(&format!("worker{index}"), archive)?;
        }
        lock(&self.shared).adam.persist("model", archive)
    }
}
