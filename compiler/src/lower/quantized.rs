//! Graphs that were quantized before export. Their rounding and saturation are executed in `f32`.

use haltere_runtime::operator::{ReduceOp, UnaryOp};

use super::Lowering::{Many, One};
use super::call::size;
use super::convolution::convolve;
use super::{Call, Family};
use crate::ir::{DataType, Ir, Result, Tensor, invalid};
use crate::onnx::tensor::{integer_range, number_type};

pub(super) const OPERATORS: Family = &[
    ("ConvInteger", One(conv_integer)),
    ("DequantizeLinear", One(dequantize)),
    ("DynamicQuantizeLinear", Many(quantize_dynamically)),
    ("MatMulInteger", One(|c| centred_product(c, [0, 2], [1, 3]))),
    ("QLinearMatMul", One(linear_product)),
    ("QuantizeLinear", One(quantize)),
    ("com.microsoft.DequantizeLinear", One(dequantize)),
    ("com.microsoft.QuantizeLinear", One(quantize)),
];

/// A scale or zero point, spread over the first input: per tensor, per channel or per block.
fn parameter(c: &Call, position: usize) -> Result<Tensor> {
    let (ir, x) = (c.ir, c.x()?);
    let Some(given) = c.optional(position) else { return ir.full(0.0, &[], x.ty) };
    match size(c.int("block_size", 0))? {
        _ if given.len() == 1 => ir.reshape(given, &[]),
        0 => c.along(given, c.axis(1)?),
        block if given.rank() == x.rank() => {
            let axis = c.axis(1)?;
            let blocks =
                ir.vector((0..x.shape[axis]).map(|i| (i / block) as f64), DataType::Int64)?;
            ir.gather(given, axis, &blocks)?.expand(&x.shape)
        }
        _ => invalid!("input {position} cannot have shape {:?}", given.shape),
    }
}

/// Rounds `steps` and saturates it to `ty` around `zero`.
fn saturate(ir: &Ir, steps: &Tensor, zero: &Tensor, ty: DataType) -> Result<Tensor> {
    let Some((least, most)) = integer_range(ty) else { invalid!("it does not give integers") };
    let rounded = ir.unary(UnaryOp::Round, steps)?;
    // The zero point is added last, where the next node's subtraction cancels it.
    ir.add(ir.clamp(&rounded, ir.sub(least, zero)?, ir.sub(most, zero)?)?.typed(ty), zero)
}

fn quantize(c: &Call) -> Result<Tensor> {
    let ty = match (c.optional(2), c.int("output_dtype", 0)) {
        (Some(zero), _) => zero.ty,
        (None, 0) => DataType::Uint8,
        (None, code) => number_type(code)?,
    };
    let scale = parameter(c, 1)?;
    saturate(c.ir, &c.ir.div(c.x()?.typed(scale.ty), scale)?, &parameter(c, 2)?, ty)
}

fn dequantize(c: &Call) -> Result<Tensor> {
    let scale = parameter(c, 1)?;
    c.ir.mul(c.ir.sub(c.x()?, parameter(c, 2)?)?.typed(scale.ty), scale)
}

fn quantize_dynamically(c: &Call) -> Result<Vec<Tensor>> {
    let (ir, x, ty) = (c.ir, c.x()?, DataType::Uint8);
    let extreme = |op| Ok::<_, crate::ir::Problem>(ir.reduce(op, &ir.flat(x)?, &[0])?.at(0, 0));
    let (least, most) =
        (ir.min(extreme(ReduceOp::Min)?, 0.0)?, ir.max(extreme(ReduceOp::Max)?, 0.0)?);
    let span = ir.sub(most, &least)?;
    let scale = ir.select(&span, ir.div(&span, 255.0)?, 1.0)?;
    let zero = ir.div(ir.unary(UnaryOp::Neg, &least)?, &scale)?;
    let zero = saturate(ir, &zero, &ir.full(0.0, &[], ty)?, ty)?;
    Ok(vec![saturate(ir, &ir.div(x, &scale)?, &zero, ty)?, scale, zero])
}

/// An input less its zero point, which if it is a vector lies `from_end` axes before the last.
fn centred(c: &Call, [values, zero]: [usize; 2], from_end: usize) -> Result<Tensor> {
    let centred = match c.optional(zero) {
        Some(zero) => c.ir.sub(c.input(values)?, trailing(zero, from_end))?,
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
    c.ir.matmul(&centred(c, a, 1)?, &centred(c, b, 0)?)
}

fn linear_product(c: &Call) -> Result<Tensor> {
    let (ir, zero) = (c.ir, trailing(c.input(7)?, 0));
    let scale = ir.mul(trailing(c.input(1)?, 1), trailing(c.input(4)?, 0))?;
    let scale = ir.div(scale, trailing(c.input(6)?, 0))?;
    let steps = ir.mul(centred_product(c, [0, 2], [3, 5])?.typed(scale.ty), scale)?;
    saturate(ir, &steps, &zero, zero.ty)
}

fn conv_integer(c: &Call) -> Result<Tensor> {
    let (_, kernel) = (c.ranked(0, 3..)?, c.ranked(1, 3..)?);
    convolve(c, &centred(c, [0, 2], 0)?, &centred(c, [1, 3], kernel.rank() - 1)?)
}
