//! From the network's output to the action: the mapping.

use haltere_backend::program::Curve;
use haltere_runtime::{Channel, Interface};

use super::motion::Motion;
use super::{Channels, FINITE, NUMBER, POSITIVE, constant, each, guess, numbers, show};
use crate::ir::{self, DataType, Ir, Tensor};
use crate::network::{Applied, Network};
use crate::spec::{ActionSpec, Each, Mapping};
use crate::{Error, Spec, limits};

const NAME_THE_MAPPING: &str = "set action.mapping in a --spec file; docs/spec.md explains each";

pub(super) struct Output {
    pub mapping: Mapping,
    /// Why this mapping was taken, if nobody stated it.
    pub guess: Option<&'static str>,
    /// For each number of the raw action, how many values it takes if it is a choice.
    pub raw_choices: Vec<Option<u32>>,
    /// Whether the network gives scores, from which the mapping chooses.
    chooses: bool,
    /// The least and the most of each output, before the mapping.
    clip: Option<[Vec<f32>; 2]>,
    motion: Option<Motion>,
    scale: Option<Vec<f32>>,
    offset: Option<Vec<f32>>,
    table: Vec<Vec<f32>>,
}

pub(super) struct Mapped {
    /// The network's own output or choice.
    pub raw: Tensor,
    pub action: Tensor,
    pub scores: Vec<Tensor>,
    pub commands: Option<Tensor>,
}

impl Output {
    pub fn new(
        network: &Network,
        spec: &Spec,
        task: Option<&Interface>,
    ) -> Result<(Self, Channels), Error> {
        let (given, outputs) = (&spec.action, network.outputs());
        let (mapping, guess) = match (given.mapping, task) {
            (Some(mapping), _) => (mapping, None),
            (None, Some(task)) => {
                let (mapping, why) = guess::mapping(network, task)?;
                (mapping, Some(why))
            }
            (None, None) => (Mapping::Raw, None),
        };
        refuse_stray_keys(given)?;
        let mut output = Self {
            mapping,
            guess,
            raw_choices: network.choices(),
            chooses: false,
            clip: clip(given, outputs)?,
            motion: None,
            scale: numbers("action.scale", &given.scale, outputs, FINITE)?,
            offset: numbers("action.offset", &given.offset, outputs, FINITE)?,
            table: Vec::new(),
        };
        let gives_indices = network.gives_indices();
        let implied = match mapping {
            Mapping::Table => output.read_table(given, gives_indices)?,
            Mapping::Argmax if !gives_indices => output.split_scores(given, network)?,
            _ => output.raw_choices.iter().map(|count| output.channel_for(*count)).collect(),
        };
        if output.chooses && output.clip.is_some() {
            let problem =
                "action.clip would turn different scores into a tie, and so change the choice";
            return Err(Error::spec(problem, "remove action.clip"));
        }
        if let Some(taken) = task.map(|task| task.actions.len()).filter(|&n| n != implied.len()) {
            let problem =
                format!("the policy gives {} actions, but the task takes {taken}", implied.len());
            return Err(Error::spec(
                problem,
                "choose the task that it was trained on, or another --output",
            ));
        }
        let mut implied = with_stated_choices(given, implied)?;
        if mapping == Mapping::Argmax {
            let lows = numbers("action.low", &given.low, implied.len(), NUMBER)?;
            for (channel, low) in implied.iter_mut().zip(lows.unwrap_or_default()) {
                channel.high += first_choice(low);
            }
        }
        let actions = Channels::actions(given, implied)?;
        output.check_against(&actions)?;
        output.motion = Motion::new(spec, mapping, &actions)?;
        Ok((output, actions))
    }

