//! Adapting a policy, on plants that have no episodes.

use haltere_learn::*;
use haltere_runtime::Channel;

use crate::{SLIDER, TWO_BY_TWO, interface, memory, rng};

/// Runs a policy that always proposes zero, where the best action is `best`. Gives the actions.
fn practise(learner: &mut Learner, best: f32, steps: usize, rng: &mut DefaultRng) -> Vec<f32> {
    let step = |_| {
        let mut action = [0.0];
        learner.act(&[explore::unit(rng)], &(), &mut action, rng).unwrap();
        learner.reward(-(action[0] - best).powi(2) - 0.1 * explore::unit(rng)).unwrap();
        action[0]
    };
    (0..steps).map(step).collect()
}

fn best_known(learner: &mut Learner, proposed: f32) -> f32 {
    let mut action = [proposed];
    learner.exploit(&[0.5], &(), &mut action).unwrap();
    action[0]
}

#[test]
fn it_adopts_a_correction_that_helps_and_drops_it_when_the_plant_heals() {
    let settings = Settings::adapting(&SLIDER, 7, &[0.5]).unwrap();
    let (mut memory, mut rng) = (memory(&settings), rng());
    let mut learner = Learner::new(&settings, &mut memory).unwrap();
    assert_eq!(best_known(&mut learner, 0.123), 0.123);

    let actions = practise(&mut learner, 0.9, 10_000, &mut rng);
    assert!(actions[..200].iter().all(|&action| action == 0.0), "the first trial is the policy's");
    assert!(actions.iter().all(|action| action.abs() <= 0.5));
    assert!(learner.status().adopted);
    assert_eq!([0.0, 0.8].map(|proposed| best_known(&mut learner, proposed)), [0.5, 1.0]);

    practise(&mut learner, 0.0, 30_000, &mut rng);
    assert_eq!(best_known(&mut learner, 0.0), 0.0);
}

#[test]
fn a_healthy_plant_keeps_the_flashed_policy() {
    let settings = Settings::adapting(&SLIDER, 7, &[0.5]).unwrap();
    let (mut memory, mut rng) = (memory(&settings), rng());
    let mut learner = Learner::new(&settings, &mut memory).unwrap();
    for _ in 0..100 {
        practise(&mut learner, 0.0, 200, &mut rng);
        assert!(!learner.status().adopted);
    }
}

#[test]
fn rolling_back_forgets_everything() {
    let settings = Settings::adapting(&SLIDER, 7, &[0.5]).unwrap();
    let mut memory = memory(&settings);
    let mut learner = Learner::new(&settings, &mut memory).unwrap();
    let first = practise(&mut learner, 0.9, 5000, &mut rng());
    assert_eq!(best_known(&mut learner, 0.0), 0.5);
    learner.roll_back();
    assert_eq!(best_known(&mut learner, 0.0), 0.0);
    assert_eq!(practise(&mut learner, 0.9, 5000, &mut rng()), first);
}

#[test]
fn an_adaptation_that_keeps_tripping_the_guard_is_not_adopted() {
    let settings = Settings::adapting(&SLIDER, 7, &[0.5]).unwrap();
    let (mut memory, mut rng) = (memory(&settings), rng());
    let mut learner = Learner::new(&settings, &mut memory).unwrap();
    for _ in 0..2000 {
        practise(&mut learner, 0.9, 10, &mut rng);
        if !learner.status().on_baseline {
            learner.fault();
        }
    }
    let status = learner.status();
    assert!(!status.adopted && status.evidence.unwrap().t < 0.0, "{status:?}");
}

#[test]
fn each_action_has_its_own_head_and_bound() {
    const MOTORS: [Channel; 3] = [SLIDER.actions[0]; 3];
    let settings =
        Settings::adapting(&interface(SLIDER.observations, &MOTORS), 7, &[0.5, 0.25, 0.0]).unwrap();
    let (mut memory, mut rng) = (memory(&settings), rng());
    let mut learner = Learner::new(&settings, &mut memory).unwrap();
    for _ in 0..20_000 {
        let mut action = [0.0; 3];
        learner.act(&[0.5], &(), &mut action, &mut rng).unwrap();
        learner.reward(action[0] - 2.0 * action[1] + action[2] - 1.0).unwrap();
    }
    let mut action = [0.0; 3];
    learner.exploit(&[0.5], &(), &mut action).unwrap();
    assert_eq!(action, [0.5, -0.25, 0.0]);
}

