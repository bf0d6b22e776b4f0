//! The activation tables.

use crate::cases::{CURVES, Case, ELU};
use haltere_backend::Runner;
use haltere_backend::program::Curve;

fn through(curve: Curve, inputs: &[f32]) -> Vec<f32> {
    let image = Case::new("curve", inputs.len()).activate(Some(curve)).image();
    let mut outputs = vec![0.0; inputs.len()];
    Runner::new(&image).unwrap().step(inputs, &mut outputs).unwrap();
    outputs
}

fn sweep() -> Vec<f32> {
    (-30_000..=30_000).map(|step| step as f32 / 1000.0).chain([-1e30, -1e6, 1e6, 1e30]).collect()
}

#[test]
fn the_functions_have_their_textbook_values_at_one() {
    let at_one = [
        0.761_594, 0.731_059, 0.731_059, 0.841_345, 0.841_192, 0.865_098, 1.313_262, 1.0, 1.050_701,
    ];
    for (curve, want) in CURVES.into_iter().zip(at_one) {
        assert!((curve.exact(1.0) - want).abs() < 1e-6, "{curve:?}");
    }
    assert!((ELU.exact(-1.0) + 0.632_121).abs() < 1e-6);
}

#[test]
fn tables_are_within_two_millionths_everywhere() {
    let inputs = sweep();
    for curve in CURVES {
        for (x, got) in inputs.iter().zip(through(curve, &inputs)) {
            let want = curve.exact((*x).into());
            assert!(
                (f64::from(got) - want).abs() < 2e-6 * want.abs().max(1.0),
                "{curve:?}({x}) = {got}, not {want}"
            );
        }
    }
}

#[test]
fn squashing_curves_stay_in_their_range() {
    assert!(through(Curve::Tanh, &sweep()).iter().all(|y| (-1.0..=1.0).contains(y)));
    assert!(through(Curve::Sigmoid, &sweep()).iter().all(|y| (0.0..=1.0).contains(y)));
}

#[test]
fn tanh_keeps_its_relative_precision_near_zero() {
    let inputs = [0.0, 1e-20, -1e-9, 1e-4, -1e-2];
    for (x, got) in inputs.into_iter().zip(through(Curve::Tanh, &inputs)) {
        assert!((got - x.tanh()).abs() <= 3e-5 * x.abs(), "tanh({x}) = {got}");
    }
}
