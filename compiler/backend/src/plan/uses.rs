//! Which stages read and write each buffer.

use super::{Plan, Work};
use crate::program::{Buffer, Op, Place, Slice};

impl Op {
    pub(crate) fn out_len(&self) -> usize {
        match self {
            Self::Dense { rows, layer, .. } => rows * layer.outputs(),
            Self::Conv { height, width, layer, .. } => {
                height.output * width.output * layer.outputs()
            }
            Self::MatMul { rows, columns, .. } => rows * columns,
            Self::Curve { input, .. } | Self::Unary { input, .. } => input.len,
            Self::Binary { shape, .. } | Self::Select { shape, .. } | Self::Copy { shape, .. } => {
                shape.iter().product()
            }
            Self::Reduce { outer, inner, .. } => outer * inner,
            Self::Lookup { width, indices, .. } => width * indices.len,
        }
    }
}

impl Work {
    pub(crate) fn reads(&self) -> Vec<Place> {
        match self {
            Self::Plain(op) => match op {
                Op::Dense { input, .. } | Op::Reduce { input, .. } => vec![*input],
                Op::Conv { input, .. } | Op::Copy { input, .. } => vec![input.start],
                Op::Curve { input, .. } | Op::Unary { input, .. } => vec![input.start],
                Op::MatMul { a, b, .. } | Op::Binary { a, b, .. } => vec![a.start, b.start],
                Op::Select { condition, a, b, .. } => vec![condition.start, a.start, b.start],
                Op::Lookup { table, indices, .. } => vec![*table, indices.start],
            },
            Self::ReluDense { input, .. } | Self::Dequantize { input, .. } => vec![*input],
            Self::Rescale { input, .. }
            | Self::Quantize { input, .. }
            | Self::IntegerDense { input, .. } => vec![input.start],
        }
    }

    pub(crate) fn out(&self) -> Place {
        match self {
            Self::Plain(Op::Copy { out, .. }) => out.start,
            Self::Plain(
                Op::Dense { out, .. }
                | Op::Conv { out, .. }
                | Op::MatMul { out, .. }
                | Op::Curve { out, .. }
                | Op::Unary { out, .. }
                | Op::Binary { out, .. }
                | Op::Select { out, .. }
                | Op::Reduce { out, .. }
                | Op::Lookup { out, .. },
            )
            | Self::ReluDense { out, .. }
            | Self::Rescale { out, .. }
            | Self::Quantize { out, .. }
            | Self::IntegerDense { out, .. }
            | Self::Dequantize { out, .. } => *out,
        }
    }

    /// Words of scratch that it needs only while it runs.
    pub(crate) fn temporary_len(&self) -> usize {
        match self {
            Self::ReluDense { layer, .. } => 2 * layer.inputs(),
            Self::Plain(Op::Conv { layer, .. }) => layer.inputs(),
            _ => 0,
        }
    }

    /// Its input and output, if it is a layer that runs once a step.
    pub(crate) fn as_layer(&self) -> Option<(Slice, Slice)> {
        match self {
            Self::Plain(Op::Dense { out, input, rows: 1, layer }) => {
                Some((input.take(layer.inputs()), out.take(layer.outputs())))
            }
            _ => None,
        }
    }
}

/// For each buffer, the indices of the stages that use it, in order.
pub(crate) struct Dataflow<'a> {
    plan: &'a Plan,
    readers: Vec<Vec<usize>>,
    writers: Vec<Vec<usize>>,
}

impl<'a> Dataflow<'a> {
    pub(crate) fn new(plan: &'a Plan) -> Self {
        let none = vec![Vec::new(); plan.buffers.len()];
        let mut flow = Self { plan, readers: none.clone(), writers: none };
        for (index, stage) in plan.stages.iter().enumerate() {
            flow.writers[stage.work.out().buffer.0].push(index);
            for place in stage.work.reads() {
                flow.readers[place.buffer.0].push(index);
            }
        }
        flow
    }

    pub(crate) fn writers(&self, place: Place) -> &[usize] {
        &self.writers[place.buffer.0]
    }

    /// Whether the buffer holds the same values for the rest of the step, from `stage` on.
    pub(crate) fn is_settled(&self, place: Place, stage: usize) -> bool {
        self.writers(place).iter().all(|&writer| writer < stage)
    }

    /// The one stage that writes `slice`, if it is a whole buffer that just one other stage reads
    /// and nobody needs afterwards, so that the two can merge. It may be the hidden layer only if
    /// `or_hidden`.
    pub(crate) fn private_writer(&self, slice: Slice, or_hidden: bool) -> Option<usize> {
        let (buffer, ports) = (slice.start.buffer, &self.plan.ports);
        let is_whole =
            matches!(self.plan.buffers[buffer.0], Buffer::Scratch(len) if len == slice.len);
        let results = self.plan.results().filter(|result| result.start.buffer == buffer).count();
        let is_free = results == usize::from(or_hidden && ports.hidden == Some(slice));
        match (self.writers(slice.start), self.readers[buffer.0].as_slice()) {
            (&[writer], &[reader]) if is_whole && is_free && writer < reader => Some(writer),
            _ => None,
        }
    }
}
