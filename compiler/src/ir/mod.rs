//! A graph of the device's few operators, between ONNX and the backend's program.
//!
//! Shapes are all known. An operation on constants is computed as it is added, in `f64`, which
//! also folds ONNX's shape arithmetic. Methods take `&self`, so that formulas can nest.

mod arrange;
mod elementwise;
mod emit;
mod eval;
mod fuse;
mod layers;
mod precise;
mod recognise;
mod tensor;

use std::cell::{Cell, RefCell};
use std::collections::{HashMap, HashSet};
use std::rc::Rc;

use haltere_backend::program::{Curve, Derivation, Window};
use haltere_runtime::operator::{BinaryOp, ReduceOp, UnaryOp};

pub use self::emit::Wiring;
pub use self::eval::Evaluation;
pub use self::tensor::{DataType, Tensor, common_shape, is_float, row_major};
use crate::limits::{self, Limit};

/// Why an operation cannot be added.
#[derive(Clone, Debug)]
pub enum Problem {
    /// It breaks the ONNX specification.
    Invalid(String),
    /// It is valid, but haltere does not have it.
    Unsupported(String),
    /// Its size or cost would depend on the observation.
    Dynamic(String),
    TooLarge(Limit),
}

pub type Result<T> = std::result::Result<T, Problem>;

impl From<Limit> for Problem {
    fn from(limit: Limit) -> Self {
        Self::TooLarge(limit)
    }
}

macro_rules! invalid {
    ($($message:tt)*) => { return Err($crate::ir::Problem::Invalid(format!($($message)*))) };
}
macro_rules! unsupported {
    ($($message:tt)*) => { return Err($crate::ir::Problem::Unsupported(format!($($message)*))) };
}
pub(crate) use {invalid, unsupported};

/// A node's place in its IR. Inputs come before what reads them.
pub type NodeId = usize;

/// What a node computes. The comments give its inputs.
#[derive(Clone, Debug)]
pub enum Op {
    /// Given from outside at each step.
    Input,
    /// Kept from the last step.
    State,
    Constant(Rc<Vec<f64>>),
    /// Contiguous `[rows, inputs]`, weights `[outputs, inputs]`, bias `[outputs]`.
    Dense,
    /// `[channels, height, width]`, then weights and bias. Gives `[height, width, outputs]`.
    Conv {
        height: Window,
        width: Window,
    },
    /// `[rows, depth]` and `[depth, columns]`.
    MatMul,
    /// One contiguous tensor.
    Curve(Curve),
    /// One contiguous tensor.
    Unary(UnaryOp),
    /// Two tensors of one shape.
    Binary(BinaryOp),
    /// A condition and two tensors, of one shape.
    Select,
    /// Contiguous `[outer, len, inner]`.
    Reduce(ReduceOp),
    /// A contiguous table `[rows, width]` and contiguous indices.
    Lookup,
    /// A contiguous observation, and a clock's count.
    Derive(Derivation),
    /// Any tensors. Each is copied to its own offset and strides.
    Join(Vec<(usize, Vec<isize>)>),
}

#[derive(Clone, Debug)]
pub struct Node {
    pub op: Op,
    pub inputs: Vec<Tensor>,
    /// How many numbers it gives.
    pub len: usize,
    /// The ONNX node, weight or spec key that it came from.
    pub label: Rc<str>,
}

impl Node {
    /// Whether it has weights.
    pub fn is_layer(&self) -> bool {
        matches!(self.op, Op::Dense | Op::Conv { .. })
    }

    pub fn is_argmax(&self) -> bool {
        matches!(self.op, Op::Reduce(ReduceOp::ArgMax))
    }

    /// Whether it is a layer, or a layer plus its bias.
    pub fn is_linear(&self, ir: &Ir) -> bool {
        let adds_to_layer = || self.inputs.iter().any(|input| ir.node(input.node).is_layer());
        self.is_layer() || (matches!(self.op, Op::Binary(BinaryOp::Add)) && adds_to_layer())
    }

