//! What an exporter leaves out of the graph, as a TOML file. `docs/spec.md` describes each key.

use std::collections::{BTreeMap, HashSet};
use std::path::Path;

use haltere_runtime::{Channel, Interface, Mapping};
use serde::de::{DeserializeOwned, IntoDeserializer};
use serde::{Deserialize, Deserializer, Serialize};

use crate::lookalike_hint;
use crate::{Error, read_text};

const MOST_KIB: usize = 4096;
const SEE_MANUAL: &str = "docs/spec.md lists the keys and their values";

/// The part of a controller that lies around the network. Everything in it is optional.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Spec {
    /// Seconds between control steps.
    pub period_s: Option<f64>,
    /// Whether it is meant to replace the names or the period that the ONNX file states.
    pub relabel: Option<bool>,
    /// The graph output that holds the action.
    pub output: Option<String>,
    /// Each recurrent input, and the output that gives its next value.
    pub state: Option<BTreeMap<String, String>>,
    /// What the controller reads.
    pub observation: ObservationSpec,
    /// Whether the network also reads the last action.
    pub previous_action: Option<PreviousAction>,
    /// Whether the network reads several steps at once.
    pub history: Option<History>,
    /// What the controller commands.
    pub action: ActionSpec,
}

/// One value for all channels, or one for each.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged, expecting = "expected one value or a list of them, with quotes only around text")]
#[allow(missing_docs)]
pub enum Each<T> {
    Same(T),
    List(Vec<T>),
}

/// The `[observation]` table. The network reads `clamp((x - mean) / std, -clip, clip)`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[allow(missing_docs)]
pub struct ObservationSpec {
    pub names: Option<Vec<String>>,
    pub units: Option<Each<String>>,
    pub low: Option<Each<f32>>,
    pub high: Option<Each<f32>>,
    pub discrete: Option<Each<bool>>,
    pub mean: Option<Each<f32>>,
    pub std: Option<Each<f32>>,
    pub clip: Option<Each<f32>>,
}

/// The `[action]` table.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[allow(missing_docs)]
pub struct ActionSpec {
    #[serde(deserialize_with = "some_word")]
    pub mapping: Option<Mapping>,
    pub names: Option<Vec<String>>,
    pub units: Option<Each<String>>,
    pub low: Option<Each<f32>>,
    pub high: Option<Each<f32>>,
    /// How many values each discrete action takes, and zero for a continuous one.
    pub choices: Option<Each<u32>>,
    /// A limit on the size of the network's output, before the mapping.
    pub clip: Option<Each<f32>>,
    pub scale: Option<Each<f32>>,
    pub offset: Option<Each<f32>>,
    /// One row of commands for each choice.
    pub table: Option<Vec<Each<f32>>>,
    pub safe: Option<Each<f32>>,
    /// The largest change in one second.
    pub max_rate: Option<Each<f32>>,
}

/// The `[previous_action]` table. It is zero after a reset.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct PreviousAction {
    /// Which value the network was trained on.
    #[serde(deserialize_with = "word")]
    pub kind: PreviousKind,
    /// How many observations come before it. All of them, if left out.
    pub at: Option<usize>,
    /// Whether a discrete action is given as one flag for each choice.
    #[serde(default)]
    pub one_hot: bool,
}

/// Which previous action the network reads.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum PreviousKind {
    /// The network's own output or choice, before scaling and limits.
    Raw,
    /// What reached the plant, in the action's units.
    Applied,
}

/// The `[history]` table.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct History {
    /// How many steps the network reads, the present one included.
    pub length: usize,
    /// Which end comes first.
    #[serde(deserialize_with = "word")]
    pub order: Order,
    /// What stands in for the steps before a reset.
    #[serde(deserialize_with = "word")]
    pub fill: Fill,
    /// Widths of groups that are each stacked by themselves. Whole steps, if left out.
    pub terms: Option<Each<usize>>,
}

/// The order of stacked steps.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[allow(missing_docs)]
pub enum Order {
    OldestFirst,
    NewestFirst,
}

/// What fills the history at a reset.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Fill {
    /// Zeros.
    Zeros,
    /// Copies of the first step.
    First,
}

/// One of an enum's words, in any letter case, and with any of the usual joints.
fn word<'de, D: Deserializer<'de>, T: DeserializeOwned>(text: D) -> Result<T, D::Error> {
    let word = String::deserialize(text)?.trim().to_lowercase().replace(['_', ' '], "-");
    T::deserialize(word.into_deserializer())
}

fn some_word<'de, D: Deserializer<'de>>(text: D) -> Result<Option<Mapping>, D::Error> {
    word(text).map(Some)
}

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
                    if key == "observation" || key == "action" =>
                {
                    old.extend(new);
                }
                (_, value) => drop(merged.insert(key, value)),
            }
        }
        merged.try_into().expect("keys of two specs make a spec")
    }
}
