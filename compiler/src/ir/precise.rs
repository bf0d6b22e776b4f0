//! Sigmoid and softplus with relative precision. Their tables have an absolute error, which a
//! logarithm, root or division would magnify near zero.

use haltere_backend::program::Curve;
use haltere_runtime::operator::{BinaryOp, ReduceOp, UnaryOp};

use super::{Ir, Op, Result, Tensor};

/// How many operations back to look, which bounds the time on a large graph.
const MOST_VISITS: usize = 64;

impl Ir {
    /// `x` again, computed without those tables wherever tiny values could reach it from one.
    pub(super) fn precise(&self, x: &Tensor) -> Result<Tensor> {
        self.precise_within(x, &mut 0)
    }

    /// `x` as a factor beside `other`, which magnifies it if that divides by such tiny values.
    pub(super) fn precise_beside(&self, x: &Tensor, other: &Tensor) -> Result<Tensor> {
        let is_written_out = |id| self.written_curves.borrow().contains(id);
        let magnifies =
            self.is_quotient(other, &mut 0) && self.ancestors([other]).iter().any(is_written_out);
        if magnifies { self.precise(x) } else { Ok(x.clone()) }
    }

    /// Whether `x`, or a factor of it, is a power or a division by something that varies.
    fn is_quotient(&self, x: &Tensor, visits: &mut usize) -> bool {
        let node = self.node(x.node);
        *visits += 1;
        match node.op {
            Op::Binary(BinaryOp::Pow) => true,
            Op::Binary(BinaryOp::Div) if !self.is_constant(&node.inputs[1]) => true,
            Op::Binary(BinaryOp::Mul | BinaryOp::Div) if *visits < MOST_VISITS => {
                node.inputs.iter().any(|input| self.is_quotient(input, visits))
            }
            _ => false,
        }
    }

    fn precise_within(&self, x: &Tensor, visits: &mut usize) -> Result<Tensor> {
        let node = self.node(x.node);
        *visits += 1;
        let whole = match node.op {
            Op::Curve(curve @ (Curve::Sigmoid | Curve::Softplus)) => {
                let whole = self.written_out(curve, self.reshape(&node.inputs[0], &[node.len])?)?;
                self.written_curves.borrow_mut().insert(whole.node);
                whole
            }
            _ if *visits < MOST_VISITS && keeps_values_tiny(&node.op) => {
                let inputs = node.inputs.iter().map(|input| self.precise_within(input, visits));
                let inputs = inputs.collect::<Result<Vec<_>>>()?;
                if inputs == node.inputs {
                    return Ok(x.clone());
                }
                self.add_node(node.op.clone(), inputs, &[node.len], x.ty)?
            }
            _ => return Ok(x.clone()),
        };
        Ok(Tensor { node: whole.node, ..x.clone() })
    }

    /// Plainly, as recognition would bring the table back.
    fn written_out(&self, curve: Curve, x: Tensor) -> Result<Tensor> {
        use UnaryOp::*;
        let step = |x: Tensor, op| self.map_plainly(Op::Unary(op), std::slice::from_ref(&x), x.ty);
        if curve == Curve::Sigmoid {
            return self.div(1.0, self.add(step(step(x, Neg)?, Exp)?, 1.0)?);
        }
        let tail = [Abs, Neg, Exp, Log1P].into_iter().try_fold(x.clone(), step)?;
        self.map_plainly(Op::Binary(BinaryOp::Add), &[step(x.clone(), Relu)?, tail], x.ty)
    }
}

/// Whether its result can be tiny, or depend on which is larger, because its inputs are tiny.
fn keeps_values_tiny(op: &Op) -> bool {
    use BinaryOp::*;
    match op {
        Op::Binary(op) => matches!(op, Add | Mul | Div | Min | Max | Equal | Less | LessEqual),
        Op::Unary(op) => matches!(op, UnaryOp::Abs | UnaryOp::Sqrt),
        Op::Reduce(op) => *op != ReduceOp::ArgMax,
        Op::MatMul | Op::Select | Op::Join(_) => true,
        _ => false,
    }
}
