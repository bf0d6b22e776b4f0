//! After the mapping: an action that is a change of position, and a low-pass filter.

use super::{Channels, FINITE, Rule, constant, each, numbers, show};
use crate::ir::{self, DataType, Ir, Tensor};
use crate::spec::{Each, Mapping, Pose};
use crate::{Error, Spec};

pub(super) struct Motion {
    relative_to: Option<Base>,
    low_pass: Option<Vec<f32>>,
    /// What stands for the last action after a reset.
    start: Option<Base>,
}

enum Base {
    Last,
    Observed(Vec<usize>),
    Fixed(Vec<f32>),
}

impl Motion {
    /// `None` if the mapping's result is the action.
    pub fn new(spec: &Spec, mapping: Mapping, actions: &Channels) -> Result<Option<Self>, Error> {
        const SHARE: Rule = (|value| value > 0.0 && value <= 1.0, "above 0, and at most 1");
        let (given, count) = (&spec.action, actions.iter().len());
        let observed = |key: &str, names: &Each<String>| {
            let place = |name: &String| {
                let mut known = spec.observation.names.iter().flatten();
                known.position(|it| it == name).ok_or_else(|| {
                    Error::spec(
                        format!("{key} has {name:?}, which is no observation"),
                        "give one of observation.names for each action",
                    )
                })
            };
            let names = each(key, &Some(names.clone()), count)?;
            names.iter().flatten().map(place).collect::<Result<_, _>>().map(Base::Observed)
        };
        let relative_to = match &given.relative_to {
            Some(Each::Same(word)) if word == "last" => Some(Base::Last),
            Some(names) => Some(observed("action.relative_to", names)?),
            None => None,
        };
        let start = match &given.start {
            Some(Pose::Observed(names)) => Some(observed("action.start", names)?),
            Some(Pose::Fixed(values)) => {
                numbers("action.start", &Some(values.clone()), count, FINITE)?.map(Base::Fixed)
            }
            None => None,
        };
        let low_pass = numbers("action.low_pass", &given.low_pass, count, SHARE)?;
        let adds_up = matches!(relative_to, Some(Base::Last));
        if adds_up && start.is_none() {
            let problem = "the action is relative to the last, and there is none after a reset";
            return Err(Error::spec(
                problem,
                "state action.start, as numbers or the names of observations",
            ));
        }
        if start.is_some() && !adds_up && low_pass.is_none() {
            let problem =
                "action.start is used only with action.low_pass, or relative_to = \"last\"";
            return Err(Error::spec(problem, "remove it"));
        }
        if relative_to.is_none() && low_pass.is_none() {
            return Ok(None);
        }
        if matches!(mapping, Mapping::Raw | Mapping::Table) || actions.iter().any(|it| it.discrete)
        {
            let problem =
                "action.low_pass and action.relative_to need a mapping to continuous actions";
            return Err(Error::spec(problem, "state such an action.mapping, or remove them"));
        }
        Ok(Some(Self { relative_to, low_pass, start }))
    }

    /// The action, from the mapping's `target` before its `bounds`.
    pub fn build(
        &self,
        ir: &Ir,
        mut target: Tensor,
        [low, high]: [Tensor; 2],
        observation: &Tensor,
        updates: &mut Vec<(Tensor, Tensor)>,
    ) -> ir::Result<Tensor> {
        let (has_run, last) = (ir.state(&[])?, ir.state(&[target.len()])?);
        let value = |base: &Base| match base {
            Base::Last => Ok(last.clone()),
            Base::Fixed(values) => constant(ir, values),
            Base::Observed(places) => ir.gather(
                observation,
                0,
                &ir.vector(places.iter().map(|&at| at as f64), DataType::Int64)?,
            ),
        };
        let before = |first: &Tensor| {
            ir.select(&has_run, &last, self.start.as_ref().map_or(Ok(first.clone()), value)?)
        };
        target = match &self.relative_to {
            Some(Base::Last) => ir.add(before(&target)?, target)?,
            Some(base) => ir.add(value(base)?, target)?,
            None => target,
        };
        let mut action = ir.clamp(&target, low.clone(), high.clone())?;
        if let Some(shares) = &self.low_pass {
            let before = before(&action)?;
            let change = ir.mul(ir.sub(action, &before)?, constant(ir, shares)?)?;
            action = ir.clamp(&ir.add(before, change)?, low, high)?;
        }
        if ir.ancestors([&action]).contains(&last.node) {
            updates.push((has_run, ir.full(1.0, &[], DataType::Float)?));
            updates.push((last, action.clone()));
        }
        Ok(action)
    }

    pub fn notes(&self) -> impl Iterator<Item = String> {
        let relative = self.relative_to.as_ref().map(|base| match base {
            Base::Observed(places) => format!("relative: to observations {places:?}"),
            _ => "relative: to the last action".into(),
        });
        let filter =
            self.low_pass.as_ref().map(|it| format!("low pass: {} of each new action", show(it)));
        relative.into_iter().chain(filter)
    }
}