struct Prefers([f32; 2]);

impl Advisor for Prefers {
    fn preferences(&self) -> &[f32] {
        &self.0
    }
}

#[test]
fn a_discrete_policy_is_followed_until_the_rewards_overrule_it() {
    let mut settings = Settings::adapting(&TWO_BY_TWO, 7, &[1.0]).unwrap();
    settings.discount = 0.5;
    let policy = Prefers([-1.0, 2.0]);
    // The policy picks 1. Its advice is right in state 1 only.
    let learn = |settings: &Settings| {
        let (mut memory, mut rng) = (memory(settings), rng());
        let mut learner = Learner::new(settings, &mut memory).unwrap();
        let mut actions = Vec::new();
        for state in [0.0, 1.0].into_iter().cycle().take(10_000) {
            let mut action = [1.0];
            learner.act(&[state], &policy, &mut action, &mut rng).unwrap();
            learner.reward(if action == [state] { 0.0 } else { -1.0 }).unwrap();
            actions.push(action[0]);
        }
        let best = [0.0, 1.0].map(|state| {
            let mut action = [1.0];
            learner.exploit(&[state], &policy, &mut action).unwrap();
            action[0]
        });
        (actions, best)
    };
    assert_eq!(learn(&settings).1, [0.0, 1.0]);
    settings.heads[0].bound = 0.0;
    assert_eq!(learn(&settings), (vec![1.0; 10_000], [1.0; 2]));
}

#[test]
fn the_ring_holds_the_action_that_was_applied() {
    let settings = Settings::adapting(&SLIDER, 7, &[0.5]).unwrap();
    let mut memory = memory(&settings);
    let mut learner = Learner::new(&settings, &mut memory).unwrap();
    learner.act(&[0.5], &(), &mut [0.9], &mut rng()).unwrap();
    learner.set_applied(&[0.45]);
    let row = learner.ring().get(0).unwrap();
    // The downward correction, to 0.4, is the option that comes nearest.
    assert_eq!((row.action, row.extra), (&[0.45][..], &[1.0][..]));
}

#[test]
fn unsound_settings_are_refused() {
    let good = || Settings::adapting(&SLIDER, 7, &[0.5]).unwrap();
    let unbounded = Settings::adapting(&SLIDER, 7, &[f32::INFINITY]).unwrap();
    let with_options = |options| {
        let mut settings = good();
        settings.heads[0].options = options;
        settings
    };
    assert!(with_options(5).memory_len().is_ok());
    assert!(Settings { adaptation: None, ..with_options(4) }.memory_len().is_ok());
    for (settings, error) in [
        (with_options(4), Error::InvalidAction { index: 0 }),
        (unbounded, Error::InvalidBound { index: 0 }),
        (Settings { step_size: Schedule::constant(1.5), ..good() }, Error::NotAFraction),
        (Settings { discount: f32::NAN, ..good() }, Error::NotAFraction),
        (Settings { ring: 3, ..good() }, Error::InvalidNStep),
        (Settings { rule: Rule::SarsaLambda(0.9), ..good() }, Error::OnlineOnly),
        (Settings { features: FeatureSet::Hidden(0), ..good() }, Error::NoHiddenLayer),
    ] {
        assert_eq!(settings.memory_len(), Err(error));
    }
    assert_eq!(
        Settings::adapting(&SLIDER, 7, &[]),
        Err(Error::WrongLength { needed: 1, given: 0 })
    );
    let mut short = memory(&good());
    short.pop();
    assert!(matches!(Learner::new(&good(), &mut short), Err(Error::MemoryTooSmall { .. })));
}
