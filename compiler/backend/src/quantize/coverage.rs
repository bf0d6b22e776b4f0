//! What a policy itself says of the observations that it expects, against what a log has shown.
//!
//! A log of steady control never shows a push. The policy does: in its stated ranges, its
//! normaliser, and the size of its first weights.

use haltere_runtime::Channel;

use super::calibrate::Ranges;
use super::probe::Probe;
use crate::plan::Plan;
use crate::program::{Ports, Program, Slice};
use crate::{Description, Error};

/// How many of a normaliser's deviations are expected either side of its mean.
const DEVIATIONS: f32 = 4.0;
/// The same without one, where a deviation is what gives the first layer's sums a deviation of 1.
const IMPLIED_DEVIATIONS: f32 = 2.5;
/// A clip further out than this is a guard against nonsense, and says nothing about the range.
const FURTHEST_CLIP: f32 = 20.0;
/// A log that covers less than this share of an expected range covers only a sliver.
const SLIVER: f32 = 0.5;
/// Each observation takes a few steps to probe. A wider input is a picture, with stated ranges.
const MOST_PROBED: usize = 1024;

type Span = [f32; 2];

fn union([a, b]: Span, [c, d]: Span) -> Span {
    [a.min(c), b.max(d)]
}

fn around(centre: f32, reach: f32) -> Span {
    [centre - reach, centre + reach]
}

struct Column {
    /// The middle of what the log showed.
    middle: f32,
    /// What all observations may be spread over at once, if the log does not stand for that.
    spread: Option<Span>,
    /// How far this one may go alone.
    ends: Span,
    is_discrete: bool,
    is_sliver: bool,
}

/// Each observation's range, as a log and the policy together give it.
pub struct Coverage(Vec<Column>);

impl Coverage {
    /// Probes the policy about the middle of `rows`, of which there is at least one.
    pub fn new(
        program: &Program,
        ports: &Ports,
        description: &Description,
        rows: &[f32],
    ) -> Result<Self, Error> {
        let (plan, width) = (Plan::new(program, ports)?, description.observations.len());
        if rows.is_empty() || !rows.len().is_multiple_of(width) {
            return Err(Error::Calibration { width, values: rows.len() });
        }
        let mut seen = Ranges::new(width);
        rows.chunks(width).for_each(|row| seen.include(row));
        let seen: Vec<Span> = seen.0.iter().map(|ends| ends.map(|end| end as f32)).collect();
        let middle = |(&[low, high], channel): (&Span, &Channel)| {
            if channel.discrete { low } else { f32::midpoint(low, high) }
        };
        let middles: Vec<_> = seen.iter().zip(&description.observations).map(middle).collect();
        let mut entrance = Entrance::new(Probe::new(&plan, description)?, &middles);

        let column = |(index, channel): (usize, &Channel)| {
            let (seen, stated) = (seen[index], [channel.low, channel.high]);
            let is_stated = (channel.high - channel.low).is_finite();
            let (expected, clip) = match &mut entrance {
                _ if is_stated => (stated, stated),
                Some(entrance) if !channel.discrete => {
                    entrance.expects(index, seen).unwrap_or((seen, seen))
                }
                _ => (seen, seen),
            };
            let allowed = |span: Span| span.map(|end| end.max(channel.low).min(channel.high));
            let [low, high] = allowed(expected);
            let is_sliver = seen[1].min(high) - seen[0].max(low) < SLIVER * (high - low);
            Column {
                middle: middles[index],
                spread: (is_stated || is_sliver).then_some([low, high]),
                ends: union(seen, allowed(union(expected, clip))),
                is_discrete: channel.discrete,
                is_sliver,
            }
        };
        Ok(Self(description.observations.iter().enumerate().map(column).collect()))
    }

    /// The observations of whose expected range the log covers only a sliver.
    pub fn slivers(&self) -> impl Iterator<Item = usize> {
        (0..self.0.len()).filter(|&index| self.0[index].is_sliver)
    }

    /// Rows in which one observation at a time goes as far as it may.
    pub fn extreme_rows(&self) -> Vec<f32> {
        // Beyond that many, several go at once, which bounds the memory.
        let turns = self.0.len().min(MOST_PROBED / 4);
        let row = |(turn, end): (usize, usize)| {
            let value = move |(index, column): (usize, &Column)| {
                if index % turns == turn { column.ends[end] } else { column.middle }
            };
            self.0.iter().enumerate().map(value)
        };
        (0..turns).flat_map(|turn| [(turn, 0), (turn, 1)]).flat_map(row).collect()
    }

