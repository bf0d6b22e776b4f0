//! The forward and backward passes of a network, over tensors that are allocated once.

use tch::{Kind, Tensor};

use super::device::Inbox;
use super::{Activation, Network};

/// What a backward pass does with the parameters' gradient.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Gradient {
    /// Overwrites it.
    Replace,
    /// Adds to it.
    Accumulate,
}

/// One member's views for one layer. Signals are `[features, rows]`.
struct Product {
    weights: Tensor,
    /// Transposed, without the bias.
    weights_back: Tensor,
    weight_gradient: Tensor,
    /// With the row of ones that the bias multiplies.
    input: Tensor,
    input_transposed: Tensor,
    input_gradient: Tensor,
    output: Tensor,
    output_gradient: Tensor,
}

/// A hidden layer of all members at once.
struct Hidden {
    values: Tensor,
    gradient: Tensor,
}

/// Runs a [`Network`] on a batch. Inputs are `[rows, inputs]` and outputs are
/// `[members, rows, outputs]`.
pub struct Pass {
    /// By layer, then by member.
    products: Vec<Vec<Product>>,
    hidden: Vec<Hidden>,
    activation: Activation,
    inputs: usize,
    input: Inbox,
    output: Tensor,
    output_gradient: Inbox,
    input_gradient: Tensor,
    host_input: Vec<f32>,
    host_output: Vec<f32>,
    host_input_gradient: Vec<f32>,
}

impl Pass {
    pub(super) fn new(Network { shape, parameters }: &Network, rows: usize) -> Self {
        let device = parameters.values.device();
        let ones = |size: &[i64]| Tensor::ones(size, (Kind::Float, device));
        let (members, batch) = (shape.members as i64, rows as i64);
        let (inputs, outputs) = (shape.inputs() as i64, shape.outputs() as i64);

        let input = Inbox::zeros(&[batch, inputs + 1], device);
        let input_gradient = ones(&[batch, inputs]);
        let output = ones(&[members, batch, outputs]);
        let output_gradient = Inbox::zeros(&[members, batch, outputs], device);

        // Each signal as `[members, features, rows]`, from the input to the output.
        let shared = |signal: &Tensor| signal.tr().expand([members, -1, -1], false);
        let mut signals = vec![(shared(input.tensor()), shared(&input_gradient))];
        let mut hidden = Vec::new();
        for &width in &shape.widths[1..shape.widths.len() - 1] {
            let width = width as i64;
            let (values, gradient) =
                (ones(&[members, width + 1, batch]), ones(&[members, width, batch]));
            hidden.push(Hidden {
                values: values.narrow(1, 0, width),
                gradient: gradient.shallow_clone(),
            });
            signals.push((values, gradient));
        }
        signals.push((output.transpose(1, 2), output_gradient.tensor().transpose(1, 2)));

        let matrices = shape.matrices(&parameters.values);
        let layers = matrices.into_iter().zip(shape.matrices(&parameters.gradient));
        let products = layers.zip(signals.windows(2)).map(|((weights, gradients), ends)| {
            let members = (0..).zip(weights.into_iter().zip(gradients));
            let products = members.map(|(member, (weights, weight_gradient))| {
                let size = weights.size();
                Product {
                    weights_back: weights.narrow(1, 0, size[1] - 1).tr(),
                    weights,
                    weight_gradient,
                    input: ends[0].0.get(member),
                    input_transposed: ends[0].0.get(member).tr(),
                    input_gradient: ends[0].1.get(member),
                    output: ends[1].0.get(member).narrow(0, 0, size[0]),
                    output_gradient: ends[1].1.get(member),
                }
            });
            products.collect()
        });

        Self {
            products: products.collect(),
            hidden,
            activation: shape.activation,
            inputs: shape.inputs(),
            host_input: vec![1.0; rows * (shape.inputs() + 1)],
            host_output: vec![0.0; output.numel()],
            host_input_gradient: vec![0.0; input_gradient.numel()],
            input,
            output,
            output_gradient,
            input_gradient,
        }
    }

