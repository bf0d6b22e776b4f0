//! Reads an ONNX file into memory: whole, within limits, and with its functions inlined.

mod functions;
mod order;
pub mod tensor;
mod weights;

use std::collections::HashSet;
use std::io::Read;
use std::path::Path;

use prost::Message;
use tract_onnx::pb::tensor_shape_proto::dimension;
use tract_onnx::pb::{GraphProto, ModelProto, NodeProto, ValueInfoProto, type_proto};

use crate::error::NEWEST_OPSET;
use crate::ir::DataType;
use crate::{Error, Spec, limits};

/// A graph, and what the file says about it.
pub struct Model {
    pub graph: GraphProto,
    pub opset: i64,
    /// The graph's inputs, less those that are only weights.
    pub inputs: Vec<Port>,
    pub outputs: Vec<Port>,
    /// The spec that the file carries in its metadata.
    pub spec: Spec,
    pub joints: Joints,
}

/// A robot's joints, as mjlab's and BeyondMimic's exporters list them in the metadata.
pub struct Joints {
    pub names: Vec<String>,
    pub scales: Vec<String>,
    pub default_pose: Vec<String>,
    pub stiffness: Vec<String>,
    pub damping: Vec<String>,
}

/// An input or output as it is declared.
#[derive(Clone, Debug)]
pub struct Port {
    pub name: String,
    pub ty: DataType,
    /// An axis of open length has one element.
    pub shape: Vec<usize>,
    /// The axes of open length.
    pub open: Vec<usize>,
}

/// The bytes of a file, or enough of them to tell that it is past the limit.
pub fn read_file(path: &Path) -> Result<Vec<u8>, Error> {
    let mut bytes = Vec::new();
    std::fs::File::open(path)
        .and_then(|file| file.take(limits::BYTES.most as u64 + 1).read_to_end(&mut bytes))
        .map_err(|source| Error::Read { path: path.into(), source })?;
    Ok(bytes)
}

impl Model {
    /// Parses a file, whose external weights lie in `folder` if it has any.
    pub fn parse(bytes: &[u8], folder: Option<&Path>) -> Result<Self, Error> {
        limits::BYTES.check(bytes.len())?;
        if bytes.starts_with(b"version https://git-lfs") {
            return Err(Error::LfsPointer);
        }
        let not_onnx = |reason: &str| Error::NotOnnx { reason: reason.into() };
        if bytes.starts_with(b"PK\x03\x04") {
            return Err(not_onnx("it is a zip archive, as PyTorch and SB3 checkpoints are"));
        }
        let model = ModelProto::decode(bytes).map_err(|_| not_onnx("it does not parse"))?;
        let mut graph = model.graph.ok_or_else(|| not_onnx("it holds no graph"))?;
        let standard = model.opset_import.iter().find(|set| is_standard(&set.domain));
        let opset = match standard.map(|set| set.version) {
            None if model.opset_import.is_empty() => return Err(not_onnx("it names no opset")),
            None => 13,
            Some(old @ ..8) => return Err(Error::OldOpset(old)),
            Some(new) if new > NEWEST_OPSET => return Err(Error::NewOpset(new)),
            Some(version) => version,
        };
        limits::NODES.check(graph.node.len())?;
        if !model.functions.is_empty() {
            functions::inline(&mut graph, bytes)?;
        }
        order::sort(&mut graph);
        weights::load_external(&mut graph, folder, bytes.len())?;

        let weights: HashSet<_> = graph.initializer.iter().map(|tensor| &tensor.name).collect();
        let inputs = graph.input.iter().filter(|input| !weights.contains(&input.name));
        let inputs: Vec<_> = inputs.map(Port::of_input).collect::<Result<_, _>>()?;
        limits::PORTS.check(inputs.len().max(graph.output.len()))?;
        let outputs = graph.output.iter().map(Port::declared).collect();
        let metadata = |key: &str| {
            model.metadata_props.iter().find(|entry| entry.key == key).map_or("", |it| &it.value)
        };
        let spec = Spec::from_toml(metadata(Spec::METADATA_KEY)).map_err(|error| {
            let problem = format!("the spec in its metadata, {:?}: {error}", Spec::METADATA_KEY);
            Error::spec(problem, error.hint())
        })?;
        let keys = [
            "joint_names",
            "action_scale",
            "default_joint_pos",
            "joint_stiffness",
            "joint_damping",
        ];
        let [names, scales, default_pose, stiffness, damping] = keys.map(|key| {
            metadata(key).split_terminator(',').map(|item| item.trim().into()).collect()
        });
        Ok(Self {
            graph,
            opset,
            inputs,
            outputs,
            spec,
            joints: Joints { names, scales, default_pose, stiffness, damping },
        })
    }

