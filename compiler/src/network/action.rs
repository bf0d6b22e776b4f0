//! Finds the action among a graph's outputs.

use super::names::{ends_in, mentions};
use super::{State, Survey};
use crate::Error;
use crate::ir;

const ACTION_WORDS: &[&str] = &["action", "actions", "act"];
const MEAN_WORDS: &[&str] = &["mean", "means", "mu", "mus", "loc"];
const ACTOR_WORDS: &[&str] = &["policy", "actor", "pi"];
const SCORE_WORDS: &[&str] = &["probs", "probabilities", "logits", "values", "scores"];
const SPREAD_WORDS: &[&str] = &["std", "stds", "stddev", "logstd", "sigma", "sigmas", "variance"];
const SIDE_WORDS: &[&str] = &[
    "value",
    "values",
    "critic",
    "vf",
    "v",
    "baseline",
    "entropy",
    "logp",
    "logprob",
    "logprobs",
    "neglogp",
    "neglogpacs",
];

/// Whether to keep an output, given all that are left.
type Rule<'a> = &'a dyn Fn(usize, &[usize]) -> bool;

/// Whether a name says that its output is the action.
pub fn is_action_name(name: &str) -> bool {
    mentions(name, ACTION_WORDS) && !is_side_result_name(name)
}

/// Whether it is Q, which has a value for each choice, or is a critic's.
fn is_about_actions(name: &str) -> bool {
    mentions(name, &["q"]) || (mentions(name, ACTION_WORDS) && ends_in(name, &["value", "values"]))
}

fn is_side_result_name(name: &str) -> bool {
    let is_log_probability =
        mentions(name, &["log"]) && mentions(name, &["prob", "probs", "pi", "p"]);
    is_log_probability
        || mentions(name, SPREAD_WORDS)
        || (mentions(name, SIDE_WORDS) && !is_about_actions(name))
}

/// Whether `output` is called a mean, or has what may be its spread among the other `results`.
pub fn is_a_mean(survey: &Survey, output: usize, results: &[usize]) -> bool {
    let name = |output: usize| survey.model.outputs[output].name.as_str();
    let is_spread = |&other: &usize| {
        let is_twin = results.len() == 2 && survey.form(other) == survey.form(output);
        mentions(name(other), SPREAD_WORDS)
            || (other != output && is_twin && !is_side_result_name(name(other)))
    };
    mentions(name(output), MEAN_WORDS) || results.iter().any(is_spread)
}

/// Narrows the outputs down, rule by rule. A rule that would leave nothing is passed over, but
/// what is left must not look like a critic.
pub fn find(survey: &Survey, states: &[State]) -> Result<Vec<usize>, Error> {
    let Survey { ir, model, .. } = survey;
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
    let all: Vec<_> = survey.outputs().collect();
    let is_critic = |output: usize| {
        is_side_result_name(name(output))
            || (is_about_actions(name(output)) && is_lone_number(survey, output))
    };
    if let [only] = all[..] {
        let is_refused = is_critic(only) && is_lone_number(survey, only);
        return if is_refused { Err(ambiguous(&all)) } else { Ok(all) };
    }
    let is_frozen = |output: &&usize| !varies(output) && is_action_name(name(**output));
    if let Some(&frozen) = results.iter().find(is_frozen)
        && !left.iter().any(|&output| is_action_name(name(output)))
    {
        return Err(Error::ConstantAction(name(frozen).into()));
    }
    // With at most a critic left, a state may well be the action too.
    let is_named_critic = |&output: &usize| {
        is_side_result_name(name(output)) && survey.form(output).0.last().is_none_or(|&n| n == 1)
    };
    let is_plainly_action = |output: &usize| ACTION_WORDS.contains(&&*name(*output).to_lowercase());
    if !carried.is_empty() && left.iter().all(is_named_critic) {
        let named: Vec<_> = carried.into_iter().filter(is_plainly_action).collect();
        return if named.len() == 1 { Ok(named) } else { Err(ambiguous(&all)) };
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
    let is_called = |output: usize, words| ends_in(name(output), words);
    let is_first = |output: usize| output == results[0] && has_action_first(survey, &results);
    let is_squashed = |output: usize| tensor(output).is_some_and(|x| ir.ends_in_tanh(x));
    // A lone number may be a value, and a hidden layer only features, unless more speaks for them.
    let rivals = left.iter().filter(|&&output| !is_critic(output)).count();
    let is_shown = |output: usize| {
        (!inner[output] && (!is_lone_number(survey, output) || rivals == 1))
            || is_first(output)
            || [ACTION_WORDS, MEAN_WORDS, ACTOR_WORDS]
                .into_iter()
                .any(|words| is_called(output, words))
    };
    let rules: [Rule; 9] = [
        &|output, _| !is_critic(output),
        &|output, _| is_called(output, ACTION_WORDS),
        &|output, _| is_called(output, MEAN_WORDS) || is_called(output, ACTOR_WORDS),
        &|output, _| is_first(output),
        &|output, _| !inner[output],
        // A choice, before the scores that it was made from.
        &|output, _| {
            !ir::is_float(survey.form(output).1) && survey.form(output).1 != ir::DataType::Bool
        },
        &|output, left| !is_lone_number(survey, output) || !left.iter().copied().any(is_squashed),
        &|output, _| {
            !is_lone_number(survey, output)
                && is_action_name(name(output))
                && is_called(output, SCORE_WORDS)
        },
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
        1 if is_shown(left[0]) && !is_critic(left[0]) => Ok(left),
        1 => Err(ambiguous(&results)),
        _ => Err(ambiguous(&left)),
    }
}

/// Whether the first of `outputs` is the action, by those that follow. They are a value and a
/// log-probability in Stable-Baselines3, and that, an entropy and a value in CleanRL.
fn has_action_first(survey: &Survey, outputs: &[usize]) -> bool {
    let log_probability = match outputs.iter().map(|&it| survey.form(it).0).collect::<Vec<_>>()[..]
    {
        [_, [a, 1], [b]] if a == b => outputs[2],
        [_, [a], [b], [c, 1]] if a == b && b == c => outputs[1],
        _ => return false,
    };
    // One action has the shape of a value. Only the action has a part in its log-probability.
    let tensor = |output: usize| survey.output(output).tensor();
    let head = tensor(outputs[0]).and_then(|first| survey.ir.last_layer(first));
    !is_lone_number(survey, outputs[0])
        || head.is_some_and(|head| survey.ir.ancestors(tensor(log_probability)).contains(&head))
}

/// Whether it is one real number for each observation, and not squashed, as a value is.
fn is_lone_number(survey: &Survey, output: usize) -> bool {
    let ((shape, ty), batch) =
        (survey.form(output), survey.inputs.first().filter(|x| x.rank() > 1));
    let len = shape.iter().fold(1, |len: usize, &axis| len.saturating_mul(axis));
    let is_single = len == 1 || batch.is_some_and(|x| x.shape[0] == len && shape[0] == len);
    let is_real = |x: &ir::Tensor| !survey.ir.ends_in_tanh(x) && survey.ir.scores_of(x).is_empty();
    is_single && ir::is_float(ty) && survey.output(output).tensor().is_some_and(is_real)
}
