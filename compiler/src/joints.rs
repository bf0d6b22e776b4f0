//! What mjlab's and BeyondMimic's exporters leave in a file's metadata.

use haltere_runtime::Interface;

use crate::network::Network;
use crate::spec::{Each, Mapping};
use crate::{Error, Spec};

/// Gives `spec` the file's joint names and gains, and its scales and default pose unless `spec` has a
/// mapping of its own.
pub fn complete(spec: &mut Spec, network: &Network, task: Option<&Interface>) -> Result<(), Error> {
    let (file, given, count) = (&network.survey.model.joints, &mut spec.action, network.outputs());
    if [&file.names, &file.scales, &file.default_pose].iter().any(|it| it.is_empty()) {
        return Ok(());
    }
    let is_mapped = match (given.mapping, given.scale.is_some(), given.offset.is_some()) {
        (None, ..) | (Some(Mapping::Affine), false, false) => false,
        (Some(Mapping::Affine), true, false) | (Some(Mapping::Affine), false, true) => {
            return Err(Error::spec(
                "the spec's mapping has only one of scale and offset, and the file's metadata has both",
                "state the other too, or leave out action.mapping to take it from the file",
            ));
        }
        _ => true,
    };
    let place = |name: &str| file.names.iter().position(|joint| joint == name);
    let named: Option<Vec<usize>> = match (&given.names, task) {
        (Some(names), _) => names.iter().map(|name| place(name)).collect(),
        // A task's order is its own, and the network's is the file's.
        (None, Some(task)) => {
            let places: Option<std::collections::BTreeSet<_>> =
                task.actions.iter().map(|it| place(it.name)).collect();
            places.map(Vec::from_iter)
        }
        (None, None) => None,
    };
    let takes_names = !is_mapped || named.is_some();
    let places: Vec<usize> = match named {
        Some(places) => places,
        None if file.names.len() == count => (0..count).collect(),
        None if is_mapped => return Ok(()),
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
    let values = |key: &str, texts: &[String], ours: &str| {
        let numbers: Option<Vec<f32>> = texts.iter().map(|text| text.parse().ok()).collect();
        match numbers {
            Some(all) if all.len() == file.names.len() => {
                Ok(Each::List(places.iter().map(|&at| all[at]).collect()))
            }
            Some(all) if all.len() == count => Ok(Each::List(all)),
            Some(all) if all.len() == 1 => Ok(Each::Same(all[0])),
            _ => Err(Error::spec(
                format!("{key} in the file's metadata is not a number for each joint or action"),
                format!("in a --spec file, state {ours}"),
            )),
        }
    };
    if takes_names {
        given
            .names
            .get_or_insert_with(|| places.iter().map(|&at| file.names[at].clone()).collect());
    }
    if !is_mapped {
        given.mapping = Some(Mapping::Affine);
        let keys = [
            (&mut given.scale, "action_scale", &file.scales, "action.scale"),
            (&mut given.offset, "default_joint_pos", &file.default_pose, "action.offset"),
        ];
        for (ours, key, texts, name) in keys.into_iter().filter(|(ours, ..)| ours.is_none()) {
            *ours = Some(values(key, texts, name)?);
        }
    }
    for (name, key, texts) in
        [("kp", "joint_stiffness", &file.stiffness), ("kd", "joint_damping", &file.damping)]
    {
        if !texts.is_empty() && spec.constants.as_ref().is_none_or(|it| !it.contains_key(name)) {
            let gains = values(key, texts, &format!("constants.{name}"))?;
            spec.constants.get_or_insert_default().insert(name.into(), gains);
        }
    }
    Ok(())
}
