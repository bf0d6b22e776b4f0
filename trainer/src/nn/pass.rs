//! The forward and backward passes of a network, over tensors that are allocated once.

use tch::{Kind, Tensor};

use super::device::Inbox;
use super::{Activation, Network};

/// Matrix products are quick when the long side of the result is contiguous. That is the rows of a
/// batch, unless there are fewer than this.
const FEW_ROWS: usize = 16;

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
    rows: usize,
    inputs: usize,
    outputs: usize,
    input: Inbox,
    output: Tensor,
    output_gradient: Inbox,
    input_gradient: Tensor,
    /// Host copies: of the input, of another signal in the tensors' order, and of that in rows.
    input_columns: Vec<f32>,
    columns: Vec<f32>,
    result: Vec<f32>,
}

impl Pass {
    pub(super) fn new(Network { shape, parameters }: &Network, rows: usize) -> Self {
        let device = parameters.values.device();
        let ones = |size: &[i64]| Tensor::ones(size, (Kind::Float, device));
        let (members, batch) = (shape.members as i64, rows as i64);
        let (inputs, outputs) = (shape.inputs() as i64, shape.outputs() as i64);

        let input = Inbox::zeros(&[inputs + 1, batch], device);
        let input_gradient = ones(&[inputs, batch]);
        let output = ones(&[members, outputs, batch]);
        let output_gradient = Inbox::zeros(&[members, outputs, batch], device);

        // Each signal and its gradient as `[members, features, rows]`, from input to output.
        let shared = |signal: &Tensor| signal.expand([members, -1, -1], false);
        let mut signals = vec![(shared(input.tensor()), shared(&input_gradient))];
        let mut hidden = Vec::new();
        for &width in &shape.widths[1..shape.widths.len() - 1] {
            let [values, gradient] = [width as i64 + 1, width as i64].map(|features| match rows {
                ..FEW_ROWS => ones(&[members, batch, features]).transpose(1, 2),
                _ => ones(&[members, features, batch]),
            });
            hidden.push(Hidden {
                values: values.narrow(1, 0, width as i64),
                gradient: gradient.shallow_clone(),
            });
            signals.push((values, gradient));
        }
        signals.push((output.shallow_clone(), output_gradient.tensor().shallow_clone()));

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
            rows,
            inputs: shape.inputs(),
            outputs: shape.outputs(),
            input,
            output,
            output_gradient,
            input_gradient,
            input_columns: vec![1.0; rows * (shape.inputs() + 1)],
            columns: Vec::new(),
            result: Vec::new(),
        }
    }

    /// The most rows that it takes at once.
    pub fn rows(&self) -> usize {
        self.rows
    }

    /// Runs the network. Given fewer rows than [`Self::rows`], the later outputs mean nothing.
    pub fn forward(&mut self, inputs: &[f32]) -> &[f32] {
        assert!(inputs.len() <= self.rows * self.inputs, "more rows than the pass was made for");
        transpose(inputs, self.inputs, &mut self.input_columns, self.rows);
        self.run()
    }

    /// Runs the network on whole batches of `left` and `right`, joined row by row.
    pub fn forward_joined(&mut self, left: &[f32], right: &[f32]) -> &[f32] {
        let (left_columns, right_columns) = self.input_columns.split_at_mut(left.len());
        transpose(left, left.len() / self.rows, left_columns, self.rows);
        transpose(right, right.len() / self.rows, right_columns, self.rows);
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
        self.input_gradient()
    }

    /// The gradient by the inputs that the last backward pass leads to, summed over the members.
    pub fn input_gradient(&mut self) -> &[f32] {
        for (member, first) in self.products[0].iter_mut().enumerate() {
            let mode = if member == 0 { Gradient::Replace } else { Gradient::Accumulate };
            multiply(&mut first.input_gradient, &first.weights_back, &first.output_gradient, mode);
        }
        download(&self.input_gradient, self.rows * self.inputs, &mut self.columns);
        transpose_each(&self.columns, self.inputs, self.rows, &mut self.result);
        &self.result
    }

    fn run(&mut self) -> &[f32] {
        self.input.fill(&self.input_columns);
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
        let len = self.products[0].len() * self.rows * self.outputs;
        download(&self.output, len, &mut self.columns);
        transpose_each(&self.columns, self.outputs, self.rows, &mut self.result);
        &self.result
    }

    fn propagate(&mut self, output_gradient: &[f32], parameters: Option<Gradient>) {
        transpose_each(output_gradient, self.rows, self.outputs, &mut self.columns);
        self.output_gradient.fill(&self.columns);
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

fn download(tensor: &Tensor, len: usize, numbers: &mut Vec<f32>) {
    numbers.resize(len, 0.0);
    tensor.copy_data(numbers, len);
}

/// Writes each of `from`'s `width` columns at the start of a row of `to`, which are `stride` apart.
fn transpose(from: &[f32], width: usize, to: &mut [f32], stride: usize) {
    for (column, to) in to.chunks_exact_mut(stride).take(width).enumerate() {
        to.iter_mut().zip(from.chunks_exact(width)).for_each(|(slot, row)| *slot = row[column]);
    }
}

/// Replaces `to` with the transposes of the `[height, width]` matrices in `from`.
fn transpose_each(from: &[f32], height: usize, width: usize, to: &mut Vec<f32>) {
    to.resize(from.len(), 0.0);
    for (from, to) in from.chunks_exact(height * width).zip(to.chunks_exact_mut(height * width)) {
        transpose(from, width, to, height);
    }
}
