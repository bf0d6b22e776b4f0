//! Activation functions, softmax among them.

use haltere_backend::program::Curve;
use haltere_runtime::operator::{ReduceOp, UnaryOp};

use super::Lowering::One;
use super::{Call, Family};
use crate::ir::{Ir, Result, Tensor, invalid};

pub(super) const OPERATORS: Family = &[
    ("Celu", One(celu)),
    ("Elu", One(|c| elu(c, c.x()?, c.float("alpha", 1.0), 1.0))),
    ("GeGLU", One(|c| c.ir.mul(gelu(c)?, c.input(1)?))),
    ("Gelu", One(gelu)),
    (
        "HardSigmoid",
        One(|c| hard_sigmoid(c.ir, c.x()?, c.float("alpha", 0.2), c.float("beta", 0.5))),
    ),
    ("HardSwish", One(|c| c.ir.mul(c.x()?, hard_sigmoid(c.ir, c.x()?, 1.0 / 6.0, 0.5)?))),
    ("Hardmax", One(hardmax)),
    ("LeakyRelu", One(|c| leaky(c, &c.ir.full(c.float("alpha", 0.01), &[], c.x()?.ty)?))),
    ("LogSoftmax", One(log_softmax)),
    ("Mish", One(|c| c.ir.curve(Curve::Mish, c.x()?))),
    ("PRelu", One(|c| leaky(c, c.input(1)?))),
    ("Relu", One(|c| c.ir.unary(UnaryOp::Relu, c.x()?))),
    ("Selu", One(|c| elu(c, c.x()?, c.float("alpha", 1.673_263_2), c.float("gamma", 1.050_701)))),
    ("Shrink", One(shrink)),
    ("Sigmoid", One(|c| c.ir.curve(Curve::Sigmoid, c.x()?))),
    ("Softmax", One(|c| c.ir.softmax(c.x()?, &softmax_axes(c)?))),
    ("Softplus", One(|c| c.ir.curve(Curve::Softplus, c.x()?))),
    ("Softsign", One(|c| c.ir.div(c.x()?, c.ir.add(c.ir.unary(UnaryOp::Abs, c.x()?)?, 1.0)?))),
    ("SwiGLU", One(|c| c.ir.mul(swish(c)?, c.input(1)?))),
    ("Swish", One(swish)),
    ("Tanh", One(|c| c.ir.curve(Curve::Tanh, c.x()?))),
    ("ThresholdedRelu", One(thresholded)),
    ("com.microsoft.Gelu", One(gelu)),
];

fn elu(c: &Call, x: &Tensor, alpha: f64, gain: f64) -> Result<Tensor> {
    if !(alpha * gain).is_finite() {
        invalid!("its attributes are not finite");
    }
    c.ir.curve(Curve::Elu { alpha: alpha as f32, gain: gain as f32 }, x)
}

fn celu(c: &Call) -> Result<Tensor> {
    let alpha = c.float("alpha", 1.0);
    if alpha <= 0.0 {
        invalid!("alpha is {alpha}");
    }
    elu(c, &c.ir.div(c.x()?, alpha)?, 1.0, alpha)
}

fn gelu(c: &Call) -> Result<Tensor> {
    let through_tanh = c.text("approximate", "none") == "tanh";
    c.ir.curve(if through_tanh { Curve::GeluTanh } else { Curve::Gelu }, c.x()?)
}

pub(super) fn hard_sigmoid(ir: &Ir, x: &Tensor, alpha: f64, beta: f64) -> Result<Tensor> {
    ir.clamp(&ir.add(ir.mul(x, alpha)?, beta)?, 0.0, 1.0)
}

fn leaky(c: &Call, slope: &Tensor) -> Result<Tensor> {
    let (ir, x) = (c.ir, c.x()?);
    let sloped = ir.mul(x, slope)?;
    match ir.values(slope) {
        Some(slopes) if slopes.iter().all(|&slope| slope <= 1.0) => ir.max(x, sloped),
        _ => ir.select(&ir.less(x, 0.0)?, sloped, x),
    }
}

fn shrink(c: &Call) -> Result<Tensor> {
    let (ir, x) = (c.ir, c.x()?);
    let shrunk = ir.sub(x, ir.mul(ir.unary(UnaryOp::Sign, x)?, c.float("bias", 0.0))?)?;
    ir.select(&ir.less_equal(ir.unary(UnaryOp::Abs, x)?, c.float("lambd", 0.5))?, 0.0, shrunk)
}

fn swish(c: &Call) -> Result<Tensor> {
    let gate = c.ir.curve(Curve::Sigmoid, &c.ir.mul(c.x()?, c.float("alpha", 1.0))?)?;
    c.ir.mul(c.x()?, gate)
}

fn thresholded(c: &Call) -> Result<Tensor> {
    c.ir.select(&c.ir.less_equal(c.x()?, c.float("alpha", 1.0))?, 0.0, c.x()?)
}

/// Before opset 13, everything from the axis on counts as one.
fn softmax_axes(c: &Call) -> Result<Vec<usize>> {
    Ok(if c.opset() < 13 { (c.axis(1)?..c.x()?.rank()).collect() } else { vec![c.axis(-1)?] })
}

fn log_softmax(c: &Call) -> Result<Tensor> {
    let (ir, axes) = (c.ir, softmax_axes(c)?);
    let (shifted, _) = ir.below_max(c.x()?, &axes)?;
    let sum = ir.reduce(ReduceOp::Sum, &ir.unary(UnaryOp::Exp, &shifted)?, &axes)?;
    ir.sub(shifted, ir.unary(UnaryOp::Log, &sum)?)
}

fn hardmax(c: &Call) -> Result<Tensor> {
    let (ir, x, axes) = (c.ir, c.x()?, softmax_axes(c)?);
    let (axis, end) = (axes[0], axes[0] + axes.len());
    let len = x.shape[axis..end].iter().product();
    let merged = ir.reshape(x, &[&x.shape[..axis], &[len], &x.shape[end..]].concat())?;
    let flags = ir.equal(ir.argmax(&merged, axis)?, ir.counting(len, axis, merged.rank())?)?;
    ir.reshape(&flags.typed(x.ty), &x.shape)
}
