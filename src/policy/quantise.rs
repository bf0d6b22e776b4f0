//! Quantisation, which is checked against `f32` and refused past a tolerance.

use anyhow::{Result, anyhow};
use haltere_backend::{Options, Precision, Replay, Runner, worst_error};
use haltere_compiler::Compiled;
use haltere_runtime::Range;
use haltere_runtime::format::{Instruction, WeightWidth};
use haltere_sim::{Evaluation, Observations, Task};
use serde::Serialize;

use super::calibration::{self, CALIBRATION, HELD_OUT, WIDER_CALIBRATION};
use super::{PolicyOptions, evaluate};
use crate::failure::{Hint, hinted};

/// How a quantised image compares with the `f32` one.
#[derive(Serialize)]
pub struct Check {
    pub precision: Precision,
    /// How many observations the two were compared on.
    pub rows: usize,
    /// Whether those were new to the calibration, as they always are.
    pub held_out: bool,
    /// The worst error of an output or score, as a share of their root mean square.
    pub worst_error: f32,
    pub tolerance: f32,
    /// The worst error of an action, in its own unit.
    pub worst_action_error: f32,
    /// In how many rows the policy made another discrete choice.
    pub changed_choices: Option<usize>,
    pub saturated_rows: usize,
    /// At `i8`, the share of the weights in layers that were too sensitive and stay at `i16`.
    pub widened_share: f32,
    pub mean_return: Option<f64>,
    pub f32_mean_return: Option<f64>,
}

/// As `--precision` spells it.
pub fn precision_name(precision: Precision) -> String {
    format!("{precision:?}").to_lowercase()
}

pub fn parse_precision(text: &str) -> Result<Precision, String> {
    serde_json::from_value(text.to_lowercase().into()).map_err(|_| "choose f32, i16 or i8".into())
}

pub fn parse_tolerance(text: &str) -> Result<f32, String> {
    let share = text.parse().ok().filter(|share: &f32| *share > 0.0 && *share < 1.0);
    share.ok_or_else(|| "give a share between 0 and 1, such as 0.05 for 5%".into())
}

/// The policy at the precision that was asked for, and its check unless that is `f32`.
pub fn at_precision(
    compiled: &Compiled,
    options: &PolicyOptions,
    task: Option<&Task>,
) -> Result<(Runner, Option<Check>)> {
    let (mut exact, precision) =
        (Runner::new(&compiled.image)?, options.precision.unwrap_or_default());
    // The default tolerance on the error, and the share of the return that may be lost.
    let (tolerance, allowed_loss) = match precision {
        Precision::F32
            if options.precision.is_none()
                && (options.calibrate.is_some() || options.tolerance.is_some()) =>
        {
            let problem =
                anyhow!("--calibrate and --tolerance do nothing at f32, the default precision");
            return Err(hinted(problem, "add --precision i16 or --precision i8"));
        }
        Precision::F32 => return Ok((exact, None)),
        Precision::I16 => (0.05, 0.02),
        Precision::I8 => (0.1, 0.05),
    };
    let tolerance = options.tolerance.unwrap_or(tolerance);
    let log = options.calibrate.as_ref().map(|path| calibration::read(path, exact.image()));
    let mut trial = Trial { compiled, exact: &mut exact, precision, tolerance };
    let (quantised, check) = match (task, log.transpose()?) {
        (Some(task), log) => trial.on_task(task, log, allowed_loss)?,
        (None, Some(log)) => trial.on_log(&log)?,
        (None, None) => {
            let problem = anyhow!("quantisation needs observations to calibrate on");
            return Err(hinted(problem, "pass --env TASK, or --calibrate OBSERVATIONS.csv"));
        }
    };
    Ok((quantised, Some(check)))
}

/// Quantises a policy, and compares the result with the exact one.
struct Trial<'a> {
    compiled: &'a Compiled,
    exact: &'a mut Runner,
    precision: Precision,
    tolerance: f32,
}

