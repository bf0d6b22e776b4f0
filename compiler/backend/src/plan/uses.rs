//! Which stages read and write each buffer.

use super::Plan;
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
            Self::Derive { input, derivation, .. } => derivation.out_len(input.len),
            Self::ReluDense { layer, .. } => layer.outputs(),
            Self::Rescale { input, .. } | Self::Quantize { input, .. } => input.len,
            Self::IntegerDense { layer, .. } => layer.outputs,
            Self::Dequantize { scales, .. } => scales.len(),
        }
    }

    pub(crate) fn reads(&self) -> Vec<Place> {
        match self {
            Self::Dense { input, .. }
            | Self::Reduce { input, .. }
            | Self::ReluDense { input, .. }
            | Self::Dequantize { input, .. } => vec![*input],
            Self::Conv { input, .. } | Self::Copy { input, .. } => vec![input.start],
            Self::Curve { input, .. }
            | Self::Unary { input, .. }
            | Self::Rescale { input, .. }
            | Self::Quantize { input, .. }
            | Self::IntegerDense { input, .. } => vec![input.start],
            Self::MatMul { a, b, .. } | Self::Binary { a, b, .. } => vec![a.start, b.start],
            Self::Select { condition, a, b, .. } => vec![condition.start, a.start, b.start],
            Self::Lookup { table, indices, .. } => vec![*table, indices.start],
            Self::Derive { input, count, .. } => vec![input.start, *count],
        }
    }

    pub(crate) fn out(&self) -> Place {
        match self {
            Self::Copy { out, .. } => out.start,
            Self::Dense { out, .. }
            | Self::Conv { out, .. }
            | Self::MatMul { out, .. }
            | Self::Curve { out, .. }
            | Self::Unary { out, .. }
            | Self::Binary { out, .. }
            | Self::Select { out, .. }
            | Self::Reduce { out, .. }
            | Self::Lookup { out, .. }
            | Self::Derive { out, .. }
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
            Self::Conv { layer, .. } => layer.inputs(),
            _ => 0,
        }
    }

    /// Its input and output, if it is a layer that runs once a step.
    pub(crate) fn as_layer(&self) -> Option<(Slice, Slice)> {
        match self {
            Self::Dense { out, input, rows: 1, layer } => {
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
        let none = vec![Vec::new(); plan.program.buffers.len()];
        let mut flow = Self { plan, readers: none.clone(), writers: none };
        for (index, stage) in plan.program.steps.iter().enumerate() {
            flow.writers[stage.op.out().buffer.0].push(index);
            for place in stage.op.reads() {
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
            matches!(self.plan.program.buffers[buffer.0], Buffer::Scratch(len) if len == slice.len);
        let results = self.plan.results().filter(|result| result.start.buffer == buffer).count();
        let is_free = results == usize::from(or_hidden && ports.hidden == Some(slice));
        match (self.writers(slice.start), self.readers[buffer.0].as_slice()) {
            (&[writer], &[reader]) if is_whole && is_free && writer < reader => Some(writer),
            _ => None,
        }
    }
}
