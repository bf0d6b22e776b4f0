//! Distils a policy into the smallest network that keeps its return.
//!
//! Students of growing size each learn by DAgger (Ross et al. 2011): the student drives, and the
//! teacher says what it would have done in the states that the student reaches.

mod lessons;
mod teacher;

use std::time::Instant;

use haltere_backend::Runner;
use haltere_backend::cost::{Cpu, estimate};
use haltere_sim::Task;
use rand::SeedableRng;
use serde::Serialize;
use tch::Device;

use self::lessons::{Lessons, imitation_gradient};
pub use self::teacher::Teacher;
use crate::experience::Normaliser;
use crate::nn::{Activation, Adam, Gradient, Network, Shape};
use crate::policy::{ActionSpace, Inputs, Policy};
use crate::run::EVALUATION_SEED;
use crate::{Algorithm, Error, Random, export};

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
const EPISODES: usize = 100;

/// What the student must achieve, and within what.
#[derive(Clone, Copy, Debug)]
pub struct Goal {
    /// The share of the teacher's return that may be lost.
    pub tolerance: f64,
    /// The most modelled cycles of a step on a Cortex-M4, at `f32`.
    pub max_cycles: Option<u64>,
    /// The largest image, at `f32`.
    pub max_flash: Option<usize>,
    /// How many steps the student reads, the present one included.
    pub history: usize,
    /// Whether it also reads the command before each.
    pub previous_action: bool,
    /// Fixes the result.
    pub seed: u64,
}

/// A trained student.
#[derive(Clone, Debug, Serialize)]
#[allow(missing_docs)]
pub struct Student {
    #[serde(skip)]
    pub policy: Policy,
    pub hidden: &'static [usize],
    pub worst_case_cycles: u64,
    pub flash_bytes: usize,
    /// The most that it fell short of the teacher on either of two sets of episodes.
    #[serde(skip)]
    pub shortfall: f64,
    /// Whether that is within the tolerance.
    pub kept_return: bool,
}

/// The chosen student beside its teacher. Both returns are from episodes that chose nothing.
#[derive(Clone, Debug, Serialize)]
#[allow(missing_docs)]
pub struct Shrunk {
    #[serde(flatten)]
    pub student: Student,
    pub mean_return: f64,
    pub teacher_return: f64,
    pub teacher_cycles: u64,
    pub teacher_flash_bytes: usize,
    /// Steps of the task that the teacher labelled, and the time for the whole search.
    pub steps: u64,
    pub train_seconds: f64,
}

/// Finds the first student that keeps the teacher's return. If none does, then the best that fits
/// the budget, or an error if there is no budget. `watch` sees each student that is tried.
pub fn shrink(
    teacher: &mut Teacher,
    task: &Task,
    goal: Goal,
    mut watch: impl FnMut(&Student),
) -> Result<Shrunk, Error> {
    tch::set_num_threads(1);
    let (started, teacher_cost) = (Instant::now(), teacher.cost());
    let (teacher, blank) = (&mut teacher.runner, blank_student(task, goal)?);
    let mut returns = [0.0; 3];
    for (seed, mean) in (EVALUATION_SEED..).zip(&mut returns) {
        *mean = haltere_sim::evaluate(task, teacher, EPISODES, seed)?.mean_return();
    }
    let random = Random::seed_from_u64(goal.seed);
    let mut school = School { task, teacher, blank, first: Lessons::default(), steps: 0, random };
    school.begin()?;

    let mut best: Option<Student> = None;
    for &hidden in LADDER {
        let untrained = school.enrol(hidden);
        let (cycles, flash) = cost(&untrained, task)?;
        let fits = |cycles, flash| {
            cycles <= goal.max_cycles.unwrap_or(u64::MAX)
                && flash <= goal.max_flash.unwrap_or(usize::MAX)
        };
        if !fits(cycles, flash)
            || (cycles >= teacher_cost.worst_case_cycles && flash >= teacher_cost.flash_bytes)
        {
            if best.is_some() {
                break;
            }
            return Err(Error::setting(
                format!(
                    "the smallest student takes {cycles} cycles and {flash} bytes, which is over the budget or no gain"
                ),
                "raise the budget, or compile the policy as it is with --precision i16",
            ));
        }
        let (policy, mean_return) = school.teach(untrained)?;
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
            best = Some(student);
            if kept_return {
                break;
            }
        }
    }

    let budgeted = goal.max_cycles.is_some() || goal.max_flash.is_some();
    let student = best.filter(|best| best.kept_return || budgeted).ok_or_else(|| {
        Error::setting(
            format!("no smaller network kept the return of {:.1}", returns[0]),
            "raise --tolerance, give a budget to take the best within it, or pass --history for a teacher with memory",
        )
    })?;
    Ok(Shrunk {
        mean_return: student.policy.evaluate(task, EPISODES, EVALUATION_SEED + 2)?.mean_return(),
        teacher_return: returns[2],
        teacher_cycles: teacher_cost.worst_case_cycles,
        teacher_flash_bytes: teacher_cost.flash_bytes,
        steps: school.steps,
        train_seconds: started.elapsed().as_secs_f64(),
        student,
    })
}

