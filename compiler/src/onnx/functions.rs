//! Replaces each call of a function that the file defines with that function's nodes.

use std::collections::HashMap;

use prost::Message;
use tract_onnx::pb::{AttributeProto, GraphProto, NodeProto};

use crate::{Error, limits};

/// The functions of a model. tract's own message drops their default attributes.
#[derive(Message)]
struct Library {
    #[prost(message, repeated, tag = "25")]
    functions: Vec<Function>,
}

#[derive(Message)]
struct Function {
    #[prost(string, tag = "1")]
    name: String,
    #[prost(string, repeated, tag = "4")]
    inputs: Vec<String>,
    #[prost(string, repeated, tag = "5")]
    outputs: Vec<String>,
    #[prost(message, repeated, tag = "7")]
    nodes: Vec<NodeProto>,
    #[prost(string, tag = "10")]
    domain: String,
    #[prost(message, repeated, tag = "11")]
    defaults: Vec<AttributeProto>,
}

/// Inlines into `graph` the functions of the model that `bytes` encode.
pub fn inline(graph: &mut GraphProto, bytes: &[u8]) -> Result<(), Error> {
    let library = Library::decode(bytes).map_err(|error| Error::Malformed(error.to_string()))?;
    let mut functions = HashMap::new();
    for function in &library.functions {
        if functions.insert((&*function.domain, &*function.name), function).is_some() {
            let problem = format!("function {:?} is defined more than once", function.name);
            return Err(Error::Malformed(problem));
        }
    }
    let mut inliner = Inliner { functions, nodes: 0, bytes: 0 };
    graph.node = inliner.expand(std::mem::take(&mut graph.node), 0)?;
    Ok(())
}

struct Inliner<'a> {
    functions: HashMap<(&'a str, &'a str), &'a Function>,
    nodes: usize,
    bytes: usize,
}

impl Inliner<'_> {
    fn expand(&mut self, nodes: Vec<NodeProto>, depth: usize) -> Result<Vec<NodeProto>, Error> {
        limits::NESTING.check(depth)?;
        let mut expanded = Vec::new();
        for mut node in nodes {
            self.nodes = limits::NODES.check(self.nodes + 1)?;
            if let Some(&function) = self.functions.get(&(&*node.domain, &*node.op_type)) {
                let references = function.nodes.iter().map(references).sum::<usize>();
                let size = function.encoded_len() + references * node.encoded_len();
                self.bytes = limits::BYTES.check(self.bytes + size)?;
                let prefix = format!("{}#{}", function.name, self.nodes);
                let mut body = function.nodes.clone();
                Binding { function, call: &node, prefix }.apply(&mut body);
                expanded.extend(self.expand(body, depth + 1)?);
            } else {
                for graph in node.attribute.iter_mut().filter_map(|attribute| attribute.g.as_mut())
                {
                    graph.node = self.expand(std::mem::take(&mut graph.node), depth + 1)?;
                }
                expanded.push(node);
            }
        }
        Ok(expanded)
    }
}

/// At most how many of a node's attributes are copied from the call.
fn references(node: &NodeProto) -> usize {
    let within = |graph: &GraphProto| graph.node.iter().map(references).sum::<usize>();
    let count = |a: &AttributeProto| {
        usize::from(!a.ref_attr_name.is_empty()) + a.g.as_ref().map_or(0, within)
    };
    node.attribute.iter().map(count).sum()
}

/// One call, which gives a function's names and attributes their meaning.
struct Binding<'a> {
    function: &'a Function,
    call: &'a NodeProto,
    prefix: String,
}

impl Binding<'_> {
    fn rename(&self, name: &mut String) {
        let place = |names: &[String]| names.iter().position(|own| own == name);
        let output = place(&self.function.outputs).and_then(|i| self.call.output.get(i));
        *name = match (place(&self.function.inputs), output) {
            _ if name.is_empty() => return,
            (Some(i), _) => self.call.input.get(i).cloned().unwrap_or_default(),
            (_, Some(output)) if !output.is_empty() => output.clone(),
            _ => format!("{}/{name}", self.prefix),
        };
    }

    fn apply(&self, nodes: &mut [NodeProto]) {
        for node in nodes {
            node.input.iter_mut().chain(&mut node.output).for_each(|name| self.rename(name));
            node.name = format!("{}/{}", self.prefix, node.name);
            node.attribute.retain_mut(|attribute| self.bind(attribute));
        }
    }

    /// Fills in an attribute, and tells whether it has a value.
    fn bind(&self, attribute: &mut AttributeProto) -> bool {
        if let Some(graph) = &mut attribute.g {
            graph.input.iter_mut().chain(&mut graph.output).for_each(|v| self.rename(&mut v.name));
            graph.initializer.iter_mut().for_each(|tensor| self.rename(&mut tensor.name));
            self.apply(&mut graph.node);
        }
        if attribute.ref_attr_name.is_empty() {
            return true;
        }
        let mut given = self.call.attribute.iter().chain(&self.function.defaults);
        let Some(value) = given.find(|given| given.name == attribute.ref_attr_name) else {
            return false;
        };
        *attribute = AttributeProto { name: attribute.name.clone(), ..value.clone() };
        true
    }
}
