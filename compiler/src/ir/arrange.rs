//! Operations that only move numbers. Each gives a view where it can, and copies otherwise.

use super::{Ir, Op, Result, Tensor, invalid, row_major};
use crate::limits;

impl Ir {
    /// The same elements, lying in row-major order.
    pub fn packed(&self, x: &Tensor) -> Result<Tensor> {
        if x.is_contiguous() { Ok(x.clone()) } else { self.copy(x) }
    }

    /// The same elements, in a place of their own.
    pub fn copy(&self, x: &Tensor) -> Result<Tensor> {
        self.apply(Op::Join(vec![(0, row_major(&x.shape))]), vec![x.clone()], &x.shape, x.ty)
    }

    pub fn reshape(&self, x: &Tensor, shape: &[usize]) -> Result<Tensor> {
        if limits::elements(shape)? != x.len() {
            invalid!("shape {:?} cannot become {shape:?}", x.shape);
        }
        if let Some(view) = x.view_as(shape) {
            return Ok(view);
        }
        let still_repeating = self.packed(&x.distinct(|_| true))?.expand(&x.shape)?;
        match still_repeating.view_as(shape) {
            Some(view) => Ok(view),
            None => Ok(Tensor::whole(self.copy(x)?.node, shape, x.ty)),
        }
    }

    /// All the elements, contiguous along one axis.
    pub fn flat(&self, x: &Tensor) -> Result<Tensor> {
        self.reshape(&self.packed(x)?, &[x.len()])
    }

    pub fn concat(&self, parts: &[Tensor], axis: usize) -> Result<Tensor> {
        let Some(first) = parts.first() else { invalid!("there is nothing to join") };
        let parts: Vec<_> = parts.iter().filter(|part| part.len() > 0).collect();
        let Some(&lead) = parts.first() else { return Ok(first.clone()) };
        let others = |x: &Tensor| (axis < x.rank()).then(|| x.at(axis, 0).shape);
        if parts.iter().any(|part| others(part).is_none() || others(part) != others(lead)) {
            let shapes: Vec<_> = parts.iter().map(|part| &part.shape).collect();
            invalid!("shapes {shapes:?} cannot be joined along axis {axis}");
        }
        let mut shape = lead.shape.clone();
        shape[axis] = parts.iter().map(|part| part.shape[axis]).sum();
        limits::elements(&shape)?;
        if let Some(view) = continuation(&parts, axis, &shape) {
            return Ok(view);
        }
        let repeats = |own: usize| own != axis && parts.iter().all(|part| part.strides[own] == 0);
        let inputs: Vec<_> = parts.iter().map(|part| part.distinct(repeats)).collect();
        let mut distinct = inputs[0].shape.clone();
        distinct[axis] = shape[axis];
        let strides = row_major(&distinct);
        let places = inputs.iter().scan(0, |start, input| {
            let offset = *start * strides[axis] as usize;
            *start += input.shape[axis];
            Some((offset, strides.clone()))
        });
        self.apply(Op::Join(places.collect()), inputs, &distinct, lead.ty)?.expand(&shape)
    }

    /// Joins tensors of one shape along a new axis.
    pub fn stack(&self, parts: &[Tensor], axis: usize) -> Result<Tensor> {
        if parts.iter().any(|part| part.rank() < axis) {
            invalid!("axis {axis} is out of range");
        }
        self.concat(&parts.iter().map(|part| part.unsqueeze(axis)).collect::<Vec<_>>(), axis)
    }

    /// Surrounds `x` with `value` along one axis.
    pub fn pad(
        &self,
        x: &Tensor,
        axis: usize,
        sides: [usize; 2],
        value: &Tensor,
    ) -> Result<Tensor> {
        let side = |len: usize| {
            let mut shape = x.shape.clone();
            shape[axis] = len;
            value.typed(x.ty).expand(&shape)
        };
        self.concat(&[side(sides[0])?, x.clone(), side(sides[1])?], axis)
    }

    /// Replaces `axis` with the positions along it that `indices` name, counted from zero.
    pub fn gather(&self, x: &Tensor, axis: usize, indices: &Tensor) -> Result<Tensor> {
        let rows = x.shape[axis];
        let shape = [&x.shape[..axis], &indices.shape, &x.shape[axis + 1..]].concat();
        if limits::elements(&shape)? == 0 {
            return self.constant(Vec::new(), &shape, x.ty);
        }
        if let Some(known) = self.values(indices) {
            if let Some(index) = known.iter().find(|index| !(0.0..rows as f64).contains(index)) {
                invalid!("index {index} is outside an axis of length {rows}");
            }
            let step = known.get(1).map_or(0.0, |second| second - known[0]);
            if known.windows(2).all(|pair| pair[1] - pair[0] == step) {
                let view = x.step_by(axis, known[0] as usize, known.len(), step as isize);
                return self.reshape(&view, &shape);
            }
        }
        if rows == 0 {
            invalid!("an empty axis cannot be indexed");
        }
        let table = self.packed(&x.move_axis(axis, 0).distinct(|own| own > 0))?;
        let indices = self.packed(&indices.distinct(|_| true))?;
        let found_shape = [&indices.shape, &table.shape[1..]].concat();
        let leading = indices.rank();
        let inputs = vec![self.reshape(&table, &[rows, table.len() / rows])?, indices];
        let found = self.apply(Op::Lookup, inputs, &found_shape, x.ty)?;
        let order = (leading..leading + axis).chain(0..leading).chain(leading + axis..shape.len());
        found.permute(&order.collect::<Vec<_>>()).expand(&shape)
    }
}

/// One view over all of `parts`, if each goes on where the last one ended.
fn continuation(parts: &[&Tensor], axis: usize, shape: &[usize]) -> Option<Tensor> {
    let lead = parts[0];
    let mut axes: Vec<_> = lead.axes().collect();
    axes[axis].0 = shape[axis];
    if let (1, Some(second)) = (lead.shape[axis], parts.get(1)) {
        axes[axis].1 = second.offset as isize - lead.offset as isize;
    }
    let whole = lead.strided(axes);
    let mut start = 0;
    let continues = |part: &&Tensor| {
        start += part.shape[axis];
        whole.narrow(axis, start - part.shape[axis], part.shape[axis]) == part.typed(lead.ty)
    };
    parts.iter().all(continues).then_some(whole)
}
