//! Scaled dot-product attention as one operator. Most exporters write it out instead.

use haltere_runtime::operator::{ReduceOp, UnaryOp};

use super::Lowering::One;
use super::call::size;
use super::{Call, Family};
use crate::net::{DataType, Result, Tensor, invalid, unsupported};

pub(super) const OPERATORS: Family = &[("Attention", One(attention))];

/// An input as `[batch, heads, steps, width]`.
fn by_head(c: &Call, position: usize, attribute: &str) -> Result<Tensor> {
    let (x, heads) = (c.ranked(position, 3..=4)?, size(c.int(attribute, 1))?.max(1));
    match x.shape[..] {
        [batch, steps, all] => {
            Ok(c.net.reshape(x, &[batch, steps, heads, all / heads])?.move_axis(2, 1))
        }
        _ => Ok(x.clone()),
    }
}

fn attention(c: &Call) -> Result<Tensor> {
    let net = c.net;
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
        net.reshape(&repeated, &[batch, heads, steps, width])
    };
    let scale = c.float("scale", (query.shape[3] as f32).sqrt().recip());
    let mut scores = net.mul(net.matmul(&query, &shared(1)?.transpose())?, scale)?;
    let cap = c.float("softcap", 0.0);
    if cap > 0.0 {
        scores = net.mul(net.unary(UnaryOp::Tanh, &net.div(scores, cap)?)?, cap)?;
    }
    if let Some(mask) = c.optional(3) {
        if mask.shape.last() != scores.shape.last() {
            unsupported!("a mask shorter than the keys is not supported");
        }
        let mask = mask.expand(&scores.shape)?;
        scores = match mask.ty {
            DataType::Bool => net.select(&mask, scores, f64::NEG_INFINITY)?,
            _ => net.add(scores, mask)?,
        };
    }
    if c.flag("is_causal") {
        let position = |axis: usize| net.counting(scores.shape[axis], axis, 4);
        scores =
            net.select(&net.less_equal(position(3)?, position(2)?)?, &scores, f64::NEG_INFINITY)?;
    }
    let mut weights = net.softmax(&scores, &[3])?;
    if c.optional(3).is_some() {
        // A query that may see no key gives zeros.
        let is_blind = net.equal(net.reduce(ReduceOp::Max, &scores, &[3])?, f64::NEG_INFINITY)?;
        weights = net.select(&is_blind, 0.0, weights)?;
    }
    let result = net.matmul(&weights, &shared(2)?)?;
    match c.x()?.shape[..] {
        [batch, steps, _] => {
            net.reshape(&result.move_axis(1, 2), &[batch, steps, heads * result.shape[3]])
        }
        _ => Ok(result),
    }
}
