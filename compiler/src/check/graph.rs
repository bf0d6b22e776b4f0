//! The graph as tract is given it: pruned, in `f32`, and with no random draws.

use std::collections::HashSet;

use tract_onnx::pb::tensor_shape_proto::{Dimension, dimension};
use tract_onnx::pb::*;

use super::rewrite::rewrite;
use crate::ir::{DataType, is_float};
use crate::network::Survey;
use crate::onnx::{self, Port, tensor};

/// A model that computes `wanted`. If `folded`, it takes the compiler's word for all constants.
pub fn for_tract(survey: &Survey, wanted: &[String], folded: bool) -> Result<ModelProto, String> {
    let Survey { model, ir, values, .. } = survey;
    let constant = |name: &str| {
        let value = values.get(name)?.tensor()?;
        Some(tensor::encode(name, &ir.values(value)?, &value.shape, value.ty))
    };
    let is_constant = |name: &String| values[name].tensor().is_some_and(|x| ir.is_constant(x));
    let mut graph = GraphProto::default();
    let mut needed: HashSet<&str> = wanted.iter().map(String::as_str).collect();
    for node in model.graph.node.iter().rev() {
        if !node.output.iter().any(|name| !name.is_empty() && needed.contains(&**name)) {
            continue;
        }
        let is_given = folded || node.op_type == "Constant" || node.op_type.starts_with("Random");
        if is_given && node.output.iter().all(is_constant) {
            graph.initializer.extend(node.output.iter().filter_map(|name| constant(name)));
        } else {
            needed.extend(onnx::names_read(node));
            graph.node.push(node.clone());
        }
    }
    graph.node.reverse();
    let weights = model.graph.initializer.iter().filter(|stored| needed.contains(&*stored.name));
    graph.initializer.extend(weights.filter_map(|stored| constant(&stored.name)));
    graph.input = model.inputs.iter().map(declaration).collect();
    graph.output = wanted
        .iter()
        .map(|name| ValueInfoProto { name: name.clone(), ..Default::default() })
        .collect();
    rewrite(&mut graph, values)?;
    let opset_import = vec![OperatorSetIdProto { domain: String::new(), version: model.opset }];
    Ok(ModelProto { graph: Some(graph), opset_import, ..Default::default() })
}

fn declaration(port: &Port) -> ValueInfoProto {
    let length = |&len: &usize| Dimension {
        value: Some(dimension::Value::DimValue(len as i64)),
        ..Default::default()
    };
    let shape = Some(TensorShapeProto { dim: port.shape.iter().map(length).collect() });
    let elem_type = if is_float(port.ty) { DataType::Float } else { port.ty } as i32;
    let value = Some(type_proto::Value::TensorType(type_proto::Tensor { elem_type, shape }));
    ValueInfoProto {
        name: port.name.clone(),
        r#type: Some(TypeProto { value, ..Default::default() }),
        ..Default::default()
    }
}
