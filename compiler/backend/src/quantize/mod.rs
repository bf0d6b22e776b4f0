//! Replaces dense layers with integer ones, and measures what that costs in accuracy.

mod calibrate;
mod chain;
mod input;
mod layer;
mod rounding;
mod table;

use crate::allocate::{Reuse, allocate};
use crate::plan::Plan;
use crate::{Description, Error, Options, Precision, Runner, write};
use calibrate::Calibration;
use haltere_runtime::format::WeightWidth;
use std::collections::BTreeSet;

/// How far past its calibrated range a value may go before it saturates.
const HEADROOM: f64 = 1.5;

pub(crate) fn quantize(
    plan: &Plan,
    description: &Description,
    options: &Options,
) -> Result<Plan, Error> {
    let rows = options.calibration;
    let calibration = Calibration::run(plan, description, options)?;
    let with_bytes = |narrow: &BTreeSet<usize>| {
        let width =
            |stage| if narrow.contains(&stage) { WeightWidth::I8 } else { WeightWidth::I16 };
        let mut quantised = chain::rewrite(plan, &calibration, width)?;
        quantised.integer_action_scale = calibration.integer_action_scale(description);
        Ok::<_, Error>(quantised)
    };
    if options.precision != Precision::I8 {
        return with_bytes(&BTreeSet::new());
    }
    let runner = |plan: &Plan| {
        Ok::<_, Error>(Runner::new(&write::image(
            plan,
            &allocate(plan, Reuse::Yes),
            description,
            &[],
        )?)?)
    };
    let mut reference = runner(plan)?;
    let mut error =
        |plan: &Plan| worst_error(&mut reference, &mut runner(plan)?, rows, options.episode_starts);
    let mut narrow: BTreeSet<usize> = (0..plan.stages.len())
        .filter(|&stage| plan.stages[stage].work.as_layer().is_some())
        .collect();
    let mut best = with_bytes(&narrow)?;
    let mut to_widen = None;
    while !narrow.is_empty() && error(&best)? > options.i8_error_budget {
        if to_widen.is_none() {
            // By squared error for each weight, so that a small layer goes before a large one.
            let mut harm = Vec::new();
            for &stage in &narrow {
                let alone = error(&with_bytes(&BTreeSet::from([stage]))?)?;
                let weights = plan.stages[stage]
                    .work
                    .as_layer()
                    .map_or(1, |(input, out)| input.len * out.len);
                harm.push((alone * alone / weights as f32, stage));
            }
            harm.sort_by(|a, b| a.0.total_cmp(&b.0));
            to_widen = Some(harm);
        }
        let Some((_, stage)) = to_widen.as_mut().and_then(Vec::pop) else { break };
        narrow.remove(&stage);
        best = with_bytes(&narrow)?;
    }
    Ok(best)
}

/// The largest difference between two policies over `rows`, relative to the root mean square of
/// the reference's output. For a discrete policy, the output is the scores behind its choice.
pub fn worst_error(
    reference: &mut Runner,
    candidate: &mut Runner,
    rows: &[f32],
    episode_starts: &[usize],
) -> Result<f32, Error> {
    let (width, actions) =
        (reference.image().observations().len(), reference.image().actions().len());
    let outputs = |runner: &mut Runner| {
        runner.reset();
        let (mut outputs, mut action) = (Vec::<f32>::new(), vec![0.0; actions]);
        for (row, observation) in rows.chunks(width).enumerate() {
            if episode_starts.binary_search(&row).is_ok() {
                runner.reset();
            }
            runner
                .step(observation, &mut action)
                .map_err(|fault| Error::CalibrationFault { row, fault })?;
            outputs.extend(if runner.preferences().is_empty() {
                &action
            } else {
                runner.preferences()
            });
        }
        Ok::<_, Error>(outputs)
    };
    // A masked score is hugely negative, and says nothing about the scale of the others.
    let pairs: Vec<_> = (outputs(reference)?.into_iter().zip(outputs(candidate)?))
        .filter(|(want, _)| *want > -1e7)
        .map(|(want, got)| (f64::from(want), f64::from(got)))
        .collect();
    let worst = pairs.iter().map(|(want, got)| (want - got).abs()).fold(0.0, f64::max);
    let mean_square = pairs.iter().map(|(want, _)| want * want).sum::<f64>() / pairs.len() as f64;
    Ok(if worst == 0.0 { 0.0 } else { (worst / mean_square.sqrt()) as f32 })
}
