//! Faults, state and the applied action.

use crate::cases::{Case, Random};
use haltere_backend::Runner;
use haltere_backend::program::{Buffer, Op, View, Weights};
use haltere_runtime::operator::{BinaryOp, ReduceOp};
use haltere_runtime::{Channel, Fault, Interface, Mismatch, Side};
use rand::SeedableRng;

/// Its action is its observation plus the action last applied.
fn integrator() -> Runner {
    let mut case = Case::new("integrator", 1);
    let applied = case.program.add(Buffer::State(1));
    case.ports.applied_action = Some(applied.take(1));
    let case = case.then(1, |out, x| {
        let [a, b] = [x.start, applied].map(|start| View::contiguous(start, &[1]));
        Op::Binary { out, a, b, shape: vec![1], op: BinaryOp::Add }
    });
    Runner::new(&case.image()).unwrap()
}

fn act(runner: &mut Runner, observation: &[f32]) -> Result<f32, Fault> {
    let mut action = [-7.0];
    let result = runner.step(observation, &mut action);
    assert!(result.is_ok() || action == [-7.0], "a fault wrote an action");
    result.map(|_| action[0])
}

#[test]
fn state_starts_at_zero_and_follows_the_applied_action() {
    let mut runner = integrator();
    assert_eq!([act(&mut runner, &[1.0]), act(&mut runner, &[2.0])], [Ok(1.0), Ok(3.0)]);
    runner.with_policy(|policy| policy.set_applied(&[0.5]));
    assert_eq!(act(&mut runner, &[2.0]), Ok(2.5));
    runner.reset();
    assert_eq!(act(&mut runner, &[2.0]), Ok(2.0));
}

#[test]
fn every_fault_clears_state() {
    let faults: [(&[f32], Fault); 4] = [
        (&[f32::NAN], Fault::NonFiniteObservation { index: 0 }),
        (&[f32::NEG_INFINITY], Fault::NonFiniteObservation { index: 0 }),
        (&[f32::MAX], Fault::NonFiniteAction { index: 0 }),
        (&[1.0, 1.0], Fault::ObservationCount { expected: 1, given: 2 }),
    ];
    for (observation, fault) in faults {
        let mut runner = integrator();
        act(&mut runner, &[f32::MAX]).unwrap();
        assert_eq!(act(&mut runner, observation), Err(fault));
        assert_eq!(act(&mut runner, &[1.0]), Ok(1.0));
    }
}

#[test]
fn a_bad_observation_is_named_wherever_it_is() {
    let mut runner =
        Runner::new(&Case::network(&mut Random::seed_from_u64(0), &[23, 1], None).image()).unwrap();
    for index in 0..23 {
        let mut observation = [f32::MAX / 1e6; 23];
        observation[index] = -f32::NAN;
        assert_eq!(
            act(&mut runner, &observation),
            Err(Fault::NonFiniteObservation { index: index as u32 })
        );
    }
}

/// Infinity minus infinity in a hidden unit, then ReLU, a layer and a choice.
pub fn overflowing_chooser() -> Case {
    Case::new("overflow", 2)
        .dense(Weights { weights: vec![1e30, -1e30, 1.0, 0.0], bias: vec![0.0; 2] })
        .activate(None)
        .dense(Weights { weights: vec![1.0, 0.0, 0.0, 1.0], bias: vec![0.0; 2] })
        .then(1, |out, x| Op::Reduce {
            out,
            input: x.start,
            outer: 1,
            len: 2,
            inner: 1,
            op: ReduceOp::ArgMax,
        })
}

#[test]
fn an_overflow_is_a_fault_and_never_a_choice() {
    let mut runner = Runner::new(&overflowing_chooser().image()).unwrap();
    assert_eq!(act(&mut runner, &[1.0, 1.0]), Ok(1.0));
    assert_eq!(act(&mut runner, &[1e30, 1e30]), Err(Fault::NonFiniteAction { index: 0 }));
}

#[test]
fn only_whole_indices_in_range_are_looked_up() {
    let mut case = Case::new("lookup", 1);
    let table = case.program.add(Buffer::Constant(vec![10.0, 20.0]));
    let case = case.then(1, |out, indices| Op::Lookup { out, table, rows: 2, width: 1, indices });
    let mut runner = Runner::new(&case.image()).unwrap();
    assert_eq!(act(&mut runner, &[1.0]), Ok(20.0));
    for index in [-1.0, 0.5, 2.0, 1e30] {
        assert_eq!(act(&mut runner, &[index]), Err(Fault::BadIndex { rows: 2 }));
    }
}

#[test]
fn a_policy_fits_only_the_plant_it_was_made_for() {
    let (angle, speed) =
        (Channel::continuous("angle", "rad", -1.0, 1.0), Channel::unbounded("speed"));
    let gear = Channel::discrete("gear", 3);
    let case = Case::network(&mut Random::seed_from_u64(0), &[2, 1], None);
    let mut description = case.description();
    (description.observations, description.actions) = (vec![angle, speed], vec![gear]);
    (description.names_stated, description.period_us) = (true, Some(1000));
    let image =
        haltere_backend::assemble(&case.program, &case.ports, &description, &Default::default())
            .unwrap();
    let runner = Runner::new(&image).unwrap();
    let fit = |observations: &[Channel], action, period_us| {
        runner.image().check_fits(&Interface { observations, actions: &[action], period_us })
    };
    let side = Side::Observation;
    assert_eq!(fit(&[angle, speed], gear, Some(1000)), Ok(()));
    assert_eq!(fit(&[angle], gear, None), Err(Mismatch::Count { side, policy: 2, plant: 1 }));
    assert_eq!(fit(&[speed, angle], gear, None), Err(Mismatch::Name { side, index: 0 }));
    assert_eq!(
        fit(&[Channel { unit: "deg", ..angle }, speed], gear, None),
        Err(Mismatch::Unit { side, index: 0 })
    );
    assert_eq!(
        fit(&[angle, speed], Channel::discrete("gear", 2), None),
        Err(Mismatch::Choices { index: 0 })
    );
    assert_eq!(
        fit(&[angle, speed], Channel::unbounded("gear"), None),
        Err(Mismatch::NotContinuous { index: 0 })
    );
    assert_eq!(
        fit(&[angle, speed], gear, Some(500)),
        Err(Mismatch::Period { policy: 1000, plant: 500 })
    );
}