    /// Where tracing may have fixed an open batch axis, which shows in an output: its length, and the
    /// inputs with it.
    pub fn with_fixed_batch(&self) -> Option<(usize, Vec<Port>)> {
        let fixed = self.outputs.iter().filter(|port| port.open.is_empty());
        let batch = fixed.filter_map(|port| port.shape.first().copied()).find(|&len| len > 1)?;
        let mut inputs = self.inputs.clone();
        for port in &mut inputs {
            // A recurrent state has it second.
            if let Some(&axis) =
                port.open.first().filter(|&&axis| axis == 0 || port.shape.len() == 3)
            {
                port.shape[axis] = batch;
            }
        }
        inputs.iter().any(|port| port.open.contains(&0)).then_some((batch, inputs))
    }
}

impl Port {
    pub fn undeclared(name: &str) -> Self {
        Self::declared(&ValueInfoProto { name: name.into(), ..Default::default() })
    }

    fn declared(info: &ValueInfoProto) -> Self {
        let tensor = tensor_type(info);
        let ty = tensor.and_then(|tensor| DataType::try_from(tensor.elem_type).ok());
        let dims = tensor.and_then(|tensor| tensor.shape.as_ref()).map_or(&[][..], |s| &s.dim);
        let fixed = |axis: usize| match dims[axis].value {
            Some(dimension::Value::DimValue(len)) if len > 0 => usize::try_from(len).ok(),
            _ => None,
        };
        Self {
            name: info.name.clone(),
            ty: ty.unwrap_or(DataType::Undefined),
            shape: (0..dims.len()).map(|axis| fixed(axis).unwrap_or(1)).collect(),
            open: (0..dims.len()).filter(|&axis| fixed(axis).is_none()).collect(),
        }
    }

    fn of_input(info: &ValueInfoProto) -> Result<Self, Error> {
        let port = Self::declared(info);
        if !tensor::is_number(port.ty) || tensor_type(info).is_some_and(|t| t.shape.is_none()) {
            let problem = format!("input {:?} is not a tensor of numbers with a shape", info.name);
            return Err(Error::Malformed(problem));
        }
        limits::AXES.check(port.shape.len())?;
        limits::elements(&port.shape)?;
        Ok(port)
    }
}

fn tensor_type(info: &ValueInfoProto) -> Option<&type_proto::Tensor> {
    let type_proto::Value::TensorType(tensor) = info.r#type.as_ref()?.value.as_ref()?;
    Some(tensor)
}

/// Whether `domain` is ONNX's own.
pub fn is_standard(domain: &str) -> bool {
    matches!(domain, "" | "ai.onnx")
}

/// What messages call a node: its name, or else that of its result.
pub fn name_of(node: &NodeProto) -> &str {
    let mut names = std::iter::once(&node.name).chain(&node.output);
    names.find(|name| !name.is_empty()).unwrap_or(&node.op_type)
}

/// Every name that a node reads, within its subgraphs too.
pub fn names_read(node: &NodeProto) -> Vec<&str> {
    let mut names: Vec<&str> = node.input.iter().map(String::as_str).collect();
    for graph in node.attribute.iter().filter_map(|attribute| attribute.g.as_ref()) {
        names.extend(graph.node.iter().flat_map(names_read));
        names.extend(graph.output.iter().map(|output| output.name.as_str()));
    }
    names
}
