//! Elementwise operations by constants, as in normalisers and action mappings.

use super::{Dataflow, Plan};
use crate::program::{Buffer, Op, Slice, View, positions};
use haltere_runtime::operator::BinaryOp;

/// `op(source[i], constants[i])`.
pub(crate) struct ByConstants {
    pub(crate) source: Slice,
    pub(crate) op: BinaryOp,
    pub(crate) constants: Vec<f32>,
}

/// The terms that change no value, in the order of [`Op::Rescale`].
const NEUTRAL: [f32; 5] = [0.0, 1.0, -0.0, f32::NEG_INFINITY, f32::INFINITY];

impl Plan {
    /// The stage as an operation by constants, if it is one and its source then stays as it is.
    pub(crate) fn by_constants(&self, flow: &Dataflow, stage: usize) -> Option<ByConstants> {
        let Op::Binary { a, b, shape, op, .. } = &self.program.steps[stage].op else {
            return None;
        };
        let commutes = matches!(op, BinaryOp::Add | BinaryOp::Mul | BinaryOp::Min | BinaryOp::Max);
        let (variable, constant, values) =
            match [a, b].map(|view| &self.program.buffers[view.start.buffer.0]) {
                [_, Buffer::Constant(values)] => (a, b, values),
                [Buffer::Constant(values), _] if commutes => (b, a, values),
                _ => return None,
            };
        let offsets = |view: &View| positions(view.start.offset, shape, &view.strides).into_iter();
        let source = variable.start.take(shape.iter().product());
        let is_contiguous = offsets(variable).eq((source.start.offset..).take(source.len));
        (is_contiguous && flow.is_settled(source.start, stage)).then(|| ByConstants {
            source,
            op: *op,
            constants: offsets(constant).map(|offset| values[offset]).collect(),
        })
    }

    /// Merges each run that subtracts, scales, adds and clips, in that order, into one stage. It
    /// rounds as the separate stages did.
    pub(crate) fn fuse_rescales(&mut self) {
        let flow = Dataflow::new(self);
        let (mut is_merged, mut fusions) = (vec![false; self.program.steps.len()], Vec::new());
        for last in (0..self.program.steps.len()).rev() {
            if is_merged[last] {
                continue;
            }
            let (mut run, mut next) = (Vec::<(usize, usize, ByConstants)>::new(), Some(last));
            while let Some((stage, step)) =
                next.and_then(|stage| Some((stage, self.by_constants(&flow, stage)?)))
            {
                let Some(term) =
                    term_before(step.op, run.last().map_or(NEUTRAL.len(), |later| later.1))
                else {
                    break;
                };
                let is_whole =
                    |&writer: &usize| self.program.steps[writer].op.out_len() == step.source.len;
                next = flow.private_writer(step.source, false).filter(is_whole);
                run.push((stage, term, step));
            }
            let Some(input) = run.last().map(|(_, _, first)| first.source) else { continue };
            // Rough cycles on a Cortex-M4: apart, each pays to start, but runs faster on many values.
            let apart =
                |&(_, term, _): &(_, usize, _)| 170 + input.len * if term < 3 { 6 } else { 18 };
            if run.iter().map(apart).sum::<usize>() < 60 + 38 * input.len {
                continue;
            }
            let mut terms = vec![NEUTRAL; input.len];
            for (stage, term, step) in &run {
                is_merged[*stage] = true;
                let is_negated = matches!((step.op, term), (BinaryOp::Add, 0) | (BinaryOp::Sub, 2));
                for (terms, &constant) in terms.iter_mut().zip(&step.constants) {
                    terms[*term] = if is_negated { -constant } else { constant };
                }
            }
            let divides = run.iter().any(|(_, _, step)| step.op == BinaryOp::Div);
            fusions.push((
                last,
                Op::Rescale { out: self.program.steps[last].op.out(), input, terms, divides },
            ));
        }
        for (stage, work) in fusions {
            self.program.steps[stage].op = work;
        }
        self.drop_unused();
    }
}

/// The last term before `limit` that can do `op`.
fn term_before(op: BinaryOp, limit: usize) -> Option<usize> {
    let terms: &[usize] = match op {
        BinaryOp::Add | BinaryOp::Sub => &[2, 0],
        BinaryOp::Mul | BinaryOp::Div => &[1],
        BinaryOp::Max => &[3],
        BinaryOp::Min => &[4],
        _ => &[],
    };
    terms.iter().copied().find(|&term| term < limit)
}
