//! Tells a batch axis of fixed length from an axis that belongs to the observation.

use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus as Rng;

use super::Network;
use crate::Error;
use crate::ir::{DataType, Evaluation, Tensor};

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
    let actions: Vec<_> = network.whole_actions().cloned().collect();
    let batch = observations[0].shape.first().copied().unwrap_or(1);
    let all_lead_with_it =
        observations.iter().copied().chain(&actions).all(|x| x.shape.first() == Some(&batch));
    // A vector is a batch only of discrete observations, each of which goes through a layer.
    let has_layer = actions.iter().any(|action| survey.ir.last_layer(action).is_some());
    let is_plain_vector =
        observations.iter().all(|x| x.rank() == 1 && (x.is_float() || !has_layer));
    if batch == 1 || !all_lead_with_it || is_plain_vector {
        return Ok(1);
    }
    let mut results: Vec<_> = actions.into_iter().map(|action| (action, false)).collect();
    for state in &network.states {
        if let Some(next) = survey.output(state.output).tensor() {
            results.push((survey.ir.reshape(next, &survey.inputs[state.input].shape)?, true));
        }
    }
    let mut rng = Rng::seed_from_u64(0);
    for trial in 0..TRIALS {
        // Flags suit masks and indices, and wider numbers tell other integers apart.
        let spread = if trial % 2 == 0 { 1 } else { 9 };
        let (own_seed, mut outcomes) = (rng.random(), Vec::new());
        // One observation must give one result: in every row at once, and alone among others.
        for places in [0..batch, trial % batch..trial % batch + 1] {
            let mut evaluation = Evaluation::new(&survey.ir);
            let mut own = Rng::seed_from_u64(own_seed);
            for (index, input) in survey.inputs.iter().enumerate() {
                let is_state = network.is_state(index);
                let mut values = draw(input, spread, &mut rng);
                let row = draw(&first(input, batch, is_state), spread, &mut own);
                for place in places.clone() {
                    let positions = part(input, batch, is_state, place).positions();
                    positions.into_iter().zip(&row).for_each(|(at, &value)| values[at] = value);
                }
                evaluation.set(input, values);
            }
            let wholes =
                results.iter().map(|(x, _)| evaluation.get(x)).collect::<Result<Vec<_>, _>>()?;
            outcomes.extend(places.map(|place| {
                let parts = results.iter().zip(&wholes).flat_map(|((x, is_state), values)| {
                    let row = part(&Tensor::whole(0, &x.shape, x.ty), batch, *is_state, place);
                    row.positions()
                        .into_iter()
                        .map(|at| Some(values[at]).filter(|value| !value.is_nan()))
                });
                parts.collect::<Vec<_>>()
            }));
        }
        if outcomes.iter().any(|outcome| *outcome != outcomes[0]) {
            return Ok(1);
        }
    }
    Ok(batch)
}

fn draw(like: &Tensor, spread: u8, rng: &mut Rng) -> Vec<f64> {
    let most = if like.ty == DataType::Bool { 1 } else { spread };
    let value = |_| {
        if like.is_float() {
            rng.random_range(-2.0..2.0)
        } else {
            rng.random_range(0..=most).into()
        }
    };
    (0..like.len()).map(value).collect()
}
