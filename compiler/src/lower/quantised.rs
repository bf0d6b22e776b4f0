//! Graphs that were quantised before export. Their rounding and saturation are executed in `f32`.

use haltere_runtime::operator::{ReduceOp, UnaryOp};

use super::Lowering::{Many, One};
use super::call::size;
use super::convolution::convolve;
use super::{Call, Family};
use crate::net::{DataType, Net, Result, Tensor, invalid};
use crate::onnx::tensor::{integer_range, number_type};

pub(super) const OPERATORS: Family = &[
    ("ConvInteger", One(conv_integer)),
    ("DequantizeLinear", One(dequantise)),
    ("DynamicQuantizeLinear", Many(quantise_dynamically)),
    ("MatMulInteger", One(|c| centred_product(c, [0, 2], [1, 3]))),
    ("QLinearMatMul", One(linear_product)),
    ("QuantizeLinear", One(quantise)),
    ("com.microsoft.DequantizeLinear", One(dequantise)),
    ("com.microsoft.QuantizeLinear", One(quantise)),
];

/// A scale or zero point, spread over the first input: per tensor, per channel or per block.
fn parameter(c: &Call, position: usize) -> Result<Tensor> {
    let (net, x) = (c.net, c.x()?);
    let Some(given) = c.optional(position) else { return net.full(0.0, &[], x.ty) };
    match size(c.int("block_size", 0))? {
        _ if given.len() == 1 => net.reshape(given, &[]),
        0 => c.along(given, c.axis(1)?),
        block if given.rank() == x.rank() => {
            let axis = c.axis(1)?;
            let blocks =
                net.vector((0..x.shape[axis]).map(|i| (i / block) as f64), DataType::Int64)?;
            net.gather(given, axis, &blocks)?.expand(&x.shape)
        }
        _ => invalid!("input {position} cannot have shape {:?}", given.shape),
    }
}

/// Rounds `steps` and saturates it to `ty` around `zero`.
fn saturate(net: &Net, steps: &Tensor, zero: &Tensor, ty: DataType) -> Result<Tensor> {
    let Some((least, most)) = integer_range(ty) else { invalid!("it does not give integers") };
    let rounded = net.unary(UnaryOp::Round, steps)?;
    // The zero point is added last, where the next node's subtraction cancels it.
    net.add(net.clamp(&rounded, net.sub(least, zero)?, net.sub(most, zero)?)?.typed(ty), zero)
}

fn quantise(c: &Call) -> Result<Tensor> {
    let ty = match (c.optional(2), c.int("output_dtype", 0)) {
        (Some(zero), _) => zero.ty,
        (None, 0) => DataType::Uint8,
        (None, code) => number_type(code)?,
    };
    let scale = parameter(c, 1)?;
    saturate(c.net, &c.net.div(c.x()?.typed(scale.ty), scale)?, &parameter(c, 2)?, ty)
}

fn dequantise(c: &Call) -> Result<Tensor> {
    let scale = parameter(c, 1)?;
    c.net.mul(c.net.sub(c.x()?, parameter(c, 2)?)?.typed(scale.ty), scale)
}

fn quantise_dynamically(c: &Call) -> Result<Vec<Tensor>> {
    let (net, x, ty) = (c.net, c.x()?, DataType::Uint8);
    let extreme = |op| Ok::<_, crate::net::Problem>(net.reduce(op, &net.flat(x)?, &[0])?.at(0, 0));
    let (least, most) =
        (net.min(extreme(ReduceOp::Min)?, 0.0)?, net.max(extreme(ReduceOp::Max)?, 0.0)?);
    let span = net.sub(most, &least)?;
    let scale = net.select(&span, net.div(&span, 255.0)?, 1.0)?;
    let zero = net.div(net.unary(UnaryOp::Neg, &least)?, &scale)?;
    let zero = saturate(net, &zero, &net.full(0.0, &[], ty)?, ty)?;
    Ok(vec![saturate(net, &net.div(x, &scale)?, &zero, ty)?, scale, zero])
}

/// An input less its zero point, which if it is a vector lies `from_end` axes before the last.
fn centred(c: &Call, [values, zero]: [usize; 2], from_end: usize) -> Result<Tensor> {
    let centred = match c.optional(zero) {
        Some(zero) => c.net.sub(c.input(values)?, trailing(zero, from_end))?,
        None => c.input(values)?.clone(),
    };
    Ok(centred.typed(DataType::Int32))
}

fn trailing(parameter: &Tensor, axes: usize) -> Tensor {
    match parameter.shape[..] {
        [1] => parameter.at(0, 0),
        [_] => (0..axes).fold(parameter.clone(), |x, _| x.unsqueeze(1)),
        _ => parameter.clone(),
    }
}

fn centred_product(c: &Call, a: [usize; 2], b: [usize; 2]) -> Result<Tensor> {
    c.net.matmul(&centred(c, a, 1)?, &centred(c, b, 0)?)
}

fn linear_product(c: &Call) -> Result<Tensor> {
    let (net, zero) = (c.net, trailing(c.input(7)?, 0));
    let scale = net.mul(trailing(c.input(1)?, 1), trailing(c.input(4)?, 0))?;
    let scale = net.div(scale, trailing(c.input(6)?, 0))?;
    let steps = net.mul(centred_product(c, [0, 2], [3, 5])?.typed(scale.ty), scale)?;
    saturate(net, &steps, &zero, zero.ty)
}

fn conv_integer(c: &Call) -> Result<Tensor> {
    let (_, kernel) = (c.ranked(0, 3..)?, c.ranked(1, 3..)?);
    convolve(c, &centred(c, [0, 2], 0)?, &centred(c, [1, 3], kernel.rank() - 1)?)
}
