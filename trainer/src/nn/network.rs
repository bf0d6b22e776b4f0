//! A multilayer perceptron's shape and parameters.

use rand::RngExt;
use serde::{Deserialize, Serialize};
use tch::{Device, Kind, Tensor};

use super::{Pass, read, write};
use crate::Random;

/// What follows each hidden layer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[allow(missing_docs)]
pub enum Activation {
    Relu,
    Tanh,
}

/// The layout of one or more networks that read the same input, such as twin critics.
///
/// Parameters lie member after member, and layer after layer. A layer is a row for each output:
/// its weights, then its bias. The bias is thus the weight of a constant input, and one matrix
/// product does a whole layer, forwards or backwards.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Shape {
    /// The input's width, each hidden layer's, and the output's.
    pub widths: Vec<usize>,
    /// What follows each hidden layer.
    pub activation: Activation,
    /// How many networks there are.
    pub members: usize,
}

impl Shape {
    /// The shape of a single network.
    pub fn new(inputs: usize, hidden: &[usize], outputs: usize, activation: Activation) -> Self {
        Self { widths: [&[inputs], hidden, &[outputs]].concat(), activation, members: 1 }
    }

    /// The width of a row of input.
    pub fn inputs(&self) -> usize {
        self.widths[0]
    }

    /// The width of a row of output.
    pub fn outputs(&self) -> usize {
        self.widths[self.widths.len() - 1]
    }

    /// Each layer's `(inputs, outputs)`.
    pub fn layers(&self) -> impl ExactSizeIterator<Item = (usize, usize)> + '_ {
        self.widths.windows(2).map(|pair| (pair[0], pair[1]))
    }

    /// How many parameters all the members have.
    pub fn parameter_count(&self) -> usize {
        self.members * self.layers().map(|(inputs, outputs)| (inputs + 1) * outputs).sum::<usize>()
    }

    /// Draws first parameters: uniform within `1/√inputs`, with hidden weights widened by `scale`
    /// and the last layer by `output_scale`.
    pub fn draw(&self, scale: f32, output_scale: f32, random: &mut Random) -> Vec<f32> {
        let mut values = Vec::with_capacity(self.parameter_count());
        for _ in 0..self.members {
            for (layer, (inputs, outputs)) in self.layers().enumerate() {
                let last = layer + 1 == self.layers().len();
                let (weight, bias) = if last { (output_scale, output_scale) } else { (scale, 1.0) };
                values.extend((0..(inputs + 1) * outputs).map(|index| {
                    let scale = if index % (inputs + 1) == inputs { bias } else { weight };
                    scale * random.random_range(-1.0..1.0) / (inputs as f32).sqrt()
                }));
            }
        }
        values
    }

    /// Views of a flat tensor as matrices, by layer and then by member.
    pub(super) fn matrices(&self, flat: &Tensor) -> Vec<Vec<Tensor>> {
        let members = flat.view([self.members as i64, -1]);
        let mut start = 0;
        let layers = self.layers().map(|(inputs, outputs)| {
            let (columns, rows) = (inputs as i64 + 1, outputs as i64);
            let layer = members.narrow(1, start, rows * columns);
            start += rows * columns;
            layer.unbind(0).iter().map(|member| member.view([rows, columns])).collect()
        });
        layers.collect()
    }
}

/// A flat run of parameters, and the gradient of a loss with respect to them.
pub struct Parameters {
    /// One dimension.
    pub values: Tensor,
    /// The same shape as `values`.
    pub gradient: Tensor,
}

impl Parameters {
    /// Puts `values` on `device`, with a gradient of zero.
    pub fn new(values: &[f32], device: Device) -> Self {
        let gradient = Tensor::zeros([values.len() as i64], (Kind::Float, device));
        Self { values: Tensor::from_slice(values).to(device), gradient }
    }

    /// A view of `len` parameters from `start`, which shares their memory.
    pub fn part(&self, start: usize, len: usize) -> Self {
        let part = |flat: &Tensor| flat.narrow(0, start as i64, len as i64);
        Self { values: part(&self.values), gradient: part(&self.gradient) }
    }

    /// A copy of the values.
    pub fn to_vec(&self) -> Vec<f32> {
        read(&self.values)
    }

    /// Overwrites the values.
    pub fn set(&mut self, values: &[f32]) {
        write(&mut self.values, values);
    }

    /// Moves the values `tau` of the way to those of `source`. One copies them.
    pub fn track(&mut self, source: &Self, tau: f32) {
        let _ = self.values.lerp_(&source.values, f64::from(tau));
    }
}

/// Parameters laid out by a [`Shape`].
#[allow(missing_docs)]
pub struct Network {
    pub shape: Shape,
    pub parameters: Parameters,
}

impl Network {
    /// A network with parameters of its own.
    pub fn new(shape: Shape, values: &[f32], device: Device) -> Self {
        Self { shape, parameters: Parameters::new(values, device) }
    }

    /// An independent copy, such as a target network.
    pub fn duplicate(&self) -> Self {
        Self::new(self.shape.clone(), &self.parameters.to_vec(), self.parameters.values.device())
    }

    /// Allocates all that is needed to run the network on up to `rows` rows at once. The pass
    /// sees later changes to the parameters.
    pub fn pass(&self, rows: usize) -> Pass {
        Pass::new(self, rows)
    }
}
