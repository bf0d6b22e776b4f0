//! Random operators, each replaced by the middle of its distribution.
//!
//! That gives a Gaussian policy's mean and a categorical one's likeliest choice, also where the
//! choice is drawn through Gumbel noise or ε-greedy. It is used only with `--deterministic`.

use super::Lowering::{Many, One};
use super::call::{size, sizes};
use super::source::result_type;
use super::{Call, Family};
use crate::ir::{DataType, Result, Tensor};

pub(super) const OPERATORS: Family = &[
    ("Bernoulli", One(|c| Ok(c.ir.less(0.5, c.x()?)?.typed(result_type(c, c.x()?.ty)?)))),
    ("Dropout", Many(dropout)),
    ("Multinomial", One(multinomial)),
    ("RandomNormal", One(|c| filled(c, c.float("mean", 0.0)))),
    ("RandomNormalLike", One(|c| filled(c, c.float("mean", 0.0)))),
    ("RandomUniform", One(|c| filled(c, middle(c)))),
    ("RandomUniformLike", One(|c| filled(c, middle(c)))),
];

/// Whether the node gives another result on every run.
pub(super) fn samples(c: &Call) -> bool {
    let is_off = |position| c.optional(position).map(|x| c.ir.uniform(x) == Some(0.0));
    match &*c.node.op_type {
        "Dropout" => is_off(2) == Some(false) && is_off(1) != Some(true),
        operator => OPERATORS.iter().any(|(name, _)| *name == operator),
    }
}

fn middle(c: &Call) -> f64 {
    c.float("low", 0.0).midpoint(c.float("high", 1.0))
}

fn filled(c: &Call, value: f64) -> Result<Tensor> {
    let (shape, ty) = match c.optional(0) {
        Some(like) => (like.shape.clone(), like.ty),
        None => (sizes(c.ints("shape").unwrap_or_default())?, DataType::Float),
    };
    crate::limits::AXES.check(shape.len())?;
    c.ir.full(value, &shape, result_type(c, ty)?)
}

fn multinomial(c: &Call) -> Result<Tensor> {
    let scores = c.ranked(0, 2..=2)?;
    let choice = c.ir.argmax(scores, 1)?.typed(result_type(c, DataType::Int32)?);
    choice.expand(&[scores.shape[0], size(c.int("sample_size", 1))?])
}

fn dropout(c: &Call) -> Result<Vec<Tensor>> {
    Ok(vec![c.x()?.clone(), c.ir.full(1.0, &c.x()?.shape, DataType::Bool)?])
}
