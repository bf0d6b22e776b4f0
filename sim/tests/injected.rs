//! Injected faults, against the plants' own parameters and worked values.

use haltere_sim::*;

fn pendulum(settings: &[&str], faults: &[&str]) -> Task {
    Task::new("Pendulum-v1", settings).unwrap().with_faults(faults).unwrap()
}

/// The observations of some episodes, under small commands that do not depend on them.
fn trace(task: &Task, episodes: u64) -> Vec<[f32; 3]> {
    let (mut env, mut seen) = (task.env().unwrap(), Vec::new());
    for seed in 0..episodes {
        seen.push(env.reset(seed).unwrap().try_into().unwrap());
        for step in 0..20 {
            env.step(&[(step % 5 - 2) as f32 / 4.0]).unwrap();
            seen.push(env.observation().try_into().unwrap());
        }
    }
    seen
}

#[test]
fn faults_of_actuators_are_the_plants_own() {
    for same in
        [&["gain=0.5"][..], &["bias=0.25"], &["delay=3"], &["delay=1", "gain=-1", "bias=0.5"]]
    {
        assert_eq!(trace(&pendulum(&[], same), 3), trace(&pendulum(same, &[]), 3), "{same:?}");
        assert_ne!(trace(&pendulum(&[], same), 3), trace(&pendulum(&[], &[]), 3));
    }
}

#[test]
fn a_sensor_is_scaled_and_shifted_and_saturates() {
    let broken = pendulum(&[], &["Offset:THETA_DOT=1", "scale:theta_dot=3"]);
    for ([cos, sin, speed], seen) in
        trace(&pendulum(&[], &[]), 5).into_iter().zip(trace(&broken, 5))
    {
        assert_eq!(seen, [cos, sin, (3.0 * speed + 1.0).clamp(-8.0, 8.0)]);
    }
}

#[test]
fn a_fault_strikes_and_is_repaired_on_its_clock() {
    let (healthy, task) =
        (trace(&pendulum(&[], &[]), 2), pendulum(&[], &["scale=1@25", "scale=0@18"]));
    let wrong = |clock| {
        let seen = trace(&task.with_fault_clock(clock), 2);
        Vec::from_iter((0..seen.len()).filter(|&at| seen[at] != healthy[at]))
    };
    assert_eq!(wrong(FaultClock::Episode), [18, 19, 20, 39, 40, 41]);
    assert_eq!(wrong(FaultClock::Run), Vec::from_iter(18..26));
    assert_eq!(
        (wrong(FaultClock::StoppedAt(24)).len(), wrong(FaultClock::StoppedAt(25)).len()),
        (42, 0)
    );
}

#[test]
fn noise_is_a_share_of_the_usual_deviation_and_trips_no_guard() {
    let (healthy, noisy) = (pendulum(&[], &[]), pendulum(&[], &["noise=0.1"]));
    let rms = |values: &[f32]| {
        (values.iter().map(|it| it * it).sum::<f32>() / values.len() as f32).sqrt()
    };
    let usual = visited_observations(&healthy, &mut at_random(&healthy), 10, 0).unwrap();
    let usual = rms(&Vec::from_iter(usual.chunks(3).map(|row| row[2])));
    let errors = trace(&noisy, 100).into_iter().zip(trace(&healthy, 100)).map(|(a, b)| a[2] - b[2]);
    let share = rms(&Vec::from_iter(errors)) / usual;
    assert!((0.09..0.11).contains(&share), "{share}");
    assert_eq!(evaluate(&noisy, &mut at_random(&noisy), 10, 0).unwrap().faults(), 0);
}

#[test]
fn episodes_draw_the_same_faults_alone_and_side_by_side() {
    let task = pendulum(&[], &["gain=0.2..1", "delay=0..4", "noise=0.05"]);
    let damp = |seen: &[f32], torque: &mut [f32]| {
        torque.iter_mut().zip(seen.chunks(3)).for_each(|(torque, row)| *torque = -row[2]);
    };
    let together = |seen: &[f32], torque: &mut [f32]| {
        damp(seen, torque);
        Ok(())
    };
    assert_eq!(
        evaluate(&task, &mut { damp }, 8, 1).unwrap(),
        evaluate_range(&task, together, 0..8, 1).unwrap()
    );
}

#[test]
fn mistakes_name_the_way_out() {
    for (name, fault, wanted) in [
        ("Quadrotor", "gian=1", "did you mean gain?"),
        ("Quadrotor", "gain:motor1=1", "did you mean motor_1?"),
        ("Quadrotor", "offset:motor_1=1", "names no observation"),
        ("Quadrotor", "gain", "KIND[:CHANNEL]=VALUE"),
        ("Quadrotor", "gain=nan", "give a number"),
        ("Quadrotor", "gain=1@-3", "no whole step"),
        ("Quadrotor", "delay=1.5", "whole steps"),
        ("Quadrotor", "delay=1001", "up to 1000"),
        ("Quadrotor", "noise=-1", "a share"),
        ("CartPole-v1", "gain=0.5", "continuous channel"),
    ] {
        let error = Task::new(name, &[] as &[&str]).unwrap().with_faults(&[fault]).unwrap_err();
        let text = format!("{error}: {}", error.hint().unwrap());
        assert!(text.contains(wanted), "{text}");
    }
}
