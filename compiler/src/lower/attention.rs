//! Scaled dot-product attention as one operator. Most exporters write it out instead.

use haltere_runtime::operator::{ReduceOp, UnaryOp};

use super::Lowering::One;
use super::call::size;
use super::{Call, Family};
use crate::ir::{DataType, Result, Tensor, invalid, unsupported};

pub(super) const OPERATORS: Family = &[("Attention", One(attention))];

/// An input as `[batch, heads, steps, width]`.
fn by_head(c: &Call, position: usize, attribute: &str) -> Result<Tensor> {
    let (x, heads) = (c.ranked(position, 3..=4)?, size(c.int(attribute, 1))?.max(1));
    match x.shape[..] {
        [batch, steps, all] => {
            Ok(c.ir.reshape(x, &[batch, steps, heads, all / heads])?.move_axis(2, 1))
        }
        _ => Ok(x.clone()),
    }
}

fn attention(c: &Call) -> Result<Tensor> {
    let ir = c.ir;
    let windowed =
        ["left_window_size", "right_window_size"].iter().any(|name| c.int(name, -1) >= 0);
    if windowed || (4..c.inputs.len()).any(|position| c.optional(position).is_some()) {
        unsupported!("a key and value cache, or a sliding window, is not supported");
    }
    let query = by_head(c, 0, "q_num_heads")?;
    let heads = query.shape[1];
    let shared = |position| {
        let x = by_head(c, position, "kv_num_heads")?;
        let &[batch, own, steps, width] = &x.shape[..] else { unreachable!("it has four axes") };
        if heads % own != 0 {
            invalid!("{heads} query heads cannot share {own} key heads");
        }
        let repeated = x.unsqueeze(2).expand(&[batch, own, heads / own, steps, width])?;
        ir.reshape(&repeated, &[batch, heads, steps, width])
    };
    let scale = c.float("scale", (query.shape[3] as f32).sqrt().recip());
    let mut scores = ir.mul(ir.matmul(&query, &shared(1)?.transpose())?, scale)?;
    let cap = c.float("softcap", 0.0);
    if cap > 0.0 {
        scores = ir.mul(ir.unary(UnaryOp::Tanh, &ir.div(scores, cap)?)?, cap)?;
    }
    if let Some(mask) = c.optional(3) {
        if mask.shape.last() != scores.shape.last() {
            unsupported!("a mask shorter than the keys is not supported");
        }
        let mask = mask.expand(&scores.shape)?;
        scores = match mask.ty {
            DataType::Bool => ir.select(&mask, scores, f64::NEG_INFINITY)?,
            _ => ir.add(scores, mask)?,
        };
    }
    if c.flag("is_causal") {
        let position = |axis: usize| ir.counting(scores.shape[axis], axis, 4);
        scores =
            ir.select(&ir.less_equal(position(3)?, position(2)?)?, &scores, f64::NEG_INFINITY)?;
    }
    let mut weights = ir.softmax(&scores, &[3])?;
    if c.optional(3).is_some() {
        // A query that may see no key gives zeros.
        let is_blind = ir.equal(ir.reduce(ReduceOp::Max, &scores, &[3])?, f64::NEG_INFINITY)?;
        weights = ir.select(&is_blind, 0.0, weights)?;
    }
    let result = ir.matmul(&weights, &shared(2)?)?;
    match c.x()?.shape[..] {
        [batch, steps, _] => {
            ir.reshape(&result.move_axis(1, 2), &[batch, steps, heads * result.shape[3]])
        }
        _ => Ok(result),
    }
}
