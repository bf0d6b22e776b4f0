//! Quantization, which is checked against `f32` and refused past a tolerance.

use haltere_backend::{Comparison, Coverage, Options, Precision, Replay, Runner, compare};
use haltere_compiler::Compiled;
use haltere_runtime::format::{Instruction, WeightWidth};
use haltere_sim::{Evaluation, Observations, Task};
use serde::Serialize;

use super::calibration::{self, CALIBRATION, HELD_OUT, WIDER_CALIBRATION};
use super::{CompileOptions, evaluate, failure};
use crate::{Context, Error, Result};

/// Small movements about a large pose, as a leg's, are beyond 8 bits at the usual tolerance. By default
/// their error may be this share of the deviation, if it is within the usual share of their size.
const I8_TOLERANCE_ABOUT_A_POSE: f32 = 0.25;
/// An `i8` image with more than this share of its weights at `i16` waits for narrower calibrations.
const FEW_WEIGHTS: f32 = 0.125;

/// How a quantized image compares with the `f32` one.
#[derive(Clone, Debug, Serialize)]
pub struct Check {
    /// What it was quantized to.
    pub precision: Precision,
    /// The errors, on rows that calibration did not see.
    #[serde(flatten)]
    pub found: Comparison,
    /// The name of the action with the worst error, and its unit if that is stated.
    #[serde(skip)]
    pub worst_channel: (String, String),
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
    let log = options.calibrate.as_ref().map(|given| given.read(exact.image()));
    let may_relax = precision == Precision::I8 && options.tolerance.is_none();
    let mut gate = Gate { compiled, exact: &mut exact, precision, tolerance, may_relax };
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
    may_relax: bool,
}

/// An image that passed, or why it did not and whether it saturated.
type Verdict = Result<(Runner, Check), (Error, bool)>;

/// How layers are chosen to stay at `i16`.
#[derive(Clone, Copy)]
struct Widening {
    /// How many of the calibration's first rows are real, or are to count as such.
    judged_rows: usize,
    /// The rest of the tolerance is left for observations that the calibration has not seen.
    share_of_tolerance: f32,
    replay: Replay,
}

