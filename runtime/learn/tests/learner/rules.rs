//! Each update rule, worked by hand on four steps with α = γ = ½.

use haltere_learn::features::{Discrete, Feature, Features};
use haltere_learn::*;
use proptest::prelude::*;

use crate::{SLIDER, assert_near, cases, halves, memory, rng};

/// State, action and reward. The last step leads to state 0.
const STEPS: [(f32, f32, f32); 4] =
    [(0.0, 0.0, 2.0), (1.0, 1.0, 4.0), (0.0, 1.0, 0.0), (1.0, 0.0, 1.0)];

/// Always draws the same bits.
struct Stuck(u32);

impl rand_core::TryRng for Stuck {
    type Error = core::convert::Infallible;

    fn try_next_u32(&mut self) -> Result<u32, Self::Error> {
        Ok(self.0)
    }

    fn try_next_u64(&mut self) -> Result<u64, Self::Error> {
        Ok(self.0.into())
    }

    fn try_fill_bytes(&mut self, bytes: &mut [u8]) -> Result<(), Self::Error> {
        bytes.fill(self.0 as u8);
        Ok(())
    }
}

/// Makes the learner take `steps`. Double Q's coin picks the first estimate, then the second, and so on.
fn force(learner: &mut Learner<impl Features>, steps: &[(f32, f32, f32)], ending: Outcome) {
    learner.defer_updates(true);
    let coin = |step: usize| Stuck(if step % 2 == 1 { 0 } else { u32::MAX });
    for (step, &(state, action, reward)) in steps.iter().enumerate() {
        learner.act(&[state], &(), &mut [0.0], &mut rng()).unwrap();
        learner.set_applied(&[action]);
        while learner.update(&mut coin(step)) {}
        learner.reward(reward).unwrap();
    }
    learner.finish(ending, &[0.0], &(), &[0.0], &mut rng()).unwrap();
    while learner.update(&mut coin(steps.len())) {}
}

fn weights(settings: &Settings, ending: Outcome) -> Vec<f32> {
    let mut memory = memory(settings);
    let mut learner = Learner::new(settings, &mut memory).unwrap();
    force(&mut learner, &STEPS, ending);
    learner.weights().to_vec()
}

fn terminated(settings: &Settings) -> Vec<f32> {
    weights(settings, Outcome::Terminated)
}

#[test]
fn q_learning() {
    // ½·2, then ½(4 + ½·1), then ½(0 + ½·2.25), then ½·1.
    assert_eq!(terminated(&halves(Rule::Q)), [1.0, 0.5625, 0.5, 2.25]);
}

#[test]
fn only_termination_stops_bootstrapping() {
    // The last update becomes ½(1 + ½·1).
    assert_eq!(weights(&halves(Rule::Q), Outcome::Truncated), [1.0, 0.5625, 0.75, 2.25]);
}

#[test]
fn the_smallest_learner_makes_the_same_updates() {
    let mut weights = [0.0; 4];
    let mut learner = QLearning::<_, 1, 2>::new(Discrete(2), &mut weights).unwrap();
    (learner.step_size, learner.discount) = (0.5, 0.5);
    learner.start(&[0.0], &mut rng());
    for (step, (state, action, reward)) in STEPS.into_iter().enumerate() {
        learner.set_applied(action as usize);
        let outcome = if step == 3 { Outcome::Terminated } else { Outcome::Continuing };
        learner.step(reward, outcome, &[1.0 - state], &mut rng());
    }
    assert_eq!(weights, [1.0, 0.5625, 0.5, 2.25]);
}

#[test]
fn sarsa() {
    // Each next action is still worth nothing when it is taken.
    assert_eq!(terminated(&halves(Rule::Sarsa)), [1.0, 0.0, 0.5, 2.0]);
    let settings = halves(Rule::Sarsa);
    let mut memory = memory(&settings);
    let mut learner = Learner::new(&settings, &mut memory).unwrap();
    force(&mut learner, &[STEPS[0], STEPS[1], STEPS[0]], Outcome::Terminated);
    // Here the second is worth one: ½(4 + ½·1).
    assert_eq!(learner.weights(), [1.5, 0.0, 0.0, 2.25]);
}