    fn channel_for(&self, choices: Option<u32>) -> Channel<'static> {
        let keeps_index = !matches!(self.mapping, Mapping::Affine | Mapping::Scale | Mapping::Tanh);
        choices
            .filter(|_| keeps_index)
            .map_or(Channel::unbounded(""), |count| Channel::discrete("", count))
    }

    fn split_scores(
        &mut self,
        given: &ActionSpec,
        network: &Network,
    ) -> Result<Vec<Channel<'static>>, Error> {
        let scores = self.raw_choices.len();
        let rows = network.action_tensors().flat_map(|part| {
            let row = part.shape.iter().copied().rfind(|&len| len > 1).unwrap_or(1);
            vec![row; part.len() / row]
        });
        let rows: Vec<_> = rows.collect();
        let branches = match &given.choices {
            None if rows.len() > 1 && !rows.contains(&1) => {
                return Err(Error::spec(
                    format!(
                        "the network gives {} rows of scores, for one choice or for one each",
                        rows.len()
                    ),
                    format!(
                        "in a --spec file, write action.choices = {rows:?} for one each, or [{scores}]"
                    ),
                ));
            }
            None => vec![scores as u32],
            Some(Each::Same(count)) => vec![*count; (scores / (*count as usize).max(1)).max(1)],
            Some(Each::List(counts)) => counts.clone(),
        };
        if scores < 2
            || branches.iter().all(|&count| count == 0)
            || branches.iter().map(|&n| n.max(1) as usize).sum::<usize>() != scores
        {
            return Err(Error::spec(
                format!(
                    "the network gives {scores} numbers, which are not scores for {branches:?} choices"
                ),
                "check the task, action.choices and --output; argmax needs one score for each choice",
            ));
        }
        self.chooses = true;
        self.raw_choices = branches.iter().map(|&count| (count > 0).then_some(count)).collect();
        Ok(self.raw_choices.iter().map(|count| self.channel_for(*count)).collect())
    }

    fn read_table(
        &mut self,
        given: &ActionSpec,
        gives_indices: bool,
    ) -> Result<Vec<Channel<'static>>, Error> {
        let rows = given.table.as_deref().unwrap_or_default();
        let width = match rows.first() {
            Some(Each::List(row)) => limits::CHANNELS.check(row.len().max(1))?,
            _ => 1,
        };
        limits::elements(&[rows.len(), width])?;
        for (index, row) in rows.iter().enumerate() {
            let key = format!("row {index} of action.table");
            self.table.extend(numbers(&key, &Some(row.clone()), width, FINITE)?);
        }
        self.chooses = self.raw_choices.len() > 1 && !gives_indices;
        let choices = match self.raw_choices[..] {
            _ if self.chooses => self.raw_choices.len(),
            [known] => known.map_or(rows.len().max(1), |count| count as usize),
            _ => {
                return Err(Error::spec(
                    "a table takes one choice, but the network makes several",
                    "use the affine mapping, with a scale and offset for each",
                ));
            }
        };
        if rows.len() != choices {
            let problem = format!(
                "action.table has {} rows, but the network has {choices} choices",
                rows.len()
            );
            return Err(Error::spec(problem, "give one row of commands for each choice"));
        }
        self.raw_choices = vec![Some(choices as u32)];
        let extreme = |column: usize, pick: fn(f32, f32) -> f32| {
            self.table.iter().map(|row| row[column]).fold(f32::NAN, pick)
        };
        Ok((0..width)
            .map(|column| {
                Channel::continuous("", "", extreme(column, f32::min), extreme(column, f32::max))
            })
            .collect())
    }

    fn check_against(&self, actions: &Channels) -> Result<(), Error> {
        let is_bounded = |action: &Channel| match self.mapping {
            Mapping::Scale | Mapping::Tanh => action.low.is_finite() && action.high.is_finite(),
            Mapping::Clip if self.guess.is_none() => {
                action.low.is_finite() || action.high.is_finite()
            }
            _ => true,
        };
        if let Some(action) = actions.iter().find(|action| !is_bounded(action)) {
            let problem = format!("the mapping needs bounds, and {:?} has none", action.name);
            return Err(Error::spec(problem, "state action.low and action.high, or pass --env"));
        }
        if self.mapping == Mapping::Argmax {
            let ends = |(action, count): (Channel, &Option<u32>)| {
                let first = first_choice(action.low);
                let first = if action.discrete { first } else { first.min(action.high) };
                (first, first + count.map_or(0.0, |count| count as f32 - 1.0))
            };
            let (first, last): (Vec<_>, Vec<_>) =
                actions.iter().zip(&self.raw_choices).map(ends).unzip();
            actions.check_within("the first choice", &first)?;
            actions.check_within("the last choice", &last)?;
        }
        self.table.iter().try_for_each(|row| actions.check_within("action.table", row))
    }

    pub fn build(
        &self,
        ir: &Ir,
        network: &Applied,
        actions: &Channels,
        observation: &Tensor,
        updates: &mut Vec<(Tensor, Tensor)>,
    ) -> ir::Result<Mapped> {
        ir.label("action mapping");
        let (mut raw, mut scores) = (network.output.clone(), network.scores.clone());
        if let Some([low, high]) = &self.clip {
            raw = ir.clamp(&raw, constant(ir, low)?, constant(ir, high)?)?;
        }
        if self.chooses {
            let widths =
                self.raw_choices.iter().map(|count| count.map_or(1, |count| count as usize));
            let mut parts = raw.split(0, widths);
            scores.clear();
            for (part, _) in
                parts.iter_mut().zip(&self.raw_choices).filter(|(_, count)| count.is_some())
            {
                scores.push(part.clone());
                *part = ir.argmax(part, 0)?.typed(DataType::Float);
            }
            raw = ir.concat(&parts, 0)?;
        }
        let column =
            |get: fn(Channel) -> f32| constant(ir, &actions.iter().map(get).collect::<Vec<_>>());
        let (low, high) = (column(|action| action.low)?, column(|action| action.high)?);
        let mut commands = None;
        let target = match self.mapping {
            Mapping::Raw | Mapping::None | Mapping::Clip => raw.clone(),
            Mapping::Argmax => {
                ir.add(&raw, column(|it| if it.discrete { first_choice(it.low) } else { 0.0 })?)?
            }
            Mapping::Scale | Mapping::Tanh => {
                let is_squashed = self.mapping == Mapping::Tanh;
                let unit = if is_squashed { ir.curve(Curve::Tanh, &raw)? } else { raw.clone() };
                let spread = ir.mul(unit, column(|action| action.high.midpoint(-action.low))?)?;
                ir.add(spread, column(|action| action.low.midpoint(action.high))?)?
            }
            Mapping::Affine => {
                let scaled =
                    ir.mul(&raw, constant(ir, self.scale.as_deref().unwrap_or(&[1.0]))?)?;
                ir.add(scaled, constant(ir, self.offset.as_deref().unwrap_or(&[0.0]))?)?
            }
            Mapping::Table => {
                let table = ir.reshape(
                    &constant(ir, &self.table.concat())?,
                    &[self.table.len(), low.len()],
                )?;
                ir.gather(commands.insert(table), 0, &raw.at(0, 0))?
            }
        };
        let needs_no_bounds = match self.mapping {
            Mapping::Raw | Mapping::Table => true,
            Mapping::None => actions.iter().zip(&self.raw_choices).all(takes_every_choice),
            Mapping::Argmax => actions.iter().all(|action| action.discrete),
            _ => false,
        };
        let action = match &self.motion {
            Some(motion) => motion.build(ir, target, [low, high], observation, updates)?,
            None if needs_no_bounds => target,
            // The guard keeps to stated bounds on a robot, so the image does everywhere.
            None => ir.clamp(&target, low, high)?,
        };
        Ok(Mapped { raw, action, scores, commands })
    }

    pub fn notes(&self) -> Vec<String> {
        let given =
            |values: &Option<Vec<f32>>, default: f32| show(values.as_deref().unwrap_or(&[default]));
        let mut mapping = match self.mapping {
            Mapping::Raw => "raw, so it cannot drive a plant; state action.mapping in a --spec file, or pass --env".into(),
            Mapping::None => "none, the output is the action".into(),
            Mapping::Scale => "scale, from -1..1 to the action's bounds".into(),
            Mapping::Tanh => "tanh, and then from -1..1 to the action's bounds".into(),
            Mapping::Clip => "clip, to the action's bounds".into(),
            Mapping::Affine => format!("affine, with scale {} and offset {}", given(&self.scale, 1.0), given(&self.offset, 0.0)),
            Mapping::Argmax => "argmax, the choice with the highest score".into(),
            Mapping::Table => format!("table, of commands for {} choices", self.table.len()),
        };
        if let Some(why) = self.guess {
            mapping += &format!(" (guessed, following Stable-Baselines3: {why})");
        }
        let clip = self
            .clip
            .iter()
            .map(|[low, high]| format!("output clip: {} to {}", show(low), show(high)));
        let motion = self.motion.iter().flat_map(Motion::notes);
        clip.chain([format!("mapping: {mapping}")]).chain(motion).collect()
    }
}

