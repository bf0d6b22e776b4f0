//! Writes an IR out as the backend's program.

use std::collections::HashMap;

use haltere_backend::program::{self, Buffer, Place, Ports, Program, Slice, View, Weights};
use haltere_runtime::operator::BinaryOp;

use super::{Ir, Node, NodeId, Op, Result, Tensor};
use crate::Error;

/// Where an IR meets the runtime.
#[derive(Clone)]
pub struct Wiring {
    /// The IR's one input.
    pub observation: Tensor,
    pub action: Tensor,
    /// Each state, and its value for the next step.
    pub updates: Vec<(Tensor, Tensor)>,
    /// A state that the runtime fills itself.
    pub applied_action: Option<Tensor>,
    pub preferences: Option<Tensor>,
    pub commands: Option<Tensor>,
}

impl Ir {
    /// The program that computes `wiring`. It rewrites the IR on the way.
    pub fn emit(self, wiring: &Wiring) -> std::result::Result<(Program, Ports), Error> {
        let wiring = self.settle(wiring)?;
        let mut roots = vec![&wiring.observation, &wiring.action];
        roots.extend(wiring.updates.iter().flat_map(|(state, next)| [state, next]));
        roots.extend([&wiring.applied_action, &wiring.preferences].into_iter().flatten());
        let live = self.ancestors(roots.iter().copied());
        self.check_work(&live)?;
        live.iter().try_for_each(|&id| self.check_finite(&self.node(id)))?;
        self.fuse(&roots)?;

        let mut emitter =
            Emitter { ir: &self, program: Program::default(), places: HashMap::new() };
        for id in self.ancestors(roots) {
            emitter.node(id);
        }
        for (state, next) in &wiring.updates {
            let out = View::contiguous(emitter.slice(state).start, &next.shape);
            let copy =
                program::Op::Copy { out, input: emitter.view(next), shape: next.shape.clone() };
            emitter.program.push(&*self.node(state.node).label, copy);
        }
        let last_layer = self.last_layer(&wiring.action).map(|id| self.node(id));
        let hidden = last_layer.filter(|layer| matches!(layer.op, Op::Dense));
        let hidden = hidden.map(|layer| layer.inputs[0].clone()).filter(|x| !self.is_state(x));
        let ports = Ports {
            observation: emitter.slice(&wiring.observation),
            action: emitter.slice(&wiring.action),
            applied_action: wiring.applied_action.map(|x| emitter.slice(&x)),
            hidden: hidden.map(|x| emitter.slice(&x)),
            preferences: wiring.preferences.map(|x| emitter.slice(&x)),
            commands: wiring.commands.map(|x| emitter.slice(&x)),
        };
        Ok((emitter.program, ports))
    }

    fn is_state(&self, tensor: &Tensor) -> bool {
        matches!(self.node(tensor.node).op, Op::State)
    }

    /// Makes the results contiguous, and moves them out of states that are about to be overwritten.
    fn settle(&self, wiring: &Wiring) -> Result<Wiring> {
        self.label("result");
        let safe = |x: &Tensor| if self.is_state(x) { self.copy(x) } else { Ok(x.clone()) };
        let result = |x: &Tensor| self.packed(&safe(x)?);
        let updates = wiring.updates.iter().map(|(state, next)| Ok((state.clone(), safe(next)?)));
        Ok(Wiring {
            action: result(&wiring.action)?,
            updates: updates.collect::<Result<_>>()?,
            preferences: wiring.preferences.as_ref().map(result).transpose()?,
            ..wiring.clone()
        })
    }

    /// Refuses NaN, and infinity too unless it serves as a bound, a mask or padding.
    fn check_finite(&self, node: &Node) -> std::result::Result<(), Error> {
        use BinaryOp::*;
        let follows_layer = node.inputs.iter().any(|input| self.node(input.node).is_layer());
        let allowed = |value: f64| match node.op {
            _ if (value as f32).is_finite() => true,
            Op::Select | Op::Join(_) | Op::Binary(Min | Max | Less | LessEqual | Equal) => {
                !value.is_nan()
            }
            Op::Binary(Add) => value < 0.0 && !follows_layer,
            _ => false,
        };
        for input in &node.inputs {
            let values = self.values(&input.distinct(|_| true)).unwrap_or_default();
            if let Some(value) = values.into_iter().find(|&value| !allowed(value)) {
                let weights = self.node(input.node).label.to_string();
                return Err(Error::NonFinite { node: node.label.to_string(), weights, value });
            }
        }
        Ok(())
    }
}

