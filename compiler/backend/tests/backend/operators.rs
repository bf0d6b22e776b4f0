//! Images compute what their programs mean.

use crate::cases::{self, Case, Random};
use crate::reference::Reference;
use haltere_backend::Runner;
use haltere_backend::program::{Buffer, Op, View};
use haltere_runtime::operator::BinaryOp;
use rand::SeedableRng;

fn assert_close(got: &[f32], want: &[f64], name: &str) {
    assert_eq!(got.len(), want.len(), "{name}");
    for (&got, want) in got.iter().zip(want) {
        assert!(
            (f64::from(got) - want).abs() <= 2e-5 * want.abs().max(1.0),
            "{name}: {got} is not {want}"
        );
    }
}

fn assert_matches_reference(case: &Case, random: &mut Random) {
    let (mut runner, mut reference) = (Runner::new(&case.image()).unwrap(), Reference::new(case));
    let mut action = vec![0.0; case.ports.action.len];
    for observation in case.rows(random, 3).chunks(case.ports.observation.len) {
        runner
            .step(observation, &mut action)
            .unwrap_or_else(|fault| panic!("{}: {fault}", case.name));
        assert_close(&action, &reference.step(observation), &case.name);
        if let Some(hidden) = case.ports.hidden {
            let got: Vec<f32> = runner.with_policy(|policy| policy.hidden().collect());
            assert_close(&got, &reference.read(hidden), &case.name);
        }
    }
}

#[test]
fn every_operator_matches_the_reference() {
    let mut random = Random::seed_from_u64(1);
    for _ in 0..40 {
        for case in cases::each_operator(&mut random) {
            assert_matches_reference(&case, &mut random);
        }
    }
}

#[test]
fn networks_of_any_shape_match_the_reference() {
    let mut random = Random::seed_from_u64(2);
    for _ in 0..150 {
        assert_matches_reference(&cases::any_network(&mut random, 140), &mut random);
    }
}

#[test]
fn state_can_shift_along_itself() {
    let mut case = Case::new("history", 2);
    let history = case.program.add(Buffer::State(6));
    let mut copy = |out, input, len| {
        let [out, input] = [out, input].map(|start| View::contiguous(start, &[len]));
        case.program.push("shift", Op::Copy { out, input, shape: vec![len] });
    };
    copy(history.skip(2), history, 4);
    copy(history, case.ports.observation.start, 2);
    case.ports.action = history.take(6);
    assert_matches_reference(&case, &mut Random::seed_from_u64(3));
}

#[test]
fn a_relu_that_a_residual_sum_also_reads_is_not_fused_away() {
    let mut random = Random::seed_from_u64(4);
    let case = Case::network(&mut random, &[5, 9], None).activate(None);
    let skip = View::contiguous(case.ports.action.start, &[9]);
    let case = case.layers(&mut random, &[9], None).then(9, |out, x| Op::Binary {
        out,
        a: View::contiguous(x.start, &[9]),
        b: skip,
        shape: vec![9],
        op: BinaryOp::Add,
    });
    assert_matches_reference(&case, &mut random);
}

#[test]
fn depth_costs_no_scratch_and_unused_layers_cost_no_flash() {
    let mut random = Random::seed_from_u64(5);
    let mut deep = Case::network(&mut random, &[64; 12], Some(cases::ELU));
    assert_eq!(Runner::new(&deep.image()).unwrap().image().scratch_len(), 2 * 64);
    let whole = deep.image().len();
    let action = deep.ports.action;
    deep = deep.layers(&mut random, &[64, 1], None);
    (deep.ports.action, deep.ports.hidden) = (action, None);
    assert!(deep.image().len() <= whole);
}

#[test]
fn a_normaliser_is_one_instruction_and_rounds_as_its_steps_do() {
    use BinaryOp::{Div, Max, Min, Sub};
    let steps = [(Sub, 101_325.0), (Div, 3.0), (Max, -5.0), (Min, 5.0)];
    let case = steps
        .iter()
        .fold(Case::new("normaliser", 3), |case, &(op, by)| case.by_constants(op, vec![by; 3]));
    let mut runner = Runner::new(&case.image()).unwrap();
    assert_eq!(runner.image().instructions().count(), 1);
    let mut action = [0.0; 3];
    runner.step(&[101_326.0, 0.0, 2e5], &mut action).unwrap();
    assert_eq!(action, [1.0 / 3.0, -5.0, 5.0]);
}
