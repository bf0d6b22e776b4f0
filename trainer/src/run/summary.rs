//! How a run went, on episodes that it never saw.

use serde::Serialize;

use super::{EVALUATION_SEED, Ending};
use crate::Algorithm;

/// Episodes that played no part in choosing the best policy.
pub(super) const UNSEEN_SEED: u64 = EVALUATION_SEED + 1;

/// How a run went. It is what `--json` prints.
#[derive(Clone, Debug, Serialize)]
#[allow(missing_docs)]
pub struct Summary {
    pub task: String,
    pub algorithm: Algorithm,
    pub seed: u64,
    pub ending: Ending,
    pub steps: u64,
    pub train_seconds: f64,
    pub cpu_seconds: f64,
    /// The best policy's evaluation, and the step at which it was made.
    pub mean_return: f64,
    pub best_steps: u64,
    /// Its return and success rate on as many other episodes, which did not help to choose it.
    pub unseen_return: f64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub success_rate: Option<f64>,
    /// Those of them that ended disarmed, and why the first did.
    pub faults: usize,
    #[serde(skip)]
    pub fault_note: Option<String>,
    pub policy: String,
}
