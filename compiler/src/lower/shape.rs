//! Operators that reshape, slice, join and pad.

use super::Lowering::{Many, One};
use super::call::{resolve_axes, resolve_axis, size, sizes};
use super::{Call, Family};
use crate::ir::{DataType, Result, Tensor, common_shape, invalid};
use crate::limits;

pub(super) const OPERATORS: Family = &[
    ("Concat", One(|c| c.ir.concat(&c.all()?, joining_axis(c)?))),
    ("Expand", One(expand)),
    ("Flatten", One(flatten)),
    ("Pad", One(pad)),
    ("Reshape", One(reshape)),
    ("Slice", One(slice)),
    ("Split", Many(split)),
    ("Squeeze", One(squeeze)),
    ("Tile", One(tile)),
    ("Transpose", One(transpose)),
    ("Trilu", One(triangle)),
    ("Unsqueeze", One(unsqueeze)),
];

/// PyTorch joins empty tensors of any rank, so the axis is one of the first that holds something.
fn joining_axis(c: &Call) -> Result<usize> {
    let rank = c.all()?.iter().find(|part| part.len() > 0).unwrap_or(c.x()?).rank();
    resolve_axis(c.int("axis", 0), rank)
}

/// The shape that an input spells out.
pub(super) fn shape_in(c: &Call, position: usize) -> Result<Vec<usize>> {
    limits::AXES.check(c.input(position)?.len())?;
    sizes(&c.known_ints(position)?)
}

fn expand(c: &Call) -> Result<Tensor> {
    c.x()?.expand(&common_shape(&[&c.x()?.shape, &shape_in(c, 1)?])?)
}

fn flatten(c: &Call) -> Result<Tensor> {
    let x = c.x()?;
    let axis = if c.int("axis", 1) == x.rank() as i64 { x.rank() } else { c.axis(1)? };
    c.ir.reshape(x, &[x.shape[..axis].iter().product(), x.shape[axis..].iter().product()])
}

fn reshape(c: &Call) -> Result<Tensor> {
    let (x, wanted) = (c.x()?, c.known_ints(1)?);
    limits::AXES.check(wanted.len())?;
    let length = |(axis, &length): (usize, &i64)| match length {
        -1 => Ok(1),
        0 if !c.flag("allowzero") && axis < x.rank() => Ok(x.shape[axis]),
        _ => size(length),
    };
    let mut shape = wanted.iter().enumerate().map(length).collect::<Result<Vec<_>>>()?;
    if let Some(open) = wanted.iter().position(|&length| length == -1) {
        shape[open] = x.len() / limits::elements(&shape)?.max(1);
    }
    c.ir.reshape(x, &shape)
}

fn slice(c: &Call) -> Result<Tensor> {
    let (starts, ends) = (c.required_list("starts", 1)?, c.required_list("ends", 2)?);
    let axes = c.list("axes", 3)?.unwrap_or_else(|| (0..starts.len() as i64).collect());
    let steps = c.list("steps", 4)?.unwrap_or_else(|| vec![1; starts.len()]);
    if [ends.len(), axes.len(), steps.len()] != [starts.len(); 3] || steps.contains(&0) {
        invalid!("its starts, ends, axes and steps do not fit together");
    }
    let mut x = c.x()?.clone();
    for (i, axis) in resolve_axes(&axes, x.rank())?.into_iter().enumerate() {
        let (len, step) = (x.shape[axis] as i64, steps[i].clamp(-(1 << 30), 1 << 30));
        let from_front = |index: i64| if index < 0 { index + len } else { index };
        let (start, end) = (from_front(starts[i]), from_front(ends[i]));
        let (start, distance) = match step {
            1.. => (start.clamp(0, len), end.clamp(0, len) - start.clamp(0, len)),
            _ => {
                let start = start.max(0).min(len - 1);
                (start, start - end.clamp(-1, len - 1))
            }
        };
        let count = (distance.max(0) as usize).div_ceil(step.unsigned_abs() as usize);
        x = x.step_by(axis, start.max(0) as usize, count, step as isize);
    }
    Ok(x)
}

/// Cuts `x` into pieces of `lengths` along `axis`.
pub(super) fn cut(x: &Tensor, axis: usize, lengths: &[usize]) -> Result<Vec<Tensor>> {
    limits::NODES.check(lengths.len())?;
    if lengths.iter().sum::<usize>() != x.shape[axis] {
        invalid!("pieces of {lengths:?} do not make an axis of length {}", x.shape[axis]);
    }
    Ok(x.split(axis, lengths.iter().copied()))
}

/// The lengths of `count` pieces of `total`, each `each` long while that lasts.
pub(super) fn even_pieces(total: usize, each: usize, count: usize) -> Vec<usize> {
    (0..count).map(|piece| each.min(total.saturating_sub(piece * each))).collect()
}

