//! Activation functions, softmax among them.

use haltere_backend::program::Curve;
use haltere_runtime::operator::{ReduceOp, UnaryOp};

use super::Lowering::One;
use super::{Call, Family};
use crate::net::{Net, Result, Tensor, invalid};

pub(super) const OPERATORS: Family = &[
    ("Celu", One(celu)),
    ("Elu", One(|c| elu(c, c.x()?, c.float("alpha", 1.0), 1.0))),
    ("GeGLU", One(|c| c.net.mul(gelu(c)?, c.input(1)?))),
    ("Gelu", One(gelu)),
    (
        "HardSigmoid",
        One(|c| hard_sigmoid(c.net, c.x()?, c.float("alpha", 0.2), c.float("beta", 0.5))),
    ),
    ("HardSwish", One(|c| c.net.mul(c.x()?, hard_sigmoid(c.net, c.x()?, 1.0 / 6.0, 0.5)?))),
    ("Hardmax", One(hardmax)),
    ("LeakyRelu", One(|c| leaky(c, &c.net.full(c.float("alpha", 0.01), &[], c.x()?.ty)?))),
    ("LogSoftmax", One(log_softmax)),
    ("Mish", One(|c| c.net.curve(Curve::Mish, c.x()?))),
    ("PRelu", One(|c| leaky(c, c.input(1)?))),
    ("Relu", One(|c| c.net.unary(UnaryOp::Relu, c.x()?))),
    ("Selu", One(|c| elu(c, c.x()?, c.float("alpha", 1.673_263_2), c.float("gamma", 1.050_701)))),
    ("Shrink", One(shrink)),
    ("Sigmoid", One(|c| c.net.curve(Curve::Sigmoid, c.x()?))),
    ("Softmax", One(|c| c.net.softmax(c.x()?, &softmax_axes(c)?))),
    ("Softplus", One(|c| c.net.curve(Curve::Softplus, c.x()?))),
    ("Softsign", One(|c| c.net.div(c.x()?, c.net.add(c.net.unary(UnaryOp::Abs, c.x()?)?, 1.0)?))),
    ("SwiGLU", One(|c| c.net.mul(swish(c)?, c.input(1)?))),
    ("Swish", One(swish)),
    ("Tanh", One(|c| c.net.curve(Curve::Tanh, c.x()?))),
    ("ThresholdedRelu", One(thresholded)),
    ("com.microsoft.Gelu", One(gelu)),
];

fn elu(c: &Call, x: &Tensor, alpha: f64, gain: f64) -> Result<Tensor> {
    if !(alpha * gain).is_finite() {
        invalid!("its attributes are not finite");
    }
    c.net.curve(Curve::Elu { alpha: alpha as f32, gain: gain as f32 }, x)
}

fn celu(c: &Call) -> Result<Tensor> {
    let alpha = c.float("alpha", 1.0);
    if alpha <= 0.0 {
        invalid!("alpha is {alpha}");
    }
    elu(c, &c.net.div(c.x()?, alpha)?, 1.0, alpha)
}

fn gelu(c: &Call) -> Result<Tensor> {
    let through_tanh = c.text("approximate", "none") == "tanh";
    c.net.curve(if through_tanh { Curve::GeluTanh } else { Curve::Gelu }, c.x()?)
}

pub(super) fn hard_sigmoid(net: &Net, x: &Tensor, alpha: f64, beta: f64) -> Result<Tensor> {
    net.clamp(&net.add(net.mul(x, alpha)?, beta)?, 0.0, 1.0)
}

fn leaky(c: &Call, slope: &Tensor) -> Result<Tensor> {
    let (net, x) = (c.net, c.x()?);
    let sloped = net.mul(x, slope)?;
    match net.values(slope) {
        Some(slopes) if slopes.iter().all(|&slope| slope <= 1.0) => net.max(x, sloped),
        _ => net.select(&net.less(x, 0.0)?, sloped, x),
    }
}

fn shrink(c: &Call) -> Result<Tensor> {
    let (net, x) = (c.net, c.x()?);
    let shrunk = net.sub(x, net.mul(net.unary(UnaryOp::Sign, x)?, c.float("bias", 0.0))?)?;
    net.select(&net.less_equal(net.unary(UnaryOp::Abs, x)?, c.float("lambd", 0.5))?, 0.0, shrunk)
}

fn swish(c: &Call) -> Result<Tensor> {
    let gate = c.net.curve(Curve::Sigmoid, &c.net.mul(c.x()?, c.float("alpha", 1.0))?)?;
    c.net.mul(c.x()?, gate)
}

fn thresholded(c: &Call) -> Result<Tensor> {
    c.net.select(&c.net.less_equal(c.x()?, c.float("alpha", 1.0))?, 0.0, c.x()?)
}

/// Before opset 13, everything from the axis on counts as one.
fn softmax_axes(c: &Call) -> Result<Vec<usize>> {
    Ok(if c.opset() < 13 { (c.axis(1)?..c.x()?.rank()).collect() } else { vec![c.axis(-1)?] })
}

fn log_softmax(c: &Call) -> Result<Tensor> {
    let (net, axes) = (c.net, softmax_axes(c)?);
    let (shifted, _) = net.below_max(c.x()?, &axes)?;
    let sum = net.reduce(ReduceOp::Sum, &net.unary(UnaryOp::Exp, &shifted)?, &axes)?;
    net.sub(shifted, net.unary(UnaryOp::Log, &sum)?)
}

fn hardmax(c: &Call) -> Result<Tensor> {
    let (net, x, axes) = (c.net, c.x()?, softmax_axes(c)?);
    let (axis, end) = (axes[0], axes[0] + axes.len());
    let len = x.shape[axis..end].iter().product();
    let merged = net.reshape(x, &[&x.shape[..axis], &[len], &x.shape[end..]].concat())?;
    let flags = net.equal(net.argmax(&merged, axis)?, net.counting(len, axis, merged.rank())?)?;
    net.reshape(&flags.typed(x.ty), &x.shape)
}
