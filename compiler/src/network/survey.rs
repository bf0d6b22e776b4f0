//! The whole graph, translated just as it is declared, to find out what its parts are.

use crate::Error;
use crate::ir::{self, DataType, Ir, Tensor};
use crate::lower::{self, Entry, Values};
use crate::onnx::Model;

pub struct Survey<'a> {
    pub model: &'a Model,
    pub ir: Ir,
    pub inputs: Vec<Tensor>,
    pub values: Values,
}

impl<'a> Survey<'a> {
    pub(super) fn new(model: &'a Model) -> Result<Self, Error> {
        let ir = Ir::default();
        let inputs = model.inputs.iter().map(|input| ir.input(&input.shape, input.ty));
        let inputs = inputs.collect::<ir::Result<Vec<_>>>()?;
        let values = lower::lower(&ir, model, inputs.clone());
        Ok(Self { model, ir, inputs, values })
    }

    pub fn output(&self, index: usize) -> &Entry {
        &self.values[&self.model.outputs[index].name]
    }

    pub(super) fn outputs(&self) -> std::ops::Range<usize> {
        0..self.model.outputs.len()
    }

    /// An output's shape and type: as computed, or else as declared.
    pub fn form(&self, output: usize) -> (&[usize], DataType) {
        let port = &self.model.outputs[output];
        self.output(output).tensor().map_or((&port.shape, port.ty), |x| (&x.shape, x.ty))
    }

    /// The outputs that are a hidden layer of another output.
    pub(super) fn inner_outputs(&self) -> Vec<bool> {
        let tensors: Vec<_> = self.outputs().map(|o| self.output(o).tensor()).collect();
        let live = self.ir.ancestors(tensors.iter().flatten().copied());
        let layers = live.into_iter().map(|id| self.ir.node(id)).filter(|node| node.is_layer());
        let layer_inputs: Vec<_> = layers.map(|layer| layer.inputs[0].clone()).collect();
        let before_layers = self.ir.ancestors(&layer_inputs);
        let is_inner = |tensor: &Tensor| {
            self.ir.pieces(tensor).iter().any(|id| before_layers.binary_search(id).is_ok())
        };
        tensors.into_iter().map(|tensor| tensor.is_some_and(is_inner)).collect()
    }
}
