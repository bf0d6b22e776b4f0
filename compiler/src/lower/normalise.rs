//! Normalisation layers. Each subtracts its mean first, as folding that in would lose precision.

use haltere_runtime::operator::{ReduceOp, UnaryOp};

use super::Lowering::{Many, One};
use super::call::{resolve_axes, size};
use super::{Call, Family};
use crate::net::{DataType, Net, Result, Tensor, invalid, unsupported};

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
fn inverse_size(net: &Net, x: &Tensor, axes: &[usize], epsilon: f64) -> Result<Tensor> {
    let variance = net.mean(&net.mul(x, x)?, axes)?;
    net.div(1.0, net.unary(UnaryOp::Sqrt, &net.add(variance, epsilon)?)?)
}

/// `x` with zero mean and unit variance, then the mean and the inverse deviation that it had.
fn standardise(c: &Call, x: &Tensor, axes: &[usize]) -> Result<[Tensor; 3]> {
    let mean = c.net.mean(x, axes)?;
    let centred = c.net.sub(x, &mean)?;
    let inverse = inverse_size(c.net, &centred, axes, epsilon(c))?;
    Ok([c.net.mul(centred, &inverse)?, mean, inverse])
}

fn axes_from(first: usize, x: &Tensor) -> Vec<usize> {
    (first..x.rank()).collect()
}

/// Applies the scale and bias that inputs 1 and 2 give for each channel.
fn per_channel(c: &Call, x: &Tensor) -> Result<Tensor> {
    c.net.add(c.net.mul(x, c.along(c.input(1)?, 1)?)?, c.along(c.input(2)?, 1)?)
}

fn batch(c: &Call) -> Result<Tensor> {
    let (net, x) = (c.net, c.ranked(0, 1..)?);
    if c.flag("training_mode") || c.node.output.iter().skip(1).any(|name| !name.is_empty()) {
        unsupported!("it was exported in training mode; call .eval() before exporting");
    }
    let deviation =
        net.unary(UnaryOp::Sqrt, &net.add(c.input(4)?.typed(DataType::Double), epsilon(c))?)?;
    let gain = net.div(c.input(1)?.typed(DataType::Double), deviation)?;
    let centred = net.sub(x, c.along(c.input(3)?, 1)?)?;
    net.add(net.mul(centred, c.along(&gain, 1)?)?, c.along(c.input(2)?, 1)?)
}

fn instance(c: &Call) -> Result<Tensor> {
    let x = c.ranked(0, 2..)?;
    per_channel(c, &standardise(c, x, &axes_from(2, x))?[0])
}

fn group(c: &Call) -> Result<Tensor> {
    let (net, x, groups) = (c.net, c.ranked(0, 2..)?, size(c.int("num_groups", 0))?);
    if groups == 0 || x.shape[1] % groups != 0 {
        invalid!("{} channels do not make {groups} groups", x.shape[1]);
    }
    let grouped = net.reshape(x, &[x.shape[0], groups, x.len() / x.shape[0] / groups])?;
    let [standard, ..] = standardise(c, &grouped, &[2])?;
    if c.input(1)?.len() == x.shape[1] {
        return per_channel(c, &net.reshape(&standard, &x.shape)?);
    }
    // Before opset 21, there is one scale and bias for each group.
    let per_group = |position| net.reshape(c.input(position)?, &[groups, 1]);
    net.reshape(&net.add(net.mul(standard, per_group(1)?)?, per_group(2)?)?, &x.shape)
}

fn layer(c: &Call) -> Result<Vec<Tensor>> {
    let [standard, mean, inverse] = standardise(c, c.x()?, &axes_from(c.axis(-1)?, c.x()?))?;
    let scaled = c.net.mul(standard, c.input(1)?)?;
    let result = c.optional(2).map_or(Ok(scaled.clone()), |bias| c.net.add(scaled, bias))?;
    Ok(vec![result, mean, inverse])
}

fn rms(c: &Call) -> Result<Tensor> {
    let inverse = inverse_size(c.net, c.x()?, &axes_from(c.axis(-1)?, c.x()?), epsilon(c))?;
    c.net.mul(c.net.mul(c.x()?, inverse)?, c.input(1)?)
}

fn lp(c: &Call) -> Result<Tensor> {
    let (net, x, axes) = (c.net, c.x()?, [c.axis(-1)?]);
    let norm = match c.int("p", 2) {
        1 => net.reduce(ReduceOp::Sum, &net.unary(UnaryOp::Abs, x)?, &axes)?,
        2 => net.unary(UnaryOp::Sqrt, &net.reduce(ReduceOp::Sum, &net.mul(x, x)?, &axes)?)?,
        p => invalid!("p is {p}"),
    };
    net.div(x, net.select(&norm, &norm, 1.0)?)
}

fn mean_variance(c: &Call) -> Result<Tensor> {
    let (net, x) = (c.net, c.x()?);
    let axes = resolve_axes(c.ints("axes").unwrap_or(&[0, 2, 3]), x.rank())?;
    let centred = net.sub(x, net.mean(x, &axes)?)?;
    let deviation = net.unary(UnaryOp::Sqrt, &net.mean(&net.mul(&centred, &centred)?, &axes)?)?;
    net.div(centred, net.add(deviation, c.float("epsilon", 1e-9))?)
}

fn scaler(c: &Call) -> Result<Tensor> {
    let (net, x) = (c.net, c.x()?.typed(DataType::Float));
    let vector = |name| net.vector(c.floats(name), x.ty)?.expand(&x.shape);
    net.mul(net.sub(&x, vector("offset")?)?, vector("scale")?)
}