struct Emitter<'a> {
    ir: &'a Ir,
    program: Program,
    places: HashMap<NodeId, Place>,
}

impl Emitter<'_> {
    fn node(&mut self, id: NodeId) {
        let node = self.ir.node(id);
        let out = match node.op {
            Op::Constant(_) => return,
            Op::State => self.program.add(Buffer::State(node.len)),
            _ => self.program.add(Buffer::Scratch(node.len)),
        };
        self.places.insert(id, out);
        let x = &node.inputs;
        let op = match node.op {
            Op::Input | Op::State | Op::Constant(_) => return,
            Op::Dense => {
                let (input, layer) = (self.slice(&x[0]).start, self.weights(&node));
                program::Op::Dense { out, input, rows: node.len / layer.outputs(), layer }
            }
            Op::Conv { height, width } => {
                let (input, layer) = (self.view(&x[0]), self.weights(&node));
                program::Op::Conv { out, input, height, width, layer }
            }
            Op::MatMul => {
                let (rows, depth, columns) = (x[0].shape[0], x[0].shape[1], x[1].shape[1]);
                let (a, b) = (self.view(&x[0]), self.view(&x[1]));
                program::Op::MatMul { out, a, b, rows, depth, columns }
            }
            Op::Curve(curve) => program::Op::Curve { out, input: self.slice(&x[0]), curve },
            Op::Unary(op) => program::Op::Unary { out, input: self.slice(&x[0]), op },
            Op::Binary(op) => {
                let (a, b) = (self.view(&x[0]), self.view(&x[1]));
                program::Op::Binary { out, a, b, shape: x[0].shape.clone(), op }
            }
            Op::Select => {
                let [condition, a, b] = [0, 1, 2].map(|i| self.view(&x[i]));
                program::Op::Select { out, condition, a, b, shape: x[0].shape.clone() }
            }
            Op::Reduce(op) => {
                let [outer, len, inner] = [0, 1, 2].map(|axis| x[0].shape[axis]);
                program::Op::Reduce { out, input: self.slice(&x[0]).start, outer, len, inner, op }
            }
            Op::Lookup => {
                let (table, indices) = (self.slice(&x[0]).start, self.slice(&x[1]));
                let (rows, width) = (x[0].shape[0], x[0].shape[1]);
                program::Op::Lookup { out, table, rows, width, indices }
            }
            Op::Derive(ref derivation) => {
                let (input, count) = (self.slice(&x[0]), self.slice(&x[1]).start);
                program::Op::Derive { out, input, count, derivation: derivation.clone() }
            }
            Op::Join(ref places) => {
                for ((offset, strides), piece) in places.iter().zip(x) {
                    let out = View { start: out.skip(*offset), strides: strides.clone() };
                    let (input, shape) = (self.view(piece), piece.shape.clone());
                    self.program.push(&*node.label, program::Op::Copy { out, input, shape });
                }
                return;
            }
        };
        self.program.push(&*node.label, op);
    }

    fn narrowed(&self, constant: &Tensor) -> Option<Vec<f32>> {
        Some(self.ir.values(constant)?.into_iter().map(|value| value as f32).collect())
    }

    fn weights(&self, layer: &Node) -> Weights {
        let [weights, bias] = [1, 2].map(|i| self.narrowed(&layer.inputs[i]).unwrap_or_default());
        Weights { weights, bias }
    }

    /// Where a contiguous tensor lies. Of a constant, only what is read goes into the image.
    fn slice(&mut self, tensor: &Tensor) -> Slice {
        let start = match self.narrowed(tensor) {
            Some(values) => self.program.add(Buffer::Constant(values)),
            None => self.places[&tensor.node].skip(tensor.offset),
        };
        start.take(tensor.len())
    }

    fn view(&mut self, tensor: &Tensor) -> View {
        if !self.ir.is_constant(tensor) {
            return View { start: self.slice(tensor).start, strides: tensor.strides.clone() };
        }
        let distinct = tensor.distinct(|_| true);
        View { start: self.slice(&distinct).start, strides: super::row_major(&distinct.shape) }
    }
}
