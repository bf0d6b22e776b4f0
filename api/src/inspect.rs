//! What a policy costs, and what it would at another precision.

use haltere_backend::Precision;
use haltere_backend::cost::{Cost, Cpu};
use haltere_runtime::Features;

use crate::{Policy, Result};

/// What [`Policy::image`] does not say itself.
#[derive(Clone, Debug)]
pub struct Inspection {
    /// The number format of its dense layers.
    pub precision: Precision,
    /// Its flash, RAM and modelled cycles, in all and by layer.
    pub cost: Cost,
    /// What each precision would cost, where the ONNX file is at hand.
    pub precisions: Vec<(Precision, Cost)>,
    /// What was chosen and checked, a line each.
    pub notes: Vec<String>,
    /// In closed loop, if it was opened with a task.
    pub mean_return: Option<f64>,
}

/// Looks a policy over. Faults in closed loop are among the notes, and no error.
pub fn inspect(policy: &Policy, cpu: Cpu) -> Result<Inspection> {
    let (image, trial) = (policy.image(), policy.trial()?);
    let precision = match image.needs() {
        needs if needs.contains(Features::I8) => Precision::I8,
        needs if needs.contains(Features::I16) => Precision::I16,
        _ => Precision::F32,
    };
    let cost_at = |precision| match policy.check() {
        Some(check) if check.precision == precision => Some((precision, policy.cost(cpu))),
        _ => Some((precision, policy.compiled.as_ref()?.cost_at(precision, cpu).ok()?)),
    };
    let stored = image.notes().lines().map(String::from);
    let mut notes =
        if policy.compiled.is_some() { policy.notes().to_vec() } else { stored.collect() };
    notes.extend(trial.and_then(|trial| trial.faults.clone()));
    Ok(Inspection {
        precision,
        cost: policy.cost(cpu),
        precisions: [Precision::F32, Precision::I16, Precision::I8]
            .into_iter()
            .filter_map(cost_at)
            .collect(),
        notes,
        mean_return: trial.map(|trial| trial.mean_return),
    })
}