    /// The most rows that it takes at once.
    pub fn rows(&self) -> usize {
        self.host_input.len() / (self.inputs + 1)
    }

    /// Runs the network. Given fewer rows than [`Self::rows`], the later outputs mean nothing.
    pub fn forward(&mut self, inputs: &[f32]) -> &[f32] {
        self.place(inputs, 0, self.inputs);
        self.run()
    }

    /// Runs the network on whole batches of `left` and `right`, joined row by row.
    pub fn forward_joined(&mut self, left: &[f32], right: &[f32]) -> &[f32] {
        let split = left.len() / self.rows();
        self.place(left, 0, split);
        self.place(right, split, self.inputs - split);
        self.run()
    }

    /// Takes a loss's gradient with respect to the last outputs back to the parameters.
    pub fn backward(&mut self, output_gradient: &[f32], mode: Gradient) {
        self.propagate(output_gradient, Some(mode));
    }

    /// Takes a loss's gradient with respect to the last outputs back to the inputs, summed over
    /// the members. The parameters' gradient stays as it was.
    pub fn backward_to_inputs(&mut self, output_gradient: &[f32]) -> &[f32] {
        self.propagate(output_gradient, None);
        for (member, first) in self.products[0].iter_mut().enumerate() {
            let mode = if member == 0 { Gradient::Replace } else { Gradient::Accumulate };
            multiply(&mut first.input_gradient, &first.weights_back, &first.output_gradient, mode);
        }
        let len = self.host_input_gradient.len();
        self.input_gradient.copy_data(&mut self.host_input_gradient, len);
        &self.host_input_gradient
    }

    fn place(&mut self, part: &[f32], start: usize, width: usize) {
        assert!(part.len() <= self.rows() * width, "more rows than the pass was made for");
        let rows = self.host_input.chunks_exact_mut(self.inputs + 1);
        for (row, part) in rows.zip(part.chunks_exact(width)) {
            row[start..start + width].copy_from_slice(part);
        }
    }

    fn run(&mut self) -> &[f32] {
        self.input.fill(&self.host_input);
        for (layer, products) in self.products.iter().enumerate() {
            for product in products {
                let _ = product.weights.mm_out(&product.output, &product.input);
            }
            if let Some(Hidden { values, .. }) = self.hidden.get_mut(layer) {
                let _ = match self.activation {
                    Activation::Relu => values.clamp_min_(0.0),
                    Activation::Tanh => values.tanh_(),
                };
            }
        }
        let len = self.host_output.len();
        self.output.copy_data(&mut self.host_output, len);
        &self.host_output
    }

    fn propagate(&mut self, output_gradient: &[f32], parameters: Option<Gradient>) {
        self.output_gradient.fill(output_gradient);
        for (layer, products) in self.products.iter_mut().enumerate().rev() {
            for product in products {
                let arriving = &product.output_gradient;
                if let Some(mode) = parameters {
                    multiply(
                        &mut product.weight_gradient,
                        arriving,
                        &product.input_transposed,
                        mode,
                    );
                }
                if layer > 0 {
                    let _ = product.weights_back.mm_out(&product.input_gradient, arriving);
                }
            }
            if layer > 0 {
                let Hidden { values, gradient } = &self.hidden[layer - 1];
                let _ = match self.activation {
                    Activation::Relu => {
                        values.threshold_backward_grad_input(gradient, gradient, 0.0)
                    }
                    Activation::Tanh => {
                        Tensor::tanh_backward_grad_input(gradient, gradient, values)
                    }
                };
            }
        }
    }
}

fn multiply(out: &mut Tensor, left: &Tensor, right: &Tensor, mode: Gradient) {
    let _ = match mode {
        Gradient::Replace => left.mm_out(out, right),
        Gradient::Accumulate => out.addmm_(left, right),
    };
}