impl Trial<'_> {
    fn width(&self) -> usize {
        self.exact.image().observations().len()
    }

    fn wider(&self) -> &'static str {
        if self.precision == Precision::I8 { "i16" } else { "f32" }
    }

    fn calibrate(&self, rows: &Observations) -> Result<Runner> {
        let settings = Options {
            precision: self.precision,
            calibration: &rows.values,
            episode_starts: &rows.episode_starts,
            // Half of the tolerance is left for observations that the calibration has not seen.
            i8_error_budget: self.tolerance / 2.0,
        };
        Ok(Runner::new(&self.compiled.assemble(&settings).map_err(with_hint)?)?)
    }

    fn compare(&mut self, ours: &mut Runner, rows: &Observations, replay: Replay) -> Result<Check> {
        Check::on_rows(self.exact, ours, rows, replay, self.precision, self.tolerance)
    }

    /// With no task to try it on, the policy's own ranges stand in for all that the log missed.
    fn on_log(&mut self, log: &Observations) -> Result<(Runner, Check)> {
        let [fitted, held_out] = calibration::split(log, self.width())?;
        let coverage = self.compiled.coverage(log).map_err(with_hint)?;
        let mut quantised =
            self.calibrate(&calibration::widened(&fitted, &coverage, self.width()))?;
        let on_log = self.compare(&mut quantised, &held_out, Replay::OwnState)?;
        // Made-up rows follow no plant, so what memory makes of them means nothing.
        let unseen = calibration::unseen(&held_out, &coverage);
        let check = on_log.and(self.compare(&mut quantised, &unseen, Replay::SharedState)?);
        if check.is_within_tolerance() {
            return Ok((quantised, check));
        }
        let names: Vec<_> = self.exact.image().observations().map(|it| it.name).collect();
        let slivers: Vec<_> = coverage.slivers().map(|index| names[index]).collect();
        if slivers.is_empty() {
            let drifts = self.exact.image().state_len() > 0;
            let advice = "pass --env so that its memory is judged in closed loop, ";
            return Err(self.past_tolerance(&check, if drifts { advice } else { "" }));
        }
        let problem = anyhow!(
            "the calibration rows cover only a sliver of what the policy expects of {}, and over \
             all of that, quantisation is past its tolerance ({})",
            slivers.join(", "),
            check.notes().join("; ")
        );
        let hint = format!(
            "calibrate on a log with disturbances, state narrower ranges in a --spec, pass --env, or use --precision {}",
            self.wider()
        );
        Err(hinted(problem, hint))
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
        let coverage = self.compiled.coverage(&given).map_err(with_hint)?;
        let attempt = |trial: &mut Self, rows: &Observations| -> Result<_> {
            let mut quantised = trial.calibrate(rows)?;
            // It is the closed loop that shows whether errors add up.
            let mut check = trial.compare(&mut quantised, &held_out, Replay::SharedState)?;
            let after = evaluate(&mut quantised, task)?;
            (check.f32_mean_return, check.mean_return) =
                (Some(before.mean_return()), Some(after.mean_return()));
            let report = check.notes().join("; ");
            let faults = after.describe_faults(task).filter(|_| after.faults() > before.faults());
            let problem = match faults {
                Some(faults) => anyhow!("once it is quantised, {faults} ({report})"),
                None if is_worse(&before, &after, allowed_loss) => anyhow!(
                    "quantisation loses more than {}% of the return ({report})",
                    100.0 * allowed_loss
                ),
                None if check.is_within_tolerance() => return Ok(Ok((quantised, check))),
                None => return Ok(Err((trial.past_tolerance(&check, ""), check))),
            };
            let advice = "calibrate on a wider range of observations, or ";
            let advice = if check.saturated_rows > 0 { advice } else { "" };
            Ok(Err((hinted(problem, format!("{advice}use --precision {}", trial.wider())), check)))
        };
        let widened = calibration::widened(&given, &coverage, self.width());
        if let Ok(Ok(passed)) = attempt(self, &widened) {
            return Ok(passed);
        }
        match attempt(self, &given)? {
            Err((_, check)) if check.saturated_rows > 0 && !has_log => {
                let more = WIDER_CALIBRATION.run(task, self.exact)?;
                attempt(self, &more)?
            }
            result => result,
        }
        .map_err(|(refusal, _)| refusal)
    }

    fn past_tolerance(&self, check: &Check, advice: &str) -> anyhow::Error {
        let hint = format!(
            "{advice}use --precision {}, calibrate on typical observations with no outliers, or raise --tolerance",
            self.wider()
        );
        hinted(anyhow!("quantisation is past its tolerance ({})", check.notes().join("; ")), hint)
    }
}

