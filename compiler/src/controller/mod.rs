//! The whole controller: a spec, checked against a network and built around it.

mod channels;
mod derived;
mod follow;
mod guess;
mod history;
mod input;
mod motion;
mod normaliser;
mod output;
mod previous;

use haltere_runtime::{Channel, Interface, Mapping};

use self::channels::Channels;
use self::follow::Follows;
use self::input::Input;
use self::output::Output;
use crate::ir::{DataType, Ir, Tensor, Wiring};
use crate::network::{Applied, Network};
use crate::spec::{Each, PreviousKind};
use crate::{Error, Spec};

/// A spec in which every count is known and every value has been checked.
pub struct Controller {
    input: Input,
    output: Output,
    pub observations: Channels,
    pub actions: Channels,
    follows: Follows,
    pub constants: Vec<(String, Vec<f32>)>,
    pub names_stated: bool,
    pub period_us: Option<u32>,
}

impl Controller {
    /// Checks `spec` against `network`. A task fills in what the spec leaves out.
    pub fn new(network: &Network, spec: &Spec, task: Option<&Interface>) -> Result<Self, Error> {
        let spec = &task.map_or_else(|| spec.clone(), |task| spec.or(&Spec::from_interface(task)));
        let (output, actions) = Output::new(network, spec, task)?;
        let input = Input::new(network, spec, &output, &actions, task)?;
        let period_us = spec.period_s.map(|seconds| match (seconds * 1e6).round() {
            micros if (1.0..=f64::from(u32::MAX)).contains(&micros) => Ok(micros as u32),
            _ => Err(Error::spec(
                format!("period_s is {seconds}"),
                "give seconds, from 0.000001 to 4294",
            )),
        });
        let observations = Channels::observations(network, spec, input.derived.sensors)?;
        Ok(Self {
            follows: Follows::new(spec, &observations, &actions)?,
            constants: spec
                .constants
                .iter()
                .flatten()
                .map(|it| named_numbers(it, actions.iter().len()))
                .collect::<Result<_, _>>()?,
            observations,
            names_stated: spec.observation.names.is_some() || spec.action.names.is_some(),
            period_us: period_us.transpose()?,
            input,
            output,
            actions,
        })
    }

    /// The actions, with what each follows.
    pub fn followed_actions(&self) -> Vec<Channel<'_>> {
        let names: Vec<_> = self.observations.iter().map(|it| it.name).collect();
        let pairs = self.actions.iter().zip(self.follows.each(&names));
        pairs.map(|(action, follow)| Channel { follow, ..action }).collect()
    }

    pub fn mapping(&self) -> Mapping {
        self.output.mapping.stored()
    }

    /// How many steps the network's input reaches over.
    pub fn history_length(&self) -> usize {
        self.input.history.as_ref().map_or(1, |history| history.length)
    }

    /// Whether the mapping came from Stable-Baselines3's conventions, and not from the user.
    pub fn is_mapping_guessed(&self) -> bool {
        self.output.guess.is_some()
    }

    /// Adds the controller to `ir`, around the network that `network` adds.
    pub fn build(
        &self,
        ir: &Ir,
        network: impl FnOnce(&Tensor) -> Result<Applied, Error>,
    ) -> Result<Wiring, Error> {
        ir.label("observation");
        let observation = ir.input(&[self.input.derived.sensors], DataType::Float)?;
        ir.label("previous action");
        let previous = self.input.previous.as_ref().map(|previous| {
            ir.state(&[previous.choices.len()]).map(|state| (previous.kind, state))
        });
        let previous = previous.transpose()?;
        let mut updates = Vec::new();
        let last_action = previous.as_ref().map(|(_, state)| state);
        let applied = network(&self.input.build(ir, &observation, last_action, &mut updates)?)?;
        let mapped = self.output.build(ir, &applied, &self.actions, &observation, &mut updates)?;
        updates.extend(applied.updates);
        let applied_action = match previous {
            Some((PreviousKind::Raw, state)) => {
                updates.push((state, mapped.raw));
                None
            }
            applied => applied.map(|(_, state)| state),
        };
        let preferences =
            (!mapped.scores.is_empty()).then(|| ir.concat(&mapped.scores, 0)).transpose()?;
        Ok(Wiring {
            observation,
            action: mapped.action,
            updates,
            applied_action,
            preferences,
            commands: mapped.commands,
        })
    }

    /// What the image does around the network, for the user to read.
    pub fn notes(&self) -> Vec<String> {
        let constant =
            |(name, values): &(String, Vec<f32>)| format!("constant {name}: {}", show(values));
        let constants = self.constants.iter().map(constant).collect();
        [self.input.notes(), self.output.notes(), self.follows.notes(), constants].concat()
    }
}

fn named_numbers(
    (name, given): (&String, &Each<f32>),
    actions: usize,
) -> Result<(String, Vec<f32>), Error> {
    let count = match given {
        Each::List(values) if values.len() > 1 && ["kp", "kd"].contains(&&**name) => actions,
        Each::List(values) if values.is_empty() => actions,
        Each::List(values) => values.len(),
        Each::Same(_) => 1,
    };
    if name.is_empty() || !name.chars().all(|it| it.is_ascii_alphanumeric() || it == '_') {
        let problem = format!("a constant is named {name:?}");
        return Err(Error::spec(problem, "use letters, digits and underscores"));
    }
    let values = numbers(&format!("constants.{name}"), &Some(given.clone()), count, FINITE)?;
    Ok((name.clone(), values.unwrap_or_default()))
}

/// One value for each of `count` channels, if the key is there.
fn each<T: Clone>(
    key: &str,
    given: &Option<Each<T>>,
    count: usize,
) -> Result<Option<Vec<T>>, Error> {
    match given {
        None => Ok(None),
        Some(Each::Same(value)) => Ok(Some(vec![value.clone(); count])),
        Some(Each::List(values)) if values.len() == count => Ok(Some(values.clone())),
        Some(Each::List(values)) => Err(Error::spec(
            format!("{key} has {} values, but the policy needs {count}", values.len()),
            format!("give {count}, or one without brackets for all"),
        )),
    }
}

/// What a key's numbers must be, and how a message says so.
type Rule = (fn(f32) -> bool, &'static str);

const FINITE: Rule = (f32::is_finite, "finite");
const NUMBER: Rule = (|value| !value.is_nan(), "a number or inf");
const POSITIVE: Rule = (|value| value > 0.0, "above zero");

/// Like [`each`], for numbers that must obey a rule.
fn numbers(
    key: &str,
    given: &Option<Each<f32>>,
    count: usize,
    (obeys, rule): Rule,
) -> Result<Option<Vec<f32>>, Error> {
    let values = each(key, given, count)?;
    match values.iter().flatten().position(|&value| !obeys(value)).zip(values.as_ref()) {
        Some((index, values)) => Err(Error::spec(
            format!("{key} is {} for channel {index}", values[index]),
            format!("each value must be {rule}"),
        )),
        None => Ok(values),
    }
}

fn constant(ir: &Ir, values: &[f32]) -> crate::ir::Result<Tensor> {
    ir.vector(values.iter().copied().map(f64::from), DataType::Float)
}

/// Numbers as a note shows them: once, if they are all the same.
fn show(values: &[f32]) -> String {
    const SHOWN: usize = 64;
    match values {
        [first, ..] if values.iter().all(|value| value == first) => first.to_string(),
        _ if values.len() > SHOWN => {
            format!("{:?} and {} more", &values[..SHOWN], values.len() - SHOWN)
        }
        _ => format!("{values:?}"),
    }
}
