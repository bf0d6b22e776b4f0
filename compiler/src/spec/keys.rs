//! The keys of a spec.

use std::collections::BTreeMap;

use serde::de::{DeserializeOwned, IntoDeserializer};
use serde::{Deserialize, Deserializer, Serialize};

/// The part of a controller that lies around the network. Everything in it is optional.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Spec {
    /// A line that the image carries among its notes.
    pub about: Option<String>,
    /// Seconds between control steps.
    pub period_s: Option<f64>,
    /// Whether it is meant to replace the names or the period that the ONNX file states.
    pub relabel: Option<bool>,
    /// The tensors that hold the action, with commas between. `name[0:4]` is a slice of one.
    pub output: Option<String>,
    /// Each recurrent input, and the output that gives its next value.
    pub state: Option<BTreeMap<String, String>>,
    /// The graph inputs that are not observed, and what each is given.
    pub inputs: Option<BTreeMap<String, Supplied>>,
    /// What the controller reads.
    pub observation: ObservationSpec,
    /// Whether the network reads gravity in place of a quaternion.
    pub gravity: Option<Gravity>,
    /// Whether it reads a gait clock.
    pub clock: Option<Clock>,
    /// Whether the network also reads the last action.
    pub previous_action: Option<PreviousAction>,
    /// Whether the network reads several steps at once.
    pub history: Option<History>,
    /// What the controller commands.
    pub action: ActionSpec,
    /// Named numbers that firmware can read from the image.
    pub constants: Option<BTreeMap<String, Each<f32>>>,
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
    /// In place of that, a limit on each side.
    pub clip_low: Option<Each<f32>>,
    pub clip_high: Option<Each<f32>>,
    pub scale: Option<Each<f32>>,
    pub offset: Option<Each<f32>>,
    /// One row of commands for each choice.
    pub table: Option<Vec<Each<f32>>>,
    /// `"last"`, or the observation that each action is added to.
    pub relative_to: Option<Each<String>>,
    /// The share of the way from the last action to the new one that a step goes.
    pub low_pass: Option<Each<f32>>,
    /// What stands for the last action after a reset.
    pub start: Option<Pose>,
    pub safe: Option<Each<f32>>,
    /// The largest change in one second.
    pub max_rate: Option<Each<f32>>,
    /// The observation that measures each action, or an empty name for none.
    pub follows: Option<Each<String>>,
    /// The pose that arming ramps to, and the seconds that it takes.
    pub ramp_to: Option<Each<f32>>,
    pub ramp_s: Option<f64>,
    /// Whether the safe action is the last good reading.
    pub hold: Option<Each<bool>>,
    /// The seconds in which it then goes on to `safe`.
    pub settle_s: Option<f64>,
}

/// How the network's output becomes the action.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[allow(missing_docs)]
pub enum Mapping {
    Raw,
    None,
    Scale,
    Tanh,
    Clip,
    Affine,
    Argmax,
    Table,
}

impl Mapping {
    /// What an image records, where a `tanh` counts as part of the network.
    pub fn stored(self) -> haltere_runtime::Mapping {
        use haltere_runtime::Mapping as Stored;
        match self {
            Self::Raw => Stored::Raw,
            Self::None => Stored::None,
            Self::Scale | Self::Tanh => Stored::Scale,
            Self::Clip => Stored::Clip,
            Self::Affine => Stored::Affine,
            Self::Argmax => Stored::Argmax,
            Self::Table => Stored::Table,
        }
    }
}

/// A value for each action.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged, expecting = "expected numbers, or the names of observations")]
#[allow(missing_docs)]
pub enum Pose {
    Fixed(Each<f32>),
    Observed(Each<String>),
}

/// What a graph input is given, in place of an observation.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged, expecting = "expected first-step or step-count in quotes, or a constant")]
#[allow(missing_docs)]
pub enum Supplied {
    Constant(Each<f32>),
    Flag(bool),
    Counter(#[serde(deserialize_with = "word")] Counter),
}

/// `1, 0, 0` or `0, 1, 2`, from each reset on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[allow(missing_docs)]
pub enum Counter {
    FirstStep,
    StepCount,
}

/// The `[gravity]` table.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Gravity {
    /// How many observations come before the quaternion.
    pub at: usize,
    /// The order of its parts.
    #[serde(deserialize_with = "word")]
    pub order: QuaternionOrder,
}

/// Where a quaternion has its real part.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[allow(missing_docs)]
pub enum QuaternionOrder {
    Wxyz,
    Xyzw,
}

/// The `[clock]` table.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Clock {
    /// The seconds in one cycle.
    pub cycle_s: f64,
    /// The numbers that the network reads.
    pub waves: Vec<Wave>,
    /// Where each is at a reset, as a share of a cycle.
    pub phases: Option<Each<f32>>,
    /// How many observations come before them. All of them, if left out.
    pub at: Option<usize>,
}

/// A function of a clock's angle.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[allow(missing_docs)]
pub enum Wave {
    Sin,
    Cos,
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
    pub length: Option<usize>,
    /// Which end comes first.
    #[serde(default, deserialize_with = "some_word")]
    pub order: Option<Order>,
    /// What stands in for the steps before a reset.
    #[serde(deserialize_with = "word")]
    pub fill: Fill,
    /// Widths of groups that are each stacked by themselves. Whole steps, if left out.
    pub terms: Option<Each<usize>>,
    /// In place of all but `fill`: what the network reads, term after term.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub term: Vec<Term>,
}

/// One `[[history.term]]`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Term {
    /// Where it starts in one step, the previous action included.
    pub start: usize,
    /// How many numbers it has.
    pub width: usize,
    /// How many steps back each copy is from. 0 is now.
    pub steps: Vec<usize>,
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

fn some_word<'de, D: Deserializer<'de>, T: DeserializeOwned>(
    text: D,
) -> Result<Option<T>, D::Error> {
    word(text).map(Some)
}
