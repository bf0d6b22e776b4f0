//! Accuracy, saturation and the integer interface.

use crate::cases::{self, Case, ELU, Random};
use haltere_backend::program::Curve;
use haltere_backend::{Options, Precision, Replay, Runner, compare};
use haltere_runtime::operator::BinaryOp;
use haltere_runtime::{Fault, Features, Range};
use rand::SeedableRng;

const TOLERANCES: [(Precision, f32); 2] = [(Precision::I16, 0.005), (Precision::I8, 0.06)];

fn runner(image: Vec<u8>) -> Runner {
    Runner::new(&image).unwrap()
}

#[test]
fn error_on_unseen_rows_is_within_tolerance() {
    let mut random = Random::seed_from_u64(7);
    let shapes: [&[usize]; 5] =
        [&[4, 32, 32, 2], &[13, 64, 64, 4], &[48, 256, 128, 12], &[3, 400, 300, 3], &[7, 33, 5]];
    for (sizes, curve) in shapes
        .iter()
        .flat_map(|sizes| [None, Some(Curve::Tanh), Some(ELU)].map(|curve| (sizes, curve)))
    {
        let case = Case::network(&mut random, sizes, curve);
        let (calibration, unseen) = (case.rows(&mut random, 256), case.rows(&mut random, 64));
        for (precision, tolerance) in TOLERANCES {
            let mut quantized = runner(case.quantized(precision, &calibration));
            let found =
                compare(&mut runner(case.image()), &mut quantized, &unseen, &[], Replay::OwnState)
                    .unwrap();
            // A random network's outputs have arbitrary means, and rounding goes by their size.
            let error = found.worst_error / found.size_to_deviation;
            println!("{} {precision:?} {error} {}", case.name, quantized.image().needs());
            assert!(error > 0.0 && error < tolerance, "{} at {precision:?}: {error}", case.name);
        }
    }
}

#[test]
fn bytes_halve_the_flash_and_a_tight_budget_widens_layers() {
    let mut random = Random::seed_from_u64(8);
    let case = Case::network(&mut random, &[48, 256, 128, 12], None);
    let calibration = &case.rows(&mut random, 256);
    let at = |i8_error_budget| {
        case.assembled(&Options {
            precision: Precision::I8,
            calibration,
            i8_error_budget,
            ..Default::default()
        })
    };
    assert!(at(1.0).len() < case.quantized(Precision::I16, calibration).len() * 55 / 100);
    assert_eq!(runner(at(1.0)).image().needs(), Features::I8);
    let error = |image| {
        compare(&mut runner(case.image()), &mut runner(image), calibration, &[], Replay::OwnState)
            .unwrap()
            .worst_error
    };
    let tighter = 0.8 * error(at(1.0));
    assert!(error(at(tighter)) <= tighter);
    assert_eq!(runner(at(tighter)).image().needs(), Features::I8 | Features::I16);
}

#[test]
fn no_mask_no_unit_and_no_pose_hides_an_error() {
    let error = |reference: Vec<f32>, candidate: Vec<f32>, rows: &[f32], are_scores: bool| {
        let [mut reference, mut candidate] = [reference, candidate].map(|values| {
            let mut case = Case::new("offset", 2).by_constants(BinaryOp::Add, values);
            case.ports.preferences = are_scores.then_some(case.ports.action);
            runner(case.image())
        });
        compare(&mut reference, &mut candidate, rows, &[], Replay::OwnState).unwrap().worst_error
    };
    for mask in [-1e4, -1e6, -1e9] {
        assert_eq!(error(vec![2.0, mask], vec![3.0, mask], &[0.0; 2], true), 0.5, "{mask}");
    }
    assert_eq!(error(vec![-2e7; 2], vec![-3e7; 2], &[2e7, 2e7, -2e7, -2e7], false), 0.5);
    assert_eq!(error(vec![100.0, -7.0], vec![101.0, -7.0], &[2.0, 2.0, -2.0, -2.0], false), 0.5);
    assert_eq!(error(vec![0.0; 2], vec![0.0, 0.5], &[50.0, 0.25, -50.0, -0.25], false), 0.5);
}

/// The corners of the input range are where a sum is largest, and a wrapped one is far off.
#[test]
fn no_sum_overflows_with_every_weight_and_input_at_its_limit() {
    let mut random = Random::seed_from_u64(9);
    for (inputs, sign) in [(2, 1.0), (64, -1.0), (700, 1.0)] {
        let mut layer = cases::weights(&mut random, inputs, 4);
        layer.weights.fill(sign);
        let case = Case::new("corner", inputs).dense(layer);
        let calibration = [vec![-1.0; inputs], vec![1.0; inputs]].concat();
        for (precision, _) in TOLERANCES {
            let mut quantized = runner(case.quantized(precision, &calibration));
            for far in [-1e6f32, 1e6] {
                let mut action = [0.0; 4];
                assert_eq!(quantized.step(&vec![far; inputs], &mut action), Ok(Range::Saturated));
                // Half as much again as was calibrated, up to a power of two.
                let limit = 2.0 * sign * far.signum() * inputs as f32;
                assert!(
                    action.iter().all(|got| (got - limit).abs() < 0.25 + 0.01 * limit.abs()),
                    "{action:?}"
                );
            }
        }
    }
}

