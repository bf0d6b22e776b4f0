//! Small graphs for tests, and ways to run them.

use haltere_backend::Runner;
use haltere_compiler::{Compiled, Error, Options, Spec, compile_bytes};
use prost::Message;
use tract_onnx::pb::attribute_proto::AttributeType;
use tract_onnx::pb::tensor_proto::DataType;
use tract_onnx::pb::tensor_shape_proto::{Dimension, dimension};
use tract_onnx::pb::*;

#[derive(Clone, Default)]
pub struct Graph(pub GraphProto);

/// A node from text such as `y = Concat a b axis=1`.
pub fn node(text: &str) -> NodeProto {
    let (outputs, rest) = text.split_once(" = ").unwrap();
    let (attributes, words): (Vec<_>, Vec<_>) =
        rest.split(' ').partition(|word| word.contains('='));
    let attribute = |text: &str| {
        let (name, value) = text.split_once('=').unwrap();
        let (name, i) = (name.into(), value.parse().unwrap());
        AttributeProto { name, i, r#type: AttributeType::Int as i32, ..Default::default() }
    };
    NodeProto {
        op_type: words[0].into(),
        input: words[1..].iter().map(|&name| name.into()).collect(),
        output: outputs.split(' ').map(Into::into).collect(),
        attribute: attributes.into_iter().map(attribute).collect(),
        ..Default::default()
    }
}

impl Graph {
    /// A graph from its nodes, one on a line, and its outputs' names.
    pub fn new(nodes: &str, outputs: &str) -> Self {
        let output = |name: &str| ValueInfoProto { name: name.into(), ..Default::default() };
        Self(GraphProto {
            node: nodes.lines().map(str::trim).map(node).collect(),
            output: outputs.split(' ').map(output).collect(),
            ..Default::default()
        })
    }

    /// A graph whose output is its input, which shows what a spec does around it.
    pub fn identity(width: i64) -> Self {
        Self::new("y = Identity x", "y").input("x", &[1, width])
    }

    pub fn input(mut self, name: &str, shape: &[i64]) -> Self {
        let length = |&len: &i64| Dimension {
            value: Some(dimension::Value::DimValue(len)),
            ..Default::default()
        };
        let shape = Some(TensorShapeProto { dim: shape.iter().map(length).collect() });
        let tensor = type_proto::Tensor { elem_type: DataType::Float as i32, shape };
        let r#type = Some(TypeProto {
            value: Some(type_proto::Value::TensorType(tensor)),
            ..Default::default()
        });
        self.0.input.push(ValueInfoProto { name: name.into(), r#type, ..Default::default() });
        self
    }

    pub fn constant(mut self, name: &str, shape: &[i64], values: &[f32]) -> Self {
        self.0.initializer.push(TensorProto {
            name: name.into(),
            dims: shape.into(),
            data_type: DataType::Float as i32,
            float_data: values.into(),
            ..Default::default()
        });
        self
    }

    /// Adds a constant of arbitrary numbers.
    pub fn weights(self, name: &str, shape: &[i64]) -> Self {
        let phase = self.0.initializer.len() as f32;
        let values = (0..shape.iter().product()).map(|i| (phase + 1.7 * (i * i) as f32).cos());
        self.constant(name, shape, &values.collect::<Vec<_>>())
    }

    pub fn model(&self) -> ModelProto {
        let opset_import = vec![OperatorSetIdProto { domain: String::new(), version: 17 }];
        ModelProto { graph: Some(self.0.clone()), opset_import, ..Default::default() }
    }

    pub fn compile_with(&self, options: &Options) -> Result<Compiled, Error> {
        compile_bytes(&self.model().encode_to_vec(), options)
    }

    pub fn compile(&self, spec: &str) -> Result<Compiled, Error> {
        self.compile_with(&Options { spec: Some(&Spec::from_toml(spec)?), ..Default::default() })
    }

    #[track_caller]
    pub fn runner(&self, spec: &str) -> Runner {
        Runner::new(&self.compile(spec).unwrap().image).unwrap()
    }
}

#[track_caller]
pub fn step(runner: &mut Runner, observation: &[f32]) -> Vec<f32> {
    let mut action = vec![0.0; runner.image().actions().len()];
    runner.step(observation, &mut action).unwrap();
    action
}

/// Asserts a refusal whose message and hint contain all of `words`.
#[track_caller]
pub fn assert_refused(result: Result<Compiled, Error>, words: &[&str]) {
    let Err(error) = result else { panic!("it was not refused for {words:?}") };
    let text = format!("{error}\n{}", error.hint());
    assert!(words.iter().all(|word| text.contains(word)), "{words:?} are not all in: {text}");
}
