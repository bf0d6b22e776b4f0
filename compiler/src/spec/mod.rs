//! What an exporter leaves out of the graph, as a TOML file. `docs/spec.md` describes each key.

mod keys;

use std::collections::HashSet;
use std::path::Path;

use haltere_runtime::{Channel, Interface};

pub use self::keys::*;
use crate::lookalike_hint;
use crate::{Error, read_text};

const MOST_KIB: usize = 4096;
const SEE_MANUAL: &str = "docs/spec.md lists the keys and their values";

impl Spec {
    /// The ONNX metadata key under which a file can carry its own spec.
    pub const METADATA_KEY: &str = "haltere.spec";

    /// Reads a spec file.
    pub fn read(path: &Path) -> Result<Self, Error> {
        let text = read_text(path, MOST_KIB)
            .map_err(|source| Error::Read { path: path.into(), source })?;
        if text.trim().is_empty() {
            return Err(Error::spec("the spec is empty", SEE_MANUAL));
        }
        Self::from_toml(&text)
    }

    /// Parses the text of a spec.
    pub fn from_toml(text: &str) -> Result<Self, Error> {
        toml::from_str(text).map_err(|error| {
            let way_out = lookalike_hint(text, &error).unwrap_or_else(|| SEE_MANUAL.into());
            Error::spec(error.to_string().trim_end(), way_out)
        })
    }

    /// The text that [`Spec::from_toml`] reads back.
    pub fn to_toml(&self) -> String {
        toml::to_string(self).expect("every field has a TOML form")
    }

    /// States a plant's names, units, ranges, safe action and period, but no mapping.
    pub fn from_interface(interface: &Interface) -> Self {
        fn each<T>(channels: &[Channel], get: impl Fn(&Channel) -> Option<T>) -> Option<Each<T>> {
            channels.iter().map(get).collect::<Option<_>>().map(Each::List)
        }
        let names = |channels: &[Channel]| Some(channels.iter().map(|c| c.name.into()).collect());
        let Interface { observations, actions, period_us } = *interface;
        let limits_rate = actions.iter().any(|c| c.max_rate.is_some());
        let settle_us = actions.iter().filter_map(|c| Some(c.follow?.settle_us)).max();
        let ramp_us = actions.iter().filter_map(|c| Some(c.follow?.ramp_us)).max();
        let follow = |c: &Channel| {
            c.follow.map_or((String::new(), false, 0.0), |it| {
                (it.observation.into(), it.holds, it.ramp_to)
            })
        };
        Self {
            period_s: period_us.map(|us| f64::from(us) / 1e6),
            observation: ObservationSpec {
                names: names(observations),
                units: each(observations, |c| Some(c.unit.into())),
                low: each(observations, |c| Some(c.low)),
                high: each(observations, |c| Some(c.high)),
                discrete: each(observations, |c| Some(c.discrete)),
                ..Default::default()
            },
            action: ActionSpec {
                names: names(actions),
                units: each(actions, |c| Some(c.unit.into())),
                low: each(actions, |c| Some(c.low)),
                high: each(actions, |c| Some(c.high)),
                choices: each(actions, |c| Some(c.choices().unwrap_or(0))),
                safe: each(actions, |c| c.safe),
                follows: ramp_us.and(each(actions, |c| Some(follow(c).0))),
                hold: ramp_us.and(each(actions, |c| Some(follow(c).1))),
                ramp_to: ramp_us.and(each(actions, |c| Some(follow(c).2))),
                ramp_s: ramp_us.map(|us| f64::from(us) / 1e6),
                settle_s: settle_us.filter(|&us| us > 0).map(|us| f64::from(us) / 1e6),
                max_rate: each(actions, |c| c.max_rate.or(limits_rate.then_some(f32::INFINITY))),
                ..Default::default()
            },
            ..Default::default()
        }
    }

    /// This spec, over the one in an ONNX file. The file knows its own order and period best.
    pub fn over(&self, file: &Self) -> Result<Self, Error> {
        let may_relabel = self.relabel == Some(true);
        let sides = [
            ("observation", &self.observation.names, &file.observation.names),
            ("action", &self.action.names, &file.action.names),
        ];
        for (side, ours, theirs) in sides {
            let Some((ours, theirs)) = ours.as_ref().zip(theirs.as_ref()) else { continue };
            let stated: HashSet<_> = theirs.iter().collect();
            let mut changes = ours.iter().zip(theirs).enumerate().filter(|(_, (a, b))| a != b);
            // An exporter that knew no names numbered them.
            let is_number = |index, name: &str| name == side || name == format!("{side}_{index}");
            let Some((index, (our, their))) = changes.find(|&(index, (our, their))| {
                stated.contains(our) || !(may_relabel || is_number(index, their))
            }) else {
                continue;
            };
            let problem = format!(
                "{side}.names calls {side} {index} {our:?}, but the ONNX file calls it {their:?}"
            );
            let way_out = match stated.contains(our) {
                true => format!(
                    "the network's order is fixed: list them as {theirs:?}, with each one's values"
                ),
                false => {
                    "leave the names out, or add `relabel = true` if it is the same channel".into()
                }
            };
            return Err(Error::spec(problem, way_out));
        }
        match self.period_s.zip(file.period_s) {
            Some((ours, theirs)) if (ours - theirs).abs() >= 1e-6 && !may_relabel => {
                Err(Error::spec(
                    format!("period_s is {ours}, but the ONNX file was made for {theirs}"),
                    "leave it out, or add `relabel = true` to run the policy at another rate",
                ))
            }
            _ => Ok(self.or(file)),
        }
    }

    /// This spec, with each key that it leaves out taken from `fallback`.
    pub fn or(&self, fallback: &Self) -> Self {
        let table = |spec| toml::Table::try_from(spec).expect("every field has a TOML form");
        let mut merged = table(fallback);
        for (key, value) in table(self) {
            match (merged.get_mut(&key), value) {
                (Some(toml::Value::Table(old)), toml::Value::Table(new))
                    if ["observation", "action", "constants"].contains(&&*key) =>
                {
                    old.extend(new);
                }
                (_, value) => drop(merged.insert(key, value)),
            }
        }
        merged.try_into().expect("keys of two specs make a spec")
    }
}
