//! Quantization, which is checked against `f32` and refused past a tolerance.

use haltere_backend::{Comparison, Options, Precision, Replay, Runner, compare};
use haltere_compiler::Compiled;
use haltere_runtime::format::{Instruction, WeightWidth};
use haltere_sim::{Evaluation, Observations, Task};
use serde::Serialize;

use super::calibration::{self, CALIBRATION, HELD_OUT, WIDER_CALIBRATION};
use super::{CompileOptions, evaluate, failure};
use crate::{Context, Error, Result};

/// How a quantized image compares with the `f32` one.
#[derive(Clone, Debug, Serialize)]
pub struct Check {
    /// What it was quantized to.
    pub precision: Precision,
    /// The errors, on rows that calibration did not see.
    #[serde(flatten)]
    pub found: Comparison,
    /// Whether those rows were new to it, as they always are.
    pub held_out: bool,
    /// The worst error that is accepted.
    pub tolerance: f32,
    /// At `i8`, the share of the weights in layers that were too sensitive and stay at `i16`.
    pub widened_share: f32,
    /// In closed loop, if there is a task.
    pub mean_return: Option<f64>,
    /// The same at `f32`.
    pub f32_mean_return: Option<f64>,
}

/// The policy at the precision that was asked for, and its check unless that is `f32`.
pub fn at_precision(
    compiled: &Compiled,
    mut exact: Runner,
    options: &CompileOptions,
    task: Option<&Task>,
) -> Result<(Runner, Option<Check>)> {
    let precision = options.precision.unwrap_or_default();
    // The default tolerance on the error, and the share of the return that may be lost.
    let (tolerance, allowed_loss) = match precision {
        Precision::F32
            if options.precision.is_none()
                && (options.calibrate.is_some() || options.tolerance.is_some()) =>
        {
            let problem =
                refusal!("--calibrate and --tolerance do nothing at f32, the default precision");
            return Err(problem.with_hint("add --precision i16 or --precision i8"));
        }
        Precision::F32 => return Ok((exact, None)),
        Precision::I16 => (0.05, 0.02),
        Precision::I8 => (0.1, 0.05),
    };
    let tolerance = options.tolerance.unwrap_or(tolerance);
    if !(tolerance > 0.0 && tolerance < 1.0) {
        return Err(refusal!("the tolerance is {tolerance}"))
            .hint("give a share between 0 and 1, such as 0.05 for 5%");
    }
    let log = options
        .calibrate
        .as_ref()
        .map(|(path, matching)| calibration::read(path, exact.image(), *matching));
    let mut gate = Gate { compiled, exact: &mut exact, precision, tolerance };
    let (quantized, check) = match (task, log.transpose()?) {
        (Some(task), log) => gate.on_task(task, log, allowed_loss)?,
        (None, Some(log)) => gate.on_log(&log)?,
        (None, None) => {
            let problem = refusal!("quantisation needs observations to calibrate on");
            return Err(problem.with_hint("pass --env TASK, or --calibrate OBSERVATIONS.csv"));
        }
    };
    Ok((quantized, Some(check)))
}

/// Quantizes a policy, and compares the result with the exact one.
struct Gate<'a> {
    compiled: &'a Compiled,
    exact: &'a mut Runner,
    precision: Precision,
    tolerance: f32,
}