#[test]
fn a_hidden_unit_past_its_range_is_reported() {
    let mut random = Random::seed_from_u64(10);
    for (curve, (precision, _)) in
        [None, Some(ELU)].into_iter().flat_map(|curve| TOLERANCES.map(|pair| (curve, pair)))
    {
        let difference =
            haltere_backend::program::Weights { weights: vec![1.0, -1.0], bias: vec![0.0] };
        let case = Case::new("difference", 2).dense(difference).activate(curve).layers(
            &mut random,
            &[1],
            None,
        );
        let mut quantized = runner(case.quantized(precision, &[1.0, 0.5, -1.0, -0.5]));
        assert_eq!(quantized.step(&[0.5, 0.3], &mut [0.0]), Ok(Range::Calibrated));
        assert_eq!(quantized.step(&[1.0, -0.5], &mut [0.0]), Ok(Range::Saturated));
    }
}

#[test]
fn the_integer_interface_covers_a_normaliser_and_agrees_with_floats() {
    let mut random = Random::seed_from_u64(11);
    let (mean, deviation) = ([101_325.0, 0.0, -3.0], [40.0, 1e-3, 2.0]);
    let network = Case::new("normalised", 3)
        .by_constants(BinaryOp::Sub, mean.to_vec())
        .by_constants(BinaryOp::Div, deviation.to_vec())
        .by_constants(BinaryOp::Min, vec![1.5; 3])
        .layers(&mut random, &[32, 32, 2], None);
    let mut rows = network.rows(&mut random, 200);
    rows.iter_mut()
        .enumerate()
        .for_each(|(index, x)| *x = *x * deviation[index % 3] + mean[index % 3]);
    for case in [network.clone(), network.activate(Some(Curve::Tanh))] {
        let (mut exact, mut quantized) =
            (runner(case.image()), runner(case.quantized(Precision::I16, &rows)));
        for observation in rows.chunks(3) {
            let integers = [0, 1, 2].map(|index| {
                let scale = quantized.image().observation_scale(index).unwrap();
                ((observation[index] - scale.offset) / scale.step) as i16
            });
            let (mut want, mut got) = ([0.0; 2], [0; 2]);
            exact.step(observation, &mut want).unwrap();
            quantized.with_policy(|policy| policy.step_integer(&integers, &mut got)).unwrap();
            for (index, want) in want.into_iter().enumerate() {
                let scale = quantized.image().action_scale(index).unwrap();
                assert!((got[index] as f32 * scale.step + scale.offset - want).abs() < 0.005);
            }
            let [want, got] = [&mut exact, &mut quantized]
                .map(|runner| runner.with_policy(|policy| policy.hidden().collect::<Vec<_>>()));
            assert!(
                got.len() == 32
                    && want.iter().zip(got).all(|(want, got)| (want - got).abs() < 0.01)
            );
        }
        assert_eq!(
            exact.with_policy(|policy| policy.step_integer(&[0; 3], &mut [0; 2])),
            Err(Fault::NoIntegerInterface)
        );
    }
}

#[test]
fn only_an_end_that_the_exact_policy_does_not_clip_reports_saturation() {
    let (mut random, open) = (Random::seed_from_u64(12), f32::INFINITY);
    for gain in [0.25, -3.0] {
        for (low, high) in [(-1.0, 1.0), (-open, 1.0), (-1.0, open), (-1.0, 500.0), (-open, open)] {
            let case = Case::new("clipped", 1)
                .by_constants(BinaryOp::Mul, vec![gain])
                .by_constants(BinaryOp::Max, vec![low.max(f32::MIN)])
                .by_constants(BinaryOp::Min, vec![high.min(f32::MAX)])
                .layers(&mut random, &[2], None);
            let rows = [-2.0, 0.0, 2.0].map(|result| result / gain);
            let (mut exact, mut quantized) =
                (runner(case.image()), runner(case.quantized(Precision::I16, &rows)));
            for (result, is_clipped) in [(-100.0, low == -1.0), (100.0, high == 1.0)] {
                let (mut want, mut got) = ([0.0; 2], [0.0; 2]);
                exact.step(&[result / gain], &mut want).unwrap();
                let range = quantized.step(&[result / gain], &mut got).unwrap();
                let agree = want.iter().zip(got).all(|(want, got)| (want - got).abs() < 0.005);
                assert_eq!((range == Range::Calibrated, agree), (is_clipped, is_clipped));
            }
        }
    }
}
