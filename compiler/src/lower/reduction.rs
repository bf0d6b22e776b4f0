//! Folds, running sums and rankings along axes.

use haltere_runtime::operator::BinaryOp;
use haltere_runtime::operator::ReduceOp::{self, *};
use haltere_runtime::operator::UnaryOp::{Abs, Exp, Log, Neg, Sqrt};

use super::Lowering::{Many, One};
use super::arithmetic::whole;
use super::call::{resolve_axes, resolve_axis, size};
use super::{Call, Family};
use crate::ir::{Ir, Result, Tensor, invalid};

pub(super) const OPERATORS: Family = &[
    ("ArgMax", One(|c| position_of_largest(c, c.x()?))),
    ("ArgMin", One(|c| position_of_largest(c, &c.ir.unary(Neg, c.x()?)?))),
    ("CumProd", One(|c| running(c, BinaryOp::Mul, 1.0))),
    ("CumSum", One(|c| running(c, BinaryOp::Add, 0.0))),
    ("ReduceL1", One(|c| fold(c, Sum, &c.ir.unary(Abs, c.x()?)?))),
    ("ReduceL2", One(|c| whole(c, c.ir.unary(Sqrt, &sum_of_squares(c)?)?))),
    ("ReduceLogSum", One(|c| c.ir.unary(Log, &fold(c, Sum, c.x()?)?))),
    ("ReduceLogSumExp", One(|c| over_axes(c, |axes| log_sum_exp(c.ir, c.x()?, axes)))),
    ("ReduceMax", One(|c| fold(c, Max, c.x()?))),
    ("ReduceMean", One(|c| over_axes(c, |axes| whole(c, c.ir.mean(c.x()?, axes)?)))),
    ("ReduceMin", One(|c| fold(c, Min, c.x()?))),
    ("ReduceProd", One(|c| fold(c, Product, c.x()?))),
    ("ReduceSum", One(|c| fold(c, Sum, c.x()?))),
    ("ReduceSumSquare", One(sum_of_squares)),
    ("TopK", Many(top)),
];

/// Calls `reduce` on the node's axes, and drops them afterwards unless it keeps them.
fn over_axes(c: &Call, reduce: impl Fn(&[usize]) -> Result<Tensor>) -> Result<Tensor> {
    let rank = c.x()?.rank();
    let mut axes = resolve_axes(&c.list("axes", 1)?.unwrap_or_default(), rank)?;
    if axes.is_empty() && !c.flag("noop_with_empty_axes") {
        axes = (0..rank).collect();
    }
    axes.sort_unstable();
    Ok(drop_unless_kept(c, reduce(&axes)?, &axes))
}

fn drop_unless_kept(c: &Call, x: Tensor, axes: &[usize]) -> Tensor {
    if c.int("keepdims", 1) != 0 { x } else { axes.iter().rev().fold(x, |x, &axis| x.at(axis, 0)) }
}

fn fold(c: &Call, op: ReduceOp, x: &Tensor) -> Result<Tensor> {
    over_axes(c, |axes| c.ir.reduce(op, x, axes))
}

fn sum_of_squares(c: &Call) -> Result<Tensor> {
    fold(c, Sum, &c.ir.mul(c.x()?, c.x()?)?)
}

fn log_sum_exp(ir: &Ir, x: &Tensor, axes: &[usize]) -> Result<Tensor> {
    let (shifted, max) = ir.below_max(x, axes)?;
    ir.add(ir.unary(Log, &ir.reduce(Sum, &ir.unary(Exp, &shifted)?, axes)?)?, max)
}

fn reversed(x: &Tensor, axis: usize) -> Tensor {
    x.step_by(axis, x.shape[axis].saturating_sub(1), x.shape[axis], -1)
}

fn position_of_largest(c: &Call, x: &Tensor) -> Result<Tensor> {
    let axis = c.axis(0)?;
    let position = match c.flag("select_last_index") {
        true => c.ir.sub(x.shape[axis] as f64 - 1.0, c.ir.argmax(&reversed(x, axis), axis)?)?,
        false => c.ir.argmax(x, axis)?,
    };
    Ok(drop_unless_kept(c, position, &[axis]))
}

fn running(c: &Call, op: BinaryOp, start: f64) -> Result<Tensor> {
    let (ir, x) = (c.ir, c.ranked(0, 1..)?);
    let axis = resolve_axis(c.known_number(1)? as i64, x.rank())?;
    let directed = |x: &Tensor| if c.flag("reverse") { reversed(x, axis) } else { x.clone() };
    let mut sums = vec![ir.full(start, &x.at(axis, 0).shape, x.ty)?];
    for position in 0..x.shape[axis] {
        sums.push(ir.binary(op, &sums[position], directed(x).at(axis, position))?);
    }
    let first = usize::from(!c.flag("exclusive"));
    Ok(directed(&ir.stack(&sums[first..][..x.shape[axis]], axis)?))
}

/// Takes the largest value that is left, `k` times.
fn top(c: &Call) -> Result<Vec<Tensor>> {
    let (ir, x, axis) = (c.ir, c.x()?, c.axis(-1)?);
    let count = size(if c.opset() < 10 { c.int("k", 0) } else { c.known_number(1)? as i64 })?;
    if !(1..=x.shape[axis]).contains(&count) {
        invalid!("k is {count} for an axis of length {}", x.shape[axis]);
    }
    let mut left = if c.int("largest", 1) != 0 { x.clone() } else { ir.unary(Neg, x)? };
    // Masked scores must still rank above those that were taken.
    if count > 1 {
        left = ir.max(left, f64::from(f32::MIN))?;
    }
    let places = ir.counting(x.shape[axis], axis, x.rank())?;
    let mut positions = Vec::new();
    for _ in 0..count {
        let best = ir.argmax(&left, axis)?;
        left = ir.select(&ir.equal(&best, &places)?, f64::NEG_INFINITY, left)?;
        positions.push(best);
    }
    let positions = ir.concat(&positions, axis)?;
    Ok(vec![super::indexing::take_along(ir, x, axis, &positions)?, positions])
}
