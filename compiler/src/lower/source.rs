//! Constants, shapes as values, and changes of type.

use super::Lowering::{General, One};
use super::call::size;
use super::shape::shape_in;
use super::{Call, Family};
use crate::ir::{DataType, Result, Tensor, invalid, unsupported};
use crate::onnx::tensor::{decode, number_type};

pub(super) const OPERATORS: Family = &[
    ("Cast", One(|c| c.ir.cast(c.x()?, number_type(c.int("to", 0))?))),
    ("CastLike", One(|c| c.ir.cast(c.x()?, c.input(1)?.ty))),
    ("Constant", One(constant)),
    ("ConstantOfShape", One(constant_of_shape)),
    ("EyeLike", One(eye)),
    ("Identity", General(|c| Ok(c.inputs.iter().flatten().cloned().map(Into::into).collect()))),
    ("Range", One(range)),
    ("Shape", One(shape)),
    ("Size", One(|c| c.ir.full(c.x()?.len() as f64, &[], DataType::Int64))),
];

fn constant(c: &Call) -> Result<Tensor> {
    let Some(value) = c.node.attribute.first() else { invalid!("it has no value") };
    match (&*value.name, &value.t) {
        ("value", Some(stored)) => decode(c.ir, stored),
        ("value_float", _) => c.ir.full(value.f.into(), &[], DataType::Float),
        ("value_floats", _) => c.ir.vector(c.floats("value_floats"), DataType::Float),
        ("value_int", _) => c.ir.full(value.i as f64, &[], DataType::Int64),
        ("value_ints", _) => c.ir.vector(value.ints.iter().map(|&i| i as f64), DataType::Int64),
        (other, _) => unsupported!("a constant given as {other} is not supported"),
    }
}

fn constant_of_shape(c: &Call) -> Result<Tensor> {
    let value = match c.attribute("value").and_then(|attribute| attribute.t.as_ref()) {
        Some(stored) => c.ir.reshape(&decode(c.ir, stored)?, &[])?,
        None => c.ir.full(0.0, &[], DataType::Float)?,
    };
    value.expand(&shape_in(c, 0)?)
}

/// The type that the `dtype` attribute names, or else `default`.
pub(super) fn result_type(c: &Call, default: DataType) -> Result<DataType> {
    number_type(c.int("dtype", default as i64))
}

fn eye(c: &Call) -> Result<Tensor> {
    let (ir, x) = (c.ir, c.ranked(0, 2..=2)?);
    let above = ir.sub(ir.counting(x.shape[1], 1, 2)?, ir.counting(x.shape[0], 0, 2)?)?;
    Ok(ir.equal(above, c.int("k", 0) as f64)?.typed(result_type(c, x.ty)?))
}

fn range(c: &Call) -> Result<Tensor> {
    let (start, end, step) = (c.known_number(0)?, c.known_number(1)?, c.known_number(2)?);
    // In the inputs' own precision, since the count hangs on the last bit.
    let steps = match c.x()?.ty {
        DataType::Float => f64::from((end - start) as f32) / step,
        _ => (end - start) / step,
    };
    let count = size(steps.ceil().max(0.0) as i64)?;
    c.ir.vector((0..count).map(|i| start + i as f64 * step), c.x()?.ty)
}

fn shape(c: &Call) -> Result<Tensor> {
    let shape = &c.x()?.shape;
    let rank = shape.len() as i64;
    let bound = |name, default| match c.int(name, default) {
        axis @ ..0 => (axis + rank).max(0) as usize,
        axis => axis.min(rank) as usize,
    };
    let lengths = shape.iter().take(bound("end", rank)).skip(bound("start", 0));
    c.ir.vector(lengths.map(|&len| len as f64), DataType::Int64)
}
