//! A node's inputs and attributes, checked as they are read.

use std::ops::RangeBounds;

use tract_onnx::pb::{AttributeProto, GraphProto, NodeProto};

use super::{Scope, Value};
use crate::ir::{Ir, Problem, Result, Tensor, invalid};
use crate::limits;

/// One node that is being translated.
pub(super) struct Call<'a> {
    pub ir: &'a Ir,
    pub scope: &'a Scope<'a>,
    pub node: &'a NodeProto,
    /// `None` where an optional input is left out.
    pub inputs: Vec<Option<Value>>,
}

/// Counts `axis` from the front, if it was counted from the back.
pub(super) fn resolve_axis(axis: i64, rank: usize) -> Result<usize> {
    match usize::try_from(if axis < 0 { axis + rank as i64 } else { axis }) {
        Ok(resolved) if resolved < rank => Ok(resolved),
        _ => invalid!("axis {axis} is out of range for {rank} axes"),
    }
}

/// Resolves axes, none of which may come twice.
pub(super) fn resolve_axes(axes: &[i64], rank: usize) -> Result<Vec<usize>> {
    let mut resolved = Vec::new();
    for &axis in axes {
        let axis = resolve_axis(axis, rank)?;
        if resolved.contains(&axis) {
            invalid!("axis {axis} is named twice");
        }
        resolved.push(axis);
    }
    Ok(resolved)
}

/// A length or count.
pub(super) fn size(number: i64) -> Result<usize> {
    let Ok(size) = usize::try_from(number) else { invalid!("{number} is no size") };
    Ok(limits::ELEMENTS.check(size)?)
}

pub(super) fn sizes(numbers: &[i64]) -> Result<Vec<usize>> {
    numbers.iter().copied().map(size).collect()
}

impl Call<'_> {
    pub fn opset(&self) -> i64 {
        self.scope.opset
    }

    pub fn optional(&self, position: usize) -> Option<&Tensor> {
        match self.inputs.get(position)? {
            Some(Value::Tensor(tensor)) => Some(tensor),
            _ => None,
        }
    }

    pub fn input(&self, position: usize) -> Result<&Tensor> {
        let Some(tensor) = self.optional(position) else { invalid!("input {position} is missing") };
        Ok(tensor)
    }

    /// The first input.
    pub fn x(&self) -> Result<&Tensor> {
        self.input(0)
    }

    /// An input that is not empty, and has an allowed number of axes.
    pub fn ranked(&self, position: usize, ranks: impl RangeBounds<usize>) -> Result<&Tensor> {
        let tensor = self.input(position)?;
        if !ranks.contains(&tensor.rank()) || tensor.len() == 0 {
            invalid!("input {position} cannot have shape {:?}", tensor.shape);
        }
        Ok(tensor)
    }

    pub fn all(&self) -> Result<Vec<Tensor>> {
        (0..self.inputs.len().max(1)).map(|position| self.input(position).cloned()).collect()
    }

    /// The elements of an input that decides a shape, and so must be constant.
    pub fn known(&self, position: usize) -> Result<Vec<f64>> {
        self.ir.values(self.input(position)?).ok_or_else(|| {
            let name = &self.node.input[position];
            Problem::Dynamic(format!(
                "the size of its result depends on the observation, through {name:?}"
            ))
        })
    }

    pub fn known_number(&self, position: usize) -> Result<f64> {
        let [number] = self.known(position)?[..] else {
            invalid!("input {position} is not one number")
        };
        Ok(number)
    }

    pub fn known_ints(&self, position: usize) -> Result<Vec<i64>> {
        Ok(self.known(position)?.into_iter().map(|value| value as i64).collect())
    }

    /// A list that older opsets give as an attribute, and newer ones as an input.
    pub fn list(&self, name: &str, position: usize) -> Result<Option<Vec<i64>>> {
        match self.optional(position) {
            Some(_) => self.known_ints(position).map(Some),
            None => Ok(self.ints(name).map(<[i64]>::to_vec)),
        }
    }

    pub fn required_list(&self, name: &str, position: usize) -> Result<Vec<i64>> {
        self.list(name, position)?.ok_or_else(|| Problem::Invalid(format!("it has no {name}")))
    }

    pub fn attribute(&self, name: &str) -> Option<&AttributeProto> {
        self.node.attribute.iter().find(|attribute| attribute.name == name)
    }

    pub fn int(&self, name: &str, default: i64) -> i64 {
        self.attribute(name).map_or(default, |attribute| attribute.i)
    }

    /// An attribute that is off unless it is given.
    pub fn flag(&self, name: &str) -> bool {
        self.int(name, 0) != 0
    }

    pub fn ints(&self, name: &str) -> Option<&[i64]> {
        self.attribute(name).map(|attribute| &attribute.ints[..])
    }

    pub fn float(&self, name: &str, default: f32) -> f64 {
        self.attribute(name).map_or(default, |attribute| attribute.f).into()
    }

    pub fn floats(&self, name: &str) -> impl Iterator<Item = f64> {
        self.attribute(name).into_iter().flat_map(|a| a.floats.iter().copied().map(f64::from))
    }

    pub fn text<'s>(&'s self, name: &str, default: &'s str) -> &'s str {
        self.attribute(name)
            .map_or(default, |attribute| str::from_utf8(&attribute.s).unwrap_or("?"))
    }

    pub fn graph(&self, name: &str) -> Result<&GraphProto> {
        let graph = self.attribute(name).and_then(|attribute| attribute.g.as_ref());
        graph.ok_or_else(|| Problem::Invalid(format!("it has no {name}")))
    }

    /// The `axis` attribute, as an axis of the first input.
    pub fn axis(&self, default: i64) -> Result<usize> {
        resolve_axis(self.int("axis", default), self.x()?.rank())
    }

    /// Lays a vector, or one number, along `axis` of the first input.
    pub fn along(&self, vector: &Tensor, axis: usize) -> Result<Tensor> {
        let x = self.x()?;
        let shape: Vec<_> =
            (0..x.rank()).map(|own| if own == axis { vector.len() } else { 1 }).collect();
        self.ir.reshape(vector, &shape)?.expand(&x.shape)
    }
}
