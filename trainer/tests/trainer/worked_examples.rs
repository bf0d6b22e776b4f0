//! Targets, advantages and log-probabilities against values worked out from their definitions.

use haltere_runtime::Outcome::{self, Continuing, Terminated, Truncated};
use haltere_train::Random;
use haltere_train::algorithms::{critics, dqn, td3};
use haltere_train::distributions::{Distribution, Squashed};
use haltere_train::experience::{
    Batch, Noise, NoiseKind, NoiseSettings, Normaliser, Replay, Rollout, Transition,
};
use haltere_train::progress::Metric;
use rand::SeedableRng;

use crate::support::{ALGORITHMS, annuity, assert_close, task, trained};

/// Step `t` goes from state `t` to `t + 1` with action `-t`.
fn push(replay: &mut Replay, environment: usize, t: f32, reward: f32, outcome: Outcome) {
    replay.push(
        environment,
        Transition { input: &[t], action: &[-t], reward, reached: &[t + 1.0], outcome },
    );
}

fn stored(replay: &mut Replay) -> Batch {
    let mut batch = Batch::default();
    replay.take(replay.untaken(), &mut batch);
    batch
}

#[test]
fn n_step_returns_bootstrap_at_a_time_limit_and_not_at_a_termination() {
    for (end, discounts) in
        [(Truncated, [0.125, 0.125, 0.25, 0.5]), (Terminated, [0.125, 0.0, 0.0, 0.0])]
    {
        let mut replay = Replay::new(1, 1, 100, 0.5, 3);
        for (t, reward, outcome) in [
            (0.0, 1.0, Continuing),
            (1.0, 2.0, Continuing),
            (2.0, 4.0, Continuing),
            (3.0, 16.0, end),
        ] {
            push(&mut replay, 0, t, reward, outcome);
        }
        // Neither the next episode nor another environment may join in.
        push(&mut replay, 0, 10.0, 100.0, Continuing);
        push(&mut replay, 1, 20.0, 100.0, Continuing);
        push(&mut replay, 1, 21.0, 100.0, Continuing);

        let batch = stored(&mut replay);
        assert_eq!(batch.inputs, [0.0, 1.0, 2.0, 3.0]);
        assert_eq!(batch.actions, [0.0, -1.0, -2.0, -3.0]);
        assert_eq!(batch.rewards, [1.0 + 1.0 + 1.0, 2.0 + 2.0 + 4.0, 4.0 + 8.0, 16.0]);
        assert_eq!(batch.next_inputs, [3.0, 4.0, 4.0, 4.0]);
        assert_eq!(batch.discounts, discounts);
    }
}

#[test]
fn a_full_buffer_drops_its_oldest() {
    let mut replay = Replay::new(1, 1, 3, 0.5, 1);
    (0..8u8).for_each(|t| push(&mut replay, 0, f32::from(t), 0.0, Continuing));
    assert_eq!((replay.len(), stored(&mut replay).inputs), (3, vec![5.0, 6.0, 7.0]));
    assert_eq!(replay.untaken(), 0);
}

fn two_rows() -> Batch {
    Batch { rewards: vec![1.0, -2.0], discounts: vec![0.5, 0.0], ..Batch::default() }
}

#[test]
fn twin_critics_take_the_lower_value_and_sac_adds_entropy() {
    let next_values = [10.0, 3.0, 8.0, 7.0];
    assert_eq!(critics::targets(&two_rows(), &next_values, |_| 0.0), [1.0 + 0.5 * 8.0, -2.0]);
    assert_eq!(critics::targets(&two_rows(), &next_values, |_| 0.25), [1.0 + 0.5 * 8.25, -2.0]);
}

#[test]
fn double_dqn_values_the_learners_choice() {
    let head = dqn::Head { branches: vec![3], dueling: false };
    let (target, learner) = ([4.0, 9.0, 6.0, 1.0, 1.0, 1.0], [0.0, 1.0, 2.0, 0.0, 0.0, 0.0]);
    assert_eq!(head.targets(&two_rows(), &target, &target), [1.0 + 0.5 * 9.0, -2.0]);
    assert_eq!(head.targets(&two_rows(), &target, &learner), [1.0 + 0.5 * 6.0, -2.0]);
}

