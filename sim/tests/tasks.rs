//! Tasks by name, time limits and seeding.

use haltere_sim::*;

fn task(name: &str, settings: &[&str]) -> Task {
    Task::new(name, settings).unwrap()
}

fn refusal(name: &str, settings: &[&str]) -> String {
    let error = Task::new(name, settings).unwrap_err();
    format!("{error}: {}", error.hint().unwrap())
}

fn lean(observation: &[f32], action: &mut [f32]) {
    action[0] = f32::from(observation[2] > 0.0);
}

#[test]
fn mistakes_name_the_way_out() {
    assert!(refusal("Pendulum", &[]).contains("did you mean Pendulum-v1?"));
    assert!(refusal("Pendulum-v1", &["lenght=2"]).contains("did you mean length?"));
    assert!(refusal("Pendulum-v1", &["length"]).contains("KEY=VALUE"));
    assert!(refusal("Pendulum-v1", &["length=nan"]).contains("a number from 0.01 to 100"));
    assert!(refusal("FrozenLake-v1", &["is_slippery=maybe"]).contains("false or true"));
}

#[test]
fn case_and_spaces_do_not_matter() {
    let lake = task("frozenlake-V1", &["Is_Slippery = False"]);
    assert_eq!((lake.name(), lake.solved_at()), ("FrozenLake-v1", Some(1.0)));
}

#[test]
fn a_time_limit_truncates_and_a_fall_terminates() {
    let ending = |task: Task| {
        let (mut env, mut last) = (task.env().unwrap(), Outcome::Continuing);
        let mut first_choice = |_: &[f32], action: &mut [f32]| action[0] = 0.0;
        let episode = rollout(&mut env, &mut first_choice, 0, |t| last = t.step.outcome).unwrap();
        (episode.steps, last, episode.verdict)
    };
    assert_eq!(ending(task("CliffWalking-v1", &[])), (200, Outcome::Truncated, Some("timeout")));
    assert_eq!(
        ending(task("CartPole-v1", &["max_episode_steps=3"])),
        (3, Outcome::Truncated, None)
    );
    assert_eq!(ending(task("CartPole-v1", &[])).1, Outcome::Terminated);
}

#[test]
fn a_seed_gives_the_same_episodes_alone_or_side_by_side() {
    let cart = task("CartPole-v1", &[]);
    let alone = evaluate(&cart, &mut lean, 20, 7).unwrap();
    let lean_all = |observations: &[f32], actions: &mut [f32]| {
        observations.chunks(4).zip(actions.chunks_mut(1)).for_each(|(o, a)| lean(o, a));
        Ok(())
    };
    assert_eq!(alone, evaluate_range(&cart, lean_all, 0..20, 7).unwrap());
    assert_ne!(alone, evaluate(&cart, &mut lean, 20, 8).unwrap());
    assert_eq!(alone.success_rate(), None);
}

#[test]
fn a_batch_keeps_the_last_observation_of_an_episode() {
    let mut batch = task("CliffWalking-v1", &["max_episode_steps=1"]).batch(2, 0).unwrap();
    batch.step(&[0.0, 1.0]).unwrap();
    assert_eq!(batch.next_observations(), [24.0, 36.0]);
    assert_eq!(batch.observations(), [36.0, 36.0]);
    assert_eq!(batch.finished()[1].1.total_reward, -100.0);
}

#[test]
fn meaningless_actions_are_refused() {
    for (name, action) in [("Pendulum-v1", f32::NAN), ("CartPole-v1", 0.5), ("CartPole-v1", 2.0)] {
        let mut batch = task(name, &[]).batch(1, 0).unwrap();
        assert!(matches!(batch.step(&[action]), Err(Error::InvalidAction { .. })));
        assert!(matches!(batch.step(&[]), Err(Error::ActionCount { .. })));
    }
}

#[test]
fn no_task_trips_its_own_guard() {
    for name in Task::names() {
        let task = task(name, &[]);
        let actions = task.interface().actions;
        let mut count = 0;
        let mut rock = |_: &[f32], action: &mut [f32]| {
            count += 1;
            for (value, channel) in action.iter_mut().zip(actions) {
                *value = if count / 7 % 2 == 0 { channel.low } else { channel.high };
            }
        };
        assert_eq!(evaluate(&task, &mut rock, 50, 0).unwrap().describe_faults(&task), None);
    }
}

#[test]
fn each_episode_draws_its_own_value_from_a_range() {
    // One step at full torque adds 0.3 rad/s times the gain, beyond what no torque does.
    let gains = |setting| {
        let mut env = task("Pendulum-v1", &["gain=5", setting]).env().unwrap();
        let mut speed = |seed, torque| {
            env.reset(seed).unwrap();
            env.step(&[torque]).unwrap();
            env.observation()[2]
        };
        let mut gains: Vec<_> =
            (0..200).map(|seed| (speed(seed, 2.0) - speed(seed, 0.0)) / 0.3).collect();
        gains.sort_by(f32::total_cmp);
        [0, 100, 199].map(|rank| (10.0 * gains[rank]).round() / 10.0)
    };
    assert_eq!(gains("gain=0.5..1.5"), [0.5, 1.0, 1.5]);
    assert_eq!(gains("gain=2"), [2.0; 3]);
    assert_eq!(gains("delay=0..2"), [0.0, 0.0, 5.0]);
    assert!(refusal("Intersection", &["actions=continuous..commands"]).contains("one value"));
    assert!(refusal("Pendulum-v1", &["mass=0..2"]).contains("from 0.01"));
}

#[test]
fn a_path_has_the_start_and_each_step_of_the_latest_episode() {
    let mut env = Task::new("Quadrotor", &[] as &[&str]).unwrap().env().unwrap();
    for seed in 0..2 {
        let mut seen = vec![env.reset(seed).unwrap()[..3].to_vec()];
        for _ in 0..5 {
            env.step(&[0.0; 4]).unwrap();
            seen.push(env.observation()[..3].to_vec());
        }
        let path = env.path().iter().map(|place| place.map(|part| part as f32).to_vec());
        assert_eq!(path.collect::<Vec<_>>(), seen);
    }
}
