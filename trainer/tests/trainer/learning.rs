//! Each algorithm and variant learns. The benchmark has the whole table, over five seeds.

use std::collections::HashSet;
use std::sync::{Arc, Condvar, Mutex};
use std::thread::{ThreadId, current};
use std::time::Duration;

use haltere_envs::{CartPole, Interface, Plant, Rng, Step};
use haltere_sim::Task;
use haltere_train::Session;

use crate::support::{
    CONTINUOUS, DISCRETE, MIXED, UNBOUNDED, aiming, annuity, recalling, settings, task, trained,
};

#[track_caller]
fn reaches(task: &Task, overrides: &str, mean_return: f64) {
    let best = trained(task, &format!("{overrides} stop_at={mean_return}")).best().mean_return;
    assert!(best >= mean_return, "{} with {overrides} reached only {best}", task.name());
}

#[test]
fn presets_on_the_pendulum() {
    for (algorithm, mean_return) in [
        ("sac", -172.0),
        ("td3", -167.0),
        ("ddpg", -167.0),
        ("ppo", -189.0),
        ("a2c", -179.0),
        ("dqn", -200.0),
    ] {
        reaches(&task("Pendulum-v1"), &format!("algorithm={algorithm}"), mean_return);
    }
}

#[test]
fn presets_on_the_cart_pole() {
    for algorithm in ["dqn", "ppo", "a2c", "a3c"] {
        reaches(&task("CartPole-v1"), &format!("algorithm={algorithm}"), 475.0);
    }
}

#[test]
fn presets_that_need_smooth_exploration() {
    reaches(&task("MountainCarContinuous-v0"), "algorithm=sac", 85.5);
    reaches(&task("MountainCarContinuous-v0"), "algorithm=ppo", 79.2);
    reaches(&task("MountainCar-v0"), "algorithm=dqn", -111.0);
}

#[test]
fn variants_of_dqn() {
    for variant in [
        "double=false dueling=false n_step=1 tau=1 target_period=20",
        "accumulate=4 batch_size=16 update_period=2",
        "replay=false accumulate=4 learning_rate=0.005",
        "exploration=boltzmann",
    ] {
        reaches(&task("CartPole-v1"), &format!("algorithm=dqn {variant}"), 200.0);
    }
}

#[test]
fn variants_of_the_actor_critics() {
    reaches(&task("CartPole-v1"), "algorithm=a2c rollout_steps=1 gamma=0.95", 200.0);
    reaches(&task("CartPole-v1"), "algorithm=a2c shared_trunk=true activation=tanh", 200.0);
    reaches(
        &task("Pendulum-v1"),
        "algorithm=sac learn_temperature=false policy_delay=3 history=2 previous_action=true",
        -200.0,
    );
}

/// Aiming at the middle earns -1.67, and the best grid of three and five levels -0.26.
#[test]
fn general_defaults_on_a_users_plant() {
    let quick = "gamma=0.5 eval_interval=1000";
    for algorithm in ["sac", "td3", "ddpg", "ppo", "a2c", "a3c", "dqn", "dqn grid=joint"] {
        reaches(&aiming(CONTINUOUS), &format!("algorithm={algorithm} {quick}"), -0.4);
    }
    // Without a large entropy bonus, A2C settles on the middle gear before it sees the pattern.
    for algorithm in ["ppo", "a2c entropy_weight=0.3", "dqn", "dqn grid=joint"] {
        reaches(&aiming(DISCRETE), &format!("algorithm={algorithm} {quick}"), -0.6);
    }
    reaches(&aiming(MIXED), quick, -0.4);
}

/// Without memory, no policy can expect more than -1/3.
#[test]
fn a_gru_recalls_what_it_was_shown_ten_steps_before() {
    let quick = "algorithm=ppo steps=200_000 hidden=16 eval_episodes=400";
    reaches(&recalling(), &format!("{quick} gru_units=8"), -0.02);
    assert!(trained(&recalling(), quick).best().mean_return < -0.25);
}

#[test]
fn a_discrete_observation_is_learned_as_flags() {
    reaches(&task("CliffWalking-v1"), "eval_interval=1000 eval_episodes=1", -17.0);
}

#[test]
fn a_seed_fixes_the_run() {
    let task = task("Pendulum-v1");
    for algorithm in ["dqn", "ddpg", "td3", "sac", "ppo", "a2c", "a3c workers=1"] {
        let run = |seed| {
            let overrides = format!(
                "algorithm={algorithm} steps=640 eval_interval=640 eval_episodes=1 seed={seed}"
            );
            trained(&task, &overrides).latest().parameters
        };
        assert_eq!(run(1), run(1), "{algorithm}");
        assert_ne!(run(1), run(2), "{algorithm}");
    }
}

#[test]
fn no_run_passes_its_step_budget() {
    for algorithm in ["dqn", "ppo", "ppo gru_units=2 rollout_steps=61", "a2c", "a3c workers=3"] {
        let overrides = format!("algorithm={algorithm} steps=1003 envs=4 eval_episodes=1");
        assert_eq!(trained(&task("CartPole-v1"), &overrides).steps(), 1000, "{algorithm}");
    }
}

#[test]
fn a_plant_that_cannot_be_learned_is_refused() {
    let refusal =
        |task: Task, overrides| Session::new(&task, settings(&task, overrides)).err().unwrap();
    assert!(refusal(aiming(UNBOUNDED), "").to_string().contains("\"force\" runs from -inf to inf"));
    assert_eq!(refusal(aiming(MIXED), "algorithm=ppo").hint().unwrap(), "use --algo dqn");
    assert!(
        refusal(aiming(CONTINUOUS), "algorithm=dqn grid=joint levels=100")
            .to_string()
            .contains("10000 choices")
    );
    assert!(refusal(aiming(&[]), "").to_string().contains("nothing to command"));
    assert_eq!(refusal(annuity(f64::NAN, false), "").to_string(), "Annuity gave a reward of NaN");
}

/// Each of two workers must reach its first step before either may go on.
#[test]
fn a3cs_workers_run_at_the_same_time() {
    struct Meeting(CartPole, Arc<(Mutex<HashSet<ThreadId>>, Condvar)>, ThreadId);

    impl Plant for Meeting {
        fn interface(&self) -> Interface<'static> {
            self.0.interface()
        }

        fn reset(&mut self, rng: &mut dyn Rng) {
            self.0.reset(rng);
        }

        fn observe(&self, observation: &mut [f32]) {
            self.0.observe(observation);
        }

        fn step(&mut self, action: &[f32], rng: &mut dyn Rng) -> Step {
            if current().id() != self.2 {
                let (arrived, bell) = &*self.1;
                let mut arrived = arrived.lock().unwrap();
                arrived.insert(current().id());
                bell.notify_all();
                let wait =
                    bell.wait_timeout_while(arrived, Duration::from_secs(60), |all| all.len() < 2);
                assert!(!wait.unwrap().1.timed_out());
            }
            self.0.step(action, rng)
        }
    }

    let (meeting, own) = (Arc::default(), current().id());
    let shared = Arc::clone(&meeting);
    let task =
        Task::from_plant("Meeting", move || Meeting(CartPole::default(), Arc::clone(&shared), own));
    trained(&task, "algorithm=a3c workers=2 envs=1 steps=512 eval_episodes=1");
    assert_eq!(meeting.0.lock().unwrap().len(), 2);
}
