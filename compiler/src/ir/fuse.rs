//! Rewrites that need to know everything that reads a node.

use std::collections::{HashMap, HashSet};
use std::rc::Rc;

use haltere_runtime::operator::{BinaryOp, UnaryOp};

use super::{DataType, Ir, Node, NodeId, Op, Result, Tensor, eval};

impl Ir {
    /// Makes the nodes behind `roots` cheaper, and leaves the values of `roots` as they are.
    pub(super) fn fuse(&self, roots: &[&Tensor]) -> Result<()> {
        let live = self.ancestors(roots.iter().copied());
        let mut readers: HashMap<NodeId, usize> = HashMap::new();
        let inputs = live.iter().flat_map(|&id| self.node(id).inputs.clone());
        for tensor in inputs.chain(roots.iter().copied().cloned()) {
            *readers.entry(tensor.node).or_default() += 1;
        }
        let before_steps = self.before_steps(&live);
        for id in live {
            let node = self.node(id);
            self.label(&node.label);
            let better = match node.op {
                Op::Binary(op) => match self.absorb_into_layer(&node, op, &readers)? {
                    None if !before_steps.contains(&id) => self.multiply_instead(&node)?,
                    absorbed => absorbed,
                },
                Op::Dense => self.absorb_transposition(&node)?,
                _ => None,
            };
            if let Some(better) = better {
                self.nodes.borrow_mut()[id] = Rc::new(better);
            }
        }
        self.drop_unread_outputs(roots);
        Ok(())
    }

    /// Moves a bias or a scale that follows a layer into its weights.
    fn absorb_into_layer(
        &self,
        node: &Node,
        op: BinaryOp,
        readers: &HashMap<NodeId, usize>,
    ) -> Result<Option<Node>> {
        let constant_first = self.is_constant(&node.inputs[0]);
        let (x, constant) = (usize::from(constant_first), usize::from(!constant_first));
        let (x, constant) = (&node.inputs[x], &node.inputs[constant]);
        let layer = self.node(x.node);
        if !layer.is_layer() || readers[&x.node] > 1 || x.len() != layer.len || !x.is_contiguous() {
            return Ok(None);
        }
        let Some(constant) = self.values(constant) else { return Ok(None) };
        let (outputs, width) = (layer.inputs[1].shape[0], layer.inputs[1].shape[1]);
        let per_output = &constant[..outputs];
        if constant.chunks(outputs).any(|row| row != per_output)
            || per_output.iter().any(|value| !value.is_finite())
        {
            return Ok(None);
        }
        let scale: Option<Vec<_>> = match op {
            BinaryOp::Sub if constant_first => Some(vec![-1.0; outputs]),
            BinaryOp::Add | BinaryOp::Sub => None,
            BinaryOp::Mul => Some(per_output.to_vec()),
            BinaryOp::Div if !constant_first && !per_output.contains(&0.0) => {
                Some(per_output.iter().map(|divisor| divisor.recip()).collect())
            }
            _ => return Ok(None),
        };
        let mut fused = Node::clone(&layer);
        let bias = self.values(&layer.inputs[2]).unwrap_or_default().into_iter().zip(per_output);
        let bias = bias.map(|(bias, &value)| match constant_first {
            true => eval::binary(op, value, bias),
            false => eval::binary(op, bias, value),
        });
        fused.inputs[2] = self.vector(bias, DataType::Double)?;
        if let Some(scale) = scale {
            let mut weights = self.values(&layer.inputs[1]).unwrap_or_default();
            weights.iter_mut().enumerate().for_each(|(i, weight)| *weight *= scale[i / width]);
            fused.inputs[1] = self.constant(weights, &[outputs, width], DataType::Double)?;
        }
        Ok(Some(fused))
    }

    /// Reorders a layer's weights where it reads a reordered copy, as after a convolution.
    fn absorb_transposition(&self, node: &Node) -> Result<Option<Node>> {
        let (x, weights) = (&node.inputs[0], &node.inputs[1]);
        let copy = self.node(x.node);
        let (Op::Join(_), [source]) = (&copy.op, &copy.inputs[..]) else { return Ok(None) };
        let order = source.memory_order();
        let in_memory = source.permute(&order);
        if x.len() != copy.len || x.len() != weights.shape[1] || !in_memory.is_contiguous() {
            return Ok(None);
        }
        let columns = self.reshape(weights, &[&weights.shape[..1], &source.shape].concat())?;
        let order: Vec<_> = std::iter::once(0).chain(order.iter().map(|axis| axis + 1)).collect();
        let weights = self.reshape(&columns.permute(&order), &weights.shape)?;
        Ok(Some(Node { inputs: vec![in_memory, weights, node.inputs[2].clone()], ..node.clone() }))
    }

    /// A division takes fourteen times as long as a multiplication on a Cortex-M4.
    fn multiply_instead(&self, node: &Node) -> Result<Option<Node>> {
        let divisor = node.inputs[1].distinct(|_| true);
        let invertible = |values: Vec<f64>| values.iter().all(|v| (1e-30..1e30).contains(&v.abs()));
        if !matches!(node.op, Op::Binary(BinaryOp::Div))
            || !self.values(&divisor).is_some_and(invertible)
        {
            return Ok(None);
        }
        let factor =
            self.div(1.0, divisor.typed(DataType::Double))?.expand(&node.inputs[1].shape)?;
        let inputs = vec![node.inputs[0].clone(), factor];
        Ok(Some(Node { op: Op::Binary(BinaryOp::Mul), inputs, ..node.clone() }))
    }

    /// The nodes whose last bit matters, as a rounding or comparison follows with no layer between.
    fn before_steps(&self, live: &[NodeId]) -> HashSet<NodeId> {
        let mut exact = HashSet::new();
        for &id in live.iter().rev() {
            let node = self.node(id);
            if node.is_step() || (exact.contains(&id) && !node.is_layer()) {
                exact.extend(node.inputs.iter().map(|input| input.node));
            }
        }
        exact
    }

    /// Shortens a layer whose last outputs nothing reads, such as the deviations after a mean.
    fn drop_unread_outputs(&self, roots: &[&Tensor]) {
        let live = self.ancestors(roots.iter().copied());
        let mut read: HashMap<NodeId, usize> = HashMap::new();
        let inputs = live.iter().flat_map(|&id| self.node(id).inputs.clone());
        for view in inputs.chain(roots.iter().copied().cloned()) {
            let reach =
                view.axes().map(|(len, stride)| len.saturating_sub(1) * stride.max(0) as usize);
            let end = read.entry(view.node).or_default();
            *end = (view.offset + reach.sum::<usize>() + 1).max(*end);
        }
        for id in live {
            let mut node = Node::clone(&self.node(id));
            if matches!(node.op, Op::Dense) && node.len == node.inputs[2].len() {
                node.len = node.len.min(read[&id]);
                node.inputs[1..].iter_mut().for_each(|rows| *rows = rows.narrow(0, 0, node.len));
                self.nodes.borrow_mut()[id] = Rc::new(node);
            }
        }
    }
}

impl Node {
    /// Whether the smallest change in its input can make its result jump.
    pub fn is_step(&self) -> bool {
        use {BinaryOp::*, UnaryOp::*};
        matches!(
            self.op,
            Op::Unary(Sign | Floor | Ceil | Round | Trunc | RoundHalf)
                | Op::Binary(Less | LessEqual | Equal | Rem)
                | Op::Lookup
        )
    }
}
