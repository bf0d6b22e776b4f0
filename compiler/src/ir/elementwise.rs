//! Operations on each element, with broadcasting.

use haltere_backend::program::Curve;
use haltere_runtime::operator::{BinaryOp, UnaryOp};

use super::tensor::inverse;
use super::{DataType, Evaluation, Ir, Op, Result, Tensor, common_shape};

/// The operation that made a tensor, and its operands in that tensor's shape.
pub(super) type Origin = (Op, Vec<Tensor>);

/// A tensor, or a number that takes the type of the tensor it meets.
pub enum Operand {
    Tensor(Tensor),
    Number(f64),
}

impl From<Tensor> for Operand {
    fn from(tensor: Tensor) -> Self {
        Self::Tensor(tensor)
    }
}

impl From<&Tensor> for Operand {
    fn from(tensor: &Tensor) -> Self {
        Self::Tensor(tensor.clone())
    }
}

impl From<f64> for Operand {
    fn from(number: f64) -> Self {
        Self::Number(number)
    }
}

macro_rules! binary_methods {
    ($($name:ident $op:ident),*) => {$(
        pub fn $name(&self, a: impl Into<Operand>, b: impl Into<Operand>) -> Result<Tensor> {
            self.binary(BinaryOp::$op, a, b)
        }
    )*};
}

impl Ir {
    binary_methods!(add Add, sub Sub, mul Mul, div Div, min Min, max Max);
    binary_methods!(less Less, less_equal LessEqual, equal Equal);

    pub fn curve(&self, curve: Curve, x: &Tensor) -> Result<Tensor> {
        self.map(Op::Curve(curve), &[x], x.ty)
    }

    pub fn unary(&self, op: UnaryOp, x: &Tensor) -> Result<Tensor> {
        let magnifies = matches!(op, UnaryOp::Log | UnaryOp::Sqrt);
        let x = if magnifies { &self.precise(x)? } else { x };
        self.map(Op::Unary(op), &[x], x.ty)
    }

    pub fn binary(
        &self,
        op: BinaryOp,
        a: impl Into<Operand>,
        b: impl Into<Operand>,
    ) -> Result<Tensor> {
        use BinaryOp::*;
        let (a, b) = self.pair(a.into(), b.into())?;
        let shape = common_shape(&[&a.shape, &b.shape])?;
        let ty = if matches!(op, Less | LessEqual | Equal) { DataType::Bool } else { a.ty };
        let simpler = match (op, self.uniform(&a), self.uniform(&b)) {
            _ if self.is_constant(&a) && self.is_constant(&b) => None,
            (Add | Sub, _, Some(0.0)) | (Mul | Div | Pow, _, Some(1.0)) => Some(a.clone()),
            (Add, Some(0.0), _) | (Mul, Some(1.0), _) => Some(b.clone()),
            (Min, _, Some(f64::INFINITY)) | (Max, _, Some(f64::NEG_INFINITY)) => Some(a.clone()),
            (Mul, Some(0.0), _) => Some(a.clone()),
            (Mul, _, Some(0.0)) => Some(b.clone()),
            (Pow, _, Some(2.0)) => Some(self.mul(&a, &a)?),
            (Pow, _, Some(3.0)) => Some(self.mul(self.mul(&a, &a)?, &a)?),
            (Pow, _, Some(0.5)) => Some(self.unary(UnaryOp::Sqrt, &a)?),
            (Sub, ..) if !a.is_float() => self.before_adding(&a, &b),
            _ => None,
        };
        match simpler {
            Some(result) => result.typed(ty).expand(&shape),
            None if op == Div && !self.is_constant(&b) => {
                self.map(Op::Binary(op), &[&self.precise(&a)?, &self.precise(&b)?], ty)
            }
            None if op == Mul => {
                let (a, b) = (self.precise_beside(&a, &b)?, self.precise_beside(&b, &a)?);
                self.map(Op::Binary(op), &[&a, &b], ty)
            }
            None if op == Pow => self.map(Op::Binary(op), &[&self.precise(&a)?, &b], ty),
            None => self.map(Op::Binary(op), &[&a, &b], ty),
        }
    }

    /// `a` where `condition` is not zero, otherwise `b`.
    pub fn select(
        &self,
        condition: &Tensor,
        a: impl Into<Operand>,
        b: impl Into<Operand>,
    ) -> Result<Tensor> {
        let (a, b) = self.pair(a.into(), b.into())?;
        let shape = common_shape(&[&condition.shape, &a.shape, &b.shape])?;
        match self.uniform(condition) {
            Some(0.0) => b.expand(&shape),
            Some(_) => a.expand(&shape),
            None => self.map(Op::Select, &[condition, &a, &b], a.ty),
        }
    }

