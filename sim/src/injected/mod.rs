//! Faults of actuators and sensors that are put into any task, as `KIND[:CHANNEL]=VALUE[@STEP]`.

mod simulator;

use std::ops::RangeInclusive;
use std::sync::Arc;

use haltere_envs::Interface;
use haltere_runtime::Side;

pub(crate) use self::simulator::Faulty;
use crate::Error;
use crate::error::suggest;

const LONGEST_DELAY: f64 = 1000.0;
const LARGEST: f64 = 1e9;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Kind {
    Gain,
    Bias,
    Delay,
    Scale,
    Offset,
    Noise,
}

const KINDS: [(&str, Kind); 6] = [
    ("gain", Kind::Gain),
    ("bias", Kind::Bias),
    ("delay", Kind::Delay),
    ("scale", Kind::Scale),
    ("offset", Kind::Offset),
    ("noise", Kind::Noise),
];

impl Kind {
    fn side(self) -> Side {
        match self {
            Self::Gain | Self::Bias | Self::Delay => Side::Action,
            Self::Scale | Self::Offset | Self::Noise => Side::Observation,
        }
    }

    fn values(self) -> (RangeInclusive<f64>, &'static str) {
        match self {
            Self::Delay => (0.0..=LONGEST_DELAY, "whole steps, up to 1000"),
            Self::Noise => (0.0..=LARGEST, "a share of the usual deviation, such as 0.02"),
            _ => (-LARGEST..=LARGEST, "a number, or a range such as 0.5..1"),
        }
    }
}

/// What `@STEP` counts.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum FaultClock {
    /// The steps of each episode.
    #[default]
    Episode,
    /// The steps of one copy of the task, over all its episodes.
    Run,
    /// Nothing: it is always this step.
    StoppedAt(u32),
}

#[derive(Clone, Debug)]
struct Injected {
    text: String,
    kind: Kind,
    channel: Option<String>,
    low: f64,
    high: f64,
    from_step: u32,
}

fn refusal(text: &str, problem: impl Into<String>, hint: impl Into<String>) -> Error {
    Error::InvalidFault { text: text.into(), problem: problem.into(), hint: hint.into() }
}

impl Injected {
    fn parse(text: &str) -> Result<Self, Error> {
        let form = "write KIND[:CHANNEL]=VALUE[@STEP], as in gain:motor_1=0.7@500";
        let (key, value) =
            text.rsplit_once('=').ok_or_else(|| refusal(text, "has no value", form))?;
        let (word, channel) = key.split_once(':').map_or((key, None), |(a, b)| (a, Some(b.trim())));
        let found = KINDS.iter().find(|(name, _)| name.eq_ignore_ascii_case(word.trim()));
        let kinds = || suggest(word.trim(), "kinds", &KINDS.map(|(name, _)| name));
        let &(_, kind) = found.ok_or_else(|| refusal(text, "is of no known kind", kinds()))?;

        let (value, step) = value.split_once('@').unwrap_or((value, "0"));
        let from_step =
            step.trim().parse().map_err(|_| refusal(text, "has no whole step", form))?;
        let (allowed, wanted) = kind.values();
        let (first, second) = crate::setting::ends(value);
        let [first, second] = [first, second].map(|it| {
            let fits =
                |it: &f64| allowed.contains(it) && (kind != Kind::Delay || it.fract() == 0.0);
            let number = it.trim().parse().ok().filter(fits);
            number.ok_or_else(|| {
                refusal(text, "has a value that it cannot take", format!("give {wanted}"))
            })
        });
        let (first, second) = (first?, second?);
        let (low, high) = (first.min(second), first.max(second));
        Ok(Self { text: text.into(), kind, channel: channel.map(Into::into), low, high, from_step })
    }

    /// The indices of the channels that it changes. A choice can only be late.
    fn channels(&self, interface: &Interface) -> Result<Vec<usize>, Error> {
        let all = interface.channels(self.kind.side());
        let mut chosen = Vec::from_iter(0..all.len());
        if let Some(name) = &self.channel {
            let names = Vec::from_iter(all.iter().map(|it| it.name));
            let found = names.iter().position(|it| it == name);
            let found = found.or_else(|| names.iter().position(|it| it.eq_ignore_ascii_case(name)));
            let (one, plural) = match self.kind.side() {
                Side::Action => ("names no action", "actions"),
                Side::Observation => ("names no observation", "observations"),
            };
            chosen =
                vec![found.ok_or_else(|| refusal(&self.text, one, suggest(name, plural, &names)))?];
        }
        chosen.retain(|&at| self.kind == Kind::Delay || !all[at].discrete);
        let hint = "it needs a continuous channel; `delay` suits a choice";
        (!chosen.is_empty())
            .then_some(chosen)
            .ok_or_else(|| refusal(&self.text, "would change whole numbers", hint))
    }
}

/// A task's faults.
#[derive(Clone, Debug, Default)]
pub(crate) struct Faults {
    /// In the order that they strike.
    list: Vec<Injected>,
    pub clock: FaultClock,
    /// Each observation's usual deviation, in the plant's own order.
    pub deviations: Option<Arc<[f32]>>,
}

impl Faults {
    pub fn add(&mut self, text: &str, interface: &Interface) -> Result<(), Error> {
        let fault = Injected::parse(text)?;
        fault.channels(interface)?;
        self.list.insert(self.list.partition_point(|it| it.from_step <= fault.from_step), fault);
        Ok(())
    }

    pub fn is_empty(&self) -> bool {
        self.list.is_empty()
    }

    pub fn lacks_deviations(&self) -> bool {
        self.deviations.is_none() && self.list.iter().any(|it| it.kind == Kind::Noise)
    }
}