#[test]
fn branches_share_the_state_value_and_average_their_targets() {
    let head = dqn::Head { branches: vec![2, 3], dueling: true };
    let values = head.values(&[1.0, 3.0, 0.0, 0.0, 6.0, 10.0].repeat(2));
    assert_eq!(values[..5], [9.0, 11.0, 8.0, 8.0, 14.0]);
    assert_eq!(head.targets(&two_rows(), &values, &values), [1.0 + 0.5 * 12.5, -2.0]);
}

#[test]
fn noisy_actions_stay_within_bounds() {
    assert_eq!(
        td3::noisy_actions(&[0.0, 50.0, -50.0], [0.25, 0.25, -3.0].into_iter()),
        [0.25, 1.0, -1.0]
    );
}

#[test]
fn advantages_span_episodes() {
    // Two environments for three steps. At the second, one is cut off in a state worth 8, and the
    // other terminates.
    let mut rollout = Rollout {
        rewards: vec![1.0, 1.0, 2.0, 2.0, 3.0, 3.0],
        outcomes: vec![Continuing, Continuing, Truncated, Terminated, Continuing, Truncated],
        values: vec![1.0, 1.0, 4.0, 4.0, 2.0, 2.0, 6.0, 100.0],
        truncated_values: vec![8.0, 10.0],
        ..Rollout::default()
    };
    // With γ = ½, the one-step errors are 2, 2; 2, -2; 4, 6.
    rollout.estimate_advantages(0.5, 0.0);
    assert_eq!(rollout.advantages, [2.0, 2.0, 2.0, -2.0, 4.0, 6.0]);
    rollout.estimate_advantages(0.5, 0.5);
    assert_eq!(rollout.advantages, [2.5, 1.5, 2.0, -2.0, 4.0, 6.0]);
    // With λ = 1, the first return is 1 + 2/2 + 8/4 and the second 1 + 2/2.
    rollout.estimate_advantages(0.5, 1.0);
    assert_eq!(rollout.advantages[..2], [4.0 - 1.0, 2.0 - 1.0]);
}

#[test]
fn log_probabilities() {
    // N(1, 2) at 3 and N(0, 1) at 0: -½ - ln 2 - ln 2π. Their entropy is 1 + ln 2 + ln 2π.
    let gaussian = Distribution::Gaussian { log_std: vec![2f32.ln(), 0.0] }
        .likelihood(&[1.0, 0.0], &[3.0, 0.0]);
    assert_close(&[gaussian.log_prob, gaussian.entropy], &[-3.031_024, 3.531_024], 1e-6);

    // Probabilities ¼, ¾ and ½, ½, from logits that would overflow: ln ⅜.
    let categorical = Distribution::Categorical { branches: vec![2, 2] };
    let choice = categorical.likelihood(&[0.0, 3f32.ln(), 500.0, 500.0], &[1.0, 0.0]);
    assert_close(&[choice.log_prob, choice.entropy], &[-0.980_829, 1.255_482], 1e-6);

    // tanh(0.5 + 0.5 * 1) has log-density -½ + ln 2 - ½ ln 2π + 2 ln cosh 1.
    let squashed = Squashed::new(0.5, 0.5f32.ln(), 1.0);
    assert_close(&[squashed.action, squashed.log_prob], &[0.761_594, 0.141_770], 2e-6);
    // Where tanh rounds to one: -½ ln 2π + 2 (30 - ln 2).
    assert_close(&[Squashed::new(30.0, 0.0, 0.0).log_prob], &[57.694_767], 1e-6);
}