#[test]
fn expected_sarsa() {
    // The best action has probability ¾: ½(4 + ½·¾·1), then ½·½·¾·2.1875.
    assert_eq!(terminated(&halves(Rule::ExpectedSarsa)), [1.0, 0.410_156_25, 0.5, 2.1875]);
}

#[test]
fn double_q() {
    // B(1, 1) is judged by A(0, 0) = 1. Then A picks action 0 in state 1, which B values at zero.
    assert_eq!(terminated(&halves(Rule::DoubleQ)), [1.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.5, 2.25]);
}

#[test]
fn sarsa_lambda() {
    // The errors are 2, 4, 0 and 1, and each reaches back by γλ = ¼ a step.
    let expected = [1.0 + 0.5 + 1.0 / 128.0, 0.125, 0.5, 2.0 + 1.0 / 32.0];
    assert_eq!(terminated(&halves(Rule::SarsaLambda(0.5))), expected);
}

#[test]
fn actor_critic() {
    // The errors are 2, 4.5, 0.125 and -1.25. A preference moves by ½ δ (1 - π).
    let first = 0.5 - 0.0625 * 0.731_058_6;
    let second = 1.125 + 0.625 * 0.904_650_5;
    let expected = [first, -first, 1.0625, -second, second, 1.625];
    assert_near(&terminated(&halves(Rule::ActorCritic(1.0))), &expected, 1e-6);
}

#[test]
fn two_step_returns_stop_at_the_end() {
    // ½(2 + ½·4), ½(4 + 0), ½(0 + ½·1) and ½·1.
    assert_eq!(terminated(&Settings { n_step: 2, ..halves(Rule::Q) }), [2.0, 0.25, 0.5, 2.0]);
}

#[test]
fn a_copy_is_stale_until_it_is_refreshed() {
    // The second step bootstraps from zeros, and the third from a copy taken after the second.
    let expected = [1.0, 0.5, 0.5, 2.0];
    assert_eq!(terminated(&Settings { target_every: 2, ..halves(Rule::Q) }), expected);
    assert_eq!(terminated(&Settings { apply_every: 2, ..halves(Rule::Q) }), expected);
}

#[test]
fn accumulated_updates_change_no_action_until_they_are_applied() {
    let settings = Settings { apply_every: 2, ..halves(Rule::Q) };
    let (mut memory, mut action) = (memory(&settings), [0.0]);
    let mut learner = Learner::new(&settings, &mut memory).unwrap();
    for expected in [0.0, 1.0] {
        force(&mut learner, &[(1.0, 1.0, 4.0)], Outcome::Terminated);
        learner.exploit(&[1.0], &(), &mut action).unwrap();
        assert_eq!(action, [expected]);
    }
}

#[test]
fn each_replay_is_one_more_update() {
    let settings = Settings { replays: 3, ..halves(Rule::Q) };
    let mut memory = memory(&settings);
    let mut learner = Learner::new(&settings, &mut memory).unwrap();
    learner.act(&[0.0], &(), &mut [0.0], &mut Stuck(0)).unwrap();
    learner.set_applied(&[0.0]);
    learner.reward(16.0).unwrap();
    learner.finish(Outcome::Terminated, &[0.0], &(), &[0.0], &mut Stuck(0)).unwrap();
    assert_eq!(learner.weights()[0], 8.0 + 4.0 + 2.0 + 1.0);
}

#[test]
fn a_target_leaves_out_masked_actions() {
    let settings = Settings { masks: true, ..halves(Rule::Q) };
    let (mut memory, mut action) = (memory(&settings), [0.0]);
    let mut learner = Learner::new(&settings, &mut memory).unwrap();
    force(&mut learner, &[(1.0, 1.0, 4.0)], Outcome::Terminated);
    learner.defer_updates(false);
    for (state, allowed) in [(0.0, [false, true]), (1.0, [true, false])] {
        learner.allow(&allowed).unwrap();
        learner.act(&[state], &(), &mut action, &mut rng()).unwrap();
        assert!(allowed[action[0] as usize]);
        learner.reward(1.0).unwrap();
    }
    assert_eq!(learner.weights(), [0.0, 0.5, 0.0, 2.0]);
    learner.allow(&[false; 2]).unwrap();
    assert_eq!(
        learner.act(&[0.0], &(), &mut action, &mut rng()),
        Err(Error::AllMasked { index: 0 })
    );
}

