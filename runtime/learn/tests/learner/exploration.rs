//! Exploration rules, schedules and adaptive ε.

use haltere_learn::adaptive::{Bmc, vdbe};
use haltere_learn::explore::{self, MASKED};
use haltere_learn::*;

use crate::{assert_near, halves, memory, rng};

fn shares(mut choose: impl FnMut(&mut DefaultRng) -> Option<usize>) -> [f32; 4] {
    let (mut rng, mut counts) = (rng(), [0_u16; 4]);
    (0..20_000).for_each(|_| counts[choose(&mut rng).unwrap()] += 1);
    counts.map(|count| f32::from(count) / 20_000.0)
}

#[test]
fn epsilon_greedy_is_fair_to_ties_and_never_takes_a_masked_action() {
    let tied = shares(|rng| explore::epsilon_greedy(&[1.0, 1.0, 0.0, 1.0], 0.0, rng));
    assert_near(&tied, &[0.333, 0.333, 0.0, 0.333], 0.015);
    let masked = shares(|rng| explore::epsilon_greedy(&[f32::NAN, -2.0, MASKED, -1.0], 0.4, rng));
    assert_near(&masked, &[0.0, 0.2, 0.0, 0.8], 0.015);
    assert_eq!((masked[0], masked[2]), (0.0, 0.0));
    for epsilon in [0.0, 1.0] {
        assert_eq!(explore::epsilon_greedy(&[MASKED, f32::NAN], epsilon, &mut rng()), None);
    }
}

#[test]
fn boltzmann_follows_the_exponentials_and_cannot_overflow() {
    let values = [1e4, 1e4 + 2.0 * 3_f32.ln(), MASKED, -1e30];
    assert_near(
        &shares(|rng| explore::boltzmann(&values, 2.0, rng)),
        &[0.25, 0.75, 0.0, 0.0],
        0.015,
    );
    for temperature in [0.0, 1e-30] {
        let mut probabilities = [0.0; 4];
        explore::softmax(
            &[f32::MAX, f32::MIN, f32::NAN, f32::MAX],
            temperature,
            &mut probabilities,
        );
        assert_eq!(probabilities, [0.5, 0.0, 0.0, 0.5]);
    }
}

#[test]
fn pursuit_moves_towards_the_best() {
    let mut probabilities = [0.25; 4];
    explore::pursue(&mut probabilities, 2, 0.2);
    assert_near(&probabilities, &[0.2, 0.2, 0.4, 0.2], 1e-7);
}

#[test]
fn schedules_match_worked_examples_and_survive_as_text() {
    for (text, expected) in [
        ("0.25", [0.25, 0.25, 0.25]),
        ("linear:1:0.2:20", [1.0, 0.6, 0.2]),
        ("exponential:0.8:0.1:5", [0.8, 0.2, 0.1]),
        ("power:1:0.5:10", [1.0, 0.5_f32.sqrt(), 0.25]),
        ("linear:1:0:4:episodes", [1.0, 0.75, 0.5]),
    ] {
        let schedule: Schedule = text.parse().unwrap();
        let values =
            [(0, 0), (10, 1), (150, 2)].map(|(steps, episodes)| schedule.at(steps, episodes));
        assert_near(&values, &expected, 1e-6);
        assert_eq!(schedule.to_string(), text);
    }
    for text in ["", "linear:1:0", "cosine:1:0:5", "linear:1:0:5:days", "linear:1:0:-5"] {
        assert_eq!(text.parse::<Schedule>(), Err(ParseScheduleError));
    }
}

#[test]
fn vdbe_matches_a_worked_example() {
    // ¼ tanh(1) + ¾ · ½
    assert_near(&[vdbe(0.5, -0.2, 0.1, 0.25)], &[0.565_398_5], 1e-6);
    assert_eq!((vdbe(0.5, f32::NAN, 0.1, 0.25), vdbe(0.5, f32::MAX, 0.1, 0.25)), (0.5, 0.625));
}

/// ε-BMC as its authors state it, in `f64`.
fn published_bmc(strength: f64, targets: impl Iterator<Item = (f32, f32)>) -> f64 {
    let (mut a, mut b) = (strength, strength + 0.01);
    let (mut t, mut sum, mut squares) = (0.0, 0.0, 0.0);
    for (greedy, uniform) in targets.map(|(q, u)| (f64::from(q), f64::from(u))) {
        let (n, g) = (a + b, (b * greedy + a * uniform) / (a + b));
        (t, sum, squares) = (t + 1.0, sum + g, squares + g * g);
        let (mean, shape) = (sum / t, 500.0 + t / 2.0);
        let rate = 500.0 + t / 2.0 * (squares / t - mean * mean + mean * mean / (1.0 + t));
        let density = |centre: f64| (1.0 + (g - centre).powi(2) / (2.0 * rate)).powf(-shape - 0.5);
        let (q, u) = (density(greedy), density(uniform));
        let z = u * a + q * b;
        let m = a * (z + u) / ((n + 1.0) * z);
        let s = a * (a + 1.0) * (z + 2.0 * u) / ((n + 1.0) * (n + 2.0) * z);
        let k = (m - s) / (s - m * m);
        (a, b) = (m * k, (1.0 - m) * k);
    }
    a / (a + b)
}

#[test]
fn bmc_in_f32_tracks_the_published_update_over_a_long_run() {
    let targets = |count| {
        let mut rng = rng();
        (0..count).map(move |_| {
            let greedy = -10.0 * explore::unit(&mut rng);
            (greedy, greedy - 4.0 * explore::unit(&mut rng))
        })
    };
    for (strength, count) in [(1.0, 20), (1.0, 200_000), (25.0, 3_000), (25.0, 200_000)] {
        let mut bmc = Bmc::new(strength);
        targets(count).for_each(|(greedy, uniform)| bmc.observe(greedy, uniform));
        let expected = published_bmc(strength.into(), targets(count)) as f32;
        assert_near(&[bmc.epsilon()], &[expected], 0.01 * expected);
        assert!(expected < Bmc::new(strength).epsilon());
    }
}

#[test]
fn adaptive_rules_stop_exploring_a_task_that_is_learned() {
    for exploration in [Exploration::Vdbe(0.1), Exploration::Bmc(1.0), Exploration::Pursuit(0.02)] {
        let settings = Settings { exploration, ..halves(Rule::Q) };
        let (mut memory, mut rng, mut action) = (memory(&settings), rng(), [0.0]);
        let mut learner = Learner::new(&settings, &mut memory).unwrap();
        let mut epsilons = Vec::new();
        for _ in 0..2000 {
            learner.act(&[0.0], &(), &mut action, &mut rng).unwrap();
            learner.reward(10.0 * action[0] - 10.0).unwrap();
            epsilons.push(learner.status().epsilon);
        }
        assert!(epsilons[0] > 0.45 && epsilons[1999] < 0.05, "{exploration:?}: {}", epsilons[1999]);
        assert_eq!(action, [1.0]);
    }
}