/// The action that `argmax` gives for the first score.
pub(super) fn first_choice(low: f32) -> f32 {
    if low.is_finite() { low } else { 0.0 }
}

/// Whether an output is an index among `count` choices, all of which are within the bounds.
fn takes_every_choice((action, count): (Channel, &Option<u32>)) -> bool {
    count.is_some_and(|count| action.low <= 0.0 && action.high >= count as f32 - 1.0)
}

/// The least and the most of each of `count` outputs, if the spec limits them.
fn clip(given: &ActionSpec, count: usize) -> Result<Option<[Vec<f32>; 2]>, Error> {
    let size = numbers("action.clip", &given.clip, count, POSITIVE)?;
    let low = numbers("action.clip_low", &given.clip_low, count, NUMBER)?;
    let high = numbers("action.clip_high", &given.clip_high, count, NUMBER)?;
    if size.is_none() && low.is_none() && high.is_none() {
        return Ok(None);
    }
    let size = size.unwrap_or(vec![f32::INFINITY; count]);
    let (low, high) =
        (low.unwrap_or(size.iter().map(|size| -size).collect()), high.unwrap_or(size));
    match low.iter().zip(&high).position(|(low, high)| low >= high) {
        Some(index) => Err(Error::spec(
            format!("action.clip_low and action.clip_high leave output {index} no range"),
            "make clip_low the lesser",
        )),
        None => Ok(Some([low, high])),
    }
}

