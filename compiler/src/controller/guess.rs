//! The mapping, where nobody stated one and the graph and the task leave no doubt.

use haltere_runtime::Interface;

use super::output::first_choice;
use crate::Error;
use crate::network::Network;
use crate::spec::Mapping;

/// What Stable-Baselines3 does after the network, and the reason.
pub fn mapping(network: &Network, task: &Interface) -> Result<(Mapping, &'static str), Error> {
    let is_bounded = task.actions.iter().all(|action| (action.high - action.low).is_finite());
    let counts_from_low = task.actions.iter().any(|action| first_choice(action.low) != 0.0);
    let is_squashed = network.action_tensors().all(|it| network.survey.ir.ends_in_tanh(&it));
    Ok(if counts_from_low && network.choices().iter().all(Option::is_some) {
        (Mapping::Argmax, "the graph counts its choices from zero, and the task does not")
    } else if network.gives_indices() {
        (Mapping::None, "the graph makes the choice")
    } else if task.actions.iter().all(|action| action.discrete) {
        (Mapping::Argmax, "the task is discrete and the graph gives scores")
    } else if !is_squashed && network.gives_a_mean() {
        // The return hardly tells the two apart.
        return Err(Error::spec(
            "the action seems to be the mean of a distribution, and the graph does not show whether a tanh follows",
            "in a --spec file, write action.mapping = \"tanh\" if one does, as in SAC, or action.mapping = \"clip\", as in PPO",
        ));
    } else if !is_squashed {
        (Mapping::Clip, "the graph does not end in Tanh")
    } else if is_bounded {
        (Mapping::Scale, "the graph ends in Tanh")
    } else {
        (Mapping::Clip, "the task has no bounds to scale to")
    })
}
