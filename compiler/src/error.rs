//! Why a policy was not compiled.

use std::io::ErrorKind;
use std::path::PathBuf;

use haltere_backend::Error as Backend;

/// A later opset may give an operator another meaning, and no test has compared those.
pub const NEWEST_OPSET: i64 = 29;

const DIVERGED: &str = "training has probably diverged; export an earlier checkpoint";
const TOO_LARGE: &str = "export the actor alone, or train a smaller network";
const REPORT: &str = "nothing was written; this is a fault in haltere or tract, so please report it with the ONNX file";

/// A refusal. Each states a fact, and [`Error::hint`] gives the way out.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs)]
pub enum Error {
    #[error("cannot read {}", path.display())]
    Read { path: PathBuf, source: std::io::Error },
    #[error("this is a Git LFS pointer, not the ONNX file that it stands for")]
    LfsPointer,
    #[error("this is not an ONNX file, or it is cut short ({reason})")]
    NotOnnx { reason: String },
    #[error("opset {0} is older than 8, the first that is supported")]
    OldOpset(i64),
    #[error("opset {0} is newer than {NEWEST_OPSET}, the last whose operators have been checked")]
    NewOpset(i64),
    #[error("cannot read the external weights in {}: {reason}", path.display())]
    ExternalWeights { path: PathBuf, reason: String },
    #[error("the external weights path {0:?} leaves the model's folder")]
    WeightsOutside(String),
    #[error("node {node:?} uses weights that are not finite ({value} in {weights:?})")]
    NonFinite { node: String, weights: String, value: f64 },
    #[error("the graph is too large: the limit is {limit} {what}")]
    TooLarge { what: &'static str, limit: usize },
    #[error("the graph is malformed: {0}")]
    Malformed(String),
    #[error("node {node:?} ({operator}) cannot be compiled: {reason}")]
    Node { node: String, operator: String, reason: String, way_out: &'static str },
    #[error(
        "the graph samples its action (node {node:?}, {operator}), so it would act differently on \
         every run"
    )]
    Sampled { node: String, operator: String },
    #[error("the action could be any of these outputs: {}", candidates.join(", "))]
    AmbiguousAction { candidates: Vec<String> },
    #[error("output {0:?} is a constant, so the action would not follow the observation")]
    ConstantAction(String),
    #[error(
        "node {node:?} ({operator}) starts from the same state at every step, so the policy would have no memory"
    )]
    NoMemory { node: String, operator: String },
    #[error("input {input:?} may be an observation, or a state whose next value is {output:?}")]
    MaybeState { input: String, output: String },
    #[error("no output of the graph depends on an observation")]
    NoAction,
    #[error("the graph has no {role} named {name:?}; it has {}", known.join(", "))]
    UnknownName { role: &'static str, name: String, known: Vec<String> },
    #[error("input {0:?} is the state of a recurrent layer, but no output gives its next value")]
    UnpairedState(String),
    #[error("input {input:?} seems to be a state whose next value is the action, {output:?}")]
    ActionAsState { input: String, output: String },
    #[error("{problem}")]
    Spec { problem: String, way_out: String },
    #[error(
        "the image disagrees with {reference}: {what} is {got} and should be {want} for a test \
         observation"
    )]
    Disagrees { reference: &'static str, what: String, got: String, want: f64 },
    #[error("the graph gives no finite action for any test observation")]
    NeverFinite,
    #[error(transparent)]
    Backend(#[from] Backend),
    #[error("the policy does not fit the task: {0}{1}")]
    Mismatch(haltere_runtime::Mismatch, String),
}

impl Error {
    pub(crate) fn spec(problem: impl Into<String>, way_out: impl Into<String>) -> Self {
        Self::Spec { problem: problem.into(), way_out: way_out.into() }
    }

    /// What the user can do about it.
    pub fn hint(&self) -> &str {
        match self {
            Self::Read { source, .. } if source.kind() == ErrorKind::InvalidData => {
                "save it as UTF-8"
            }
            Self::Read { .. } => "check the path",
            Self::LfsPointer => "run `git lfs pull` in the repository that it came from",
            Self::NotOnnx { .. } | Self::Malformed(_) => {
                "copy or export the policy again; docs/onnx.md has recipes"
            }
            Self::NewOpset(_) => "export with an older opset, or use onnx.version_converter",
            Self::OldOpset(_) => "export with a newer opset, or use onnx.version_converter",
            Self::ExternalWeights { .. } => {
                "copy the whole weights file beside the ONNX file, under the name it was exported with"
            }
            Self::WeightsOutside(_) => {
                "put the weights in the ONNX file's folder, or export with external_data=False"
            }
            Self::NonFinite { .. } => DIVERGED,
            Self::TooLarge { .. } => TOO_LARGE,
            Self::Node { way_out, .. } => way_out,
            Self::Sampled { .. } => "pass --deterministic to take the most likely action",
            Self::AmbiguousAction { .. } => {
                "pass --output NAME, or write output = \"NAME\" in a --spec file"
            }
            Self::NoAction => "export the policy with its observation as an input",
            Self::UnknownName { .. } => "use one of those names",
            Self::UnpairedState(_) => {
                "export the next state as an output, or pair the two under [state] in a --spec file"
            }
            Self::ConstantAction(_) => {
                "export it again with no .item(), float() or NumPy on the way to the action, or name another with --output"
            }
            Self::NoMemory { .. } => {
                "export its state as an input and an output; if it was trained with none, write an empty [state] in a --spec file"
            }
            Self::ActionAsState { .. } | Self::MaybeState { .. } => {
                "in a --spec file, list each state under [state] as `input = \"output\"`; an input \
                 that is not listed there is an observation"
            }
            Self::Spec { way_out, .. } => way_out,
            Self::Disagrees { .. } => REPORT,
            Self::Mismatch(..) => {
                "make the spec agree with the task, or leave those keys to the task"
            }
            Self::Backend(Backend::NonFiniteWeight { .. }) => DIVERGED,
            Self::Backend(Backend::TooLarge) => TOO_LARGE,
            Self::Backend(Backend::Refused(_)) => REPORT,
            Self::Backend(_) => {
                "calibrate on observations that the policy really meets, or keep f32"
            }
            Self::NeverFinite => {
                "if it only takes some values, state observation.low and observation.high in a \
                 --spec file"
            }
        }
    }
}
