//! The plants against Gymnasium's traces, and their faults against worked examples.

use haltere_envs::*;
use rand_core::SeedableRng;
use rand_xoshiro::Xoshiro256PlusPlus;

fn rng() -> Xoshiro256PlusPlus {
    Xoshiro256PlusPlus::seed_from_u64(0)
}

fn observe(plant: &impl Plant) -> Vec<f32> {
    let mut observation = vec![f32::NAN; plant.interface().observations.len()];
    plant.observe(&mut observation);
    observation
}

fn with<P: Plant + Default>(name: &str, value: f64) -> P {
    let mut plant = P::default();
    plant.configure(name, value).unwrap();
    plant
}

fn check_trace<P: Plant>(task: &str, mut plant: P, set_state: impl Fn(&mut P, &[f64])) {
    let path = format!("{}/tests/traces/{task}.csv", env!("CARGO_MANIFEST_DIR"));
    let mut reader = csv::Reader::from_path(path).unwrap();
    let states = reader.headers().unwrap().iter().position(|name| name == "action").unwrap();
    let rows: Vec<Vec<f64>> = reader.deserialize().map(Result::unwrap).collect();
    assert_eq!(rows.len(), 300);
    for row in rows {
        let (state, [action, expected @ .., reward, terminated]) = row.split_at(states) else {
            panic!("short row")
        };
        set_state(&mut plant, state);
        let step = plant.step(&[*action as f32], &mut rng());
        assert_eq!(step.outcome, Step::new(0.0, *terminated == 1.0).outcome, "{row:?}");
        assert!((step.reward - reward).abs() < 1e-7, "{row:?}: {step:?}");
        let observation = observe(&plant);
        assert_eq!(observation.len(), expected.len());
        for (&got, expected) in observation.iter().zip(expected) {
            let error = (f64::from(got) - expected).abs() / expected.abs().max(1.0);
            assert!(error < 2e-7, "{row:?}: {observation:?}");
        }
    }
}

#[test]
fn continuous_plants_match_gymnasium() {
    check_trace("Pendulum-v1", Pendulum::default(), |p, s| p.state.copy_from_slice(s));
    check_trace("CartPole-v1", CartPole::default(), |p, s| p.state.copy_from_slice(s));
    check_trace("Acrobot-v1", Acrobot::default(), |p, s| p.state.copy_from_slice(s));
    check_trace("MountainCar-v0", MountainCar::default(), |p, s| p.state.copy_from_slice(s));
    let car = MountainCarContinuous::default();
    check_trace("MountainCarContinuous-v0", car, |p, s| p.state.copy_from_slice(s));
}

#[test]
fn grid_worlds_match_gymnasium() {
    check_trace("CliffWalking-v1", CliffWalking::default(), |p, s| p.cell = s[0] as u8);
    check_trace("FrozenLake-v1", with::<FrozenLake>("is_slippery", 0.0), |p, s| {
        p.cell = s[0] as u8;
    });
}

#[test]
fn ice_sends_a_third_of_moves_to_each_side_and_none_back() {
    let (mut lake, mut rng, mut visits) = (FrozenLake::default(), rng(), [0_i32; 16]);
    for _ in 0..9000 {
        lake.cell = 9;
        lake.step(&[2.0], &mut rng);
        visits[usize::from(lake.cell)] += 1;
    }
    assert_eq!(visits[5] + visits[10] + visits[13], 9000);
    assert!([5, 10, 13].iter().all(|&cell| (visits[cell] - 3000).abs() < 150), "{visits:?}");
}

#[test]
fn pendulum_faults_match_worked_examples() {
    // From rest and level, the speed after a step is 0.05 (15 / l + 3 torque / (m l²)).
    for (name, value, speed) in [
        ("mass", 2.0, 0.825),
        ("length", 2.0, 0.4125),
        ("gain", 0.5, 0.825),
        ("bias", -3.0, 0.45),
        ("delay", 1.0, 0.75),
        ("angle_offset", 1.0, 0.9),
    ] {
        let mut pendulum: Pendulum = with(name, value);
        pendulum.state = [std::f64::consts::FRAC_PI_2, 0.0];
        pendulum.step(&[1.0], &mut rng());
        assert!((pendulum.state[1] - speed).abs() < 1e-12, "{name}: {:?}", pendulum.state);
    }
}

#[test]
fn cartpole_faults_match_worked_examples() {
    // From rest and upright, the pole's rate after a step is -0.02 F / (l (4 (1 + m) / 3 - m)).
    for (name, value, rate) in [
        ("mass", 10.0, -0.24),
        ("length", 2.0, -6.0 / 41.0),
        ("gain", 0.5, -6.0 / 41.0),
        ("bias", -10.0, 0.0),
        ("delay", 1.0, 0.0),
    ] {
        let mut cart: CartPole = with(name, value);
        cart.step(&[1.0], &mut rng());
        assert!((cart.state[3] - rate).abs() < 1e-12, "{name}: {:?}", cart.state);
    }
}

#[test]
fn an_angle_offset_fools_the_sensor_but_not_the_reward() {
    let mut pendulum: Pendulum = with("angle_offset", 0.5);
    assert_eq!(observe(&pendulum), [0.5_f32.cos(), 0.5_f32.sin(), 0.0]);
    assert_eq!(pendulum.step(&[0.0], &mut rng()).reward, 0.0);
    assert_eq!(observe(&with::<CartPole>("angle_offset", 0.1)), [0.0, 0.0, 0.1, 0.0]);
}

#[test]
fn a_delayed_command_arrives_on_time_and_not_after_a_reset() {
    for delay in [0, 3, 15] {
        let mut pendulum: Pendulum = with("delay", delay.into());
        pendulum.step(&[2.0], &mut rng());
        pendulum.reset(&mut rng());
        pendulum.state = [0.0; 2];
        let first_move = (0..20).find(|_| {
            pendulum.step(&[1.0], &mut rng());
            pendulum.state[1] != 0.0
        });
        assert_eq!(first_move, Some(delay));
    }
}

#[test]
fn bad_parameters_are_refused() {
    let mut pendulum = Pendulum::default();
    assert_eq!(pendulum.configure("colour", 1.0), Err(ParameterError::Unknown));
    for (name, value) in [("mass", 0.0), ("gain", f64::NAN), ("delay", 1.5), ("delay", 16.0)] {
        assert!(matches!(pendulum.configure(name, value), Err(ParameterError::Invalid(_))));
    }
}
