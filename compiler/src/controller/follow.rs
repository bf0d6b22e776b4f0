//! Actions that follow a measured channel: their ramp, and whether they stay where measured.

use haltere_runtime::{Channel, Follow};

use super::{Channels, FINITE, each, numbers, show};
use crate::spec::Mapping;
use crate::{Error, Spec};

/// Slow enough for a quadruped to stand up on a fraction of its torque.
const DEFAULT_RAMP_S: f64 = 2.0;
const LONGEST_RAMP_S: f64 = 600.0;

/// What the spec says of each action, with the index of its observation in place of its name.
pub(super) struct Follows(Vec<Option<(usize, Follow<'static>)>>);

impl Follows {
    pub fn new(spec: &Spec, observations: &Channels, actions: &Channels) -> Result<Self, Error> {
        let (given, count) = (&spec.action, actions.iter().len());
        let Some(names) = each("action.follows", &given.follows, count)? else {
            if given.hold.is_some()
                || given.ramp_to.is_some()
                || given.ramp_s.or(given.settle_s).is_some()
            {
                let problem =
                    "action.hold, ramp_to, ramp_s and settle_s need to know where each joint is";
                return Err(Error::spec(
                    problem,
                    "name each action's observation in action.follows",
                ));
            }
            return Ok(Self(vec![None; count]));
        };
        let holds = each("action.hold", &given.hold, count)?.unwrap_or(vec![false; count]);
        let (pose, ramp_us) = ramp(spec, count)?;
        let settle_us = microseconds("action.settle_s", given.settle_s.unwrap_or(0.0))?;
        if settle_us > 0 && (!holds.contains(&true) || given.safe.is_none()) {
            let problem = "action.settle_s is the time from the held pose to the safe one";
            return Err(Error::spec(problem, "state action.hold = true and action.safe too"));
        }
        let known: std::collections::HashMap<_, _> =
            observations.iter().enumerate().map(|(index, it)| (it.name, (index, it))).collect();
        let mut follows = Vec::new();
        for (((action, name), holds), ramp_to) in actions.iter().zip(&names).zip(holds).zip(pose) {
            if name.is_empty() {
                follows.push(None);
                continue;
            }
            let refuse = |problem: &str, way_out: &str| {
                Error::spec(format!("{:?} follows {name:?}, {problem}", action.name), way_out)
            };
            let &(index, Channel { unit, low, high, .. }) = known.get(&**name).filter(|_| spec.observation.names.is_some()).ok_or_else(|| {
                refuse("which is no observation", "in action.follows, give one of observation.names for each action, or \"\" for none")
            })?;
            if action.discrete || matches!(given.mapping, Some(Mapping::Raw | Mapping::Table)) {
                return Err(refuse("and is not a position", "give it \"\" in action.follows"));
            }
            if !unit.is_empty() && !action.unit.is_empty() && unit != action.unit {
                let problem = format!("which is in {unit} and not {}", action.unit);
                return Err(refuse(
                    &problem,
                    "follow the observation that measures what it commands",
                ));
            }
            if follows.iter().flatten().any(|(other, _)| *other == index) {
                return Err(refuse(
                    "as another action does",
                    "give each its own in action.follows",
                ));
            }
            if ramp_us > 0 && !(action.low..=action.high).contains(&ramp_to) {
                let problem = format!("and its ramp ends at {ramp_to}, outside its bounds");
                return Err(refuse(
                    &problem,
                    "correct action.ramp_to, or action.low and action.high",
                ));
            }
            if low > action.high
                || high < action.low
                || ramp_us > 0 && !(low..=high).contains(&ramp_to)
            {
                let problem = format!("which reads from {low} to {high}, and so has another zero");
                return Err(refuse(
                    &problem,
                    "observe the position itself, and take the pose off with observation.mean",
                ));
            }
            follows.push(Some((
                index,
                Follow { observation: "", holds, ramp_to, ramp_us, settle_us },
            )));
        }
        Ok(Self(follows))
    }

    /// One for each action, given the observations' names.
    pub fn each<'a>(&self, names: &[&'a str]) -> impl Iterator<Item = Option<Follow<'a>>> {
        self.0.iter().map(|it| it.map(|(index, it)| Follow { observation: names[index], ..it }))
    }

    pub fn notes(&self) -> Vec<String> {
        let follows: Vec<_> = self.0.iter().flatten().map(|(_, follow)| follow).collect();
        let Some(first) = follows.first() else { return Vec::new() };
        let pose = show(&follows.iter().map(|it| it.ramp_to).collect::<Vec<_>>());
        let mut notes = vec![match f64::from(first.ramp_us) / 1e6 {
            0.0 => "arming: from the measured pose, with no ramp".into(),
            seconds => format!("arming: from the measured pose to {pose}, in {seconds} s"),
        }];
        if let held @ 1.. = follows.iter().filter(|it| it.holds).count() {
            notes.push(match f64::from(first.settle_us) / 1e6 {
                0.0 => format!("stopping: {held} actions stay where they were last measured"),
                seconds => format!("stopping: {held} actions go from where they were last measured to their safe values, in {seconds} s"),
            });
        }
        notes
    }
}

fn microseconds(key: &str, seconds: f64) -> Result<u32, Error> {
    if (0.0..=LONGEST_RAMP_S).contains(&seconds) {
        return Ok((seconds * 1e6).round() as u32);
    }
    let way_out = format!("give seconds up to {LONGEST_RAMP_S}, or 0 for none");
    Err(Error::spec(format!("{key} is {seconds}"), way_out))
}

/// Where the ramp ends, and its microseconds.
fn ramp(spec: &Spec, count: usize) -> Result<(Vec<f32>, u32), Error> {
    let given = &spec.action;
    let ramp_us = microseconds("action.ramp_s", given.ramp_s.unwrap_or(DEFAULT_RAMP_S))?;
    // An offset is the pose that a policy was trained about, unless it is added to another.
    let offset = given.offset.clone().filter(|_| given.relative_to.is_none());
    match numbers("action.ramp_to", &given.ramp_to.clone().or(offset), count, FINITE)? {
        Some(pose) => Ok((pose, ramp_us)),
        None if ramp_us == 0 => Ok((vec![0.0; count], 0)),
        None => Err(Error::spec(
            "the actions follow observations, and nothing says which pose the policy starts from",
            "state action.ramp_to, or action.ramp_s = 0 for no ramp",
        )),
    }
}