#[test]
fn a_step_with_a_fault_or_no_reward_is_not_learned_from() {
    let settings = Settings { replays: 4, ..halves(Rule::Q) };
    let mut memory = memory(&settings);
    let mut learner = Learner::new(&settings, &mut memory).unwrap();
    let act = |learner: &mut Learner, state| learner.act(&[state], &(), &mut [0.0], &mut rng());
    act(&mut learner, 0.0).unwrap();
    learner.reward(1.0).unwrap();
    learner.fault();
    act(&mut learner, 1.0).unwrap();
    learner.reward(1.0).unwrap();
    assert_eq!(act(&mut learner, f32::NAN), Err(Error::NotFinite));
    act(&mut learner, 0.0).unwrap();
    assert_eq!(learner.reward(f32::INFINITY), Err(Error::NotFinite));
    act(&mut learner, 1.0).unwrap();
    act(&mut learner, 0.0).unwrap();
    assert_eq!((learner.weights(), learner.status().steps), (&[0.0; 4][..], 0));
}

/// Two overlapping features that are not binary.
struct Ramp;

impl Features for Ramp {
    fn count(&self) -> usize {
        2
    }

    fn active(&self) -> usize {
        2
    }

    fn encode(&self, input: &[f32], active: &mut [Feature]) {
        active[0] = Feature { index: 0, value: 0.6 + 0.2 * input[0] };
        active[1] = Feature { index: 1, value: 0.8 - 0.2 * input[0] };
    }
}

/// True online Sarsa(λ) as Sutton and Barto give it, on [`Ramp`], whose norm is one.
fn textbook(steps: &[(f32, f32, f32)], alpha: f32, gamma: f32, lambda: f32) -> [f32; 4] {
    let vector = |step: Option<&(f32, f32, f32)>| {
        let mut x = [0.0; 4];
        if let Some(&(state, action, _)) = step {
            (x[action as usize], x[2 + action as usize]) = (0.6 + 0.2 * state, 0.8 - 0.2 * state);
        }
        x
    };
    let dot = |a: [f32; 4], b: [f32; 4]| (0..4).map(|i| a[i] * b[i]).sum::<f32>();
    let (mut w, mut z, mut old) = ([0.0; 4], [0.0; 4], 0.0);
    for (t, step) in steps.iter().enumerate() {
        let x = vector(Some(step));
        let (q, next) = (dot(w, x), dot(w, vector(steps.get(t + 1))));
        let delta = step.2 + gamma * next - q;
        let fresh = 1.0 - alpha * gamma * lambda * dot(z, x);
        for i in 0..4 {
            z[i] = gamma * lambda * z[i] + fresh * x[i];
            w[i] += alpha * (delta + q - old) * z[i] - alpha * (q - old) * x[i];
        }
        old = next;
    }
    w
}

fn any_rule() -> impl Strategy<Value = Rule> {
    let (traced, actor) = (Rule::SarsaLambda(1.0), Rule::ActorCritic(1.0));
    prop::sample::select(vec![
        Rule::Q,
        Rule::DoubleQ,
        Rule::Sarsa,
        Rule::ExpectedSarsa,
        traced,
        actor,
    ])
}

fn any_exploration() -> impl Strategy<Value = Exploration> {
    use Exploration::*;
    let (tenth, zero) = (Schedule::constant(0.1), Schedule::constant(0.0));
    prop::sample::select(vec![Epsilon(tenth), Boltzmann(zero), Pursuit(0.5), Vdbe(0.1), Bmc(1.0)])
}

