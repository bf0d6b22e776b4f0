//! States with the teacher's action in each, and fitting a network to them.

use haltere_backend::Runner;
use haltere_runtime::Outcome;
use haltere_sim::{Controller, Env, decide};
use rand::{Rng, RngExt};

use crate::distributions::{Distribution, Likelihood};
use crate::policy::{ActionSpace, Policy};
use crate::{Error, Random};

/// Each visit to the task lasts at least this many episodes and steps, times the effort.
const EPISODES: usize = 16;
const STEPS: u64 = 3000;
/// Beyond this, an error counts in a line. Where the teacher jumps between two actions, the
/// student then picks one and does not average them.
const HUBER_DELTA: f32 = 0.1;

/// A row of features and a row of the teacher's action for each step.
#[derive(Clone, Default)]
pub struct Dataset {
    pub features: Vec<f32>,
    actions: Vec<f32>,
}

impl Dataset {
    /// Adds whole episodes, driven by `student` if `drives` and otherwise by the teacher. Returns
    /// how many steps they took.
    pub fn gather(
        &mut self,
        env: &mut Env,
        teacher: &mut Runner,
        student: &Policy,
        drives: bool,
        effort: usize,
        random: &mut Random,
    ) -> Result<u64, Error> {
        let (inputs, failed) = (&student.inputs, haltere_sim::Error::Controller);
        let (mut actor, mut features) = (student.actor(1), Vec::new());
        let mut stack = vec![0.0; inputs.stack_width()];
        let mut command = vec![0.0; env.action_len()];
        let (mut episodes, mut steps) = (0, 0);
        while episodes < EPISODES * effort || steps < STEPS * effort as u64 {
            inputs.start(&mut stack, env.reset(random.next_u64())?);
            teacher.reset();
            actor.reset().map_err(failed)?;
            while decide(env, teacher, &mut command)? {
                inputs.encode(&stack, &mut features);
                self.features.extend_from_slice(&features);
                self.label(&student.actions, &command);
                if drives {
                    actor.act(env.observation(), &mut command).map_err(failed)?;
                }
                steps += 1;
                if env.step(&command)?.outcome != Outcome::Continuing {
                    break;
                }
                // Whoever reads its previous action must see what was really done.
                teacher.applied(env.applied()).and(actor.applied(env.applied())).map_err(failed)?;
                inputs.push(&mut stack, env.observation(), env.applied());
            }
            // Episodes that a fault ends at once must still add up.
            steps += u64::from(env.episode().steps == 0);
            episodes += 1;
        }
        Ok(steps)
    }

    /// Draws `rows` samples: their normalised features, and their actions.
    pub fn sample(
        &self,
        student: &Policy,
        rows: usize,
        random: &mut Random,
    ) -> (Vec<f32>, Vec<f32>) {
        let (inputs, width) = (student.inputs.width(), student.actions.width());
        let (mut features, mut actions) = (Vec::new(), Vec::new());
        for _ in 0..rows {
            let row = random.random_range(0..self.actions.len() / width);
            features.extend_from_slice(&self.features[row * inputs..][..inputs]);
            actions.extend_from_slice(&self.actions[row * width..][..width]);
        }
        if let Some(normaliser) = &student.normaliser {
            normaliser.apply(&mut features);
        }
        (features, actions)
    }

    fn label(&mut self, space: &ActionSpace, command: &[f32]) {
        self.actions.extend(command.iter().enumerate().map(|(at, &value)| match space {
            ActionSpace::Continuous { centre, reach, .. } => {
                ((value - centre[at]) / reach[at].max(f32::MIN_POSITIVE)).clamp(-1.0, 1.0)
            }
            ActionSpace::Choices(branches) => value - branches[at].rows[0][0],
        }));
    }
}

/// The gradient by `scores` of the loss of imitating `actions`: cross-entropy for choices, and
/// otherwise a Huber loss that does not mind a score beyond a bound that the teacher is at.
pub fn imitation_gradient(space: &ActionSpace, scores: &[f32], actions: &[f32]) -> Vec<f32> {
    let share = space.width() as f32 / actions.len() as f32;
    let Some(branches) = space.branches() else {
        let slopes = scores.iter().zip(actions).map(|(&score, &action)| {
            let clipped_alike = action.abs() > 0.99 && score * action.signum() > 1.0;
            if clipped_alike {
                0.0
            } else {
                share * (score - action).clamp(-HUBER_DELTA, HUBER_DELTA)
            }
        });
        return slopes.collect();
    };
    let (distribution, width) = (Distribution::Categorical { branches }, space.scores());
    let (mut gradient, by) =
        (vec![0.0; scores.len()], Likelihood { log_prob: -share, entropy: 0.0 });
    let rows = scores.chunks_exact(width).zip(actions.chunks_exact(space.width()));
    for ((scores, action), by_scores) in rows.zip(gradient.chunks_exact_mut(width)) {
        distribution.gradient(scores, action, by, by_scores, &mut []);
    }
    gradient
}
