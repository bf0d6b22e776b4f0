//! Both rings against a plain queue.

use std::collections::VecDeque;

use haltere_learn::*;
use proptest::prelude::*;

use crate::{cases, rng};

const SHAPE: RowShape = RowShape { observation: 2, action: 1, extra: 0 };

fn outcome() -> impl Strategy<Value = Outcome> {
    use Outcome::*;
    prop::sample::select(vec![Continuing, Continuing, Continuing, Terminated, Truncated])
}

/// With γ = ½.
fn model_n_step(results: &[Option<(f32, Outcome)>], n: usize) -> Option<NStep> {
    let known: Vec<_> = results.iter().take(n).map_while(|result| *result).collect();
    let steps =
        known.iter().position(|it| it.1 != Outcome::Continuing).map_or(known.len(), |end| end + 1);
    let reward = (0..steps).map(|k| known[k].0 * 0.5_f32.powi(k as i32)).sum();
    let ends = known.get(steps.checked_sub(1)?)?.1 == Outcome::Terminated;
    Some(NStep { reward, discount: if ends { 0.0 } else { 0.5_f32.powi(steps as i32) }, steps })
}

proptest! {
    #![proptest_config(cases(200))]

    #[test]
    fn the_typed_ring_is_a_queue_of_the_last_n(
        steps in prop::collection::vec((any::<i8>(), outcome()), 0..30),
        n in 0..9_usize,
    ) {
        let (mut ring, mut model) = (TransitionRing::<usize, i8, 7>::new(), VecDeque::new());
        for (state, (action, outcome)) in steps.into_iter().enumerate() {
            let step = Transition { state, action, reward: action.into(), next_state: state + 1, outcome };
            ring.push(step);
            model.push_back(step);
            model.drain(..model.len().saturating_sub(7));
            prop_assert!(ring.iter().eq(&model) && ring.len() == model.len());
            let results: Vec<_> = model.iter().map(|it| Some((it.reward, it.outcome))).collect();
            for index in 0..=model.len() {
                prop_assert_eq!(ring.get(index), model.get(index));
                prop_assert_eq!(ring.n_step(index, n, 0.5), model_n_step(&results[index..], n));
            }
        }
    }

    #[test]
    fn the_row_ring_is_a_queue_of_the_rows_that_fit(
        words in 0..40_usize,
        steps in prop::collection::vec((any::<i8>(), prop::option::weighted(0.8, outcome())), 0..30),
        n in 0..9_usize,
    ) {
        let mut memory = vec![f32::NAN; words];
        let (mut ring, mut model) = (RowRing::new(&mut memory, SHAPE), VecDeque::new());
        for (value, outcome) in steps {
            let value = f32::from(value);
            ring.push(&[value, -value], &[1e3], &[]);
            ring.set_applied(&[value]);
            outcome.inspect(|&outcome| ring.close(value, outcome));
            model.push_back(([value, -value], [value], outcome.map(|outcome| (value, outcome))));
            model.drain(..model.len().saturating_sub(words / 5));
            let rows = model.iter().map(|(observation, action, result)| Row { observation, action, extra: &[], result: *result });
            prop_assert!(ring.iter().eq(rows) && ring.len() == model.len());
            // The newest row has no successor yet, so it is no transition.
            let results: Vec<_> = model.iter().map(|row| row.2).take(model.len().saturating_sub(1)).collect();
            for index in 0..=results.len() {
                prop_assert_eq!(ring.n_step(index, n, 0.5), model_n_step(&results[index..], n));
            }
            prop_assert!(ring.sample(&mut rng()).is_none_or(|index| results[index].is_some()));
        }
    }
}

#[test]
fn sampling_is_uniform_over_whole_transitions() {
    let (mut memory, mut rng) = ([0.0; 25], rng());
    let (mut rows, mut typed) =
        (RowRing::new(&mut memory, SHAPE), TransitionRing::<(), (), 3>::new());
    assert_eq!((rows.sample(&mut rng), typed.sample(&mut rng)), (None, None));
    for step in 0..8 {
        let outcome = Outcome::Continuing;
        typed.push(Transition { state: (), action: (), reward: 0.0, next_state: (), outcome });
        rows.push(&[], &[], &[]);
        if step != 5 {
            rows.close(0.0, outcome);
        }
    }
    let mut counts = [0_i32; 8];
    for _ in 0..9000 {
        counts[5 + typed.sample(&mut rng).unwrap()] += 1;
        rows.sample(&mut rng).inspect(|&index| counts[index] += 1);
    }
    let expected = [2923, 2923, 0, 2923, 0, 3000, 3000, 3000];
    assert!(
        counts.iter().zip(expected).all(|(&count, it)| (count - it).abs() <= it / 20),
        "{counts:?}"
    );
}
