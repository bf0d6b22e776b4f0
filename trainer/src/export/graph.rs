//! Builds an ONNX graph node by node.

use tract_onnx::pb::attribute_proto::AttributeType;
use tract_onnx::pb::tensor_proto::DataType;
use tract_onnx::pb::tensor_shape_proto::{Dimension, dimension};
use tract_onnx::pb::{
    AttributeProto, GraphProto, NodeProto, TensorProto, TensorShapeProto, TypeProto,
    ValueInfoProto, type_proto,
};

/// Each method returns the name of the value that it adds.
#[derive(Default)]
pub struct Graph(GraphProto);

impl Graph {
    pub fn input(&mut self, name: &str, width: usize) -> String {
        self.0.input.push(batch_of(name, DataType::Float, Some(width)));
        name.into()
    }

    /// Makes the last node's value the output: `[batch, width]`, or `[batch]` without a width.
    pub fn output(&mut self, name: &str, kind: DataType, width: Option<usize>) {
        self.0.node.last_mut().expect("a policy has a layer").output = vec![name.into()];
        self.0.output.push(batch_of(name, kind, width));
    }

    pub fn node(&mut self, op: &str, inputs: &[&str], attributes: &[(&str, i64)]) -> String {
        let name = format!("{op}_{}", self.0.node.len());
        let attribute = attributes.iter().map(|&(name, i)| AttributeProto {
            name: name.into(),
            r#type: AttributeType::Int.into(),
            i,
            ..Default::default()
        });
        self.0.node.push(NodeProto {
            op_type: op.into(),
            name: name.clone(),
            input: inputs.iter().map(|&input| input.into()).collect(),
            output: vec![name.clone()],
            attribute: attribute.collect(),
            ..Default::default()
        });
        name
    }

    /// A binary operation with one constant for each column.
    pub fn with_row(&mut self, op: &str, input: &str, row: &[f32]) -> String {
        let row = self.floats(&[row.len()], row);
        self.node(op, &[input, &row], &[])
    }

    pub fn clip(&mut self, input: &str, limit: f32) -> String {
        let [low, high] = [-limit, limit].map(|bound| self.floats(&[], &[bound]));
        self.node("Clip", &[input, &low, &high], &[])
    }

    /// Joins columns. A single part needs no node.
    pub fn concat(&mut self, mut parts: Vec<String>) -> String {
        if parts.len() == 1 {
            return parts.remove(0);
        }
        self.node("Concat", &parts.iter().map(String::as_str).collect::<Vec<_>>(), &[("axis", 1)])
    }

    pub fn floats(&mut self, shape: &[usize], values: &[f32]) -> String {
        self.constant(
            shape,
            DataType::Float,
            values.iter().flat_map(|value| value.to_le_bytes()).collect(),
        )
    }

    pub fn indices(&mut self, values: &[usize]) -> String {
        let bytes = values.iter().flat_map(|&value| (value as i64).to_le_bytes());
        self.constant(&[values.len()], DataType::Int64, bytes.collect())
    }

    pub fn finish(self) -> GraphProto {
        GraphProto { name: "policy".into(), ..self.0 }
    }

    fn constant(&mut self, shape: &[usize], kind: DataType, raw_data: Vec<u8>) -> String {
        let name = format!("constant_{}", self.0.initializer.len());
        self.0.initializer.push(TensorProto {
            name: name.clone(),
            dims: shape.iter().map(|&len| len as i64).collect(),
            data_type: kind.into(),
            raw_data,
            ..Default::default()
        });
        name
    }
}

fn batch_of(name: &str, kind: DataType, width: Option<usize>) -> ValueInfoProto {
    let width = width.map(|width| dimension::Value::DimValue(width as i64));
    let axes = [dimension::Value::DimParam("batch".into())].into_iter().chain(width);
    let dim = axes.map(|value| Dimension { value: Some(value), ..Default::default() }).collect();
    let tensor =
        type_proto::Tensor { elem_type: kind.into(), shape: Some(TensorShapeProto { dim }) };
    let r#type =
        TypeProto { value: Some(type_proto::Value::TensorType(tensor)), ..Default::default() };
    ValueInfoProto { name: name.into(), r#type: Some(r#type), ..Default::default() }
}
