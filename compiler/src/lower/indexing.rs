//! Operators that read or write by index. On the device, reading outside an axis is a fault.

use haltere_runtime::operator::BinaryOp;

use super::Lowering::One;
use super::call::{resolve_axis, size};
use super::{Call, Family};
use crate::ir::{DataType, Ir, Problem, Result, Tensor, invalid, row_major, unsupported};

pub(super) const OPERATORS: Family = &[
    ("Compress", One(compress)),
    ("Gather", One(|c| gather(c, c.axis(0)?, c.input(1)?))),
    ("GatherElements", One(gather_elements)),
    ("GatherND", One(gather_nd)),
    ("NonZero", One(non_zero)),
    ("OneHot", One(one_hot)),
    ("Scatter", One(scatter_elements)),
    ("ScatterElements", One(scatter_elements)),
    ("ScatterND", One(scatter_nd)),
    ("ai.onnx.ml.ArrayFeatureExtractor", One(extract_features)),
];

/// Counts indices from the front. One that lies past the end becomes negative.
fn from_front(ir: &Ir, indices: &Tensor, len: usize) -> Result<Tensor> {
    if ir.is_choice_among(indices, len) {
        return Ok(indices.clone());
    }
    let len = len as f64;
    let counted = ir.select(&ir.less(indices, 0.0)?, ir.add(indices, len)?, indices)?;
    ir.select(&ir.less(&counted, len)?, counted, -1.0)
}

fn gather(c: &Call, axis: usize, indices: &Tensor) -> Result<Tensor> {
    c.ir.gather(c.x()?, axis, &from_front(c.ir, indices, c.x()?.shape[axis])?)
}

fn extract_features(c: &Call) -> Result<Tensor> {
    let picked = gather(c, c.ranked(0, 1..)?.rank() - 1, &c.ir.flat(c.input(1)?)?)?;
    Ok(if picked.rank() == 1 { picked.unsqueeze(0) } else { picked })
}

/// The row-major position in `shape` of each set of coordinates, negative if one of them is.
fn flat_positions(ir: &Ir, coordinates: &[Tensor], shape: &[usize]) -> Result<Tensor> {
    let mut position = ir.full(0.0, &[], DataType::Int64)?;
    let mut least = position.clone();
    for (coordinate, stride) in coordinates.iter().zip(row_major(shape)) {
        position = ir.add(position, ir.mul(coordinate, stride as f64)?)?;
        least = ir.min(least, coordinate)?;
    }
    ir.select(&ir.less(least, 0.0)?, -1.0, position)
}

/// For each index, the element of `x` that it names along `axis`, at its own place on the others.
pub(super) fn take_along(ir: &Ir, x: &Tensor, axis: usize, indices: &Tensor) -> Result<Tensor> {
    let fits = |own: usize| own == axis || indices.shape[own] <= x.shape[own];
    if indices.rank() != x.rank() || !(0..x.rank()).all(fits) {
        invalid!("indices of shape {:?} do not fit shape {:?}", indices.shape, x.shape);
    }
    let coordinate = |own: usize| match own == axis {
        true => Ok(indices.clone()),
        false => ir.counting(indices.shape[own], own, x.rank()),
    };
    let coordinates = (0..x.rank()).map(coordinate).collect::<Result<Vec<_>>>()?;
    ir.gather(&ir.flat(x)?, 0, &flat_positions(ir, &coordinates, &x.shape)?)
}

fn gather_elements(c: &Call) -> Result<Tensor> {
    let (x, axis) = (c.x()?, c.axis(0)?);
    take_along(c.ir, x, axis, &from_front(c.ir, c.input(1)?, x.shape[axis])?)
}

/// The first input with the axes that the second indexes merged into one, and positions along it.
fn indexed_rows(c: &Call, batch_axes: usize) -> Result<(Tensor, Tensor)> {
    let (ir, x, indices) = (c.ir, c.ranked(0, 1..)?, c.ranked(1, 1..)?);
    let last = indices.rank() - 1;
    let indexed = batch_axes + indices.shape[last];
    if batch_axes > last || indexed > x.rank() {
        invalid!("indices of shape {:?} do not fit shape {:?}", indices.shape, x.shape);
    }
    let coordinate = |axis: usize| match axis.checked_sub(batch_axes) {
        Some(column) => from_front(ir, &indices.at(last, column), x.shape[axis]),
        None => ir.counting(x.shape[axis], axis, last),
    };
    let coordinates = (0..indexed).map(coordinate).collect::<Result<Vec<_>>>()?;
    let (outer, inner) = x.shape.split_at(indexed);
    let rows = ir.reshape(x, &[&[outer.iter().product()], inner].concat())?;
    Ok((rows, flat_positions(ir, &coordinates, outer)?))
}

fn gather_nd(c: &Call) -> Result<Tensor> {
    let (rows, positions) = indexed_rows(c, size(c.int("batch_dims", 0))?)?;
    c.ir.gather(&rows, 0, &positions)
}