    /// Whether it multiplies by a sigmoid, or by one less a sigmoid.
    pub fn is_gate(&self, ir: &Ir) -> bool {
        let is_sigmoid = |x: &Tensor| matches!(ir.node(x.node).op, Op::Curve(Curve::Sigmoid));
        let is_share = |x: &Tensor| match &*ir.node(x.node) {
            Node { op: Op::Binary(BinaryOp::Sub), inputs, .. } => is_sigmoid(&inputs[1]),
            _ => is_sigmoid(x),
        };
        matches!(self.op, Op::Binary(BinaryOp::Mul)) && self.inputs.iter().any(is_share)
    }

    /// Roughly how many multiply-adds it takes.
    fn work(&self) -> usize {
        match self.op {
            Op::Constant(_) => 0,
            Op::Dense | Op::Conv { .. } => self.len * self.inputs[1].shape[1],
            Op::MatMul => self.len * self.inputs[0].shape[1],
            Op::Reduce(_) => self.inputs[0].len(),
            _ => self.len,
        }
    }
}

/// A growing list of nodes.
#[derive(Default)]
pub struct Ir {
    nodes: RefCell<Vec<Rc<Node>>>,
    label: RefCell<Rc<str>>,
    folded: Cell<usize>,
    read: Cell<usize>,
    origins: RefCell<HashMap<Tensor, elementwise::Origin>>,
    traces: RefCell<recognise::Traces>,
    /// The activations that were computed without their table.
    written_curves: RefCell<HashSet<NodeId>>,
}

impl Ir {
    /// Names the nodes that are added from now on.
    pub fn label(&self, label: &str) {
        self.label.replace(label.into());
    }

    pub fn node(&self, id: NodeId) -> Rc<Node> {
        self.nodes.borrow()[id].clone()
    }

    pub fn input(&self, shape: &[usize], ty: DataType) -> Result<Tensor> {
        self.add_node(Op::Input, Vec::new(), shape, ty)
    }

    pub fn state(&self, shape: &[usize]) -> Result<Tensor> {
        self.add_node(Op::State, Vec::new(), shape, DataType::Float)
    }

    pub fn constant(&self, values: Vec<f64>, shape: &[usize], ty: DataType) -> Result<Tensor> {
        if values.len() != limits::elements(shape)? {
            invalid!("{} numbers do not make shape {shape:?}", values.len());
        }
        self.spend(values.len())?;
        self.add_node(Op::Constant(Rc::new(values)), Vec::new(), shape, ty)
    }

    /// A constant of one axis.
    pub fn vector(&self, values: impl IntoIterator<Item = f64>, ty: DataType) -> Result<Tensor> {
        let values: Vec<_> = values.into_iter().take(limits::ELEMENTS.most + 1).collect();
        let len = values.len();
        self.constant(values, &[len], ty)
    }

    /// One number, repeated.
    pub fn full(&self, value: f64, shape: &[usize], ty: DataType) -> Result<Tensor> {
        self.constant(vec![value], &[], ty)?.expand(shape)
    }

    /// The whole numbers below `len`, lying along `axis` of `rank` axes.
    pub fn counting(&self, len: usize, axis: usize, rank: usize) -> Result<Tensor> {
        let range = self.vector((0..len).map(|i| i as f64), DataType::Int64)?;
        Ok(range.strided((0..rank).map(|own| (if own == axis { len } else { 1 }, 1))))
    }

    /// `observation` with what is derived from it, and then the next `count`.
    pub fn derive(&self, observation: &Tensor, count: &Tensor, what: Derivation) -> Result<Tensor> {
        let (len, inputs) =
            (what.out_len(observation.len()), vec![self.packed(observation)?, count.clone()]);
        self.add_node(Op::Derive(what), inputs, &[len], DataType::Float)
    }

    pub fn is_constant(&self, tensor: &Tensor) -> bool {
        matches!(self.node(tensor.node).op, Op::Constant(_))
    }

