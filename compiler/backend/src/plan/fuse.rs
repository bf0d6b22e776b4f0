//! Merges a ReLU into the layer after it, which then skips the inputs that are zero.

use super::{Dataflow, Plan};
use crate::program::{Buffer, Op};
use haltere_runtime::format::Encoding;
use haltere_runtime::operator::UnaryOp;

impl Plan {
    pub(crate) fn fuse_relus(&mut self) {
        let flow = Dataflow::new(self);
        let fusions: Vec<_> = (self.program.steps.iter().enumerate())
            .filter_map(|(index, stage)| {
                let (after, _) = stage.op.as_layer()?;
                let relu = flow.private_writer(after, true)?;
                match self.program.steps[relu].op {
                    Op::Unary { input: before, op: UnaryOp::Relu, .. }
                        if before.len == after.len
                            && before.start.buffer != self.ports.observation.start.buffer
                            && !matches!(
                                self.program.buffers[before.start.buffer.0],
                                Buffer::Constant(_)
                            )
                            && flow.is_settled(before.start, relu) =>
                    {
                        Some((index, before, after))
                    }
                    _ => None,
                }
            })
            .collect();
        for (index, before, after) in fusions {
            let work = &mut self.program.steps[index].op;
            if let Op::Dense { out, layer, .. } = work {
                *work = Op::ReluDense { out: *out, input: before.start, layer: layer.clone() };
            }
            if self.ports.hidden == Some(after) {
                (self.ports.hidden, self.hidden_encoding) = (Some(before), Encoding::BeforeRelu);
            }
        }
        self.drop_unused();
    }
}
