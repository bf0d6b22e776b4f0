//! The guard between a controller and a simulated plant.

use haltere_sim::*;

/// `name`, with each channel as `change` leaves it.
fn task_with(name: &str, change: fn(&mut Channel)) -> Task {
    let task = Task::new(name, &[] as &[&str]).unwrap();
    let changed = |channels: &[Channel<'static>]| -> &'static [_] {
        let channels = channels.to_vec().leak();
        channels.iter_mut().for_each(change);
        channels
    };
    let Interface { observations, actions, period_us } = task.interface();
    let (observations, actions) = (changed(observations), changed(actions));
    task.with_interface(Interface { observations, actions, period_us })
}

fn push(_: &[f32], action: &mut [f32]) {
    action.fill(1.0);
}

fn applied(task: &Task) -> (Vec<f32>, Episode) {
    let mut actions = Vec::new();
    let watch = |step: Transition| actions.push(step.action[0]);
    let episode = rollout(&mut task.env().unwrap(), &mut push, 0, watch).unwrap();
    (actions, episode)
}

#[test]
fn rate_limits_hold_from_the_safe_action_in_evaluation_and_in_training() {
    let task = task_with("Pendulum-v1", |it| it.max_rate = Some(5.0));
    assert_eq!(applied(&task).0[..6], [0.25, 0.5, 0.75, 1.0, 1.0, 1.0]);

    let mut batch = task.with_settings(&["max_episode_steps=3"]).unwrap().batch(1, 0).unwrap();
    let mut step = |_| batch.step(&[-2.0]).map(|()| batch.applied()[0]).unwrap();
    assert_eq!([0; 5].map(&mut step), [-0.25, -0.5, -0.75, -0.25, -0.5]);
}

#[test]
fn after_a_fault_the_safe_action_holds_to_the_end() {
    let task = task_with("Pendulum-v1", |it| {
        it.high = if it.name == "theta_dot" { 2.0 } else { it.high };
    });
    let (actions, episode) = applied(&task);
    let armed = actions.iter().take_while(|&&action| action == 1.0).count();
    assert!(armed > 0 && actions[armed..].iter().all(|&action| action == 0.0));
    assert!(matches!(episode.fault, Some(Fault::ObservationOutOfRange { index: 2, .. })));
    assert_eq!(episode.steps, 200);

    let alone = evaluate(&task, &mut push, 10, 0).unwrap();
    let push_all = |seen: &[f32], actions: &mut [f32]| {
        push(seen, actions);
        Ok(())
    };
    assert_eq!(alone, evaluate_range(&task, push_all, 0..10, 0).unwrap());
    assert!(alone.faults() > 0 && alone.describe_faults(&task).unwrap().ends_with("(theta_dot)"));
}

#[test]
fn with_no_safe_action_a_fault_ends_the_episode() {
    // Each push adds 0.195 m/s, from within 0.05 of rest.
    let task =
        task_with("CartPole-v1", |it| it.high = if it.name == "x_dot" { 0.5 } else { it.high });
    let episode = applied(&task).1;
    assert_eq!((episode.steps, episode.total_reward, episode.fault.is_some()), (3, 3.0, true));

    let never = task_with("CartPole-v1", |it| it.low = if it.name == "x" { 1.0 } else { it.low });
    let evaluation = evaluate(&never, &mut push, 5, 0).unwrap();
    assert_eq!((evaluation.faults(), evaluation.steps()), (5, 0));
}

#[test]
fn an_action_that_is_no_number_is_a_fault() {
    let mut broken = |_: &[f32], action: &mut [f32]| action.fill(f32::NAN);
    let evaluation = evaluate(&task_with("Pendulum-v1", |_| {}), &mut broken, 1, 0).unwrap();
    assert_eq!(evaluation.episodes[0].fault, Some(Fault::NonFiniteAction { index: 0 }));
}