    /// The elements of a constant, in row-major order.
    pub fn values(&self, tensor: &Tensor) -> Option<Vec<f64>> {
        let Op::Constant(values) = &self.node(tensor.node).op else { return None };
        self.read.set(self.read.get().saturating_add(tensor.len()));
        Some(eval::read(values, tensor))
    }

    /// The one number that a constant holds throughout.
    pub fn uniform(&self, tensor: &Tensor) -> Option<f64> {
        let values = self.values(&tensor.distinct(|_| true))?;
        values.first().copied().filter(|first| values.iter().all(|value| value == first))
    }

    /// The nodes that `roots` depend on, and they themselves, in order.
    pub fn ancestors<'a>(&self, roots: impl IntoIterator<Item = &'a Tensor>) -> Vec<NodeId> {
        let nodes = self.nodes.borrow();
        let mut live = vec![false; nodes.len()];
        roots.into_iter().for_each(|root| live[root.node] = true);
        for id in (0..nodes.len()).rev() {
            if live[id] {
                nodes[id].inputs.iter().for_each(|input| live[input.node] = true);
            }
        }
        (0..nodes.len()).filter(|&id| live[id]).collect()
    }

    /// The last layer that `tensor` depends on.
    pub fn last_layer(&self, tensor: &Tensor) -> Option<NodeId> {
        self.ancestors([tensor]).into_iter().rfind(|&id| self.node(id).is_layer())
    }

    /// The results that were copied together to make `tensor`, in order.
    pub fn pieces(&self, tensor: &Tensor) -> Vec<NodeId> {
        let (mut pieces, mut pending) = (Vec::new(), vec![tensor.node]);
        let mut seen = HashSet::new();
        while let Some(id) = pending.pop() {
            let node = self.node(id);
            match node.op {
                _ if !seen.insert(id) => {}
                Op::Join(_) => pending.extend(node.inputs.iter().rev().map(|input| input.node)),
                _ => pieces.push(id),
            }
        }
        pieces
    }

    fn check_work(&self, live: &[NodeId]) -> std::result::Result<usize, Limit> {
        limits::WORK.check(live.iter().map(|&id| self.node(id).work()).sum())
    }

    /// Fails once so many constants have been read that going on would take too long.
    pub fn check_reading(&self) -> Result<usize> {
        Ok(limits::READING.check(self.read.get())?)
    }

    fn spend(&self, work: usize) -> Result<()> {
        self.folded.set(limits::FOLDING.check(self.folded.get().saturating_add(work))?);
        Ok(())
    }

    /// Adds an operation, or its result if that is known already.
    fn apply(&self, op: Op, inputs: Vec<Tensor>, shape: &[usize], ty: DataType) -> Result<Tensor> {
        let len = limits::elements(shape)?;
        if len == 0 {
            return self.constant(Vec::new(), shape, ty);
        }
        if !inputs.iter().all(|input| input.len() == 0 || self.is_constant(input)) {
            return self.add_node(op, inputs, shape, ty);
        }
        let node = Node { op, inputs, len, label: self.label.borrow().clone() };
        self.spend(node.work() - len.min(node.work()))?;
        let inputs = node.inputs.iter().map(|input| self.values(input).unwrap_or_default());
        let mut values = eval::compute(&node, &inputs.collect::<Vec<_>>());
        if is_float(ty) && ty != DataType::Double {
            values.iter_mut().for_each(|value| *value = f64::from(*value as f32));
        }
        self.constant(values, shape, ty)
    }

    fn add_node(
        &self,
        op: Op,
        inputs: Vec<Tensor>,
        shape: &[usize],
        ty: DataType,
    ) -> Result<Tensor> {
        let len = limits::elements(shape)?;
        let mut nodes = self.nodes.borrow_mut();
        let id = limits::OPERATIONS.check(nodes.len())?;
        nodes.push(Rc::new(Node { op, inputs, len, label: self.label.borrow().clone() }));
        Ok(Tensor::whole(id, shape, ty))
    }
}