/// The mean square of 40,000 steps, their correlation, and how often they pick a choice of ¼.
fn noise_statistics(noise: NoiseKind, outcome: Outcome) -> [f32; 3] {
    let mut noise =
        Noise::new(NoiseSettings { noise, noise_theta: 0.2 }, 1, &mut Random::seed_from_u64(1));
    let (categorical, mut totals) = (Distribution::Categorical { branches: vec![2] }, [0.0; 3]);
    for _ in 0..40_000 {
        let (before, mut choice) = (noise.values()[0], [0.0]);
        categorical.sample(&[3f32.ln(), 0.0], noise.values(), &mut choice);
        noise.advance(&[outcome]);
        totals = [
            totals[0] + before * before,
            totals[1] + before * noise.values()[0],
            totals[2] + choice[0],
        ];
    }
    totals.map(|total| total / 40_000.0)
}

#[test]
fn noise_is_standard_normal_and_smooth_only_within_an_episode() {
    assert_close(&noise_statistics(NoiseKind::Gaussian, Continuing), &[1.0, 0.0, 0.25], 0.03);
    assert_close(
        &noise_statistics(NoiseKind::OrnsteinUhlenbeck, Continuing),
        &[1.0, 0.8, 0.25],
        0.03,
    );
    assert_close(
        &noise_statistics(NoiseKind::OrnsteinUhlenbeck, Truncated),
        &[1.0, 0.0, 0.25],
        0.03,
    );
}

#[test]
fn the_normaliser_standardises_and_clips() {
    let mut normaliser = Normaliser::new(2);
    (0..500).for_each(|_| normaliser.observe(&[1.0, 0.01, 5.0, -0.01]));
    let mut rows = [7.0, -0.005, 1000.0, 0.0];
    normaliser.apply(&mut rows);
    assert_close(&rows, &[2.0, -0.5, 10.0, 0.0], 1e-4);
}

/// With γ = ¾, a reward of one for ever is worth 4. Two and then no more are worth 1¾, then 1.
#[test]
fn every_algorithm_learns_the_value_beyond_a_time_limit() {
    for algorithm in ALGORITHMS {
        let own = match algorithm {
            "ppo" => "normalise_rewards=false steps=16000 rollout_steps=16 learning_rate=0.01",
            "a2c" | "a3c" => {
                "normalise_rewards=false steps=32000 rollout_steps=4 learning_rate=0.02"
            }
            "sac" => {
                "warmup=10 steps=800 batch_size=32 tau=0.2 critic_learning_rate=0.02 temperature=1e-9"
            }
            "dqn" => "warmup=10 steps=1600 batch_size=32 tau=0.2 learning_rate=0.02",
            _ => "warmup=10 steps=800 batch_size=32 tau=0.2 critic_learning_rate=0.02",
        };
        for (terminates, expected) in [(false, 4.0), (true, 1.375)] {
            let session = trained(
                &annuity(1.0, terminates),
                &format!("algorithm={algorithm} gamma=0.75 hidden=16 {own}"),
            );
            let last = session
                .rows()
                .iter()
                .rev()
                .filter_map(|row| row.values.get(&Metric::Value))
                .take(10);
            let value = last.sum::<f32>() / 10.0;
            assert!((value - expected).abs() < 0.1, "{algorithm} learned {value}, not {expected}");
        }
    }
}

/// All updates come after the last step. If the targets stand still, the actor's pace can reach
/// the critic only by the mistake of using the learning actor's action in the target.
#[test]
fn the_critics_target_takes_the_target_actors_action() {
    for algorithm in ["ddpg", "td3"] {
        let critic_loss = |target_period: u32, learning_rate: f32| {
            let own = format!(
                "algorithm={algorithm} target_period={target_period} learning_rate={learning_rate}"
            );
            let session = trained(
                &task("Pendulum-v1"),
                &format!("{own} steps=200 updates=20 anneal=false eval_episodes=1"),
            );
            session.rows().last().unwrap().values[&Metric::CriticLoss]
        };
        assert_eq!(critic_loss(1000, 1e-6), critic_loss(1000, 0.1));
        assert_ne!(critic_loss(1, 1e-6), critic_loss(1, 0.1));
    }
}
