//! The names, units and ranges of a controller's observations and actions.

use std::collections::HashSet;

use haltere_runtime::Channel;

use super::{FINITE, NUMBER, POSITIVE, each, numbers};
use crate::ir::is_float;
use crate::network::Network;
use crate::spec::{ActionSpec, Each};
use crate::{Error, Spec};

/// Channels that own their text.
pub struct Channels {
    names: Vec<String>,
    units: Vec<String>,
    /// The channels without their text.
    values: Vec<Channel<'static>>,
}

/// The keys that `[observation]` and `[action]` share.
struct Keys<'a> {
    table: &'a str,
    names: &'a Option<Vec<String>>,
    units: &'a Option<Each<String>>,
    low: &'a Option<Each<f32>>,
    high: &'a Option<Each<f32>>,
}

impl Channels {
    pub(super) fn observations(
        network: &Network,
        spec: &Spec,
        count: usize,
    ) -> Result<Self, Error> {
        let (given, as_declared) = (&spec.observation, count == network.inputs());
        let (names, discrete): (Vec<_>, Vec<_>) = match as_declared {
            true => network.input_channels().map(|(name, ty)| (name, !is_float(ty))).unzip(),
            false => (0..count).map(|index| (format!("observation_{index}"), false)).unzip(),
        };
        let discrete = each("observation.discrete", &given.discrete, count)?.unwrap_or(discrete);
        let values =
            discrete.into_iter().map(|discrete| Channel { discrete, ..Channel::unbounded("") });
        let keys = Keys {
            table: "observation",
            names: &given.names,
            units: &given.units,
            low: &given.low,
            high: &given.high,
        };
        Self::new(keys, names, values.collect())
    }

    /// `values` are what the mapping implies, where the spec does not say otherwise.
    pub(super) fn actions(
        given: &ActionSpec,
        values: Vec<Channel<'static>>,
    ) -> Result<Self, Error> {
        let count = values.len();
        let keys = Keys {
            table: "action",
            names: &given.names,
            units: &given.units,
            low: &given.low,
            high: &given.high,
        };
        let mut actions =
            Self::new(keys, (0..count).map(|index| format!("action_{index}")).collect(), values)?;
        let safe = numbers("action.safe", &given.safe, count, FINITE)?;
        let rates = numbers("action.max_rate", &given.max_rate, count, POSITIVE)?;
        for (index, channel) in actions.values.iter_mut().enumerate() {
            channel.safe = safe.as_ref().map(|safe| safe[index]);
            channel.max_rate =
                rates.as_ref().map(|rates| rates[index]).filter(|rate| rate.is_finite());
        }
        safe.map_or(Ok(()), |safe| actions.check_within("action.safe", &safe))?;
        Ok(actions)
    }

    fn new(
        keys: Keys,
        names: Vec<String>,
        mut values: Vec<Channel<'static>>,
    ) -> Result<Self, Error> {
        let (count, key) = (values.len(), |key: &str| format!("{}.{key}", keys.table));
        let names = keys.names.clone().unwrap_or(names);
        if names.len() != count {
            let problem =
                format!("{} has {} names, but the policy needs {count}", key("names"), names.len());
            return Err(Error::spec(
                problem,
                "name each one that the device reads or commands, once",
            ));
        }
        let mut seen = HashSet::new();
        if let Some(name) = names.iter().find(|name| name.trim().is_empty() || !seen.insert(*name))
        {
            let problem = format!("{} has an empty or repeated name, {name:?}", key("names"));
            return Err(Error::spec(problem, "give each a name of its own"));
        }
        let units =
            each(&key("units"), keys.units, count)?.unwrap_or_else(|| vec![String::new(); count]);
        let low = numbers(&key("low"), keys.low, count, NUMBER)?;
        let high = numbers(&key("high"), keys.high, count, NUMBER)?;
        for (index, channel) in values.iter_mut().enumerate() {
            channel.low = low.as_ref().map_or(channel.low, |low| low[index]);
            channel.high = high.as_ref().map_or(channel.high, |high| high[index]);
            let Channel { low, high, .. } = *channel;
            if low > high || low == f32::INFINITY || high == f32::NEG_INFINITY {
                let problem = format!(
                    "{} {:?} has the empty range {low} to {high}",
                    keys.table, names[index]
                );
                return Err(Error::spec(
                    problem,
                    format!("{} must not exceed {}", key("low"), key("high")),
                ));
            }
        }
        Ok(Self { names, units, values })
    }

    /// Refuses a row of commands that a channel cannot take.
    pub(super) fn check_within(&self, key: &str, row: &[f32]) -> Result<(), Error> {
        for (Channel { name, low, high, discrete, .. }, &value) in self.iter().zip(row) {
            if !(low..=high).contains(&value) || (discrete && value.fract() != 0.0) {
                let kind = if discrete { "a whole number" } else { "a number" };
                let problem = format!(
                    "{key} is {value} for {name:?}, which takes {kind} from {low} to {high}"
                );
                return Err(Error::spec(
                    problem,
                    "correct the value, or action.low and action.high",
                ));
            }
        }
        Ok(())
    }

    pub fn iter(&self) -> impl ExactSizeIterator<Item = Channel<'_>> {
        let texts = self.names.iter().zip(&self.units);
        texts.zip(&self.values).map(|((name, unit), values)| Channel { name, unit, ..*values })
    }
}