struct School<'a> {
    task: &'a Task,
    teacher: &'a mut Runner,
    /// All that the students have in common.
    blank: Policy,
    /// The teacher's own episodes, from which every student starts.
    first: Lessons,
    steps: u64,
    random: Random,
}

impl School<'_> {
    fn begin(&mut self) -> Result<(), Error> {
        self.steps += self.first.gather(
            &mut self.task.env()?,
            self.teacher,
            &self.blank,
            false,
            &mut self.random,
        )?;
        let mut normaliser = Normaliser::new(self.blank.inputs.width());
        normaliser.observe(&self.first.features);
        self.blank.normaliser = Some(normaliser);
        Ok(())
    }

    fn enrol(&mut self, hidden: &[usize]) -> Policy {
        let shape = Shape::new(
            self.blank.shape.inputs(),
            hidden,
            self.blank.shape.outputs(),
            Activation::Relu,
        );
        Policy { parameters: shape.draw(1.5, 1.0, &mut self.random), shape, ..self.blank.clone() }
    }

    /// The student as it was after its best round, and its return then.
    fn teach(&mut self, mut student: Policy) -> Result<(Policy, f64), Error> {
        let network = Network::new(student.shape.clone(), &student.parameters, Device::Cpu);
        let (mut pass, mut adam) = (network.pass(BATCH), Adam::new(&network.parameters, 0.0));
        let (mut lessons, mut env) = (self.first.clone(), self.task.env()?);
        let widest = student.shape.widths.iter().copied().fold(32, usize::max);
        let mut best = (student.clone(), f64::NEG_INFINITY);
        for round in 0..ROUNDS {
            if round > 0 {
                self.steps +=
                    lessons.gather(&mut env, self.teacher, &student, true, &mut self.random)?;
            }
            for update in 0..UPDATES {
                let (features, actions) = lessons.sample(&student, BATCH, &mut self.random);
                let gradient =
                    imitation_gradient(&student.actions, pass.forward(&features), &actions);
                pass.backward(&gradient, Gradient::Replace);
                // Wider networks need smaller steps, and each round ends with small ones.
                adam.step(0.64 / widest as f32 * (1.0 - update as f32 / UPDATES as f32));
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

fn blank_student(task: &Task, goal: Goal) -> Result<Policy, Error> {
    let channels = task.interface().actions;
    if channels.iter().any(|channel| channel.discrete != channels[0].discrete) {
        return Err(Error::setting(
            format!(
                "{} has both discrete and continuous actions, which a student cannot",
                task.name()
            ),
            "train a small network directly, with --algo dqn --set hidden=16,16",
        ));
    }
    let actions = ActionSpace::either(task, Algorithm::Ppo)?;
    let inputs = Inputs::new(&task.interface(), goal.history, goal.previous_action);
    let shape = Shape::new(inputs.width(), &[], actions.scores(), Activation::Relu);
    Ok(Policy {
        parameters: vec![0.0; shape.parameter_count()],
        inputs,
        normaliser: None,
        shape,
        actions,
    })
}

/// The modelled worst-case cycles and the flash of the policy's image.
fn cost(policy: &Policy, task: &Task) -> Result<(u64, usize), Error> {
    let compiled = haltere_compiler::compile_bytes(&export(policy, task)?, &Default::default())
        .map_err(|error| Error::Export(error.to_string()))?;
    let runner = Runner::new(&compiled.image).map_err(|error| Error::Export(error.to_string()))?;
    let cost = estimate(runner.image(), Cpu::M4);
    Ok((cost.worst_case_cycles, cost.flash_bytes))
}
