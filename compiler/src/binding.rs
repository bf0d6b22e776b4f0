//! Keeps each name on the number that the graph has for it.

use std::collections::HashMap;

use haltere_backend::binding::{Part, Unmatched, order_by_keys, order_by_names};
use haltere_runtime::{Channel, Image, Interface, Mismatch, Side};

use crate::network::Network;
use crate::{Error, Options, Spec};

/// Refuses a spec that puts the file's own names for its inputs or joints in another order.
pub fn check_order(network: &Network, spec: &Spec) -> Result<(), Error> {
    let refuse = |side: &str, name: &str, order: &[&str]| {
        Err(Error::spec(
            format!("{side}.names has {name:?} in another place than the ONNX file does"),
            format!(
                "the network's order is fixed, as {order:?}: list them so, with each one's values"
            ),
        ))
    };
    let own: Vec<_> = network.input_channels().map(|(name, _)| name).collect();
    let own: Vec<_> = own.iter().map(String::as_str).collect();
    let stated = spec.observation.names.as_ref();
    if let Some(names) = stated.filter(|it| it.len() == own.len() && network.observations.len() > 1)
    {
        let places: HashMap<_, _> = own.iter().copied().zip(0..).collect();
        let place = |name: &str| places.get(name).or_else(|| places.get(&*format!("{name}_0")));
        let is_moved = |(name, at): &(&String, usize)| place(name).is_some_and(|own| own != at);
        if let Some((name, _)) = names.iter().zip(0..).find(is_moved) {
            return refuse("observation", name, &own);
        }
    }
    // A robot may have more joints than actions, so only the order counts.
    let joints: Vec<_> = network.survey.model.joints.names.iter().map(String::as_str).collect();
    let places: HashMap<_, _> = joints.iter().copied().zip(0..).collect();
    let names = spec.action.names.iter().flatten();
    let known: Vec<_> = names.filter_map(|name| Some((name, places.get(&**name)?))).collect();
    match known.windows(2).find(|pair| pair[0].1 > pair[1].1) {
        Some(pair) => refuse("action", pair[1].0, &joints),
        None => Ok(()),
    }
}

/// Both sides' names for the channel that `mismatch` is about, to follow its message.
pub fn both_names(mismatch: Mismatch, image: &Image, plant: &Interface) -> String {
    let Mismatch::Name { side, index } = mismatch else { return String::new() };
    let (ours, theirs) = match side {
        Side::Observation => (image.observations().nth(index as usize), plant.observations),
        Side::Action => (image.actions().nth(index as usize), plant.actions),
    };
    let names = ours.zip(theirs.get(index as usize));
    names
        .map(|(ours, theirs)| format!(": {:?}, not {:?}", ours.name, theirs.name))
        .unwrap_or_default()
}

/// A task's observations in the order that the graph reads them, or none if there is no task. Only
/// those that have keys are reordered.
pub fn observations<'a>(
    network: &Network,
    spec: &Spec,
    options: &Options<'a>,
) -> Result<Vec<Channel<'a>>, Error> {
    let task = options.interface.map_or(&[][..], |task| task.observations);
    if options.keys.is_empty() || task.is_empty() {
        return Ok(task.to_vec());
    }
    let names: Vec<_> = network.input_channels().map(|(name, _)| name).collect();
    let by_keys = order_by_keys(&Part::behind(names.iter().map(String::as_str)), options.keys);
    let stated = spec.observation.names.as_ref();
    let by_names = stated.and_then(|names| order_by_names(names.iter().map(String::as_str), task));
    let order = match (by_keys, by_names) {
        (Ok(Some(keyed)), Some(named)) if keyed != named => {
            let names: Vec<_> = keyed.iter().map(|&index| task[index].name).collect();
            return Err(Error::spec(
                "observation.names are in another order than the graph's inputs",
                format!("list them as {names:?}, or leave them out"),
            ));
        }
        (_, Some(order)) | (Ok(Some(order)), None) => order,
        (Ok(None), None) => return Ok(task.to_vec()),
        (Err(unmatched), None) => return Err(Error::spec(unmatched.to_string(), Unmatched::HINT)),
    };
    Ok(order.iter().filter_map(|&index| task.get(index).copied()).collect())
}