/// Writes each of `updates` along `axis` where its position says, one after the other.
fn scatter(
    c: &Call,
    x: &Tensor,
    axis: usize,
    positions: &Tensor,
    updates: &Tensor,
) -> Result<Tensor> {
    let ir = c.ir;
    let combine = match c.text("reduction", "none") {
        "none" => None,
        "add" => Some(BinaryOp::Add),
        "mul" => Some(BinaryOp::Mul),
        "max" => Some(BinaryOp::Max),
        "min" => Some(BinaryOp::Min),
        other => unsupported!("the reduction {other:?} is not supported"),
    };
    let places = ir.counting(x.shape[axis], axis, x.rank())?;
    (0..positions.shape[axis]).try_fold(x.clone(), |x, turn| {
        let update = updates.narrow(axis, turn, 1);
        let update = combine.map_or(Ok(update.clone()), |op| ir.binary(op, &x, update))?;
        ir.select(&ir.equal(positions.narrow(axis, turn, 1), &places)?, update, x)
    })
}

fn scatter_elements(c: &Call) -> Result<Tensor> {
    let (x, axis, indices) = (c.x()?, c.axis(0)?, c.ranked(1, 1..)?);
    if indices.shape != c.input(2)?.shape || indices.rank() != x.rank() {
        invalid!("indices of shape {:?} do not fit its other inputs", indices.shape);
    }
    if indices.at(axis, 0).shape != x.at(axis, 0).shape {
        unsupported!("indices that cover only part of the other axes are not supported");
    }
    scatter(c, x, axis, &from_front(c.ir, indices, x.shape[axis])?, c.input(2)?)
}

fn scatter_nd(c: &Call) -> Result<Tensor> {
    let (ir, (rows, positions)) = (c.ir, indexed_rows(c, 0)?);
    let updates = ir.reshape(c.input(2)?, &[&[positions.len()], &rows.shape[1..]].concat())?;
    let written = match ir.values(&positions) {
        // An assignment to a slice: each row is taken from the one or the other.
        Some(known) if c.text("reduction", "none") == "none" => {
            let mut sources: Vec<_> = (0..rows.shape[0]).map(|row| row as f64).collect();
            for (update, position) in known.into_iter().enumerate() {
                if position < 0.0 {
                    invalid!("an index is outside its axis");
                }
                sources[position as usize] = (rows.shape[0] + update) as f64;
            }
            ir.gather(&ir.concat(&[rows, updates], 0)?, 0, &ir.vector(sources, DataType::Int64)?)?
        }
        _ => {
            let positions =
                (1..rows.rank()).fold(ir.flat(&positions)?, |p, axis| p.unsqueeze(axis));
            scatter(c, &rows, 0, &positions, &updates)?
        }
    };
    ir.reshape(&written, &c.x()?.shape)
}

fn one_hot(c: &Call) -> Result<Tensor> {
    let (ir, indices) = (c.ir, c.ir.cast(c.x()?, DataType::Int64)?);
    let (depth, values) = (size(c.known_number(1)? as i64)?, ir.reshape(c.input(2)?, &[2])?);
    let axis = resolve_axis(c.int("axis", -1), indices.rank() + 1)?;
    let places = ir.counting(depth, axis, indices.rank() + 1)?;
    let flags = ir.equal(from_front(ir, &indices, depth)?.unsqueeze(axis), places)?;
    match ir.values(&values).as_deref() {
        Some([0.0, 1.0]) => Ok(flags.typed(values.ty)),
        _ => ir.select(&flags, values.at(0, 1), values.at(0, 0)),
    }
}

/// Where an input is not zero, which must be known now as it decides a size.
fn set_positions(c: &Call, position: usize) -> Result<Vec<usize>> {
    let Some(values) = c.ir.values(c.input(position)?) else {
        return Err(Problem::Dynamic("the size of its result depends on the observation".into()));
    };
    Ok((0..values.len()).filter(|&i| values[i] != 0.0).collect())
}

fn non_zero(c: &Call) -> Result<Tensor> {
    let (found, shape) = (set_positions(c, 0)?, &c.x()?.shape);
    let coordinates = (0..shape.len()).flat_map(|axis| {
        let inner: usize = shape[axis + 1..].iter().product();
        found.iter().map(move |position| (position / inner % shape[axis]) as f64)
    });
    c.ir.constant(coordinates.collect(), &[shape.len(), found.len()], DataType::Int64)
}

fn compress(c: &Call) -> Result<Tensor> {
    let kept = c.ir.vector(set_positions(c, 1)?.into_iter().map(|i| i as f64), DataType::Int64)?;
    match c.attribute("axis") {
        Some(_) => c.ir.gather(c.x()?, c.axis(0)?, &kept),
        None => c.ir.gather(&c.ir.flat(c.x()?)?, 0, &kept),
    }
}