impl Gate<'_> {
    fn width(&self) -> usize {
        self.exact.image().observations().len()
    }

    fn wider(&self) -> &'static str {
        if self.precision == Precision::I8 { "i16" } else { "f32" }
    }

    fn calibrate(&self, rows: &Observations, replay: Replay) -> Result<Runner> {
        let settings = Options {
            precision: self.precision,
            calibration: &rows.values,
            episode_starts: &rows.episode_starts,
            // Half of the tolerance is left for observations that the calibration has not seen.
            i8_error_budget: self.tolerance / 2.0,
            replay,
        };
        Ok(Runner::new(&self.compiled.assemble(&settings)?)?)
    }

    fn compare(
        &mut self,
        ours: &mut Runner,
        rows: &Observations,
        replay: Replay,
    ) -> Result<Comparison> {
        compare(self.exact, ours, rows, &rows.episode_starts, replay).hint("keep --precision f32")
    }

    fn check(&self, ours: &Runner, found: Comparison) -> Check {
        let Self { precision, tolerance, .. } = *self;
        let widened_share = if precision == Precision::I8 { share_at_i16(ours) } else { 0.0 };
        let (mean_return, f32_mean_return) = (None, None);
        Check {
            precision,
            found,
            held_out: true,
            tolerance,
            widened_share,
            mean_return,
            f32_mean_return,
        }
    }

    /// With no task to try it on, the policy's own ranges stand in for all that the log missed.
    fn on_log(&mut self, log: &Observations) -> Result<(Runner, Check)> {
        let [fitted, held_out] = calibration::split(log, self.width())?;
        let coverage = self.compiled.coverage(log)?;
        let mut quantized = self
            .calibrate(&calibration::widened(&fitted, &coverage, self.width()), Replay::OwnState)?;
        let on_log = self.compare(&mut quantized, &held_out, Replay::OwnState)?;
        // Made-up rows follow no plant, so what memory makes of them means nothing.
        let unseen = calibration::unseen(&held_out, &coverage);
        let found = on_log.and(self.compare(&mut quantized, &unseen, Replay::SharedState)?);
        let check = self.check(&quantized, found);
        if check.is_within_tolerance() {
            return Ok((quantized, check));
        }
        let names: Vec<_> = self.exact.image().observations().map(|it| it.name).collect();
        let slivers: Vec<_> = coverage.slivers().map(|index| names[index]).collect();
        if slivers.is_empty() {
            let drifts = self.exact.image().state_len() > 0;
            let advice = "pass --env so that its memory is judged in closed loop, ";
            return Err(self.past_tolerance(&check, if drifts { advice } else { "" }));
        }
        let problem = failure(format!(
            "the calibration rows cover only a sliver of what the policy expects of {}, and over \
             all of that, quantisation is past its tolerance ({})",
            slivers.join(", "),
            check.notes().join("; ")
        ));
        let hint = format!(
            "calibrate on a log with disturbances, state narrower ranges in a --spec, pass --env, or use --precision {}",
            self.wider()
        );
        Err(problem.with_hint(hint))
    }

    /// Takes the widest calibration that keeps the tolerance and the return.
    fn on_task(
        &mut self,
        task: &Task,
        log: Option<Observations>,
        allowed_loss: f64,
    ) -> Result<(Runner, Check)> {
        let has_log = log.is_some();
        let given = log.map_or_else(|| CALIBRATION.run(task, self.exact), Ok)?;
        let (held_out, before) = (HELD_OUT.run(task, self.exact)?, evaluate(self.exact, task)?);
        let coverage = self.compiled.coverage(&given)?;
        let attempt = |gate: &mut Self, rows: &Observations| -> Result<_> {
            // It is the closed loop that shows whether errors add up.
            let mut quantized = gate.calibrate(rows, Replay::SharedState)?;
            let found = gate.compare(&mut quantized, &held_out, Replay::SharedState)?;
            let mut check = gate.check(&quantized, found);
            let after = evaluate(&mut quantized, task)?;
            (check.f32_mean_return, check.mean_return) =
                (Some(before.mean_return()), Some(after.mean_return()));
            let report = check.notes().join("; ");
            let faults = after.describe_faults(task).filter(|_| after.faults() > before.faults());
            let problem = match faults {
                Some(faults) => failure(format!("once it is quantised, {faults} ({report})")),
                None if is_worse(&before, &after, allowed_loss) => failure(format!(
                    "quantisation loses more than {}% of the return ({report})",
                    100.0 * allowed_loss
                )),
                None if check.is_within_tolerance() => return Ok(Ok((quantized, check))),
                None => return Ok(Err((gate.past_tolerance(&check, ""), check))),
            };
            let advice = "calibrate on a wider range of observations, or ";
            let advice = if check.found.saturated_rows > 0 { advice } else { "" };
            Ok(Err((problem.with_hint(format!("{advice}use --precision {}", gate.wider())), check)))
        };
        let widened = calibration::widened(&given, &coverage, self.width());
        if let Ok(Ok(passed)) = attempt(self, &widened) {
            return Ok(passed);
        }
        match attempt(self, &given)? {
            Err((_, check)) if check.found.saturated_rows > 0 && !has_log => {
                let more = WIDER_CALIBRATION.run(task, self.exact)?;
                attempt(self, &more)?
            }
            result => result,
        }
        .map_err(|(refusal, _)| refusal)
    }

    fn past_tolerance(&self, check: &Check, advice: &str) -> Error {
        let hint = format!(
            "{advice}use --precision {}, calibrate on typical observations with no outliers, or raise --tolerance",
            self.wider()
        );
        failure(format!("quantisation is past its tolerance ({})", check.notes().join("; ")))
            .with_hint(hint)
    }
}

/// Whether the same episodes lose more than `share` of their return, and more than chance would.
fn is_worse(before: &Evaluation, after: &Evaluation, share: f64) -> bool {
    let pairs = before.episodes.iter().zip(&after.episodes);
    let losses: Vec<_> = pairs.map(|(old, new)| old.total_reward - new.total_reward).collect();
    let (loss, count) = (before.mean_return() - after.mean_return(), losses.len() as f64);
    let standard_error =
        losses.iter().map(|each| (each - loss).powi(2)).sum::<f64>().sqrt() / count;
    loss > share * before.mean_return().abs() && loss > 2.0 * standard_error
}

fn share_at_i16(policy: &Runner) -> f32 {
    let (mut wide, mut all) = (0, 0);
    for instruction in policy.image().instructions() {
        if let Instruction::IntegerDense(layer) = instruction {
            let weights = layer.pairs * layer.outputs();
            all += weights;
            wide += if layer.width == WeightWidth::I16 { weights } else { 0 };
        }
    }
    wide as f32 / all.max(1) as f32
}

impl Check {
    fn is_within_tolerance(&self) -> bool {
        self.found.worst_error <= self.tolerance
    }

    /// The findings, a line each.
    pub fn notes(&self) -> Vec<String> {
        let precision = self.precision;
        let (error, tolerance) = (100.0 * self.found.worst_error, 100.0 * self.tolerance);
        let finding = match self.found.changed_choices {
            Some(count) => {
                format!("{count} other choices, worst score error {error:.2}% of their RMS")
            }
            None => format!(
                "worst action error {:.2e}, {error:.2}% of the RMS",
                self.found.worst_action_error
            ),
        };
        let mut notes = vec![format!(
            "{precision}: {finding}, tolerance {tolerance:.2}%, over {} held-out rows",
            self.found.rows
        )];
        if self.widened_share > 0.0 {
            let share = 100.0 * self.widened_share;
            notes
                .push(format!("i8: sensitive layers stay at i16, with {share:.0}% of the weights"));
        }
        if self.found.saturated_rows > 0 {
            notes.push(format!(
                "{precision}: {} rows went past the calibrated range",
                self.found.saturated_rows
            ));
        }
        if let Some((ours, exact)) = self.mean_return.zip(self.f32_mean_return) {
            notes.push(format!("{precision}: mean return {ours:.1}, and {exact:.1} at f32"));
        }
        notes
    }
}
