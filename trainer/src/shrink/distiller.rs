//! Teaching students of growing size.

use haltere_backend::Runner;
use haltere_backend::cost::{Cost, Cpu, estimate};
use haltere_sim::Task;
use tch::Device;

use super::dataset::{Dataset, imitation_gradient};
use super::{EPISODES, Goal, Student};
use crate::experience::Normaliser;
use crate::nn::{Activation, Adam, Gradient, Network, Shape};
use crate::policy::Policy;
use crate::run::EVALUATION_SEED;
use crate::{Error, Random, export};

/// The students' hidden layers, from the cheapest up.
const LADDER: &[&[usize]] = &[
    &[],
    &[4],
    &[8],
    &[8, 8],
    &[12, 12],
    &[16, 16],
    &[24, 24],
    &[32, 32],
    &[48, 48],
    &[64, 64],
    &[96, 96],
    &[128, 128],
    &[256, 256],
];
const ROUNDS: usize = 8;
const UPDATES: usize = 600;
const BATCH: usize = 128;

/// Teaches the students of one teacher.
pub struct Distiller<'a> {
    pub task: &'a Task,
    pub goal: Goal,
    pub teacher: &'a mut Runner,
    pub teacher_cost: &'a Cost,
    /// The teacher's, on the episodes that choose a student's best round and on those that confirm it.
    pub returns: [f64; 2],
    /// All that the students have in common.
    pub blank: Policy,
    /// The teacher's own episodes, from which every student starts.
    pub first: Dataset,
    pub steps: u64,
    pub random: Random,
}

impl Distiller<'_> {
    /// Records the teacher at work, and normalises by what it saw.
    pub fn begin(&mut self) -> Result<(), Error> {
        self.steps += self.first.gather(
            &mut self.task.env()?,
            self.teacher,
            &self.blank,
            false,
            1,
            &mut self.random,
        )?;
        let mut normaliser = Normaliser::new(self.blank.inputs.width());
        normaliser.observe(&self.first.features);
        self.blank.normaliser = Some(normaliser);
        Ok(())
    }

    /// Teaches ever larger students, until one keeps the return or the next would cost too much.
    pub fn climb(
        &mut self,
        effort: usize,
        best: &mut Option<Student>,
        watch: &mut impl FnMut(&Student),
    ) -> Result<(), Error> {
        let Self { task, goal, teacher_cost, returns, .. } = *self;
        let fits = |cycles, flash| {
            cycles <= goal.max_cycles.unwrap_or(u64::MAX)
                && flash <= goal.max_flash.unwrap_or(usize::MAX)
        };
        for &hidden in LADDER {
            let untrained = self.untrained(hidden);
            let (cycles, flash) = cost(&untrained, task)?;
            let is_no_gain =
                cycles >= teacher_cost.worst_case_cycles && flash >= teacher_cost.flash_bytes;
            if !fits(cycles, flash) || is_no_gain {
                return best.as_ref().map(drop).ok_or_else(|| Error::setting(
                    format!("the smallest student takes {cycles} cycles and {flash} bytes, which is over the budget or no gain"),
                    "raise the budget, or compile the policy as it is with --precision i16",
                ));
            }
            let (policy, mean_return) = self.teach(untrained, effort)?;
            let confirmed = policy.evaluate(task, EPISODES, EVALUATION_SEED + 1)?.mean_return();
            let shortfall = (returns[0] - mean_return).max(returns[1] - confirmed);
            let kept_return = shortfall <= goal.tolerance * returns[0].abs();
            let (worst_case_cycles, flash_bytes) = cost(&policy, task)?;
            let student =
                Student { policy, hidden, worst_case_cycles, flash_bytes, shortfall, kept_return };
            watch(&student);
            if fits(worst_case_cycles, flash_bytes)
                && best.as_ref().is_none_or(|best| shortfall < best.shortfall)
            {
                *best = Some(student);
                if kept_return {
                    break;
                }
            }
        }
        Ok(())
    }

    fn untrained(&mut self, hidden: &[usize]) -> Policy {
        let shape = Shape::new(
            self.blank.shape.inputs(),
            hidden,
            self.blank.shape.outputs(),
            Activation::Relu,
        );
        Policy { parameters: shape.draw(1.5, 1.0, &mut self.random), shape, ..self.blank.clone() }
    }

    /// The student as it was after its best round, and its return then.
    fn teach(&mut self, mut student: Policy, effort: usize) -> Result<(Policy, f64), Error> {
        let network = Network::new(student.shape.clone(), &student.parameters, Device::Cpu);
        let (mut pass, mut adam) = (network.pass(BATCH), Adam::new(&network.parameters, 0.0));
        let (mut dataset, mut env) = (self.first.clone(), self.task.env()?);
        let widest = student.shape.widths.iter().copied().fold(32, usize::max);
        let mut best = (student.clone(), f64::NEG_INFINITY);
        for round in 0..ROUNDS {
            if round > 0 {
                self.steps += dataset.gather(
                    &mut env,
                    self.teacher,
                    &student,
                    true,
                    effort,
                    &mut self.random,
                )?;
            }
            let updates = UPDATES * effort;
            for update in 0..updates {
                let (features, actions) = dataset.sample(&student, BATCH, &mut self.random);
                let gradient =
                    imitation_gradient(&student.actions, pass.forward(&features), &actions);
                pass.backward(&gradient, Gradient::Replace);
                // Wider networks need smaller steps, and each round ends with small ones.
                adam.step(0.64 / widest as f32 * (1.0 - update as f32 / updates as f32));
            }
            student.parameters = network.parameters.to_vec();
            let mean_return = student.evaluate(self.task, EPISODES, EVALUATION_SEED)?.mean_return();
            if mean_return >= best.1 {
                best = (student.clone(), mean_return);
            }
        }
        Ok(best)
    }
}

/// The modelled worst-case cycles and the flash of the policy's image.
fn cost(policy: &Policy, task: &Task) -> Result<(u64, usize), Error> {
    let compiled = haltere_compiler::compile_bytes(&export(policy, task)?, &Default::default())
        .map_err(|error| Error::Export(error.to_string()))?;
    let runner = Runner::new(&compiled.image).map_err(|error| Error::Export(error.to_string()))?;
    let cost = estimate(runner.image(), Cpu::M4);
    Ok((cost.worst_case_cycles, cost.flash_bytes))
}
