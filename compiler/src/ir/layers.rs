//! Operations that combine many elements: layers, products and reductions.

use haltere_backend::program::Window;
use haltere_runtime::operator::{BinaryOp, ReduceOp, UnaryOp};

use super::tensor::inverse;
use super::{DataType, Ir, Op, Result, Tensor, common_shape, invalid};
use crate::limits;

impl Ir {
    /// `x · weightsᵀ` along the last axis, for constant `weights` of shape `[outputs, inputs]`.
    fn dense(&self, x: &Tensor, weights: &Tensor) -> Result<Tensor> {
        let (last, outputs) = (x.rank() - 1, weights.shape[0]);
        let input = self.packed(&x.distinct(|axis| axis < last))?;
        let bias = self.full(0.0, &[outputs], x.ty)?;
        let ending = |x: &Tensor| [&x.shape[..last], &[outputs]].concat();
        let shape = ending(&input);
        self.apply(Op::Dense, vec![input, weights.clone(), bias], &shape, x.ty)?.expand(&ending(x))
    }

    /// The matrix product as NumPy defines it, with vectors and batches.
    pub fn matmul(&self, a: &Tensor, b: &Tensor) -> Result<Tensor> {
        match (a.rank(), b.rank()) {
            (0, _) | (_, 0) => invalid!("a matrix product takes no scalars"),
            (_, 1) => {
                let product = self.matmul(a, &b.unsqueeze(1))?;
                return Ok(product.at(product.rank() - 1, 0));
            }
            (1, _) => {
                let product = self.matmul(&a.unsqueeze(0), b)?;
                return Ok(product.at(product.rank() - 2, 0));
            }
            _ => {}
        }
        let (a_batch, a_matrix) = a.shape.split_at(a.rank() - 2);
        let (b_batch, b_matrix) = b.shape.split_at(b.rank() - 2);
        if a_matrix[1] != b_matrix[0] {
            invalid!("shapes {:?} and {:?} cannot be multiplied", a.shape, b.shape);
        }
        let batch = common_shape(&[a_batch, b_batch])?;
        let shape = [&batch[..], &[a_matrix[0], b_matrix[1]]].concat();
        if limits::elements(&shape)? == 0 || a_matrix[1] == 0 {
            return self.full(0.0, &shape, a.ty);
        }
        let a = a.expand(&[&batch, a_matrix].concat())?;
        let b = b.expand(&[&batch, b_matrix].concat())?;
        let as_weights = |x: &Tensor| {
            let shared = self.is_constant(x) && x.strides[..batch.len()].iter().all(|&s| s == 0);
            shared.then(|| batch.iter().fold(x.clone(), |x, _| x.at(0, 0)))
        };
        if let Some(weights) = as_weights(&b) {
            self.dense(&a, &weights.transpose())
        } else if let Some(weights) = as_weights(&a) {
            Ok(self.dense(&b.transpose(), &weights)?.transpose())
        } else if batch.is_empty() {
            self.apply(Op::MatMul, vec![a.clone(), b], &shape, a.ty)
        } else {
            self.for_batch(&[&a, &b], |item| self.matmul(&a.at(0, item), &b.at(0, item)))
        }
    }

    /// Stacks `each` over the first axis of `operands`, and calls it once if they all repeat.
    pub fn for_batch(
        &self,
        operands: &[&Tensor],
        each: impl Fn(usize) -> Result<Tensor>,
    ) -> Result<Tensor> {
        let count = operands[0].shape[0];
        let distinct =
            if operands.iter().all(|x| x.strides[0] == 0) { count.min(1) } else { count };
        let stacked = self.stack(&(0..distinct).map(each).collect::<Result<Vec<_>>>()?, 0)?;
        stacked.expand(&[&[count], &stacked.shape[1..]].concat())
    }

    /// Convolves `[channels, height, width]` with constant `[outputs, channels, rows, columns]`.
    pub fn conv(
        &self,
        x: &Tensor,
        kernel: &Tensor,
        [height, width]: [Window; 2],
    ) -> Result<Tensor> {
        let outputs = kernel.shape[0];
        let weights = self.reshape(kernel, &[outputs, kernel.shape[1..].iter().product()])?;
        let inputs = vec![x.clone(), weights, self.full(0.0, &[outputs], x.ty)?];
        let shape = [height.output, width.output, outputs];
        Ok(self.apply(Op::Conv { height, width }, inputs, &shape, x.ty)?.move_axis(2, 0))
    }