impl Gate<'_> {
    fn width(&self) -> usize {
        self.exact.image().observations().len()
    }

    fn wider(&self) -> &'static str {
        if self.precision == Precision::I8 { "i16" } else { "f32" }
    }

    fn calibrate(&self, rows: &Observations, widening: Widening) -> Result<Runner> {
        let settings = Options {
            precision: self.precision,
            calibration: &rows.values,
            episode_starts: &rows.episode_starts,
            i8_error_budget: self.tolerance * widening.share_of_tolerance,
            judged_rows: widening.judged_rows,
            replay: widening.replay,
        };
        Ok(Runner::new(&self.compiled.assemble(&settings)?)?)
    }

    /// The first of `calibrations` whose image `judge` passes, or else its last verdict.
    fn first_to_pass(
        &mut self,
        calibrations: &[Observations],
        widening: Widening,
        judge: &impl Fn(&mut Self, Runner) -> Result<Verdict>,
    ) -> Result<Verdict> {
        match self.try_each(calibrations, widening, judge)? {
            // The rows that widening goes by may have been kinder than those of the check.
            Err(_) if self.precision == Precision::I8 => {
                let share_of_tolerance = widening.share_of_tolerance / 3.0;
                self.try_each(calibrations, Widening { share_of_tolerance, ..widening }, judge)
            }
            verdict => Ok(verdict),
        }
    }

    fn try_each(
        &mut self,
        calibrations: &[Observations],
        widening: Widening,
        judge: &impl Fn(&mut Self, Runner) -> Result<Verdict>,
    ) -> Result<Verdict> {
        let (mut large, mut last) = (Vec::new(), Err(refusal!("there is nothing to calibrate on")));
        for rows in calibrations {
            last = match self.calibrate(rows, widening) {
                Ok(image) if self.widened_share(&image) > FEW_WEIGHTS => {
                    large.push(image);
                    continue;
                }
                image => image.and_then(|image| judge(self, image)),
            };
            if matches!(last, Ok(Ok(_))) {
                return last;
            }
        }
        large.sort_by_key(|image| (self.widened_share(image) / (2.0 * FEW_WEIGHTS)).round() as u32);
        for image in large {
            last = judge(self, image);
            if matches!(last, Ok(Ok(_))) {
                break;
            }
        }
        last
    }

    fn allow_for_pose(&mut self, rows: &Observations) -> Result<()> {
        if self.may_relax {
            let same =
                self.compare(&mut Runner::new(&self.compiled.image)?, rows, Replay::SharedState)?;
            let of_size = self.tolerance * same.size_to_deviation;
            self.tolerance = self.tolerance.max(of_size.min(I8_TOLERANCE_ABOUT_A_POSE));
        }
        Ok(())
    }

    fn widened_share(&self, ours: &Runner) -> f32 {
        if self.precision == Precision::I8 { share_at_i16(ours) } else { 0.0 }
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
        let widened_share = self.widened_share(ours);
        let (mean_return, f32_mean_return) = (None, None);
        let worst = ours.image().actions().nth(found.worst_action);
        Check {
            precision,
            found,
            worst_channel: worst.map(|it| (it.name.into(), it.unit.into())).unwrap_or_default(),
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
        self.allow_for_pose(&held_out)?;
        let unseen = calibration::unseen(&held_out, &coverage);
        // The log's plant answered the exact policy's last action, so only true memory may drift.
        let drifts = self.compiled.is_recurrent;
        let replay = if drifts { Replay::OwnState } else { Replay::SharedState };
        let judge = |gate: &mut Self, mut quantized: Runner| {
            let on_log = gate.compare(&mut quantized, &held_out, replay)?;
            // Made-up rows follow no plant, so what memory makes of them means nothing.
            let found = on_log.and(gate.compare(&mut quantized, &unseen, Replay::SharedState)?);
            let check = gate.check(&quantized, found);
            if check.is_within_tolerance() {
                return Ok(Ok((quantized, check)));
            }
            let advice = "pass --env so that its memory is judged in closed loop, ";
            let problem = gate.past_tolerance(&check, if drifts { advice } else { "" });
            Ok(Err((gate.blame_slivers(&coverage, &check).unwrap_or(problem), false)))
        };
        let calibrations = calibration::widened(&fitted, &coverage, self.width());
        let widening = Widening { judged_rows: usize::MAX, share_of_tolerance: 0.5, replay };
        self.first_to_pass(&calibrations, widening, &judge)?.map_err(|(refusal, _)| refusal)
    }

    fn blame_slivers(&self, coverage: &Coverage, check: &Check) -> Option<Error> {
        let names: Vec<_> = self.exact.image().observations().map(|it| it.name).collect();
        let slivers: Vec<_> = coverage.slivers().map(|index| names[index]).collect();
        let problem = failure(format!(
            "the calibration rows cover only a sliver of what the policy expects of {}, and over \
             all of that, quantisation is past its tolerance ({})",
            slivers.join(", "),
            check.notes().join("; ")
        ));
        let hint = format!(
            "calibrate on a log with disturbances, state narrower observation.low and observation.high in a --spec, pass --env, or use --precision {}",
            self.wider()
        );
        (!slivers.is_empty()).then(|| problem.with_hint(hint))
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
        self.allow_for_pose(&held_out)?;
        let judge = |gate: &mut Self, mut quantized: Runner| {
            // It is the closed loop that shows whether errors add up.
            let found = gate.compare(&mut quantized, &held_out, Replay::SharedState)?;
            let (mut check, saturates) = (gate.check(&quantized, found), found.saturated_rows > 0);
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
                None => return Ok(Err((gate.past_tolerance(&check, ""), saturates))),
            };
            let advice =
                if saturates { "calibrate on a wider range of observations, or " } else { "" };
            Ok(Err((
                problem.with_hint(format!("{advice}use --precision {}", gate.wider())),
                saturates,
            )))
        };
        let mut widening = Widening {
            judged_rows: given.len() / self.width(),
            // Rollouts to calibrate on are many times those that are held out.
            share_of_tolerance: if has_log { 0.5 } else { 0.75 },
            replay: Replay::SharedState,
        };
        let mut calibrations =
            calibration::widened(&given, &self.compiled.coverage(&given)?, self.width());
        calibrations.push(given);
        match self.first_to_pass(&calibrations, widening, &judge)? {
            Err((_, true)) if !has_log => {
                widening.judged_rows = usize::MAX;
                let more = WIDER_CALIBRATION.run(task, self.exact)?;
                self.first_to_pass(&[more], widening, &judge)?
            }
            verdict => verdict,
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
            None => {
                let (name, unit) = &self.worst_channel;
                let size = format!("{:.2e} {unit}", self.found.worst_action_error);
                format!(
                    "worst action error {} in {name}, {error:.2}% of the actions' deviation",
                    size.trim_end()
                )
            }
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