fn split(c: &Call) -> Result<Vec<Tensor>> {
    let (x, axis, count) = (c.x()?, c.axis(0)?, c.node.output.len().max(1));
    let lengths = match c.list("split", 1)? {
        Some(lengths) if !lengths.is_empty() => sizes(&lengths)?,
        _ => even_pieces(x.shape[axis], x.shape[axis].div_ceil(count), count),
    };
    cut(x, axis, &lengths)
}

fn squeeze(c: &Call) -> Result<Tensor> {
    let x = c.x()?;
    let axes = match c.list("axes", 1)? {
        Some(axes) if !axes.is_empty() => resolve_axes(&axes, x.rank())?,
        _ => (0..x.rank()).filter(|&axis| x.shape[axis] == 1).collect(),
    };
    if axes.iter().any(|&axis| x.shape[axis] != 1) {
        invalid!("axes {axes:?} of shape {:?} cannot be squeezed", x.shape);
    }
    Ok(x.permute(&(0..x.rank()).filter(|axis| !axes.contains(axis)).collect::<Vec<_>>()))
}

fn unsqueeze(c: &Call) -> Result<Tensor> {
    let (x, axes) = (c.x()?, c.required_list("axes", 1)?);
    let mut axes = resolve_axes(&axes, limits::AXES.check(x.rank() + axes.len())?)?;
    axes.sort_unstable();
    Ok(axes.into_iter().fold(x.clone(), |x, axis| x.unsqueeze(axis)))
}

fn transpose(c: &Call) -> Result<Tensor> {
    let x = c.x()?;
    let order = match c.ints("perm") {
        Some(order) => resolve_axes(order, x.rank())?,
        None => (0..x.rank()).rev().collect(),
    };
    if order.len() != x.rank() {
        invalid!("{order:?} does not order {} axes", x.rank());
    }
    Ok(x.permute(&order))
}

fn tile(c: &Call) -> Result<Tensor> {
    let (x, repeats) = (c.x()?, shape_in(c, 1)?);
    if repeats.len() != x.rank() {
        invalid!("{repeats:?} does not repeat {} axes", x.rank());
    }
    let spread = x.strided(x.axes().zip(&repeats).flat_map(|(axis, &times)| [(times, 0), axis]));
    limits::elements(&spread.shape)?;
    c.ir.reshape(&spread, &spread.shape.chunks(2).map(|pair| pair[0] * pair[1]).collect::<Vec<_>>())
}

fn triangle(c: &Call) -> Result<Tensor> {
    let (ir, x) = (c.ir, c.ranked(0, 2..)?);
    let position = |axis: usize| ir.counting(x.shape[x.rank() - 2 + axis], axis, 2);
    let above = ir.sub(position(1)?, position(0)?)?;
    let shift = c.optional(1).map_or(Ok(0.0), |_| c.known_number(1))?;
    let upper = c.int("upper", 1) != 0;
    ir.select(
        &if upper { ir.less_equal(shift, above)? } else { ir.less_equal(above, shift)? },
        x,
        0.0,
    )
}

fn pad(c: &Call) -> Result<Tensor> {
    let (ir, mut x, pads) = (c.ir, c.x()?.clone(), c.required_list("pads", 1)?);
    let axes = c.list("axes", 3)?.unwrap_or_else(|| (0..x.rank() as i64).collect());
    if pads.len() != 2 * axes.len() {
        invalid!("pads {pads:?} do not fit {} axes", axes.len());
    }
    let value = match c.optional(2) {
        Some(value) if value.len() > 0 => ir.reshape(value, &[])?,
        _ => ir.full(c.float("value", 0.0), &[], x.ty)?,
    };
    for (i, axis) in resolve_axes(&axes, x.rank())?.into_iter().enumerate() {
        let sides = [pads[i], pads[i + axes.len()]];
        let cuts = sizes(&sides.map(|side| side.saturating_neg().max(0)))?;
        let (before, after) = (size(sides[0].max(0))?, size(sides[1].max(0))?);
        let mode = c.text("mode", "constant");
        if mode == "constant" {
            x = ir.pad(&x, axis, [before, after], &value)?;
        }
        let len = size(x.shape[axis] as i64 - (cuts[0] + cuts[1]) as i64)?;
        x = x.narrow(axis, cuts[0], len);
        let source: fn(i64, i64) -> i64 = match mode {
            "constant" => continue,
            _ if len == 0 => invalid!("an empty axis cannot be padded from itself"),
            "edge" => |at, len| at.clamp(0, len - 1),
            "wrap" => |at, len| at.rem_euclid(len),
            "reflect" => {
                |at, len| len - 1 - (at.rem_euclid((2 * len - 2).max(1)) - (len - 1)).abs()
            }
            other => invalid!("mode cannot be {other:?}"),
        };
        let sources =
            (-(before as i64)..(len + after) as i64).map(|at| source(at, len as i64) as f64);
        x = ir.gather(&x, axis, &ir.vector(sources, DataType::Int64)?)?;
    }
    Ok(x)
}
