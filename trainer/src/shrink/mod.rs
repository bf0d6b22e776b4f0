//! Distils a policy into the smallest network that keeps its return.
//!
//! Students of growing size each learn by DAgger (Ross et al. 2011): the student drives, and the
//! teacher says what it would have done in the states that the student reaches.

mod dataset;
mod distiller;
mod teacher;

use std::time::Instant;

use haltere_sim::Task;
use rand::SeedableRng;
use serde::Serialize;

use self::dataset::Dataset;
use self::distiller::Distiller;
pub use self::teacher::Teacher;
use crate::export::export_with;
use crate::nn::{Activation, Shape};
use crate::policy::{ActionSpace, Inputs, Policy};
use crate::run::EVALUATION_SEED;
use crate::{Algorithm, Error, Random};

/// The multiples of the samples and the updates that are tried in turn.
const EFFORTS: [usize; 2] = [1, 10];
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
    /// How long each student is taught, as a multiple. Without one, it rises if none is good enough.
    pub effort: Option<usize>,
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
    /// Its file, which states the teacher's limits.
    #[serde(skip)]
    pub onnx: Vec<u8>,
    pub mean_return: f64,
    pub teacher_return: f64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub success_rate: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub teacher_success_rate: Option<f64>,
    /// The student's episodes that ended disarmed, and why the first did.
    pub faults: usize,
    #[serde(skip)]
    pub fault_note: Option<String>,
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
    let constants = teacher.constants();
    let (started, teacher_cost, task) = (Instant::now(), teacher.cost(), &teacher.limit(task)?);
    let (teacher, blank) = (&mut teacher.runner, blank_student(task, goal)?);
    let mut try_teacher =
        |set: u64| haltere_sim::evaluate(task, teacher, EPISODES, EVALUATION_SEED + set);
    let (returns, unseen) =
        ([try_teacher(0)?.mean_return(), try_teacher(1)?.mean_return()], try_teacher(2)?);
    let random = Random::seed_from_u64(goal.seed);
    let mut distiller = Distiller {
        task,
        goal,
        teacher,
        teacher_cost: &teacher_cost,
        returns,
        blank,
        first: Dataset::default(),
        steps: 0,
        random,
    };
    distiller.begin()?;

    let mut best = None;
    for &effort in goal.effort.as_ref().map_or(&EFFORTS[..], std::slice::from_ref) {
        if !best.as_ref().is_some_and(|best: &Student| best.kept_return) {
            distiller.climb(effort, &mut best, &mut watch)?;
        }
    }
    let budgeted = goal.max_cycles.is_some() || goal.max_flash.is_some();
    let student = best.filter(|best| best.kept_return || budgeted).ok_or_else(|| {
        Error::setting(
            format!("no smaller network kept the return of {:.1}", returns[0]),
            "raise --effort or --tolerance, or give a budget to take the best within it; a teacher with memory needs enough --history",
        )
    })?;
    let evaluation = student.policy.evaluate(task, EPISODES, EVALUATION_SEED + 2)?;
    Ok(Shrunk {
        onnx: export_with(&student.policy, task, constants)?,
        mean_return: evaluation.mean_return(),
        teacher_return: unseen.mean_return(),
        success_rate: evaluation.success_rate(),
        teacher_success_rate: unseen.success_rate(),
        faults: evaluation.faults(),
        fault_note: evaluation.describe_faults(task),
        teacher_cycles: teacher_cost.worst_case_cycles,
        teacher_flash_bytes: teacher_cost.flash_bytes,
        steps: distiller.steps,
        train_seconds: started.elapsed().as_secs_f64(),
        student,
    })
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
