//! The learners against worked examples, plain models and hostile input.

mod adapting;
mod exploration;
mod features;
mod rings;
mod rules;
mod saved;

use haltere_learn::{DefaultRng, Exploration, Rule, Schedule, SeedableRng, Settings};
use haltere_runtime::{Channel, Interface};
use proptest::test_runner::{Config, RngSeed};

fn rng() -> DefaultRng {
    DefaultRng::seed_from_u64(1)
}

fn cases(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}

fn memory(settings: &Settings) -> Vec<f32> {
    vec![f32::NAN; settings.memory_len().unwrap()]
}

const fn interface(
    observations: &'static [Channel],
    actions: &'static [Channel],
) -> Interface<'static> {
    Interface { observations, actions, period_us: None }
}

const TWO_BY_TWO: Interface =
    interface(&[Channel::discrete("state", 2)], &[Channel::discrete("action", 2)]);
const SLIDER: Interface = interface(
    &[Channel::continuous("x", "", -1.0, 1.0)],
    &[Channel::continuous("push", "", -1.0, 1.0)],
);

/// Two states and two actions, with α, γ and ε all one half, and no replay.
fn halves(rule: Rule) -> Settings {
    let mut settings = Settings::from_scratch(&TWO_BY_TWO, 1).unwrap();
    settings.exploration = Exploration::Epsilon(Schedule::constant(0.5));
    settings.set_rule(rule);
    Settings { step_size: Schedule::constant(0.5), discount: 0.5, replays: 0, ring: 8, ..settings }
}

#[track_caller]
fn assert_near(got: &[f32], expected: &[f32], tolerance: f32) {
    let is_near = got.len() == expected.len()
        && got.iter().zip(expected).all(|(a, b)| (a - b).abs() <= tolerance);
    assert!(is_near, "{got:?} is not {expected:?}");
}
