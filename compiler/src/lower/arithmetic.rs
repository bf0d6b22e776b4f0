//! Elementwise arithmetic, comparison, logic and selection.

use std::f64::consts::FRAC_PI_2;

use haltere_runtime::operator::BinaryOp::{self, *};
use haltere_runtime::operator::UnaryOp::{self, *};

use super::Lowering::One;
use super::{Call, Family};
use crate::ir::{Result, Tensor};

pub(super) const OPERATORS: Family = &[
    ("Abs", One(|c| unary(c, Abs))),
    ("Acos", One(|c| c.ir.sub(FRAC_PI_2, asin(c)?))),
    ("Acosh", One(acosh)),
    ("Add", One(|c| binary(c, Add))),
    ("And", One(|c| binary(c, Min))),
    ("Asin", One(asin)),
    ("Asinh", One(asinh)),
    ("Atan", One(|c| unary(c, Atan))),
    ("Atanh", One(|c| half_difference(c, Log1P))),
    ("Ceil", One(|c| unary(c, Ceil))),
    ("Clip", One(clip)),
    ("Cos", One(|c| unary(c, Cos))),
    ("Cosh", One(cosh)),
    ("Div", One(divide)),
    ("Equal", One(|c| binary(c, Equal))),
    ("Erf", One(|c| unary(c, Erf))),
    ("Exp", One(|c| unary(c, Exp))),
    ("Expm1", One(|c| unary(c, ExpM1))),
    ("Floor", One(|c| unary(c, Floor))),
    ("Greater", One(|c| c.ir.less(c.input(1)?, c.x()?))),
    ("GreaterOrEqual", One(|c| c.ir.less_equal(c.input(1)?, c.x()?))),
    ("IsInf", One(is_infinite)),
    ("IsNaN", One(|c| c.ir.not(&c.ir.equal(c.x()?, c.x()?)?))),
    ("Less", One(|c| binary(c, Less))),
    ("LessOrEqual", One(|c| binary(c, LessEqual))),
    ("Log", One(|c| unary(c, Log))),
    ("Log1p", One(|c| unary(c, Log1P))),
    ("Max", One(|c| fold(c, Max))),
    ("Mean", One(|c| c.ir.div(fold(c, Add)?, c.inputs.len() as f64))),
    ("Min", One(|c| fold(c, Min))),
    ("Mod", One(modulo)),
    ("Mul", One(|c| binary(c, Mul))),
    ("Neg", One(|c| c.ir.mul(c.x()?, -1.0))),
    ("Not", One(|c| c.ir.not(c.x()?))),
    ("Or", One(|c| binary(c, Max))),
    ("Pow", One(power)),
    ("Reciprocal", One(|c| c.ir.div(1.0, c.x()?))),
    ("Round", One(|c| unary(c, Round))),
    ("Sign", One(|c| unary(c, Sign))),
    ("Sin", One(|c| unary(c, Sin))),
    ("Sinh", One(|c| half_difference(c, ExpM1))),
    ("Sqrt", One(|c| unary(c, Sqrt))),
    ("Sub", One(|c| binary(c, Sub))),
    ("Sum", One(|c| fold(c, Add))),
    ("Tan", One(|c| c.ir.div(unary(c, Sin)?, unary(c, Cos)?))),
    ("Where", One(|c| c.ir.select(c.x()?, c.input(1)?, c.input(2)?))),
    ("Xor", One(|c| c.ir.not(&binary(c, Equal)?))),
];

fn unary(c: &Call, op: UnaryOp) -> Result<Tensor> {
    c.ir.unary(op, c.x()?)
}

fn binary(c: &Call, op: BinaryOp) -> Result<Tensor> {
    c.ir.binary(op, c.x()?, c.input(1)?)
}

fn fold(c: &Call, op: BinaryOp) -> Result<Tensor> {
    c.all()?[1..].iter().try_fold(c.x()?.clone(), |a, b| c.ir.binary(op, a, b))
}

/// Drops the fraction of a result whose type is an integer.
pub(super) fn whole(c: &Call, result: Tensor) -> Result<Tensor> {
    if result.is_float() { Ok(result) } else { c.ir.unary(Trunc, &result) }
}

fn divide(c: &Call) -> Result<Tensor> {
    whole(c, binary(c, Div)?)
}

fn power(c: &Call) -> Result<Tensor> {
    let power = binary(c, Pow)?;
    // The device's `pow` may land just below a whole result.
    let is_whole = !power.is_float() && !c.input(1)?.is_float();
    if is_whole { c.ir.unary(Round, &power) } else { whole(c, power) }
}

fn modulo(c: &Call) -> Result<Tensor> {
    let (ir, divisor, remainder) = (c.ir, c.input(1)?, binary(c, Rem)?);
    if c.flag("fmod") {
        return Ok(remainder);
    }
    let signs_differ = ir.less(ir.mul(&remainder, divisor)?, 0.0)?;
    ir.select(&signs_differ, ir.add(&remainder, divisor)?, remainder)
}

fn clip(c: &Call) -> Result<Tensor> {
    let bound = |position, name, open| match c.optional(position) {
        Some(bound) => Ok(bound.clone()),
        None => c.ir.full(c.float(name, open), &[], c.x()?.ty),
    };
    c.ir.clamp(c.x()?, bound(1, "min", f32::NEG_INFINITY)?, bound(2, "max", f32::INFINITY)?)
}

fn is_infinite(c: &Call) -> Result<Tensor> {
    let side = |name, infinity: f64| {
        let found = c.ir.equal(c.x()?, infinity)?;
        c.ir.mul(found, f64::from(c.int(name, 1) != 0))
    };
    c.ir.add(side("detect_negative", f64::NEG_INFINITY)?, side("detect_positive", f64::INFINITY)?)
}

/// `(f(x) - f(-x)) / 2`.
fn half_difference(c: &Call, f: UnaryOp) -> Result<Tensor> {
    let mirrored = c.ir.unary(f, &unary(c, Neg)?)?;
    c.ir.mul(c.ir.sub(unary(c, f)?, mirrored)?, 0.5)
}

fn cosh(c: &Call) -> Result<Tensor> {
    c.ir.mul(c.ir.add(unary(c, Exp)?, c.ir.unary(Exp, &unary(c, Neg)?)?)?, 0.5)
}

/// `sqrt(a * b)`.
fn root_of_product(c: &Call, a: Tensor, b: Tensor) -> Result<Tensor> {
    c.ir.unary(Sqrt, &c.ir.mul(a, b)?)
}

fn asin(c: &Call) -> Result<Tensor> {
    let (ir, x) = (c.ir, c.x()?);
    let cosine = root_of_product(c, ir.sub(1.0, x)?, ir.add(1.0, x)?)?;
    ir.mul(ir.unary(Atan, &ir.div(x, ir.add(cosine, 1.0)?)?)?, 2.0)
}

fn acosh(c: &Call) -> Result<Tensor> {
    let (ir, x) = (c.ir, c.x()?);
    ir.unary(Log, &ir.add(x, root_of_product(c, ir.sub(x, 1.0)?, ir.add(x, 1.0)?)?)?)
}

/// Through `log1p`, which keeps small values precise.
fn asinh(c: &Call) -> Result<Tensor> {
    let (ir, square) = (c.ir, c.ir.mul(c.x()?, c.x()?)?);
    let root = ir.unary(Sqrt, &ir.add(&square, 1.0)?)?;
    let excess = ir.add(unary(c, Abs)?, ir.div(square, ir.add(root, 1.0)?)?)?;
    ir.mul(unary(c, Sign)?, ir.unary(Log1P, &excess)?)
}