    pub fn not(&self, x: &Tensor) -> Result<Tensor> {
        self.equal(x, 0.0)
    }

    pub fn clamp(
        &self,
        x: &Tensor,
        low: impl Into<Operand>,
        high: impl Into<Operand>,
    ) -> Result<Tensor> {
        self.min(self.max(x, low)?, high)
    }

    /// Converts as ONNX's `Cast` does.
    pub fn cast(&self, x: &Tensor, ty: DataType) -> Result<Tensor> {
        let converted = match ty {
            _ if ty == x.ty => x.clone(),
            DataType::Bool => self.not(&self.not(x)?)?,
            DataType::Float16 if x.ty != DataType::Bool => self.unary(UnaryOp::RoundHalf, x)?,
            _ if x.is_float() && !super::is_float(ty) => self.unary(UnaryOp::Trunc, x)?,
            _ => x.clone(),
        };
        Ok(converted.typed(ty))
    }

    /// Whether `tensor` is what a `tanh` gave, but for rounding, as in a quantized graph.
    pub fn ends_in_tanh(&self, tensor: &Tensor) -> bool {
        let mut tanhs = self.ancestors([tensor]);
        tanhs.retain(|&id| matches!(self.node(id).op, Op::Curve(Curve::Tanh)));
        let passes_through = |value: f64| {
            let mut evaluation = Evaluation::new(self);
            for &id in &tanhs {
                evaluation.set(&Tensor::whole(id, &[], tensor.ty), vec![value; self.node(id).len]);
            }
            evaluation.get(tensor).is_ok_and(|got| got.iter().all(|got| (got - value).abs() < 0.02))
        };
        !tanhs.is_empty() && [-0.9, -0.3, 0.5, 0.9].into_iter().all(passes_through)
    }

    pub(super) fn origin(&self, tensor: &Tensor) -> Option<Origin> {
        self.origins.borrow().get(tensor).cloned()
    }

    /// What `sum` was before `term` was added to it, if that is how it was made.
    fn before_adding(&self, sum: &Tensor, term: &Tensor) -> Option<Tensor> {
        let (Op::Binary(BinaryOp::Add), operands) = self.origin(sum)? else { return None };
        let term = term.expand(&sum.shape).ok()?;
        let equal = |values| Some(values) == self.values(&term);
        (operands[1] == term || self.values(&operands[1]).is_some_and(equal))
            .then(|| operands[0].clone())
    }

    fn pair(&self, a: Operand, b: Operand) -> Result<(Tensor, Tensor)> {
        let ty = match (&a, &b) {
            (Operand::Tensor(tensor), _) | (_, Operand::Tensor(tensor)) => tensor.ty,
            _ => DataType::Float,
        };
        let tensor = |operand| match operand {
            Operand::Tensor(tensor) => Ok(tensor),
            Operand::Number(number) => self.full(number, &[], ty),
        };
        Ok((tensor(a)?, tensor(b)?))
    }

    fn map(&self, op: Op, operands: &[&Tensor], ty: DataType) -> Result<Tensor> {
        let shape = common_shape(&operands.iter().map(|x| &x.shape[..]).collect::<Vec<_>>())?;
        let operands = operands.iter().map(|x| x.expand(&shape)).collect::<Result<Vec<_>>>()?;
        let traces = self.trace(&op, &operands);
        let (op, operands) = match traces.activation() {
            Some((activation, of)) if operands.len() > 1 => (activation, vec![of]),
            _ => (op, operands),
        };
        let result = self.map_plainly(op.clone(), &operands, ty)?;
        if !self.is_constant(&result) {
            self.traces.borrow_mut().insert(result.typed(DataType::Float), traces);
            self.origins.borrow_mut().insert(result.clone(), (op, operands));
        }
        Ok(result)
    }

    /// Computes each distinct element once, in the order that the operands have in memory, so
    /// that an activation after a transposition or a convolution needs no copy.
    pub(super) fn map_plainly(&self, op: Op, operands: &[Tensor], ty: DataType) -> Result<Tensor> {
        let repeats = |axis: usize| operands.iter().all(|x| x.strides[axis] == 0);
        let distinct: Vec<_> = operands.iter().map(|x| x.distinct(repeats)).collect();
        let order = distinct
            .iter()
            .find(|x| !self.is_constant(x) && x.distinct(|_| true).len() == x.len())
            .map_or_else(|| (0..distinct[0].rank()).collect(), Tensor::memory_order);
        let mut inputs: Vec<_> = distinct.iter().map(|x| x.permute(&order)).collect();
        if let [only] = &mut inputs[..] {
            *only = self.packed(only)?;
        }
        let shape = inputs[0].shape.clone();
        self.apply(op, inputs, &shape, ty)?.permute(&inverse(&order)).expand(&operands[0].shape)
    }
}
