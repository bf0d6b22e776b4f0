//! Replaces dense layers with integer ones.

mod accuracy;
mod calibrate;
mod chain;
mod coverage;
mod input;
mod layer;
mod probe;
mod rounding;
mod table;

use crate::allocate::{Reuse, allocate};
use crate::plan::Plan;
use crate::{Description, Error, Options, Precision, write};
pub use accuracy::{Comparison, Replay, compare};
use calibrate::Calibration;
pub use coverage::Coverage;
use haltere_runtime::format::WeightWidth;
use std::collections::BTreeSet;

/// How far past its calibrated range a value may go before it saturates.
const HEADROOM: f64 = 1.5;

pub(crate) fn quantize(
    plan: &Plan,
    description: &Description,
    options: &Options,
) -> Result<Plan, Error> {
    let judged = options.judged_rows.saturating_mul(description.observations.len());
    let rows = options.calibration.get(..judged).unwrap_or(options.calibration);
    let calibration = Calibration::run(plan, description, options)?;
    let with_bytes = |narrow: &BTreeSet<usize>| {
        let width =
            |stage| if narrow.contains(&stage) { WeightWidth::I8 } else { WeightWidth::I16 };
        let mut quantized = chain::rewrite(plan, &calibration, width)?;
        quantized.integer_action_scale = calibration.integer_action_scale(description);
        Ok::<_, Error>(quantized)
    };
    if options.precision != Precision::I8 {
        return with_bytes(&BTreeSet::new());
    }
    let runner =
        |plan: &Plan| write::untested_runner(plan, &allocate(plan, Reuse::Yes), description);
    let mut reference = runner(plan)?;
    let mut error = |plan: &Plan| {
        compare(&mut reference, &mut runner(plan)?, rows, options.episode_starts, options.replay)
            .map(|found| found.worst_error)
    };
    let mut narrow: BTreeSet<usize> = calibration.layers.keys().copied().collect();
    let mut best = with_bytes(&narrow)?;
    if error(&best)? <= options.i8_error_budget {
        return Ok(best);
    }
    // By squared error for each weight, so that a small layer is widened before a large one.
    let mut harms = Vec::new();
    for &stage in &narrow {
        let alone = error(&with_bytes(&BTreeSet::from([stage]))?)?;
        let seen = &calibration.layers[&stage];
        let weights = seen.inputs.0.len() * seen.outputs.0.len();
        harms.push((alone * alone / weights as f32, stage));
    }
    harms.sort_by(|a, b| a.0.total_cmp(&b.0));
    for (_, stage) in harms.into_iter().rev() {
        narrow.remove(&stage);
        best = with_bytes(&narrow)?;
        if error(&best)? <= options.i8_error_budget {
            break;
        }
    }
    Ok(best)
}