    /// Folds `axes`, each of which stays with one element.
    pub fn reduce(&self, op: ReduceOp, x: &Tensor, axes: &[usize]) -> Result<Tensor> {
        let folds = |axis: usize| axes.contains(&axis);
        let folded = |x: &Tensor| -> Vec<_> {
            (0..x.rank()).map(|axis| if folds(axis) { 1 } else { x.shape[axis] }).collect()
        };
        let ty = if op == ReduceOp::ArgMax { DataType::Int64 } else { x.ty };
        let len: usize = axes.iter().map(|&axis| x.shape[axis]).product();
        if len == 1 && op != ReduceOp::ArgMax {
            return Ok(x.clone());
        }
        let distinct = x.distinct(|axis| !folds(axis));
        let mut order = distinct.memory_order();
        // The folded axes go together, where the first of them lies.
        let first = order.iter().position(|&axis| folds(axis) && x.shape[axis] != 1).unwrap_or(0);
        order[first..].sort_by_key(|&axis| !folds(axis));
        let input = self.packed(&distinct.permute(&order))?;
        let result = folded(&distinct);
        let result: Vec<_> = order.iter().map(|&axis| result[axis]).collect();
        let (outer, inner) = (result[..first].iter().product(), result[first..].iter().product());
        let input = self.reshape(&input, &[outer, len, inner])?;
        let reduced = self.apply(Op::Reduce(op), vec![input], &result, ty)?;
        reduced.permute(&inverse(&order)).expand(&folded(x))
    }

    pub fn mean(&self, x: &Tensor, axes: &[usize]) -> Result<Tensor> {
        let count: usize = axes.iter().map(|&axis| x.shape[axis]).product();
        self.div(self.reduce(ReduceOp::Sum, x, axes)?, count as f64)
    }

    /// `x` less its largest value along `axes`, and that value.
    pub fn below_max(&self, x: &Tensor, axes: &[usize]) -> Result<(Tensor, Tensor)> {
        let max = self.reduce(ReduceOp::Max, x, axes)?;
        Ok((self.sub(x, &max)?, max))
    }

    pub fn softmax(&self, x: &Tensor, axes: &[usize]) -> Result<Tensor> {
        let exp = self.unary(UnaryOp::Exp, &self.below_max(x, axes)?.0)?;
        self.div(&exp, self.reduce(ReduceOp::Sum, &exp, axes)?)
    }

    /// The first position of the largest value along `axis`, which stays with one element.
    pub fn argmax(&self, x: &Tensor, axis: usize) -> Result<Tensor> {
        if x.shape[axis] == 0 {
            invalid!("an empty axis has no largest value");
        }
        self.reduce(ReduceOp::ArgMax, &self.scores_behind(x, axis), &[axis])
    }

    /// Looks through softmax and the like, which cost time and cannot change which value wins.
    fn scores_behind(&self, x: &Tensor, axis: usize) -> Tensor {
        let (mut current, mut scores) = (x.clone(), x.clone());
        // A logarithm keeps the order only if an exponential further back made its input positive.
        let mut needs_exp = false;
        while let Some((op, operands)) = self.origin(&current) {
            let same_for_all = operands.get(1).filter(|other| other.strides[axis] == 0);
            match (op, same_for_all) {
                (Op::Unary(UnaryOp::Exp), _) => needs_exp = false,
                (Op::Unary(UnaryOp::Log), _) => needs_exp = true,
                (Op::Binary(BinaryOp::Add | BinaryOp::Sub), Some(_)) if !needs_exp => {}
                (Op::Binary(BinaryOp::Add), Some(other)) if self.uniform(other) > Some(0.0) => {}
                (Op::Binary(BinaryOp::Div), Some(other)) if self.is_sum_of_exps(other) => {}
                _ => break,
            }
            current = operands[0].clone();
            if !needs_exp {
                scores = current.clone();
            }
        }
        scores
    }

    /// Whether `indices` come from an argmax, and so lie below `len`.
    pub fn is_choice_among(&self, indices: &Tensor, len: usize) -> bool {
        let node = self.node(indices.node);
        matches!(node.op, Op::Reduce(ReduceOp::ArgMax)) && node.inputs[0].shape[1] <= len
    }

    fn is_sum_of_exps(&self, tensor: &Tensor) -> bool {
        let node = self.node(tensor.node);
        matches!(node.op, Op::Reduce(ReduceOp::Sum))
            && matches!(self.node(node.inputs[0].node).op, Op::Unary(UnaryOp::Exp))
    }

    /// The scores of each choice that `action` is made of, or is looked up or scaled from.
    pub fn scores_of(&self, action: &Tensor) -> Vec<Tensor> {
        let mut scores = Vec::new();
        for mut id in self.pieces(action) {
            loop {
                let node = self.node(id);
                let mut varying = node.inputs.iter().filter(|input| !self.is_constant(input));
                match (&node.op, varying.next()) {
                    (Op::Reduce(ReduceOp::ArgMax), Some(input)) if node.len <= action.len() => {
                        let rows = input.permute(&[0, 2, 1]);
                        let (outer, inner) = (rows.shape[0], rows.shape[1]);
                        scores.extend(
                            (0..outer * inner).map(|i| rows.at(0, i / inner).at(0, i % inner)),
                        );
                        break;
                    }
                    (Op::Lookup | Op::Binary(_) | Op::Unary(_), Some(input))
                        if varying.next().is_none() =>
                    {
                        id = input.node;
                    }
                    _ => return Vec::new(),
                }
            }
        }
        scores
    }
}