    /// Rows like those of `log`, with each observation that it does not stand for spread over its
    /// expected range. Other `numbers` give other rows. Empty if the log stands for all.
    pub fn spread_rows(&self, log: &[f32], numbers: std::ops::Range<usize>) -> Vec<f32> {
        if self.0.iter().all(|column| column.spread.is_none()) {
            return Vec::new();
        }
        let stride = (log.len() / self.0.len() / numbers.len()).max(1);
        let given = log.chunks(self.0.len()).step_by(stride).cycle();
        let row = |(number, given): (usize, &[f32])| -> Vec<f32> {
            let value = |(index, (column, &value)): (usize, (&Column, &f32))| {
                let Some([low, high]) = column.spread else { return value };
                // Multiples of an irrational number spread evenly, with another for each column.
                let share = (number as f64 * (index as f64 + 2.3).sqrt()).fract() as f32;
                let value = low + share * (high - low);
                if column.is_discrete { value.round() } else { value }
            };
            self.0.iter().zip(given).enumerate().map(value).collect()
        };
        numbers.zip(given).flat_map(row).collect()
    }
}

/// How observations enter the policy's layers, about one point.
struct Entrance<'a> {
    probe: Probe<'a>,
    point: Vec<f32>,
    /// Each layer's input and output, and their values at that point.
    layers: Vec<[(Slice, Vec<f32>); 2]>,
}

impl<'a> Entrance<'a> {
    fn new(mut probe: Probe<'a>, point: &[f32]) -> Option<Self> {
        probe.step(point, true).ok().filter(|()| point.len() <= MOST_PROBED)?;
        let read = |(_, input, out)| [input, out].map(|it| (it, probe.values(it).to_vec()));
        let layers = probe.layers().into_iter().map(read).collect();
        Some(Self { probe, point: point.to_vec(), layers })
    }

    fn step(&mut self, index: usize, value: f32) -> Option<()> {
        let kept = std::mem::replace(&mut self.point[index], value);
        let stepped = self.probe.step(&self.point, true);
        self.point[index] = kept;
        stepped.ok()
    }

    /// The range that the policy expects of one observation, and the one that it clips it to.
    fn expects(&mut self, index: usize, [low, high]: Span) -> Option<(Span, Span)> {
        let x = self.point[index];
        let nudge = ((high - low) / 8.0).max(x.abs() / 256.0).max(1e-3);
        self.step(index, x + nudge)?;
        let slopes = |(slice, before): &(Slice, Vec<f32>)| -> Vec<f32> {
            let pairs = self.probe.values(*slice).iter().zip(before);
            pairs.map(|(after, before)| (after - before) / nudge).collect()
        };
        let [input, output] = self.layers.iter().find(|[it, _]| self.probe.values(it.0) != it.1)?;
        let squares = slopes(output).iter().map(|slope| slope * slope).sum::<f32>();
        let gain = (squares * input.1.len() as f32 / output.1.len() as f32).sqrt();
        let mut expected = around(x, IMPLIED_DEVIATIONS / gain);

        // The layer's input that follows it most closely, which a normaliser would have written.
        let slopes = slopes(input).into_iter().enumerate();
        let (place, slope) = slopes.max_by(|a, b| a.1.abs().total_cmp(&b.1.abs()))?;
        let (slice, z) = (input.0, input.1[place]);
        let source = |value: f32| x + (value - z) / slope;
        let mut result =
            |value: f32| self.step(index, source(value)).map(|()| self.probe.values(slice)[place]);
        let is_affine =
            [-0.5, 0.5].iter().all(|&it| result(it).is_some_and(|got| (got - it).abs() < 0.05));
        let mut clip = [low, high];
        if is_affine {
            if (slope - 1.0).abs() > 0.01 || z != x {
                expected = union(expected, around(source(0.0), DEVIATIONS / slope.abs()));
            }
            let ends = [-2.0, 2.0].map(|side| result(side * FURTHEST_CLIP));
            let ends = ends.into_iter().flatten().filter(|end| end.abs() <= FURTHEST_CLIP);
            clip = ends.fold(clip, |clip, end| union(clip, [source(end); 2]));
        }
        (expected[1] - expected[0]).is_finite().then_some((expected, clip))
    }
}
