//! A task's observations in the order that a graph reads them.

use haltere_backend::binding::{Part, Unmatched, order_by_keys, order_by_names};
use haltere_runtime::Channel;

use crate::network::Network;
use crate::{Error, Options, Spec};

/// Empty if there is no task. Only one whose observations have keys is reordered.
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
