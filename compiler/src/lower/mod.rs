//! Translates ONNX nodes into an IR, each by its definition in the ONNX specification.
//!
//! A node that cannot be translated spoils only the values that depend on it. So an operator in a
//! critic or a log-probability is never held against the policy.

mod activation;
mod arithmetic;
mod attention;
mod call;
mod control;
mod convolution;
mod indexing;
mod linear;
mod normalise;
mod quantized;
mod random;
mod recurrent;
mod reduction;
mod shape;
mod source;

use std::cell::Cell;
use std::collections::HashMap;
use std::rc::Rc;
use std::sync::LazyLock;

use tract_onnx::pb::{GraphProto, NodeProto};

use self::call::Call;
use crate::ir::{Ir, Problem, Result, Tensor, invalid, unsupported};
use crate::onnx::{self, Model};
use crate::{Error, limits};

/// How one operator is translated.
#[derive(Clone, Copy)]
enum Lowering {
    One(fn(&Call) -> Result<Tensor>),
    Many(fn(&Call) -> Result<Vec<Tensor>>),
    /// It gives sequences, or runs subgraphs.
    General(fn(&Call) -> Result<Vec<Entry>>),
}

/// Operators by name, with their domain in front unless that is ONNX's own.
type Family = &'static [(&'static str, Lowering)];

const FAMILIES: &[(&str, Family)] = &[
    ("Layers", linear::OPERATORS),
    ("Activations", activation::OPERATORS),
    ("Normalisation", normalise::OPERATORS),
    ("Convolution and pooling", convolution::OPERATORS),
    ("Recurrent", recurrent::OPERATORS),
    ("Attention", attention::OPERATORS),
    ("Arithmetic and logic", arithmetic::OPERATORS),
    ("Reductions", reduction::OPERATORS),
    ("Shapes", shape::OPERATORS),
    ("Indexing", indexing::OPERATORS),
    ("Constants and types", source::OPERATORS),
    ("Quantisation", quantized::OPERATORS),
    ("Control flow and sequences", control::OPERATORS),
    ("Sampling, with `--deterministic`", random::OPERATORS),
];

static BY_NAME: LazyLock<HashMap<&str, Lowering>> =
    LazyLock::new(|| FAMILIES.iter().flat_map(|(_, family)| *family).copied().collect());

/// The supported ONNX operators, family by family.
pub fn operators() -> impl Iterator<Item = (&'static str, Vec<&'static str>)> {
    FAMILIES.iter().map(|(title, family)| (*title, family.iter().map(|(name, _)| *name).collect()))
}

/// What an ONNX name stands for.
#[derive(Clone, Debug)]
pub enum Value {
    Tensor(Tensor),
    Sequence(Rc<[Tensor]>),
}

/// An ONNX node, as messages name it.
#[derive(Clone, Debug)]
pub struct Culprit {
    node: String,
    operator: String,
}

/// A value, or why there is none.
#[derive(Clone, Debug)]
pub struct Entry {
    value: std::result::Result<Value, Rc<(Culprit, Problem)>>,
    /// The random operator that it depends on. The value is that of the most likely draw.
    sampled_by: Option<Rc<Culprit>>,
}

impl From<Value> for Entry {
    fn from(value: Value) -> Self {
        Self { value: Ok(value), sampled_by: None }
    }
}

impl From<Tensor> for Entry {
    fn from(tensor: Tensor) -> Self {
        Value::Tensor(tensor).into()
    }
}

impl Entry {
    fn failed(culprit: Culprit, problem: Problem) -> Self {
        Self { value: Err(Rc::new((culprit, problem))), sampled_by: None }
    }

    pub fn tensor(&self) -> Option<&Tensor> {
        match &self.value {
            Ok(Value::Tensor(tensor)) => Some(tensor),
            _ => None,
        }
    }

    pub fn is_sampled(&self) -> bool {
        self.sampled_by.is_some()
    }

    /// The tensor, or the refusal that names the node at fault.
    pub fn require(&self, deterministic: bool) -> std::result::Result<Tensor, Error> {
        if let Some(Culprit { node, operator }) = self.sampled_by.as_deref().cloned()
            && !deterministic
        {
            return Err(Error::Sampled { node, operator });
        }
        match &self.value {
            Ok(Value::Tensor(tensor)) => Ok(tensor.clone()),
            Ok(Value::Sequence(_)) => Err(Error::Malformed("an output is a sequence".into())),
            Err(failure) => Err(refusal(failure.0.clone(), failure.1.clone())),
        }
    }
}

fn refusal(Culprit { node, operator }: Culprit, problem: Problem) -> Error {
    let (reason, way_out) = match problem {
        Problem::TooLarge(limit) => return limit.into(),
        Problem::Invalid(reason) => {
            (reason, "check the file with onnx.checker, and export it again")
        }
        Problem::Unsupported(reason) => {
            (reason, "write this part of the policy with the operators that docs/onnx.md lists")
        }
        Problem::Dynamic(reason) => (
            reason,
            "a control step needs fixed memory and time: use a fixed number of turns for a loop, \
             and torch.where or a mask for a selection",
        ),
    };
    Error::Node { node, operator, reason, way_out }
}

