//! Tells a batch axis of fixed length from an axis that belongs to the observation.

use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;

use super::Network;
use crate::Error;
use crate::net::{Evaluation, Tensor};

/// Enough that a discrete action does not stay the same by chance.
const TRIALS: usize = 12;

/// The part of `tensor` that belongs to one observation of a batch.
fn part(tensor: &Tensor, batch: usize, is_state: bool, index: usize) -> Tensor {
    // PyTorch lays a recurrent state out as `[layers, batch, hidden]`.
    let preferred = (is_state && tensor.rank() == 3).then_some(1);
    let axis = preferred.into_iter().chain(0..tensor.rank()).find(|&a| tensor.shape[a] == batch);
    match axis.filter(|_| batch > 1) {
        Some(axis) => tensor.narrow(axis, index, 1),
        None => tensor.clone(),
    }
}

pub fn first(tensor: &Tensor, batch: usize, is_state: bool) -> Tensor {
    part(tensor, batch, is_state, 0)
}

/// The length of the first axis if the graph treats its rows alike and apart, and otherwise 1.
pub fn find(network: &Network) -> Result<usize, Error> {
    let survey = &network.survey;
    let observations: Vec<_> = network.observations.iter().map(|&i| &survey.inputs[i]).collect();
    let actions: Vec<_> = network.action_tensors().collect();
    let batch = observations[0].shape.first().copied().unwrap_or(1);
    let all_lead_with_it =
        observations.iter().copied().chain(&actions).all(|x| x.shape.first() == Some(&batch));
    let is_plain_vector = observations.iter().all(|x| x.rank() == 1 && x.is_float());
    if batch == 1 || !all_lead_with_it || is_plain_vector {
        return Ok(1);
    }
    let mut results: Vec<_> = actions.into_iter().map(|action| (action, false)).collect();
    for state in &network.states {
        if let Some(next) = survey.output(state.output).tensor() {
            results.push((survey.net.reshape(next, &survey.inputs[state.input].shape)?, true));
        }
    }
    // One observation must give the same result in the first place and the last, whatever the rest.
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(0);
    for _ in 0..TRIALS {
        let own_seed = rng.random();
        let mut outcomes = Vec::new();
        for place in [0, batch - 1] {
            let mut own = Xoshiro256PlusPlus::seed_from_u64(own_seed);
            let mut evaluation = Evaluation::new(&survey.net);
            for (index, input) in survey.inputs.iter().enumerate() {
                let draw = |rng: &mut Xoshiro256PlusPlus| match input.is_float() {
                    true => rng.random_range(-2.0..2.0),
                    false => f64::from(rng.random::<bool>()),
                };
                let mut values: Vec<_> = (0..input.len()).map(|_| draw(&mut rng)).collect();
                let is_state = !network.observations.contains(&index);
                for position in part(input, batch, is_state, place).positions() {
                    values[position] = draw(&mut own);
                }
                evaluation.set(input, values);
            }
            let parts = results
                .iter()
                .map(|(x, is_state)| evaluation.get(&part(x, batch, *is_state, place)));
            outcomes.push(parts.collect::<Result<Vec<_>, _>>()?.concat());
        }
        if outcomes[0].iter().zip(&outcomes[1]).any(|(a, b)| a != b && !(a.is_nan() && b.is_nan()))
        {
            return Ok(1);
        }
    }
    Ok(batch)
}