/// A key that the mapping would ignore is a mistake that moves a motor.
fn refuse_stray_keys(given: &ActionSpec) -> Result<(), Error> {
    let keys = [
        ("scale", given.scale.is_some(), Mapping::Affine, "affine"),
        ("offset", given.offset.is_some(), Mapping::Affine, "affine"),
        ("relative_to", given.relative_to.is_some(), Mapping::Affine, "affine"),
        ("table", given.table.is_some(), Mapping::Table, "table"),
    ];
    if let Some((key, _, _, name)) =
        keys.iter().find(|(_, set, mapping, _)| *set && given.mapping != Some(*mapping))
    {
        return Err(Error::spec(
            format!("action.{key} is used only when action.mapping is {name:?}"),
            NAME_THE_MAPPING,
        ));
    }
    if given.mapping == Some(Mapping::Affine) && given.scale.is_none() && given.offset.is_none() {
        return Err(Error::spec(
            "the affine mapping has no scale or offset",
            "state action.scale, action.offset or both",
        ));
    }
    Ok(())
}

/// Makes discrete the channels that the spec says are, which the network must not contradict.
fn with_stated_choices(
    given: &ActionSpec,
    mut implied: Vec<Channel<'static>>,
) -> Result<Vec<Channel<'static>>, Error> {
    let stated = each("action.choices", &given.choices, implied.len())?.unwrap_or_default();
    for (index, (channel, stated)) in implied.iter_mut().zip(stated).enumerate() {
        match channel.choices() {
            Some(made) if made != stated => {
                let taken =
                    if stated == 0 { "is continuous".into() } else { format!("has {stated}") };
                let problem =
                    format!("the network picks among {made} choices, but action {index} {taken}");
                return Err(Error::spec(
                    problem,
                    "choose the task that it was trained on, or map the choices to commands with action.table",
                ));
            }
            None if stated > 0 => *channel = Channel::discrete("", stated),
            _ => {}
        }
    }
    Ok(implied)
}
