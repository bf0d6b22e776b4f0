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
    // `knee_target` is the knee's too.
    let place = |name: &'_ str| {
        let stems = name.rmatch_indices('_').map(|(at, _)| &name[..at]);
        [name].into_iter().chain(stems).find_map(|stem| places.get(stem).copied())
    };
    let names = spec.action.names.as_deref().unwrap_or_default();
    let known: Vec<_> =
        names.iter().zip(0..).filter_map(|(name, at)| Some((name, at, place(name)?))).collect();
    let moved = match names.len() == joints.len() {
        true => known.iter().find(|(_, at, own)| at != own),
        false => known.windows(2).find(|pair| pair[0].2 > pair[1].2).map(|pair| &pair[1]),
    };
    moved.map_or(Ok(()), |(name, ..)| refuse("action", name, &joints))
}

/// What each side calls the channels that `mismatch` is about, to follow its message.
pub fn both_names(mismatch: Mismatch, image: &Image, plant: &Interface) -> String {
    let (side, index) = match mismatch {
        Mismatch::Raw | Mismatch::Period { .. } => return String::new(),
        Mismatch::Count { side, .. } | Mismatch::Name { side, .. } => {
            let ours: Vec<_> = image.channels(side).map(|it| it.name).collect();
            let theirs: Vec<_> = plant.channels(side).iter().map(|it| it.name).collect();
            return match [lacking(&ours, &theirs), lacking(&theirs, &ours)] {
                [None, None] => format!(
                    ": the policy's order is {}, and the plant's {}",
                    list(&ours),
                    list(&theirs)
                ),
                [ours, theirs] => {
                    let only = |side, names: Option<_>| {
                        names.map(|it| format!("only the {side} has {it}"))
                    };
                    let sides = [only("policy", ours), only("plant", theirs)];
                    format!(": {}", sides.into_iter().flatten().collect::<Vec<_>>().join(", and "))
                }
            };
        }
        Mismatch::Unit { side, index } => (side, index),
        Mismatch::Choices { index } | Mismatch::NotContinuous { index } => (Side::Action, index),
    };
    let Some((ours, place)) = image.bound(side, plant).nth(index as usize) else {
        return String::new();
    };
    match plant.channels(side).get(place).filter(|_| matches!(mismatch, Mismatch::Unit { .. })) {
        Some(theirs) => format!(": {:?} is in {:?}, not {:?}", ours.name, ours.unit, theirs.unit),
        None => format!(": {:?}", ours.name),
    }
}

/// Those of `names` that are not among `others`, if any.
fn lacking(names: &[&str], others: &[&str]) -> Option<String> {
    let others: std::collections::HashSet<_> = others.iter().collect();
    let own: Vec<_> = names.iter().filter(|name| !others.contains(name)).copied().collect();
    (!own.is_empty()).then(|| list(&own))
}

fn list(names: &[&str]) -> String {
    const SHOWN: usize = 24;
    let shown = names.iter().take(SHOWN).map(|name| format!("{name:?}")).collect::<Vec<_>>();
    match names.len().saturating_sub(SHOWN) {
        0 => shown.join(", "),
        more => format!("{} and {more} more", shown.join(", ")),
    }
}

/// `task`'s channels in the order of `names`, if those are its names.
fn in_order<'a>(names: &Option<Vec<String>>, task: &[Channel<'a>]) -> Vec<Channel<'a>> {
    let order = names.as_ref().and_then(|it| order_by_names(it.iter().map(String::as_str), task));
    order.map_or_else(|| task.to_vec(), |order| order.iter().map(|&index| task[index]).collect())
}

/// A task's actions in the order that the graph gives them, or none if there is no task.
pub fn actions<'a>(spec: &Spec, options: &Options<'a>) -> Vec<Channel<'a>> {
    in_order(&spec.action.names, options.interface.map_or(&[], |task| task.actions))
}

/// A task's observations in the order that the graph reads them, or none if there is no task.
pub fn observations<'a>(
    network: &Network,
    spec: &Spec,
    options: &Options<'a>,
) -> Result<Vec<Channel<'a>>, Error> {
    let task = options.interface.map_or(&[][..], |task| task.observations);
    if options.keys.is_empty() || task.is_empty() {
        return Ok(in_order(&spec.observation.names, task));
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
