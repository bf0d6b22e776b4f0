//! Finds the action among a graph's outputs.

use super::names::{self, mentions};
use super::{State, Survey};
use crate::Error;
use crate::ir::{self, Tensor};
use crate::onnx::Model;

const ACTION_WORDS: &[&str] = &["action", "actions", "act"];
const MEAN_WORDS: &[&str] = &["mu", "mus", "loc", "policy", "actor", "pi"];
const NEVER_ACTION_WORDS: &[&str] = &[
    "value",
    "values",
    "critic",
    "vf",
    "baseline",
    "entropy",
    "logp",
    "logprob",
    "logprobs",
    "neglogp",
    "neglogpacs",
    "std",
    "stds",
    "stddev",
    "logstd",
    "sigma",
    "sigmas",
    "variance",
];

/// Whether to keep an output, given all that are left.
type Rule<'a> = &'a dyn Fn(usize, &[usize]) -> bool;

/// The outputs that the user named: one, or several with commas between.
pub fn named(model: &Model, names: &str) -> Result<Vec<usize>, Error> {
    let find = |name: &str| names::find(&model.outputs, "output", name);
    match find(names) {
        Ok(only) => Ok(vec![only]),
        Err(_) => names.split(',').map(|name| find(name.trim())).collect(),
    }
}

/// Whether a name says that its output is the action.
pub fn is_action_name(name: &str) -> bool {
    mentions(name, ACTION_WORDS) && !is_side_result_name(name)
}

fn is_side_result_name(name: &str) -> bool {
    let is_log_probability =
        mentions(name, &["log"]) && mentions(name, &["prob", "probs", "pi", "p"]);
    is_log_probability || (mentions(name, NEVER_ACTION_WORDS) && !mentions(name, &["q"]))
}

/// Narrows the outputs down, rule by rule. A rule that would leave nothing is passed over.
pub fn find(survey: &Survey, states: &[State]) -> Result<Vec<usize>, Error> {
    let Survey { ir, model, .. } = survey;
    if model.outputs.len() == 1 {
        return Ok(vec![0]);
    }
    let name = |output: usize| model.outputs[output].name.as_str();
    let tensor = |output: usize| survey.output(output).tensor();
    let (carried, results): (Vec<_>, Vec<_>) =
        survey.outputs().partition(|&output| states.iter().any(|state| state.output == output));
    let varies = |&output: &usize| {
        survey.output(output).is_sampled() || !tensor(output).is_some_and(|x| ir.is_constant(x))
    };
    let mut left: Vec<_> = results.iter().copied().filter(varies).collect();
    let ambiguous = |candidates: &[usize]| {
        let describe = |&output: &usize| format!("{:?} {:?}", name(output), survey.form(output).0);
        Error::AmbiguousAction { candidates: candidates.iter().map(describe).collect() }
    };
    // With at most a critic left, a state may well be the action too.
    let is_named_critic = |&output: &usize| {
        is_side_result_name(name(output)) && survey.form(output).0.last().is_none_or(|&n| n == 1)
    };
    let is_plainly_action = |output: &usize| ACTION_WORDS.contains(&&*name(*output).to_lowercase());
    if !carried.is_empty() && left.iter().all(is_named_critic) {
        let named: Vec<_> = carried.into_iter().filter(is_plainly_action).collect();
        return if named.len() == 1 {
            Ok(named)
        } else {
            Err(ambiguous(&survey.outputs().collect::<Vec<_>>()))
        };
    }
    if let Some(rival) = carried.into_iter().find(is_plainly_action) {
        return Err(ambiguous(&[&[rival], &left[..]].concat()));
    }

    // Unity ML-Agents splits a hybrid action into a continuous and a discrete output.
    for prefix in ["deterministic_", ""] {
        let parts =
            ["continuous_actions", "discrete_actions"].map(|part| format!("{prefix}{part}"));
        let found = parts.iter().filter_map(|part| left.iter().copied().find(|&o| name(o) == part));
        let found: Vec<_> = found.collect();
        if !found.is_empty() {
            return Ok(found);
        }
    }
    let inner = survey.inner_outputs();
    let may_act = |&output: &usize| !inner[output] && !is_side_result_name(name(output));
    let critics = critics(survey, &left.iter().copied().filter(may_act).collect::<Vec<_>>());
    let rules: [Rule; 8] = [
        &|output, _| !is_side_result_name(name(output)),
        &|output, _| is_action_name(name(output)),
        &|output, _| mentions(name(output), MEAN_WORDS),
        &|output, _| has_action_first(survey, &results) && output == results[0],
        &|output, _| !inner[output],
        // A choice, before the scores that it was made from.
        &|output, _| {
            !ir::is_float(survey.form(output).1) && survey.form(output).1 != ir::DataType::Bool
        },
        &|output, _| !critics.contains(&output),
        // The mean, before a draw around it.
        &|output, left| {
            let source = |output: usize| tensor(output).map(|x| ir.last_layer(x));
            let twin = |&other: &usize| {
                !survey.output(other).is_sampled()
                    && survey.form(other) == survey.form(output)
                    && source(other) == source(output)
            };
            !(survey.output(output).is_sampled() && left.iter().any(twin))
        },
    ];
    for rule in rules {
        let kept: Vec<_> = left.iter().copied().filter(|&output| rule(output, &left)).collect();
        if !kept.is_empty() {
            left = kept;
        }
    }
    left.dedup_by_key(|&mut output| tensor(output).ok_or(output));
    match left.len() {
        0 => Err(Error::NoAction),
        1 => Ok(left),
        _ => Err(ambiguous(&left)),
    }
}

/// Whether the first of `outputs` is the action, by the shapes of those that follow. They are a
/// value and a log-probability in Stable-Baselines3, and that, an entropy and a value in CleanRL.
fn has_action_first(survey: &Survey, outputs: &[usize]) -> bool {
    match outputs.iter().map(|&output| survey.form(output).0).collect::<Vec<_>>()[..] {
        [_, [a, 1], [b]] => a == b,
        [_, [a], [b], [c, 1]] => a == b && b == c,
        _ => false,
    }
}

/// The outputs that are one unbounded number, beside another output that is wider or squashed.
fn critics(survey: &Survey, outputs: &[usize]) -> Vec<usize> {
    let (ir, batch) = (&survey.ir, survey.inputs.first().and_then(|x| x.shape.first()));
    let tensor = |output: usize| survey.output(output).tensor();
    let is_single = |output: usize| {
        let shape = survey.form(output).0;
        let len = shape.iter().fold(1, |len: usize, &axis| len.saturating_mul(axis));
        len == 1 || (shape.last() == Some(&1) && Some(&len) == batch)
    };
    let is_linear = |x: &Tensor| ir.node(x.node).is_linear(ir);
    let looks_like_action =
        |&output: &usize| !is_single(output) || tensor(output).is_some_and(|x| ir.ends_in_tanh(x));
    let has_actor = outputs.len() > 1 && outputs.iter().any(looks_like_action);
    let is_critic =
        |&output: &usize| has_actor && is_single(output) && tensor(output).is_some_and(is_linear);
    outputs.iter().copied().filter(is_critic).collect()
}
