//! Normalisation layers. Each subtracts its mean first, as folding that in would lose precision.

use haltere_runtime::operator::{ReduceOp, UnaryOp};

use super::Lowering::{Many, One};
use super::call::{resolve_axes, size};
use super::{Call, Family};
use crate::ir::{DataType, Ir, Result, Tensor, invalid, unsupported};

pub(super) const OPERATORS: Family = &[
    ("BatchNormalization", One(batch)),
    ("GroupNormalization", One(group)),
    ("InstanceNormalization", One(instance)),
    ("LayerNormalization", Many(layer)),
    ("LpNormalization", One(lp)),
    ("MeanVarianceNormalization", One(mean_variance)),
    ("RMSNormalization", One(rms)),
    ("ai.onnx.ml.Scaler", One(scaler)),
];

fn epsilon(c: &Call) -> f64 {
    c.float("epsilon", 1e-5)
}

/// `1 / sqrt(mean(x²) + epsilon)`.
fn inverse_size(ir: &Ir, x: &Tensor, axes: &[usize], epsilon: f64) -> Result<Tensor> {
    let variance = ir.mean(&ir.mul(x, x)?, axes)?;
    ir.div(1.0, ir.unary(UnaryOp::Sqrt, &ir.add(variance, epsilon)?)?)
}

/// `x` with zero mean and unit variance, then the mean and the inverse deviation that it had.
fn standardise(c: &Call, x: &Tensor, axes: &[usize]) -> Result<[Tensor; 3]> {
    let mean = c.ir.mean(x, axes)?;
    let centred = c.ir.sub(x, &mean)?;
    let inverse = inverse_size(c.ir, &centred, axes, epsilon(c))?;
    Ok([c.ir.mul(centred, &inverse)?, mean, inverse])
}

fn axes_from(first: usize, x: &Tensor) -> Vec<usize> {
    (first..x.rank()).collect()
}

/// Applies the scale and bias that inputs 1 and 2 give for each channel.
fn per_channel(c: &Call, x: &Tensor) -> Result<Tensor> {
    c.ir.add(c.ir.mul(x, c.along(c.input(1)?, 1)?)?, c.along(c.input(2)?, 1)?)
}

fn batch(c: &Call) -> Result<Tensor> {
    let (ir, x) = (c.ir, c.ranked(0, 1..)?);
    if c.flag("training_mode") || c.node.output.iter().skip(1).any(|name| !name.is_empty()) {
        unsupported!("it was exported in training mode; call .eval() before exporting");
    }
    let deviation =
        ir.unary(UnaryOp::Sqrt, &ir.add(c.input(4)?.typed(DataType::Double), epsilon(c))?)?;
    let gain = ir.div(c.input(1)?.typed(DataType::Double), deviation)?;
    let centred = ir.sub(x, c.along(c.input(3)?, 1)?)?;
    ir.add(ir.mul(centred, c.along(&gain, 1)?)?, c.along(c.input(2)?, 1)?)
}

fn instance(c: &Call) -> Result<Tensor> {
    let x = c.ranked(0, 2..)?;
    per_channel(c, &standardise(c, x, &axes_from(2, x))?[0])
}

fn group(c: &Call) -> Result<Tensor> {
    let (ir, x, groups) = (c.ir, c.ranked(0, 2..)?, size(c.int("num_groups", 0))?);
    if groups == 0 || x.shape[1] % groups != 0 {
        invalid!("{} channels do not make {groups} groups", x.shape[1]);
    }
    let grouped = ir.reshape(x, &[x.shape[0], groups, x.len() / x.shape[0] / groups])?;
    let [standard, ..] = standardise(c, &grouped, &[2])?;
    if c.input(1)?.len() == x.shape[1] {
        return per_channel(c, &ir.reshape(&standard, &x.shape)?);
    }
    // Before opset 21, there is one scale and bias for each group.
    let per_group = |position| ir.reshape(c.input(position)?, &[groups, 1]);
    ir.reshape(&ir.add(ir.mul(standard, per_group(1)?)?, per_group(2)?)?, &x.shape)
}

fn layer(c: &Call) -> Result<Vec<Tensor>> {
    let [standard, mean, inverse] = standardise(c, c.x()?, &axes_from(c.axis(-1)?, c.x()?))?;
    let scaled = c.ir.mul(standard, c.input(1)?)?;
    let result = c.optional(2).map_or(Ok(scaled.clone()), |bias| c.ir.add(scaled, bias))?;
    Ok(vec![result, mean, inverse])
}

fn rms(c: &Call) -> Result<Tensor> {
    let inverse = inverse_size(c.ir, c.x()?, &axes_from(c.axis(-1)?, c.x()?), epsilon(c))?;
    c.ir.mul(c.ir.mul(c.x()?, inverse)?, c.input(1)?)
}

fn lp(c: &Call) -> Result<Tensor> {
    let (ir, x, axes) = (c.ir, c.x()?, [c.axis(-1)?]);
    let norm = match c.int("p", 2) {
        1 => ir.reduce(ReduceOp::Sum, &ir.unary(UnaryOp::Abs, x)?, &axes)?,
        2 => ir.unary(UnaryOp::Sqrt, &ir.reduce(ReduceOp::Sum, &ir.mul(x, x)?, &axes)?)?,
        p => invalid!("p is {p}"),
    };
    ir.div(x, ir.select(&norm, &norm, 1.0)?)
}

fn mean_variance(c: &Call) -> Result<Tensor> {
    let (ir, x) = (c.ir, c.x()?);
    let axes = resolve_axes(c.ints("axes").unwrap_or(&[0, 2, 3]), x.rank())?;
    let centred = ir.sub(x, ir.mean(x, &axes)?)?;
    let deviation = ir.unary(UnaryOp::Sqrt, &ir.mean(&ir.mul(&centred, &centred)?, &axes)?)?;
    ir.div(centred, ir.add(deviation, c.float("epsilon", 1e-9))?)
}

fn scaler(c: &Call) -> Result<Tensor> {
    let (ir, x) = (c.ir, c.x()?.typed(DataType::Float));
    let vector = |name| ir.vector(c.floats(name), x.ty)?.expand(&x.shape);
    ir.mul(ir.sub(&x, vector("offset")?)?, vector("scale")?)
}
