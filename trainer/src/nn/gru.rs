//! A gated recurrent unit (Cho et al. 2014), in the form that ONNX calls `linear_before_reset`.

use super::{Activation, Gradient, Network, Parameters, Pass, Shape};
use crate::Random;

/// The first biases of the update gates, spread over the units. They then keep from an eighth to
/// 95% of their state in a step, so that both recent changes and slow averages can be learned.
const FIRST_UPDATE_BIASES: [f32; 2] = [-2.0, 3.0];

/// Two linear layers, one on the input and one on the state. Each gives the update gates, then the
/// reset gates, then the candidates.
pub struct Gru {
    /// Those of the layer on the input, and then of the one on the state.
    pub parameters: Parameters,
    layers: [Network; 2],
}

impl Gru {
    /// The two layers.
    pub fn shapes(inputs: usize, units: usize) -> [Shape; 2] {
        [inputs, units].map(|width| Shape::new(width, &[], 3 * units, Activation::Tanh))
    }

    /// Draws first parameters.
    pub fn draw(inputs: usize, units: usize, random: &mut Random) -> Vec<f32> {
        let mut values = Self::shapes(inputs, units).map(|it| it.draw(1.0, 1.0, random)).concat();
        let [low, high] = FIRST_UPDATE_BIASES;
        for (unit, row) in values.chunks_exact_mut(inputs + 1).take(units).enumerate() {
            row[inputs] = low + (high - low) * (unit as f32 + 0.5) / units as f32;
        }
        values
    }

    /// Lays out `parameters`, of which there must be as many as [`Self::draw`] gives.
    pub fn new(inputs: usize, units: usize, parameters: Parameters) -> Self {
        let mut end = 0;
        let layers = Self::shapes(inputs, units).map(|shape| {
            let count = shape.parameter_count();
            end += count;
            Network { shape, parameters: parameters.part(end - count, count) }
        });
        Self { parameters, layers }
    }

    /// The width of its state.
    pub fn units(&self) -> usize {
        self.layers[1].shape.inputs()
    }

    /// Allocates all that is needed to run up to `sequences` of up to `steps` steps side by side.
    pub fn pass(&self, sequences: usize, steps: usize) -> GruPass {
        let [on_input, on_state] = &self.layers;
        GruPass {
            on_input: on_input.pass(sequences * steps),
            on_state: (0..steps).map(|_| on_state.pass(sequences)).collect(),
            inputs: on_input.shape.inputs(),
            units: self.units(),
            state: Vec::new(),
            cells: Vec::new(),
            joined: Vec::new(),
        }
    }
}

/// One unit at one step.
#[derive(Clone, Copy)]
struct Cell {
    old: f32,
    update: f32,
    reset: f32,
    /// The old state's part of the candidate, before the reset gate.
    recalled: f32,
    candidate: f32,
}

impl Cell {
    /// From each layer's three outputs for the unit.
    fn new(old: f32, of_input: [f32; 3], of_state: [f32; 3]) -> Self {
        let sigmoid = |value: f32| 1.0 / (1.0 + (-value).exp());
        let [update, reset] = [0, 1].map(|gate| sigmoid(of_input[gate] + of_state[gate]));
        let recalled = of_state[2];
        // This is `tanh`, by way of the cheaper `exp`.
        let candidate = 2.0 * sigmoid(2.0 * (of_input[2] + reset * recalled)) - 1.0;
        Self { old, update, reset, recalled, candidate }
    }

    fn state(self) -> f32 {
        self.candidate + self.update * (self.old - self.candidate)
    }

    /// From a loss's derivative by the new state, those by each layer's three outputs.
    fn gradient(self, by_state: f32) -> [[f32; 3]; 2] {
        let Self { old, update, reset, recalled, candidate } = self;
        let by_update = by_state * (old - candidate) * update * (1.0 - update);
        let by_candidate = by_state * (1.0 - update) * (1.0 - candidate * candidate);
        let by_reset = by_candidate * recalled * reset * (1.0 - reset);
        [[by_update, by_reset, by_candidate], [by_update, by_reset, by_candidate * reset]]
    }
}