fn with_hint(error: haltere_compiler::Error) -> anyhow::Error {
    let hint = error.hint().to_owned();
    hinted(error, hint)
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
    fn on_rows(
        exact: &mut Runner,
        quantised: &mut Runner,
        Observations { values: rows, episode_starts }: &Observations,
        replay: Replay,
        precision: Precision,
        tolerance: f32,
    ) -> Result<Self> {
        let (width, actions) = (exact.image().observations().len(), exact.image().actions().len());
        let mut check = Self {
            precision,
            rows: rows.len() / width,
            held_out: true,
            worst_error: worst_error(exact, quantised, rows, episode_starts, replay)
                .hint("keep --precision f32")?,
            tolerance,
            worst_action_error: 0.0,
            changed_choices: (!exact.preferences().is_empty()).then_some(0),
            saturated_rows: 0,
            widened_share: if precision == Precision::I8 { share_at_i16(quantised) } else { 0.0 },
            mean_return: None,
            f32_mean_return: None,
        };
        let (mut want, mut got) = (vec![0.0; actions], vec![0.0; actions]);
        for (index, row) in rows.chunks(width).enumerate() {
            if episode_starts.binary_search(&index).is_ok() {
                exact.reset();
                quantised.reset();
            }
            if replay == Replay::SharedState {
                quantised.copy_state(exact);
            }
            exact.step(row, &mut want)?;
            check.saturated_rows += usize::from(quantised.step(row, &mut got)? == Range::Saturated);
            let errors = want.iter().zip(&got).map(|(want, got)| (want - got).abs());
            check.worst_action_error = errors.fold(check.worst_action_error, f32::max);
            check.changed_choices.iter_mut().for_each(|count| *count += usize::from(want != got));
        }
        Ok(check)
    }

    /// The worse of two comparisons.
    fn and(self, other: Self) -> Self {
        Self {
            rows: self.rows + other.rows,
            worst_error: std::cmp::max_by(self.worst_error, other.worst_error, f32::total_cmp),
            worst_action_error: self.worst_action_error.max(other.worst_action_error),
            changed_choices: self.changed_choices.zip(other.changed_choices).map(|(a, b)| a + b),
            saturated_rows: self.saturated_rows + other.saturated_rows,
            ..self
        }
    }

    fn is_within_tolerance(&self) -> bool {
        self.worst_error <= self.tolerance
    }

    /// The findings, a line each.
    pub fn notes(&self) -> Vec<String> {
        let precision = precision_name(self.precision);
        let (error, tolerance) = (100.0 * self.worst_error, 100.0 * self.tolerance);
        let finding = match self.changed_choices {
            Some(count) => {
                format!("{count} other choices, worst score error {error:.2}% of their RMS")
            }
            None => format!(
                "worst action error {:.2e}, {error:.2}% of the RMS",
                self.worst_action_error
            ),
        };
        let mut notes = vec![format!(
            "{precision}: {finding}, tolerance {tolerance:.2}%, over {} held-out rows",
            self.rows
        )];
        if self.widened_share > 0.0 {
            let share = 100.0 * self.widened_share;
            notes
                .push(format!("i8: sensitive layers stay at i16, with {share:.0}% of the weights"));
        }
        if self.saturated_rows > 0 {
            notes.push(format!(
                "{precision}: {} rows went past the calibrated range",
                self.saturated_rows
            ));
        }
        if let Some((ours, exact)) = self.mean_return.zip(self.f32_mean_return) {
            notes.push(format!("{precision}: mean return {ours:.1}, and {exact:.1} at f32"));
        }
        notes
    }
}
