//! Matrix products.

use haltere_runtime::operator::ReduceOp;

use super::Lowering::One;
use super::call::size;
use super::{Call, Family};
use crate::ir::{DataType, Ir, Result, Tensor, invalid, unsupported};
use crate::limits;

pub(super) const OPERATORS: Family = &[
    ("Einsum", One(einsum)),
    ("Gemm", One(gemm)),
    ("MatMul", One(|c| c.ir.matmul(c.x()?, c.input(1)?))),
    ("ai.onnx.ml.LinearRegressor", One(linear_regressor)),
];

fn gemm(c: &Call) -> Result<Tensor> {
    let matrix = |position, transposed| {
        let matrix = c.ranked(position, 1 + usize::from(c.flag(transposed))..);
        matrix.map(|matrix| if c.flag(transposed) { matrix.transpose() } else { matrix.clone() })
    };
    let product = c.ir.matmul(&matrix(0, "transA")?, &matrix(1, "transB")?)?;
    let product = c.ir.mul(product, c.float("alpha", 1.0))?;
    match c.optional(2) {
        Some(bias) => {
            c.ir.add(&product, c.ir.mul(bias, c.float("beta", 1.0))?.expand(&product.shape)?)
        }
        None => Ok(product),
    }
}

fn linear_regressor(c: &Call) -> Result<Tensor> {
    let (ir, x) = (c.ir, c.ranked(0, 1..=2)?.typed(DataType::Float));
    if c.text("post_transform", "NONE") != "NONE" {
        unsupported!("a post_transform is not supported");
    }
    let shape = [size(c.int("targets", 1))?, x.shape[x.rank() - 1]];
    let weights = ir.constant(c.floats("coefficients").collect(), &shape, x.ty)?;
    let rows = if x.rank() == 1 { x.unsqueeze(0) } else { x };
    let product = ir.matmul(&rows, &weights.transpose())?;
    match ir.vector(c.floats("intercepts"), rows.ty)? {
        intercepts if intercepts.len() == 0 => Ok(product),
        intercepts => ir.add(product, intercepts),
    }
}

/// A tensor with a label on each axis. The axes under an ellipsis count from its end.
struct Labelled {
    tensor: Tensor,
    labels: Vec<u8>,
}

fn labels_of(term: &str, ellipsis: usize) -> Vec<u8> {
    match term.split_once("...") {
        Some((before, after)) => {
            before.bytes().chain((0..ellipsis as u8).rev()).chain(after.bytes()).collect()
        }
        None => term.bytes().collect(),
    }
}

fn einsum(c: &Call) -> Result<Tensor> {
    let equation = c.text("equation", "").replace(' ', "");
    let (terms, result) =
        equation.split_once("->").map_or((&*equation, None), |(a, b)| (a, Some(b)));
    let (mut operands, mut ellipsis) = (Vec::new(), 0);
    for (position, term) in terms.split(',').enumerate() {
        let tensor = c.ranked(position, ..)?.clone();
        let hidden = tensor.rank().saturating_sub(labels_of(term, 0).len());
        let labels = labels_of(term, hidden);
        if labels.len() != tensor.rank() {
            invalid!("{term:?} does not fit shape {:?}", tensor.shape);
        }
        if (1..labels.len()).any(|i| labels[..i].contains(&labels[i])) {
            unsupported!("diagonals are not supported");
        }
        ellipsis = ellipsis.max(hidden);
        operands.push(Labelled { tensor, labels });
    }
    let result = result.map(|term| labels_of(term, ellipsis)).unwrap_or_else(|| {
        let once =
            (b'A'..=b'z').filter(|&label| terms.bytes().filter(|&own| own == label).count() == 1);
        labels_of("...", ellipsis).into_iter().chain(once).collect()
    });
    let mut product = operands.remove(0);
    while !operands.is_empty() {
        let next = operands.remove(0);
        let later = operands.iter().flat_map(|operand| &operand.labels).chain(&result);
        product = product.contract(c.ir, &next, &later.copied().collect::<Vec<_>>())?;
    }
    let product = product.summed(c.ir, |label| result.contains(label))?;
    if product.labels.len() != result.len() {
        invalid!("{equation:?} is not a valid equation");
    }
    Ok(product.arranged(&result))
}

impl Labelled {
    /// Sums away the axes that `keeps` does not want.
    fn summed(&self, ir: &Ir, keeps: impl Fn(&u8) -> bool) -> Result<Self> {
        let axes: Vec<_> = (0..self.labels.len()).filter(|&i| !keeps(&self.labels[i])).collect();
        let sum = ir.reduce(ReduceOp::Sum, &self.tensor, &axes)?;
        let tensor = axes.iter().rev().fold(sum, |sum, &axis| sum.at(axis, 0));
        Ok(Self { tensor, labels: self.labels.iter().copied().filter(keeps).collect() })
    }

    /// The tensor with its axes in the order of `labels`, which are its own.
    fn arranged(&self, labels: &[u8]) -> Tensor {
        let axis = |label| self.labels.iter().position(|own| own == label);
        self.tensor.permute(&labels.iter().filter_map(axis).collect::<Vec<_>>())
    }

    /// The product with `other`, summed over the labels that `later` does not need.
    fn contract(&self, ir: &Ir, other: &Self, later: &[u8]) -> Result<Self> {
        let a = self.summed(ir, |label| later.contains(label) || other.labels.contains(label))?;
        let b = other.summed(ir, |label| later.contains(label) || self.labels.contains(label))?;
        let (shared, rows): (Vec<u8>, Vec<u8>) =
            a.labels.iter().partition(|l| b.labels.contains(l));
        let (batch, depth): (Vec<u8>, Vec<u8>) = shared.iter().partition(|l| later.contains(l));
        let columns: Vec<u8> = b.labels.iter().copied().filter(|l| !shared.contains(l)).collect();
        let as_matrices = |x: &Self, first: &[u8], second: &[u8]| {
            let x = x.arranged(&[&batch, first, second].concat());
            let (outer, inner) = x.shape.split_at(batch.len());
            let (first, second) = inner.split_at(first.len());
            let matrix = [first.iter().product(), second.iter().product()];
            ir.reshape(&x, &[outer, &matrix].concat())
        };
        let product =
            ir.matmul(&as_matrices(&a, &rows, &depth)?, &as_matrices(&b, &depth, &columns)?)?;
        let shape =
            [&product.shape[..batch.len()], &a.arranged(&rows).shape, &b.arranged(&columns).shape]
                .concat();
        limits::AXES.check(shape.len())?;
        Ok(Self { tensor: ir.reshape(&product, &shape)?, labels: [batch, rows, columns].concat() })
    }
}
