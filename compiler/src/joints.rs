//! The action mapping that mjlab's and BeyondMimic's exporters leave in a file's metadata.

use haltere_runtime::Interface;

use crate::network::Network;
use crate::spec::{Each, Mapping};
use crate::{Error, Spec};

/// Gives `spec` the file's joint names, scales, default pose and gains, unless it has a mapping of
/// its own.
pub fn complete(spec: &mut Spec, network: &Network, task: Option<&Interface>) -> Result<(), Error> {
    let (file, given, count) = (&network.survey.model.joints, &mut spec.action, network.outputs());
    let is_stated = match given.mapping {
        Some(Mapping::Affine) => given.scale.is_some() || given.offset.is_some(),
        other => other.is_some(),
    };
    if is_stated || [&file.names, &file.scales, &file.default_pose].iter().any(|it| it.is_empty()) {
        return Ok(());
    }
    let of_task = task.map(|task| task.actions.iter().map(|it| it.name.to_owned()).collect());
    let place = |name: &String| file.names.iter().position(|joint| joint == name);
    let named = given.names.clone().or(of_task).and_then(|it| it.iter().map(place).collect());
    // A task's order is its own, and the network's is the file's.
    let named = named.map(|mut places: Vec<usize>| {
        if given.names.is_none() {
            places.sort_unstable();
        }
        places
    });
    let places: Vec<usize> = match named {
        Some(places) => places,
        None if file.names.len() == count => (0..count).collect(),
        None => {
            return Err(Error::spec(
                format!(
                    "the file lists {} joints, and does not say which its {count} actions drive",
                    file.names.len()
                ),
                format!("in a --spec file, give action.names, from {:?}", file.names),
            ));
        }
    };
    let values = |key: &str, texts: &[String]| {
        let numbers: Option<Vec<f32>> = texts.iter().map(|text| text.parse().ok()).collect();
        match numbers {
            Some(all) if all.len() == file.names.len() => {
                Ok(Each::List(places.iter().map(|&at| all[at]).collect()))
            }
            Some(all) if all.len() == count => Ok(Each::List(all)),
            Some(all) if all.len() == 1 => Ok(Each::Same(all[0])),
            _ => Err(Error::spec(
                format!("{key} in the file's metadata is not a number for each joint or action"),
                "in a --spec file, state action.mapping = \"affine\", action.scale and action.offset",
            )),
        }
    };
    given.mapping = Some(Mapping::Affine);
    given.names.get_or_insert_with(|| places.iter().map(|&at| file.names[at].clone()).collect());
    given.scale.get_or_insert(values("action_scale", &file.scales)?);
    given.offset.get_or_insert(values("default_joint_pos", &file.default_pose)?);
    for (name, key, texts) in
        [("kp", "joint_stiffness", &file.stiffness), ("kd", "joint_damping", &file.damping)]
    {
        if !texts.is_empty() && spec.constants.as_ref().is_none_or(|it| !it.contains_key(name)) {
            let problem = |_| {
                let problem = format!(
                    "{key} in the file's metadata is not a number for each joint or action"
                );
                Error::spec(problem, format!("in a --spec file, state constants.{name}"))
            };
            spec.constants
                .get_or_insert_default()
                .insert(name.into(), values(key, texts).map_err(problem)?);
        }
    }
    Ok(())
}