proptest! {
    #![proptest_config(cases(300))]

    #[test]
    fn sarsa_lambda_follows_the_textbook_on_custom_features(
        steps in prop::collection::vec((0..2_u8, 0..2_u8, -1.0..1.0_f32), 1..40),
    ) {
        let steps: Vec<_> = steps.into_iter().map(|(s, a, r)| (s.into(), a.into(), r)).collect();
        let settings = Settings { discount: 0.9, features: FeatureSet::Custom(1), ..halves(Rule::SarsaLambda(0.8)) };
        let mut memory = vec![0.0; settings.memory_len_with(&Ramp).unwrap()];
        let mut learner = Learner::with_features(&settings, Ramp, &mut memory).unwrap();
        force(&mut learner, &steps, Outcome::Terminated);
        assert_near(learner.weights(), &textbook(&steps, 0.5, 0.9, 0.8), 1e-4);
    }

    #[test]
    fn no_input_gives_a_non_finite_weight_or_an_action_out_of_bounds(
        rule in any_rule(),
        exploration in any_exploration(),
        (adapts, is_fourier) in any::<(bool, bool)>(),
        steps in prop::collection::vec((prop::num::f32::ANY, prop::num::f32::ANY, -1.0..1.0_f32, 0..12_u8), 1..60),
    ) {
        let settings = if adapts { Settings::adapting(&SLIDER, 1, &[0.25]) } else { Settings::from_scratch(&SLIDER, 100) };
        let mut settings = Settings { exploration, discount: 1.0, ..settings.unwrap() };
        settings.set_rule(rule);
        settings.set_features(if is_fourier { FeatureSet::Fourier(3) } else { settings.default_tiles() });
        settings.step_size = Schedule::constant(1.0);
        let (mut memory, mut rng) = (memory(&settings), rng());
        let mut learner = Learner::new(&settings, &mut memory).unwrap();
        for (x, reward, proposed, ending) in steps {
            let mut action = [proposed];
            if ending == 0 {
                _ = learner.finish(Outcome::Terminated, &[x], &(), &action, &mut rng);
            }
            prop_assert_eq!(learner.act(&[x], &(), &mut action, &mut rng).is_ok(), x.is_finite());
            prop_assert!(action[0].abs() <= 1.0);
            prop_assert!(!adapts || (action[0] - proposed).abs() <= 0.250_001);
            _ = learner.reward(reward);
        }
        prop_assert!(learner.weights().iter().all(|weight| weight.is_finite()));
    }

    #[test]
    fn updates_that_wait_give_the_same_weights(
        steps in prop::collection::vec((0..2_u8, 0..2_u8, -1.0..1.0_f32), 1..30),
    ) {
        let settings = Settings { n_step: 3, ring: 32, ..halves(Rule::Q) };
        let learn = |deferred| {
            let mut memory = memory(&settings);
            let mut learner = Learner::new(&settings, &mut memory).unwrap();
            learner.defer_updates(deferred);
            for &(state, action, reward) in &steps {
                learner.act(&[state.into()], &(), &mut [0.0], &mut rng()).unwrap();
                learner.set_applied(&[action.into()]);
                learner.reward(reward).unwrap();
            }
            learner.finish(Outcome::Truncated, &[0.0], &(), &[0.0], &mut rng()).unwrap();
            assert_eq!(learner.weights() == [0.0; 4], deferred);
            while learner.update(&mut rng()) {}
            learner.weights().to_vec()
        };
        prop_assert_eq!(learn(true), learn(false));
    }
}

/// A value of w in state 0 and 2w in state 1.
struct Doubling;

impl Features for Doubling {
    fn count(&self) -> usize {
        1
    }

    fn active(&self) -> usize {
        1
    }

    fn encode(&self, input: &[f32], active: &mut [Feature]) {
        active[0] = Feature { index: 0, value: 1e3 * (1.0 + input[0]) };
    }
}

#[test]
fn the_classic_divergent_example_stays_bounded() {
    let settings = Settings { discount: 0.9, features: FeatureSet::Custom(2), ..halves(Rule::Q) };
    let mut memory = vec![0.0; settings.memory_len_with(&Doubling).unwrap()];
    let mut learner = Learner::with_features(&settings, Doubling, &mut memory).unwrap();
    for _ in 0..500 {
        learner.act(&[0.0], &(), &mut [0.0], &mut rng()).unwrap();
        learner.set_applied(&[0.0]);
        learner.reward(1.0).unwrap();
        learner.finish(Outcome::Truncated, &[1.0], &(), &[0.0], &mut rng()).unwrap();
    }
    assert_near(&[1e3 * learner.weights()[0]], &[10.0], 1e-3);
}
