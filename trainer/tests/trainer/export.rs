//! What was trained is what the device runs.

use haltere_backend::Runner;
use haltere_compiler::{Options, compile_bytes};
use haltere_sim::{Task, rollout};
use haltere_train::{Error, check_export, export};

use crate::support::{CONTINUOUS, DISCRETE, MIXED, aiming, task, trained};

const BRIEF: &str = "steps=1200 eval_interval=1200 eval_episodes=1 hidden=16,8";

#[test]
fn the_compiled_image_acts_as_the_trained_policy() {
    let stacked = "history=3 previous_action=true";
    let cases: [(Task, &str, &str); 15] = [
        (task("Pendulum-v1"), "sac", stacked),
        (task("Pendulum-v1"), "td3 normalise_observations=false activation=tanh", ""),
        (task("Pendulum-v1"), "dqn", "previous_action=true"),
        (task("CartPole-v1"), "dqn dueling=false", stacked),
        (task("CartPole-v1"), "a2c shared_trunk=true", "history=2"),
        (task("FrozenLake-v1"), "ppo", ""),
        (aiming(CONTINUOUS), "ppo", stacked),
        (aiming(CONTINUOUS), "ppo gru_units=5", stacked),
        (task("CartPole-v1"), "ppo gru_units=4 shared_trunk=true", ""),
        (task("FrozenLake-v1"), "ppo gru_units=1 sequence_steps=7", "previous_action=true"),
        (aiming(CONTINUOUS), "ddpg", ""),
        (aiming(CONTINUOUS), "dqn grid=joint", stacked),
        (aiming(DISCRETE), "a3c workers=1", stacked),
        (aiming(DISCRETE), "dqn grid=joint", ""),
        (aiming(MIXED), "dqn", ""),
    ];
    for (task, algorithm, inputs) in cases {
        let case = format!("algorithm={algorithm} {inputs} {BRIEF}");
        let policy = trained(&task, &case).latest();
        // The file alone says what the device needs: no task or spec is given.
        let compiled = compile_bytes(&export(&policy, &task).unwrap(), &Options::default());
        let mut device =
            Runner::new(&compiled.unwrap_or_else(|error| panic!("{case}: {error}")).image).unwrap();
        device.image().check_fits(&task.interface()).unwrap();

        let (mut env, mut actor, channels) =
            (task.env().unwrap(), policy.actor(1), task.interface().actions);
        for seed in 0..3 {
            device.reset();
            let compare = |step: haltere_sim::Transition| {
                let mut given = vec![0.0; channels.len()];
                device.step(step.observation, &mut given).unwrap();
                for ((given, expected), channel) in given.iter().zip(step.action).zip(channels) {
                    assert!(
                        (given - expected).abs() < 1e-4 * (channel.high - channel.low),
                        "{case}: {given}, not {expected}"
                    );
                }
            };
            rollout(&mut env, &mut actor, seed, compare).unwrap();
        }
    }
}

#[test]
fn a_file_that_differs_from_the_network_is_caught() {
    for task in [task("Pendulum-v1"), task("CartPole-v1")] {
        let mut policy = trained(&task, BRIEF).latest();
        let bytes = export(&policy, &task).unwrap();
        policy.parameters.iter_mut().rev().take(18).for_each(|parameter| *parameter = -*parameter);
        assert!(matches!(check_export(&bytes, &policy, &task), Err(Error::Export(_))));
    }
}

#[test]
fn a_file_whose_memory_differs_is_caught() {
    let task = task("Pendulum-v1");
    let mut policy = trained(&task, &format!("algorithm=ppo gru_units=3 {BRIEF}")).latest();
    let bytes = export(&policy, &task).unwrap();
    *policy.parameters.last_mut().unwrap() += 0.01;
    assert!(check_export(&bytes, &policy, &task).unwrap_err().to_string().contains("memory"));
}
