//! Recognises an activation that an exporter wrote out, such as `x * sigmoid(x)`.
//!
//! Exporters bracket these in many ways, so no pattern is matched. Instead, each chain of
//! elementwise operations on one tensor is run on fixed probes and compared with the known curves.

use std::collections::HashMap;
use std::sync::LazyLock;

use haltere_backend::program::Curve;
use haltere_runtime::operator::{BinaryOp, UnaryOp};

use super::{DataType, Ir, Op, Tensor, eval};

/// The longest chain that is followed. GELU's `tanh` form takes nine operations.
const DEPTH: usize = 12;
/// Leaves room for constants such as `sqrt(2)` that were rounded to `f32`.
const TOLERANCE: f64 = 2e-7;
const FAR: f64 = 1e30;

/// Dense where the curves bend, and then far out on both sides.
static PROBES: LazyLock<Vec<f64>> = LazyLock::new(|| {
    let sizes = (-8..=10).map(|power| 1.5f64.powi(power)).chain([1e-3, 1e3, 1e6, FAR]);
    std::iter::once(0.0).chain(sizes.flat_map(|size| [size, -size])).collect()
});

pub(super) type Traces = HashMap<Tensor, Trace>;

/// Each earlier tensor that a tensor is a function of, newest first, and that function's values.
#[derive(Clone, Default)]
pub(super) struct Trace(Vec<(Tensor, Vec<f64>)>);

impl Trace {
    /// The known activation that the tensor is, and what it is applied to.
    pub fn activation(&self) -> Option<(Op, Tensor)> {
        let mut oldest_first = self.0.iter().rev().filter(|(root, _)| root.is_float());
        oldest_first.find_map(|(root, values)| Some((identify(values)?, root.clone())))
    }
}

fn identify(values: &[f64]) -> Option<Op> {
    let fits = |function: &dyn Fn(f64) -> f64| {
        PROBES.iter().zip(values).all(|(&x, got)| {
            let want = function(x);
            (got - want).abs() <= TOLERANCE * want.abs().max(1.0)
        })
    };
    if PROBES.iter().zip(values).all(|(x, &got)| got == x.max(0.0)) {
        return Some(Op::Unary(UnaryOp::Relu));
    }
    let &[.., far_right, far_left] = values else { return None };
    let gain = far_right / FAR;
    let elu = Curve::Elu { alpha: (-far_left / gain) as f32, gain: gain as f32 };
    // A tiny or huge multiple of a curve would pass on the tolerance alone.
    let plausible = |factor: f64| (0.01..=10.0).contains(&factor);
    let elu = (plausible(gain) && plausible(-far_left)).then_some(elu);
    [Curve::Silu, Curve::Gelu, Curve::GeluTanh, Curve::Mish, Curve::Softplus]
        .into_iter()
        .chain(elu)
        .find(|&curve| fits(&|x| curve.exact(x)))
        .map(Op::Curve)
}

impl Ir {
    /// What `op` would make of the probes, for each tensor that all its operands come from.
    pub(super) fn trace(&self, op: &Op, operands: &[Tensor]) -> Trace {
        let constants: Vec<_> = operands.iter().map(|operand| self.uniform(operand)).collect();
        // Steps and bends away from zero could hide between two probes.
        let is_smooth = match op {
            Op::Binary(BinaryOp::Min | BinaryOp::Max | BinaryOp::Less | BinaryOp::LessEqual) => {
                constants.contains(&Some(0.0))
            }
            Op::Binary(BinaryOp::Equal | BinaryOp::Rem) => false,
            Op::Unary(op) => {
                use UnaryOp::*;
                !matches!(op, Floor | Ceil | Round | Trunc | RoundHalf | Sin | Cos)
            }
            _ => true,
        };
        let Some(lead) = operands.iter().find(|x| is_smooth && !self.is_constant(x)) else {
            return Trace::default();
        };
        let traces = self.traces.borrow();
        let earlier = |x: &Tensor| traces.get(&x.typed(DataType::Float)).map_or(&[][..], |t| &t.0);
        let roots = std::iter::once(lead).chain(earlier(lead).iter().map(|(root, _)| root));
        let values_from = |root: &Tensor| {
            let columns = operands.iter().zip(&constants).map(|(x, constant)| match constant {
                Some(constant) => Some(vec![*constant; PROBES.len()]),
                None if x == root => Some(PROBES.clone()),
                None => earlier(x).iter().find(|(own, _)| own == root).map(|(_, y)| y.clone()),
            });
            let columns: Vec<_> = columns.collect::<Option<_>>()?;
            let probe = |i: usize| match *op {
                Op::Curve(curve) => curve.exact(columns[0][i]),
                Op::Unary(op) => eval::unary(op, columns[0][i]),
                Op::Binary(op) => eval::binary(op, columns[0][i], columns[1][i]),
                _ => columns[if columns[0][i] != 0.0 { 1 } else { 2 }][i],
            };
            Some((root.clone(), (0..PROBES.len()).map(probe).collect()))
        };
        Trace(roots.filter_map(values_from).take(DEPTH).collect())
    }
}
