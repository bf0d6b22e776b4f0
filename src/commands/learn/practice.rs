//! Episodes of learning: the host simulates the plant, and the device does the rest.

use anyhow::Result;
use haltere_agent::learning::Step;
use haltere_sim::{Controller, Env, Error, Outcome, Task, decide, episode_seed, evaluate};
use indicatif::ProgressBar;
use serde::Serialize;

use super::remote::Remote;
use crate::task::simulated;

/// Learning and its checks each get episodes of their own, apart from those that are reported.
const LEARNING_SEEDS: u64 = 0x4C45_4152_4E00_0000;
const CHECKING_SEEDS: u64 = 0x4348_4543_4B00_0000;
/// A check that reaches the goal on a few episodes is repeated on many before learning stops.
const CHECK_EPISODES: usize = 10;
const CONFIRM_EPISODES: usize = 100;

/// One finished episode of learning.
#[derive(Serialize)]
pub struct Episode {
    /// The steps taken by its end, those before a resume included.
    pub at_step: u32,
    pub steps: u32,
    #[serde(rename = "return")]
    pub total_reward: f64,
    pub discounted_return: f64,
    pub epsilon: f32,
    /// Whether it was a trial of the flashed policy.
    pub flashed: bool,
    /// The mean return of a check without exploration, if one followed it.
    pub greedy_return: Option<f64>,
}

pub struct Plan<'a> {
    pub task: &'a Task,
    pub steps: u32,
    pub seed: u64,
    pub discount: f32,
    pub check_every: Option<u32>,
    pub stop_at: Option<f64>,
}

#[derive(Default)]
pub struct Practice {
    pub episodes: Vec<Episode>,
    pub steps: u32,
    /// The episodes that ended disarmed.
    pub faults: u32,
    pub solved: bool,
}

impl Plan<'_> {
    pub fn run(&self, remote: &mut Remote) -> Result<Practice> {
        let (mut env, mut practice) = (simulated(self.task.env())?, Practice::default());
        let (mut status, mut last_check) = (remote.status()?, 0);
        let bar =
            ProgressBar::new(self.steps.into()).with_finish(indicatif::ProgressFinish::AndClear);
        simulated(env.guard(remote.image()))?;
        // The learner counts only the episodes that it finished.
        for number in u64::from(status.episodes).. {
            if practice.steps >= self.steps || practice.solved {
                break;
            }
            simulated(env.reset(episode_seed(self.seed ^ LEARNING_SEEDS, number)))?;
            let ended = self.episode(&mut env, remote, self.steps - practice.steps)?;
            practice.steps += env.episode().steps.max(1);
            practice.faults += u32::from(env.episode().fault.is_some());
            bar.set_position(practice.steps.into());
            let Some((discounted_return, after)) = ended else { break };
            let mut greedy_return = None;
            if self.check_every.is_some_and(|every| practice.steps - last_check >= every) {
                last_check = practice.steps;
                let mean = self.check(remote)?;
                (greedy_return, practice.solved) = (Some(mean), self.is_solved(mean));
            }
            practice.episodes.push(Episode {
                at_step: after.steps,
                steps: env.episode().steps,
                total_reward: env.episode().total_reward,
                discounted_return,
                epsilon: after.epsilon,
                flashed: status.on_baseline,
                greedy_return,
            });
            status = after;
        }
        Ok(practice)
    }

    /// Gives the discounted return and the learner's status, unless `steps` ran out first. An
    /// episode cut short that way is not ended on the device, or it would be scored as a trial.
    fn episode(
        &self,
        env: &mut Env,
        remote: &mut Remote,
        steps: u32,
    ) -> Result<Option<(f64, haltere_learn::Status)>> {
        let mut action = vec![0.0; env.action_len()];
        let (mut discounted, mut weight) = (0.0, 1.0);
        simulated(remote.reset().map_err(Error::Controller))?;
        remote.next = Step::First;
        for _ in 0..steps {
            let is_armed = simulated(decide(env, remote, &mut action))?;
            let haltere_sim::Step { reward, outcome } = simulated(env.step(&action))?;
            if is_armed && env.applied() != action {
                simulated(remote.applied(env.applied()).map_err(Error::Controller))?;
            }
            discounted += weight * reward;
            weight *= f64::from(self.discount);
            let status = match (outcome, env.episode().fault) {
                (Outcome::Continuing, _) => {
                    remote.next = Step::Next(reward as f32);
                    continue;
                }
                (_, Some(fault)) => remote.interrupt(fault).and_then(|()| remote.status())?,
                (_, None) => {
                    let last = Step::Last(reward as f32, outcome);
                    let status = remote.step(last, env.observation(), &mut action)?;
                    status.ok_or(haltere_device::Error::BadReply)?
                }
            };
            return Ok(Some((discounted, status)));
        }
        // The last step's reward has yet to reach the learner.
        simulated(decide(env, remote, &mut action))?;
        Ok(None)
    }

    fn is_solved(&self, mean_return: f64) -> bool {
        self.stop_at.is_some_and(|goal| mean_return >= goal)
    }

    fn check(&self, remote: &mut Remote) -> Result<f64> {
        let mut mean = |episodes| {
            let evaluation = evaluate(self.task, remote, episodes, self.seed ^ CHECKING_SEEDS);
            simulated(evaluation).map(|evaluation| evaluation.mean_return())
        };
        let quick = mean(CHECK_EPISODES)?;
        if self.is_solved(quick) { mean(CONFIRM_EPISODES) } else { Ok(quick) }
    }
}