/// Runs a [`Gru`] through time. Rows lie step after step, with one for each sequence in a step.
pub struct GruPass {
    on_input: Pass,
    /// One for each step, since the backward pass needs what each read.
    on_state: Vec<Pass>,
    inputs: usize,
    units: usize,
    state: Vec<f32>,
    cells: Vec<Cell>,
    joined: Vec<f32>,
}

impl GruPass {
    /// Each row of `inputs`, followed by the state after it. The sequences start from the states in
    /// `first`, and from zero again at each row for which `restarts` is true.
    pub fn forward(&mut self, inputs: &[f32], first: &[f32], restarts: &[bool]) -> &[f32] {
        let Self { units, state, cells, joined, .. } = self;
        let (units, sequences) = (*units, first.len() / *units);
        first.clone_into(state);
        cells.clear();
        joined.clear();
        let of_inputs = self.on_input.forward(inputs).chunks_exact(3 * units);
        let mut rows = inputs.chunks_exact(self.inputs).zip(of_inputs);
        for (on_state, restarts) in self.on_state.iter_mut().zip(restarts.chunks_exact(sequences)) {
            forget(state, restarts);
            let of_states = on_state.forward(state).chunks_exact(3 * units);
            for ((state, of_state), (input, of_input)) in
                state.chunks_exact_mut(units).zip(of_states).zip(&mut rows)
            {
                for (unit, state) in state.iter_mut().enumerate() {
                    let gates = |row: &[f32]| [0, 1, 2].map(|gate| row[gate * units + unit]);
                    let cell = Cell::new(*state, gates(of_input), gates(of_state));
                    cells.push(cell);
                    *state = cell.state();
                }
                joined.extend(input.iter().chain(&*state));
            }
        }
        joined
    }

    /// Where the last forward pass left each sequence.
    pub fn state(&self) -> &[f32] {
        &self.state
    }

    /// Replaces the parameters' gradient, from a loss's gradient by the rows of the last forward
    /// pass, which had these `restarts`.
    pub fn backward(&mut self, by_joined: &[f32], restarts: &[bool]) {
        let (units, sequences) = (self.units, self.state.len() / self.units);
        let mut by_of_inputs = vec![0.0; self.on_input.rows() * 3 * units];
        let mut by_of_states = vec![0.0; self.on_state[0].rows() * 3 * units];
        let mut by_states = vec![0.0; self.state.len()];
        let mut mode = Gradient::Replace;
        for (step, restarts) in restarts.chunks_exact(sequences).enumerate().rev() {
            for (sequence, by_state) in by_states.chunks_exact_mut(units).enumerate() {
                let row = step * sequences + sequence;
                let arriving = &by_joined[row * (self.inputs + units) + self.inputs..];
                for (unit, by_state) in by_state.iter_mut().enumerate() {
                    let (cell, total) =
                        (self.cells[row * units + unit], *by_state + arriving[unit]);
                    let [by_of_input, by_of_state] = cell.gradient(total);
                    for gate in 0..3 {
                        by_of_inputs[(3 * row + gate) * units + unit] = by_of_input[gate];
                        by_of_states[(3 * sequence + gate) * units + unit] = by_of_state[gate];
                    }
                    *by_state = total * cell.update;
                }
            }
            let on_state = &mut self.on_state[step];
            on_state.backward(&by_of_states, std::mem::replace(&mut mode, Gradient::Accumulate));
            by_states.iter_mut().zip(on_state.input_gradient()).for_each(|(sum, by)| *sum += by);
            forget(&mut by_states, restarts);
        }
        self.on_input.backward(&by_of_inputs, Gradient::Replace);
    }
}

/// Zeroes the rows of `states` whose episodes start afresh.
pub(super) fn forget(states: &mut [f32], restarts: &[bool]) {
    let rows = states.chunks_exact_mut(states.len() / restarts.len()).zip(restarts);
    rows.filter(|&(_, &restarts)| restarts).for_each(|(state, _)| state.fill(0.0));
}