impl From<Problem> for Error {
    fn from(problem: Problem) -> Self {
        match problem {
            Problem::TooLarge(limit) => limit.into(),
            Problem::Invalid(why) | Problem::Unsupported(why) | Problem::Dynamic(why) => {
                Self::Malformed(why)
            }
        }
    }
}

/// The values of a graph, by name.
pub type Values = HashMap<String, Entry>;

/// Translates a whole model, given a tensor for each of its inputs.
pub fn lower(ir: &Ir, model: &Model, inputs: Vec<Tensor>) -> Values {
    let visited = Cell::new(0);
    let names = model.inputs.iter().map(|input| input.name.clone());
    let values = names.zip(inputs.into_iter().map(Entry::from)).collect();
    let mut scope =
        Scope { ir, opset: model.opset, visited: &visited, depth: 0, outer: None, values };
    scope.run(&model.graph);
    scope.values
}

/// One graph or subgraph that is being translated.
struct Scope<'a> {
    ir: &'a Ir,
    opset: i64,
    /// How many nodes have been translated, over all scopes.
    visited: &'a Cell<usize>,
    depth: usize,
    outer: Option<&'a Scope<'a>>,
    values: Values,
}

impl Scope<'_> {
    fn get(&self, name: &str) -> Option<&Entry> {
        self.values.get(name).or_else(|| self.outer?.get(name))
    }

    /// Translates `graph`, after which each of its outputs has an entry.
    fn run(&mut self, graph: &GraphProto) {
        let culprit =
            |node: &str, operator: &str| Culprit { node: node.into(), operator: operator.into() };
        for stored in &graph.initializer {
            self.ir.label(&stored.name);
            let entry = onnx::tensor::decode(self.ir, stored).map_or_else(
                |problem| Entry::failed(culprit(&stored.name, "weights"), problem),
                Entry::from,
            );
            self.values.insert(stored.name.clone(), entry);
        }
        for node in &graph.node {
            let culprit = culprit(onnx::name_of(node), &node.op_type);
            self.ir.label(&culprit.node);
            let entries = self.translate(node, &culprit).unwrap_or_else(|problem| {
                vec![Entry::failed(culprit.clone(), problem); node.output.len()]
            });
            let missing = || Problem::Unsupported("one of its outputs is not supported".into());
            let rest = std::iter::repeat_with(|| Entry::failed(culprit.clone(), missing()));
            self.values.extend(node.output.iter().cloned().zip(entries.into_iter().chain(rest)));
        }
        for output in &graph.output {
            let entry = self.get(&output.name).cloned().unwrap_or_else(|| {
                let problem = Problem::Invalid("no node gives it".into());
                Entry::failed(culprit(&output.name, "output"), problem)
            });
            self.values.insert(output.name.clone(), entry);
        }
    }

    fn translate(&self, node: &NodeProto, culprit: &Culprit) -> Result<Vec<Entry>> {
        self.visited.set(self.visited.get() + 1);
        limits::NODES.check(self.visited.get())?;
        self.ir.check_reading()?;
        let mut inputs = Vec::new();
        let mut sampled_by = None;
        for (position, name) in node.input.iter().enumerate() {
            let entry = match self.get(name) {
                _ if name.is_empty() => None,
                Some(entry) if entry.value.is_err() => {
                    return Ok(vec![entry.clone(); node.output.len()]);
                }
                Some(entry) => Some(entry),
                None => invalid!("it reads {name:?}, which no node before it gives"),
            };
            if !matches!(
                (&*node.op_type, position),
                ("Shape" | "Size" | "EyeLike", _) | ("CastLike", 1)
            ) {
                sampled_by = sampled_by.or(entry.and_then(|entry| entry.sampled_by.clone()));
            }
            inputs.push(entry.and_then(|entry| entry.value.clone().ok()));
        }
        let call = Call { ir: self.ir, scope: self, node, inputs };
        if random::samples(&call) {
            sampled_by = sampled_by.or(Some(Rc::new(culprit.clone())));
        }
        let name = match onnx::is_standard(&node.domain) {
            true => node.op_type.clone(),
            false => format!("{}.{}", node.domain, node.op_type),
        };
        let mut entries = match BY_NAME.get(name.as_str()) {
            Some(Lowering::One(lowering)) => vec![lowering(&call)?.into()],
            Some(Lowering::Many(lowering)) => {
                lowering(&call)?.into_iter().map(Entry::from).collect()
            }
            Some(Lowering::General(lowering)) => lowering(&call)?,
            None => unsupported!("the operator {name} is not supported"),
        };
        for entry in &mut entries {
            limits::AXES.check(entry.tensor().map_or(0, Tensor::rank))?;
            entry.sampled_by = sampled_by.clone().or(entry.sampled_by.take());
        }
        Ok(entries)
    }

    /// Translates a subgraph, and returns its outputs.
    fn enter(&self, graph: &GraphProto, arguments: Vec<Entry>) -> Result<Vec<Entry>> {
        let depth = limits::NESTING.check(self.depth + 1)?;
        self.visited.set(self.visited.get() + 1 + graph.initializer.len() + graph.output.len());
        limits::NODES.check(self.visited.get())?;
        let values = graph.input.iter().map(|input| input.name.clone()).zip(arguments).collect();
        let mut inner = Scope { depth, outer: Some(self), values, ..*self };
        inner.run(graph);
        Ok(graph.output.iter().map(|output| inner.values[&output.name].clone()).collect())
    }
}
