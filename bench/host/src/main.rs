//! Times one step of a policy on this machine, beside tract and ONNX Runtime.
//!
//! Reads a [`Job`] as JSON from standard input, and prints each engine's nanoseconds as JSON.

mod onnx_runtime;

use anyhow::{Result, ensure};
use haltere_backend::Runner;
use serde::Deserialize;
use std::path::PathBuf;
use std::time::Instant;
use tract_onnx::prelude::*;

const ROUNDS: usize = 20;
const STEPS_A_ROUND: usize = 5000;

#[derive(Deserialize)]
struct Job {
    image: PathBuf,
    /// Pruned to the action and state.
    onnx: PathBuf,
    onnx_runtime: PathBuf,
    /// The observations, then the states.
    inputs: Vec<Port>,
    /// The action, then the states in the same order.
    outputs: Vec<Port>,
    observations: Vec<Vec<f32>>,
    actions: Vec<Vec<f32>>,
}

#[derive(Deserialize)]
struct Port {
    name: String,
    shape: Vec<usize>,
}

impl Port {
    fn len(&self) -> usize {
        self.shape.iter().product()
    }
}

impl Job {
    fn observation_inputs(&self) -> &[Port] {
        &self.inputs[..self.inputs.len() + 1 - self.outputs.len()]
    }
}

/// From an observation to an action, with state carried along.
type Step<'a> = &'a mut dyn FnMut(&[f32], &mut [f32]) -> Result<()>;

fn main() -> Result<()> {
    let job: Job = serde_json::from_reader(std::io::stdin().lock())?;
    let mut runner = Runner::new(&std::fs::read(&job.image)?)?;
    let (mut tract, mut session) = (tract(&job)?, onnx_runtime::Session::new(&job)?);
    let times = runner.with_policy(|policy| {
        let mut haltere = |observation: &[f32], action: &mut [f32]| {
            Ok(policy.step(observation, action).map(drop)?)
        };
        let mut onnx_runtime =
            |observation: &[f32], action: &mut [f32]| session.step(observation, action);
        measure(
            &job,
            [("haltere", &mut haltere), ("tract", &mut tract), ("ONNX Runtime", &mut onnx_runtime)],
        )
    })?;
    println!("{times}");
    Ok(())
}

/// The engines take turns, so that a busy moment falls on all alike.
fn measure(job: &Job, mut engines: [(&str, Step); 3]) -> Result<serde_json::Value> {
    let mut action = job.actions[0].clone();
    for (name, step) in &mut engines {
        for (observation, wanted) in job.observations.iter().zip(&job.actions) {
            step(observation, &mut action)?;
            let is_right = action.iter().zip(wanted).all(|(got, want)| (got - want).abs() < 1e-3);
            ensure!(is_right, "{name} gave {action:?}, not {wanted:?}");
        }
    }
    let mut times = [const { Vec::new() }; 3];
    for _ in 0..ROUNDS {
        for ((_, step), times) in engines.iter_mut().zip(&mut times) {
            for observation in job.observations.iter().cycle().take(STEPS_A_ROUND) {
                let start = Instant::now();
                step(observation, &mut action)?;
                times.push(start.elapsed().as_nanos() as u64);
            }
        }
    }
    let summary = engines.iter().zip(&mut times).map(|((name, _), times)| {
        times.sort_unstable();
        (*name, vec![times[times.len() / 2], times[times.len() * 999 / 1000]])
    });
    Ok(summary.collect())
}

fn tract(job: &Job) -> Result<impl FnMut(&[f32], &mut [f32]) -> Result<()>> {
    let plan = tract_onnx::onnx().model_for_path(&job.onnx)?.into_optimized()?.into_runnable()?;
    let mut running = plan.spawn()?;
    let zeros = |port: &Port| Ok(Tensor::zero::<f32>(&port.shape)?.into());
    let mut states: TVec<TValue> = job.outputs[1..].iter().map(zeros).collect::<Result<_>>()?;
    Ok(move |mut observation: &[f32], action: &mut [f32]| {
        let mut inputs = TVec::new();
        for port in job.observation_inputs() {
            let values = observation.split_off(..port.len()).unwrap_or_default();
            inputs.push(Tensor::from_shape(&port.shape, values)?.into());
        }
        inputs.append(&mut states);
        states = running.run(inputs)?;
        action.copy_from_slice(states.remove(0).try_as_plain_ram()?.as_slice()?);
        Ok(())
    })
}
